"""Feeds events to the one task that holds the whole topology."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final

from headrace.codegen import build_task
from headrace.codegen.host import Failure, Host
from headrace.codegen.task import Batch, Origin
from headrace.connectors.sql import SqlTables
from headrace.errors import RowError
from headrace.formats.events import Event, find_stream
from headrace.plan.model import Stream, Topology
from headrace.plan.secrets import concealed
from headrace.plan.stages import whole
from headrace.rows import Row
from headrace.runtime.local.order import Order
from headrace.runtime.local.taps import tap_name, with_taps
from headrace.state.memory import MemoryStore

# Entries that were left empty are freed after this many events or timers.
_SWEEP_EVERY: Final = 1000


class Runner:
    """The clock starts at the first event that has a time. Events before that one run at its time."""

    def __init__(
        self,
        topology: Topology,
        show: Sequence[str] | None,
        output: Callable[[Stream], Callable[[Sequence[Row]], Any]],
        reject: Callable[[Event, RowError], None],
    ) -> None:
        """`output` is asked once for each stream in `show`, or else each sink, what to do with its chunks."""
        self.topology = topology = with_taps(topology, show or ())
        outlets = None if show is None else tuple(dict.fromkeys(self._outlet_name(name) for name in show))
        self.plan = whole(topology, outlets)
        self.store = MemoryStore()
        self.late_count = self.skipped_nulls = 0
        self.first_late: Event | None = None
        self._outputs = {name: output(topology.streams[name]) for name in self.plan.stages[0].outlets}
        self._reject = reject
        self._order = Order(topology)
        self._timeless: list[Event] = []
        self._has_time = self._is_started = False
        self._running = Event(None, None)
        self._delivered = 0
        self._databases = SqlTables(topology)
        self._databases.check()
        self._build(now_ms=0)

    def _outlet_name(self, name: str) -> str:
        if tap_name(name) in self.topology.streams:
            return tap_name(name)
        return find_stream(self.topology, name).name

    def _build(self, now_ms: int) -> None:
        stage = self.plan.stages[0]
        host = Host(self.store, self._failed, lambda: time.time_ns() // 1_000_000, self._databases.open)
        self.task = build_task(self.plan, stage, host, now_ms)
        self._inlets = {inlet.stream: number for number, inlet in enumerate(stage.inlets)}

    def _write_output(self) -> None:
        output = self.task.take_output()
        for stream, chunk, origin in zip(output.streams, output.chunks, output.origins, strict=True):
            self._write(stream, chunk if type(chunk) is list else (chunk,), origin)

    def _write(self, stream: str, rows: Sequence[Row], origin: Origin) -> None:
        self._outputs[stream](rows)

    def _failed(self, failure: Failure) -> None:
        cause = concealed(str(failure.cause), self.topology.variables)
        self._reject(self._running, RowError(f"query `{failure.query}` failed: {cause}"))

    def send(self, event: Event) -> None:
        if event.time_ms is None and not self._has_time:
            self._timeless.append(event)
            return
        self._has_time = True
        time_ms = self._order.latest_ms if event.time_ms is None else event.time_ms
        if event.stream is None:
            self._move_clock(event, time_ms)
            return
        if time_ms < (earliest_ms := self._order.earliest_ms(event.stream)):
            if any(source.on_late == "dead-letter" for source in self.topology.streams[event.stream].sources):
                self._reject(event, RowError(f"the event is {earliest_ms - time_ms:,} ms too late"))
                return
            self.late_count += 1
            self.first_late = self.first_late or event
            time_ms, event.times_ms = earliest_ms, None
        self._deliver(self._order.add(event, time_ms))

    def finish(self) -> None:
        """No more events will come: run those that were held back, and stop the clock at the last."""
        if self._has_time or self._timeless:
            self._move_clock(self._running, self._order.latest_ms)

    def _move_clock(self, event: Event, time_ms: int) -> None:
        self._deliver(self._order.release(time_ms))
        self._running = event
        self._advance(time_ms)

    def _advance(self, time_ms: int) -> None:
        if not self._is_started:
            self._is_started = True
            self.task.start(time_ms)
            self._write_output()
            running = self._running
            self._deliver((time_ms, event) for event in self._timeless)
            self._timeless, self._running = [], running
        while not self.task.advance(time_ms, at_most=_SWEEP_EVERY):
            self._write_output()
            self.store.sweep()
        self._write_output()

    def _deliver(self, events: Iterable[tuple[int, Event]]) -> None:
        for time_ms, event in events:
            assert event.stream is not None
            self._running = event
            self._advance(time_ms)
            if event.rows is None:
                self.skipped_nulls += 1
            elif event.rows:
                times_ms = (len(event.rows) > 1 and event.times_ms) or [time_ms] * len(event.rows)
                rows = [(*row, at) for row, at in zip(event.rows, times_ms, strict=True)]
                self.task.run(Batch(self._inlets[event.stream], [rows if len(rows) > 1 else rows[0]], [time_ms]))
                self._write_output()
            self._databases.flush()
            self._delivered += 1
            if self._delivered % _SWEEP_EVERY == 0:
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
