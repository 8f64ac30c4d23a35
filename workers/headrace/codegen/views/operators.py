"""Chooses and builds what runs each operator of a view."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from headrace.codegen.views.context import ViewContext
from headrace.codegen.views.feeds import FeedWriter
from headrace.codegen.views.grouping import GroupingWriter
from headrace.codegen.views.joins import SIDES, JoinWriter
from headrace.codegen.views.totals import TotalsWriter
from headrace.operators.structures.sorted import PAGE_ITEMS
from headrace.operators.views.changes import Deadlines, State, ViewOperator
from headrace.operators.views.dataflow import Concatenation, FirstRow
from headrace.operators.views.groups import ExpiringGroups, Groups
from headrace.operators.views.joins import AsOfJoin, ThresholdJoin
from headrace.operators.views.over import WindowFunctions
from headrace.operators.views.recall import Results
from headrace.operators.views.sessions import SessionWindows
from headrace.operators.views.sides import Ordered
from headrace.operators.views.top import Best, Limit, OrderOf, RankedTop, ShortTop
from headrace.plan.expressions import Column, Type
from headrace.plan.views import circuit
from headrace.plan.views.parts import MergedAggregate


def build_operator(context: ViewContext, state: State, plan: circuit.Operator) -> ViewOperator:
    def deadlines(horizon: circuit.Horizon | None, own: State = state) -> Deadlines | None:
        return Deadlines(own, horizon, len(plan.feeds[0].key)) if horizon else None

    match plan:
        case circuit.OneRow():
            return FirstRow(state)
        case circuit.Union():
            return Concatenation()
        case circuit.Recall(feeds=(feed,)):
            return Results(state, _computer(context, plan), len(feed.key), deadlines(plan.horizon))
        case circuit.Join():
            return JoinWriter(context, state, plan).write()
        case circuit.Threshold():
            return ThresholdJoin(state, plan.operator)
        case circuit.AsOf():
            parts = zip(map(state.part, SIDES), plan.horizons, strict=True)
            left, right = (Ordered(own, deadlines(horizon, own), 0) for own, horizon in parts)
            return AsOfJoin(
                left, right, plan.is_strict, (None,) * len(plan.feeds[1].row) if plan.keeps_unmatched else None
            )
        case circuit.Top():
            return _top_kind(plan)(state, plan, _order_of(context, plan), deadlines(plan.horizon))
        case circuit.Over():
            return WindowFunctions(state, plan, _order_of(context, plan), deadlines(plan.horizon))
    assert isinstance(plan, circuit.Sessions)
    if plan.measures is None:
        return SessionWindows(state, plan, None, deadlines(plan.horizon))
    writer = TotalsWriter(
        context, state.part("totals"), plan.feeds[0], plan.measures, adds_only=plan.in_order, is_final=plan.final
    )
    return SessionWindows(state, plan, writer.write(None, key="key[0]"), deadlines(plan.horizon))


def build_groups(context: ViewContext, state: State, plan: circuit.Aggregate, source: GroupingWriter) -> Groups:
    """It runs its own feed."""
    [feed], is_final, merges = plan.feeds, plan.final and plan.horizon is not None, type(plan) is MergedAggregate
    writer = TotalsWriter(
        context, state, feed, plan.measures, adds_only=feed.adds_only, is_final=is_final, merges=merges
    )
    if plan.horizon is None:
        return Groups(writer.write(source), is_global=not feed.key)
    return ExpiringGroups(writer.write(source), is_final, plan.horizon, len(feed.key))


def _computer(context: ViewContext, plan: circuit.Recall) -> Callable[[list[Any]], list[Any]]:
    """As `Results` takes it."""
    *types, type = plan.types
    number, result = Column(0, len(types), type=Type.LONG), Column(0, len(types) + 1, type=type)
    feed = circuit.Feed(0, (circuit.Compute(plan.value),), (), (number, result), False)
    unnumbered = replace(context, fail=lambda error, row, *rest: context.fail(error, row[:-1], *rest))
    return FeedWriter(unnumbered, feed, circuit.Operator((), (*types, Type.LONG))).write("changes")


def _top_kind(plan: circuit.Top) -> type[Best | ShortTop | Limit | RankedTop]:
    if plan.ranking != "row_number":
        return RankedTop
    if plan.feeds[0].adds_only and plan.limit <= PAGE_ITEMS:
        return Best if (plan.offset, plan.limit) == (0, 1) else ShortTop
    return RankedTop if plan.numbered or plan.offset else Limit


def _order_of(context: ViewContext, plan: circuit.Top | circuit.Over) -> OrderOf:
    names = [f"row[{at}]" for at in range(len(plan.feeds[0].row))]
    with context.function("order", "row") as (code, name):
        code.line(f"return [{', '.join(context.order(plan.order, names))}]")
    order_of: OrderOf = context.linked(name)
    return order_of
