"""The events of whole files, in the order in which a worker would run them."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from headrace.errors import HeadraceError
from headrace.formats.events import Event
from headrace.operators.event_time import YEAR_1971_MS, begin_ms, by_time
from headrace.plan.model import Topology
from headrace.plan.physical.timing import split_streams, timed_streams
from headrace.rows import NEVER
from headrace.runtime.local.sorting import SortedEvents


def parts(event: Event) -> list[Event]:
    """An event for each of the times that a record's rows have."""
    if not (event.rows and event.times_ms and len(event.rows) > 1):
        return [event]
    chunks = by_time((*row, time_ms) for row, time_ms in zip(event.rows, event.times_ms, strict=True))
    return [
        Event(event.stream, time_ms, [row[:-1] for row in rows], event.key, event.file, event.line)
        for time_ms, rows in chunks
    ]


class Timeline(ExitStack):
    """Among equal times a file keeps the order of its lines, and files go by the order of their streams."""

    def __init__(self, topology: Topology) -> None:
        super().__init__()
        self._ranks: dict[str | None, int] = {None: -1} | {name: rank for rank, name in enumerate(topology.streams)}
        self._split, self._timed = split_streams(topology), timed_streams(topology)
        self._files: list[SortedEvents] = []
        self._first_ms = self._first_after_1970_ms = NEVER
        self._last_ms = -1
        self._count = self._given = 0
        self.ends_with_clock = False

    def add_file(self, events: Iterable[Event]) -> None:
        """An event with no time has the latest before it in its file, or else comes before all that have one."""
        self._files.append(file := SortedEvents(self))
        latest_ms, event, needs_time = -1, None, None
        for event in events:
            if event.time_ms is None:
                event.time_ms = latest_ms
                needs_time = needs_time or (event if event.stream in self._timed else None)
            latest_ms = max(latest_ms, event.time_ms)
            for part in parts(event) if event.times_ms and event.stream in self._split else (event,):
                file.add(part)
                self._count += 1
                if part.time_ms is not None and 0 <= part.time_ms < self._first_after_1970_ms:
                    self._first_ms = min(self._first_ms, part.time_ms)
                    if part.time_ms >= YEAR_1971_MS:
                        self._first_after_1970_ms = part.time_ms
        if needs_time and latest_ms < 0:
            raise HeadraceError(
                f"{needs_time.file} has no times, and what reads `{needs_time.stream}` measures time",
                "give each event a `time`, or name the column that holds it with --time-column",
            )
        self._last_ms = max(self._last_ms, latest_ms)
        self.ends_with_clock |= event is not None and event.stream is None

    @property
    def first_ms(self) -> int:
        return self._first_ms if self._last_ms >= 0 else 0

    @property
    def begin_ms(self) -> int:
        return begin_ms([self.first_ms, min(self._first_after_1970_ms, self._last_ms), self._last_ms])

    def __iter__(self) -> Iterator[Event]:
        for event in heapq.merge(*self._files, key=lambda event: (event.time_ms, self._ranks[event.stream])):
            self._given += 1
            yield event

    def fraction_given(self) -> float:
        return self._given / max(self._count, 1)
