"""Makes the inner streams of partitions visible, by adding a query that copies each one out."""

from collections.abc import Collection
from dataclasses import replace

from headrace.formats.events import find_stream
from headrace.plan.expressions import Column
from headrace.plan.model import Action, Input, Node, Partition, Query, Selector, Stream, Topology


def tap_name(inner_stream: str) -> str:
    """No program can define it, since a name can't hold a backtick."""
    return f"`{inner_stream}"


def outlet_name(tapped: Topology, name: str) -> str:
    """The stream that shows what a user calls `name`."""
    return tap_name(name) if tap_name(name) in tapped.streams else find_stream(tapped, name).name


def with_taps(topology: Topology, names: Collection[str]) -> Topology:
    """The copy of `#X` is the stream under `tap_name("#X")`, and still bears the name `#X`."""
    streams = dict(topology.streams)

    def tapped(node: Node) -> Node:
        if not isinstance(node, Partition):
            return node
        taps = []
        for name, inner in node.inner_streams.items():
            # Two partitions may each have a stream of this name. The first settles its fields.
            if name in names and streams.setdefault(tap_name(name), Stream(name, inner.fields)).fields == inner.fields:
                values = tuple(Column(0, i, type=field.type) for i, field in enumerate(inner.fields))
                copy = Input(name, (), inner.fields), Selector(inner.fields, values), Action("insert", tap_name(name))
                taps.append(Query(f"{node.name} {name}", *copy))
        return replace(node, queries=(*taps, *node.queries))

    return replace(topology, nodes=tuple(map(tapped, topology.nodes)), streams=streams)
