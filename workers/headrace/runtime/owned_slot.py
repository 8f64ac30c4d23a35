"""A slot at work: its inputs, its merges and a task of each stage, all as of one checkpoint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.rows import NEVER
from headrace.runtime.checkpoint.checkpoint import Checkpoint, Progress
from headrace.runtime.checkpoint.commit import SlotCommit
from headrace.runtime.dataflow.feeds import Feed
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.leftovers import Leftovers
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.shuffle import Outbox
from headrace.runtime.dataflow.shuffle_input import ShuffleInput
from headrace.runtime.dataflow.slot_clock import SlotClock
from headrace.runtime.dataflow.sources import SourceInput
from headrace.runtime.dataflow.spill import SpilledPages
from headrace.runtime.stage_runner import StageRunner
from headrace.state.cache import SlotStore
from headrace.state.slot import Slot


class Relay(NamedTuple):
    """Puts the sources' rows in order for a shuffle, so that its receivers need not wait for each partition."""

    merge: Merge
    outbox: Outbox


class StageInputs(NamedTuple):
    """A stage's runner, and what its watermark is the least of."""

    runner: StageRunner
    shuffles: list[ShuffleInput]
    follows_sources: bool


@dataclass
class Dataflow:
    """The parts that rows pass through in one slot."""

    pages: SpilledPages
    sources: list[SourceInput] = field(default_factory=list)
    detour: Input | None = None
    # The sources, the detour and the shuffles.
    inputs: list[Input] = field(default_factory=list)
    # By stream.
    feeds: dict[str, list[Feed]] = field(default_factory=dict)
    # By their names in a checkpoint; and those that follow the sources.
    merges: dict[str, Merge] = field(default_factory=dict)
    source_merges: list[Merge] = field(default_factory=list)
    relays: list[Relay] = field(default_factory=list)
    stages: dict[str, StageInputs] = field(default_factory=dict)
    # By topic.
    shuffles: dict[str, ShuffleInput] = field(default_factory=dict)
    outboxes: list[Outbox] = field(default_factory=list)
    leftovers: list[Leftovers] = field(default_factory=list)
    # What its tasks do once their state is committed.
    after_commit: list[Callable[[], None]] = field(default_factory=list)


