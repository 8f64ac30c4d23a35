"""Drops a source's rows that no view has a use for, as soon as they are decoded."""

from collections.abc import Iterable

from headrace.codegen import compile_filter
from headrace.plan.expressions import Expr
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.meter import Meter


class RowFilter:
    def __init__(self, condition: Expr, views: Iterable[str], meter: Meter) -> None:
        self._kept_of, self._views, self._meter = compile_filter(condition), list(views), meter

    def kept(self, events: PlacedBatch, *, replayed: bool) -> PlacedBatch:
        positions = self._kept_of(events.chunks)
        if len(positions) == len(events):
            return events
        for view in () if replayed else self._views:
            self._meter.count("query_rows_in", view, len(events) - len(positions))
        return events.select(positions)
