"""The rate of a counter, however seldom it moves."""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, NamedTuple, Self

_SPAN_MS: Final = 10_000
# A slow counter's rate is taken over this many of its steps, however long ago they were.
_LEAST_STEPS: Final = 3
# A counter has stopped once it is silent for this many of its longest pauses, and this many rows are overdue.
_STOPPED_PAUSES: Final = 3
_STOPPED_ROWS: Final = 20
_KEPT_STEPS: Final = 16


@dataclass(frozen=True)
class Rate:
    per_s: float = 0.0
    # When it last moved, or 0.
    last_ms: int = 0

    def __add__(self, other: Self) -> "Rate":
        return Rate(self.per_s + other.per_s, max(self.last_ms, other.last_ms))


class _Step(NamedTuple):
    at_ms: int
    total: int


class RateMeter:
    """`note` it about once a second."""

    def __init__(self, start_ms: int, total: int = 0) -> None:
        self._start = _Step(start_ms, total)
        self._steps: deque[_Step] = deque(maxlen=_KEPT_STEPS)

    def note(self, now_ms: int, total: int) -> None:
        if total != (self._steps[-1] if self._steps else self._start).total:
            self._steps.append(_Step(now_ms, total))

    def rate(self, now_ms: int) -> Rate:
        if not self._steps:
            return Rate()
        # The wait for the first row says little, and counts only while there is no other step.
        steps = list(self._steps) if len(self._steps) > 1 else [self._start, *self._steps]
        last = steps[-1]
        span = max([one for one in steps if one.at_ms >= last.at_ms - _SPAN_MS], steps[-_LEAST_STEPS - 1 :], key=len)
        rows, length_ms = last.total - span[0].total, max(1, last.at_ms - span[0].at_ms)
        pause_ms = max(later.at_ms - earlier.at_ms for earlier, later in pairwise(span))
        silent_ms = now_ms - last.at_ms
        if silent_ms > _STOPPED_PAUSES * pause_ms and rows * silent_ms > _STOPPED_ROWS * length_ms:
            return Rate(0.0, last.at_ms)
        return Rate(1000 * rows / (length_ms + max(0, silent_ms - pause_ms)), last.at_ms)
