"""Makes a stage of one group: free if it holds no state, keyed if the rules allow, and otherwise one task."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from hashlib import sha256

from headrace.plan.distribute import fidelity, lineage, traits, views
from headrace.plan.distribute.flow import Flow, Group, Member
from headrace.plan.distribute.keyings import is_stateless
from headrace.plan.distribute.rules import Unsplittable
from headrace.plan.distribute.solve import solve
from headrace.plan.expressions import Expr
from headrace.plan.model import Partition, Query, Stream
from headrace.plan.stages import Inlet, Stage

_NAME_LENGTH = 48


def place(flow: Flow, group: Group, *, check_exits: bool) -> Stage:
    """The inlets have no `senders` yet."""
    try:
        return _parallel(flow, group, check_exits)
    except Unsplittable as refusal:
        return one_task(flow, group, str(refusal))


def one_task(flow: Flow, group: Group, reason: str) -> Stage:
    members = [member for member in flow.members if member in group]
    inlets = tuple(
        Inlet(
            name,
            tuple(m.name for m in flow.readers[name] if m in group and (m.node or m.view)),
            (),
            flow.has_source(name),
            "local" if _is_read_whole(flow, group, name) else "single",
        )
        for name in dict.fromkeys(name for member in members for name in member.reads)
        if flow.has_source(name) or has_senders(flow, group, name)
    )
    leaving = [name for m in members for name in m.writes if not group.issuperset(flow.readers[name])]
    sunk = [member.name for member in members if isinstance(member.subject, Stream)]
    return Stage(
        name=_name(flow, group),
        mode="single",
        nodes=tuple(member.name for member in members if member.node),
        shared=tuple(sorted({name for member in members for name in _uses(flow, member)})),
        inlets=inlets,
        outlets=tuple(dict.fromkeys(leaving + sunk)),
        reason=reason,
        views=tuple(member.name for member in members if member.view),
    )


def _is_read_whole(flow: Flow, group: Group, stream: str) -> bool:
    """A table's changes come from one thread of one connector, so one slot can decode them, and save a shuffle."""
    sources = flow.topology.streams[stream].sources if flow.has_source(stream) else ()
    is_changes = any(source.mapper.type == "debezium" and source.deletes_by for source in sources)
    return is_changes and group.issuperset(flow.readers[stream]) and not has_senders(flow, group, stream)


def has_senders(flow: Flow, group: Group, stream: str) -> bool:
    return not group.issuperset(flow.writers[stream])


def holds_state(group: Group) -> bool:
    return not all(is_stateless(member, ()) for member in group)


def _uses(flow: Flow, member: Member) -> set[str]:
    return {name for name in member.shared | member.consults if name not in flow.topology.aggregations}


def _parallel(flow: Flow, group: Group, check_exits: bool) -> Stage:
    stage = one_task(flow, group, "")
    for member in flow.ordered(group):
        if member.view:
            views.check_splittable(flow, member, member.view)
    copied = {name for name in stage.shared if name in flow.topology.tables and flow.topology.tables[name].replicated}
    feeders = _feeders(flow, group, copied)
    members = group - feeders
    broadcast = {name for feeder in feeders for name in feeder.reads}
    routed = [inlet for inlet in stage.inlets if inlet.stream not in broadcast]
    declared = {inlet.stream: key for inlet in routed if (key := _declared_key(flow, group, inlet.stream))}
    if all(is_stateless(member, copied) for member in members):
        inlets = _inlets(flow, group, stage, broadcast, {}, declared)
        reason = "its queries keep nothing between chunks" + (", and every task has its tables" if copied else "")
        return replace(stage, mode="free", inlets=tuple(inlets), reason=reason)
    solution = solve(flow, members, copied, declared)
    inlets = _inlets(flow, group, stage, broadcast, solution.keys, declared)
    stage = replace(stage, mode="keyed", inlets=tuple(inlets))
    chosen = [(member, solution.keyings[member]) for member in flow.ordered(members)]
    rule = next((keying.rule for _, keying in chosen if keying.rule), None)
    if not rule and any(inlet.routing == "keyed" for inlet in stage.inlets):
        raise Unsplittable(f"nothing in `{(*stage.nodes, *stage.views)[0]}` names a key to split its state by")
    streams = fidelity.follow(flow, stage.inlets, solution.keyings)
    if check_exits:
        fidelity.check_exits(flow, group, streams)
    keys: dict[str, tuple[Expr | None, ...]] = {m.name: keying.input_keys for m, keying in chosen if keying.input_keys}
    shared_keys = {name: solution.keys[name] for name in stage.shared if name in solution.keys}
    return replace(
        stage, keys=keys, shared_keys=shared_keys, reason=rule or "any key will do, and its source declares one"
    )


