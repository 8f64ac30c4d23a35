"""Drives one stage's task in one slot: chunks in from its merge, and out to sinks and shuffles."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Final

from headrace.codegen import build_task
from headrace.codegen.host import Failure, Host
from headrace.codegen.task import Counts, Entry
from headrace.plan.stages import Stage
from headrace.rows import AFTER_TIMERS, NEVER, Key, Row
from headrace.runtime.checkpoint.checkpoint import Checkpoint
from headrace.runtime.dataflow.merge import Merge, Passage
from headrace.runtime.dataflow.order import KINDS, PRELOAD_MS, ROW, Item, Place, after_timers, rows_of
from headrace.runtime.dataflow.shuffle import Outbox
from headrace.runtime.dataflow.sinks import Result
from headrace.runtime.wiring import Wiring
from headrace.state.store import Store

# More than the chunks that fit in a transaction.
_PATHS_A_COMMIT: Final = 2**21
# A turn stops early once its results are this many times a full batch.
_ROWS_A_RECORD: Final = 10


class StageRunner:
    def __init__(
        self, stage: Stage, slot: int, store: Store, merge: Merge, checkpoint: Checkpoint | None, wiring: Wiring
    ) -> None:
        self.stage, self.merge = stage, merge
        clock_ms = checkpoint.progress.clocks_ms.get(stage.name) if checkpoint else None
        layout, services = wiring.layout, wiring.services
        self.outboxes = [Outbox(one, slot, wiring) for one in layout.shuffles if one.sender == stage.name]
        self._slot, self._store, self._wiring = slot, store, wiring
        self._started = clock_ms is not None
        # The item that is running; None while timers fire.
        self._current: Item | None = None
        # The rows that have left in this turn.
        self._emitted = 0
        self._results: dict[str, list[Result]] = {}
        # No two slots draw the same number, so no two paths are equal and a sort never compares rows. They go on
        # rising after a restart, which can fall among the timers of one instant.
        drawn = checkpoint.number * _PATHS_A_COMMIT if checkpoint else 0
        self._path_numbers = count(drawn * layout.slot_count + slot, layout.slot_count)
        host = Host(store, self._outlet, self._reject, services.clock_ms, services.external)
        self._task = build_task(layout.plan, stage, host, clock_ms or 0)
        self._handlers = [handler for entry in self._task.entries for handler in (entry.one, _many(entry))]
        self._searches_database = any(table.external is not None for table in layout.plan.topology.tables.values())
        self._counted: dict[str, Counts] = {}

    @property
    def clock_ms(self) -> int | None:
        return self._task.now_ms if self._started else None

    @property
    def next_timer_ms(self) -> int:
        """NEVER if there is none. A task that has not started waits for any time at all."""
        return self._task.next_timer[0] if self._started else 0

    def start_additions(self) -> None:
        """Start the triggers and patterns that a changed plan has added to a task that was running."""
        if self._started:
            self._task.start(self._task.now_ms)

    def run(self, bound: Place, start_ms: int, about_chunks: int) -> bool:
        """Go some way towards `bound`. Returns whether there is more to do at once."""
        before = self.merge.frontier
        items = self.merge.take(bound, about_chunks)
        if not self._started and (items or self.merge.frontier[0] >= start_ms):
            first_ms = items[0][0] if items else start_ms
            self._started = True
            self._task.start(start_ms if first_ms == PRELOAD_MS else min(start_ms, first_ms))
        if self._started:
            if items and (self._searches_database or not self._store.all_cached):
                self._prefetch(items)
            self._dispatch(items, before)
            self._write_results()
        for outbox in self.outboxes:
            outbox.advance(self.merge.frontier, start_ms)
        return self.merge.frontier < bound

    def count_queries(self) -> None:
        meter = self._wiring.meter
        counts = {name: Counts(c.rows_in, c.rows_out, c.join_misses) for name, c in self._task.counts().items()}
        for name, now in counts.items():
            before = self._counted.get(name, Counts(0, 0, 0))
            meter.count("query_rows_in", name, now.rows_in - before.rows_in)
            meter.count("query_rows_out", name, now.rows_out - before.rows_out)
            meter.count("join_misses", name, now.join_misses - before.join_misses)
        self._counted = counts

    def _dispatch(self, items: list[Item], before: Place) -> None:
        advance, handlers, most_timers = self._task.advance, self._handlers, self._wiring.settings.batch_timers
        # A batch that fans out must leave room for commits, or its transaction would grow without bound.
        most_rows = NEVER if isinstance(self.merge, Passage) else self._wiring.settings.batch_records * _ROWS_A_RECORD
        self._emitted, settled_ms, uses_time = 0, None, self._task.uses_time
        for item in items:
            time_ms, lane, _, _, port, key, payload = item
            if self._emitted > most_rows and lane != AFTER_TIMERS and (done := _past(self._current, before)) < item[:3]:
                self.merge.put_back(items[_place_of(item, items) :], done)
                return
            if uses_time and time_ms != settled_ms:
                self._current = None
                if not advance(time_ms, lane, most_timers):
                    at = _place_of(item, items)
                    self._break_off(items[at:], max(before, items[at - 1][:3]) if at else before)
                    return
                if lane >= AFTER_TIMERS:
                    settled_ms = time_ms
            self._current = item
            handlers[port](key, payload)
        self._current = None
        if not advance(self.merge.frontier[0], self.merge.frontier[1], most_timers):
            self._break_off([], max(before, items[-1][:3]) if items else before)

    def _break_off(self, rest: list[Item], done: Place) -> None:
        """A long run of timers must leave room for commits. The frontier goes back to just before those still due."""
        self.merge.put_back(rest, max(done, after_timers(self._task.next_timer[0] - 1)))

    def _prefetch(self, items: list[Item]) -> None:
        entries = self._task.entries
        rows: list[list[Any]] = [[] for _ in entries]
        for item in items:
            if item[4] % KINDS == ROW:
                rows[item[4] // KINDS].append(item[6])
            else:
                rows[item[4] // KINDS] += rows_of(item)
        for entry, coming in zip(entries, rows, strict=True):
            if coming:
                entry.prefetch(coming)

    def _write_results(self) -> None:
        wiring = self._wiring
        for stream, results in self._results.items():
            if results:
                wiring.meter.count("events_out", stream, sum([len(result[2]) for result in results]))
                wiring.meter.note_result(results[0][2][0][-1])
                for sink in wiring.sinks[stream]:
                    sink.write(results, None if self.stage.mode == "free" else self._slot)
                results.clear()

    def _outlet(self, stream: str) -> Callable[[Key, Sequence[Row]], None]:
        keep = self._results.setdefault(stream, []).append if self._wiring.sinks[stream] else None
        routes = [
            (selector, outbox)
            for outbox in self.outboxes
            for position in outbox.shuffle.inlets
            if (selector := self._wiring.selectors[outbox.shuffle.receiver.name][position]).inlet.stream == stream
        ]

        def to_sinks(key: Key, rows: Sequence[Row]) -> None:
            self._emitted += len(rows)
            if keep:
                keep((self._current, key, rows))

        def to_sinks_and_stages(key: Key, rows: Sequence[Row]) -> None:
            to_sinks(key, rows)
            time_ms, lane, offset, path = self._current[:4] if self._current else (*self._firing(), 0, ())
            for selector, outbox in routes:
                pieces = selector.pieces(rows)
                outbox.add([(time_ms, lane, offset, (*path, next(self._path_numbers)), *piece) for piece in pieces])

        return to_sinks_and_stages if routes else to_sinks

    def _firing(self) -> tuple[int, int]:
        return self._task.firing or (self._task.now_ms, 0)

    def _reject(self, failure: Failure) -> None:
        item, letters = self._current, self._wiring.letters
        # Every copy of a replicated table refuses the same rows, and one speaks for all.
        if item and self._slot and self.stage.inlets[item[4] // KINDS].routing == "broadcast":
            return
        letters.reject_rows(item, [failure.row], failure.stream, "query", failure.cause, failure.query)


def _place_of(item: Item, items: list[Item]) -> int:
    return next(number for number, other in enumerate(items) if other is item)


def _past(item: Item | None, before: Place) -> Place:
    return max(before, item[:3]) if item else before


def _many(entry: Entry) -> Callable[[Key, Any], None]:
    """Rows inside a chunk come out of a shuffle as lists."""
    return lambda key, rows: entry.many(key, list(map(tuple, rows)))
