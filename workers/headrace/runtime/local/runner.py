"""Feeds events to the one task that holds the whole topology."""

import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby, islice
from typing import Any, Final

from headrace.codegen import build_task
from headrace.codegen.host import Failure, Host
from headrace.codegen.task import Batch, Chunk, Origin
from headrace.connectors.sql import SqlTables
from headrace.errors import RowError
from headrace.formats.events import Event
from headrace.plan.distribute.traits import inputs, queries, windows
from headrace.plan.model import Stream, Topology
from headrace.plan.secrets import concealed
from headrace.plan.stages import whole
from headrace.rows import Row
from headrace.runtime.local.order import Order
from headrace.runtime.local.taps import outlet_name, with_taps
from headrace.runtime.local.timeline import Timeline
from headrace.state.memory import MemoryStore

_BATCH_EVENTS: Final = 1000
# A batch pauses after this many, for its output to be written and its empty entries to be freed.
_MOST_ROWS: Final = 10_000
_MOST_TIMERS: Final = 1000
# A row that fails when its window lets it go is traced to its event, if that is among so many recent ones.
_REMEMBERED_EVENTS: Final = 2000


class Runner:
    """`run` takes whole files, and `send` one event at a time. The clock starts at the first event."""

    def __init__(
        self,
        topology: Topology,
        show: Sequence[str] | None,
        output: Callable[[Stream], Callable[[Sequence[Row]], Any]],
        reject: Callable[[Event, RowError], None],
        merges_changes: bool = False,
    ) -> None:
        """`output` is asked once for each stream in `show`, or else each sink, what to do with its chunks.

        A view gives the changes of each event, or if it `merges_changes` those of many at once, which is quicker.
        """
        self._runs_singly = bool(topology.views) and not merges_changes
        self.topology = topology = with_taps(topology, show or ())
        outlets = None if show is None else tuple(dict.fromkeys(outlet_name(topology, name) for name in show))
        self.plan = whole(topology, outlets)
        self.store = MemoryStore()
        self.skipped_nulls = 0
        self._outputs = {name: output(topology.streams[name]) for name in self.plan.stages[0].outlets}
        self._reject = reject
        self._order = Order(topology)
        self._is_started = False
        # The batch that is running.
        self._events: Sequence[Event] = [Event(None, None)]
        self._times_ms: Sequence[int] = ()
        self._earlier: deque[Event] = deque(maxlen=_REMEMBERED_EVENTS)
        self._last_late: Event | None = None
        self._databases = SqlTables(topology)
        self._databases.check()
        self._build(now_ms=0)

    def _build(self, now_ms: int) -> None:
        stage = self.plan.stages[0]
        host = Host(self.store, self._failed, lambda: time.time_ns() // 1_000_000, self._databases.open)
        self.task = build_task(self.plan, stage, host, now_ms)
        self._inlets: dict[str | None, int] = {inlet.stream: number for number, inlet in enumerate(stage.inlets)}

    def _write_output(self) -> None:
        output = self.task.take_output()
        for stream, chunk, origin in zip(output.streams, output.chunks, output.origins, strict=True):
            self._write(stream, chunk if type(chunk) is list else (chunk,), origin)

    def _write(self, stream: str, rows: Sequence[Row], origin: Origin) -> None:
        self._outputs[stream](rows)

    @property
    def _running(self) -> int:
        """The place of the event that is running or, for a timer, the one that moved the clock to it."""
        origin = self.task.origin
        at = origin if isinstance(origin, int) else bisect_left(self._times_ms, origin.due_ms)
        return min(at, len(self._events) - 1)

    def _blamed(self, failure: Failure) -> Event:
        """The latest event that holds the row, or else the one that is running."""
        at, fields = self._running, failure.row[:-1]
        so_far = chain(map(self._events.__getitem__, range(at, -1, -1)), reversed(self._earlier))
        holders = (
            event
            for event in so_far
            if event.stream == failure.stream
            and (event.times_ms or event.time_ms in (failure.row[-1], None, -1))
            and fields in map(tuple, event.rows or ())
        )
        is_sent = failure.stream in self._inlets and not failure.is_late
        return next(holders, self._events[at]) if is_sent else self._events[at]

    def _failed(self, failure: Failure) -> None:
        event = self._blamed(failure)
        if failure.is_late:
            if self._last_late is event:
                return
            self._last_late = event
        cause = concealed(str(failure.cause), self.topology.variables)
        kind = "view" if failure.query in self.topology.views else "query"
        self._reject(event, RowError(f"{kind} `{failure.query}` failed: {cause}"))

    def run(self, timeline: Timeline, events: Iterable[Event] | None = None) -> None:
        """Run whole files to their end. `events` stands for the timeline's own, where the caller watches them."""
        waiting = iter(timeline if events is None else events)
        while batch := list(islice(waiting, _BATCH_EVENTS)):
            self._start(timeline.first_ms, timeline.begin_ms, batch[0])
            self._deliver([(max(event.time_ms or 0, timeline.first_ms), event) for event in batch])
        if not timeline.ends_with_clock:
            self._close_windows()

    def send(self, event: Event) -> None:
        """Take one event as it comes. Only `lateness` holds it back, and with no time it has the latest so far."""
        time_ms = self._order.latest_ms if event.time_ms is None else event.time_ms
        if event.stream is None:
            self._deliver([*self._order.release(time_ms), (time_ms, event)])
            return
        if time_ms < (earliest_ms := self._order.earliest_ms(event.stream)):
            choices = {source.on_late for source in self.topology.streams[event.stream].sources}
            if "dead-letter" in choices:
                self._reject(event, RowError(f"the event is {earliest_ms - time_ms:,} ms too late"))
                return
            if "run" in choices:
                time_ms, event.times_ms = earliest_ms, None
        self._deliver([*self._order.add(event, time_ms)])

    def start(self, now_ms: int) -> None:
        """Start the clock now, if no event has."""
        self._start(now_ms, 0, self._events[0])

    def finish(self) -> None:
        """No more will be sent: run the events that were held back, and close the open batches and sessions."""
        self._deliver([*self._order.release(self._order.latest_ms)])
        self._close_windows()

    def _close_windows(self) -> None:
        if self.topology.views:
            # A total has a row even with no input.
            self.start(0)
        for _ in range(closing_steps(self.topology)):
            if not self._is_started or (closing_ms := self.task.closing_ms()) <= self.task.now_ms:
                return
            self._advance(closing_ms)

    def _start(self, now_ms: int, begin_ms: int, event: Event) -> None:
        if not self._is_started:
            self._is_started, self._events = True, [event]
            self.task.start(now_ms, begin_ms)
            self._settle()

    def _deliver(self, timed: list[tuple[int, Event]]) -> None:
        for has_rows, run in groupby(timed, lambda item: bool(item[1].rows)):
            self._times_ms, events = zip(*run, strict=True)
            self._start(self._times_ms[0], 0, events[0])
            self._events = events
            if has_rows:
                self._run_batch()
                self._earlier += events
            else:
                self.skipped_nulls += sum(event.stream is not None and event.rows is None for event in events)
                self._advance(self._times_ms[-1])

    def _run_batch(self) -> None:
        inlets = [self._inlets[event.stream] for event in self._events]
        batch, done = Batch(inlets, list(map(_chunk, self._events, self._times_ms)), self._times_ms), 0
        while done < len(inlets):
            done = self.task.run(batch, done, done + 1 if self._runs_singly else None, _MOST_ROWS, _MOST_TIMERS)
            self._settle()

    def _advance(self, time_ms: int) -> None:
        while not self.task.advance(time_ms, at_most=_MOST_TIMERS):
            self._settle()
        self._settle()

    def _settle(self) -> None:
        self._write_output()
        self._databases.flush()
        self.store.sweep()

    def restart(self) -> None:
        """Write all state out and read it back, as when another worker takes over."""
        now_ms, self.store = self.task.now_ms, self.store.reloaded()
        self._build(now_ms)
        if self._is_started:
            self.task.start(now_ms)
            self._write_output()

    def close(self) -> None:
        self._databases.close()


def closing_steps(topology: Topology) -> int:
    """How often windows are closed at the end, since one's rows may open another. A cycle would go on for ever."""
    steps = sum(len(view.operators) for view in topology.views.values()) + len(topology.windows)
    every = [query for node in topology.nodes for query in queries(node)]
    return steps + sum(1 + sum(len(windows(source)) for source in inputs(query)) for query in every)


def _chunk(event: Event, time_ms: int) -> Chunk:
    rows = event.rows or ()
    if len(rows) == 1:
        return (*rows[0], time_ms)
    return [(*row, at) for row, at in zip(rows, event.times_ms or [time_ms] * len(rows), strict=True)]
