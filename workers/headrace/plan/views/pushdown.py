"""Moves each condition as near its inputs as it can go, and orders inner joins by the conditions between them."""

from dataclasses import replace
from typing import Any

from headrace.plan.expressions import Column, Comparison, Constant, Expr, Not, Type
from headrace.plan.views import relations as rel
from headrace.plan.views.terms import MIRRORED, across, all_of, any_of, equated, parts_of, rejects, substituted, used
from headrace.plan.views.uniqueness import is_unique_on


def pushed_down(relation: rel.Relation, conditions: list[Expr]) -> rel.Relation:
    """The relation's rows for which all the conditions hold. They are tested in this order."""
    match relation:
        case rel.Filter():
            return pushed_down(relation.input, _factored(relation.condition) + conditions)
        case rel.Join():
            return _into_join(relation, conditions)
        case rel.Union():
            renamings = (dict(zip(relation.outputs, own, strict=True)) for own in relation.sources)
            per_branch = ([substituted(part, renaming) for part in conditions] for renaming in renamings)
            return relation.with_inputs(*map(pushed_down, relation.branches, per_branch))
        case rel.Unary():
            passing = set(relation.keys) if isinstance(relation, rel.Keyed) else relation.input.columns
            below, above = _split(conditions, passing) if passing else ([], conditions)
            relation = relation.with_inputs(pushed_down(relation.input, below))
            if isinstance(relation, rel.Over):
                relation, above = _as_top(relation, above)
            return rel.filtered(relation, all_of(above))
    return rel.filtered(relation, all_of(conditions))


def _split(conditions: list[Expr], columns: set[Column]) -> tuple[list[Expr], list[Expr]]:
    """Those that read only these columns, and the others."""
    return [c for c in conditions if used(c) <= columns], [c for c in conditions if not used(c) <= columns]


def _factored(condition: Expr) -> list[Expr]:
    """Its parts, with what all the branches of an `or` share taken out, since that may be a join's key."""
    parts = []
    for part in parts_of(condition):
        first, *others = branches = [parts_of(branch) for branch in parts_of(part, "or")]
        shared = [term for term in first if others and all(term in other for other in others)]
        rests = [[term for term in branch if term not in shared] for branch in branches]
        parts += [*shared, *[any_of(map(all_of, rests))] * all(rests)] if shared else [part]
    return parts


def _as_top(over: rel.Over, conditions: list[Expr]) -> tuple[rel.Relation, list[Expr]]:
    """A ranking with an upper bound need not number the rows beyond it."""
    (number, measure), *others = over.measures
    ranking: Any = measure.parameter if measure.function == "count" else measure.function
    if others or ranking not in ("row_number", "rank", "dense_rank"):
        return over, conditions
    lows, highs, rest = [0], [], []
    for condition in conditions:
        sign, bound = _bound_on(number, condition)
        lows += [bound - (sign != ">")] if sign in (">", ">=", "==") else []
        highs += [bound - (sign == "<")] if sign in ("<", "<=", "==") else []
        rest += [condition] if sign in ("", "!=") else []
    if not highs or min(highs) < 1:
        return over, conditions
    top = rel.Top(over.input, over.keys, ranking, max(lows), min(highs), number, order=over.order, ties=over.ties)
    return top, rest


def _bound_on(number: Column, condition: Expr) -> tuple[str, int]:
    if isinstance(condition, Comparison):
        sign, sides = condition.operator, (condition.left, condition.right)
        for (one, other), seen_as in ((sides, sign), (sides[::-1], MIRRORED[sign])):
            if one == number and isinstance(other, Constant) and other.type in (Type.INT, Type.LONG):
                return (seen_as, other.value) if other.value is not None else ("", 0)
    return "", 0


