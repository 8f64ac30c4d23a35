"""What `/api/status` answers: the statuses of an endpoint's workers, merged."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from headrace.runtime.status import Status
from headrace.service.health import now_ms, why_unhealthy

_COUNTS_BY_NAME = (
    "events_in",
    "events_out",
    "query_rows_in",
    "query_rows_out",
    "shuffled_chunks",
    "late_events",
    "dead_letters",
)
_COUNTS = ("commits", "rebalances", "recoveries", "cache_hits", "cache_misses")
_LATENCIES = ("commit_latency", "end_to_end_latency", "redis_latency")


def summarise(statuses: Collection[Status]) -> dict[str, Any]:
    return {
        "now_ms": now_ms(),
        "workers": [_worker(status) for status in statuses],
        "slots": _slots(statuses),
        "stalls": [{"worker": status.worker, **asdict(one)} for status in statuses for one in status.stalls],
        "hot_keys": [{"worker": status.worker, **asdict(one)} for status in statuses for one in status.hot_keys],
        **{name: sum((Counter(getattr(s, name)) for s in statuses), Counter()) for name in _COUNTS_BY_NAME},
        **{name: sum(getattr(status, name) for status in statuses) for name in _COUNTS},
        **{
            name: {
                "count": sum(sum(getattr(status, name).counts) for status in statuses),
                "sum_s": sum(getattr(status, name).sum_s for status in statuses),
            }
            for name in _LATENCIES
        },
    }


def _worker(status: Status) -> dict[str, Any]:
    problem = status.problem or why_unhealthy(status)
    return {"worker": status.worker, "phase": status.phase, "ready": status.ready, "problem": problem}


def _slots(statuses: Collection[Status]) -> list[dict[str, Any]]:
    """Every slot and its owner. Those that are run behind this endpoint are `local`, and have their figures too."""
    owners = {slot: owner for status in statuses for slot, owner in status.owners.items()}
    local = {slot.slot: {"owner": status.worker, **asdict(slot)} for status in statuses for slot in status.slots}
    return [
        {"slot": number, "owner": owners.get(number), "local": number in local, **local.get(number, {})}
        for number in range(max(status.slot_count for status in statuses))
    ]
