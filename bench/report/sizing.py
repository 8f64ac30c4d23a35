"""The tables of docs/sizing.md: the measured costs, and the deployments that are reckoned from them."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Final

from bench.report.markdown import number, table
from bench.results import Results

_EVENTS_PER_S: Final = 1_000_000
_COMMITS_PER_S: Final = 2
# The rest of each core is for bursts, and for catching up after an outage.
_BUSY_SHARE: Final = 0.5
_SLOTS_MULTIPLE: Final = 12
_PROCESS_MB: Final = 256 + 200
_LEAST_SHARDS: Final = 3
_SHARD_GB: Final = 8


@dataclass(frozen=True)
class Case:
    title: str
    users: int
    # The series that gives the worker's CPU time, and the case of the section `redis` that gives Redis's.
    series: str
    redis_case: str
    # The source, the changelog, the sink, and the detour or the shuffle.
    topics: int = 4


CASES: Final = (
    Case("100,000 users, keyed", 100_000, "logins", "cached"),
    Case("100,000 users, unkeyed", 100_000, "unkeyed", "cached"),
    Case("100 million users, keyed", 100_000_000, "overflowing", "overflowing"),
)


@dataclass(frozen=True)
class Costs:
    worker_us_per_event: float
    redis_us_per_change: float
    bytes_per_user: float


def reckon(case: Case, costs: Costs) -> dict[str, str]:
    """Each step by its name and its rule."""
    worker_cores = _EVENTS_PER_S * costs.worker_us_per_event / 1e6
    processes = ceil(worker_cores / _BUSY_SHARE)
    slots = ceil(processes / _SLOTS_MULTIPLE) * _SLOTS_MULTIPLE
    changes_per_s = min(_EVENTS_PER_S, case.users * _COMMITS_PER_S)
    redis_cores = changes_per_s * costs.redis_us_per_change / 1e6
    state_gb = case.users * costs.bytes_per_user / 1e9
    needed = ceil(max(redis_cores / _BUSY_SHARE, state_gb / _SHARD_GB))
    least = max(needed, _LEAST_SHARDS) if needed > 1 else 1
    shards = next((count for count in range(least, slots) if slots % count == 0), slots)
    return {
        "Busy worker cores | Events times the CPU for each": number(worker_cores, 1),
        f"**Worker processes** | A core each, {_BUSY_SHARE:.0%} busy": number(processes),
        f"**Worker memory** | {_PROCESS_MB} MB for each": number(processes * _PROCESS_MB / 1000, 1, " GB"),
        f"**Slots** | The next multiple of {_SLOTS_MULTIPLE}": number(slots),
        f"**Partitions** | One for each slot in {case.topics} topics": number(slots * case.topics),
        f"Changes a second | One for each event, but at most {_COMMITS_PER_S} for each user": number(changes_per_s),
        "Busy Redis cores | Changes times the CPU for each": number(redis_cores, 1),
        "**State in Redis** | Users times the bytes for each": number(state_gb, 2, " GB"),
        f"**Redis primaries** | At most {_BUSY_SHARE:.0%} busy and {_SHARD_GB} GB each. One, or {_LEAST_SHARDS} or "
        "more that divide the slots": number(shards),
    }


def _costs(case: Case, results: Results) -> Costs | None:
    worker_us = results.of(case.series).cpu_us
    redis_us = results.figure(f"redis.{case.redis_case}.cpu_us_per_change")
    size_bytes = results.figure("redis.bytes_per_user")
    return Costs(worker_us, redis_us, size_bytes) if worker_us and redis_us and size_bytes else None


def _measured(results: Results) -> str:
    rows = [
        ["Worker CPU for each event", *(number(results.of(case.series).cpu_us, 1, " µs") for case in CASES)],
        [
            "Redis CPU for each change",
            *(number(results.figure(f"redis.{case.redis_case}.cpu_us_per_change"), 1, " µs") for case in CASES),
        ],
        *(
            [f"Redis memory for each {one}", *[number(results.figure(f"redis.bytes_per_{one}"), 0, " B")] * len(CASES)]
            for one in ("entry", "user")
        ),
    ]
    return table(["Cost", "Keyed, cached", "Unkeyed, cached", "Keyed, a tenth cached"], rows)


def _reckoned(results: Results) -> str:
    columns = {case.title: reckon(case, costs) for case in CASES if (costs := _costs(case, results))}
    steps = next(iter(columns.values()), {})
    return table(["Step", "Rule", *columns], ([step, *(one[step] for one in columns.values())] for step in steps))


SIZING_TABLES: Final[dict[str, Callable[[Results], str]]] = {"costs": _measured, "reckoned": _reckoned}
