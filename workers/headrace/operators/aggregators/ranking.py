"""Aggregators that pick a value by its rank: in size, or in order of arrival."""

import math
import operator
from collections.abc import Callable
from typing import Any

from headrace.errors import ProgramError
from headrace.functions.registry import Registry
from headrace.functions.signature import literal
from headrace.operators.contracts import Aggregator, Context, OrderedAggregator
from headrace.operators.structures import Pages, Root, Sorted
from headrace.plan.expressions import Expr
from headrace.rows import Key

RANKING = Registry()


def _has_rank(value: Any) -> bool:
    """NaN has no place in an order, so it is skipped as null is."""
    return value is not None and value == value


class _Best(Aggregator):
    """Keeps only the value that beats the others, which is enough where no row ever leaves."""

    def __init__(self, beats: Callable[[Any, Any], bool], outlives_rows: bool = False) -> None:
        self._beats = beats
        self.outlives_rows = outlives_rows

    def empty(self) -> Any:
        return None

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        x = values[0]
        return x if x is not None and x == x and (state is None or self._beats(x, state)) else state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state


class _Extreme(Aggregator):
    """Keeps a count for each value, so that the next extreme is at hand when one leaves."""

    def __init__(self, context: Context, largest: bool = False) -> None:
        self._sorted = Sorted(Pages(context.space))
        self._end = self._sorted.last if largest else self._sorted.first

    def empty(self) -> Any:
        return Sorted.new()

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        if _has_rank(values[0]):
            self._put(key, state, values[0])
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        if _has_rank(values[0]):
            self._take(key, state, values[0])
        return state

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        return self.remove(key, state, *values)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._end(key, state)[0] if Sorted.count(state) else None

    def release(self, key: Key, state: Any) -> None:
        self._sorted.clear(key, state)

    def _put(self, key: Key, root: Root, x: Any) -> None:
        self._sorted.put(key, root, x, self._sorted.get(key, root, x, 0) + 1)

    def _take(self, key: Key, root: Root, x: Any) -> bool:
        count: int = self._sorted.remove(key, root, x, 0)
        if count > 1:
            self._sorted.put(key, root, x, count - 1)
        return count > 0


@RANKING.aggregator("min(x ordered) -> ordered")
def minimum(context: Context, argument: Expr) -> Aggregator:
    """The smallest value."""
    return _Extreme(context) if context.removes else _Best(operator.lt)


@RANKING.aggregator("max(x ordered) -> ordered")
def maximum(context: Context, argument: Expr) -> Aggregator:
    """The largest value."""
    return _Extreme(context, largest=True) if context.removes else _Best(operator.gt)


@RANKING.aggregator("minForever(x ordered) -> ordered")
def minimum_forever(context: Context, argument: Expr) -> Aggregator:
    """The smallest value, even if it has left a sliding window. A new batch of a tumbling window clears it."""
    return _Best(operator.lt, outlives_rows=True)


@RANKING.aggregator("maxForever(x ordered) -> ordered")
def maximum_forever(context: Context, argument: Expr) -> Aggregator:
    """The largest value, even if it has left a sliding window. A new batch of a tumbling window clears it."""
    return _Best(operator.gt, outlives_rows=True)


def _check_percent(argument: Expr, percent: Expr) -> None:
    if not 0 < float(str(literal(percent))) <= 100:
        raise ProgramError("a percentile must be above 0 and at most 100", "the median is 50", percent.span)


# A percentile's state: the values up to its rank, the rest, and how many each holds.
_LOW, _HIGH, _LOW_COUNT, _COUNT = range(4)


