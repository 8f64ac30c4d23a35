"""The views of one task. They take their steps together, between events, so that they agree with each other."""

from collections.abc import Callable
from functools import partial
from typing import Any

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import describe_with_cure
from headrace.codegen.failures import Failures, ignore
from headrace.codegen.host import Failure
from headrace.codegen.routes import Routes
from headrace.codegen.tables import Tables
from headrace.codegen.task import Batch, Counts
from headrace.codegen.views.exchange import Receivers, Senders, step_ends
from headrace.codegen.views.forecast import Forecast
from headrace.codegen.views.pace import StepPace
from headrace.codegen.views.running import RunningView
from headrace.operators.clock import Firing
from headrace.operators.views.changes import Change
from headrace.plan.distribute.traits import searched
from headrace.plan.views.outputs import joined_table
from headrace.rows import AFTER_TIMERS, NEVER, Key, Row

# Runs the chunks of a batch from a start to an end, and gives the position of the first that it did not run.
Run = Callable[[int, int], int]


class StageViews:
    def __init__(self, context: StageContext, routes: Routes, failures: Failures, tables: Tables) -> None:
        self._context, self._failures = context, failures
        topology = context.topology
        plans = [context.stage.view(topology, name) for name in topology.views if name in context.stage.views]
        self._views = [RunningView(context, routes, tables, view, partial(self._fail, view.name)) for view in plans]
        self._senders = Senders(context, routes, tables, lambda view: partial(self._fail, view))
        self._receivers = Receivers(context, self._views)
        self._has_resumed = False
        parts = self._senders.parts
        self._dataflows = [view.dataflow for view in self._views] + [part.dataflow for part in parts]
        searches = [view.searches for view in self._views] + [part.searches for part in parts]
        self._pace = StepPace(Forecast(context, [search for own in searches for search in own]))
        for view in self._views:
            if view.wake_up:
                view.wake_up.alarm.closing_ms = partial(self._closing_ms, view)
                context.call_on_timer(view.wake_up, context.module.bind(self._wake, "wake"))
        # Merging the changes of several events would alter what an event query sees, or what a row was when final.
        read = context.streams_read.union(*(searched(topology, node) for node in topology.nodes))
        self._steps_each_event = any(
            not read.isdisjoint([view.name, joined_table(view.name)]) or (view.final and view.reads_changes)
            for view in plans
        )
        # The chunks whose changes are in the coming step, and on a failure the position of each of their rows.
        self._chunks: tuple[Batch, int, int] | None = None
        self._positions: dict[int, int] | None = None

    def counts(self) -> dict[str, Counts]:
        counts = {view.name: Counts(view.dataflow.rows_in, view.dataflow.rows_out, 0) for view in self._views}
        # The rows of a view's inputs are counted where its parts read them.
        for name, count in self._receivers.received.items():
            counts[name].rows_in -= count
        for sender in self._senders.parts:
            counts.setdefault(sender.part.view, Counts(0, 0, 0)).rows_in += sender.dataflow.rows_in
        return counts

    def resume(self) -> None:
        """Call it before the task runs a chunk or a timer."""
        if not self._has_resumed and self._receivers.are_filled:
            self._has_resumed, namespace = True, self._context.module.namespace
            namespace["cause"] = self._timer()
            for view in self._views:
                view.resume(self._rows_of)
            for sender in self._senders.parts:
                sender.resume(self._rows_of)

    def run(self, run: Run, batch: Batch, start: int, end: int, most_rows: int) -> int:
        """As `Task.run`. Given any `most_rows`, it stops after a step that was cut short or that multiplied rows."""
        if self._context.stage.rests:
            if (time_ms := self._receivers.take(batch, start, end)) is not None:
                self._context.clock.advance(time_ms)
                self.resume()
                # A view that is filled again takes a step to the rows that its topic has. If later changes were
                # merged into that step, a row that they remove would get no tombstone.
                self.settle()
                self._receivers.pass_on()
                self.settle()
            return end
        if self._steps_each_event or end - start == 1:
            while start < end and self._step(run, batch, start, start + 1) > start:
                start += 1
            return start
        for step_end in step_ends(batch.times_ms, start, end) if self._senders.parts and start < end else [end]:
            while start < step_end:
                stop, before = self._pace.step_end(batch, start, step_end), self._fanned_rows()
                reached = self._step(run, batch, start, stop)
                self._pace.note_step(reached - start, rows := self._fanned_rows() - before)
                if reached < stop or rows > most_rows or (stop < step_end and most_rows < NEVER):
                    return reached
                start = reached
        return end

    def settle(self, firing: Firing | None = None) -> None:
        """Bring every view up to all that the task has run. The changes take the place of the last of that.

        `firing` is the timer that has just run, if later timers of its instant are to see the changes.
        """
        if not self._has_resumed:
            return
        namespace, now_ms = self._context.module.namespace, self._context.clock.now_ms
        interrupted = namespace["cause"]
        while view := next((view for view in self._views if view.has_work(now_ms)), None):
            namespace["cause"] = self._chunks[2] - 1 if self._chunks else firing or self._timer()
            view.step()
            self._failures.deliver()
        if self._senders.parts:
            self._senders.step(now_ms, self._chunks and (self._chunks[1], self._chunks[2] - 1))
            self._failures.deliver()
        self._chunks = self._positions = None
        namespace["cause"] = interrupted

    def after_timer(self, fire: Callable[[Key], None]) -> Callable[[Key], None]:
        """Where each event has its own step, so has each timer, or the next event would see the view without it."""

        def fire_and_settle(key: Key) -> None:
            fire(key)
            self.settle(self._context.module.namespace["cause"])

        return fire_and_settle if self._steps_each_event else fire

    def tidy(self) -> None:
        """Call it before the task returns to its driver."""
        for view in self._views:
            view.outputs.tidy()

    def _step(self, run: Run, batch: Batch, start: int, end: int) -> int:
        reached = run(start, end)
        self._chunks = (batch, start, reached) if reached > start else None
        self.settle()
        return reached

    def _fanned_rows(self) -> int:
        return sum(dataflow.fanned_rows for dataflow in self._dataflows)

    def _rows_of(self, name: str) -> list[Change]:
        changing = (view for view in self._views if not self._context.topology.views[view.name].adds_only)
        return next((view.rows.all() for view in changing if view.name == name), [])

    def _timer(self) -> Firing:
        return Firing(self._context.clock.now_ms, AFTER_TIMERS - 1)

    def _wake(self, key: Key) -> None:
        """The step follows as after any timer, or with the batch."""

    def _closing_ms(self, view: RunningView, now_ms: int) -> int:
        return max(now_ms, view.dataflow.last_due_ms()) if self._context.topology.views[view.name].final else now_ms

    def _fail(
        self, view: str, error: Exception, row: Any, weight: int, input: str | None = None, is_late: bool = False
    ) -> None:
        """A row that is removed failed in the same way when it was added, and was reported then."""
        ignore(error)
        if weight < 0:
            return
        context, namespace = self._context, self._context.module.namespace
        table = context.topology.tables.get(input or "")
        if table or input not in context.topology.streams:
            row = (*row[: len(table.fields) if table else None], context.clock.now_ms)
        interrupted = namespace["cause"]
        if not is_late:
            namespace["cause"] = self._origin_of(row)
        context.host.reject(Failure(view, input or "", tuple(row), describe_with_cure(error), is_late))
        namespace["cause"] = interrupted

    def _origin_of(self, row: Row) -> int | Firing:
        """Where no one record is to blame, the dead letter holds the row."""
        if not self._chunks:
            return self._timer()
        batch, start, end = self._chunks
        if self._positions is None:
            chunks = enumerate(batch.chunks[start:end], start)
            self._positions = {id(r): at for at, chunk in chunks for r in (chunk if type(chunk) is list else [chunk])}
        return self._positions.get(id(row), start if end - start == 1 else self._timer())
