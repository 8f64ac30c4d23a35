"""Follows a key through one query: which output fields still hold it, and which fields of shared state must."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from headrace.plan.distribute import traits
from headrace.plan.expressions import (
    Column,
    Comparison,
    Expr,
    Field,
    InTable,
    OutputColumn,
    StepColumn,
    TableColumn,
    Type,
    conjuncts,
    walk,
)
from headrace.plan.model import Aggregation, Element, Every, Input, Join, Pattern, Query, Step, Then, Topology

# Expressions that all hold the key of the task.
Holders = frozenset[Expr]

# Keys travel as text, so values must be equal exactly when they print alike. 0.0 equals -0.0, and objects have no
# one text.
_TEXT_FORM = {Type.STRING: "text", Type.INT: "digits", Type.LONG: "digits", Type.BOOL: "truth"}
_TEXT_FORM |= {type: type.value for type in (Type.TIMESTAMP, Type.DATE, Type.BYTES)}


@dataclass(frozen=True)
class Lineage:
    # As the selector sees them.
    holders: Holders
    # As columns of the output row.
    carried: Holders
    # For each access to shared state: the columns by which that state could be kept apart.
    accesses: tuple[tuple[str, Holders], ...]


def can_key(expr: Expr) -> bool:
    return _text_form(expr.type) is not None


def _text_form(type: Type) -> str | None:
    return ("digits" + "." * type.scale) if type.is_decimal else _TEXT_FORM.get(type)


def columns(fields: Sequence[Field]) -> list[Column]:
    return [Column(0, index, type=field.type) for index, field in enumerate(fields)]


def equalities(condition: Expr | None) -> Iterator[tuple[Expr, Expr]]:
    """The pairs that must be equal and print alike, each both ways round."""
    for part in conjuncts(condition):
        if isinstance(part, Comparison) and part.operator == "==" and _print_alike(part.left, part.right):
            yield part.left, part.right
            yield part.right, part.left


def _print_alike(left: Expr, right: Expr) -> bool:
    return can_key(left) and _text_form(left.type) == _text_form(right.type)


def certain_steps(element: Element) -> set[int]:
    """The steps that hold exactly one event in every match."""
    if isinstance(element, Step):
        return {element.number}
    if isinstance(element, Then):
        return set().union(*map(certain_steps, element.elements))
    return certain_steps(element.inner) if isinstance(element, Every) else set()


def step_columns(step: int, key: Column) -> set[Expr]:
    return {StepColumn(step, position, key.index, type=key.type) for position in (0, -1)}


def trace(topology: Topology, node: Query | Aggregation, keys: Sequence[Holders]) -> Lineage:
    """`keys` has the holders in each input's row before its handlers."""
    sources = traits.inputs(node)
    kept = [_survivors(source, key) for source, key in zip(sources, keys, strict=True)]
    accesses = [
        access
        for source, key in zip(sources, kept, strict=True)
        for access in _lookups(traits.handler_expressions(source), key)
    ]
    if isinstance(node.input, Join):
        holders, joined = _through_join(topology, node.input, kept)
        accesses += joined
    elif isinstance(node.input, Pattern):
        certain = [(step, key) for step in certain_steps(node.input.root) for key in kept[step]]
        holders = frozenset().union(*(step_columns(step, key) for step, key in certain if isinstance(key, Column)))
    else:
        holders = kept[0]
    selected = [(index, value.type) for index, value in enumerate(node.selector.values) if value in holders]
    outputs = frozenset(OutputColumn(index, type=kind) for index, kind in selected)
    accesses += _lookups(traits.later_expressions(node), holders | outputs)
    # An aggregation's first field is its bucket's time.
    shift = isinstance(node, Aggregation)
    carried = frozenset[Expr](Column(0, index + shift, type=kind) for index, kind in selected)
    if isinstance(node, Query) and (target := node.action.target):
        if target in topology.tables:
            accesses.append((target, _written(node, holders | outputs, carried)))
        elif target in topology.windows:
            accesses.append((target, carried))
    return Lineage(holders, carried, tuple(accesses))


def _survivors(source: Input, key: Holders) -> Holders:
    # `externalTimeBatch` can overwrite its time field.
    overwritten = {time for w in traits.windows(source) if w.name.endswith("externalTimeBatch") for time in w.arguments}
    return frozenset(holder for holder in key if overwritten.isdisjoint(walk(holder)))


def _through_join(topology: Topology, join: Join, kept: Sequence[Holders]) -> tuple[Holders, list[tuple[str, Holders]]]:
    sides: list[set[Expr]] = [set(kept[0]), {replace(key, side=1) for key in kept[1] if isinstance(key, Column)}]
    accesses: list[tuple[str, Holders]] = []
    for side, source in enumerate(join.sides):
        if traits.is_passive(topology, source.name):
            pairs = [(own, other) for own, other in equalities(join.on) if other in sides[1 - side]]
            matched = {own for own, _ in pairs if isinstance(own, Column) and own.side == side}
            accesses.append((source.name, frozenset(replace(own, side=0) for own in matched)))
            sides[side] |= matched
    # A padded row has null where its missing side would have the key.
    present = [sides[side] for side in (0, 1) if not (join.preserved[1 - side] and join.triggers[1 - side])]
    return frozenset().union(*present), accesses


def _lookups(roots: Iterable[Expr], holders: Holders) -> list[tuple[str, Holders]]:
    found = (expr for root in roots for expr in walk(root) if isinstance(expr, InTable))
    return [(lookup.table, _matched(lookup.table, lookup.condition, holders)) for lookup in found]


def _matched(table: str, condition: Expr | None, holders: Holders) -> Holders:
    return frozenset(
        Column(0, own.index, type=own.type)
        for own, other in equalities(condition)
        if isinstance(own, TableColumn) and own.table == table and other in holders
    )


def _written(query: Query, holders: Holders, carried: Holders) -> Holders:
    action = query.action
    if action.verb == "insert":
        return carried
    table = action.target or ""
    moved = {
        index
        for index, value in action.assignments
        if value not in holders and value != TableColumn(table, index, type=value.type)
    }
    matched = _matched(table, action.on, holders)
    fixed = frozenset(key for key in matched if isinstance(key, Column) and key.index not in moved)
    return fixed & carried if action.verb == "upsert" else fixed
