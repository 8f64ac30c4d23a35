"""A slot at work: its inputs, its merges and a task of each stage, all as of one checkpoint."""

import logging
from typing import Final, NamedTuple

from msgspec.structs import replace

from headrace.connectors.kafka.log import Partition
from headrace.errors import HeadraceError
from headrace.plan.stages import Stage
from headrace.rows import NEVER
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Checkpoint, Position, Progress
from headrace.runtime.checkpoint.commit import SlotCommit
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.merge import Merge, Passage
from headrace.runtime.dataflow.order import BEFORE_ALL
from headrace.runtime.dataflow.shuffle import Outbox, ShuffleInput
from headrace.runtime.dataflow.sources import Feed, SourceInput
from headrace.runtime.dataflow.watermark import SlotClock
from headrace.runtime.layout import Source
from headrace.runtime.stage_runner import StageRunner
from headrace.runtime.wiring import Wiring
from headrace.state.errors import CorruptState
from headrace.state.slot import Slot

_log = logging.getLogger(__name__)

_BYTES_A_TURN: Final = 2**20
# One huge record must not slow the small ones around it to a crawl.
_FEWEST_CHUNKS_A_TURN: Final = 100


class _Station(NamedTuple):
    runner: StageRunner
    shuffled: list[ShuffleInput]
    # Whether the slot's own sources bound it.
    follows_sources: bool


