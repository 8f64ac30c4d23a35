"""Meter readings, summed for each meter in tumbling windows of ten seconds."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from random import Random
from typing import Final

from bench.workload import START_MS, TOPOLOGIES, Data, Event, Result, Workload

_METERS: Final = 1000
_WINDOW_MS: Final = 10_000
# The peers close a window only when a later event reaches its partition. This many meters cover every partition.
_CLOSING_EVENTS: Final = 50


def readings(count: int) -> Iterator[Event]:
    random = Random(4).random
    for index in range(count):
        closing = count - index <= _CLOSING_EVENTS
        meter = f"meter-{count - index if closing else int(random() * _METERS)}"
        time_ms = START_MS + (count + _WINDOW_MS if closing else index)
        yield "Readings", time_ms, meter, {"meter": meter, "watts": int(random() * 5000)}


def totals(events: Iterable[Event]) -> Iterator[Result]:
    window: dict[str, Data] = {}
    for number, batch in groupby(events, lambda event: event[1] // _WINDOW_MS):
        yield from ((meter, number * _WINDOW_MS, total) for meter, total in window.items())
        window = {}
        for _, _, _, reading in batch:
            meter = reading["meter"]
            total = window.setdefault(meter, {"meter": meter, "readings": 0, "total": 0, "peak": 0})
            total["readings"] += 1
            total["total"] += reading["watts"]
            total["peak"] = max(total["peak"], reading["watts"])


TUMBLING: Final = Workload(
    "tumbling",
    "Tumbling aggregate",
    TOPOLOGIES / "tumbling.sql",
    ("Readings",),
    readings,
    totals,
    1_800_000,
    160_000,
    compares_key_and_time=False,
)
