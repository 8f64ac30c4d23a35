"""Windows that hold rows for as long as a condition on them holds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Final

from headrace.errors import Interruption
from headrace.operators.contracts import Context
from headrace.operators.structures import IndexedRows
from headrace.operators.windows.base import HELD, OWN, Chunks, Entry, StoredWindow, all_current, all_expired, expired
from headrace.plan.expressions import Expr
from headrace.plan.model import WindowCondition
from headrace.rows import CURRENT, Event, Key, Row

# TOTALS holds the states of the condition's aggregators, or None while there are none. HELD is the rows that the
# condition is about, and SENT the batch that went out last.
TOTALS: Final = OWN
SENT: Final = OWN + 1


class Conditional(StoredWindow):
    def __init__(self, context: Context, condition: WindowCondition) -> None:
        super().__init__(context)
        self._condition = context.compile(condition.condition)
        self._aggregators = [call.bound.build(_own(context, n)) for n, call in enumerate(condition.aggregates)]
        self._arguments = [[context.compile(value) for value in call.arguments] for call in condition.aggregates]

    def new_entry(self) -> Entry:
        return [*super().new_entry(), None, IndexedRows.new()]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self.rows.clear(key, entry[SENT])
        self.forget_totals(key, entry)

    def forget_totals(self, key: Key, entry: Entry) -> None:
        for aggregator, state in zip(self._aggregators, entry[TOTALS] or (), strict=False):
            aggregator.release(key, state)
        entry[TOTALS] = None

    def holds_with(self, key: Key, entry: Entry, row: Row) -> bool:
        """Add the row to the totals, and test the condition. If that raises, the totals stay as they were."""
        ends = [self.oldest(key, entry, row)], [row]
        values = self._values(key, row, ends)
        totals = entry[TOTALS] = entry[TOTALS] or [aggregator.empty() for aggregator in self._aggregators]
        added = 0
        try:
            for aggregator, own in zip(self._aggregators, values, strict=True):
                totals[added] = aggregator.add(key, totals[added], *own)
                added += 1
            return self._test(key, totals, row, ends, values)
        except Exception:
            self._subtract(key, totals, values[:added])
            raise

    def holds_without(self, key: Key, entry: Entry, gone: Row, newest: Row) -> bool:
        ends = [self.oldest(key, entry, gone)], [newest]
        values = self._values(key, gone, ends)
        self._subtract(key, entry[TOTALS], values)
        return self._test(key, entry[TOTALS], gone, ends, values)

    def oldest(self, key: Key, entry: Entry, default: Row) -> Row:
        row: Row = self.rows.first(key, entry[HELD]) if self.rows.count(entry[HELD]) else default
        return row

    def _values(self, key: Key, row: Row, ends: Any) -> list[list[Any]]:
        return [[argument(key, row, ends) for argument in arguments] for arguments in self._arguments]

    def _subtract(self, key: Key, totals: list[Any], values: list[list[Any]]) -> None:
        for n, own in enumerate(values):
            totals[n] = self._aggregators[n].remove(key, totals[n], *own)

    def _test(self, key: Key, totals: list[Any], row: Row, ends: Any, values: list[list[Any]]) -> bool:
        present = [aggregator.value(key, totals[n], *values[n]) for n, aggregator in enumerate(self._aggregators)]
        return bool(self._condition(key, row, ends, present))


def _own(context: Context, number: int) -> Context:
    return replace(context, space=lambda part, empty: context.space(f"{number}.{part}", empty), removes=True)


class Expression(Conditional):
    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self._slide(key, self.edit[key], rows, now),)

    def _slide(self, key: Key, entry: Entry, rows: Sequence[Row], now: int) -> Iterator[Event]:
        held = entry[HELD]
        for holds, row in self.evaluated(lambda key, row: self.holds_with(key, entry, row), key, rows):
            self.rows.append(key, held, row)
            while not holds and self.rows.count(held):
                gone = self.rows.pop_first(key, held)
                try:
                    holds = self.holds_without(key, entry, gone, row)
                except Interruption:
                    raise
                except Exception as error:
                    self.context.reject(key, tuple(gone), error)
                yield expired(gone, now)
            yield CURRENT, row
        if not self.rows.count(held):
            self.forget_totals(key, entry)


class ExpressionBatch(Conditional):
    def __init__(self, context: Context, condition: WindowCondition, includes: Expr | None, streams: bool) -> None:
        super().__init__(context, condition)
        self._includes = context.compile(includes) if includes else None
        self._streams = streams

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        entry = self.edit[key]
        for (holds, includes), row in self.evaluated(lambda key, row: self._judge(key, entry, row), key, rows):
            if holds:
                self.rows.append(key, entry[HELD], row)
                if self._streams:
                    yield ((CURRENT, row),)
            else:
                yield (self._end_stream if self._streams else self._flush)(key, entry, row, includes, now)

    def covered(self, key: Key) -> Iterable[Row]:
        return self.rows.values(key, self.read[key][HELD if self._streams else SENT])

    def _judge(self, key: Key, entry: Entry, row: Row) -> tuple[bool, bool]:
        """Whether the condition holds with the row, and if not, whether the row ends this batch or opens the next."""
        includes = bool(self._includes and self._includes(key, row)) or not self.rows.count(entry[HELD])
        holds = self.holds_with(key, entry, row)
        if not holds:
            self.forget_totals(key, entry)
            if not includes:
                self.holds_with(key, entry, row)
        return holds, includes

    def _flush(self, key: Key, entry: Entry, row: Row, includes: bool, now: int) -> Iterable[Event]:
        leaving = all_expired(self.rows.drain(key, entry[SENT]), now)
        entry[HELD], entry[SENT] = entry[SENT], entry[HELD]
        self.rows.append(key, entry[SENT if includes else HELD], row)
        return chain(leaving, all_current((*sent[:-1], now) for sent in self.rows.values(key, entry[SENT])))

    def _end_stream(self, key: Key, entry: Entry, row: Row, includes: bool, now: int) -> Iterable[Event]:
        leaving = all_expired(self.rows.drain(key, entry[HELD]), now)
        if includes:
            return chain(((CURRENT, row),), leaving, (expired(row, now),))
        self.rows.append(key, entry[HELD], row)
        return chain(leaving, ((CURRENT, row),))
