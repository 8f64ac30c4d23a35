"""What a worker's slots share."""

from collections.abc import Mapping

from headrace.connectors.kafka.log import TopicInfo
from headrace.errors import HeadraceError
from headrace.formats import codec
from headrace.runtime.checkpoint.commit import Outputs
from headrace.runtime.checkpoint.recovery import Changelog
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.key_selector import KeySelector
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.dataflow.sinks import SinkWriter
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Layout
from headrace.runtime.meter import Meter
from headrace.runtime.settings import Services, Settings
from headrace.state.cache import Cache
from headrace.state.errors import state_lost


class Wiring:
    def __init__(self, layout: Layout, settings: Settings, services: Services, meter: Meter) -> None:
        self.layout, self.settings, self.services, self.meter = layout, settings, services, meter
        self.cache = Cache(settings.cache_bytes)
        self.outputs = Outputs()
        self.letters = DeadLetters(layout, services, self.outputs, meter)
        self.slots_by_key = SlotsByKey(layout.slot_count)
        # For each slot, declared keys that have been found to belong to it.
        self.known_keys: list[set[str]] = [set() for _ in range(layout.slot_count)]
        # Without a shuffle nothing waits for a silent slot, so it can afford to give its own producers longer.
        self.peers = Peers(layout.slot_count, settings.idle_wait_ms if layout.shuffles else settings.grace_ms)
        self.decoders = {source.label: codec.decoder(source.stream, source.options) for source in layout.sources}
        self.selectors = {
            stage.name: [KeySelector(inlet, position) for position, inlet in enumerate(stage.inlets)]
            for stage in layout.plan.stages
        }
        self.sinks = {
            name: [
                SinkWriter(stream, sink, layout.names, self.outputs, self.letters, meter, services.clock_ms)
                for sink in stream.sinks
            ]
            for name, stream in layout.plan.topology.streams.items()
        }
        self.has_warned_of_held_rows = False
        self.topics: Mapping[str, TopicInfo] = {}
        self.refresh_topics()
        self.changelog = Changelog(layout.names.changelog, self.topics[layout.names.changelog].incarnation)

    def refresh_topics(self) -> None:
        specs = self.layout.topic_specs()
        topics = self.services.log.describe_topics([spec.name for spec in specs])
        for spec in specs:
            before, now = self.topics.get(spec.name), topics.get(spec.name)
            if now is None or (before and before.incarnation != now.incarnation):
                if spec.name in self.layout.state_topics():
                    raise state_lost(spec.name)
                raise HeadraceError(f"the topic {spec.name} was deleted", hint="start the worker again")
        self._check_partitions(topics)
        self.topics = topics
        self.letters.limit_bytes = topics[self.layout.names.dead_letters].max_record_bytes
        for writers in self.sinks.values():
            for writer in writers:
                writer.fit(topics)

    def _check_partitions(self, topics: Mapping[str, TopicInfo]) -> None:
        layout = self.layout
        if (found := topics[layout.names.changelog].partitions) != layout.slot_count:
            raise HeadraceError(
                f"{layout.names.changelog} has {found} partitions, and the app has {layout.slot_count} slots",
                hint="only `headrace rescale` may change them. If one was interrupted, run it again",
            )
        for source in layout.sources:
            found = topics[source.topic].partitions
            if source.options.key is not None and found % layout.slot_count:
                raise HeadraceError(
                    f"`{source.stream.name}` declares a key, but the {found} partitions of {source.topic} are not a "
                    f"multiple of the {layout.slot_count} slots",
                    hint="remove `key=` and the rows are shuffled. Or give the topic a multiple, or change the slots "
                    "with `headrace rescale`",
                )
