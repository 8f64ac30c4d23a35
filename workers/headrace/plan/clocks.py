"""Whether a timestamp is an instant or what a clock shows. No type says so, and `AT TIME ZONE` goes by it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from headrace.plan.expressions import Call, Clock, Column, Constant, Expr, Type, children

Value = TypeVar("Value", bound=Expr)


def on_clock(value: Value, clock: Clock | None) -> Value:
    return replace(value, clock=clock) if clock and holds_timestamps(value.type) else value


def holds_timestamps(type: Type) -> bool:
    if type.kind in ("array", "map"):
        return holds_timestamps(type.element)
    return type is Type.TIMESTAMP or any(holds_timestamps(own) for _, own in type.members)


def common_clock(clocks: Iterable[Clock]) -> Clock:
    """Among other times, one instant makes the result an instant, as in SQL."""
    return max(clocks, default=Clock.UNSTATED)


def clock_of(value: Expr, of_column: Callable[[Column], Clock] = lambda _: Clock.UNSTATED) -> Clock:
    if isinstance(value, Constant) and value.value is None:
        return Clock.ANY
    if value.type is Type.DATE:
        return Clock.WALL
    if not holds_timestamps(value.type):
        return Clock.UNSTATED
    if value.clock:
        return value.clock
    if isinstance(value, Column):
        return of_column(value)
    name = value.name if isinstance(value, Call) else ""
    if name in ("now", "to_timestamp"):
        return Clock.INSTANT
    if name == "make_timestamp":
        return Clock.WALL
    parts = list(children(value))
    if name in ("strptime", "try_strptime"):
        pattern = parts[1].value if isinstance(parts[1], Constant) else ""
        return Clock.INSTANT if "%z" in str(pattern).replace("%%", "") else Clock.WALL
    times = [part for part in parts if holds_timestamps(part.type) or (part.type is Type.DATE and name != "struct")]
    clocks = [clock_of(time, of_column) for time in times]
    if name == "struct" and len(set(clocks) - {Clock.ANY}) > 1:
        return Clock.MIXED
    # A bucket's origin only places its edges.
    return common_clock(clocks[:1] if name in ("time_bucket", "date_bin") else clocks)
