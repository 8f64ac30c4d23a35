"""What the planner needs to know about one query: what it reads, what it remembers, and what makes it emit."""

from collections.abc import Iterator

from headrace.plan.expressions import Call, Constant, Expr, InTable, Timestamp, walk
from headrace.plan.model import (
    Absent,
    Aggregation,
    Both,
    Element,
    Every,
    Filter,
    Input,
    Join,
    Node,
    Partition,
    Pattern,
    Query,
    Selector,
    Then,
    Topology,
    WindowCall,
    WindowCondition,
)
from headrace.plan.periods import TUMBLING
from headrace.plan.views.terms import calls_user

# Their timers only expire events, so a query that outputs current events never emits by timer.
SLIDING = frozenset({"time", "timeLength", "session", "unique:time", "unique:deduplicate"})
# These take their rows to come in time order. When one that does not is let go depends on the rows of other keys.
QUEUES = frozenset({"time", "delay", "session", "unique:time"})
# These pass a row on when it comes, or stamp it with the time at which it leaves.
_PUNCTUAL = SLIDING | {"length", "delay", "batch", "sort", "unique:ever", "unique:first", "unique:length"}
_LASTING = frozenset({"minForever", "maxForever"})


def queries(node: Node) -> tuple[Query, ...]:
    if isinstance(node, Partition):
        return node.queries
    return (node,) if isinstance(node, Query) else ()


def inputs(node: Query | Aggregation) -> tuple[Input, ...]:
    """The one input, the two sides of a join, or a pattern's steps."""
    if isinstance(node.input, Join):
        return node.input.sides
    if isinstance(node.input, Pattern):
        return tuple(step.input for step in node.input.steps)
    return (node.input,)


def windows(source: Input) -> list[WindowCall]:
    """Its window and its stream functions with state."""
    return [handler for handler in source.handlers if isinstance(handler, WindowCall)]


def handler_expressions(source: Input) -> Iterator[Expr]:
    for handler in source.handlers:
        for expr in (handler.condition,) if isinstance(handler, Filter) else handler.arguments:
            yield expr
            if isinstance(expr, WindowCondition):
                yield from (argument for call in expr.aggregates for argument in call.arguments)


def selector_expressions(selector: Selector) -> Iterator[Expr]:
    yield from selector.values
    yield from selector.sort_values
    yield from selector.group_by
    yield from (argument for call in selector.aggregates for argument in call.arguments)
    yield from filter(None, (selector.where, selector.having))


def later_expressions(node: Query | Aggregation) -> Iterator[Expr]:
    """Those that are evaluated after the inputs' handlers."""
    yield from selector_expressions(node.selector)
    if isinstance(node, Aggregation):
        yield from filter(None, [node.time])
        return
    if isinstance(node.input, Join):
        yield from filter(None, [node.input.on, node.input.per, *node.input.within])
    yield from filter(None, [node.action.on])
    yield from (value for _, value in node.action.assignments)


def expressions(node: Node) -> Iterator[Expr]:
    """Every expression in the node, and everything inside them."""
    if isinstance(node, Partition):
        for key in node.keys:
            for root in filter(None, [key.value, *(condition for condition, _ in key.ranges)]):
                yield from walk(root)
        for query in node.queries:
            yield from expressions(query)
        return
    for root in [*(expr for source in inputs(node) for expr in handler_expressions(source)), *later_expressions(node)]:
        yield from walk(root)


def searched(topology: Topology, node: Node) -> set[str]:
    """The tables, named windows and aggregations whose contents it reads."""
    joined = {side.name for query in queries(node) if isinstance(query.input, Join) for side in query.input.sides}
    shared = {name for name in joined if name in topology.windows or is_passive(topology, name)}
    return shared | {expr.table for expr in expressions(node) if isinstance(expr, InTable)}


def is_passive(topology: Topology, name: str) -> bool:
    """Whether it is only ever searched, and sends no events."""
    return name in topology.tables or name in topology.aggregations


def is_pure(expr: Expr) -> bool:
    """Whether its value follows from those of its parts."""
    return (expr.repeatable and not expr.reads_clock) if isinstance(expr, Call) else not isinstance(expr, InTable)


def is_repeatable(expr: Expr) -> bool:
    return all(map(is_pure, walk(expr)))


def may_run_twice(expr: Expr) -> bool:
    return is_repeatable(expr) and not calls_user(expr)


