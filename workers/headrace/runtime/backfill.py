"""How far an app has come through a backlog, and how long the rest will take."""

import logging
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, NamedTuple

_log = logging.getLogger(__name__)

# A busy app always has some records unread. They are a backlog if they are this many, and this long a job.
FEWEST_RECORDS: Final = 100
_SHORTEST_S: Final = 5
# Before the rate is known, only the count can tell.
_SURELY_RECORDS: Final = 10_000
_FIRST_RATE_MS: Final = 1000
_RATE_WINDOW_MS: Final = 20_000
_FIRST_LOG_MS: Final = 2000
_LOG_MS: Final = 5000


@dataclass(frozen=True)
class Backfill:
    # Of the sources, from where the app began in them.
    read_records: int
    left_records: int
    # How fast they are read, and how fast the rest shrinks while producers add to it. None until that is measured.
    records_per_s: float | None = None
    gain_per_s: float | None = None

    @property
    def fraction(self) -> float:
        return self.read_records / max(1, self.read_records + self.left_records)

    @property
    def left_s(self) -> float | None:
        """None while it is not known, or the backlog does not shrink."""
        return self.left_records / self.gain_per_s if self.gain_per_s and self.gain_per_s > 0 else None

    @property
    def is_worth_telling(self) -> bool:
        if self.records_per_s is None:
            return self.left_records >= _SURELY_RECORDS
        return self.left_records >= max(FEWEST_RECORDS, _SHORTEST_S * self.records_per_s)

    @property
    def sentence(self) -> str:
        parts = [f"{int(100 * self.fraction)}% of {self.read_records + self.left_records:,} records read"]
        if self.records_per_s is not None:
            parts.append(f"{self.records_per_s:,.0f} a second")
            parts.append("not gaining" if self.left_s is None else f"about {_duration(self.left_s)} left")
        return ", ".join(parts)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def combined(backfills: Iterable[Backfill | None]) -> Backfill | None:
    """Of several workers. They don't share their work, so the slowest sets the time left."""
    if not (parts := [one for one in backfills if one]):
        return None
    read, left = sum(one.read_records for one in parts), sum(one.left_records for one in parts)
    if any(one.records_per_s is None for one in parts):
        return Backfill(read, left)
    times_s = [one.left_s for one in parts if one.is_worth_telling] or [one.left_s or 1 for one in parts]
    longest_s = 0 if None in times_s else max(filter(None, times_s), default=0)
    return Backfill(read, left, sum(one.records_per_s or 0 for one in parts), left / longest_s if longest_s else 0)


class _Reading(NamedTuple):
    at_ms: int
    read_records: int
    left_records: int


class BackfillTracker:
    """Follows one worker's sources, and logs its progress while it is behind."""

    def __init__(self) -> None:
        self._readings: deque[_Reading] = deque()
        self._inputs: object = None
        self._began_ms: int | None = None
        self._logged_ms: int | None = None

    def note(self, inputs: object, read_records: int, left_records: int, now_ms: int) -> Backfill | None:
        """`inputs` says what was counted: figures from before a rebalance can't be compared with those after."""
        readings = self._readings
        if inputs != self._inputs or (readings and read_records < readings[-1].read_records):
            self._inputs = inputs
            readings.clear()
        readings.append(_Reading(now_ms, read_records, left_records))
        while abs(now_ms - readings[0].at_ms) > _RATE_WINDOW_MS and len(readings) > 2:
            readings.popleft()
        backfill, first = Backfill(read_records, left_records), readings[0]
        if (span_ms := now_ms - first.at_ms) >= _FIRST_RATE_MS:
            read, gained = read_records - first.read_records, first.left_records - left_records
            backfill = Backfill(read_records, left_records, 1000 * read / span_ms, 1000 * gained / span_ms)
        # One that has begun is followed to its end.
        is_unfinished = self._began_ms is not None and left_records >= max(FEWEST_RECORDS, backfill.records_per_s or 0)
        if is_unfinished or backfill.is_worth_telling:
            self._go_on(backfill, now_ms)
            return backfill
        if self._logged_ms is not None and self._began_ms is not None and inputs:
            _log.info("backfill: caught up after %s", _duration((now_ms - self._began_ms) / 1000))
        self._began_ms = self._logged_ms = None
        if span_ms >= _FIRST_RATE_MS:
            # An idle past must not count towards the rate of the next backlog.
            while len(readings) > 2 and now_ms - readings[1].at_ms >= _FIRST_RATE_MS:
                readings.popleft()
        return None

    def _go_on(self, backfill: Backfill, now_ms: int) -> None:
        self._began_ms = now_ms if self._began_ms is None else self._began_ms
        if now_ms >= (self._began_ms + _FIRST_LOG_MS if self._logged_ms is None else self._logged_ms + _LOG_MS):
            self._logged_ms = now_ms
            _log.info("backfill: %s", backfill.sentence)
