"""Which rows a query's aggregates cover, and how they leave."""

from itertools import takewhile
from typing import Literal

from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.expressions import Call, Constant, Expr, Timestamp, walk
from headrace.plan.model import Filter, Input, Selector, Topology, WindowCall
from headrace.plan.periods import written_period

Order = Literal["arrival", "time", "newest first"]
Eviction = Literal["by rank", "by condition"]

# The aggregators that take any finite value, and to which rows with equal values are all the same.
UNORDERED = frozenset(
    [
        "count",
        "sum",
        "avg",
        "stdDev",
        "min",
        "max",
        "minForever",
        "maxForever",
        "distinctCount",
        "frequency",
        "and",
        "or",
        "math:percentile",
    ]
)
# The place of the argument that makes a batch window pass its rows at once.
_STREAM_FLAGS = {"lengthBatch": (1,), "timeBatch": (1, 2), "expressionBatch": (2,)}
_EVICTIONS: dict[str, Eviction] = {"sort": "by rank", "expression": "by condition"}
# These give a row out in the call that stores it, and as the very object that they store.
_MARKABLE = ("length", "time", "timeLength", "externalTime", "unique:ever", "unique:time", "unique:length")


def window_of(topology: Topology, input: Input) -> WindowCall | None:
    """Its own, or that of the named window that it reads."""
    named = topology.windows.get(input.name)
    return named.window if named else input.window


def gives_batches(window: WindowCall | None) -> bool:
    """Whether each chunk that it gives is a closed batch."""
    if window is None or not (window.bound.resets or window.name in ("cron", "expressionBatch")):
        return False
    flags = [window.arguments[at] for at in _STREAM_FLAGS.get(window.name, ()) if at < len(window.arguments)]
    return window.name != "length" and not any(isinstance(flag, Constant) and flag.value is True for flag in flags)


def holds_rows_back(window: WindowCall) -> bool:
    return window.name == "delay" or (gives_batches(window) and window.name != "batch")


def rows_leave(topology: Topology, input: Input, wants_expired: bool) -> bool:
    """Whether they leave one by one, rather than never or by a RESET."""
    window, named = window_of(topology, input), topology.windows.get(input.name)
    if window is None or window.name in ("delay", "unique:first"):
        return False
    return named.outputs != "current" if named else wants_expired or not window.bound.resets


def is_markable(window: WindowCall) -> bool:
    holds_nothing = window.name in ("length", "timeLength") and getattr(window.arguments[-1], "value", None) == 0
    return window.name in _MARKABLE and not holds_nothing


def eviction(window: WindowCall | None) -> Eviction | None:
    """How it chooses the rows to push out, if one may be the very row that is coming in."""
    return _EVICTIONS.get(window.name) if window else None


def holds_only_unseen_rows(window: WindowCall | None) -> bool:
    """Whether a row has left it by the time that the row is given out."""
    return window is not None and window.name == "delay"


def leaving_order(window: WindowCall | None) -> Order:
    """Among rows with equal fields."""
    if window and window.name == "sort":
        return "newest first"
    return "time" if window and window.name in ("time", "timeLength", "session") else "arrival"


def tumbling_period(window: WindowCall | None) -> tuple[int, int | str] | None:
    """The length of a tumbling time window's periods, and their zone or the first instant at which one begins."""
    period = written_period(window)
    return (period.length_ms, period.start) if period and not period.streams else None


def is_steady(expr: Expr) -> bool:
    """Whether a row gives the same value when it leaves as when it came. A user's module may be edited meanwhile."""
    may_differ = (isinstance(part, Timestamp) or (isinstance(part, Call) and part.module_digest) for part in walk(expr))
    return is_repeatable(expr) and not any(may_differ)


def only_resets(window: WindowCall) -> bool:
    """Whether the aggregators keep the lean state that serves where no row leaves. This is a stored format."""
    return window.name in ("batch", "lengthBatch", "timeBatch", "externalTimeBatch")


def needs_ledger(input: Input, selector: Selector, apart_by: Expr | None, wants_expired: bool) -> bool:
    """Whether a row that leaves can't be relied on to give again what it gave when it came.

    This is a stored format: it may depend only on what a state name depends on.
    """
    after = list(takewhile(lambda handler: not isinstance(handler, WindowCall), reversed(input.handlers)))
    given = [expr for one in after for expr in ([one.condition] if isinstance(one, Filter) else one.arguments)]
    if not selector.aggregates:
        return wants_expired and not all(map(is_steady, given))
    given += () if selector.group_by == (apart_by,) else selector.group_by
    given += (argument for call in selector.aggregates for argument in call.arguments)
    return not (
        input.window
        and is_markable(input.window)
        and all(isinstance(handler, Filter) for handler in after)
        and all(map(is_steady, given))
        and all(call.name in UNORDERED for call in selector.aggregates)
    )
