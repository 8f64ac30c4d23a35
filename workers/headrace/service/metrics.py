"""Every metric that a worker exports. docs/metrics.md is generated from this table.

Label values come from the topology and the slot count, never from events, so the number of series is bounded.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Final, Literal, get_args

from headrace.runtime.status import Cause, Histogram, Phase, SlotStatus, StallCause, Status
from headrace.service.health import now_ms, why_unhealthy, why_unready

# Label values and a number. Samples with the same label values are added up, over slots and processes alike.
Samples = Iterable[tuple[tuple[object, ...], float]]
Reader = Callable[[Status], Samples]
# The label values that are exported as 0 until something is counted, so that `increase()` sees the first event.
Known = Literal["sources", "sinks", "queries", "causes"]
CAUSES: Final[tuple[str, ...]] = tuple(cause for literal in get_args(Cause) for cause in get_args(literal))


@dataclass(frozen=True)
class Metric:
    name: str
    labels: tuple[str, ...]
    help: str
    read: Reader
    known: Known | None = None

    @property
    def kind(self) -> str:
        return "counter" if self.name.endswith("_total") else "gauge"


@dataclass(frozen=True)
class Latency:
    name: str
    help: str
    read: Callable[[Status], Histogram]
    labels: tuple[str, ...] = ()
    kind: str = "histogram"


def _one(value: Callable[[Status], float]) -> Reader:
    return lambda status: [((), value(status))]


def _counts(attribute: str) -> Reader:
    return lambda status: [((name,), count) for name, count in getattr(status, attribute).items()]


def _by_slot(value: Callable[[SlotStatus], float | None]) -> Reader:
    return lambda status: [((slot.slot,), number) for slot in status.slots if (number := value(slot)) is not None]


def _by_input(attribute: str) -> Reader:
    return lambda status: [
        ((slot.slot, each.topic), getattr(each, attribute)) for slot in status.slots for each in slot.inputs
    ]


def _delay_s(slot: SlotStatus) -> float | None:
    return None if slot.event_time_ms is None else (now_ms() - slot.event_time_ms) / 1000


def _restored_ratio(slot: SlotStatus) -> float:
    return slot.restored_records / max(slot.restore_total_records, 1) if slot.restoring else 1


SECTIONS: Final[dict[str, tuple[Metric | Latency, ...]]] = {
    "Flow": (
        Metric(
            "headrace_events_in_total",
            ("stream",),
            "Events read from a source stream.",
            _counts("events_in"),
            "sources",
        ),
        Metric(
            "headrace_events_out_total",
            ("stream",),
            "Rows written to a sink stream.",
            _counts("events_out"),
            "sinks",
        ),
        Metric(
            "headrace_query_rows_in_total",
            ("query",),
            "Rows that reached a query.",
            _counts("query_rows_in"),
            "queries",
        ),
        Metric(
            "headrace_query_rows_out_total",
            ("query",),
            "Rows that a query gave.",
            _counts("query_rows_out"),
            "queries",
        ),
        Metric(
            "headrace_join_misses_total",
            ("query",),
            "Rows that found no partner in a join.",
            _counts("join_misses"),
        ),
        Metric(
            "headrace_shuffled_chunks_total",
            ("stage",),
            "Chunks of rows sent through a shuffle, by the stage that receives them.",
            _counts("shuffled_chunks"),
        ),
        Metric(
            "headrace_tombstones_skipped_total",
            ("stream",),
            "Records with a null value that a source passed over.",
            _counts("tombstones_skipped"),
        ),
        Metric(
            "headrace_repeats_skipped_total",
            ("stream",),
            "Changes that Debezium sent again and a stream passed over.",
            _counts("repeats_skipped"),
        ),
    ),
    "Keeping up": (
        Metric(
            "headrace_stalls",
            ("cause", "subject"),
            "Worker processes whose output has been held up for 20 s or more, by "
            "[cause](runbook.md#headraceoutputstalled). "
            "The subject is the topic, slot or function at fault, if there is one.",
            lambda status: [
                *(((cause, ""), 0) for cause in get_args(StallCause)),
                *(((stall.cause, stall.subject), 1) for stall in status.stalls),
            ],
        ),
        Metric(
            "headrace_hot_key_share_ratio",
            ("stage", "slot"),
            "The share of the stage's recent rows in this slot that had one key, from a third up. Each slot also has "
            "a 0 with no stage. `headrace status` and the console name the key.",
            lambda status: [
                *((("", one.slot), 0) for one in status.slots),
                *(((one.stage, one.slot), one.share) for one in status.hot_keys),
            ],
        ),
        Metric(
            "headrace_lag_records",
            (),
            "Records that wait in the source and shuffle partitions of this worker's slots, paused ones too. "
            "A slot that it has just taken over counts once it is restored.",
            _one(lambda status: sum(each.lag_records for slot in status.slots for each in slot.inputs)),
        ),
        Metric(
            "headrace_input_lag_records",
            ("slot", "topic"),
            "The same, for each slot and topic.",
            _by_input("lag_records"),
        ),
        Metric(
            "headrace_event_time_delay_seconds",
            ("slot",),
            "The wall clock less the slot's event time. Absent before the first event and where no query needs time.",
            _by_slot(_delay_s),
        ),
        Metric(
            "headrace_inputs_holding_time",
            ("slot", "topic"),
            "Partitions of the topic that the slot's rows or clock wait for.",
            _by_input("holds_time"),
        ),
        Metric(
            "headrace_held_rows",
            ("slot",),
            "Rows that are read and wait for their turn in event time.",
            _by_slot(lambda slot: slot.held_rows),
        ),
        Metric("headrace_commits_total", (), "Kafka transactions committed.", _one(lambda status: status.commits)),
        Latency("headrace_commit_latency_seconds", "The time that a commit takes.", lambda s: s.commit_latency),
        Latency(
            "headrace_end_to_end_latency_seconds",
            "For each commit with results: from the event time of its oldest result to the end of the commit.",
            lambda status: status.end_to_end_latency,
        ),
    ),
    "Bad and late records": (
        Metric(
            "headrace_dead_letters_total",
            (),
            "Records written to the dead-letter topic.",
            _one(lambda status: sum(status.dead_letters.values())),
        ),
        Metric(
            "headrace_dead_letter_causes_total",
            ("cause",),
            "The same, by cause.",
            _counts("dead_letters"),
            "causes",
        ),
        Metric(
            "headrace_late_events_total",
            (),
            "Events behind the clock, counted once for each query or partition block that reads them, and "
            "other records that a query refuses as late. "
            "While it rises, results can depend on timing: raise the source's `lateness`.",
            _one(lambda status: sum(status.late_events.values())),
        ),
        Metric(
            "headrace_query_late_events_total",
            ("query",),
            "The same, by query or partition block.",
            _counts("late_events"),
        ),
    ),
    "State": (
        Metric(
            "headrace_state_entries",
            ("slot",),
            "Entries that the slot keeps in Redis.",
            _by_slot(lambda slot: slot.state_entries),
        ),
        Metric(
            "headrace_state_bytes",
            ("slot",),
            "The memory that they take there, as Redis estimates it. Absent if Redis refuses MEMORY USAGE.",
            _by_slot(lambda slot: slot.state_bytes),
        ),
        Metric(
            "headrace_cache_bytes",
            (),
            "The estimated size of the worker's cache, which `--cache-mb` bounds in each process.",
            _one(lambda status: status.cache_bytes),
        ),
        Metric(
            "headrace_cache_hits_total",
            (),
            "Entries that were at hand when a batch asked for them.",
            _one(lambda status: status.cache_hits),
        ),
        Metric(
            "headrace_cache_misses_total",
            (),
            "Entries that had to be looked up in Redis.",
            _one(lambda status: status.cache_misses),
        ),
        Latency("headrace_redis_latency_seconds", "The time of a call to Redis.", lambda status: status.redis_latency),
    ),
    "Membership and recovery": (
        Metric(
            "headrace_processes",
            ("phase",),
            "Worker processes in each phase. `paused` means waiting out an outage of Kafka, Redis or another service.",
            lambda status: [((phase,), phase == status.phase) for phase in get_args(Phase)],
        ),
        Metric(
            "headrace_processes_unhealthy",
            (),
            "Worker processes whose loop is not turning. Any makes `/healthz` fail.",
            _one(lambda status: why_unhealthy(status) is not None),
        ),
        Metric(
            "headrace_processes_unready",
            (),
            "Worker processes that are out of the group or restoring. Any makes `/readyz` fail.",
            _one(lambda status: why_unready(status) is not None),
        ),
        Metric(
            "headrace_stuck_partitions",
            ("topic",),
            "Partitions whose last stable offset has stood behind an undecided transaction for 25 s, counted by each "
            "process. If there is none, it is 0 with no topic. Any makes `/readyz` fail.",
            lambda status: [((topic,), 1) for topic, _ in status.stuck] or [(("",), 0)],
        ),
        Metric(
            "headrace_slot_owned",
            ("slot",),
            "1 for each of the topology's slots that this worker owns, and 0 for the others.",
            lambda status: [
                ((number,), any(slot.slot == number for slot in status.slots)) for number in range(status.slot_count)
            ],
        ),
        Metric(
            "headrace_rebalances_total",
            (),
            "Times that the worker gained or lost slots.",
            _one(lambda status: status.rebalances),
        ),
        Metric(
            "headrace_recoveries_total",
            (),
            "Times that uncommitted work was dropped and done again after a failure.",
            _one(lambda status: status.recoveries),
        ),
        Metric(
            "headrace_rebuilds_total",
            (),
            "Times that a slot's state in Redis was rebuilt from its whole changelog.",
            _one(lambda status: status.rebuilds),
        ),
        Metric(
            "headrace_restore_progress_ratio",
            ("slot",),
            "The share of the changelog that is replayed while a slot is restored, and 1 once it runs.",
            _by_slot(_restored_ratio),
        ),
    ),
}
