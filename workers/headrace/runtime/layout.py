"""A plan laid over slots and topics: where each task runs, and which way each inlet's rows come."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from headrace.connectors.kafka.log import TopicSpec
from headrace.plan import model
from headrace.plan.identity import fingerprint
from headrace.plan.stages import Inlet, Plan, Stage
from headrace.runtime.dataflow.hashing import slot_of
from headrace.runtime.names import Names, shuffle_spec, stream_spec


@dataclass(frozen=True)
class Source:
    """One topic of one of a stream's sources."""

    # Names it in checkpoints.
    label: str
    # Breaks ties in time, so it never changes.
    number: int
    topic: str
    stream: model.Stream
    options: model.Source
    preload: bool


@dataclass(frozen=True)
class Shuffle:
    topic: str
    # A stage, or None for the sources.
    sender: str | None
    receiver: Stage
    # Positions in the receiver's inlets.
    inlets: tuple[int, ...]
    # The sending and the receiving slot of each partition.
    pairs: tuple[tuple[int, int], ...]


class Layout:
    """`source_numbers` and `homes` are those of the plan that ran before, which hold for what has not changed."""

    def __init__(
        self,
        plan: Plan,
        names: Names,
        slot_count: int,
        source_numbers: Mapping[str, int] | None = None,
        homes: Mapping[str, int] | None = None,
    ) -> None:
        self.plan = plan
        self.names = names
        self.slot_count = slot_count
        self.source_numbers = dict(source_numbers or {})
        # The slot of each single task, and of each state name in one.
        self._stage_homes: dict[str, int] = {}
        self.homes: dict[str, int] = {}
        for stage in plan.stages:
            if stage.mode == "single":
                self._settle(stage, homes or {})
        self.sources = tuple(self._sources())
        self.shuffles = tuple(shuffle for stage in plan.stages for shuffle in self._shuffles_into(stage))
        streams = plan.topology.streams.values()
        self.sink_topics = tuple(
            dict.fromkeys(
                names.topic(sink.topic) for stream in streams for sink in stream.sinks if sink.type == "kafka"
            )
        )
        self.lateness_ms = max((source.options.lateness_ms or 0 for source in self.sources), default=0)
        # Without state, the order of events changes no result.
        self.needs_time = bool(
            self.shuffles
            or self.lateness_ms
            or plan.topology.triggers
            or any(stage.mode != "free" for stage in plan.stages)
            or any(source.options.on_late == "dead-letter" for source in self.sources)
        )

    def slots_of(self, stage: Stage) -> tuple[int, ...]:
        return (self._stage_homes[stage.name],) if stage.mode == "single" else tuple(range(self.slot_count))

    def reads_directly(self, inlet: Inlet) -> bool:
        """Whether a source's rows stay in the slot that read them."""
        return inlet.from_source and (inlet.routing == "local" or self.slot_count == 1)

    def state_topics(self) -> list[str]:
        """Those whose records can't be made again."""
        return [self.names.changelog, *(shuffle.topic for shuffle in self.shuffles)]

    def written_topics(self) -> list[str]:
        """Those that transactions write to."""
        return [self.names.changelog, self.names.dead_letters, *self.sink_topics, *(s.topic for s in self.shuffles)]

    def topic_specs(self) -> list[TopicSpec]:
        """Every topic, as it is created if it is missing."""
        names = self.names
        users = dict.fromkeys([*(source.topic for source in self.sources), *self.sink_topics])
        return [
            names.changelog_spec(self.slot_count),
            names.clock_spec(),
            names.dead_letters_spec(),
            *(shuffle_spec(shuffle.topic, len(shuffle.pairs)) for shuffle in self.shuffles),
            *(stream_spec(topic, self.slot_count) for topic in users if topic != names.dead_letters),
        ]

    def _settle(self, stage: Stage, homes: Mapping[str, int]) -> None:
        state_names = self.plan.state_names
        held = [state_names[name] for name in (*stage.shared, *stage.nodes) if name in state_names]
        home = next((homes[name] for name in held if name in homes), slot_of(stage.name, self.slot_count))
        self._stage_homes[stage.name] = home
        self.homes.update(dict.fromkeys(held, home))

    def _sources(self) -> Iterator[Source]:
        topology = self.plan.topology
        preloaded = _upstream_of({name for name, table in topology.tables.items() if table.preload}, topology)
        read = {inlet.stream for stage in self.plan.stages for inlet in stage.inlets if inlet.from_source}
        labels: set[str] = set()
        for stream in topology.streams.values():
            for source in stream.sources if stream.name in read else ():
                for name in dict.fromkeys(source.topics):
                    topic = self.names.topic(name)
                    label = f"{stream.name}<{topic}"
                    # Two sources of a stream may map one topic in different ways.
                    while label in labels:
                        label += "+"
                    labels.add(label)
                    number = self.source_numbers.setdefault(label, len(self.source_numbers))
                    yield Source(label, number, topic, stream, source, stream.name in preloaded)

    def _shuffles_into(self, receiver: Stage) -> Iterator[Shuffle]:
        sourced = {source.stream.name for source in self.sources}
        by_sender: dict[str | None, list[int]] = {}
        for position, inlet in enumerate(receiver.inlets):
            if inlet.from_source and inlet.stream in sourced and not self.reads_directly(inlet):
                by_sender.setdefault(None, []).append(position)
            for name in inlet.senders:
                by_sender.setdefault(name, []).append(position)
        stages = {stage.name: stage for stage in self.plan.stages}
        for sender, positions in by_sender.items():
            inlets = [receiver.inlets[position] for position in positions]
            senders = range(self.slot_count) if sender is None else self.slots_of(stages[sender])
            pairs = tuple((one, other) for one in senders for other in self.slots_of(receiver))
            # Rows that were packed for another shape or other keys must never be read as these.
            shape = [(p, i.stream, self._fields(i), i.routing, i.key) for p, i in zip(positions, inlets, strict=True)]
            topic = self.names.shuffle(receiver.name, fingerprint(sender, receiver.name, pairs, shape))
            yield Shuffle(topic, sender, receiver, tuple(positions), pairs)

    def _fields(self, inlet: Inlet) -> list[tuple[str, str]]:
        return [(field.name, field.type.value.upper()) for field in self.plan.topology.streams[inlet.stream].fields]


def _upstream_of(targets: set[str], topology: model.Topology) -> set[str]:
    """These, and the streams whose rows reach them without a join."""
    steps = [
        (query.input.name, query.action.target)
        for node in topology.nodes
        for query in (node.queries if isinstance(node, model.Partition) else (node,))
        if isinstance(query, model.Query) and isinstance(query.input, model.Input)
    ]
    while more := {source for source, target in steps if target in targets} - targets:
        targets = targets | more
    return targets
