"""Aggregators whose state is a few numbers."""

import math
from typing import Any

from headrace.functions.registry import Registry
from headrace.functions.values import wrap_long
from headrace.operators.contracts import Aggregator, Context
from headrace.plan.expressions import Expr, Type
from headrace.rows import Key

TOTALS = Registry()


class _Plain(Aggregator):
    def __init__(self, context: Context, *arguments: Expr) -> None:
        """It needs neither a space nor its arguments' types."""


@TOTALS.aggregator("count([x any]) -> long")
class Count(_Plain):
    """The number of events. A null `x` counts too."""

    def empty(self) -> Any:
        return 0

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return state + 1

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return state - 1

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state


@TOTALS.aggregator("sum(x number) -> double")
@TOTALS.aggregator("sum(x long) -> long")
class Sum(Aggregator):
    """The total; null while there is no value."""

    def __init__(self, context: Context, argument: Expr) -> None:
        self._is_integer = argument.type in (Type.INT, Type.LONG)

    def empty(self) -> Any:
        return [0, 0]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return state if values[0] is None else self._moved(state, 1, values[0])

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return state if values[0] is None else self._moved(state, -1, -values[0])

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state[1] if state[0] else None

    def _moved(self, state: Any, count: int, amount: Any) -> Any:
        count, total = state[0] + count, state[1] + amount
        return [count, wrap_long(total) if self._is_integer else float(total)] if count else [0, 0]


@TOTALS.aggregator("avg(x number) -> double")
class Average(Sum):
    """The mean; null while there is no value."""

    def __init__(self, context: Context, argument: Expr) -> None:
        self._is_integer = False

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state[1] / state[0] if state[0] else None


@TOTALS.aggregator("stdDev(x number) -> double")
class StandardDeviation(_Plain):
    """The population's standard deviation."""

    def empty(self) -> Any:
        # The count, the total, and the sum of squared distances from the mean (Welford's method).
        return [0, 0.0, 0.0]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return self._moved(state, 1, values[0])

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return self._moved(state, -1, values[0])

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        # Rounding can leave the squares a little below zero.
        return math.sqrt(max(state[2], 0.0) / state[0]) if state[0] else None

    def _moved(self, state: Any, sign: int, x: Any) -> Any:
        if x is None:
            return state
        count, total = state[0] + sign, state[1] + sign * x
        if count <= 1:
            return [1, total, 0.0] if count == 1 else self.empty()
        return [count, total, state[2] + sign * (x - state[1] / state[0]) * (x - total / count)]


@TOTALS.aggregator("and(b bool) -> bool")
class All(_Plain):
    """Whether there is a value and all are true."""

    def empty(self) -> Any:
        # How many are false, and how many true.
        return [0, 0]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        if values[0] is not None:
            state[values[0]] += 1
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        if values[0] is not None and state[values[0]]:
            state[values[0]] -= 1
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state[True] > 0 and not state[False]


@TOTALS.aggregator("or(b bool) -> bool")
class AnyTrue(All):
    """Whether some value is true."""

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state[True] > 0
