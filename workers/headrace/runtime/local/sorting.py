"""Sorts more events than memory should hold, through a temporary file."""

import heapq
import pickle
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from operator import attrgetter
from tempfile import TemporaryFile
from typing import IO, Final

from headrace.formats.events import Event

RUN_EVENTS: Final = 50_000
# A merge holds one block of each run.
_BLOCK_EVENTS: Final = 250
_time_of = attrgetter("time_ms")


class SortedEvents:
    """Events of one time stay in the order added. `files` closes the temporary file."""

    def __init__(self, files: ExitStack) -> None:
        self._files = files
        self._file: IO[bytes] | None = None
        self._events: list[Event] = []
        # For each run in the file: its first and last time, and where its blocks begin.
        self._runs: list[tuple[int, int, list[int]]] = []

    def add(self, event: Event) -> None:
        self._events.append(event)
        if len(self._events) >= RUN_EVENTS:
            self._spill()

    def __iter__(self) -> Iterator[Event]:
        if not self._runs:
            return iter(sorted(self._events, key=_time_of))
        if self._events:
            self._spill()
        runs = [self._read(offsets) for _, _, offsets in self._runs]
        if all(earlier[1] <= later[0] for earlier, later in pairwise(self._runs)):
            return chain(*runs)
        return heapq.merge(*runs, key=_time_of)

    def _spill(self) -> None:
        file = self._file = self._file or self._files.enter_context(TemporaryFile())  # noqa: SIM115
        events, self._events, offsets = sorted(self._events, key=_time_of), [], []
        for start in range(0, len(events), _BLOCK_EVENTS):
            offsets.append(file.tell())
            pickle.dump(events[start : start + _BLOCK_EVENTS], file)
        self._runs.append((_time_of(events[0]), _time_of(events[-1]), offsets))

    def _read(self, offsets: list[int]) -> Iterator[Event]:
        assert self._file
        for offset in offsets:
            self._file.seek(offset)
            yield from pickle.load(self._file)
