"""A plan laid over slots and topics: where each task runs, and which way each inlet's rows come."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from headrace.connectors.kafka.log import TopicSpec
from headrace.plan import model
from headrace.plan.identity import Pairs, fingerprint
from headrace.plan.physical import shared_shuffles, source_filter, source_top
from headrace.plan.physical.sources import unread_by_views
from headrace.plan.stages import Inlet, Plan, Stage
from headrace.plan.views.outputs import is_compacted
from headrace.runtime.dataflow.hashing import slot_of
from headrace.runtime.names import Names, shuffle_spec, stream_spec, view_spec
from headrace.runtime.starts import Start
from headrace.runtime.time_rules import TimeRules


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
    # The slots that write to it, and the one that reads each partition.
    senders: tuple[int, ...]
    receivers: tuple[int, ...]
    # The other stages that take the same rows by the same keys, and so need no shuffle of their own.
    followers: tuple[Stage, ...] = ()

    @property
    def receiver_names(self) -> list[str]:
        return [stage.name for stage in (self.receiver, *self.followers)]

    def inlets_of(self, follower: Stage) -> dict[int, int]:
        """The follower's inlet for each of the receiver's."""
        own = [position for position, inlet in enumerate(follower.inlets) if inlet.from_source]
        return dict(zip(self.inlets, own, strict=True))

    def readers(self, position: int) -> tuple[str, ...]:
        """All that read the rows of one of the receiver's inlets."""
        shared = (stage.inlets[self.inlets_of(stage)[position]] for stage in self.followers)
        return tuple(reader for inlet in (self.receiver.inlets[position], *shared) for reader in inlet.readers)


