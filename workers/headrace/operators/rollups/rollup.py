"""The buckets of one named aggregation."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

from headrace.errors import LateRow, RowError
from headrace.functions.objects import address_part
from headrace.operators.aggregators.totals import Sum
from headrace.operators.contracts import Aggregator, Context, Operator
from headrace.operators.event_time import check_milliseconds
from headrace.operators.rollups.periods import granularity_named, instant, period_end, period_start, time_range
from headrace.operators.structures import Pages, Sorted
from headrace.plan.expressions import AggregateValue, Column, Expr, Type, walk
from headrace.plan.model import Aggregation, Granularity
from headrace.rows import Key, Row
from headrace.state.store import Space

# Buckets are dropped on whole minutes, so that many share a timer.
SWEEP_MS = 60_000
START_OF_TIME_MS, END_OF_TIME_MS = -62_135_596_800_000, 253_370_764_800_000

# A bucket. Its fields that hold no aggregate come from its latest row, of which it keeps what the other fields read.
NUMBER, LATEST_MS, PLAIN, ROW, STATES = range(5)


def _is_plain(value: Expr) -> bool:
    return not any(isinstance(part, AggregateValue) for part in walk(value))


class Rollup(Operator):
    """Every row updates its bucket of every granularity, so a read merges nothing.

    A bucket is kept for its retention, counted from the end of its period or from its first row's arrival, whichever
    is later. The second lets history be loaded by a field. A late event does not bring back a bucket that has gone,
    which would then show a part of its total.
    """

    def __init__(self, aggregation: Aggregation, context: Context) -> None:
        selector = aggregation.selector
        compile = context.compile
        self._aggregation, self._zone = aggregation, aggregation.zone
        self._schedule = context.schedule
        self._time = compile(aggregation.time) if aggregation.time else None
        self._has_long_time = isinstance(aggregation.time, Column) and aggregation.time.type is Type.LONG
        self._group = [compile(field) for field in selector.group_by]
        self._arguments = [[compile(argument) for argument in call.arguments] for call in selector.aggregates]
        self._aggregators: list[Aggregator] = [
            call.bound.build(replace(context, removes=False)) for call in selector.aggregates
        ]
        self._sums = [(n, each) for n, each in enumerate(self._aggregators) if isinstance(each, Sum)]
        self._others = [(n, each) for n, each in enumerate(self._aggregators) if not isinstance(each, Sum)]
        self._plain = [compile(value) if _is_plain(value) else None for value in selector.values]
        self._aggregated = [None if _is_plain(value) else compile(value) for value in selector.values]
        parts = (part for value in selector.values if not _is_plain(value) for part in walk(value))
        self._kept_columns = {part.index for part in parts if isinstance(part, Column)}

        self._sorted = Sorted(Pages(context.space))
        # (key, granularity, start, *group) -> a bucket
        self._buckets = context.space("buckets", list)
        # (key, granularity) -> the groups by [start, the bucket's number]
        self._by_time = context.space("times", Sorted.new)
        # (key, granularity, *group) -> the starts
        self._by_group = context.space("groups", Sorted.new)
        # key -> [granularity, start, *group] by [when it goes, a number]
        self._by_due = context.space("dues", Sorted.new)

    def add(self, key: Key, row: Row, now: int) -> None:
        """If the row raises, it has changed nothing."""
        time_ms = instant(self._time(key, row), self._zone) if self._time else row[-1]
        if self._has_long_time:
            check_milliseconds(time_ms)
        if not START_OF_TIME_MS <= time_ms < END_OF_TIME_MS:
            raise RowError(f"the time {time_ms} is outside the years 1 to 9998", "give it in epoch milliseconds")
        periods = [
            (granularity, period_start(time_ms, granularity, self._zone))
            for granularity in self._aggregation.retention_ms
        ]
        group = [address_part(field(key, row)) for field in self._group]
        if time_ms == row[-1] < now:
            periods = [period for period in periods if not self._has_gone(key, *period, group, now)]
            if not periods:
                raise LateRow(now - time_ms)
        arguments = [[argument(key, row) for argument in call] for call in self._arguments]
        plain = [value and value(key, row) for value in self._plain]
        kept = [*(row[at] if at in self._kept_columns else None for at in range(len(row) - 1)), row[-1]]
        buckets = [self._buckets.edit[key, granularity, start_ms, *group] for granularity, start_ms in periods]
        totals = [bucket[STATES] if bucket else [each.empty() for each in self._aggregators] for bucket in buckets]
        self._add_to_all(key, totals, arguments)
        for (granularity, start_ms), bucket, states in zip(periods, buckets, totals, strict=True):
            if not bucket:
                bucket += self._index(key, granularity, start_ms, group, now), time_ms, plain, kept, states
            elif time_ms >= bucket[LATEST_MS]:
                bucket[LATEST_MS:STATES] = time_ms, plain, kept

    def _add_to_all(self, key: Key, totals: list[list[Any]], arguments: list[list[Any]]) -> None:
        """Sums go first, and are stored only if all fit: the other aggregators change in place and can't fail."""
        sums = [[each.add(key, states[n], *arguments[n]) for n, each in self._sums] for states in totals]
        for states, new in zip(totals, sums, strict=True):
            for (n, _), state in zip(self._sums, new, strict=True):
                states[n] = state
            for n, aggregator in self._others:
                states[n] = aggregator.add(key, states[n], *arguments[n])

    def wanted(self, keyed_rows: Iterable[tuple[Key, Row]]) -> list[tuple[Space, Iterable[Any]]]:
        """The entries that `add` will read for these rows."""
        buckets = []
        for key, row in keyed_rows:
            # The row fails again when its turn comes, and is reported then.
            with suppress(Exception):
                time_ms = instant(self._time(key, row), self._zone) if self._time else row[-1]
                group = [address_part(field(key, row)) for field in self._group]
                buckets += [
                    (key, each, period_start(time_ms, each, self._zone), *group)
                    for each in self._aggregation.retention_ms
                ]
        # Only a new bucket needs its indexes, but one round trip for each would cost more than fetching them all.
        return [
            (self._buckets, buckets),
            (self._by_time, (bucket[:2] for bucket in buckets)),
            (self._by_group, (bucket[:2] + bucket[3:] for bucket in buckets if self._group)),
        ]

    def rows(self, key: Key, within: tuple[Any, ...], per: str, group: tuple[Any, ...] | None, now: int) -> list[Row]:
        """The buckets that start within the range: by time, and then in the order that their groups came."""
        granularity = granularity_named(per, self._aggregation)
        start_ms, end_ms = time_range(within, self._zone)
        if group is None or not self._group:
            found = self._of_all_groups(key, granularity, start_ms)
        else:
            found = self._of_group(key, granularity, start_ms, [address_part(value) for value in group])
        return [self._row(key, granularity, *place) for place in takewhile(lambda place: place[0] < end_ms, found)]

    def tick(self, key: Key, now: int) -> Iterable[Any]:
        while Sorted.count(dues := self._by_due.read[key]) and self._sorted.first(key, dues)[0][0] <= now:
            granularity, start_ms, *group = self._sorted.pop_first(key, self._by_due.edit[key])[1]
            # It may have been made due under a retention that no longer holds, such as the default of 0.1.0.
            if self._aggregation.retention_ms[granularity] is not None:
                self._drop(key, granularity, start_ms, group)
        if Sorted.count(dues):
            self._schedule(key, self._sorted.first(key, dues)[0][0])
        return ()

    def purge(self, key: Key) -> None:
        for granularity in self._aggregation.retention_ms:
            for start_ms, group in list(self._of_all_groups(key, granularity, None)):
                self._drop(key, granularity, start_ms, group)
        self._sorted.clear(key, self._by_due.edit[key])

    def _has_gone(self, key: Key, granularity: Granularity, start_ms: int, group: list[Any], now: int) -> bool:
        retention_ms = self._aggregation.retention_ms[granularity]
        if retention_ms is None or period_end(start_ms, granularity, self._zone) + retention_ms > now:
            return False
        return not self._buckets.read[key, granularity, start_ms, *group]

    def _of_all_groups(self, key: Key, granularity: Granularity, from_ms: int | None) -> Iterator[tuple[int, Any]]:
        found = self._sorted.items(key, self._by_time.read[key, granularity], None if from_ms is None else [from_ms])
        return ((rank[0], group) for rank, group in found)

    def _of_group(self, key: Key, granularity: Granularity, from_ms: int, group: Any) -> Iterator[tuple[int, Any]]:
        found = self._sorted.items(key, self._by_group.read[key, granularity, *group], from_ms)
        return ((start_ms, group) for start_ms, _ in found)

    def _row(self, key: Key, granularity: Granularity, start_ms: int, group: list[Any]) -> Row:
        bucket = self._buckets.read[key, granularity, start_ms, *group]
        totals = [
            aggregator.value(key, state) for aggregator, state in zip(self._aggregators, bucket[STATES], strict=True)
        ]
        values = (
            value(key, bucket[ROW], (), totals) if value else plain
            for value, plain in zip(self._aggregated, bucket[PLAIN], strict=True)
        )
        return (start_ms, *values, start_ms)

    def _index(self, key: Key, granularity: Granularity, start_ms: int, group: list[Any], now: int) -> int:
        times = self._by_time.edit[key, granularity]
        number = Sorted.next_id(times)
        self._sorted.put(key, times, [start_ms, number], group)
        if group:
            self._sorted.put(key, self._by_group.edit[key, granularity, *group], start_ms, 0)
        if (retention_ms := self._aggregation.retention_ms[granularity]) is not None:
            due_ms = max(period_end(start_ms, granularity, self._zone), now) + retention_ms
            due_ms += -due_ms % SWEEP_MS
            dues = self._by_due.edit[key]
            # Only the earliest has a timer, and each tick sets the next.
            if not Sorted.count(dues) or due_ms < self._sorted.first(key, dues)[0][0]:
                self._schedule(key, due_ms)
            self._sorted.put(key, dues, [due_ms, Sorted.next_id(dues)], [granularity, start_ms, *group])
        return number

    def _drop(self, key: Key, granularity: Granularity, start_ms: int, group: list[Any]) -> None:
        address = (key, granularity, start_ms, *group)
        bucket = self._buckets.edit[address]
        for aggregator, state in zip(self._aggregators, bucket[STATES], strict=True):
            aggregator.release(key, state)
        self._sorted.remove(key, self._by_time.edit[key, granularity], [start_ms, bucket[NUMBER]])
        if group:
            self._sorted.remove(key, self._by_group.edit[key, granularity, *group], start_ms)
        self._buckets.delete(address)
