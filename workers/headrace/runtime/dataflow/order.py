"""The one order in which every task meets its chunks, whichever way they came.

A place in it is (time, lane, offset). A lane is a timer's rank or, above all ranks, a source's partition. What a
record or timer causes downstream keeps its place, and is ordered within it by a path: a number for each stage passed.
"""

from typing import Any, Final

from headrace.rows import AFTER_TIMERS, NEVER

Place = tuple[int, int, int]

# Time, lane, offset, path, port, key and payload. A plain tuple, so that sorting and packing run in C.
Item = tuple[int, int, int, tuple[Any, ...], int, Any, tuple[Any, ...]]

BEFORE_ALL: Final[Place] = (-1, 0, 0)
AFTER_ALL: Final[Place] = (NEVER, 0, 0)
# The rows that a preloaded table starts with come before every event.
PRELOAD_MS: Final = 0

# A port is an inlet's number times KINDS, plus what the payload is: a row, or a tuple of rows.
ROW: Final = 0
CHUNK: Final = 1
KINDS: Final = 2

_PARTITIONS: Final = 2**20


def lane_of(source_number: int, partition: int) -> int:
    return AFTER_TIMERS + 1 + source_number * _PARTITIONS + partition


def source_of(lane: int) -> tuple[int, int]:
    """The source's number and the partition."""
    return divmod(lane - AFTER_TIMERS - 1, _PARTITIONS)


def after_timers(time_ms: int) -> Place:
    """Past the timers of this instant, and before its records."""
    return time_ms, AFTER_TIMERS, 0


def just_after(place: Place) -> Place:
    """Compares above every item at `place`, and below the items after it."""
    return place[0], place[1], place[2] + 1


def rows_of(item: Item) -> tuple[Any, ...]:
    return (item[6],) if item[4] % KINDS == ROW else item[6]


def moved_to(item: Item, time_ms: int) -> Item:
    """A late item, as of the present time. Its path remembers the record."""
    _, lane, offset, path, port, key, _ = item
    rows = tuple((*row[:-1], time_ms) for row in rows_of(item))
    return time_ms, AFTER_TIMERS, 0, (lane, offset, *path), port, key, rows[0] if port % KINDS == ROW else rows


def origin_of(item: Item) -> tuple[int, int] | None:
    """The lane and offset of the record that caused this item; None if a timer did."""
    if item[1] == AFTER_TIMERS:
        return item[3][0], item[3][1]
    return (item[1], item[2]) if item[1] > AFTER_TIMERS else None
