"""Each output rate as a function of all the rows that a query has given."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Given(NamedTuple):
    time: int
    group: Any
    row: list


@dataclass(frozen=True)
class Rate:
    sql: str
    # The rows given -> those let out, each with the time at which it is.
    passes: Callable = list
    snapshot_ms: int | None = None


def _released(batch, time, keep):
    kept = batch if keep == "ALL" else {each.group: each for each in batch}.values()
    return [each._replace(time=time) for each in kept]


def by_count(keep, n):
    def passes(given):
        batches = [given[start : start + n] for start in range(0, len(given) - n + 1, n)]
        return [each for batch in batches for each in _released(batch, batch[-1].time, keep)]

    return Rate(f"{keep} EVERY {n} EVENTS", passes)


def by_time(keep, ms):
    def passes(given):
        batches = defaultdict(list)
        for each in given:
            batches[(each.time // ms + 1) * ms].append(each)
        return [each for end, batch in batches.items() for each in _released(batch, end, keep)]

    return Rate(f"{keep} EVERY {ms} millisec", passes)


def first_by_count(n):
    def passes(given):
        return [each for at, each in enumerate(given) if sum(one.group == each.group for one in given[:at]) % n == 0]

    return Rate(f"FIRST EVERY {n} EVENTS", passes)


def first_by_time(ms):
    def passes(given):
        passed = []
        for each in given:
            if all(each.time - one.time >= ms for one in passed if one.group == each.group):
                passed.append(each)
        return passed

    return Rate(f"FIRST EVERY {ms} millisec", passes)


def snapshot(ms):
    return Rate(f"SNAPSHOT EVERY {ms} millisec", snapshot_ms=ms)
