"""What the slots tell each other about their sources, on the clock topic.

These are facts about the input, true whether or not the teller goes on to commit. So they travel outside
transactions, and a silent app costs none.
"""

from collections import deque
from typing import Final

from msgspec import Struct

from headrace.rows import NEVER
from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.order import BEFORE_ALL, Place

_OWNER_FRESH_MS: Final = 5000


class Mark(Struct, frozen=True):
    slot: int
    # The last place among the records that the slot has read.
    top: Place
    # The last wall time at which the broker confirmed that the slot had read everything.
    idle_ms: int
    # Each of its partitions has shown its first event, or that it has none. And the earliest of them.
    surveyed: bool
    first_ms: int | None
    # The first event time at which it has a timer to fire or a row to let go.
    wake_ms: int = NEVER


class Marks(Struct, frozen=True):
    worker: str
    marks: list[Mark]


MARKS_FORMAT: Final = Format("clock record", 1, Marks)


class Sightings:
    """The last place read, now and as of a while ago."""

    def __init__(self, wait_ms: int) -> None:
        self.top = self._waited = BEFORE_ALL
        self._wait_ms = wait_ms
        self._recent: deque[tuple[int, Place]] = deque()

    def see(self, top: Place, now_ms: int) -> None:
        if top > self.top:
            self.top = top
            if self._recent and self._recent[-1][0] == now_ms:
                self._recent.pop()
            self._recent.append((now_ms, top))
            # Nobody else asks while the worker has no slot, or the broker does not tell the ends.
            self.waited_for(now_ms)

    def waited_for(self, now_ms: int) -> Place:
        """An input that is still empty at this time has nothing before the place returned."""
        while self._recent and self._recent[0][0] + self._wait_ms <= now_ms:
            self._waited = self._recent.popleft()[1]
        return self._waited


class Peers:
    """The latest mark of every slot, this worker's too."""

    def __init__(self, slot_count: int, wait_ms: int) -> None:
        self.sightings = Sightings(wait_ms)
        self.marks: dict[int, Mark] = {}
        self._slot_count = slot_count
        self._owners: dict[int, tuple[str, int]] = {}

    def hear(self, marks: Marks, now_ms: int) -> None:
        for mark in marks.marks:
            if mark.slot < self._slot_count:
                self.marks[mark.slot] = mark
                self._owners[mark.slot] = marks.worker, now_ms
                self.sightings.see(mark.top, now_ms)

    def all_idle_ms(self) -> int:
        """The last wall time at which no source had anything unread."""
        return min(mark.idle_ms for mark in self.marks.values()) if len(self.marks) == self._slot_count else 0

    def wake_ms(self) -> int:
        return min((mark.wake_ms for mark in self.marks.values()), default=NEVER)

    def first_ms(self) -> int | None:
        """The time of the app's first event, once that is known."""
        if sum(mark.surveyed for mark in self.marks.values()) < self._slot_count:
            return None
        return min((mark.first_ms for mark in self.marks.values() if mark.first_ms is not None), default=None)

    def owners(self, now_ms: int) -> dict[int, str]:
        return {slot: worker for slot, (worker, at_ms) in self._owners.items() if now_ms - at_ms < _OWNER_FRESH_MS}