def _into_join(join: rel.Join, conditions: list[Expr]) -> rel.Relation:
    join = _narrowed(join, conditions := list(conditions))
    if join.mark and join.kind != "mark":
        known = Constant(join.kind == "semi", type=Type.BOOL)
        rest = [substituted(part, {join.mark: known}) for part in conditions]
        return rel.Map(_into_join(replace(join, mark=None), rest), ((join.mark, known),))
    if join.kind == "inner" and not join.is_asof:
        leaves: list[rel.Relation] = []
        return _ordered(leaves, _flattened(join, leaves) + conditions)
    if join.kind == "full":
        whole = join.with_inputs(pushed_down(join.left, []), pushed_down(join.right, []))
        return rel.filtered(whole, all_of(conditions))
    left, above = _split(conditions, join.left.columns)
    right, between = _split(_factored(join.condition), join.right.columns)
    if join.kind == "semi":
        own, between = _split(between, join.left.columns)
        left += own
    joined = replace(join, left=pushed_down(join.left, left), right=pushed_down(join.right, right))
    return rel.filtered(replace(joined, condition=all_of(between)), all_of(above))


def _narrowed(join: rel.Join, conditions: list[Expr]) -> rel.Join:
    """The kind that does not make rows which the conditions would drop."""
    needs_left, needs_right = (any(rejects(part, side.columns) for part in conditions) for side in join.inputs)
    if join.kind == "full" and needs_right and not needs_left:
        return replace(join, kind="left", left=join.right, right=join.left)
    if join.kind == "full" and needs_left:
        join = replace(join, kind="left")
    if join.kind == "left" and needs_right:
        return replace(join, kind="inner")
    if join.mark:
        for kind, test in (("semi", join.mark), ("anti", Not(join.mark, type=Type.BOOL))):
            if test in conditions:
                conditions.remove(test)
                return replace(join, kind=kind)  # type: ignore[arg-type]
    return join


def _flattened(relation: rel.Relation, leaves: list[rel.Relation]) -> list[Expr]:
    """Gathers the inputs of nested inner joins, and gives their conditions."""
    if isinstance(relation, rel.Filter):
        return _flattened(relation.input, leaves) + _factored(relation.condition)
    if isinstance(relation, rel.Join) and relation.kind == "inner" and not relation.is_asof:
        return _flattened(relation.left, leaves) + _flattened(relation.right, leaves) + _factored(relation.condition)
    leaves.append(relation)
    return []


def _ordered(leaves: list[rel.Relation], conditions: list[Expr]) -> rel.Relation:
    """As written, but each next input is the one that is tied most tightly to those before it."""
    waiting = []
    for leaf in leaves:
        own, conditions = _split(conditions, leaf.columns)
        waiting.append(pushed_down(leaf, own + _implied(conditions, leaf.columns)))
    joined = waiting.pop(0)
    while waiting:
        waiting.remove(best := max(waiting, key=lambda leaf: _tie(joined, leaf, conditions)))
        own, conditions = _split(conditions, joined.columns | best.columns)
        joined = rel.Join("inner", joined, best, all_of(own))
    return joined


def _implied(conditions: list[Expr], columns: set[Column]) -> list[Expr]:
    """What an `or` over several inputs asks of one of them in each of its branches."""
    implied = []
    for condition in conditions:
        branches = [_split(parts_of(branch), columns)[0] for branch in parts_of(condition, "or")]
        if len(branches) > 1 and all(branches):
            implied.append(any_of(map(all_of, branches)))
    return implied


def _tie(joined: rel.Relation, leaf: rel.Relation, conditions: list[Expr]) -> tuple[bool, ...]:
    between = [part for part in _split(conditions, joined.columns | leaf.columns)[0] if used(part) & leaf.columns]
    pairs = list(filter(None, (across(equated(part), joined.columns, leaf.columns) for part in between)))
    finds_one = bool(pairs) and is_unique_on(leaf, (own for _, own in pairs))
    return bool(pairs), finds_one, bool(pairs) and is_unique_on(joined, (own for own, _ in pairs)), bool(between)
