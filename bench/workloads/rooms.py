"""Two kinds of reading, each paired with the room's newest of the other kind."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Final

from bench.workload import START_MS, TOPOLOGIES, Data, Event, Result, Workload

_ROOMS: Final = 10_000
_FRESH_MS: Final = 120_000
_OTHER: Final = {"Temperatures": "Humidities", "Humidities": "Temperatures"}


def readings(count: int) -> Iterator[Event]:
    random = Random(2).random
    for index in range(count):
        room = f"room-{int(random() * _ROOMS)}"
        stream, measure = ("Temperatures", "celsius") if random() < 0.5 else ("Humidities", "percent")
        yield stream, START_MS + index, room, {"roomNo": room, measure: int(random() * 400) / 10}


def pairs(events: Iterable[Event]) -> Iterator[Result]:
    newest: dict[tuple[str, str], tuple[int, Data]] = {}
    for stream, time_ms, _, reading in events:
        room = reading["roomNo"]
        newest[stream, room] = time_ms, reading
        if (other := newest.get((_OTHER[stream], room))) and time_ms - other[0] < _FRESH_MS:
            yield room, time_ms, reading | other[1]


JOIN: Final = Workload("rooms", "Room join", TOPOLOGIES / "rooms.sql", (*_OTHER,), readings, pairs, 720_000, 45_000)
