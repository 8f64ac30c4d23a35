"""A slot at work: its inputs, its merges and a task of each stage, all as of one checkpoint."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.rows import NEVER
from headrace.runtime.checkpoint.checkpoint import Checkpoint, Progress
from headrace.runtime.checkpoint.commit import SlotCommit
from headrace.runtime.dataflow.feeds import Feed
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.shuffle import Outbox, ShuffleInput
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
    stages: list[StageInputs] = field(default_factory=list)
    outboxes: list[Outbox] = field(default_factory=list)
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
        # The end of the changelog partition as last told by the broker.
        self.changelog_end = checkpoint.replay_from if checkpoint else 0

    @property
    def has_work(self) -> bool:
        """Whether it has something to commit, beside results and counts."""
        return self.store.has_changes or any(outbox.has_news for outbox in self.flow.outboxes)

    @property
    def held_rows(self) -> int:
        return sum([merge.held_chunks for merge in self.flow.merges.values()])

    @property
    def event_time_ms(self) -> int | None:
        return min(self._clocks_ms().values(), default=None) if self.clock else None

    def time(self, now_ms: int) -> tuple[Place, int | None]:
        """The sources' watermark, and the time of the app's first event once that is known."""
        if self.clock is None:
            return BEFORE_ALL, 0
        watermark = self.clock.watermark(now_ms)
        # The detour's held rows must be read again before time passes them.
        return BEFORE_ALL if self.flow.detour and self.flow.detour.is_replaying else watermark, self.clock.start_ms

    def run(self, watermark: Place, start_ms: int | None, about_chunks: int, most_timers: int) -> bool:
        """Run some of the held rows that are ready, since the watermarks have passed them. Returns whether more are."""
        flow, more = self.flow, False
        if start_ms is not None:
            # What a changed plan adds begins now, and not at the app's first event.
            start_ms = max(start_ms, self.saved.sources_frontier[0])
            for merge, outbox in flow.relays:
                outbox.add(merge.take(watermark, about_chunks))
                outbox.advance(merge.frontier, start_ms)
                more |= merge.frontier < watermark
        for runner, shuffles, follows_sources in flow.stages:
            inputs = [(one.watermark, one.start_ms) for one in shuffles] + [(watermark, start_ms)] * follows_sources
            if len(starts_ms := [ms for _, ms in inputs if ms is not None]) == len(inputs):
                more |= runner.run(min([place for place, _ in inputs]), min(starts_ms), about_chunks, most_timers)
        for one in flow.inputs:
            one.release()
        if self.clock:
            timers_ms = [stage.runner.next_timer_ms for stage in flow.stages]
            self.clock.wake_ms = min([NEVER, *timers_ms, *[merge.next_ms for merge in flow.merges.values()]])
        return more

    def prepare(
        self, state_names: Mapping[str, str], incarnation: str, worker: str, slot_count: int, now_ms: int
    ) -> SlotCommit | None:
        """Hand the shuffles' last records to the outputs. Returns what to commit, unless nothing has changed."""
        before, names = self.checkpoint, dict(state_names)
        sends = any(outbox.has_news for outbox in self.flow.outboxes)
        for outbox in self.flow.outboxes:
            outbox.flush()
        for stage in self.flow.stages:
            stage.runner.count_queries()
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

    def close(self) -> None:
        self.flow.pages.close()
        self.store.close()

    def _clocks_ms(self) -> dict[str, int]:
        runners = (stage.runner for stage in self.flow.stages)
        return {runner.stage.name: clock_ms for runner in runners if (clock_ms := runner.clock_ms) is not None}

    def _progress(self) -> Progress:
        return Progress(
            # Those of inputs that a changed plan has dropped stay, so that adding one back does not read it twice.
            positions=self.saved.positions | {one.name: one.saved() for one in self.inputs},
            frontiers={name: merge.frontier for name, merge in self.flow.merges.items()},
            sources_frontier=min((merge.frontier for merge in self.flow.source_merges), default=BEFORE_ALL),
            clocks_ms=self._clocks_ms(),
            start_ms=self.clock.start_ms if self.clock else self.saved.start_ms,
        )
