"""Takes a view's changes to all that keeps them: its contents, its sinks, its readers and its tables."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from itertools import repeat
from operator import is_, itemgetter
from typing import Any

import msgspec

from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import describe_with_cure
from headrace.codegen.host import Failure
from headrace.codegen.module import Code
from headrace.codegen.routes import Routes
from headrace.codegen.tables import Tables
from headrace.errors import RowError
from headrace.functions.values import REALS
from headrace.operators.tables.stored import StoredTable
from headrace.operators.views.changes import Change, State, consolidate, thaw
from headrace.operators.views.contents import Contents, JoinedRows, identity
from headrace.operators.views.dataflow import Dataflow
from headrace.operators.views.outbox import Outbox
from headrace.plan.model import Sink
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import database_table, joined_table, last_key
from headrace.plan.views.terms import is_scalar
from headrace.rows import NEVER, WHOLE, Row
from headrace.state.nan import NAN, unordered

_row_of, _weight_of = itemgetter(0), itemgetter(1)


def view_state(stage: StageContext, view: View, part: str | int) -> State:
    return State(stage.host.store, f"{stage.state_name(view.name)}/{part}")


def _output_name(sink: Sink) -> str:
    """A topic that is written in another format needs all the rows again. The registry's options hold secrets."""
    mapper = sink.mapper
    options = {name: value for name, value in mapper.options.items() if not name.startswith("schema.registry")}
    if not (mapper.explicit or mapper.payload or options):
        return f"topic {sink.topic}"
    form = msgspec.json.encode([mapper.type, mapper.payload, options], order="sorted")
    return f"topic {sink.topic} as {sha256(form).hexdigest()[:16]}"


class ViewRows:
    """A changing view's rows. They are stored apart only if its last operator can't give them again."""

    def __init__(self, stage: StageContext, view: View, dataflow: Dataflow) -> None:
        self._dataflow = dataflow
        self._packed = [at for at, field in enumerate(view.fields) if not is_scalar(field.type)]
        self._reals = [itemgetter(at) for at, field in enumerate(view.fields) if field.type in REALS]
        # A file's runner names no state, and gathers the rows that it is asked for by itself.
        is_wanted = view.name in stage.plan.state_names or database_table(view.name) in stage.topology.tables
        is_derived = view.key is not None and dataflow.has_rows
        # The operator has then merged the changes of each row, and the view's rows differ wherever its own do.
        shown = {column.index for column in view.output.row}
        self.is_consolidated = is_derived and shown.issuperset(range(len(view.operators[view.output.source].types)))
        is_stored = is_wanted and not view.adds_only and not is_derived
        self.contents = Contents(view_state(stage, view, "contents"), view) if is_stored else None
        self._stored_by = identity(view) if self.contents else last_key(view)

    def all(self) -> list[Change]:
        return self.candidates({})

    def candidates(self, pinned: Mapping[int, Any]) -> list[Change]:
        """At least the rows with these values, by position. If they make up an address, only that entry is read."""
        addresses = None
        if self._stored_by and pinned.keys() >= set(self._stored_by):
            addresses = [itemgetter(*self._stored_by)(pinned)]
        if self.contents:
            return self.thawed(self.contents.rows(addresses))
        return self.thawed(self._dataflow.rows(addresses)) if self._dataflow.has_rows else []

    def thawed(self, changes: list[Change]) -> list[Change]:
        if any(any(map(is_, map(real, map(_row_of, changes)), repeat(NAN))) for real in self._reals):
            changes = [(tuple(map(unordered, row)), weight) for row, weight in changes]
        if not (packed := self._packed):
            return changes
        return [(tuple(thaw(v) if at in packed else v for at, v in enumerate(row)), weight) for row, weight in changes]


