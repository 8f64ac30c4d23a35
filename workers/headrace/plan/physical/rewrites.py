"""The rules that look at one pipeline alone. Each gives the rewritten pipeline, or None where it does not apply."""

from collections.abc import Callable
from dataclasses import replace
from typing import Final

from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.expressions import Constant, Expr, Type
from headrace.plan.model import Input, Query
from headrace.plan.physical import coverage
from headrace.plan.physical import operators as op
from headrace.plan.physical.pipelines import Pipeline

LONGEST_SHORT_WINDOW = 64
INLINED_TOTALS: Final = ("count", "sum", "avg")


def inline_aggregates(pipeline: Pipeline) -> Pipeline | None:
    """`count`, `sum` and `avg` are stepped by the generated code itself, as are `min` and `max` where no row leaves."""
    if not (aggregate := pipeline.find(op.Aggregate)):
        return None
    names = (*INLINED_TOTALS, *(() if aggregate.removes else ("min", "max")))
    inlined = frozenset(number for number, call in enumerate(aggregate.calls) if call.name in names)
    return pipeline.swapped(aggregate, replace(aggregate, inlined=inlined)) if inlined else None


def one_group(pipeline: Pipeline) -> Pipeline | None:
    """Where a key has one group, that is the key's entry, with no map around it."""
    aggregate = pipeline.find(op.Aggregate)
    apart_by = pipeline.one(op.Scan).apart_by if _has_one_input(pipeline) else None
    if not aggregate or aggregate.group_by not in ((), (apart_by,)):
        return None
    return pipeline.swapped(aggregate, replace(aggregate, has_one_group=True))


def local_aggregates(pipeline: Pipeline) -> Pipeline | None:
    """All that `batch()` does for current events is to clear the aggregates, so they need never be stored."""
    window, aggregate = _last_window(pipeline), pipeline.find(op.Aggregate)
    if not (window and window.call.name == "batch" and not window.call.arguments):
        return None
    pipeline = pipeline.without(window)
    if not aggregate:
        return pipeline
    return pipeline.swapped(aggregate, op.LocalAggregate(**vars(aggregate)))


def aggregate_by_column(pipeline: Pipeline) -> Pipeline | None:
    """One group that is never stored is computed from the list of each argument's values."""
    aggregate = pipeline.find(op.LocalAggregate)
    if not aggregate or aggregate.group_by or not all(map(is_repeatable, aggregate.expressions)):
        return None
    if not all(isinstance(argument, Constant) for call in aggregate.calls for argument in call.arguments[1:]):
        return None
    return pipeline.swapped(aggregate, replace(aggregate, by_column=True))


def short_window(pipeline: Pipeline) -> Pipeline | None:
    """A short `length` window that only feeds aggregates keeps just the values that they will subtract."""
    window, aggregate = _last_window(pipeline), pipeline.find(op.Aggregate)
    if not (window and window.call.name == "length" and isinstance(length := window.call.arguments[0], Constant)):
        return None
    # A list stands in the place of a row that failed, so no value may be one.
    holds_lists = aggregate and any(expr.type is Type.OBJECT or expr.type.is_nested for expr in aggregate.stepped_by)
    if holds_lists or not 0 < length.value <= LONGEST_SHORT_WINDOW:
        return None
    if ledger := pipeline.find(op.Ledger):
        pipeline = pipeline.without(ledger)
    if not aggregate:
        return pipeline.without(window)
    return pipeline.swapped(window, op.ShortWindow(length.value)).swapped(
        aggregate, replace(aggregate, subtracts=False)
    )


def total_on_arrival(pipeline: Pipeline) -> Pipeline | None:
    """The rows of a `timeBatch` that only feeds aggregates are totalled as they come, so a group stores one row."""
    window, aggregate = _last_window(pipeline), pipeline.find(op.Aggregate)
    if not (window and window.call.name == "timeBatch" and aggregate and aggregate.ttl_ms is None):
        return None
    period = coverage.tumbling_period(window.call)
    # These must give on arrival what they would give at the batch's end.
    is_steady = all(map(is_repeatable, aggregate.expressions))
    if not (period and is_steady) or any(argument.type is Type.BOOL for argument in window.call.arguments):
        return None
    return pipeline.swapped(window, op.PeriodTotals(*period))


def one_row_window(pipeline: Pipeline) -> Pipeline | None:
    """`unique:time` or `unique:ever` on the key that rows are kept apart by holds one row a key, with no map."""

    def rewrite(scan: op.Operator, window: op.Window) -> op.Window | None:
        key = only_row_of(window, scan.apart_by) if isinstance(scan, op.Scan) else None
        return replace(window, only_row_of=key) if key else None

    return _each_window(pipeline, rewrite)


def only_row_of(window: op.Window, apart_by: Expr | None) -> Expr | None:
    keys = {"unique:ever": window.call.arguments, "unique:time": window.call.arguments[:1]}.get(window.call.name)
    return apart_by if keys == (apart_by,) else None


def lazy_expiry(pipeline: Pipeline) -> Pipeline | None:
    """Where nobody sees a row expire, it leaves when its key is next used, and one timer serves a page of rows."""
    if _notices_expiry(pipeline):
        return None

    def rewrite(_: op.Operator, window: op.Window) -> op.Window | None:
        expires = window.call.name in ("time", "timeLength", "unique:time")
        return replace(window, punctual=False) if expires else None

    return _each_window(pipeline, rewrite)


def row_by_row(pipeline: Pipeline) -> Pipeline | None:
    """A single row goes through a sliding window and on, with no list of events built for it."""
    if _notices_expiry(pipeline):
        return None
    if not pipeline.find(op.Join) and (pipeline.find(op.Ledger) or not pipeline.gives_rows_at_once):
        return None

    def rewrite(_: op.Operator, window: op.Window) -> op.Window | None:
        slides = window.call.name in ("length", "time", "timeLength") or window.only_row_of
        return replace(window, takes_one=True) if slides and any(own[-1] is window for own in pipeline.inputs) else None

    return _each_window(pipeline, rewrite)


def _notices_expiry(pipeline: Pipeline) -> bool:
    """An expiring row of a join takes its pairs out of the aggregates at once."""
    return pipeline.wants_expired or bool(pipeline.find(op.Join) and pipeline.find(op.Aggregate))


def _last_window(pipeline: Pipeline) -> op.Window | None:
    """The window at the end of a query's only input, if no expired row of it is wanted."""
    window = pipeline.inputs[0][-1]
    return window if isinstance(window, op.Window) and _has_one_input(pipeline) and not pipeline.wants_expired else None


def _has_one_input(pipeline: Pipeline) -> bool:
    return isinstance(pipeline.node, Query) and isinstance(pipeline.node.input, Input)


def _each_window(pipeline: Pipeline, rewrite: Callable[[op.Operator, op.Window], op.Window | None]) -> Pipeline | None:
    rewritten = pipeline
    for first, *handlers in pipeline.inputs:
        for handler in handlers:
            if isinstance(handler, op.Window) and (window := rewrite(first, handler)):
                rewritten = rewritten.swapped(handler, window)
    return None if rewritten is pipeline else rewritten