@RANKING.aggregator("math:percentile(x number, p constant number) -> double", grows=True, check=_check_percent)
class Percentile(_Extreme):
    """The value whose rank is nearest to `p` percent of the count, or the mean of two if that is a whole number."""

    def __init__(self, context: Context, argument: Expr, percent: Expr) -> None:
        super().__init__(context)
        self._percent = float(str(literal(percent)))

    def empty(self) -> Any:
        return [Sorted.new(), Sorted.new(), 0, 0]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        if _has_rank(x := values[0]):
            is_low = state[_COUNT] > 0 and x < self._sorted.last(key, state[_LOW])[0]
            self._put(key, state[_LOW if is_low else _HIGH], x)
            self._balance(key, state, state[_LOW_COUNT] + is_low, state[_COUNT] + 1)
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        if _has_rank(x := values[0]):
            was_low = self._take(key, state[_LOW], x)
            if was_low or self._take(key, state[_HIGH], x):
                self._balance(key, state, state[_LOW_COUNT] - was_low, state[_COUNT] - 1)
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        if not state[_COUNT]:
            return None
        below = float(self._sorted.last(key, state[_LOW])[0])
        if self._percent * state[_COUNT] / 100 == state[_LOW_COUNT] < state[_COUNT]:
            return (below + self._sorted.first(key, state[_HIGH])[0]) / 2
        return below

    def release(self, key: Key, state: Any) -> None:
        self._sorted.clear(key, state[_LOW])
        self._sorted.clear(key, state[_HIGH])

    def rank(self, count: int) -> int:
        """How many of the values are at or below the wanted one."""
        return math.floor(self._percent * count / 100 + 0.5)

    def around(self, key: Key, state: Any) -> tuple[Any, Any, int]:
        """The value of that rank, the next one, and how many there are."""
        below = self._sorted.last(key, state[_LOW])[0] if state[_COUNT] else None
        above = self._sorted.first(key, state[_HIGH])[0] if state[_LOW_COUNT] < state[_COUNT] else None
        return below, above, state[_COUNT]

    def _balance(self, key: Key, state: Any, low_count: int, count: int) -> None:
        wanted = min(count, max(1, self.rank(count)))
        moves_up = low_count > wanted
        source, target = (state[_LOW], state[_HIGH]) if moves_up else (state[_HIGH], state[_LOW])
        for _ in range(abs(low_count - wanted)):
            x = (self._sorted.last if moves_up else self._sorted.first)(key, source)[0]
            self._take(key, source, x)
            self._put(key, target, x)
        state[_LOW_COUNT:] = wanted, count


class _Arrivals(OrderedAggregator):
    """The values by number of arrival, which is the ticket, and those numbers by value."""

    def __init__(self, context: Context, latest: bool = False) -> None:
        self._sorted = Sorted(Pages(context.space))
        self._end = self._sorted.last if latest else self._sorted.first

    def empty(self) -> Any:
        return [Sorted.new(), Sorted.new()]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        if _has_rank(values[0]):
            self.last_ticket = self._sorted.append(key, state[0], values[0])
            self._sorted.put(key, state[1], [repr(values[0]), self.last_ticket], 0)
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        text = repr(values[0])
        oldest = next(self._sorted.items(key, state[1], [text, 0]), None)
        return self.withdraw(key, state, oldest[0][1], *values) if oldest and oldest[0][0] == text else state

    def withdraw(self, key: Key, state: Any, ticket: int, *values: Any) -> Any:
        if _has_rank(values[0]):
            self._sorted.remove(key, state[1], [repr(values[0]), ticket])
            self._sorted.remove(key, state[0], ticket)
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._end(key, state[0])[1] if Sorted.count(state[0]) else None

    def release(self, key: Key, state: Any) -> None:
        for root in state:
            self._sorted.clear(key, root)


@RANKING.aggregator("firstval(x T) -> T")
def first_value(context: Context, argument: Expr) -> Aggregator:
    """The oldest value in the window."""
    return _Arrivals(context) if context.removes else _Best(lambda new, old: False)


@RANKING.aggregator("lastval(x T) -> T")
def last_value(context: Context, argument: Expr) -> Aggregator:
    """The newest value in the window."""
    return _Arrivals(context, latest=True) if context.removes else _Best(lambda new, old: True)
