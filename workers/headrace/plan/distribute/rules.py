"""By which input fields a query outside a partition may be split."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from headrace.plan.distribute import lineage, traits
from headrace.plan.distribute.flow import Flow, Member
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.model import (
    Aggregation,
    Every,
    Filter,
    Input,
    Join,
    Pattern,
    Query,
    Step,
    Then,
    Topology,
    WindowCall,
)

# The key of each input, or None for one that is only searched.
InputKeys = tuple[Column | None, ...]


class Unsplittable(Exception):
    """Its message says why these members need one task."""


def input_keys(
    flow: Flow, member: Member, node: Query | Aggregation, copied: Collection[str]
) -> list[tuple[InputKeys, str]]:
    topology, name = flow.topology, node.name
    if isinstance(node, Query) and node.rate:
        raise Unsplittable(f"the output rate of `{name}` spans all keys")
    if traits.ranks_rows(node.selector) and not isinstance(node.input, Join):
        raise Unsplittable(f"`order by` or `limit` in `{name}` compares the rows of all keys")
    sources = traits.inputs(node)
    if isinstance(node, Aggregation) and traits.windows(node.input):
        raise Unsplittable(f"aggregation `{name}` has a window")
    looked_up = {
        s.name for s in sources if s.name in topology.tables and (s.name in copied or s.name in member.consults)
    }
    if isinstance(node.input, Pattern):
        if traits.waits(node.input.root) and not flow.unsorted.isdisjoint(member.reads):
            raise Unsplittable(f"rows reach pattern `{name}` out of time order, so an absence can be overdue")
        found, rule = _tied_steps(topology, name, node.input), f"one equality ties the steps of pattern `{name}`"
    elif isinstance(node.input, Join) and not looked_up:
        found, rule = _equated_sides(topology, name, node.input), f"`{name}` is an equi-join"
    else:
        found, rule = any_key(topology, node), ""
    for position, source in enumerate(sources):
        for window in traits.windows(source):
            allowed = split_window(name, window, [key for keys in found if (key := keys[position])])
            check_arrivals(flow, name, source.name, window, hides_timers=_hides_timers(flow, member, window))
            found = [keys for keys in found if keys[position] in allowed]
            if window.bound.splits == "own key":
                rule = rule or f"the `{window.name}` window of `{name}` is on that key"
    if node.selector.collapses and not _is_per_trigger(topology, node):
        found, rule = _grouped(topology, node, found), f"`{name}` groups by it"
    return [(keys, rule) for keys in found]


def split_window(owner: str, window: WindowCall, keys: Iterable[Expr]) -> list[Expr]:
    if window.bound.splits == "never":
        raise Unsplittable(f"the `{window.name}` window of `{owner}` depends on the events of other keys")
    return [key for key in keys if window.bound.splits == "any key" or key == window.bound.key]


def check_arrivals(flow: Flow, owner: str, stream: str, window: WindowCall, *, hides_timers: bool = False) -> None:
    """Raises if the way that rows come lets those of one key change when the window lets go of another's."""
    named = f"the `{window.name}` window of `{owner}`"
    if stream in flow.unsorted and window.name in traits.QUEUES:
        raise Unsplittable(f"rows reach {named} out of time order, so one key's can hold up another's")
    # Such a row can come at an instant whose timer the window has yet to fire, and then fires it for all keys.
    if stream in flow.timer_driven and window.bound.timed and not hides_timers:
        raise Unsplittable(f"a timer sends rows to {named}, so one key's can close it for the others")


def _hides_timers(flow: Flow, member: Member, window: WindowCall) -> bool:
    """Whether no reader can tell at what point of an instant the window's timer fires for a key."""
    query = member.subject
    if not (isinstance(query, Query) and isinstance(query.input, Input)):
        return False
    if window.name in traits.SLIDING:
        return query.action.kinds == "current"
    return traits.regathers(query) and flow.leads_a_chain(member)


def _is_per_trigger(topology: Topology, node: Query | Aggregation) -> bool:
    if not isinstance(node.input, Join) or traits.outlasts_reset(node.selector):
        return False
    return not node.selector.aggregates or traits.aggregates_each_trigger(topology, node.input)


