"""Which sets of columns identify a relation's rows. The empty set means that there is at most one row."""

from collections.abc import Iterable
from typing import Final

from headrace.plan.expressions import Column, Constant, Expr
from headrace.plan.views import relations as rel
from headrace.plan.views.terms import across, equated, parts_of

Keys = list[frozenset[Column]]

_MOST_KEYS: Final = 16


def unique_keys(relation: rel.Relation) -> Keys:
    """The smallest first."""
    if "unique_keys" not in (known := vars(relation)):
        found = sorted(dict.fromkeys(_keys(relation)), key=lambda key: (len(key), sorted(c.index for c in key)))
        known["unique_keys"] = found[:_MOST_KEYS]
    keys: Keys = known["unique_keys"]
    return keys


def is_unique_on(relation: rel.Relation, columns: Iterable[Expr]) -> bool:
    given = set(columns)
    return any(key <= given for key in unique_keys(relation))


def equalities(join: rel.Join) -> list[tuple[Expr, Expr]]:
    pairs = (across(equated(part), join.left.columns, join.right.columns) for part in parts_of(join.condition))
    return [*join.keys, *filter(None, pairs)]


def _keys(relation: rel.Relation) -> Keys:
    below = unique_keys(relation.input) if isinstance(relation, rel.Unary) else []
    match relation:
        case rel.Scan():
            return list(map(frozenset, relation.unique))
        case rel.OneRow():
            return [frozenset()]
        case rel.Filter():
            pairs = filter(None, map(equated, parts_of(relation.condition)))
            fixed = {one for pair in pairs for one, other in (pair, pair[::-1]) if isinstance(other, Constant)}
            return [key - fixed for key in below]
        case rel.Map():
            return _with_equals(below, [(value, column) for column, value in relation.values])
        case rel.Unnest():
            return [key | {relation.position} for key in below]
        case rel.Windows():
            tumbles = relation.grid.slide >= relation.grid.size
            return below if tumbles else [key | {edge} for key in below for edge in (relation.start, relation.end)]
        case rel.Aggregate():
            keys = [frozenset(relation.keys)]
            for twins in relation.twins:
                keys = [key - {edge} for key in keys for edge in twins[::-1]]
            return keys
        case rel.Sessions(is_grouped=True):
            return [frozenset([*relation.keys, edge]) for edge in (relation.start, relation.end)]
        case rel.Top(ranking="row_number"):
            only_one = relation.limit - relation.offset <= 1
            return below + [frozenset([*relation.keys, *([] if only_one else relation.added)])] * bool(
                only_one or relation.number
            )
        case rel.Over():
            numbers = [column for column, measure in relation.measures if measure.parameter == "row_number"]
            return below + [frozenset([*relation.keys, number]) for number in numbers]
        case rel.Top() | rel.Sessions():
            return below
        case rel.Join():
            return _of_join(relation)
    return []


def _of_join(join: rel.Join) -> Keys:
    left, right, pairs = unique_keys(join.left), unique_keys(join.right), equalities(join)
    if join.kind == "full":
        return []
    if not join.gives_pairs or join.is_asof:
        return left
    keys = [one | other for one in left for other in right]
    if is_unique_on(join.right, (other for _, other in pairs)):
        keys += left
    if join.kind == "left":
        return keys
    if is_unique_on(join.left, (one for one, _ in pairs)):
        keys += right
    return _with_equals(keys, [*pairs, *(pair[::-1] for pair in pairs)])


def _with_equals(keys: Keys, pairs: list[tuple[Expr, Expr]]) -> Keys:
    """Also those in which the second of a pair stands for the first."""
    for one, other in pairs:
        if isinstance(other, Column):
            keys = [*keys, *(key - {one} | {other} for key in keys[: _MOST_KEYS * 4] if one in key)]
    return keys