class ViewOutputs:
    def __init__(self, stage: StageContext, routes: Routes, tables: Tables, view: View, rows: ViewRows) -> None:
        self._stage, self._view, self._rows = stage, view, rows
        topology, name = stage.topology, view.name
        self._is_sunk, self._routes = name in stage.stage.outlets, routes
        # A topic has a record for each copy of a row.
        self._numbers_copies = view.key is None and name in stage.plan.state_names
        self._joined: JoinedRows | None = None
        self._outbox: Outbox | None = None
        if joined_table(name) in topology.tables:
            table = tables.open(joined_table(name))
            assert isinstance(table, StoredTable)
            state = State(stage.host.store, f"{stage.state_name(joined_table(name))}/view")
            self._joined = JoinedRows(state, table, not view.adds_only)
        if external := topology.tables.get(database_table(name)):
            self._outbox = Outbox(view_state(stage, view, "outbox"), stage.host.external(external), self._reject)
            if stage.host.after_commit:
                stage.host.after_commit(self._write_database)
        self._is_database_behind = False
        self._emit = self._function("emit", lambda code: routes.emit(code, name, Form.MANY, "rows"))
        self._hand_over = self._function("publish", self._write_hand_over)

    @property
    def due_ms(self) -> int:
        return self._rows.contents.due_ms if self._rows.contents else NEVER

    @property
    def names(self) -> list[str]:
        """Of the outputs that hold all the rows."""
        sinks = self._stage.topology.streams[self._view.name].sinks
        names = [_output_name(sink) for sink in sinks if sink.type == "kafka"]
        return names + ["joined"] * bool(self._joined) + ["database"] * bool(self._outbox)

    def resume(self, before: list[str] | None) -> None:
        """Before the task's first step. Outputs that the view did not have `before` are given all its rows."""
        added = set(self.names).difference(before or ())
        changes = self._rows.all() if added and before is not None and not self._view.adds_only else []
        if self._outbox and "database" in added:
            self._outbox.begin(self._stage.host.wall_clock_ms())
            self._outbox.add(changes)
        else:
            self._write_database()
        if self._joined and "joined" in added:
            self._joined.apply(changes, self._stage.clock.now_ms)
        if changes and added - {"joined", "database"}:
            self._emit(self._for_sinks(changes, [0] * len(changes)))

    def publish(self, changes: list[Any]) -> None:
        """Takes what `Dataflow.step` gives."""
        if self._view.adds_only:
            rows = sunk = changes
            changes = [(row[:-1], 1) for row in rows] if self._joined or self._outbox else []
        elif changes := sorted(changes if self._rows.is_consolidated else consolidate(changes), key=_weight_of):
            before = self._rows.contents.apply(changes) if self._rows.contents else []
            changes = self._rows.thawed(changes)
            sunk = self._for_sinks(changes, before) if self._is_sunk else []
            is_same = self._is_sunk and not self._numbers_copies
            rows = sunk if is_same else self._weighted(changes) if self._routes.readers(self._view.name) else []
        else:
            return
        if self._joined:
            self._joined.apply(changes, self._stage.clock.now_ms)
        if self._outbox:
            self._outbox.add(changes)
        if sunk:
            self._emit(sunk)
        if rows:
            self._hand_over(rows)

    def expire(self, now_ms: int) -> None:
        if self._rows.contents:
            self._rows.contents.expire(now_ms)

    def tidy(self) -> None:
        """After the steps of a batch."""
        if not self._outbox:
            return
        if not self._stage.host.after_commit:
            self._write_database()
        self._outbox.drop_written()
        if self._is_database_behind:
            self._is_database_behind = False
            self._outbox.begin(self._stage.host.wall_clock_ms())
            self._outbox.add(self._rows.all())

    def _write_hand_over(self, code: Code) -> None:
        if self._view.adds_only:
            self._stage.sample(code, self._view.name, self._view.fields, "rows")
        for reader in self._routes.readers(self._view.name):
            code.hand_over(reader.entry(self._view.name, Form.MANY), "rows")

    def _write_database(self) -> None:
        if self._outbox and not self._outbox.write(despite_gap=self._view.adds_only):
            self._is_database_behind = True

    def _weighted(self, changes: list[Change]) -> list[Row]:
        now_ms = self._stage.clock.now_ms
        return [(*row, weight, now_ms) for row, weight in changes]

    def _for_sinks(self, changes: list[Change], before: list[int]) -> list[Row]:
        if not self._numbers_copies:
            return self._weighted(changes)
        now_ms = self._stage.clock.now_ms
        return [
            (*row, 1 if weight > 0 else -1, copy + 1, now_ms)
            for (row, weight), count in zip(changes, before, strict=True)
            for copy in range(*sorted([count, count + weight]))
        ]

    def _reject(self, error: RowError, row: Row) -> None:
        name = self._view.name
        self._stage.host.reject(Failure(name, "", (*row, self._stage.clock.now_ms), describe_with_cure(error)))

    def _function(self, stem: str, write: Callable[[Code], None]) -> Callable[[list[Row]], None]:
        """It is written once every reader has subscribed."""
        module = self._stage.module
        name = module.name(stem)

        def define() -> None:
            with module.function(name, "key, rows", f"view {self._view.name}") as code:
                write(code)

        self._stage.later(define)
        return lambda rows: module.namespace[name](WHOLE, rows)
