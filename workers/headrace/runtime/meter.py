"""Counts work as it is done, and shows it once it is committed."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Final, Literal, NamedTuple, get_args

from headrace.runtime.samples import Samples
from headrace.runtime.stalls.hot_keys import HotKeys
from headrace.runtime.status import Cause, Histogram

_log = logging.getLogger(__name__)

# Fields of `Status`.
Tallied = Literal[
    "events_in",
    "events_out",
    "tombstones_skipped",
    "repeats_skipped",
    "query_rows_in",
    "query_rows_out",
    "join_misses",
    "late_events",
    "shuffled_chunks",
    "dead_letters",
    "rows_made",
    "rows_rejected",
]
_LOG_DEAD_LETTERS_MS: Final = 1000


class DeadLetterNote(NamedTuple):
    """`error` holds users' data. A row that a timer made has no topic, partition or offset."""

    cause: Cause
    error: str
    stream: str
    query: str | None
    topic: str | None
    partition: int | None
    offset: int | None


@dataclass
class Uncommitted:
    counts: Counter[tuple[Tallied, str]] = field(default_factory=Counter)
    last_letter: DeadLetterNote | None = None
    oldest_result_ms: int | None = None


class Meter:
    def __init__(self) -> None:
        self.totals: dict[Tallied, Counter[str]] = {tallied: Counter() for tallied in get_args(Tallied)}
        self.commits = self.rebalances = self.recoveries = self.rebuilds = 0
        self.commit_latency = self.end_to_end_latency = self.redis_latency = Histogram()
        self.samples, self.hot_keys = Samples(), HotKeys()
        self._pending = Uncommitted()
        self._letters_logged_ms = -_LOG_DEAD_LETTERS_MS

    @property
    def has_pending(self) -> bool:
        return bool(self._pending.counts)

    def count(self, tallied: Tallied, label: str, number: int = 1) -> None:
        if number:
            self._pending.counts[tallied, label] += number

    def note_dead_letter(self, note: DeadLetterNote) -> None:
        self.count("dead_letters", note.cause)
        self.count("rows_rejected", note.query or note.stream)
        self._pending.last_letter = note

    def note_result(self, time_ms: int) -> None:
        if (oldest_ms := self._pending.oldest_result_ms) is None or time_ms < oldest_ms:
            self._pending.oldest_result_ms = time_ms

    def observe_redis(self, _kind: str, seconds: float) -> None:
        self.redis_latency = self.redis_latency.plus(seconds)

    def take_pending(self) -> Uncommitted:
        """What a commit that is about to begin holds. Later counts are the next one's."""
        taken, self._pending = self._pending, Uncommitted()
        return taken

    def commit(self, work: Uncommitted, started_ms: int, now_ms: int) -> None:
        self.commits += 1
        self.commit_latency = self.commit_latency.plus(max(0, now_ms - started_ms) / 1000)
        if work.oldest_result_ms is not None:
            self.end_to_end_latency = self.end_to_end_latency.plus(max(0, now_ms - work.oldest_result_ms) / 1000)
        for (tallied, label), number in work.counts.items():
            self.totals[tallied][label] += number
        self._warn(work.last_letter, now_ms)

    def discard(self) -> None:
        self._pending = Uncommitted()

    def _warn(self, note: DeadLetterNote | None, now_ms: int) -> None:
        if note and now_ms - self._letters_logged_ms >= _LOG_DEAD_LETTERS_MS:
            self._letters_logged_ms = now_ms
            place = {"topic": note.topic, "partition": note.partition, "offset": note.offset} if note.topic else {}
            total = self.totals["dead_letters"].total()
            _log.warning("dead letter %d, from %s: %s", total, note.stream, note.error, extra=place)
