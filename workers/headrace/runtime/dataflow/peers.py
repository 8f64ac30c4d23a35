"""What the slots tell each other about their sources, on the clock topic.

These are facts about the input, true whether or not the teller goes on to commit. So they travel outside
transactions, and a silent app costs none.
"""

from collections import deque
from typing import Final

from msgspec import Struct, field

from headrace.rows import NEVER
from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, Place
from headrace.runtime.time_rules import first_event_ms

_OWNER_FRESH_MS: Final = 5000


class SlotReport(Struct, frozen=True):
    slot: int
    # The last place among the events that the slot has read and whose time has come.
    latest: Place = field(name="top")
    # The last wall time at which the broker confirmed that the slot had read everything.
    idle_ms: int
    # Whether each of its partitions has shown its first event, or that it has none; and the earliest of those events.
    surveyed: bool
    first_ms: int | None
    # The first event time at which it has a timer to fire or a row to release.
    wake_ms: int = NEVER
    # The time of the earliest event in its partitions' look-ahead.
    look_ahead_ms: int = NEVER
    # Its records with a null key up to this place are in the detour, before these offsets of each slot's partition.
    routed_through: Place = AFTER_ALL
    detour_ends: tuple[int, ...] = ()
    # The time of the earliest event that its worker has sent on the detour and not yet committed.
    detouring_ms: int = NEVER


class Heartbeat(Struct, frozen=True):
    worker: str
    reports: list[SlotReport] = field(name="marks")


HEARTBEAT_FORMAT: Final = Format("clock record", 1, Heartbeat)


class RecentPlaces:
    """The last place read, now and as of `delay_ms` ago."""

    def __init__(self, delay_ms: int) -> None:
        self.latest = self._delayed = BEFORE_ALL
        self._delay_ms = delay_ms
        self._recent: deque[tuple[int, Place]] = deque()

    def note(self, latest: Place, now_ms: int) -> None:
        if latest > self.latest:
            self.latest = latest
            if self._recent and self._recent[-1][0] == now_ms:
                self._recent.pop()
            self._recent.append((now_ms, latest))
            # This trims the queue. Nobody else asks while the worker has no slot, or the broker is down.
            self.delayed(now_ms)

    def delayed(self, now_ms: int) -> Place:
        """A partition that is still empty at this time is taken to have nothing before the place returned."""
        while self._recent and self._recent[0][0] + self._delay_ms <= now_ms:
            self._delayed = self._recent.popleft()[1]
        return self._delayed


class Peers:
    """The latest report of every slot, this worker's too."""

    def __init__(self, slot_count: int, delay_ms: int) -> None:
        self.places = RecentPlaces(delay_ms)
        self._reports: dict[int, SlotReport] = {}
        self._slot_count = slot_count
        self._owners: dict[int, tuple[str, int]] = {}

    def hear(self, heartbeat: Heartbeat, now_ms: int) -> None:
        for report in heartbeat.reports:
            if report.slot < self._slot_count:
                self._reports[report.slot] = report
                self._owners[report.slot] = heartbeat.worker, now_ms
                self.places.note(report.latest, now_ms)

    def reports_beside(self, slot: int) -> list[SlotReport] | None:
        """Those of all other slots, once each has been heard."""
        others = [one for one in self._reports.values() if one.slot != slot]
        return others if len(others) == self._slot_count - 1 else None

    def all_idle_ms(self) -> int:
        """The last wall time at which no source had anything unread."""
        return min([one.idle_ms for one in self._reports.values()]) if len(self._reports) == self._slot_count else 0

    def wake_ms(self) -> int:
        return min([one.wake_ms for one in self._reports.values()], default=NEVER)

    def look_ahead_ms(self) -> int:
        return min([one.look_ahead_ms for one in self._reports.values()], default=NEVER)

    def first_ms(self) -> int | None:
        """The time of the app's first event, once that is known."""
        if sum(one.surveyed for one in self._reports.values()) < self._slot_count:
            return None
        return first_event_ms(one.first_ms for one in self._reports.values())

    def owners(self, now_ms: int) -> dict[int, str]:
        return {slot: worker for slot, (worker, at_ms) in self._owners.items() if now_ms - at_ms < _OWNER_FRESH_MS}
