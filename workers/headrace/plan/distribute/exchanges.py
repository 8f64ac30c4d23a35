"""Puts a shuffle inside the views of a stage that no one key can split.

One stage takes the tables, and as much of each view as can be split with them. It sends changes to the stages that run
the rest, each by a key of its own or as one task. No change passes two such shuffles: the halves of a late event's
update could take different ways, and there would be no place in the order at which both are sure to have come.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final

from headrace.plan.distribute.flow import Flow, Group, Member
from headrace.plan.distribute.placement import place
from headrace.plan.distribute.units import merged
from headrace.plan.expressions import Column, Field, Type
from headrace.plan.model import Stream
from headrace.plan.stages import Inlet, Stage
from headrace.plan.views.circuit import Scan, View
from headrace.plan.views.outputs import joined_table
from headrace.plan.views.parts import Edge, Part, feed_at, output_edge, part_at, rest_of

# Each try plans a stage. Past this many, only the scans are tried.
_MOST_TRIES: Final = 100
_FIELDS: Final = (Field("the key of its joins and groups", Type.STRING),)


def ways_to_run(flow: Flow, group: Group, stage: Stage) -> list[list[Stage]]:
    """The stage as it is, and if it can be cut, as a sender and its receivers. The better comes first."""
    if not (cut := _can_be_cut(flow, group, stage) and _Cutter(flow, group, stage).stages()):
        return [[stage]]
    return [cut, [stage]] if _gains(cut[0], cut[1:]) else [[stage], cut]


def exchange_streams(stages: Iterable[Stage]) -> dict[str, Stream]:
    return {part.stream: Stream(part.stream, _FIELDS) for stage in stages for part in stage.parts}


def _can_be_cut(flow: Flow, group: Group, stage: Stage) -> bool:
    topology = flow.topology
    if stage.mode != "single" or not stage.views:
        return False
    views = [member for member in group if member.view]
    is_read = any(
        joined_table(one.name) in topology.tables or any(r.node for r in flow.successors(one)) for one in views
    )
    # A receiver's clock passes a step's first events before it has that step's changes.
    has_timers = any(topology.views[name].uses_time for name in stage.views) or any(m.emits_by_timer for m in group)
    has_timers |= any(name in topology.tables and topology.tables[name].ttl_ms for name in stage.shared)
    leaves = not group.issuperset(reader for member in group for reader in flow.successors(member))
    shares_topic = any(count > 1 for count in Counter(topic for member in group for topic in member.topics).values())
    return not (is_read or has_timers or leaves or shares_topic)


def _gains(sender: Stage, receivers: Sequence[Stage]) -> bool:
    """One task that is sent a stream's rows, or nothing but its inputs' rows, would keep most of its work."""
    if sender.keys.keys() & sender.views or any(receiver.mode == "keyed" for receiver in receivers):
        return True
    raw = [part for part in sender.parts if part.is_raw]
    return len(raw) < len(sender.parts) and all(part.circuit.reads_changes for part in raw)


class _Cutter:
    """Views are taken in order, so one that is added leaves the earlier ones as they are."""

    def __init__(self, flow: Flow, group: Group, stage: Stage) -> None:
        self._topology, self._stage = flow.topology, stage
        # The queries that feed tables and views, and their sinks.
        self._others = {member.name for member in group}.difference(stage.views)
        self._whole: list[str] = []
        self._parts: dict[str, dict[Edge, Part]] = {}
        self._tries = 0

    def stages(self) -> list[Stage]:
        for view in (self._topology.views[name] for name in self._stage.views):
            if self._parts.keys().isdisjoint(view.inputs):
                self._whole.append(view.name)
                if self._fits():
                    continue
                self._whole.pop()
            self._parts[view.name] = {}
            if not self._cut_below(view, output_edge(view)):
                return []
        if not (self._whole or self._all_parts()):
            # Its views read nothing, so nothing would be sent.
            return []
        rests = {name: rest_of(self._topology.views[name], parts) for name, parts in self._parts.items()}
        flow = self._flow(rests)
        sender = self._sender(flow)
        receivers = [self._receiver(flow, group, sender.name, rests) for group in _connected(flow, rests)]
        parts = [part for receiver in receivers for part in self._routed(receiver)]
        if not receivers or not all(receiver.inlets for receiver in receivers):
            return []
        return [self._with_parts(sender, parts), *receivers]

    def _cut_below(self, view: View, edge: Edge, seen: set[Edge] | None = None) -> bool:
        """Cuts at this feed, or else as near it as can be. False if an input can't be read in the sender."""
        parts, position = self._parts[view.name], feed_at(view, edge).source
        seen = set() if seen is None else seen
        part, source = part_at(view, edge, len(parts) + 1), view.operators[position]
        if edge in seen or (isinstance(source, Scan) and source.name in self._parts):
            return True
        seen.add(edge)
        if self._parts.keys().isdisjoint(part.circuit.inputs) and (
            isinstance(source, Scan) or self._tries < _MOST_TRIES
        ):
            parts[edge] = part
            if self._fits():
                return True
            del parts[edge]
        sides = range(len(source.feeds))
        return not isinstance(source, Scan) and all(self._cut_below(view, (position, side), seen) for side in sides)

    def _fits(self) -> bool:
        self._tries += 1
        return self._sender(self._flow({})).mode != "single"

    def _all_parts(self) -> list[Part]:
        return [part for parts in self._parts.values() for part in parts.values()]

    def _flow(self, rests: Mapping[str, View]) -> Flow:
        """With each part as a view of its own."""
        topology, parts = self._topology, self._all_parts()
        views = {name: topology.views[name] for name in self._whole} | {part.name: part.as_view for part in parts}
        streams = {part.name: Stream(part.name, ()) for part in parts}
        return Flow(replace(topology, views={**views, **rests}, streams={**topology.streams, **streams}))

    def _sender(self, flow: Flow) -> Stage:
        names = {*self._others, *self._whole, *(part.name for part in self._all_parts())}
        return place(flow, frozenset(member for member in flow.members if member.name in names), check_exits=False)

    def _receiver(self, flow: Flow, group: Group, sender: str, rests: Mapping[str, View]) -> Stage:
        stage = place(flow, group, check_exits=False)
        inlet = Inlet(f"{stage.name}.changes", (), (sender,))
        if stage.mode == "keyed":
            inlet = replace(inlet, routing="keyed", key=Column(0, 0, type=Type.STRING))
        own = {name: rests[name] for name in stage.views}
        return replace(stage, inlets=(inlet,) if stage.inlets else (), rests=own)

    def _routed(self, receiver: Stage) -> Iterator[Part]:
        for name, rest in receiver.rests.items():
            routes = dict(zip(rest.inputs, receiver.keys.get(name, ()), strict=False))
            for part in self._parts[name].values():
                route = routes.get(part.name)
                assert route is None or isinstance(route, Column)
                yield replace(part, stream=receiver.inlets[0].stream, route=route)

    def _with_parts(self, sender: Stage, parts: Sequence[Part]) -> Stage:
        owners, senders = {part.name: part.view for part in parts}, {i.stream: i.senders for i in self._stage.inlets}
        inlets = (
            replace(
                one, readers=tuple(dict.fromkeys(owners.get(r, r) for r in one.readers)), senders=senders[one.stream]
            )
            for one in sender.inlets
        )
        sunk = (name for name in sender.outlets if name in self._stage.outlets)
        reason = (
            "it works on each step's rows alone, and sends the changes on" if sender.mode == "free" else sender.reason
        )
        for name, view in owners.items():
            reason = reason.replace(f"the view `{name}`", f"the first part of the view `{view}`")
        return replace(
            sender,
            inlets=tuple(inlets),
            outlets=(*sunk, *dict.fromkeys(part.stream for part in parts)),
            reason=reason,
            views=tuple(self._whole),
            parts=tuple(parts),
        )


def _connected(flow: Flow, rests: Mapping[str, View]) -> list[Group]:
    """The rests that read each other, with their sinks."""
    members: list[Member] = [member for member in flow.members if member.name in rests]
    groups = [frozenset([member]) for member in members]
    for member in members:
        tied = {member, *(writer for name in member.reads if name in rests for writer in flow.writers[name])}
        groups = merged(groups, [group for group in groups if not group.isdisjoint(tied)])
    return sorted(groups, key=lambda group: min(map(members.index, group)))
