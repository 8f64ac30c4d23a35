"""Puts a slot's dataflow together from the layout and a checkpoint, and hands each part what it needs."""

from collections.abc import Callable, Iterator

from headrace.codegen import build_task
from headrace.codegen.host import Failure, Host
from headrace.codegen.task import Task
from headrace.plan.stages import Stage
from headrace.plan.views.outputs import is_compacted
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Position
from headrace.runtime.dataflow.codecs import Codecs
from headrace.runtime.dataflow.exchange import StepDealer
from headrace.runtime.dataflow.feeds import Feed
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.late_letters import READING_SLOT, LateLetterInput
from headrace.runtime.dataflow.leftovers import LeftoverInput, Leftovers, leftover_partitions
from headrace.runtime.dataflow.merge import Merge, Passage
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.dataflow.positions import check_nothing_lost
from headrace.runtime.dataflow.shuffle import Outbox, ShuffleWriter
from headrace.runtime.dataflow.shuffle_input import Receiver, ShuffleInput, input_name
from headrace.runtime.dataflow.silence import Silence
from headrace.runtime.dataflow.sinks import LogSink, TopicSink
from headrace.runtime.dataflow.slot_clock import SlotClock
from headrace.runtime.dataflow.spill import SpilledPages
from headrace.runtime.dataflow.view_sinks import CompactedSink, RowSink
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Layout, Shuffle
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import Dataflow, OwnedSlot, Relay, StageInputs
from headrace.runtime.settings import Services, Settings
from headrace.runtime.source_builder import SourceBuilder
from headrace.runtime.stage_runner import Destinations, Serials, StageRunner
from headrace.runtime.time_rules import TimeRules
from headrace.runtime.topics import Topics
from headrace.runtime.turn_pace import TurnPace, pace_ceiling
from headrace.state.cache import Cache
from headrace.state.slot import Slot


