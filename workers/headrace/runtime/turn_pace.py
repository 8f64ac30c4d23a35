"""How much runs in one turn, where users' Python may take any time over a row."""

from collections.abc import Callable
from typing import Final

from headrace.plan.expressions import Call
from headrace.plan.model import Topology
from headrace.plan.parts import parts_of

# Results are then committed as they come, and a rebalance does not wait for this worker.
_TURN_MS: Final = 1000
# Well within the five minutes after which the group drops a worker that has not polled it.
_LONGEST_TURN_MS: Final = 120_000
_GROWTH: Final = 4
# More than a turn takes anyway.
_MOST_AT_ONCE: Final = 100_000


class TurnPace:
    """The limits of one stage, or of the reads where all that is read runs at once.

    They begin at one and follow the time that work has taken. So work that failed for taking too long is done again in
    smaller parts.
    """

    def __init__(self, clock_ms: Callable[[], int], ceiling: int) -> None:
        self._clock_ms, self._ceiling = clock_ms, ceiling
        self.most_chunks = self._most_timers = 1
        self._began_ms = self._spent_ms = 0
        # What a run takes however little it has to do, such as a service's latency.
        self._overhead_ms = 0

    def begin_turn(self) -> None:
        self._spent_ms = 0

    def begin_run(self) -> tuple[int, int]:
        """The most chunks and timers to run. Once the turn's time is spent, the other slots wait for the next."""
        self._began_ms = self._clock_ms()
        return (0, 1) if self._spent_ms >= _TURN_MS else (self.most_chunks, self._most_timers)

    def end_run(self, chunk_count: int, *, has_more_timers: bool = False) -> None:
        duration_ms, spent_ms = max(0, self._clock_ms() - self._began_ms), self._spent_ms
        self._spent_ms += duration_ms
        if spent_ms >= _TURN_MS:
            return
        if done := max(chunk_count, self._most_timers * has_more_timers):
            self._overhead_ms = duration_ms if done == 1 else min(self._overhead_ms, duration_ms)
        # Fewer rows would not shorten a run that is mostly overhead, as when calls overlap or take a batch.
        headroom = min(max(_TURN_MS, 2 * self._overhead_ms), _LONGEST_TURN_MS) / max(duration_ms, 1)
        if chunk_count and (headroom < 1 or chunk_count >= self.most_chunks):
            self.most_chunks = self._scaled(min(chunk_count, self.most_chunks), headroom)
        if has_more_timers or (headroom < 1 and not chunk_count):
            self._most_timers = self._scaled(self._most_timers, headroom)

    def _scaled(self, limit: int, headroom: float) -> int:
        return max(1, min(int(limit * min(headroom, _GROWTH)), self._ceiling))


def pace_ceiling(topology: Topology) -> int | None:
    """The most chunks for a turn, even if every `async` call runs into its time-out. None if no Python is called."""
    if not (calls := list(filter(_is_python_call, parts_of(topology)))):
        return None
    row_ms = sum(call.longest_row_ms for call in calls if isinstance(call, Call))
    return min(int(_LONGEST_TURN_MS / row_ms), _MOST_AT_ONCE) if row_ms else _MOST_AT_ONCE


def _is_python_call(part: object) -> bool:
    """Of a function, a stream function or an aggregator."""
    return bool(getattr(part, "module_digest", "") or (isinstance(part, Call) and part.body))
