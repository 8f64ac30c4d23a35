"""Makes the inputs through which a slot reads its sources."""

from collections.abc import Mapping

from msgspec.structs import replace

from headrace.connectors.kafka.ends import ends_reaching
from headrace.connectors.kafka.log import Partition
from headrace.formats.decoder import Decoder
from headrace.plan.physical.timing import split_streams
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.declared_keys import DeclaredKeys
from headrace.runtime.dataflow.decoding import EventDecoder
from headrace.runtime.dataflow.detours import DetouredSource, DetourInput, DetourWriter
from headrace.runtime.dataflow.feeds import Delivery
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.positions import source_position
from headrace.runtime.dataflow.recent_records import RecentRecords
from headrace.runtime.dataflow.row_filter import RowFilter
from headrace.runtime.dataflow.sources import SourceInput
from headrace.runtime.dataflow.watermark import PartitionWatermark
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Layout, Source
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.settings import Services, Settings
from headrace.runtime.starts import Start
from headrace.runtime.time_rules import TimeRules
from headrace.runtime.topics import Topics


class SourceBuilder:
    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        services: Services,
        *,
        rules: TimeRules,
        topics: Topics,
        decoders: Mapping[str, Decoder],
        slots: SlotsByKey,
        outputs: Outputs,
        letters: DeadLetters,
        meter: Meter,
    ) -> None:
        self._layout, self._settings, self._log, self._clock_ms = layout, settings, services.log, services.clock_ms
        self._rules, self._topics, self._slots = rules, topics, slots
        self._split_streams = split_streams(layout.plan.topology)
        self._decoders = {
            one.label: EventDecoder(one.stream.name, decoders[one.label], letters, meter, settings.max_ahead_ms)
            for one in layout.sources
        }
        self._filters = {one.label: RowFilter(layout.plan, one.stream, meter) for one in layout.sources}
        self._deliveries = {one.label: Delivery(one, letters, meter) for one in layout.sources}
        topic = layout.detour_topic
        self.detour = DetourWriter(topic, topics, outputs, letters, self._log, self._clock_ms) if topic else None

    def add_detour(self, slot: OwnedSlot) -> None:
        if (topic := self._layout.detour_topic) and self.detour:
            sources = {
                source.number: DetouredSource(self._decoders[source.label], self._deliveries[source.label], feeds)
                for source in self._layout.sources
                if (feeds := [feed for feed in slot.flow.feeds.get(source.stream.name, ()) if feed.trusts_key])
            }
            saved = slot.saved.positions.get(f"{topic}:{slot.number}", Position(0))
            slot.flow.detour = DetourInput(topic, slot.number, saved, sources, self._slots)
            slot.inputs.append(slot.flow.detour)
            # The slot's earlier owners have written to the detour too.
            self.detour.ask_ends()
            slot.flow.detour.end = self.detour.ends[slot.number]
            # Without time, a view's rows are the same in any order.
            if slot.clock and (self._rules.waits or any(one.nodes for one in self._layout.plan.stages)):
                slot.clock.wait_for_detour(slot.flow.detour, self.detour)

    def add_new_partitions(self, slot: OwnedSlot) -> list[Input]:
        """Make an input of each of the slot's source partitions that has none yet."""
        known = {one.name for one in slot.sources}
        missing = [
            (source, (source.topic, number))
            for source in self._layout.sources
            for number in self._layout.partitions_read(source.label, self._topics[source.topic].partitions, slot.number)
            if f"{source.label}:{number}" not in known
        ]
        if not missing:
            return []
        read_to = {one: 0 for _, one in missing}
        for source, one in missing:
            saved = slot.saved.positions.get(f"{source.label}:{one[1]}")
            if saved and saved.incarnation == self._topics[source.topic].incarnation:
                read_to[one] = max(read_to[one], saved.read_to)
        starts, ends = self._log.start_offsets(read_to.keys()), ends_reaching(self._log, read_to)
        added = [self._input(slot, source, one, starts[one], ends[one]) for source, one in missing]
        slot.sources.extend(added)
        slot.inputs.extend(added)
        return list(added)

    def _input(self, slot: OwnedSlot, source: Source, partition: Partition, start: int, end: int) -> SourceInput:
        layout, feeds = self._layout, slot.flow.feeds[source.stream.name]
        begins = layout.starts.get(source.label, Start())
        first_offset = begins.offset(self._topics[source.topic].incarnation, partition[1])
        position = self._position(slot, source, partition, range(start, end), first_offset)
        has_key = layout.slot_count > 1 and any(feed.has_declared_key for feed in feeds)
        partition_count = sum(self._topics[one.topic].partitions for one in layout.sources)
        made = SourceInput(
            source,
            partition[1],
            position,
            feeds,
            decoder=self._decoders[source.label],
            row_filter=self._filters[source.label],
            delivery=self._deliveries[source.label],
            keys=DeclaredKeys(source.stream.name, slot.number, self._slots, self.detour) if has_key else None,
            time=PartitionWatermark(self._rules, position.latest, self._clock_ms()),
            records=RecentRecords(self._settings.held_bytes // partition_count),
            clock_ms=self._clock_ms,
        )
        made.end, made.first_offset, made.begins_ms = end, max(start, first_offset or 0), begins.begins_ms
        return made

    def _position(
        self, slot: OwnedSlot, source: Source, partition: Partition, held: range, first_offset: int | None
    ) -> Position:
        incarnation, start, end = self._topics[source.topic].incarnation, held.start, held.stop
        position = Position(start, incarnation=incarnation, preload_to=end if source.preload else 0)
        # As if all before it had been read, so that records which are deleted from there on are missed.
        first = None if first_offset is None else Position(first_offset, first_offset, incarnation=incarnation)
        if saved := slot.saved.positions.get(f"{source.label}:{partition[1]}", first):
            position = source_position(saved, position, partition, end, may_skip=self._settings.skip_missing_input)
        if position.splits_records != (splits := source.stream.name in self._split_streams):
            return replace(position, splits_records=splits, split_otherwise_to=position.read_to)
        return position