class Layout:
    """The last four arguments are those of the plan that ran before, which hold for what has not changed.

    `followers` has, for each of its shuffles' topics, the names of the stages that shared it. `topics` are its own.
    """

    def __init__(
        self,
        plan: Plan,
        names: Names,
        slot_count: int,
        source_numbers: Mapping[str, int] | None = None,
        homes: Mapping[str, int] | None = None,
        followers: Mapping[str, Collection[str]] | None = None,
        topics: Collection[str] = (),
    ) -> None:
        self.plan = plan
        self.names = names
        self.slot_count = slot_count
        self.source_numbers = dict(source_numbers or {})
        # By source label: where `--start` has put those that are not read from their beginning.
        self.starts: dict[str, Start] = {}
        # The slot of each single task, and of each state name in one.
        self._stage_homes: dict[str, int] = {}
        self.homes: dict[str, int] = {}
        for stage in plan.stages:
            if stage.mode == "single":
                self._settle(stage, homes or {})
        # By stream, the slot that reads all partitions of its sources, where they are not dealt out.
        gathered = {
            inlet.stream: self._stage_homes[stage.name]
            for stage in plan.stages
            for inlet in stage.inlets
            if stage.mode == "single" and inlet.routing == "local"
        }
        self.sources = tuple(self._sources(gathered))
        self._source_homes = {
            one.label: gathered[one.stream.name] for one in self.sources if one.stream.name in gathered
        }
        shuffles = [shuffle for stage in plan.stages for shuffle in self._shuffles_into(stage)]
        self.shuffles = _shared(shuffles, shared_shuffles(plan), followers or {})
        has_detour = any(self.trusts_key(stage, inlet) for stage in plan.stages for inlet in stage.inlets)
        self.detour_topic = names.detour if has_detour else None
        # It outlasts the need for it, since letters may be in it.
        has_late_letters = bool(self.shuffles) or has_detour or names.late_letters in topics
        self.late_letters_topic = names.late_letters if has_late_letters else None
        streams = plan.topology.streams.values()
        self.sink_topics = tuple(
            dict.fromkeys(
                names.topic(sink.topic) for stream in streams for sink in stream.sinks if sink.type == "kafka"
            )
        )
        waits = TimeRules.of(plan).waits
        # Without state, the order of events changes no result.
        has_copies = any(inlet.routing == "broadcast" for stage in plan.stages for inlet in stage.inlets)
        has_state = has_copies or any(stage.mode != "free" for stage in plan.stages)
        self.is_ordered = waits or bool(self.shuffles) or has_state
        # In other plans, pausing the inputs that are ahead is enough to bound the held rows.
        self.may_spill = waits or has_detour

    def slots_of(self, stage: Stage) -> tuple[int, ...]:
        return (self._stage_homes[stage.name],) if stage.mode == "single" else tuple(range(self.slot_count))

    def slot_reading(self, label: str, partition: int) -> int:
        """For a partition of a source."""
        return self._source_homes.get(label, partition % self.slot_count)

    def partitions_read(self, label: str, partition_count: int, slot: int) -> range:
        """Those of a source for which `slot_reading` gives this slot."""
        if label in self._source_homes:
            return range(partition_count if slot == self._source_homes[label] else 0)
        return range(slot, partition_count, self.slot_count)

    def reads_directly(self, inlet: Inlet) -> bool:
        """Whether a source's rows stay in the slot that read them."""
        return inlet.from_source and (inlet.routing == "local" or self.slot_count == 1)

    def trusts_key(self, stage: Stage, inlet: Inlet) -> bool:
        """Whether state, or a sink's order, is kept by a source's declared key, on the word of its producers."""
        return stage.mode == "keyed" and inlet.routing == "local" and inlet.key is not None and self.slot_count > 1

    def state_topics(self) -> list[str]:
        """Those whose records can't be made again."""
        return [self.names.changelog, *(spec.name for spec in self._transit_specs())]

    def written_topics(self) -> list[str]:
        """Those that transactions write to."""
        return [*self.state_topics(), self.names.dead_letters, *self.sink_topics]

    def topic_specs(self) -> list[TopicSpec]:
        """Every topic, as it is created if it is missing."""
        names = self.names
        users = dict.fromkeys([*(source.topic for source in self.sources), *self.sink_topics])
        topology = self.plan.topology
        sinks = ((view, sink) for name, view in topology.views.items() for sink in topology.streams[name].sinks)
        compacted = {names.topic(sink.topic): view for view, sink in sinks if is_compacted(view, sink)}
        return [
            names.changelog_spec(self.slot_count),
            names.clock_spec(),
            names.dead_letters_spec(),
            *self._transit_specs(),
            *(
                view_spec(topic, self.slot_count, is_required=not compacted[topic].adds_only)
                if topic in compacted
                else stream_spec(topic, self.slot_count)
                for topic in users
                if topic != names.dead_letters
            ),
        ]

    def _transit_specs(self) -> list[TopicSpec]:
        detours = [shuffle_spec(self.detour_topic, self.slot_count)] if self.detour_topic else []
        letters = [shuffle_spec(self.late_letters_topic, 1)] if self.late_letters_topic else []
        return [*(shuffle_spec(one.topic, len(one.receivers)) for one in self.shuffles), *detours, *letters]

    def _settle(self, stage: Stage, homes: Mapping[str, int]) -> None:
        state_names = self.plan.state_names
        held = [state_names[name] for name in (*stage.shared, *stage.nodes, *stage.views) if name in state_names]
        home = next((homes[name] for name in held if name in homes), slot_of(stage.name, self.slot_count))
        self._stage_homes[stage.name] = home
        self.homes.update(dict.fromkeys(held, home))

    def _sources(self, gathered: Collection[str]) -> Iterator[Source]:
        topology = self.plan.topology
        preloaded = _upstream_of({name for name, table in topology.tables.items() if table.preload}, topology)
        read = {inlet.stream for stage in self.plan.stages for inlet in stage.inlets if inlet.from_source}
        labels: set[str] = set()
        for stream in topology.streams.values():
            for source in stream.sources if stream.name in read else ():
                for name in dict.fromkeys(source.topics):
                    topic = self.names.topic(name)
                    # Positions that were dealt out over the slots are of no use to one that reads them all.
                    label = f"{stream.name}{'<<' if stream.name in gathered else '<'}{topic}"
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
            receivers = self.slots_of(receiver)
            # The topics of release 0.1.0 had a partition for each of these, and keep their names.
            pairs = Pairs(senders, receivers)
            # Rows that were packed for another shape, key or filter must never be read as these.
            shape = [(p, i.stream, self._fields(i), i.routing, i.key) for p, i in zip(positions, inlets, strict=True)]
            streams = [self.plan.topology.streams[inlet.stream] for inlet in inlets]
            filters = filter(None, (rule(self.plan, one) for rule in (source_filter, source_top) for one in streams))
            topic = self.names.shuffle(receiver.name, fingerprint(sender, receiver.name, pairs, shape, *filters))
            yield Shuffle(topic, sender, receiver, tuple(positions), tuple(senders), receivers)

    def _fields(self, inlet: Inlet) -> list[tuple[str, str]]:
        stream = self.plan.topology.streams[inlet.stream]
        unread = unread_by_views(self.plan, stream)
        return [(one.name, one.type.value.upper()) for at, one in enumerate(stream.fields) if at not in unread]


def _shared(
    shuffles: Sequence[Shuffle], leaders: Mapping[str, str], before: Mapping[str, Collection[str]]
) -> tuple[Shuffle, ...]:
    """One shuffle for the stages that have the same leader. But one that is in use stays, since rows may be in it."""
    groups: dict[str, list[Shuffle]] = {}
    for shuffle in (one for one in shuffles if one.sender is None):
        groups.setdefault(leaders.get(shuffle.receiver.name, shuffle.receiver.name), []).append(shuffle)
    kept = {shuffle.topic: shuffle for shuffle in shuffles}
    for group in groups.values():
        hosts = [shuffle.topic for shuffle in group if shuffle.topic in before] or [group[0].topic]
        for guest in (shuffle for shuffle in group if shuffle.topic not in hosts):
            host = next((topic for topic in hosts if guest.receiver.name in before.get(topic, ())), hosts[0])
            kept[host] = replace(kept[host], followers=(*kept[host].followers, kept.pop(guest.topic).receiver))
    return tuple(kept.values())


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