class SlotBuilder:
    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        services: Services,
        *,
        topics: Topics,
        codecs: Codecs,
        cache: Cache,
        peers: Peers,
        outputs: Outputs,
        letters: DeadLetters,
        meter: Meter,
    ) -> None:
        self._layout, self._settings, self._services = layout, settings, services
        self._topics, self._selectors, self._cache, self._peers = topics, codecs.selectors, cache, peers
        self._outputs, self._letters, self._meter = outputs, letters, meter
        self.rules = TimeRules.of(layout.plan, settings.live_wait_ms, settings.history_wait_ms)
        self._slots = SlotsByKey(layout.slot_count)
        # Without order, a stage can't put chunks back, so the reads are paced in its place.
        ceiling = pace_ceiling(layout.plan.topology)
        self.read_pace = TurnPace(services.clock_ms, ceiling) if ceiling is not None and not layout.is_ordered else None
        self.stage_paces = {
            stage.name: TurnPace(services.clock_ms, ceiling)
            for stage in layout.plan.stages
            if ceiling is not None and layout.is_ordered
        }
        self._sinks = {stream: list(self._sinks_of(stream, codecs)) for stream in codecs.encoders}
        self.compacted_sinks = [one for own in self._sinks.values() for one in own if isinstance(one, CompactedSink)]
        self.shuffle_writers = {
            one.topic: ShuffleWriter(one, layout.plan, self._slots, topics, outputs, letters, meter, services.clock_ms)
            for one in layout.shuffles
        }
        self.sources = SourceBuilder(
            layout,
            settings,
            services,
            rules=self.rules,
            topics=topics,
            decoders=codecs.decoders,
            slots=self._slots,
            outputs=outputs,
            letters=letters,
            meter=meter,
        )

    def build(self, hash: Slot, stored: bytes | None) -> OwnedSlot:
        """Redis is at the checkpoint `stored`."""
        checkpoint = CHECKPOINT_FORMAT.decode(stored) if stored else None
        flow = Dataflow(SpilledPages(hash.hashes, hash.held_rows_name))
        slot = OwnedSlot(hash, stored, checkpoint, self._cache.open(hash, stored), flow, None)
        try:
            if self._layout.may_spill or self._layout.shuffles:
                flow.pages.clear()
            if self._layout.is_ordered:
                slot.clock = self._clock(slot)
            self._connect(slot)
        except BaseException:
            slot.close()
            raise
        return slot

    def _clock(self, slot: OwnedSlot) -> SlotClock:
        rules, peers = self.rules, self._peers
        silence = Silence(rules, self._layout.plan.topology.playback, peers)
        clock = SlotClock(slot.number, slot.sources, slot.saved, rules, peers, silence, self._settings.idle_wait_ms)
        if not self._layout.sources:
            clock.start_at(self._services.clock_ms())
        return clock

    def _connect(self, slot: OwnedSlot) -> None:
        layout, flow = self._layout, slot.flow
        for shuffle in layout.shuffles:
            if shuffle.sender is None:
                merge = self._merge(slot, shuffle.topic, slot.saved.sources_frontier, follows_sources=True)
                flow.relays.append(Relay(merge, self._outbox(slot, shuffle)))
                for position in shuffle.inlets:
                    self._feed(flow, shuffle.receiver, position, merge, shuffle.readers(position))
        flow.stages |= {stage.name: self._stage(slot, stage) for stage in self._stages_in(slot)}
        for shuffle in layout.shuffles:
            if slot.number in shuffle.receivers:
                self._receive(slot, shuffle)
        self.sources.add_detour(slot)
        if layout.late_letters_topic and slot.number == READING_SLOT:
            flow.inputs.append(LateLetterInput(layout.late_letters_topic, slot.saved.positions, self._letters))
        check_nothing_lost(flow.inputs, self._services.log)
        self.sources.add_new_partitions(slot)

    def _stages_in(self, slot: OwnedSlot) -> list[Stage]:
        return [stage for stage in self._layout.plan.stages if slot.number in self._layout.slots_of(stage)]

    def _stage(self, slot: OwnedSlot, stage: Stage) -> StageInputs:
        layout, services, saved = self._layout, self._services, slot.saved
        incoming = [shuffle for shuffle in layout.shuffles if stage.name in shuffle.receiver_names]
        direct = [position for position, inlet in enumerate(stage.inlets) if layout.reads_directly(inlet)]
        follows_sources = bool(direct) or not incoming
        # A new stage on a shuffle that is in use begins where the stage that has read it stands.
        shared = (saved.frontiers.get(one.receiver.name, BEFORE_ALL) for one in incoming)
        first = saved.sources_frontier if follows_sources else max(shared)
        merge = self._merge(slot, stage.name, first, follows_sources=follows_sources)
        for position in direct:
            self._feed(slot.flow, stage, position, merge, stage.inlets[position].readers)
        outboxes = [self._outbox(slot, shuffle) for shuffle in layout.shuffles if shuffle.sender == stage.name]

        def task(reject: Callable[[Failure], None]) -> Task:
            host = Host(
                slot.store,
                reject,
                services.clock_ms,
                lambda table: services.external(table, slot.number),
                slot.flow.after_commit.append,
                sampler=self._meter.samples.sampler,
            )
            return build_task(layout.plan, stage, host, saved.clocks_ms.get(stage.name, 0))

        runner = StageRunner(
            stage,
            slot.number,
            merge,
            task,
            is_started=stage.name in saved.clocks_ms,
            destinations={stream: self._destinations(stream, outboxes, slot.number) for stream in stage.outlets},
            outboxes=outboxes,
            serials=Serials(slot.number, layout.slot_count, slot.checkpoint.number if slot.checkpoint else 0),
            letters=self._letters,
            meter=self._meter,
            pace=self.stage_paces.get(stage.name),
            batch_records=self._settings.batch_records,
        )
        return StageInputs(runner, [], follows_sources)

    def _receive(self, slot: OwnedSlot, shuffle: Shuffle) -> None:
        receivers = [Receiver(slot.flow.merges[shuffle.receiver.name])]
        for follower in shuffle.followers:
            is_alike = list(inlets := shuffle.inlets_of(follower)) == list(inlets.values())
            receivers.append(Receiver(slot.flow.merges[follower.name], None if is_alike else inlets))
        own, positions = (shuffle.topic, shuffle.receivers.index(slot.number)), slot.saved.positions
        current = ShuffleInput(own, positions.get(input_name(own), Position(0)), shuffle.senders, receivers)
        count = len(shuffle.receivers)
        leftovers = [
            LeftoverInput(one, positions.get(input_name(one), Position(0)), shuffle.senders[one[1] // count], receivers)
            for one in leftover_partitions(own, count, self._partitions_in_use(shuffle), positions)
        ]
        if leftovers:
            slot.flow.leftovers.append(Leftovers(current, leftovers, self._services.log))
        slot.inputs += [current, *leftovers]
        slot.flow.shuffles[shuffle.topic] = current
        for name in shuffle.receiver_names:
            slot.flow.stages[name].shuffles.extend([current, *leftovers])

    def _partitions_in_use(self, shuffle: Shuffle) -> int:
        """Nothing has ever been written to those that a person has added."""
        return min(self._topics[shuffle.topic].partitions, len(shuffle.senders) * len(shuffle.receivers))

    def _merge(self, slot: OwnedSlot, name: str, first_frontier: Place, *, follows_sources: bool) -> Merge:
        kind = Merge if self._layout.is_ordered else Passage
        merge = slot.flow.merges[name] = kind(slot.saved.frontiers.get(name, first_frontier), slot.flow.pages)
        if follows_sources:
            slot.flow.source_merges.append(merge)
        return merge

    def _feed(self, flow: Dataflow, stage: Stage, position: int, merge: Merge, readers: tuple[str, ...]) -> None:
        selector = self._selectors[stage.name][position]
        feed = Feed(selector, merge, readers, self._layout.trusts_key(stage, selector.inlet))
        flow.feeds.setdefault(selector.inlet.stream, []).append(feed)

    def _outbox(self, slot: OwnedSlot, shuffle: Shuffle) -> Outbox:
        slot.flow.outboxes.append(outbox := self.shuffle_writers[shuffle.topic].open(slot.number))
        return outbox

    def _destinations(self, stream: str, outboxes: list[Outbox], slot: int) -> Destinations:
        shuffles = [
            (selector, outbox)
            for outbox in outboxes
            for position in outbox.shuffle.inlets
            if (selector := self._selectors[outbox.shuffle.receiver.name][position]).inlet.stream == stream
        ]
        if shuffles and (receiver := shuffles[0][1].shuffle.receiver).rests:
            dealer = StepDealer(slot, self._layout.slot_count, self._slots, is_keyed=receiver.mode == "keyed")
            return Destinations((), shuffles, dealer)
        return Destinations(self._sinks.get(stream, ()), shuffles)

    def _sinks_of(self, stream: str, codecs: Codecs) -> Iterator[TopicSink | LogSink]:
        layout, clock_ms = self._layout, self._services.clock_ms
        for sink, encoder in zip(layout.plan.topology.streams[stream].sinks, codecs.encoders[stream], strict=True):
            if sink.type == "kafka":
                topic = layout.names.topic(sink.topic)
                parts = stream, topic, encoder, self._topics, self._outputs, self._letters, clock_ms
                if (view := layout.plan.topology.views.get(stream)) is None:
                    yield TopicSink(*parts)
                else:
                    yield CompactedSink(view, *parts) if is_compacted(view, sink) else RowSink(*parts)
            else:
                yield LogSink(stream, sink, encoder, self._letters)
