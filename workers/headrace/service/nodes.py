"""What the console says of each node of the topology, and which counters and samples are its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from headrace.errors import Span
from headrace.plan.distribute import traits
from headrace.plan.explain.graph import Kind, Vertex
from headrace.plan.expressions import Field
from headrace.plan.model import Aggregation, Join, Partition, Pattern, Query, Topology

_SUGGESTED_ROWS = 100
_TABLE_WRITES = {"insert": "inserts into", "update": "updates", "upsert": "upserts into", "delete": "deletes from"}


@dataclass(frozen=True)
class Node:
    id: str
    name: str
    kind: Kind
    # Its kind more exactly, such as `join query`.
    about: str
    fields: Sequence[Field]
    sql: Span | None = None
    # For a node that keeps rows: a statement that reads them.
    statement: str | None = None
    # The nodes that make its rows, as `Status.samples` names them.
    makers: Sequence[str] = ()
    # Each is a field of `Status` and a label. Their sum is the node's rate.
    counters_in: Sequence[tuple[str, str]] = field(default=(), kw_only=True)
    counters_out: Sequence[tuple[str, str]] = field(default=(), kw_only=True)

    def described(self) -> dict[str, Any]:
        fields = [{"name": one.name, "type": one.type.value} for one in self.fields]
        sql = {"sql": self.sql.written, "line": self.sql.line} if self.sql else {"sql": None, "line": None}
        return {"about": self.about, "fields": fields, "statement": self.statement, **sql}


def node_of(topology: Topology, vertex: Vertex) -> Node:
    name, kind = vertex.name, vertex.kind
    node = Node(vertex.id, name, kind, kind, ())
    passed = {"counters_in": [("query_rows_in", name)], "counters_out": [("query_rows_out", name)]}
    if kind == "query":
        query = next(query for query, _ in _queries(topology) if query.name == name)
        # A query that a table's options stand for has only the table's name to show.
        sql = query.span if query.span and query.span.written != query.action.target else None
        about = _about(topology, query)
        return Node(vertex.id, name, kind, about, query.selector.fields, sql, None, [name], **passed)
    if view := topology.views.get(name):
        about = "view that only adds rows" if view.adds_only else "view"
        statement = None if view.adds_only else _select(name)
        return Node(vertex.id, name, kind, about, view.fields, view.body, statement, [name], **passed)
    if aggregation := topology.aggregations.get(name):
        node = replace(node, fields=aggregation.fields, sql=aggregation.span, statement=_select_buckets(aggregation))
        return replace(node, counters_out=passed["counters_in"])

    writers = [
        query.name
        for query, block in _queries(topology)
        if query.action.target == name and vertex.partition in (None, block)
    ]
    counters = [("events_in", name), ("rows_made", name), *(("query_rows_out", writer) for writer in writers)]
    node = replace(node, makers=[name, *writers], counters_out=counters)
    if table := topology.tables.get(name):
        about = "SQL table" if table.external is not None else "replicated table" if table.replicated else "table"
        return replace(node, about=about, fields=table.fields, statement=_select(name))
    if window := topology.windows.get(name):
        return replace(node, about=f"{window.window.name} window", fields=window.fields, statement=_select(name))
    block = next((one for one in topology.nodes if one.name == vertex.partition), None)
    streams = block.inner_streams if isinstance(block, Partition) else topology.streams
    return replace(node, about="fault stream" if name.startswith("!") else kind, fields=streams[name].fields)


def _queries(topology: Topology) -> Iterator[tuple[Query, str | None]]:
    """Each with the name of the partition that holds it."""
    for node in topology.nodes:
        yield from ((query, node.name if isinstance(node, Partition) else None) for query in traits.queries(node))


def _about(topology: Topology, query: Query) -> str:
    source = query.input
    if isinstance(source, Pattern):
        kind = "sequence" if source.is_sequence else "pattern"
    elif isinstance(source, Join):
        kind = "join"
    elif query.selector.collapses:
        kind = "windowed aggregate" if source.window or source.name in topology.windows else "aggregate"
    else:
        kind = "window" if source.window else "stateless"
    writes = f" that {_TABLE_WRITES[query.action.verb]} a table" if query.action.target in topology.tables else ""
    return f"{kind} query{writes}"


def _select(name: str, rest: str = "") -> str:
    is_plain = name.isascii() and name.isidentifier() and name.lower() not in ("true", "false", "null")
    return f"select * from {name if is_plain else f'`{name}`'} {rest}limit {_SUGGESTED_ROWS}"


def _select_buckets(aggregation: Aggregation) -> str:
    """The newest buckets. Days are few enough to read them all, and where there are none the nearest length serves."""
    kept = list(aggregation.retention_ms)
    per = next((one for one in reversed(kept) if one not in ("month", "year")), kept[0])
    return _select(aggregation.name, f"within 0L, 9000000000000L per '{per}' order by AGG_TIMESTAMP desc ")
