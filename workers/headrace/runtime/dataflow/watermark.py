"""The watermark of one source partition: the place up to which it is taken to have brought all its events."""

from bisect import bisect_right
from collections import deque
from typing import Final, NamedTuple

from headrace.rows import NEVER
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, PRELOAD_MS, Place, after_timers
from headrace.runtime.time_rules import TimeRules

LOOK_AHEAD_RECORDS: Final = 1000


class Others(NamedTuple):
    """How far the other partitions have come, for one that is empty to follow, and how long it is waited for first."""

    watermark: Place
    patience_ms: int
    # The last place that any of them has read, less the lateness: nothing that is written later may lie before it.
    reached: Place = BEFORE_ALL


NO_OTHERS: Final = Others(BEFORE_ALL, 0)


class _Read(NamedTuple):
    earliest_ms: int
    # It leaves the look-ahead once the partition has brought this many records in all, or is empty at this time.
    until_count: int
    until_ms: int


def less_lateness(latest: Place, rules: TimeRules) -> Place:
    if not rules.lateness_ms or latest[0] <= PRELOAD_MS:
        return latest
    return after_timers(latest[0] - rules.lateness_ms)


def before(time_ms: int) -> Place:
    """The last place that releases no event of this time."""
    return AFTER_ALL if time_ms == NEVER else after_timers(time_ms)


class PartitionWatermark:
    """It stays behind the latest event by the lateness, behind the look-ahead, and behind the wall clock."""

    def __init__(self, rules: TimeRules, latest: Place, now_ms: int) -> None:
        # The last place read, even if it lies in the future.
        self.latest = latest
        self._rules = rules
        # An event from a clock that is ahead counts only once its time has come: the last place that was not ahead,
        # and the time of the first that was.
        is_ahead = rules.waits and latest[0] > now_ms
        self._latest_past = BEFORE_ALL if is_ahead else latest
        self._ahead_from_ms = latest[0] if is_ahead else NEVER
        # Only the reads that no later one undercuts, so the first has the earliest event.
        self._look_ahead: deque[_Read] = deque()
        self._count = 0
        # The count at which the look-ahead is full, or 0 while the partition is known to be empty, and where the
        # watermark stood when it began to fill.
        self._full_count, self._before_filling = 0, BEFORE_ALL
        self._followed = BEFORE_ALL
        # When the broker last confirmed that nothing was unread.
        self._empty_ms = 0
        # When it was first and last found empty while others were ahead of it.
        self._behind_from_ms: int | None = None
        self._behind_until_ms = 0

    @property
    def look_ahead_ms(self) -> int:
        """The time of the earliest event in the look-ahead, or NEVER."""
        return self._look_ahead[0].earliest_ms if self._look_ahead else NEVER

    def latest_due(self, now_ms: int) -> Place:
        """The last place read whose time has come."""
        if now_ms < self._ahead_from_ms:
            return self._latest_past
        return max(self._latest_past, min(self.latest, after_timers(now_ms)))

    def unhindered(self, now_ms: int) -> Place:
        """Where it would stand but for the look-ahead and the wall clock."""
        # The wall clock says nothing of the records that were written meanwhile and have not been read.
        return max(less_lateness(self.latest_due(min(now_ms, self._empty_ms)), self._rules), self._followed)

    def place(self, now_ms: int) -> Place:
        place = min(self.unhindered(now_ms), before(min(self.look_ahead_ms, self._rules.limit_ms(now_ms))))
        # The first few records of a backlog may all be from a fast clock, whose time has come by now. Until the broker
        # has confirmed that the partition is empty, any records may be those.
        return min(place, self._before_filling) if self._count < self._full_count else place

    def observe(self, events: PlacedBatch, frontier: Place, now_ms: int) -> None:
        """`events` are sorted. Those at or before `frontier` are late, and holding time for them would mend nothing."""
        self._behind_from_ms = None
        begins_run = not self._full_count or (not self._look_ahead and self._count >= self._full_count)
        if self._rules.lateness_ms and begins_run:
            self._before_filling = self.place(now_ms) if self._count else frontier
            self._full_count = self._count + LOOK_AHEAD_RECORDS
        self._note_latest(events, now_ms)
        if self._rules.lateness_ms:
            self._count += len(events)
            first = events.count_through(max(frontier, (PRELOAD_MS, NEVER, 0)))
            if first < len(events):
                self._look_at(events.times_ms[first], now_ms)
            while self._look_ahead and self._look_ahead[0].until_count <= self._count:
                self._look_ahead.popleft()

    def confirm_empty(self, asked_ms: int, others: Others) -> None:
        """The broker has confirmed that nothing was unread at this time. Silence alone would prove nothing."""
        self._empty_ms, self._full_count = asked_ms, 0
        while self._look_ahead and self._look_ahead[0].until_ms <= asked_ms:
            self._look_ahead.popleft()
        if others.watermark <= self.unhindered(asked_ms):
            return
        # After a pause of all producers, this one's next burst is waited for anew.
        if self._behind_from_ms is None or asked_ms - self._behind_until_ms > others.patience_ms:
            self._behind_from_ms = asked_ms
        self._behind_until_ms = asked_ms
        if asked_ms - self._behind_from_ms >= others.patience_ms:
            self._followed = others.watermark

    def _note_latest(self, events: PlacedBatch, now_ms: int) -> None:
        if self.latest[0] <= now_ms:
            self._latest_past, self._ahead_from_ms = self.latest, NEVER
        self.latest = max(self.latest, events.place(-1))
        past = bisect_right(events.times_ms, now_ms) if self._rules.waits else len(events)
        if past:
            self._latest_past = max(self._latest_past, events.place(past - 1))
        if past < len(events):
            self._ahead_from_ms = min(self._ahead_from_ms, events.times_ms[past])

    def _look_at(self, earliest_ms: int, now_ms: int) -> None:
        until_ms = now_ms + self._rules.look_ahead_ms(earliest_ms, now_ms)
        while self._look_ahead and self._look_ahead[-1].earliest_ms >= earliest_ms:
            self._look_ahead.pop()
        self._look_ahead.append(_Read(earliest_ms, self._count + LOOK_AHEAD_RECORDS, until_ms))
