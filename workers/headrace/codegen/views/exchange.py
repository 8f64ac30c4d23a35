"""The two ends of a shuffle inside a view, in their tasks."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import compile_key
from headrace.codegen.routes import Routes
from headrace.codegen.tables import Tables
from headrace.codegen.task import Batch
from headrace.codegen.views.context import Fail
from headrace.codegen.views.outputs import view_state
from headrace.codegen.views.running import Inputs, RunningView
from headrace.codegen.views.totals import TotalsWriter
from headrace.codegen.views.view import CompiledView
from headrace.operators.views.changes import Change, State, consolidate
from headrace.operators.views.exchange import CLOSE, FILL, OPEN, Inbox, Sent, Step
from headrace.operators.views.groups import StepTotals
from headrace.plan.expressions import Column, Type
from headrace.plan.views.parts import Part, receives
from headrace.rows import WHOLE
from headrace.state.memory import MemoryStore

_row_of = itemgetter(0)


def step_ends(times_ms: Sequence[int], start: int, end: int) -> list[int]:
    """Where a sender ends its steps in a batch: at the multiples of the greatest power of two within its span.

    So whichever sender has the longest batches, the others end a step wherever it does, without a word between them.
    """
    first_ms, last_ms = times_ms[start], times_ms[end - 1]
    if last_ms <= first_ms:
        return [end]
    size_ms = 1 << ((last_ms - first_ms).bit_length() - 1)
    edges_ms = range((first_ms // size_ms + 1) * size_ms, last_ms + 1, size_ms)
    return [*(bisect_left(times_ms, edge_ms, start, end) for edge_ms in edges_ms), end]


class _RunningPart:
    def __init__(self, stage: StageContext, routes: Routes, tables: Tables, part: Part, fail: Fail) -> None:
        self.part, self.view_state = part, stage.state_name(part.view)
        self.is_new = False
        feed = part.circuit.output
        circuit = replace(part.circuit, name=part.view, output=feed if part.totals else replace(feed, row=part.sent))
        compiled = CompiledView(stage, circuit, fail, part.prefix, "unfed" if part.totals else "changes")
        self.dataflow, self._inputs = compiled.dataflow, Inputs(stage, routes, tables, compiled)
        self.searches = compiled.searches
        self._begun = view_state(stage, circuit, f"{part.prefix}begun").space("sent", list)
        self._key_of = compile_key(Column(0, 0, type=part.route.type if part.route else Type.STRING))
        self._merge: Callable[[list[Any]], list[Change]] = list if feed.adds_only or part.totals else consolidate
        if part.totals:
            state = State(MemoryStore(), "")
            writer = TotalsWriter(compiled.context, state, feed, part.totals.measures, adds_only=feed.adds_only)
            self.dataflow.collector = StepTotals(writer.write(compiled.writer(feed)), len(feed.key))

    def resume(self, rows_of: Callable[[str], Iterable[Change]]) -> None:
        if not self._begun.read[WHOLE]:
            self._begun.edit[WHOLE].append(True)
            self._inputs.fill(rows_of)
            self.is_new = True

    def step(self, now_ms: int) -> Sent:
        changes = self._merge(self.dataflow.step(now_ms))
        name = self.part.name + FILL * self.is_new
        if not self.part.route:
            return Sent(self.view_state, name, changes, None)
        values = list(map(itemgetter(self.part.route.index), map(_row_of, changes)))
        keys = {value: self._key_of((value,)) for value in set(values)}
        return Sent(self.view_state, name, changes, list(map(keys.__getitem__, values)))


class Senders:
    """The parts of views that one task runs."""

    def __init__(self, stage: StageContext, routes: Routes, tables: Tables, fail: Callable[[str], Fail]) -> None:
        self._module = stage.module
        self.parts = [_RunningPart(stage, routes, tables, part, fail(part.view)) for part in stage.stage.parts]
        # By the name of the function that adds a step to a stream's output.
        self._by_outlet: dict[str, list[_RunningPart]] = {}
        for stream in dict.fromkeys(part.stream for part in stage.stage.parts):
            with stage.module.function(name := stage.module.name("send"), "key, row", f"stream {stream}") as code:
                routes.emit(code, stream, Form.ONE, "row")
            self._by_outlet[name] = [one for one in self.parts if one.part.stream == stream]

    def step(self, now_ms: int, span: tuple[int, int] | None) -> None:
        for outlet, parts in self._by_outlet.items():
            if any(one.dataflow.has_work(now_ms) for one in parts):
                sent = [changes for one in parts if (changes := one.step(now_ms)).changes]
                views = list(dict.fromkeys(one.view_state for one in parts))
                begins = list(dict.fromkeys(one.view_state for one in parts if one.is_new))
                for one in parts:
                    one.is_new = False
                if span or sent or begins:
                    self._module.namespace[outlet](WHOLE, Step(span, views, begins, sent))


class Receivers:
    """The views of one task that are sent changes. They agree with each other, so all wait for any."""

    def __init__(self, stage: StageContext, views: Sequence[RunningView]) -> None:
        rests = stage.stage.rests
        own = [view for view in views if view.name in rests and receives(rests[view.name])]
        self._inboxes = {stage.state_name(v.name): Inbox(view_state(stage, rests[v.name], "begun")) for v in own}
        self._views = {stage.state_name(view.name): view for view in own}
        self._pieces: dict[str, list[Any]] = {name: [] for name in self._inboxes}
        self.received = dict.fromkeys((view.name for view in own), 0)
        # Changes that have been taken and wait for `pass_on`, each with the input that it is for.
        self._changes: list[tuple[list[Any], list[Change]]] = []

    @property
    def are_filled(self) -> bool:
        """Until every sender's first step has come, a new view would publish a part of its rows."""
        return all(inbox.has_stepped for inbox in self._inboxes.values())

    def take(self, batch: Batch, start: int, end: int) -> int | None:
        """Takes the changes up to the last time at which no step is open. Returns that time, if any.

        The views get only the rows that they are filled with. The rest waits for `pass_on`.
        """
        inboxes, whole = self._inboxes, None
        for at in range(start, end):
            self._note(*batch.chunks[at])
            # The rows of one record may have gone to several senders.
            ends_instant = at + 1 == end or batch.times_ms[at + 1] != batch.times_ms[at]
            if ends_instant and all(inbox.is_whole for inbox in inboxes.values()):
                whole = batch.times_ms[at], {name: len(pieces) for name, pieces in self._pieces.items()}
        for name, count in whole[1].items() if whole else ():
            view = self._views[name]
            for part, changes in inboxes[name].release(self._taken(name, count)):
                if part.endswith(FILL):
                    view.pending[part.removesuffix(FILL)] += changes
                else:
                    self._changes.append((view.pending[part], changes))
                self.received[view.name] += len(changes)
        for name, pieces in self._pieces.items():
            if pieces:
                inboxes[name].hold(self._taken(name, len(pieces)))
        return whole[0] if whole else None

    def pass_on(self) -> None:
        for pending, changes in self._changes:
            pending += changes
        self._changes.clear()

    def _note(self, kind: Any, views: Any, *rest: Any) -> None:
        if kind not in (OPEN, CLOSE):
            if views in self._pieces:
                self._pieces[views].append(rest)
            return
        for name in self._inboxes.keys() & views:
            if kind == OPEN:
                self._inboxes[name].open()
            else:
                self._inboxes[name].close(name in rest[0], rest[1])

    def _taken(self, name: str, count: int) -> list[Any]:
        pieces, self._pieces[name] = self._pieces[name][:count], self._pieces[name][count:]
        return pieces