def _inlets(
    flow: Flow,
    group: Group,
    stage: Stage,
    broadcast: Collection[str],
    keys: Mapping[str, Expr],
    declared: Mapping[str, Expr],
) -> Iterator[Inlet]:
    for inlet in stage.inlets:
        name, key = inlet.stream, keys.get(inlet.stream)
        if name in broadcast:
            yield replace(inlet, routing="broadcast")
        elif key is None and has_senders(flow, group, name):
            raise Unsplittable(f"the rows of `{name}` come from another stage, and have no key to keep their order by")
        elif key is None or key == declared.get(name):
            yield replace(inlet, routing="local", key=declared.get(name))
        else:
            readers = [reader for reader in flow.readers[name] if reader in group]
            # A partition would cut these same runs. Runs keep the order across keys too, so they are best.
            recut = all(isinstance(reader.subject, Partition) for reader in readers) and not flow.rejoins(readers)
            by_runs = recut or not flow.needs_chunks(readers)
            yield replace(inlet, routing="keyed", key=key, cut="runs" if by_runs else "groups", rejects_null=recut)


def _declared_key(flow: Flow, group: Group, name: str) -> Expr | None:
    stream = flow.topology.streams[name]
    positions = {source.placed_by for source in stream.sources}
    if len(positions) != 1 or (position := positions.pop()) is None or has_senders(flow, group, name):
        return None
    return lineage.columns(stream.fields)[position]


def _feeders(flow: Flow, group: Group, copied: Collection[str]) -> Group:
    """The members that write replicated tables. Every task runs them on every row, and must get the same table."""
    feeders = frozenset(member for member in group if not member.changes.isdisjoint(copied))
    for feeder in flow.ordered(feeders):
        query, table = feeder.subject, min(feeder.changes)
        if not (isinstance(query, Query) and is_stateless(feeder, copied)) or feeder.writes:
            raise Unsplittable(f"`{feeder.name}` writes replicated table `{table}`, and has state or other outputs")
        if flow.topology.tables[table].external is not None or not all(map(traits.is_pure, traits.expressions(query))):
            raise Unsplittable(f"`{feeder.name}` would not write the same rows to each copy of `{table}`")
        for name in feeder.reads:
            if not (group - feeders).isdisjoint(flow.readers[name] + flow.writers[name]):
                raise Unsplittable(f"`{name}` feeds replicated table `{table}` and the queries that read the table")
    return feeders


def _name(flow: Flow, group: Group) -> str:
    """After the state that comes first, so that filters added before it and queries added after it rename nothing."""
    anchors = [member for member in group if not is_stateless(member, ())] or list(group)
    downstream: set[Member] = set()
    pending = list(anchors)
    while pending:
        following = [
            member for member in flow.successors(pending.pop()) if member in group and member not in downstream
        ]
        downstream.update(following)
        pending += following
    heads = [member for member in anchors if member not in downstream] or anchors
    name = min({name for head in heads for name in head.shared} or {head.name for head in heads})
    safe = re.sub(r"[^A-Za-z0-9_-]", "-", name)[:_NAME_LENGTH]
    return name if safe == name else f"{safe}-{sha256(name.encode(errors='replace')).hexdigest()[:6]}"
