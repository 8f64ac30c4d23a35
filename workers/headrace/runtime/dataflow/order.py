"""The one order in which every task meets its chunks, whichever way they came.

A place in it is (time, lane, offset). A lane is a timer's rank or, above all ranks, a source's partition. What a
record or timer causes downstream keeps its place, and is ordered within it by a path: a number for each stage passed.
"""

from typing import Final, NamedTuple

from headrace.rows import AFTER_TIMERS, NEVER

Place = tuple[int, int, int]
Path = tuple[int, ...]

BEFORE_ALL: Final[Place] = (-1, 0, 0)
AFTER_ALL: Final[Place] = (NEVER, 0, 0)
# The rows that a preloaded table starts with come before every event.
PRELOAD_MS: Final = 0

_PARTITIONS: Final = 2**20


class RecordId(NamedTuple):
    """A record of a source."""

    lane: int
    offset: int


def lane_of(source_number: int, partition: int) -> int:
    return AFTER_TIMERS + 1 + source_number * _PARTITIONS + partition


def source_of(lane: int) -> tuple[int, int]:
    """The source's number and the partition."""
    return divmod(lane - AFTER_TIMERS - 1, _PARTITIONS)


def after_timers(time_ms: int) -> Place:
    """Past the timers of this instant, and before its records."""
    return time_ms, AFTER_TIMERS, 0
