"""One view at work: how it is filled when it is new, its steps, and the timer that wakes it."""

from collections.abc import Callable, Iterable

from headrace.codegen.context import Owner, StageContext
from headrace.codegen.routes import Routes
from headrace.codegen.tables import Tables
from headrace.codegen.views.context import Fail
from headrace.codegen.views.outputs import ViewOutputs, ViewRows, view_state
from headrace.codegen.views.view import CompiledView
from headrace.operators.tables.stored import StoredTable
from headrace.operators.views.changes import Change
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import database_table
from headrace.rows import WHOLE


class Inputs:
    """Has a compiled view's tables, streams and views hand it their changes."""

    def __init__(self, stage: StageContext, routes: Routes, tables: Tables, compiled: CompiledView) -> None:
        self._pending = compiled.pending
        self._tables: dict[str, StoredTable] = {}
        for name, pending in self._pending.items():
            if isinstance(table := tables.open(name) if name in stage.topology.tables else None, StoredTable):
                table.watchers.append(pending)
                self._tables[name] = table
            else:
                routes.subscribe(name, compiled)

    def fill(self, rows_of: Callable[[str], Iterable[Change]]) -> None:
        """With the rows that its tables and views hold."""
        for name, pending in self._pending.items():
            pending += [(row, 1) for row in self._tables[name].all_rows()] if name in self._tables else rows_of(name)


class RunningView:
    def __init__(self, stage: StageContext, routes: Routes, tables: Tables, view: View, fail: Fail) -> None:
        self.name, self._view, self._stage = view.name, view, stage
        compiled = CompiledView(stage, view, fail)
        self.dataflow, self.pending, self.searches = compiled.dataflow, compiled.pending, compiled.searches
        self.rows = ViewRows(stage, view, self.dataflow)
        self.outputs = ViewOutputs(stage, routes, tables, view, self.rows)
        self._inputs = Inputs(stage, routes, tables, compiled)
        stage.owners[view.name] = Owner(view.name, len(stage.owners))
        self.wake_up = stage.bind_operator(view.name, "wake") if view.uses_time else None

    def resume(self, rows_of: Callable[[str], Iterable[Change]]) -> None:
        """Before anything runs in the task. A view that is new takes the rows that its tables and views hold."""
        view, stage = self._view, self._stage
        if view.adds_only and not view.reads_changes and database_table(view.name) not in stage.topology.tables:
            return
        # One entry, once the view has begun: a list of the names of its outputs.
        begun = view_state(stage, view, "begun").space("outputs", list)
        before = next(iter(begun.read[WHOLE]), None)
        if before is None:
            self._inputs.fill(rows_of)
        self.outputs.resume(before)
        if before != self.outputs.names:
            begun.edit[WHOLE][:] = [self.outputs.names]

    def has_work(self, now_ms: int) -> bool:
        return self.dataflow.has_work(now_ms) or self.outputs.due_ms <= now_ms

    def step(self) -> None:
        clock = self._stage.clock
        if changes := self.dataflow.step(clock.now_ms):
            self.outputs.publish(changes)
        if self.wake_up:
            self.outputs.expire(clock.now_ms)
            if (due_ms := min(self.dataflow.due_ms, self.outputs.due_ms)) < self.wake_up.alarm.queue.due_ms:
                clock.schedule(self.wake_up.alarm, WHOLE, due_ms)
