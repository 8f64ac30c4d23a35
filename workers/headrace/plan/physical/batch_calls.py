"""Finds where a stage can learn many rows' arguments for a batch or `async` function before any of them runs.

A query that keeps nothing can be rehearsed: run once only to see what it asks. That serves every call that a row
reaches through such queries alone. After a query that keeps state, those that keep nothing can instead wait for the
end of the batch, and be rehearsed then. A call with state on both sides of it is made for one row at a time.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Final

from headrace.plan.distribute.traits import (
    SLIDING,
    expressions,
    inputs,
    queries,
    ranks_rows,
    windows,
)
from headrace.plan.expressions import AggregateValue, Call, Expr, Field, InTable, walk
from headrace.plan.model import (
    Action,
    Filter,
    Handler,
    Input,
    Join,
    Node,
    Partition,
    Query,
    Selector,
    Stream,
    Topology,
    WindowCall,
)
from headrace.plan.physical.rules import FOLD_JSON_PATHS, READ_USED_FIELDS
from headrace.plan.stages import Stage, whole

# A rehearsal takes the same rows as the real run, so no rule may shape them for the real run's code.
PLAIN_ROWS: Final = frozenset({FOLD_JSON_PATHS, READ_USED_FIELDS})
# Where a probe's rows go. No program can define it, since a name can't hold a backtick.
NOWHERE: Final = "`nowhere"
_PASSES_AT_ONCE: Final = SLIDING - {"unique:deduplicate"} | {"length"}


@dataclass(frozen=True)
class BatchCalls:
    # What runs ahead of the stage's batch: queries that keep nothing, and probes that stand for the start of others.
    rehearsed: tuple[Query, ...]
    # The queries that wait for the end of the batch.
    deferred: tuple[Query, ...]


def batch_calls(parts: Iterable[Expr]) -> list[Call]:
    return [part for part in parts if isinstance(part, Call) and part.batch]


def calls_in_batches(topology: Topology) -> bool:
    return any(batch_calls(expressions(node)) for node in topology.nodes)


def plan_batch_calls(topology: Topology, stage: Stage) -> BatchCalls:
    flow = _Flow(topology, stage)
    callers = [node for node in flow.nodes if isinstance(node, Query) and batch_calls(expressions(node))]
    deferred: set[str] = set()
    for query in callers:
        if flow.ancestors(query.input.name if isinstance(query.input, Input) else "") is None:
            deferred |= flow.descendants(query) or set()
    rehearsed: dict[str, Query] = {}
    for query in callers:
        for probe in () if query.name in deferred else flow.probes(query):
            if (ancestors := flow.ancestors(inputs(probe)[0].name)) is not None:
                rehearsed |= {one.name: one for one in (*ancestors, probe)}
    return BatchCalls(tuple(rehearsed.values()), tuple(q for q in flow.plain.values() if q.name in deferred))


def with_batch_calls(topology: Topology) -> Topology:
    """The topology with plain rows, and a warning for each call that is made for one row at a time."""
    if not calls_in_batches(topology):
        return topology
    planned = plan_batch_calls(topology, whole(topology).stages[0])
    served = {
        id(call.function)
        for query in (*planned.rehearsed, *planned.deferred)
        for call in batch_calls(expressions(query))
    }
    warnings = [
        f"{f'{span.file}:{span.line}: ' if (span := call.span or node.span) else ''}`{call.name}` gets one row at a "
        "time here, which is slow. Call it in a query with no window, join, aggregate or partition, that has only "
        "such queries before it or only such queries after it"
        for node in topology.nodes
        for call in batch_calls(expressions(node))
        if id(call.function) not in served
    ]
    return replace(
        topology, warnings=(*topology.warnings, *dict.fromkeys(warnings)), rules_off=topology.rules_off | PLAIN_ROWS
    )


class _Flow:
    """Who writes and who reads each stream, inside one stage."""

    def __init__(self, topology: Topology, stage: Stage) -> None:
        self._topology = topology
        self.nodes = [node for node in topology.nodes if node.name in stage.nodes]
        # The queries that keep nothing.
        self.plain = {node.name: node for node in self.nodes if isinstance(node, Query) and self._is_plain(node)}
        self._writers: Mapping[str | None, list[str]] = defaultdict(list)
        self._readers: Mapping[str | None, list[str]] = defaultdict(list)
        for node in self.nodes:
            for query in queries(node):
                self._writers[query.action.target].append(node.name)
            for stream in _streams_read(node):
                self._readers[stream].append(node.name)
        for name in (*stage.shared, *stage.views):
            self._writers[name].append(name)
        for name in stage.views:
            for stream in topology.views[name].inputs:
                self._readers[stream].append(name)

    def ancestors(self, stream: str) -> list[Query] | None:
        """The queries that lead to the stream, or None if one of them keeps state."""
        found: dict[str, Query] = {}
        pending = [stream]
        while pending:
            if (stream := pending.pop()) not in self._topology.streams or stream.startswith("!"):
                return None
            for name in set(self._writers[stream]) - found.keys():
                if name not in self.plain:
                    return None
                found[name] = self.plain[name]
                pending.append(inputs(found[name])[0].name)
        return list(found.values())

    def descendants(self, query: Query) -> set[str] | None:
        """The query and those that it leads to, or None if one of them can't wait for the end of the batch."""
        found, pending = set(), [query.name]
        while pending:
            if (name := pending.pop()) in found:
                continue
            # A fault stream's readers run as soon as the row fails.
            if name not in self.plain or self._topology.streams[inputs(self.plain[name])[0].name].has_fault_stream:
                return None
            found.add(name)
            pending += self._readers[self.plain[name].action.target]
        return found

    def probes(self, query: Query) -> Iterator[Query]:
        """Queries that keep nothing, and make the calls that this one makes as each row arrives."""
        if query.name in self.plain:
            yield query
        elif isinstance(query.input, Input | Join):
            for number, source in enumerate(inputs(query)):
                first = replace(source, handlers=tuple(takewhile(_is_row_step, source.handlers)))
                values = _values_on_arrival(query, first) if source is query.input else ()
                selector = Selector(tuple(Field(f"v{at}", value.type) for at, value in enumerate(values)), values)
                probe = Query(f"{query.name}`{number}", first, selector, Action("insert", NOWHERE))
                if batch_calls(expressions(probe)):
                    yield probe

    def _is_plain(self, query: Query) -> bool:
        streams: Mapping[str, Stream] = self._topology.streams
        return (
            isinstance(query.input, Input)
            and query.input.name in streams
            and query.action.target in streams
            and query.action.kinds == "current"
            and not (windows(query.input) or query.rate or query.selector.collapses or ranks_rows(query.selector))
            and not any(isinstance(part, InTable) for part in expressions(query))
        )


def _streams_read(node: Node) -> set[str]:
    readers = node.queries if isinstance(node, Partition) else (node,)
    return {source.name for reader in readers for source in inputs(reader)}


def _is_row_step(handler: Handler) -> bool:
    if isinstance(handler, WindowCall):
        return False
    roots = (handler.condition,) if isinstance(handler, Filter) else handler.arguments
    return not any(isinstance(part, InTable) for root in roots for part in walk(root))


def _values_on_arrival(query: Query, first: Input) -> tuple[Expr, ...]:
    """What the selector computes for every row that passes the first handlers, from that row alone."""
    selector, rest = query.selector, inputs(query)[0].handlers[len(first.handlers) :]
    if query.action.kinds == "expired" or len(rest) > 1:
        return ()
    if rest and not (isinstance(rest[0], WindowCall) and rest[0].name in _PASSES_AT_ONCE):
        return ()
    roots = [*selector.group_by, *(argument for call in selector.aggregates for argument in call.arguments)]
    roots += selector.values if selector.having is None else ()
    return tuple(
        root
        for root in roots
        if batch_calls(walk(root)) and not any(isinstance(part, AggregateValue | InTable) for part in walk(root))
    )
