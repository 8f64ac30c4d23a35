"""Where a selector can fail a row. One that computes only a chunk's last row must still try these for every row."""

from collections.abc import Collection, Iterator

from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.expressions import AggregateValue, Choice, Constant, Expr, Logical, can_raise, children, walk
from headrace.plan.model import Selector
from headrace.plan.physical.conditions import rewrite


class Risks:
    def __init__(self, selector: Selector, prepared: Collection[Expr]) -> None:
        """`prepared` are computed for every row anyway."""
        selected = (*selector.values, *selector.sort_values)
        parts = dict.fromkeys(part for value in selected for part in _risky_parts(value) if part not in prepared)
        # The parts that every row evaluates, and that need no aggregate.
        self.certain = [part for part in parts if not _needs_aggregate(part)]
        # The choices by an aggregate that have such a part in a branch.
        self.conditional = [part for part in parts if _needs_aggregate(part)]
        self.of_rows = bool(parts)
        self.in_result = can_raise(*selected, selector.having)
        self.anywhere = self.in_result or can_raise(*selector.group_by, selector.where)

        def as_known(part: Expr) -> Expr | None:
            return Constant(None, type=part.type) if part in prepared or part in self.certain else None

        # A running aggregate's every result has to be computed, to be tested or to see whether it fails.
        self.needs_each_result = bool(selector.having) or can_raise(*(rewrite(each, as_known) for each in selected))


def _needs_aggregate(expr: Expr) -> bool:
    return any(isinstance(part, AggregateValue) for part in walk(expr))


def _risky_parts(expr: Expr) -> Iterator[Expr]:
    if not _needs_aggregate(expr):
        if can_raise(expr) and is_repeatable(expr):
            yield expr
        return
    inner = [part for child in children(expr) for part in _risky_parts(child)]
    yield from [expr] if inner and isinstance(expr, Choice | Logical) else inner
