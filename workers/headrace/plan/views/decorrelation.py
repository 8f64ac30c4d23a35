"""Turns a subquery that reads its enclosing row into one side of a join.

Where the conditions that read that row can be lifted out, they become the join's. Otherwise the subquery is run for
each distinct value that it reads, as in Neumann and Kemper's "Unnesting Arbitrary Queries" (2015).
"""

from dataclasses import replace

from headrace.plan.expressions import Column, Expr
from headrace.plan.views import relations as rel
from headrace.plan.views.terms import (
    Variables,
    across,
    all_of,
    equated,
    first_present,
    parts_of,
    same,
    substituted,
    used,
    whole,
    with_children,
)

Lifted = tuple[rel.Relation, list[Expr]]
# A relation that has a column for each outer variable, and which those are.
Pushed = tuple[rel.Relation, dict[Column, Column]]


class Decorrelation:
    def __init__(self, outer: rel.Relation, variables: Variables) -> None:
        self._outer, self._variables = outer, variables
        self._wanted: list[Column] = []

    def apart(self, inner: rel.Relation) -> Lifted:
        """The subquery with no use of the outer row, and the conditions that tie its rows to that."""
        if lifted := self.lifted(inner):
            return lifted
        self._wanted = sorted(inner.free & self._outer.columns, key=lambda column: column.index)
        relation, copies = self._pushed(inner)
        return relation, [same(column, copy) for column, copy in copies.items()]

    def lifted(self, inner: rel.Relation) -> Lifted | None:
        outer = self._outer.columns
        if inner.free.isdisjoint(outer):
            return inner, []
        if isinstance(inner, rel.Filter) and (below := self.lifted(inner.input)):
            parts = parts_of(inner.condition)
            own = all_of(part for part in parts if used(part).isdisjoint(outer))
            return rel.filtered(below[0], own), below[1] + [part for part in parts if used(part) & outer]
        if isinstance(inner, rel.Join):
            return self._lifted_from_join(inner)
        if inner.reads & outer or not isinstance(inner, rel.Unary):
            return None
        if isinstance(inner, rel.Keyed):
            # An aggregate with no key has a row even for an outer row that nothing matches.
            return None if isinstance(inner, rel.Aggregate) and not inner.keys else self.lifted_into_keys(inner)
        below = self.lifted(inner.input)
        return below and (inner.with_inputs(below[0]), below[1])

    def lifted_into_keys(self, inner: rel.Keyed) -> Lifted | None:
        if inner.reads & self._outer.columns or not (below := self.lifted(inner.input)):
            return None
        relation, conditions, keys = below[0], [], list(inner.keys)
        for condition in below[1]:
            if not (pair := across(equated(condition), relation.columns, self._outer.columns)):
                return None
            # A cast could make one outer value equal several of these, so the group is the value as compared.
            relation, (key,) = rel.with_columns(relation, [pair[0]], self._variables)
            keys.append(key)
            conditions.append(with_children(condition, lambda side, own=pair[0], key=key: key if side == own else side))  # type: ignore[misc]
        return replace(inner, input=relation, keys=tuple(dict.fromkeys(keys))), conditions

    def _lifted_from_join(self, join: rel.Join) -> Lifted | None:
        outer = self._outer.columns
        left, right = self.lifted(join.left), self.lifted(join.right)
        if not (left and right) or join.kind == "full":
            return None
        if join.kind != "inner" or join.is_asof:
            return None if right[1] or join.reads & outer else (replace(join, left=left[0]), left[1])
        parts = parts_of(join.condition)
        own = all_of(part for part in parts if used(part).isdisjoint(outer))
        return rel.Join("inner", left[0], right[0], own), left[1] + right[1] + [p for p in parts if used(p) & outer]

    def _domain(self) -> Pushed:
        relation, copies = rel.renamed(self._outer, self._wanted, self._variables)
        return rel.Aggregate(relation, copies), dict(zip(self._wanted, copies, strict=True))

    def _pushed(self, inner: rel.Relation) -> Pushed:
        if inner.free.isdisjoint(self._wanted):
            domain, copies = self._domain()
            return rel.Join("inner", inner, domain), copies
        if isinstance(inner, rel.Join):
            return self._pushed_into_join(inner)
        if isinstance(inner, rel.Union):
            branches = list(map(self._pushed, inner.branches))
            copies = {column: self._variables.new(column.type) for column in self._wanted}
            sources = tuple((*own, *added.values()) for own, (_, added) in zip(inner.sources, branches, strict=True))
            return rel.Union(tuple(b for b, _ in branches), sources, (*inner.outputs, *copies.values())), copies
        assert isinstance(inner, rel.Unary)
        below, copies = self._pushed(inner.input)
        match inner:
            case rel.Filter():
                return rel.Filter(below, substituted(inner.condition, copies)), copies
            case rel.Map():
                return rel.Map(below, tuple((c, substituted(value, copies)) for c, value in inner.values)), copies
            case rel.Unnest():
                return replace(inner, input=below, items=substituted(inner.items, copies)), copies
            case rel.Aggregate(keys=()):
                return self._with_empty_groups(replace(inner, input=below, keys=tuple(copies.values())))
            case rel.Keyed():
                return replace(inner, input=below, keys=(*inner.keys, *copies.values())), copies
        return inner.with_inputs(below), copies

    def _with_empty_groups(self, aggregate: rel.Aggregate) -> Pushed:
        counts = {column: self._variables.new(column.type) for column, m in aggregate.measures if m.function == "count"}
        measures = tuple((counts.get(column, column), measure) for column, measure in aggregate.measures)
        domain, copies = self._domain()
        condition = all_of(map(same, copies.values(), aggregate.keys))
        joined = rel.Join("left", domain, replace(aggregate, measures=measures), condition)
        return rel.Map(joined, tuple((column, first_present(n, whole(0))) for column, n in counts.items())), copies

    def _pushed_into_join(self, join: rel.Join) -> Pushed:
        left, copies = self._pushed(join.left)
        condition = substituted(join.condition, copies)
        if join.kind != "full" and join.right.free.isdisjoint(self._wanted):
            return replace(join, left=left, condition=condition), copies
        right, others = self._pushed(join.right)
        condition = all_of([*map(same, copies.values(), others.values()), condition])
        joined: rel.Relation = replace(join, left=left, right=right, condition=condition)
        if join.kind != "full":
            return joined, copies
        either = map(first_present, copies.values(), others.values())
        joined, columns = rel.with_columns(joined, either, self._variables)
        return joined, dict(zip(self._wanted, columns, strict=True))
