"""Code for aggregates that are never stored, computed at once from the lists of their arguments' values."""

from collections.abc import Callable, Sequence

from headrace.codegen.context import StageContext
from headrace.plan.expressions import AggregateValue, Expr
from headrace.plan.model import AggregateCall


def aggregates_of_columns(
    context: StageContext, owner: str, calls: Sequence[AggregateCall], size: str, column: Callable[[Expr], str]
) -> dict[Expr, str]:
    """Text for each aggregate. `size` is that for the number of rows, and `column` gives that for a list."""
    texts: dict[Expr, str] = {}
    for number, call in enumerate(calls):
        text = size
        if call.arguments:
            aggregator = call.bound.build(context.bind_operator(owner, f"aggregate{number}", removes=False).context)
            arguments = [column(call.arguments[0]), *map(context.expressions.value, call.arguments[1:])]
            text = f"{context.module.bind(aggregator.over, 'over')}(key, {', '.join(arguments)})"
        texts[AggregateValue(number, type=call.bound.returns)] = text
    return texts
