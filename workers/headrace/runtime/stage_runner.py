"""Drives one stage's task in one slot: chunks in from its merge, and out to sinks and shuffles."""

from itertools import count
from typing import Any, Final

from headrace.codegen import build_task
from headrace.codegen.host import Failure, Host
from headrace.codegen.task import Batch, Counts, Origin
from headrace.plan.stages import Stage
from headrace.rows import AFTER_TIMERS, NEVER
from headrace.runtime.checkpoint.checkpoint import Checkpoint
from headrace.runtime.dataflow.merge import Merge, Passage
from headrace.runtime.dataflow.order import KINDS, PRELOAD_MS, ROW, Item, Place, after_timers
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
        self._items: list[Item] = []
        self._results: dict[str, list[Result]] = {}
        # No two slots draw the same number, so no two paths are equal and a sort never compares rows. They go on
        # rising after a restart, which can fall among the timers of one instant.
        drawn = checkpoint.number * _PATHS_A_COMMIT if checkpoint else 0
        self._path_numbers = count(drawn * layout.slot_count + slot, layout.slot_count)
        host = Host(store, self._reject, services.clock_ms, services.external)
        self._task = build_task(layout.plan, stage, host, clock_ms or 0)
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
            self._dispatch(items, before)
            self._route_output()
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
        task, most_timers = self._task, self._wiring.settings.batch_timers
        # A batch that fans out must leave room for commits, or its transaction would grow without bound.
        most_rows = NEVER if isinstance(self.merge, Passage) else self._wiring.settings.batch_records * _ROWS_A_RECORD
        self._items = items
        batch = Batch(
            [item[4] // KINDS for item in items],
            [tuple(item[6]) if item[4] % KINDS == ROW else list(map(tuple, item[6])) for item in items],
            [item[0] for item in items],
            [item[5] for item in items],
            [min(item[1], AFTER_TIMERS) for item in items],
        )
        at = task.run(batch, most_rows=most_rows, most_timers=most_timers)
        while at < len(items):
            done = max(before, items[at - 1][:3]) if at else before
            if task.next_timer < (items[at][0], min(items[at][1], AFTER_TIMERS)):
                self._break_off(items[at:], done)
                return
            if items[at][1] != AFTER_TIMERS and done < items[at][:3]:
                self.merge.put_back(items[at:], done)
                return
            at = task.run(batch, at, at + 1, most_timers=most_timers)
        if not task.advance(self.merge.frontier[0], self.merge.frontier[1], most_timers):
            self._break_off([], max(before, items[-1][:3]) if items else before)

    def _break_off(self, rest: list[Item], done: Place) -> None:
        """A long run of timers must leave room for commits. The frontier goes back to just before those still due."""
        self.merge.put_back(rest, max(done, after_timers(self._task.next_timer[0] - 1)))

    def _write_results(self) -> None:
        wiring = self._wiring
        for stream, results in self._results.items():
            if results:
                wiring.meter.count("events_out", stream, sum([len(result[2]) for result in results]))
                wiring.meter.note_result(results[0][2][0][-1])
                for sink in wiring.sinks[stream]:
                    sink.write(results, None if self.stage.mode == "free" else self._slot)
                results.clear()

    def _route_output(self) -> None:
        output = self._task.take_output()
        routes = {stream: self._routes(stream) for stream in set(output.streams)}
        for stream, chunk, key, origin in zip(output.streams, output.chunks, output.keys, output.origins, strict=True):
            item, rows = self._item(origin), chunk if type(chunk) is list else (chunk,)
            if self._wiring.sinks[stream]:
                self._results.setdefault(stream, []).append((item, key, rows))
            for selector, outbox in routes[stream]:
                time_ms, lane, offset, path = self._items[origin][:4] if isinstance(origin, int) else (*origin, 0, ())
                pieces = selector.pieces(rows)
                outbox.add([(time_ms, lane, offset, (*path, next(self._path_numbers)), *piece) for piece in pieces])

    def _routes(self, stream: str) -> list[tuple[Any, Outbox]]:
        return [
            (selector, outbox)
            for outbox in self.outboxes
            for position in outbox.shuffle.inlets
            if (selector := self._wiring.selectors[outbox.shuffle.receiver.name][position]).inlet.stream == stream
        ]

    def _item(self, origin: Origin) -> Item | None:
        return self._items[origin] if isinstance(origin, int) else None

    def _reject(self, failure: Failure) -> None:
        item, letters = self._item(self._task.origin), self._wiring.letters
        # Every copy of a replicated table refuses the same rows, and one speaks for all.
        if item and self._slot and self.stage.inlets[item[4] // KINDS].routing == "broadcast":
            return
        letters.reject_rows(item, [failure.row], failure.stream, "query", failure.cause, failure.query)
