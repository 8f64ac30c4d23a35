"""Puts events in the order of their times, as far as the sources' `lateness` allows."""

import heapq
from collections.abc import Iterator
from itertools import count

from headrace.formats.events import Event
from headrace.plan.model import Topology


class Order:
    """Every event waits for the longest `lateness`, because it must merge with those of the source that has it."""

    def __init__(self, topology: Topology) -> None:
        self._lateness_ms = {
            name: max((source.lateness_ms or 0 for source in stream.sources), default=0)
            for name, stream in topology.streams.items()
        }
        self._hold_ms = max(self._lateness_ms.values(), default=0)
        self._held: list[tuple[int, int, Event]] = []
        self._arrivals = count()
        self.latest_ms = 0
        self._released_ms = 0

    def earliest_ms(self, stream: str) -> int:
        """An event of this stream from before this time is late."""
        return max(self._released_ms, self.latest_ms - self._lateness_ms[stream])

    def add(self, event: Event, time_ms: int) -> Iterator[tuple[int, Event]]:
        """Gives the events that need wait no longer, with their times."""
        self.latest_ms = max(self.latest_ms, time_ms)
        heapq.heappush(self._held, (time_ms, next(self._arrivals), event))
        return self.release(self.latest_ms - self._hold_ms)

    def release(self, until_ms: int) -> Iterator[tuple[int, Event]]:
        self.latest_ms = max(self.latest_ms, until_ms)
        self._released_ms = max(self._released_ms, until_ms)
        while self._held and self._held[0][0] <= self._released_ms:
            time_ms, _, event = heapq.heappop(self._held)
            yield time_ms, event
