"""A topology as a graph of members, joined by the streams between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from headrace.plan.distribute import traits
from headrace.plan.model import Aggregation, Node, Partition, Query, Stream, Topology, Trigger
from headrace.plan.views.circuit import Scan, Union, View
from headrace.plan.views.outputs import database_table, joined_table


@dataclass(frozen=True, eq=False)
class Member:
    """Something that runs in a stage: a node, a view, a trigger, or the sinks of a stream."""

    name: str
    subject: Node | View | Trigger | Stream
    # Streams and named windows.
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    # Tables, named windows and aggregations.
    searches: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()
    # All of those, and the named windows and triggers that it reads or writes.
    shared: frozenset[str] = frozenset()
    # External tables that nothing here writes. They are no state of ours, so they are in none of the above.
    consults: frozenset[str] = frozenset()
    # The topics that it writes.
    topics: frozenset[str] = frozenset()
    # As in `traits`.
    remembers: bool = False
    reads_boundaries: bool = False
    emits_by_timer: bool = False
    emits_old_times: bool = False

    @property
    def node(self) -> Node | None:
        return None if isinstance(self.subject, View | Trigger | Stream) else self.subject

    @property
    def view(self) -> View | None:
        return self.subject if isinstance(self.subject, View) else None


Group = frozenset[Member]


class Flow:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.members = list(_members(topology))
        self.readers: defaultdict[str, list[Member]] = defaultdict(list)
        self.writers: defaultdict[str, list[Member]] = defaultdict(list)
        for member in self.members:
            for name in member.reads:
                self.readers[name].append(member)
            for name in member.writes:
                self.writers[name].append(member)
        self._positions = {member: position for position, member in enumerate(self._upstream_first())}
        # The streams and named windows whose timestamps can go backwards.
        self.unsorted = self._written_from(member for member in self.members if member.emits_old_times)
        self.timer_driven = self._written_from(
            member for member in self.members if member.emits_by_timer or isinstance(member.subject, Trigger)
        )

    def ordered(self, members: Iterable[Member]) -> list[Member]:
        """Writers before their readers, except around a cycle."""
        return sorted(members, key=self._positions.__getitem__)

    def successors(self, member: Member) -> Iterator[Member]:
        return (reader for name in member.writes for reader in self.readers[name])

    def upstream(self, member: Member) -> set[Member]:
        """Those whose rows reach it, through streams or through the tables that it searches."""
        found, pending = set[Member](), [member]
        while pending:
            reader = pending.pop()
            writers = {writer for name in reader.reads for writer in self.writers[name]}
            writers.update(one for one in self.members if one.changes & reader.searches)
            pending += writers - found
            found |= writers
        return found

    def shows_steps(self, view: Member) -> bool:
        """Whether an event query reads or searches this view."""
        return joined_table(view.name) in self.topology.tables or any(one.node for one in self.successors(view))

    def has_source(self, name: str) -> bool:
        return name in self.topology.streams and bool(self.topology.streams[name].sources)

    def needs_chunks(self, readers: Iterable[Member]) -> bool:
        """Whether any row downstream can change when a chunk that these members read is cut in two."""
        pending = list(readers)
        if self.rejoins(pending):
            return True
        while pending:
            member = pending.pop()
            if member.reads_boundaries:
                return True
            if member.node and traits.regathers(member.node):
                continue
            pending.extend(self.successors(member))
        return False

    def rejoins(self, readers: Iterable[Member]) -> bool:
        """Whether two paths from these readers meet, in a member, a topic or state that one of them changes."""
        pending = list(readers)
        seen: set[Member] = set()
        searched: set[str] = set()
        changed: set[str] = set()
        topics: set[str] = set()
        while pending:
            member = pending.pop()
            # A named window's own readers see its contents move in step with the events that they are sent.
            searched |= member.searches.difference(member.reads)
            if member in seen or member.changes & changed or member.topics & topics:
                return True
            seen.add(member)
            changed |= member.changes
            topics |= member.topics
            pending.extend(self.successors(member))
        return bool(searched & changed)

    def leads_a_chain(self, member: Member) -> bool:
        """Whether its rows, and all that they cause, meet no others."""
        pending = [member]
        while pending:
            writer = pending.pop()
            if writer.shared or any(len(self.writers[name]) + self.has_source(name) > 1 for name in writer.writes):
                return False
            for reader in self.successors(writer):
                if reader is member or len(reader.reads) > 1:
                    return False
                pending.append(reader)
        return True

    def _written_from(self, members: Iterable[Member]) -> set[str]:
        pending, names = list(members), set[str]()
        while pending:
            fresh = set(pending.pop().writes) - names
            names |= fresh
            pending += (reader for name in fresh for reader in self.readers[name])
        return names

    def _upstream_first(self) -> list[Member]:
        finished: list[Member] = []
        seen: set[Member] = set()
        for root in reversed(self.members):
            path = [] if root in seen else [(root, self.successors(root))]
            seen.add(root)
            while path:
                if following := next((member for member in path[-1][1] if member not in seen), None):
                    seen.add(following)
                    path.append((following, self.successors(following)))
                else:
                    finished.append(path.pop()[0])
        return finished[::-1]


def _members(topology: Topology) -> Iterator[Member]:
    targets = {query.action.target for node in topology.nodes for query in traits.queries(node)}
    outside = {name for name, table in topology.tables.items() if table.external is not None and name not in targets}
    for name, trigger in topology.triggers.items():
        yield Member(name, trigger, writes=(name,), shared=frozenset([name]))
    for node in topology.nodes:
        yield _node_member(topology, node, outside)
    for name, view in topology.views.items():
        tables = frozenset(topology.tables.keys() & set(view.inputs))
        reads = tuple(input for input in view.inputs if input not in tables)
        changes = frozenset(topology.tables.keys() & {joined_table(name), database_table(name)})
        has_state = view.uses_time or not all(isinstance(operator, Scan | Union) for operator in view.operators)
        remembers = has_state or view.reads_changes or bool(changes)
        yield Member(
            name,
            view,
            reads,
            (name,),
            tables,
            changes,
            tables | changes,
            remembers=remembers,
            emits_by_timer=view.final,
        )
    for name, stream in topology.streams.items():
        if stream.sinks:
            topics = frozenset(sink.topic for sink in stream.sinks if sink.type == "kafka")
            yield Member(name, stream, reads=(name,), topics=topics)


def _node_member(topology: Topology, node: Node, outside: set[str]) -> Member:
    parts = node.queries if isinstance(node, Partition) else (node,)
    named = [source.name for part in parts for source in traits.inputs(part)]
    if isinstance(node, Partition):
        named += [key.stream for key in node.keys]
    reads = [name for name in named if name in topology.streams or name in topology.windows]
    targets = [node.name] if isinstance(node, Aggregation) else [q.action.target or "" for q in traits.queries(node)]
    faults = [f"!{name}" for name in reads if name in topology.streams and topology.streams[name].has_fault_stream]
    writes = [name for name in targets + faults if name in topology.streams or name in topology.windows]
    searched = frozenset(traits.searched(topology, node))
    changes = frozenset(name for name in targets if name in topology.windows or traits.is_passive(topology, name))
    passing = {name for name in reads if name in topology.windows or name in topology.triggers}
    return Member(
        node.name,
        node,
        reads=tuple(dict.fromkeys(reads)),
        writes=tuple(dict.fromkeys(writes)),
        searches=searched - outside,
        changes=changes,
        shared=searched - outside | changes | passing,
        consults=searched & outside,
        remembers=not isinstance(node, Query) or traits.remembers(topology, node),
        reads_boundaries=traits.reads_boundaries(topology, node),
        emits_by_timer=any(traits.emits_by_timer(topology, query) for query in traits.queries(node)),
        emits_old_times=any(traits.emits_old_times(topology, query) for query in traits.queries(node)),
    )
