"""The keys that one member could run apart by, so that each key gets the rows it would get in one task."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache

from headrace.plan.distribute import lineage, traits, views
from headrace.plan.distribute.flow import Flow, Member
from headrace.plan.distribute.lineage import Holders
from headrace.plan.distribute.rules import InputKeys, Unsplittable, any_key, check_arrivals, input_keys, split_window
from headrace.plan.expressions import Column, Expr
from headrace.plan.model import (
    Aggregation,
    Partition,
    Query,
    Sink,
    Stream,
    Topology,
    Trigger,
)
from headrace.plan.views.circuit import View

_NONE: Holders = frozenset()


@dataclass(frozen=True)
class Keying:
    """One way to run a member. Both lists pair a stream or a piece of shared state with the keys it may then have."""

    # These must be kept apart by one of their keys.
    needs: tuple[tuple[str, Holders], ...] = ()
    # These can be, if another member needs it.
    offers: tuple[tuple[str, Holders], ...] = ()
    # For `Stage.keys`, if the engine must keep its state apart.
    input_keys: tuple[Expr | None, ...] | None = None
    # The rule that asks for this very key. Empty where any key would do.
    rule: str = ""


def is_stateless(member: Member, copied: Collection[str]) -> bool:
    """Whether any task can run it. Every task has the `copied` tables."""
    if isinstance(member.subject, Stream):
        return not any(map(_is_arranged, member.subject.sinks))
    if not isinstance(member.subject, Query | View):
        return False
    return not member.remembers and all(name in copied for name in member.shared)


def keyless(member: Member) -> Keying:
    return Keying(offers=tuple((name, _NONE) for name in member.writes))


# Fusion asks again each time that a stage grows.
@lru_cache(maxsize=2048)
def keyings(flow: Flow, member: Member, copied: frozenset[str]) -> list[Keying]:
    """Best first. For a stateless member, these are the ways to pass a key through it."""
    subject, topology = member.subject, flow.topology
    if isinstance(subject, Trigger):
        raise Unsplittable(f"trigger `{member.name}` fires once, not once a key")
    if isinstance(subject, View):
        return _of_view(flow, member, subject)
    if isinstance(subject, Stream):
        return _of_sinks(subject)
    if isinstance(subject, Partition):
        found = [_of_partition(topology, subject)]
    elif is_stateless(member, copied):
        found = [
            replace(_of_query(topology, subject, keys, ""), input_keys=None) for keys in any_key(topology, subject)
        ]
    else:
        found = [_of_query(topology, subject, keys, rule) for keys, rule in input_keys(flow, member, subject, copied)]
    found = [_finish(flow, member, keying, copied) for keying in found]
    usable = [keying for keying in found if all(keys for _, keys in keying.needs)]
    if usable or is_stateless(member, copied):
        return usable
    if not found:
        raise Unsplittable(f"`{member.name}` has no string, whole-number or bool field to split by")
    name = next(name for name, keys in found[0].needs if not keys)
    raise Unsplittable(f"`{member.name}` does not tie its rows of `{name}` to one key that is in every unique index")


def _finish(flow: Flow, member: Member, keying: Keying, copied: Collection[str]) -> Keying:
    """Drop what every task can see, and apply the rules of the shared state itself."""
    topology, needs, rule = flow.topology, [], keying.rule
    for name, keys in keying.needs:
        if name in topology.tables:
            if name in copied or name not in member.shared:
                continue
            unique = topology.tables[name].unique
            keys = frozenset(k for k in keys if isinstance(k, Column) and all(k.index in index for index in unique))
            if not rule and (unique or not isinstance(member.subject, Query) or member.subject.action.verb != "insert"):
                rule = f"every access to table `{name}` matches on it"
        elif name in topology.windows:
            keys = frozenset(split_window(name, topology.windows[name].window, keys))
            check_arrivals(flow, name, name, topology.windows[name].window)
        shared = name not in topology.streams
        needs.append((name, frozenset(filter(lineage.can_key, keys)) if shared else keys))
    # A row that fails goes to the fault stream with the fields that it came with.
    offered = dict(keying.offers) | {f"!{name}": keys for name, keys in keying.needs}
    offers = tuple((name, offered.get(name, _NONE)) for name in member.writes if name not in topology.windows)
    return Keying(tuple(needs), offers, keying.input_keys, rule)


def _of_query(topology: Topology, node: Query | Aggregation, keys: InputKeys, rule: str) -> Keying:
    traced = lineage.trace(topology, node, [frozenset([key] if key else []) for key in keys])
    needs: list[tuple[str, Holders]] = [
        (source.name, frozenset([key])) for source, key in zip(traits.inputs(node), keys, strict=True) if key
    ]
    target = node.name if isinstance(node, Aggregation) else node.action.target or ""
    if isinstance(node, Aggregation) and any(node.name in traits.searched(topology, other) for other in topology.nodes):
        needs.append((target, traced.carried))
    return Keying((*needs, *traced.accesses), ((target, traced.carried),), keys, rule)


def _of_view(flow: Flow, member: Member, view: View) -> list[Keying]:
    found, fields = [], lineage.columns(view.fields)
    rule = f"each step of the view `{view.name}` keeps its rows apart by it" * member.remembers
    for split in views.splits(view):
        needs = tuple((name, frozenset[Expr]([key])) for name, key in zip(view.inputs, split.input_keys, strict=True))
        offered = frozenset[Expr](fields[at] for at in split.held(view.output, view.output.row))
        keying = Keying(needs, ((view.name, offered),), split.input_keys if member.remembers else None, rule)
        found.append(_finish(flow, member, keying, ()))
    usable = [keying for keying in found if all(keys for _, keys in keying.needs)]
    if member.remembers and not usable:
        raise Unsplittable(
            f"the view `{view.name}` has no input column that is in the key of all its joins, groups and tables; "
            "to spread it, join and group by the same plain column of each input (a join of streams may compute it)"
        )
    return usable


def _of_sinks(stream: Stream) -> list[Keying]:
    fields = {
        form.format(field.name): key
        for field, key in zip(stream.fields, lineage.columns(stream.fields), strict=True)
        for form in ("{}", "{{{{{}}}}}")
    }
    keys = {fields.get(_key_option(sink)) for sink in stream.sinks if _is_arranged(sink)}
    if not keys:
        return []
    if len(keys) > 1 or (key := keys.pop()) is None or any("partition.no" in sink.options for sink in stream.sinks):
        raise Unsplittable(
            f"the order in sink `{stream.name}` follows its own key or partition, which is not one field"
        )
    return [Keying(needs=((stream.name, frozenset([key])),), rule=f"sink `{stream.name}` keeps its order by that key")]


def _is_arranged(sink: Sink) -> bool:
    return bool(_key_option(sink)) or "partition.no" in sink.options


def _key_option(sink: Sink) -> str:
    """Rows with one key of several fields have the first in common."""
    return sink.options.get("key") or sink.mapper.options.get("key.fields", "").split(",")[0].strip()


def _of_partition(topology: Topology, partition: Partition) -> Keying:
    name = partition.name
    keys: dict[str, Holders] = {}
    for key in partition.keys:
        if key.value is None:
            raise Unsplittable(f"partition `{name}` is by range")
        if key.stream in topology.windows or not traits.is_repeatable(key.value):
            raise Unsplittable(f"the key of partition `{name}` depends on more than an event")
        keys[key.stream] = frozenset([key.value])
    needs = list(keys.items())
    for source in (source for query in partition.queries for source in traits.inputs(query)):
        if not (
            source.name in keys or source.name in partition.inner_streams or traits.is_passive(topology, source.name)
        ):
            raise Unsplittable(f"`{source.name}` is broadcast to every instance of partition `{name}`")
    # Inner streams may form a cycle, so assume that every field holds the key and strike out those that don't.
    written = {inner: frozenset[Expr](lineage.columns(s.fields)) for inner, s in partition.inner_streams.items()}
    while True:
        before = dict(written)
        accesses: list[tuple[str, Holders]] = []
        for query in partition.queries:
            given = [keys.get(source.name, written.get(source.name, _NONE)) for source in traits.inputs(query)]
            traced = lineage.trace(topology, query, given)
            accesses += traced.accesses
            target = query.action.target or ""
            written[target] = written.get(target, traced.carried) & traced.carried
        if written == before:
            return Keying((*needs, *accesses), tuple(written.items()), rule=f"`{name}` partitions by it")