class OwnedSlot:
    """After an `Interruption` it must be closed."""

    def __init__(
        self,
        hash: Slot,
        stored: bytes | None,
        checkpoint: Checkpoint | None,
        store: SlotStore,
        flow: Dataflow,
        clock: SlotClock | None,
    ) -> None:
        """`clock` is None where the order of events changes no result."""
        self.number, self.hash, self.stored, self.checkpoint = hash.number, hash, stored, checkpoint
        self.store, self.flow, self.clock = store, flow, clock
        self.sources, self.inputs = flow.sources, flow.inputs
        # The progress that it was opened with.
        self.saved = checkpoint.progress if checkpoint else Progress()
        # Those of inputs that a changed plan has dropped stay, so that adding one back does not read it twice.
        self._former_positions = dict(self.saved.positions)
        # The end of the changelog partition as last told by the broker.
        self.changelog_end = checkpoint.replay_from if checkpoint else 0

    @property
    def has_work(self) -> bool:
        """Whether it has something to commit, beside results, shuffled rows and counts."""
        return self.store.has_changes

    def has_only_waited(self, state_names: Mapping[str, str]) -> bool:
        """Whether nothing but its time has moved since its checkpoint."""
        flow, before = self.flow, self.checkpoint
        if not before or before.state_names != state_names or self.has_work or self.is_overdue:
            return False
        if any(merge.has_released for merge in flow.merges.values()) or any(one.owes_commit for one in flow.outboxes):
            return False
        progress = self._progress()
        return (progress.positions, progress.start_ms) == (before.progress.positions, before.progress.start_ms)

    @property
    def is_overdue(self) -> bool:
        """Whether it must run before the next commit."""
        return any(merge.is_overdue for merge in self.flow.merges.values())

    @property
    def held_back_by(self) -> int | None:
        """The slowest sender into a shuffle, while this slot is too far ahead of it to send more."""
        return next((one.held_back_by for one in self.flow.outboxes if one.held_back_by is not None), None)

    @property
    def held_rows(self) -> int:
        return sum([merge.held_chunks for merge in self.flow.merges.values()])

    @property
    def event_time_ms(self) -> int | None:
        return min(self._clocks_ms().values(), default=None) if self.clock else None

    def source_progress(self) -> tuple[int, int]:
        """How many records of its sources have been read since the app began, and how many are left."""
        read = sum([max(0, one.position - one.first_offset) for one in self.sources])
        return read, sum([max(0, one.end - one.position) for one in self.sources])

    def start_additions(self, state_names: Mapping[str, str]) -> None:
        """Start what a changed plan has added. That may give results."""
        if self.checkpoint and self.checkpoint.state_names != state_names:
            for stage in self.flow.stages.values():
                stage.runner.start_additions()

    def time(self, now_ms: int) -> tuple[Place, int | None]:
        """The sources' watermark, and the time of the app's first event once that is known."""
        if self.clock is None:
            return BEFORE_ALL, 0
        watermark = self.clock.watermark(now_ms)
        # Held rows must be read again before time passes them, even if a former owner says that the slot is idle.
        is_replaying = any(one and one.is_replaying for one in (*self.sources, self.flow.detour))
        return BEFORE_ALL if is_replaying else watermark, self.clock.start_ms

    def relay(self, watermark: Place, slowest: Place, start_ms: int | None, about_chunks: int) -> bool:
        """Pass on some of the sources' rows that are ready for a shuffle. Returns whether more are.

        `slowest` is the least watermark of the worker's slots. Rows that were handed over beyond it would only wait,
        and have to be copied.
        """
        for leftovers in self.flow.leftovers:
            leftovers.find_ends()
        if start_ms is None:
            return False
        more = False
        for merge, outbox in self.flow.relays:
            until = BEFORE_ALL if not outbox.may_send else slowest if outbox.is_handed_over else watermark
            outbox.add(merge.take(until, about_chunks))
            outbox.advance(merge.frontier, self._begin_ms(start_ms))
            more |= merge.frontier < until
        return more

    def run(self, stage: str, watermark: Place, start_ms: int | None, about_chunks: int, most_timers: int) -> bool:
        """Run some of the stage's rows that the watermarks have passed. Returns whether more are."""
        if stage not in self.flow.stages:
            return False
        runner, shuffles, follows_sources = self.flow.stages[stage]
        inputs = [(one.watermark, one.start_ms) for one in shuffles]
        if follows_sources:
            inputs.append((watermark, None if start_ms is None else self._begin_ms(start_ms)))
        # An input that has not begun holds the watermark, but late rows must run all the same.
        if not (starts_ms := [ms for _, ms in inputs if ms is not None]):
            return False
        may_send = all(outbox.may_send for outbox in runner.outboxes)
        until = min([place for place, _ in inputs]) if may_send else BEFORE_ALL
        return runner.run(until, min(starts_ms), about_chunks, most_timers)

    def end_turn(self) -> None:
        flow = self.flow
        for one in flow.inputs:
            one.release()
        if self.clock:
            timers_ms = [stage.runner.next_timer_ms for stage in flow.stages.values()]
            self.clock.wake_ms = min([NEVER, *timers_ms, *[merge.next_ms for merge in flow.merges.values()]])

    def prepare(
        self, state_names: Mapping[str, str], incarnation: str, worker: str, slot_count: int, now_ms: int
    ) -> SlotCommit | None:
        """Returns what to commit, unless nothing has changed. The shuffles' writers have been flushed."""
        assert not self.is_overdue, "late rows have been read and have not run"
        before, names = self.checkpoint, dict(state_names)
        sends = any(outbox.owes_commit for outbox in self.flow.outboxes)
        for outbox in self.flow.outboxes:
            outbox.owes_commit = False
        for merge in self.flow.merges.values():
            merge.has_released = False
        for stage in self.flow.stages.values():
            stage.runner.prepare_commit()
        progress, changes = self._progress(), self.store.collect()
        if before and (progress, names) == (before.progress, before.state_names) and not changes and not sends:
            return None
        checkpoint = Checkpoint(
            number=before.number + 1 if before else 1,
            incarnation=incarnation,
            replay_from=self.changelog_end,
            written_ms=now_ms,
            worker=worker,
            slot_count=slot_count,
            state_names=names,
            progress=progress,
        )
        return SlotCommit(self.number, checkpoint, changes)

    def apply(self, commit: SlotCommit) -> None:
        self.checkpoint, self.stored = commit.checkpoint, commit.encoded
        self.store.apply(self.stored, commit.changes)

    def drop_finished_leftovers(self) -> list[Input]:
        """Returns the inputs that are no longer to be read."""
        flow, dropped = self.flow, set[Input]()
        for leftovers in [one for one in flow.leftovers if one.is_finished]:
            flow.leftovers.remove(leftovers)
            dropped.update(leftovers.inputs)
        if dropped:
            flow.inputs[:] = [one for one in flow.inputs if one not in dropped]
            for stage in flow.stages.values():
                stage.shuffles[:] = [one for one in stage.shuffles if one not in dropped]
            for one in dropped:
                self._former_positions.pop(one.name, None)
        return list(dropped)

    def close(self) -> None:
        for outbox in self.flow.outboxes:
            outbox.close()
        self.flow.pages.close()
        self.store.close()

    def _begin_ms(self, start_ms: int) -> int:
        """What a changed plan adds begins now, and not at the app's first event."""
        return max(start_ms, self.saved.sources_frontier[0])

    def _clocks_ms(self) -> dict[str, int]:
        runners = (stage.runner for stage in self.flow.stages.values())
        return {runner.stage.name: clock_ms for runner in runners if (clock_ms := runner.clock_ms) is not None}

    def _progress(self) -> Progress:
        return Progress(
            positions=self._former_positions | {one.name: one.saved() for one in self.inputs},
            frontiers={name: merge.frontier for name, merge in self.flow.merges.items()},
            sources_frontier=min((merge.frontier for merge in self.flow.source_merges), default=BEFORE_ALL),
            clocks_ms=self._clocks_ms(),
            start_ms=self.clock.start_ms if self.clock else self.saved.start_ms,
        )