def is_bare(topology: Topology, source: Input) -> bool:
    """A stream with no window."""
    return not (source.window or source.name in topology.windows or is_passive(topology, source.name))


def aggregates_each_trigger(topology: Topology, join: Join) -> bool:
    """Whether every joined row comes from a side with no window, whose RESET clears the aggregates at once."""
    bare = [is_bare(topology, side) for side in join.sides]
    return all(
        bare[side] or not join.triggers[side] or (bare[1 - side] and not join.preserved[side]) for side in (0, 1)
    )


def outlasts_reset(selector: Selector) -> bool:
    """A RESET drops every group whole, but without `group by` it spares these aggregators."""
    return not selector.group_by and any(call.name in _LASTING for call in selector.aggregates)


def remembers(topology: Topology, query: Query) -> bool:
    """Whether one chunk's result can depend on an earlier chunk, other than through shared state."""
    held = [window for source in inputs(query) for window in windows(source)]
    if query.rate or isinstance(query.input, Pattern) or outlasts_reset(query.selector):
        return True
    if isinstance(query.input, Join):
        join = query.input
        triggering = [side.name for side, triggers in zip(join.sides, join.triggers, strict=True) if triggers]
        if query.action.kinds != "current" and not topology.windows.keys().isdisjoint(triggering):
            # A row that expires gives the pairs that it had.
            return True
        return bool(held) or (bool(query.selector.aggregates) and not aggregates_each_trigger(topology, join))
    if held:
        return query.action.kinds != "current" or [window.name for window in held] != ["batch"]
    if query.action.kinds != "current" and query.input.name in topology.windows:
        # A filter is asked once, as the row comes, although its answer may have changed when the row expires.
        parts = (part for expr in handler_expressions(query.input) for part in walk(expr))
        if any(isinstance(part, Timestamp) or not is_pure(part) for part in parts):
            return True
    return bool(query.selector.aggregates)


def reads_boundaries(topology: Topology, node: Node) -> bool:
    """Whether its rows can change when an input chunk is cut in two."""
    if isinstance(node, Partition):
        # Each query takes a whole run before the next query does.
        return len(node.queries) > 1 or any(reads_boundaries(topology, query) for query in node.queries)
    held = [window for source in inputs(node) for window in all_windows(topology, source)]
    if regathers(node):
        return False
    if any(window.bound.reads_chunks or window.is_buffer for window in held):
        return True
    if isinstance(node, Aggregation):
        return False
    if isinstance(node.input, Join):
        # The selector takes each trigger's matches apart.
        return node.rate is not None
    return bool(node.rate or node.selector.collapses or ranks_rows(node.selector))


def ranks_rows(selector: Selector) -> bool:
    return bool(selector.order_by or selector.limit is not None or selector.offset)


def regathers(node: Node) -> bool:
    """Whether a timer alone decides where its output chunks begin and end."""
    if not (isinstance(node, Query) and isinstance(node.input, Input) and len(held := windows(node.input)) == 1):
        return False
    streams_at_once = any(isinstance(argument, Constant) and argument.value is True for argument in held[0].arguments)
    return held[0].name in TUMBLING and not streams_at_once


def emits_by_timer(topology: Topology, query: Query) -> bool:
    if query.rate and query.rate.every_ms is not None and query.rate.keep != "first":
        return True
    if isinstance(query.input, Pattern):
        return waits(query.input.root)
    held = [window for source in inputs(query) for window in all_windows(topology, source)]
    return any(w.bound.timed and (query.action.kinds != "current" or w.name not in SLIDING) for w in held)


def emits_old_times(topology: Topology, query: Query) -> bool:
    """Whether it holds rows back and lets them go with the timestamps that they came with."""
    held = (window for source in inputs(query) for window in all_windows(topology, source))
    return bool(query.rate and query.rate.keep != "first") or any(window.name not in _PUNCTUAL for window in held)


def all_windows(topology: Topology, source: Input) -> list[WindowCall]:
    named = topology.windows.get(source.name)
    return [*([named.window] if named else []), *windows(source)]


def waits(element: Element) -> bool:
    match element:
        case Absent(for_ms=for_ms):
            return for_ms is not None
        case Both(left=left, right=right):
            return waits(left) or waits(right)
        case Every(inner=inner):
            return waits(inner)
        case Then(elements=elements):
            return any(map(waits, elements))
    return False
