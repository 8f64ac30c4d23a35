"""What a worker shows of itself. `Worker.status` is made anew a few times a second and never changed in place, so
any thread may read it. Counters run from the start of the process and count committed work only.
"""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

from headrace.formats.records import Cause as FormatCause
from headrace.runtime.backfill import Backfill
from headrace.runtime.samples import Sample

LATENCY_BOUNDS_S: Final = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
# Longer than a takeover needs, and short enough for an alert within the minute.
STALL_AFTER_MS: Final = 20_000
# Longer than a dead worker's transaction stays open: its time-out, and the broker's next sweep.
STUCK_AFTER_MS: Final = 25_000

# Besides a record or result that its format refuses: a row raised in a query, came late, or lies far in the future.
Cause = FormatCause | Literal["query", "late", "future"]
# paused: waiting out an outage.
Phase = Literal["starting", "restoring", "running", "paused", "stopped"]
# What can stop output. docs/runbook.md has an entry for each.
StallCause = Literal[
    "transaction",
    "sender",
    "unowned",
    "function",
    "loop",
    "kafka",
    "redis",
    "redis-full",
    "database",
    "registry",
    "restore",
    "group",
    "retries",
]


@dataclass(frozen=True)
class Histogram:
    # For each of LATENCY_BOUNDS_S, the observations up to it and above the one before; then those above them all.
    counts: tuple[int, ...] = (0,) * (len(LATENCY_BOUNDS_S) + 1)
    sum_s: float = 0.0

    def plus(self, seconds: float) -> "Histogram":
        counts = list(self.counts)
        counts[bisect_left(LATENCY_BOUNDS_S, seconds)] += 1
        return Histogram(tuple(counts), self.sum_s + seconds)


@dataclass(frozen=True)
class Stall:
    """Something that has held output up for a while, and still does."""

    cause: StallCause
    # The topic, slot or function at fault, if there is one. It never comes from an event.
    subject: str
    message: str
    since_ms: int


@dataclass(frozen=True)
class HotKey:
    """A key that has had much of a stage's recent rows in one slot. `key` is users' data."""

    stage: str
    slot: int
    key: str
    share: float


@dataclass(frozen=True)
class InputStatus:
    topic: str
    partition: int
    # The stream that it feeds; None for a shuffle.
    stream: str | None
    # A shuffle's is in rows, and estimated for the records that have not been read.
    lag_records: int
    paused: bool
    # Rows, or the slot's time, wait for this input.
    holds_time: bool
    # Of a source: the records that have not been read, and the time of the latest event that has.
    unread_records: int = 0
    latest_ms: int = 0
    # Of a shuffle that holds time: the sending slots that it waits for.
    waits_for: tuple[int, ...] = ()


@dataclass(frozen=True)
class SlotStatus:
    slot: int
    restoring: bool = False
    # Changelog offsets replayed so far, and in all, while restoring.
    restored_records: int = 0
    restore_total_records: int = 0
    checkpoint: int = 0
    # The time of the slot's slowest stage. None before the first event, and where no query needs time.
    event_time_ms: int | None = None
    # Rows that are read and wait for their turn.
    held_rows: int = 0
    state_entries: int = 0
    # In Redis. None if it does not tell, or is not up to date.
    state_bytes: int | None = 0
    inputs: tuple[InputStatus, ...] = ()
    # The slowest sender into a shuffle, while this slot is too far ahead of it to send more.
    held_back_by: int | None = None


@dataclass(frozen=True)
class Status:
    app: str
    worker: str
    phase: Phase = "starting"
    # The wall time of a recent turn of the loop. It goes on through quiet topics, restores and outages, though one
    # call to a service that is down can hold a turn for 30 s.
    heartbeat_ms: int = 0
    # In the group, with every owned slot restored.
    ready: bool = False
    # Why the worker is paused.
    problem: str | None = None
    # The topics and partitions whose last stable offset is stuck.
    stuck: tuple[tuple[str, int], ...] = ()
    stalls: tuple[Stall, ...] = ()
    hot_keys: tuple[HotKey, ...] = ()
    slot_count: int = 0
    # This worker's slots.
    slots: tuple[SlotStatus, ...] = ()
    # None once this worker has caught up with its sources.
    backfill: Backfill | None = None
    # Slot -> worker, for every slot whose owner was heard from lately.
    owners: Mapping[int, str] = field(default_factory=dict)

    # By stream.
    events_in: Mapping[str, int] = field(default_factory=dict)
    events_out: Mapping[str, int] = field(default_factory=dict)
    tombstones_skipped: Mapping[str, int] = field(default_factory=dict)
    repeats_skipped: Mapping[str, int] = field(default_factory=dict)
    # By query. A late event counts for each query or partition block that reads its stream.
    query_rows_in: Mapping[str, int] = field(default_factory=dict)
    query_rows_out: Mapping[str, int] = field(default_factory=dict)
    join_misses: Mapping[str, int] = field(default_factory=dict)
    late_events: Mapping[str, int] = field(default_factory=dict)
    # By trigger or fault stream.
    rows_made: Mapping[str, int] = field(default_factory=dict)
    # Dead letters, by the query that they failed in, or else by their stream.
    rows_rejected: Mapping[str, int] = field(default_factory=dict)
    # By receiving stage.
    shuffled_chunks: Mapping[str, int] = field(default_factory=dict)
    # By `Cause`.
    dead_letters: Mapping[str, int] = field(default_factory=dict)
    # By the node that made them, oldest first. There are none unless a console has been open lately.
    samples: Mapping[str, tuple[Sample, ...]] = field(default_factory=dict)

    commits: int = 0
    rebalances: int = 0
    # Times that uncommitted work was dropped, and times that a slot was rebuilt from its whole changelog.
    recoveries: int = 0
    rebuilds: int = 0
    # Entries that were at hand when a batch asked for them, and entries fetched from Redis.
    cache_hits: int = 0
    cache_misses: int = 0
    cache_bytes: int = 0

    commit_latency: Histogram = Histogram()
    # For each commit with results: from the event time of its oldest result to the end of the commit.
    end_to_end_latency: Histogram = Histogram()
    redis_latency: Histogram = Histogram()
