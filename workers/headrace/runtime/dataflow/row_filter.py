"""Drops a source's rows that no view has a use for, as soon as they are decoded."""

from collections.abc import Callable, Sequence
from typing import Any, Final

from headrace.codegen import compile_filter, compile_sieve
from headrace.plan.model import Stream
from headrace.plan.physical import source_filter, source_top
from headrace.plan.physical.sources import only_views_of
from headrace.plan.stages import Plan
from headrace.rows import Row
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.columns import are_all
from headrace.runtime.meter import Meter

# After a batch of which a sieve has kept most, so many more are taken to be alike.
_UNSIEVED_BATCHES: Final = 30


class RowFilter:
    def __init__(self, plan: Plan, stream: Stream, meter: Meter) -> None:
        condition, top = source_filter(plan, stream), source_top(plan, stream)
        self._kept_of = compile_filter(condition) if condition else None
        self._sieve = compile_sieve(top) if top else None
        self._views, self._meter = [view.name for view in only_views_of(plan, stream)], meter
        self._unsieved = 0

    def kept(self, events: PlacedBatch, *, replayed: bool, has_late: bool) -> PlacedBatch:
        """`events` are sorted."""
        kept = _selected(events, self._kept_of(events.chunks)) if self._kept_of else events
        # What a sieve drops depends on the batch. A row that is read again may be one that has yet to be counted.
        if self._sieve and not (replayed or has_late):
            kept = self._sieved(kept, self._sieve)
        for view in self._views if len(kept) < len(events) and not replayed else ():
            self._meter.count("query_rows_in", view, len(events) - len(kept))
        return kept

    def _sieved(self, events: PlacedBatch, sieve: Callable[[Sequence[Row]], list[int]]) -> PlacedBatch:
        rows: list[Any] = events.chunks
        if self._unsieved:
            self._unsieved -= 1
        elif are_all(tuple, rows):
            positions = sieve(rows)
            self._unsieved = _UNSIEVED_BATCHES if 2 * len(positions) > len(rows) else 0
            return _selected(events, positions)
        return events


def _selected(events: PlacedBatch, positions: Sequence[int]) -> PlacedBatch:
    return events if len(positions) == len(events) else events.select(positions)