def _grouped(topology: Topology, node: Query | Aggregation, found: Sequence[InputKeys]) -> list[InputKeys]:
    if not node.selector.group_by:
        raise Unsplittable(f"`{node.name}` aggregates over all keys, with no `group by`")
    if isinstance(node.input, Join):
        for side in node.input.sides:
            if traits.is_bare(topology, side) or any(window.bound.resets for window in traits.windows(side)):
                raise Unsplittable(f"one side of join `{node.name}` resets the aggregates of all keys")
    holders = {
        keys: lineage.trace(topology, node, [frozenset([k] if k else []) for k in keys]).holders for keys in found
    }
    # Two values can't keep many tasks busy, so a bool comes last.
    groups = sorted(node.selector.group_by, key=lambda group: group.type is Type.BOOL)
    if grouped := [keys for group in groups for keys in found if group in holders[keys]]:
        return grouped
    raise Unsplittable(
        f"`{node.name}` groups by no key that it can be split by: a string, whole-number or bool field of its input "
        "stream that its window and join also keep apart"
    )


def _own_columns(topology: Topology, source: Input) -> list[Column]:
    """Those that a row has before its handlers, since that is when it is routed."""
    if traits.is_passive(topology, source.name):
        return []
    defined = topology.streams.get(source.name) or topology.windows[source.name]
    return [column for column in lineage.columns(defined.fields) if lineage.can_key(column)]


def any_key(topology: Topology, node: Query | Aggregation) -> list[InputKeys]:
    sources = traits.inputs(node)
    return [
        tuple(key if other.name == source.name else None for other in sources)
        for source in sources
        for key in sorted(_own_columns(topology, source), key=lambda column: column.type is Type.BOOL)
        if all(other.name == source.name or traits.is_passive(topology, other.name) for other in sources)
    ]


def _equated_sides(topology: Topology, name: str, join: Join) -> list[InputKeys]:
    found: list[InputKeys] = []
    for left, right in lineage.equalities(join.on):
        if isinstance(left, Column) and isinstance(right, Column) and (left.side, right.side) == (0, 1):
            sides = [(side, replace(key, side=0)) for side, key in zip(join.sides, (left, right), strict=True)]
            if all(traits.is_passive(topology, s.name) or key in _own_columns(topology, s) for s, key in sides):
                found.append(tuple(None if traits.is_passive(topology, s.name) else key for s, key in sides))
    if not found:
        raise Unsplittable(f"join `{name}` has no equality between a string, whole-number or bool field of each side")
    return sorted(found, key=lambda keys: any(key and key.type is Type.BOOL for key in keys))


def pattern_ties(topology: Topology, name: str, pattern: Pattern) -> tuple[tuple[Column, ...], ...]:
    """For each step, its fields by which the pattern could be split. Empty if there are none."""
    try:
        return tuple(tuple(filter(None, keys)) for keys in zip(*_tied_steps(topology, name, pattern), strict=True))
    except Unsplittable:
        return ()


def _tied_steps(topology: Topology, name: str, pattern: Pattern) -> list[InputKeys]:
    if pattern.is_sequence:
        raise Unsplittable(f"an event of any key can break sequence `{name}`")
    first, *rest = pattern.root.elements if isinstance(pattern.root, Then) else (pattern.root,)
    repeated = [element.inner for element in (first, *rest) if isinstance(element, Every)]
    if (
        not isinstance(first, Every)
        or not all(isinstance(e, Step) for e in repeated)
        or any(isinstance(e, Then) for e in rest)
    ):
        raise Unsplittable(f"in pattern `{name}` one key's match holds up the others: only `every` on one step splits")
    found = [
        keys for key in _own_columns(topology, pattern.steps[0].input) if (keys := _follow_ties(topology, pattern, key))
    ]
    if not found:
        raise Unsplittable(f"no one equality ties all the steps of pattern `{name}`")
    return found


def _follow_ties(topology: Topology, pattern: Pattern, first: Column) -> InputKeys | None:
    certain, keys = lineage.certain_steps(pattern.root), [first]
    holders = lineage.step_columns(0, first)
    for step in pattern.steps[1:]:
        tied = [own for own, other in _filter_equalities(step.input) if other in holders]
        key = next((key for key in _own_columns(topology, step.input) if key in tied), None)
        if key is None:
            return None
        keys.append(key)
        if step.number in certain:
            holders |= lineage.step_columns(step.number, key)
    return tuple(keys)


def _filter_equalities(source: Input) -> Iterator[tuple[Expr, Expr]]:
    return (pair for h in source.handlers if isinstance(h, Filter) for pair in lineage.equalities(h.condition))
