"""Drives one stage's task in one slot: batches in from its merge, and results out to sinks and shuffles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Final, NamedTuple, Protocol

from headrace.codegen.host import Failure
from headrace.codegen.task import Batch, Counts, Task
from headrace.plan.stages import Stage
from headrace.rows import AFTER_TIMERS, NEVER
from headrace.runtime.dataflow.batch import PlacedBatch, empty_batch
from headrace.runtime.dataflow.columns import is_constant
from headrace.runtime.dataflow.exchange import StepDealer
from headrace.runtime.dataflow.key_selector import KeySelector
from headrace.runtime.dataflow.merge import Merge, Passage
from headrace.runtime.dataflow.order import PRELOAD_MS, Place, RecordId, after_timers
from headrace.runtime.dataflow.results import Results, by_stream
from headrace.runtime.dataflow.shuffle import Outbox
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.meter import Meter
from headrace.runtime.status import Cause
from headrace.runtime.turn_pace import TurnPace

# More than the chunks that fit in a transaction.
_SERIALS_A_COMMIT: Final = 2**21
# A turn stops early once its results are this many times a full batch.
_ROWS_A_RECORD: Final = 10


class Sink(Protocol):
    def write(self, results: Results, slot: int | None) -> None: ...


class Destinations(NamedTuple):
    """Where the rows of one stream go when they leave a stage."""

    sinks: Sequence[Sink]
    shuffles: Sequence[tuple[KeySelector, Outbox]]
    # For the stream that takes a view's steps to its second stage.
    dealer: StepDealer | None = None


class Serials:
    """Numbers for the chunks that leave a task, which no other slot draws.

    They go on rising after a restart, which can fall among the timers of one instant.
    """

    def __init__(self, slot: int, slot_count: int, commits: int) -> None:
        self._next, self._step = commits * _SERIALS_A_COMMIT * slot_count + slot, slot_count

    def draw(self, count: int) -> range:
        first, self._next = self._next, self._next + count * self._step
        return range(first, self._next, self._step)


class StageRunner:
    def __init__(
        self,
        stage: Stage,
        slot: int,
        merge: Merge,
        build_task: Callable[[Callable[[Failure], None]], Task],
        *,
        is_started: bool,
        destinations: Mapping[str, Destinations],
        outboxes: Sequence[Outbox],
        serials: Serials,
        letters: DeadLetters,
        meter: Meter,
        pace: TurnPace | None,
        batch_records: int,
    ) -> None:
        """`build_task` is given what to call for a row that fails."""
        self.stage, self.merge, self.outboxes = stage, merge, outboxes
        self._slot, self._is_started, self._destinations, self._serials = slot, is_started, dict(destinations), serials
        self._letters, self._meter, self._pace, self._batch_records = letters, meter, pace, batch_records
        self._task = build_task(self._reject)
        # A stage that a changed plan adds begins where its merge does, and not at the app's first event.
        self._earliest_start_ms = merge.frontier[0]
        self._batch = empty_batch()
        self._late_in_batch: set[tuple[RecordId, str]] = set()
        self._counted: dict[str, Counts] = {}
        # Even with no rows, a task may have something to do after a restart or a commit, such as for a view's database.
        self._has_run_since_commit = False

    @property
    def clock_ms(self) -> int | None:
        return self._task.now_ms if self._is_started else None

    @property
    def next_timer_ms(self) -> int:
        """NEVER if there is none. A task that has not started waits for any time at all."""
        return self._task.next_timer[0] if self._is_started else 0

    @property
    def closing_ms(self) -> int:
        return self._task.closing_ms()

    def add_sink(self, stream: str, sink: Sink) -> None:
        known = self._destinations[stream]
        self._destinations[stream] = known._replace(sinks=[*known.sinks, sink])

    def start_additions(self) -> None:
        """Start the triggers and patterns that a changed plan has added to a task that was running."""
        if self._is_started:
            self._task.start(self._task.now_ms)
            self._write_results(self.merge.frontier)

    def run(self, watermark: Place, start_ms: int, about_chunks: int, most_timers: int) -> bool:
        """Run some of the chunks and timers that the watermark has passed. Returns whether more are ready."""
        merge, start_ms = self.merge, max(start_ms, self._earliest_start_ms)
        if watermark > merge.frontier or merge.is_overdue or not self._has_run_since_commit:
            self._run_batch(watermark, start_ms, about_chunks, most_timers)
        for outbox in self.outboxes:
            outbox.advance(merge.frontier, start_ms)
        return merge.frontier < watermark

    def prepare_commit(self) -> None:
        self._has_run_since_commit = False
        # Every slot fills its own copy of a replicated table with the same rows, and one counts for all.
        copies = {
            name for one in self.stage.inlets if self._slot and one.routing == "broadcast" for name in one.readers
        }
        counts = {name: replace(counted) for name, counted in self._task.counts().items() if name not in copies}
        for name, now in counts.items():
            before = self._counted.get(name, Counts(0, 0, 0))
            self._meter.count("query_rows_in", name, now.rows_in - before.rows_in)
            self._meter.count("query_rows_out", name, now.rows_out - before.rows_out)
            self._meter.count("join_misses", name, now.join_misses - before.join_misses)
            self._meter.count("rows_made", name, now.rows_made - before.rows_made)
        self._counted = counts

    def _run_batch(self, watermark: Place, start_ms: int, about_chunks: int, most_timers: int) -> None:
        merge, before = self.merge, self.merge.frontier
        batch = self._batch = merge.take(watermark, about_chunks)
        if not self._is_started and (batch or merge.frontier[0] >= start_ms):
            first_ms = batch.times_ms[0] if batch else start_ms
            self._is_started = True
            self._task.start(start_ms if first_ms == PRELOAD_MS else min(start_ms, first_ms), start_ms)
        if self._is_started:
            # A batch that fans out must leave room for commits, or its transaction would grow without bound.
            most_rows = NEVER if isinstance(merge, Passage) else min(about_chunks, self._batch_records) * _ROWS_A_RECORD
            self._run_at_pace(batch, before, most_rows, most_timers)
            self._write_results(before)
        self._late_in_batch.clear()
        self._batch, self._has_run_since_commit = empty_batch(), self._is_started

    def _run_at_pace(self, batch: PlacedBatch, before: Place, most_rows: int, most_timers: int) -> None:
        if self._pace is None:
            self._run_task(batch, before, len(batch), most_rows, most_timers)
            return
        most_chunks, paced_timers = self._pace.begin_run()
        # Late chunks lie behind the frontier, so they can't be put back.
        end = min(len(batch), max(most_chunks, batch.count_through(before)))
        ran, has_more_timers = self._run_task(batch, before, end, most_rows, min(most_timers, paced_timers))
        self._pace.end_run(ran, has_more_timers=has_more_timers)

    def _run_task(
        self, batch: PlacedBatch, before: Place, end: int, most_rows: int, most_timers: int
    ) -> tuple[int, bool]:
        """Returns how many chunks ran, and whether it stopped among timers.

        If the task stops early, the merge takes the rest back, and its frontier says what has run.
        """
        task, merge, count = self._task, self.merge, len(batch)
        if count:
            chunks = self._for_task(batch)
            at = task.run(chunks, 0, end, most_rows, most_timers)
            if self.stage.mode == "keyed":
                self._meter.hot_keys.note(self.stage.name, self._slot, batch.keys if at == count else batch.keys[:at])
            while at < count:
                done = max(before, batch.place(at - 1)) if at else before
                if task.next_timer < (batch.times_ms[at], min(batch.lanes[at], AFTER_TIMERS)):
                    self._stop_among_timers(batch.part(at), done)
                    return at, at < end
                if done < batch.place(at):
                    merge.put_back(batch.part(at), done)
                    return at, False
                # A frontier can't stand between two chunks of one place.
                at = task.run(chunks, at, at + 1, most_timers=most_timers)
        if has_more_timers := not task.advance(merge.frontier[0], merge.frontier[1], most_timers):
            self._stop_among_timers(empty_batch(), max(before, batch.place(-1)) if count else before)
        return count, has_more_timers

    def _stop_among_timers(self, rest: PlacedBatch, done: Place) -> None:
        self.merge.put_back(rest, max(done, after_timers(self._task.next_timer[0] - 1)))

    def _for_task(self, batch: PlacedBatch) -> Batch:
        inlets = 0 if len(self.stage.inlets) == 1 else batch.inlets
        least_lane = batch.lanes[0] if is_constant(batch.lanes) else min(set(batch.lanes))
        ranks = [min(lane, AFTER_TIMERS) for lane in batch.lanes] if least_lane < AFTER_TIMERS else None
        return Batch(inlets, batch.chunks, batch.times_ms, batch.keys, ranks)

    def _write_results(self, before: Place) -> None:
        """`before` is the frontier that the task set out from."""
        output = self._task.take_output()
        if not output.chunks:
            return
        for stream, results in by_stream(output, self._serials.draw(len(output.chunks)), self._batch):
            sinks, shuffles, dealer = self._destinations[stream]
            if sinks:
                self._meter.count("events_out", stream, results.row_count())
                self._meter.note_result(results.first_time_ms())
            for sink in sinks:
                # A view's step has no one cause, so its rows keep their order by slot.
                follows_cause = self.stage.mode == "free" and stream not in self.stage.views
                sink.write(results, None if follows_cause else self._slot)
            if dealer:
                [(_, outbox)] = shuffles
                outbox.add(dealer.deal(results, before, self.merge.frontier))
            elif shuffles:
                placed = results.placed()
                for selector, outbox in shuffles:
                    outbox.add(selector.select(placed))

    def _reject(self, failure: Failure) -> None:
        origin, batch, cause = self._task.origin, self._batch, None
        if isinstance(origin, int) and batch:
            # Every copy of a replicated table refuses the same rows, and one speaks for all.
            if self._slot and self.stage.inlets[batch.inlets[origin]].routing == "broadcast":
                return
            cause = batch.record_id(origin)
            # A chunk that came late as a whole has been counted at its source, and runs in another lane.
            if failure.is_late and cause and batch.lanes[origin] > AFTER_TIMERS:
                self._count_late(cause, failure.query)
        kind: Cause = "late" if failure.is_late else "query"
        self._letters.reject_rows(cause, [failure.row], failure.stream, kind, failure.cause, failure.query)

    def _count_late(self, record: RecordId, query: str) -> None:
        if (record, query) not in self._late_in_batch:
            self._late_in_batch.add((record, query))
            self._meter.count("late_events", query, 1)
