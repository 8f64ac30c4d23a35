"""The periods of tumbling time windows, and those by which a join of two pairs its rows."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.plan.expressions import Constant, Type
from headrace.plan.model import WindowCall

TUMBLING = frozenset({"timeBatch", "unique:timeBatch", "unique:firstTimeBatch"})


class Period(NamedTuple):
    length_ms: int
    # Their zone, or the first instant since the epoch at which one begins.
    start: int | str
    # The window passes its rows at once.
    streams: bool = False

    def divides(self, other: "Period") -> bool:
        """Whether each of these lies within one of the other's."""
        start = other.start if isinstance(other.start, str) else other.start % self.length_ms
        return other.length_ms % self.length_ms == 0 and start == self.start


def written_period(window: WindowCall | None) -> Period | None:
    if window is None or window.name not in TUMBLING:
        return None
    timing = [one for one in window.arguments[window.name != "timeBatch" :] if isinstance(one, Constant)]
    length_ms, start, *_ = *(one.value for one in timing if one.type is not Type.BOOL), 0
    start = start if isinstance(start, str) else start % length_ms
    return Period(length_ms, start, any(one.value is True for one in timing))


def joined_period(windows: Sequence[WindowCall | None]) -> Period | None:
    """The longer of a join's two periods. None if a side has none, or if both stream and so hold the present rows."""
    left, right = map(written_period, windows)
    if left is None or right is None or (left.streams and right.streams):
        return None
    return (left if left.length_ms >= right.length_ms else right)._replace(streams=False)
