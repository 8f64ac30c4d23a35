"""Tells from a sample of a batch where a step must end, before its joins find too many matches.

It has to look ahead: once a chunk has run, its changes can't be left for a later step.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Final, NamedTuple

from headrace.codegen.context import StageContext
from headrace.codegen.task import Batch
from headrace.operators.views.changes import KeyedChange
from headrace.operators.views.sides import MANY_ROWS, Ordered, Side
from headrace.plan.views.circuit import Band

# A prime, so that inputs which take turns are all sampled.
_STRIDE: Final = 61
_FEW_CHUNKS: Final = 8


class Search(NamedTuple):
    """What one input's rows look for in a join."""

    input: str
    is_stream: bool
    # It reports no failures.
    feed: Callable[[list[Any]], list[KeyedChange]]
    own: Side
    other: Side
    # Of the other side.
    band: Band | None


class Forecast:
    def __init__(self, stage: StageContext, searches: Sequence[Search]) -> None:
        self._store = stage.host.store
        self._by_inlet = [
            [search for search in searches if inlet.stream in (search.input, f"{search.input}.feed")]
            for inlet in stage.stage.inlets
        ]

    def step_end(self, batch: Batch, start: int, end: int, most_matches: int) -> int:
        """A step from `start` may go this far. That is one chunk at least."""
        if end - start <= _FEW_CHUNKS or not any(self._by_inlet):
            return end
        samples = {at: self._sample(batch, at) for at in range(start, end, _STRIDE)}
        if not self._store.all_cached:
            self._store.prefetch([(one.other.space, [key]) for own in samples.values() for one, key, *_ in own])
        # By side and key: the sampled rows that the step will have stored, and how many each stands for.
        coming: dict[tuple[Side, Any], list[tuple[Any, int]]] = defaultdict(list)
        for at, own in samples.items():
            chunks, matches = min(_STRIDE, end - at), 0
            for search, key, row, rows in own:
                matches += rows * _matches(search, key, row, coming.get((search.other, key), ()))
            if chunks * matches > most_matches:
                return max(start + 1, at + most_matches // matches)
            most_matches -= chunks * matches
            for search, key, row, rows in own:
                coming[search.own, key].append((row, chunks * rows))
        return end

    def _sample(self, batch: Batch, at: int) -> list[tuple[Search, Any, Any, int]]:
        """(search, key, row, the rows in the chunk) for each search that the chunk's first row makes."""
        chunk, found = batch.chunks[at], []
        first, rows = (chunk[0], len(chunk)) if type(chunk) is list else (chunk, 1)
        for search in self._by_inlet[batch.inlets if isinstance(batch.inlets, int) else batch.inlets[at]]:
            for key, row, _ in search.feed([first if search.is_stream else (first, 1)]):
                found.append((search, key, row, rows))
        return found


def _matches(search: Search, key: Any, row: Any, coming: Sequence[tuple[Any, int]]) -> int:
    other, band = search.other, search.band
    stored = other.count(key)
    if not band or not (coming or stored > MANY_ROWS):
        return stored + sum(count for _, count in coming)
    ends = [end and (row[end[0].index], end[1]) for end in (band.low, band.high)]
    low, high = (None if not end or end[0] is None else end[0] + end[1] if end[1] else end[0] for end in ends)
    if stored > MANY_ROWS and isinstance(other, Ordered):
        stored = len(other.find(key, low, high))
    values = ((one[band.column.index], count) for one, count in coming)
    return stored + sum(
        count
        for value, count in values
        if value is not None and (low is None or low <= value) and (high is None or value <= high)
    )
