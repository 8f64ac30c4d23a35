"""When a query emits, and which state nothing bounds, in words."""

import re
from collections.abc import Iterator

from headrace.plan.distribute import traits
from headrace.plan.model import (
    Absent,
    Aggregation,
    Every,
    Input,
    Join,
    Kinds,
    Partition,
    Pattern,
    Query,
    Rate,
    Then,
    Topology,
    WindowCall,
)
from headrace.plan.periods import TUMBLING

_UNITS_MS = {"day": 86_400_000, "hour": 3_600_000, "min": 60_000, "sec": 1000, "millisec": 1}
_KEPT = {"all": "all rows", "first": "the first row", "last": "the last row", "snapshot": "a snapshot"}


def duration(length_ms: int) -> str:
    unit = next(unit for unit, unit_ms in _UNITS_MS.items() if length_ms % unit_ms == 0)
    return f"{length_ms // _UNITS_MS[unit]} {unit}"


def emits(topology: Topology, query: Query | Aggregation) -> str:
    if isinstance(query, Aggregation):
        return "nothing: it is read by a join or on demand"
    source = query.input
    if isinstance(source, Pattern):
        parts = ["when a match completes" + (", which a timer can do" if traits.waits(source.root) else "")]
    elif isinstance(source, Join):
        parts = [_joins(topology, source)]
    else:
        parts = [_arrives(topology, source, query.action.kinds)]
    if query.action.kinds != "current":
        parts.append("expired events " + ("only" if query.action.kinds == "expired" else "too"))
    if query.selector.collapses:
        each = "each trigger" if isinstance(source, Join) else "each chunk"
        parts.append(f"one row {'a group ' if query.selector.group_by else ''}for {each}")
    if query.rate:
        parts.append(_rate(query.rate))
    return "; ".join(parts)


def _arrives(topology: Topology, source: Input, kinds: Kinds = "all") -> str:
    return ", then ".join(_moments(window, kinds) for window in traits.all_windows(topology, source)) or "at once"


def _moments(window: WindowCall, kinds: Kinds) -> str:
    text = re.sub(r"[1-9][\d,]* ms\b", lambda found: duration(int(found[0][:-3].replace(",", ""))), window.bound.emits)
    arrivals, _, expiries = text.partition(", and ")
    if window.name not in traits.SLIDING or not expiries:
        return text
    return {"current": arrivals, "expired": expiries, "all": text}[kinds]


def _joins(topology: Topology, join: Join) -> str:
    triggers = []
    for position, (side, other) in enumerate([join.sides, join.sides[::-1]]):
        if join.triggers[position] and (join.preserved[position] or not traits.is_bare(topology, other)):
            matched = "with or without a match" if join.preserved[position] else f"if it matches `{other.name}`"
            held_back = any(w.bound.resets or w.name == "delay" for w in traits.all_windows(topology, side))
            when = f" ({_arrives(topology, side)})" if held_back else ""
            triggers.append(f"for an event of `{side.name}`{when} {matched}")
    return ", and ".join(triggers) or "nothing: neither side keeps events for the other to match"


def _rate(rate: Rate) -> str:
    period = f"{rate.every_events} rows" if rate.every_ms is None else duration(rate.every_ms)
    return f"outputs {_KEPT[rate.keep]} every {period}"


def unbounded(topology: Topology, nodes: tuple[str, ...], shared: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """The names of those whose state can grow for ever, each with the cause and the cure."""
    inserted = {
        query.action.target
        for node in topology.nodes
        for query in traits.queries(node)
        if query.action.verb in ("insert", "upsert")
    }
    for name in shared:
        if (table := topology.tables.get(name)) and name in inserted and table.external is None and not table.ttl_ms:
            yield name, "keeps each row until a query deletes it; give the table `WITH (ttl='7 days')`"
        elif (window := topology.windows.get(name)) and window.window.bound.unbounded:
            yield name, "keeps an event for every key it has seen; use a window with a time"
    for node in (node for node in topology.nodes if node.name in nodes):
        if isinstance(node, Aggregation):
            if forever := [unit for unit, kept_ms in node.retention_ms.items() if kept_ms is None]:
                cure = f"set a retention, as in `WITH (purge.retentionPeriod.{forever[0]}='2 years')`"
                yield node.name, f"keeps its {' and '.join(forever)} buckets for ever; {cure}"
        elif isinstance(node, Partition) and not node.purge and _keeps_idle_keys(topology, node):
            yield node.name, "keeps state for every key it has seen; add @purge(enable='true', idle.period='1 day')"
        for query in traits.queries(node):
            yield from ((query.name, cause) for cause in _growth(topology, query))


def _keeps_idle_keys(topology: Topology, partition: Partition) -> bool:
    by_value = any(key.value is not None for key in partition.keys)
    return by_value and any(traits.remembers(topology, query) and not _drains(query) for query in partition.queries)


def _drains(query: Query) -> bool:
    """Whether time alone empties the state of an idle key."""
    if query.rate:
        return False
    if isinstance(query.input, Pattern):
        return (
            query.input.within_ms is not None
            and isinstance(query.input.root, Then)
            and isinstance(query.input.root.elements[0], Every)
        )
    held = [window for source in traits.inputs(query) for window in traits.windows(source)]
    return all(window.name in traits.SLIDING | TUMBLING for window in held) if held else query.ttl_ms is not None


def _growth(topology: Topology, query: Query) -> Iterator[str]:
    held = [window for source in traits.inputs(query) for window in traits.windows(source)]
    for name in dict.fromkeys(window.name for window in held if window.bound.unbounded):
        yield f"its `{name}` window keeps an event for every key it has seen; use a window with a time"
    if isinstance(query.input, Pattern) and _waits_for_ever(query.input):
        yield "keeps each partial match until it completes; add `within`"
    if query.selector.aggregates and not query.ttl_ms and _only_adds(topology, query):
        if query.selector.group_by:
            yield "keeps aggregates for every group it has seen; add a window or @ttl('1 day')"
        for name in dict.fromkeys(call.name for call in query.selector.aggregates if call.bound.grows):
            yield f"`{name}` keeps the values it has seen; add a window"


def _only_adds(topology: Topology, query: Query) -> bool:
    source = query.input
    if isinstance(source, Input):
        named = topology.windows.get(source.name)
        return named.outputs == "current" if named else source.window is None or source.window.name == "delay"
    return isinstance(source, Pattern)


def _waits_for_ever(pattern: Pattern) -> bool:
    if pattern.within_ms is not None or pattern.is_sequence or not isinstance(pattern.root, Then):
        return False
    elements = pattern.root.elements
    first = next((position for position, element in enumerate(elements) if isinstance(element, Every)), len(elements))
    return not all(isinstance(element, Absent) and element.for_ms is not None for element in elements[first + 1 :])
