"""Makes the two tumbling time windows of a join close together, so that neither meets the other's last batch."""

from dataclasses import replace

from headrace.errors import ProgramError
from headrace.plan import model
from headrace.plan.check.context import Context
from headrace.plan.expressions import Constant, Type
from headrace.plan.periods import Period, joined_period, written_period


def align_periods(context: Context, join: model.Join) -> model.Join:
    period = joined_period([_window(context, side) for side in join.sides])
    if period is None:
        return join
    left, right = (_aligned(context, side, period) for side in join.sides)
    return replace(join, sides=(left, right))


def _window(context: Context, side: model.Input) -> model.WindowCall | None:
    named = context.find(side.name)
    return named.window if isinstance(named, model.NamedWindow) else side.window


def _aligned(context: Context, side: model.Input, period: Period) -> model.Input:
    own, window = written_period(_window(context, side)), side.window
    assert own
    if own == period:
        return side
    if not own.divides(period):
        raise ProgramError(
            f"the periods of `{side.name}` straddle those of the other side, so no two batches cover the same time",
            "give both windows the same period and start, or make one a sliding window",
            side.span,
        )
    if window is None or window.name != "timeBatch":
        raise ProgramError(
            f"this join pairs the rows of each {period.length_ms:,} ms, and `{side.name}` gives its rows out sooner",
            "give both windows the same arguments, or join a stream with a `TUMBLING_TIME` window of its own",
            side.span,
        )
    start = Constant(period.start, type=Type.STRING if isinstance(period.start, str) else Type.LONG)
    timing = [Constant(period.length_ms, type=Type.LONG), start]
    # The arguments stay as they were written, since the name of the query's state depends on them.
    widened = replace(window, bound=context.catalog.windows["timeBatch"].bind(timing))
    return replace(side, handlers=tuple(widened if one is window else one for one in side.handlers))