class OwnedSlot:
    """After an `Interruption` it must be closed."""

    def __init__(self, hash: Slot, stored: bytes | None, wiring: Wiring) -> None:
        self.number, self.hash, self.stored = hash.number, hash, stored
        self.checkpoint = CHECKPOINT_FORMAT.decode(stored) if stored else None
        self.sources: list[SourceInput] = []
        self.inputs: list[Input] = []
        # The end of the changelog partition as last told by the broker.
        self.changelog_end = self.checkpoint.replay_from if self.checkpoint else 0
        self._wiring = wiring
        self._saved = self.checkpoint.progress if self.checkpoint else Progress()
        self._merges: dict[str, Merge] = {}
        self._source_merges: list[Merge] = []
        self._feeds: dict[str, list[Feed]] = {}
        self._relays: list[tuple[Merge, Outbox]] = []
        self._stations: list[_Station] = []
        self.clock = SlotClock(self.number, self.sources, self._saved, wiring)
        self.store = wiring.cache.open(hash, stored)
        try:
            self._connect()
        except BaseException:
            self.close()
            raise

    @property
    def has_work(self) -> bool:
        """Whether it has something to commit, beside results and counts."""
        return self.store.has_changes or any(outbox.has_news for outbox in self._outboxes)

    @property
    def held_rows(self) -> int:
        return sum(merge.waiting for merge in self._merges.values())

    @property
    def event_time_ms(self) -> int | None:
        clocks_ms = self._clocks_ms().values() if self._wiring.layout.needs_time else ()
        return min(clocks_ms, default=None)

    def add_new_partitions(self) -> list[Input]:
        """Make an input of each of this slot's source partitions that has none yet."""
        layout, log = self._wiring.layout, self._wiring.services.log
        known = {one.name for one in self.sources}
        missing = [
            (source, (source.topic, number))
            for source in layout.sources
            for number in range(self.number, self._wiring.topics[source.topic].partitions, layout.slot_count)
            if f"{source.label}:{number}" not in known
        ]
        if not missing:
            return []
        partitions = {partition for _, partition in missing}
        starts, ends = log.start_offsets(partitions), log.end_offsets(partitions)
        added = []
        for source, partition in missing:
            position = self._source_position(source, partition, starts[partition], ends[partition])
            added.append(SourceInput(source, partition[1], position, self._feeds[source.stream.name], self._wiring))
            added[-1].end = ends[partition]
        self._wiring.letters.at_hand.update((one.lane, one.record_at) for one in added)
        self.sources += added
        self.inputs += added
        return list(added)

    def run(self, now_ms: int) -> bool:
        """Let go what may go. Returns whether there is more to do at once."""
        more, about_chunks = False, self._chunks_a_turn()
        if self._wiring.layout.needs_time:
            bound, start_ms = self.clock.bound(now_ms), self.clock.start_ms
        else:
            bound, start_ms = BEFORE_ALL, 0
        if start_ms is not None:
            # A stage that a changed plan adds begins now, and not at the app's first event.
            start_ms = max(start_ms, self._saved.sources_frontier[0])
            for merge, outbox in self._relays:
                outbox.add(merge.take(bound, about_chunks))
                outbox.advance(merge.frontier, start_ms)
                more |= merge.frontier < bound
        for runner, shuffled, follows_sources in self._stations:
            bounds = [(one.bound, one.start_ms) for one in shuffled] + [(bound, start_ms)] * follows_sources
            if len(starts_ms := [ms for _, ms in bounds if ms is not None]) == len(bounds):
                more |= runner.run(min([place for place, _ in bounds]), min(starts_ms), about_chunks)
        for one in self.inputs:
            one.release()
        timers_ms = (station.runner.next_timer_ms for station in self._stations)
        self.clock.wake_ms = min([*timers_ms, *(merge.next_ms for merge in self._merges.values())], default=NEVER)
        return more

    def prepare(self, now_ms: int) -> SlotCommit | None:
        """Hand the shuffles' last records to the outputs. Returns what to commit, unless nothing has changed."""
        wiring, before = self._wiring, self.checkpoint
        sends = any(outbox.has_news for outbox in self._outboxes)
        for outbox in self._outboxes:
            outbox.flush()
        for station in self._stations:
            station.runner.count_queries()
        progress, changes = self._progress(), self.store.collect()
        names = dict(wiring.layout.plan.state_names)
        if before and (progress, names) == (before.progress, before.state_names) and not changes and not sends:
            return None
        checkpoint = Checkpoint(
            number=before.number + 1 if before else 1,
            incarnation=wiring.changelog.incarnation,
            replay_from=self.changelog_end,
            written_ms=now_ms,
            worker=wiring.settings.worker_id,
            slot_count=wiring.layout.slot_count,
            state_names=names,
            progress=progress,
        )
        return SlotCommit(self.number, checkpoint, changes)

    def apply(self, commit: SlotCommit) -> None:
        self.checkpoint, self.stored = commit.checkpoint, commit.encoded
        self.store.apply(self.stored, commit.changes)

    def close(self) -> None:
        for one in self.sources:
            self._wiring.letters.at_hand.pop(one.lane, None)
        self.store.close()

    def _connect(self) -> None:
        layout = self._wiring.layout
        for shuffle in layout.shuffles:
            if shuffle.sender is None:
                merge = self._merge(shuffle.topic, follows_sources=True)
                self._relays.append((merge, Outbox(shuffle, self.number, self._wiring)))
                for position in shuffle.inlets:
                    self._feed(shuffle.receiver, position, merge)
        for stage in layout.plan.stages:
            if self.number in layout.slots_of(stage):
                self._stations.append(self._station(stage))
        self._outboxes = [outbox for _, outbox in self._relays]
        self._outboxes += (outbox for station in self._stations for outbox in station.runner.outboxes)
        self._check_shuffles()
        self.add_new_partitions()

    def _station(self, stage: Stage) -> _Station:
        layout = self._wiring.layout
        incoming = [
            (shuffle.topic, number)
            for shuffle in layout.shuffles
            for number, (_, receiver) in enumerate(shuffle.pairs)
            if shuffle.receiver is stage and receiver == self.number
        ]
        direct = [position for position, inlet in enumerate(stage.inlets) if layout.reads_directly(inlet)]
        follows_sources = bool(direct) or not incoming
        merge = self._merge(stage.name, follows_sources=follows_sources)
        for position in direct:
            self._feed(stage, position, merge)
        shuffled = [
            ShuffleInput(topic, number, self._saved.positions.get(f"{topic}:{number}", Position(0)), merge)
            for topic, number in incoming
        ]
        self.inputs += shuffled
        runner = StageRunner(stage, self.number, self.store, merge, self.checkpoint, self._wiring)
        if self.checkpoint and self.checkpoint.state_names != layout.plan.state_names:
            runner.start_additions()
        return _Station(runner, shuffled, follows_sources)

    def _merge(self, name: str, *, follows_sources: bool) -> Merge:
        frontier = self._saved.frontiers.get(name, self._saved.sources_frontier if follows_sources else BEFORE_ALL)
        merge = self._merges[name] = (Merge if self._wiring.layout.needs_time else Passage)(frontier)
        if follows_sources:
            self._source_merges.append(merge)
        return merge

    def _feed(self, stage: Stage, position: int, merge: Merge) -> None:
        selector = self._wiring.selectors[stage.name][position]
        self._feeds.setdefault(selector.inlet.stream, []).append(Feed(selector, merge))

    def _check_shuffles(self) -> None:
        log, partitions = self._wiring.services.log, [one.partition for one in self.inputs]
        starts, ends = log.start_offsets(partitions), log.end_offsets(partitions)
        for one in self.inputs:
            if starts[one.partition] > one.position or ends[one.partition] < one.read_to:
                raise CorruptState(
                    f"{one.partition[0]} partition {one.partition[1]} has lost rows that were still to be read",
                    hint="a shuffle must have no retention limit. Start over with `headrace reset`",
                )

    def _source_position(self, source: Source, partition: Partition, start: int, end: int) -> Position:
        topic, number = partition
        incarnation = self._wiring.topics[topic].incarnation
        afresh = Position(start, incarnation=incarnation, preload_to=end if source.preload else 0)
        if (saved := self._saved.positions.get(f"{source.label}:{number}")) is None:
            return afresh
        if saved.incarnation != incarnation:
            problem, way_on = f"{topic} was deleted and made anew since it was last read", afresh
        elif saved.read_to > end:
            problem = f"{topic} partition {number} ends at offset {end:,}, but was read up to {saved.read_to:,}"
            way_on = replace(saved, resume=min(saved.resume, end), read_to=end)
        elif saved.resume < start:
            problem = (
                f"{start - saved.resume:,} records of {topic} partition {number} were deleted before they were read "
                f"(offsets {saved.resume:,} to {start - 1:,})"
            )
            way_on = replace(saved, resume=start)
        else:
            return saved
        if not self._wiring.settings.skip_missing_input:
            raise HeadraceError(problem, hint="pass --skip-missing-input to go on with what is there")
        _log.warning("%s: going on with what is there", problem, extra={"topic": topic, "partition": number})
        return way_on

    def _clocks_ms(self) -> dict[str, int]:
        runners = (station.runner for station in self._stations)
        return {runner.stage.name: clock_ms for runner in runners if (clock_ms := runner.clock_ms) is not None}

    def _chunks_a_turn(self) -> int:
        """Fewer where rows are wide, or one turn would change more state than a commit is allowed."""
        widest_bytes = max([1, *(one.chunk_bytes for one in self.inputs if one.held_bytes)])
        return min(self._wiring.settings.batch_records, max(_FEWEST_CHUNKS_A_TURN, _BYTES_A_TURN // widest_bytes))

    def _progress(self) -> Progress:
        return Progress(
            # Those of inputs that a changed plan has dropped stay, so that adding one back does not read it twice.
            positions=self._saved.positions | {one.name: one.saved() for one in self.inputs},
            frontiers={name: merge.frontier for name, merge in self._merges.items()},
            sources_frontier=min((merge.frontier for merge in self._source_merges), default=BEFORE_ALL),
            clocks_ms=self._clocks_ms(),
            start_ms=self.clock.start_ms,
        )
