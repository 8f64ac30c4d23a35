"""What the slots tell each other about their sources, on the clock topic.

These are facts about the input, true whether or not the teller goes on to commit. So they travel outside
transactions, and a silent app costs none.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Container, Mapping
from operator import itemgetter
from typing import Final, NamedTuple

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
    # Its records with a null key up to this place are in the detour, before its heartbeat's `detour_ends`.
    routed_through: Place = AFTER_ALL


class Slowest(NamedTuple):
    """Of some senders into a shuffle."""

    frontier: Place
    slot: int


class Heartbeat(Struct, frozen=True):
    worker: str
    reports: list[SlotReport] = field(name="marks")
    # By shuffle topic. It may not be committed yet, and only serves to hold other senders back.
    slowest: dict[str, Slowest] = field(default_factory=dict)
    # By slot: all that the worker has committed to the detour lies before these offsets.
    detour_ends: tuple[int, ...] = ()
    # Whether it has sent records on the detour and not yet committed them.
    is_detouring: bool = False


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

    def halfway(self, now_ms: int) -> Place:
        """What `delayed` will give once half the delay has passed."""
        due = bisect_right(self._recent, now_ms - self._delay_ms // 2, key=itemgetter(0))
        return self._recent[due - 1][1] if due else self._delayed


class Summary(NamedTuple):
    """Of all slots' reports. Each slot asks on every turn, so it is worked out once for them all."""

    # The last wall time at which no source had anything unread.
    all_idle_ms: int
    wake_ms: int
    look_ahead_ms: int
    # The time of the app's first event, once that is known.
    first_ms: int | None
    # None until every slot has been heard.
    routed_through: Place | None
    is_detouring: bool


class _Heard(NamedTuple):
    heartbeat: Heartbeat
    at_ms: int


class Peers:
    """The latest report of every slot, this worker's too."""

    def __init__(self, slot_count: int, delay_ms: int) -> None:
        self.places = RecentPlaces(delay_ms)
        # By slot: where its partition of the detour is known to have ended.
        self.detour_ends = [0] * slot_count
        self._reports: dict[int, SlotReport] = {}
        self._heard: dict[int, _Heard] = {}
        self._slot_count = slot_count
        self._summary: Summary | None = None

    @property
    def summary(self) -> Summary:
        self._summary = self._summary or self._summarised(self._reports.values())
        return self._summary

    def hear(self, heartbeat: Heartbeat, now_ms: int) -> None:
        reports = {report.slot: report for report in heartbeat.reports if report.slot < self._slot_count}
        self._reports |= reports
        self._heard |= dict.fromkeys(reports, _Heard(heartbeat, now_ms))
        self.places.note(max([report.latest for report in reports.values()], default=BEFORE_ALL), now_ms)
        if len(heartbeat.detour_ends) == self._slot_count:
            self.detour_ends = list(map(max, self.detour_ends, heartbeat.detour_ends))
        self._summary = None

    def slowest_with(self, slot: int, topic: str) -> Slowest:
        """The slowest sender into this shuffle on the worker that has this slot."""
        told: Mapping[str, Slowest] = self._heard[slot].heartbeat.slowest if slot in self._heard else {}
        return told.get(topic) or Slowest(BEFORE_ALL, slot)

    def routed_through_without(self, slots: Container[int]) -> Place:
        """The least `routed_through` of all other slots."""
        others = [self._reports.get(slot) for slot in range(self._slot_count) if slot not in slots]
        return min([one.routed_through if one else BEFORE_ALL for one in others], default=AFTER_ALL)

    def owners(self, now_ms: int) -> dict[int, str]:
        heard = self._heard.items()
        return {slot: heartbeat.worker for slot, (heartbeat, at_ms) in heard if now_ms - at_ms < _OWNER_FRESH_MS}

    def _summarised(self, reports: Collection[SlotReport]) -> Summary:
        is_whole = len(reports) == self._slot_count
        is_surveyed = is_whole and all(one.surveyed for one in reports)
        return Summary(
            all_idle_ms=min([one.idle_ms for one in reports]) if is_whole else 0,
            wake_ms=min([one.wake_ms for one in reports], default=NEVER),
            look_ahead_ms=min([one.look_ahead_ms for one in reports], default=NEVER),
            first_ms=first_event_ms([one.first_ms for one in reports]) if is_surveyed else None,
            routed_through=min([one.routed_through for one in reports]) if is_whole else None,
            is_detouring=any(one.heartbeat.is_detouring for one in self._heard.values()),
        )
