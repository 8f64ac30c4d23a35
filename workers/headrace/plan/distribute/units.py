"""Which members can't be parted.

Between stages a row is ordered by the record or timer that caused it. That is the one-process order only if the cause
reaches a stage by one path, so the graph of stages may hold neither a cycle nor a diamond.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from headrace.plan.distribute.flow import Flow, Group, Member
from headrace.plan.model import Stream

# A group, or a stream as one group (or its source: None) sends it.
_Vertex = Group | tuple[Group | None, str]


def units(flow: Flow) -> list[Group]:
    """The smallest groups that can be stages, senders first."""
    groups = [frozenset([member]) for member in flow.members]
    for tied in _ties(flow):
        groups = merged(groups, [group for group in groups if not group.isdisjoint(tied)])
    while knot := find_knot(flow, groups):
        groups = merged(groups, knot)
    return senders_first(flow, groups)


def merged(groups: Sequence[Group], parts: Iterable[Group]) -> list[Group]:
    chosen = set(parts)
    return [*(group for group in groups if group not in chosen), frozenset().union(*chosen)]


def senders_first(flow: Flow, groups: Sequence[Group]) -> list[Group]:
    upstream_first = {member: position for position, member in enumerate(flow.ordered(flow.members))}
    # Sorted first, so that the answer does not depend on the order in which groups were merged.
    successors = _graph(flow, sorted(groups, key=lambda group: -min(map(upstream_first.__getitem__, group))))
    receivers_first = TopologicalSorter(successors).static_order()
    return [vertex for vertex in receivers_first if isinstance(vertex, frozenset)][::-1]


def find_knot(flow: Flow, groups: Sequence[Group]) -> list[Group]:
    """The groups on one cycle or diamond, or none."""
    successors = _graph(flow, groups)
    try:
        receivers_first = list(TopologicalSorter(successors).static_order())
    except CycleError as error:
        return [vertex for vertex in error.args[1] if isinstance(vertex, frozenset)]
    bit = {vertex: 1 << position for position, vertex in enumerate(receivers_first)}
    reaches: dict[_Vertex, int] = {}
    for fork in receivers_first:
        reached = twice = 0
        for successor in successors[fork]:
            twice |= reached & reaches[successor]
            reached |= reaches[successor]
        reaches[fork] = reached | bit[fork]
        if twice:
            # The highest bit is where the paths first meet.
            meeting = 1 << (twice.bit_length() - 1)
            between = (vertex for vertex in reaches if reaches[fork] & bit[vertex] and reaches[vertex] & meeting)
            return [vertex for vertex in between if isinstance(vertex, frozenset)]
    return []


def _graph(flow: Flow, groups: Sequence[Group]) -> Mapping[_Vertex, list[_Vertex]]:
    home = {member: group for group in groups for member in group}
    successors: dict[_Vertex, list[_Vertex]] = {group: [] for group in groups}
    for name, readers in flow.readers.items():
        senders: list[Group | None] = [None] if flow.has_source(name) else []
        for sender in dict.fromkeys([*senders, *(home[writer] for writer in flow.writers[name])]):
            successors[sender, name] = [
                group for group in dict.fromkeys(map(home.get, readers)) if group and group is not sender
            ]
            if sender:
                successors[sender].append((sender, name))
    return successors


def _ties(flow: Flow) -> Iterator[set[Member]]:
    users: defaultdict[Hashable, set[Member]] = defaultdict(set)
    for member in flow.members:
        for name in member.shared:
            users[name].add(member)
        # Tasks commit apart, so only one task can keep the order of a key in a topic.
        for topic in member.topics:
            users["topic", topic].add(member)
        if isinstance(member.subject, Stream):
            yield {member, *flow.writers[member.name]}
        # Views that read each other take their steps together, so that none publishes half of a change.
        if member.view:
            yield {member, *(writer for name in member.reads for writer in flow.writers[name] if writer.view)}
            # It takes a step for each event or timer, and a later stage can't tell which chunks one of those caused.
            if flow.shows_steps(member):
                yield {member, *flow.upstream(member)}
    yield from users.values()
