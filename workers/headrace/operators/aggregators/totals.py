"""Aggregators whose state is a few numbers."""

import math
from fractions import Fraction
from typing import Any

from headrace.functions.registry import Registry
from headrace.operators.aggregators import exact
from headrace.operators.contracts import Aggregator, Context
from headrace.plan.expressions import Expr, Type
from headrace.rows import Key

TOTALS = Registry()


class _Plain(Aggregator):
    def __init__(self, context: Context, *arguments: Expr) -> None:
        """It needs neither a space nor its arguments' types."""


@TOTALS.aggregator("count([x any]) -> long")
class Count(_Plain):
    """The number of events; with `x`, of those where it is not null."""

    def empty(self) -> Any:
        return 0

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return state if values and values[0] is None else state + 1

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return state if values and values[0] is None else state - 1

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state


def sum_type(argument: Type) -> Type:
    if argument.is_decimal:
        return Type.decimal(38, argument.scale)
    return Type.DOUBLE if exact.is_real(argument) else Type.LONG


@TOTALS.aggregator("sum(x number) -> double")
@TOTALS.aggregator("sum(x decimal) -> decimal", result_type=sum_type)
@TOTALS.aggregator("sum(x long) -> long")
class Sum(Aggregator):
    """The exact total; null while there is no value. A row that would make it overflow fails."""

    def __init__(self, context: Context, argument: Expr) -> None:
        self._is_real = exact.is_real(argument.type)
        self._is_int = argument.type is Type.INT
        self._least: float
        self._greatest: float
        self._least, self._greatest = exact.bounds(sum_type(argument.type))

    def empty(self) -> Any:
        return [0, 0]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        if (x := values[0]) is None:
            return state
        return [state[0] + 1, exact.plus(state[1], x, True) if self._is_real else self._fitted(state[1] + x)]

    def add_unchecked(self, key: Key, state: Any, *values: Any) -> Any:
        """For where an overflow fails the result, and not the row."""
        if (x := values[0]) is None:
            return state
        return [state[0] + 1, exact.plus(state[1], x) if self._is_real else state[1] + x]

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        if (x := values[0]) is None:
            return state
        if state[0] <= 1:
            return self.empty()
        return [state[0] - 1, exact.plus(state[1], -x) if self._is_real else state[1] - x]

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        if not state[0]:
            return None
        return exact.nearest_double(state[1]) if self._is_real else self._fitted(state[1])

    def over(self, key: Key, column: list[Any], *constants: Any) -> Any:
        # No part of the total may overflow either, as that of ints never does.
        try:
            if self._is_int:
                return sum(column)
            if sum(map(abs, column)) < min(self._greatest, exact.LARGEST):
                return math.fsum(column) + 0.0 if self._is_real else sum(column)
        except TypeError:
            if values := [value for value in column if value is not None]:
                return Sum.over(self, key, values)
            return None
        state = self.empty()
        for value in column:
            exact.require_finite(value if self._is_real else None)
            state = self.add(key, state, value)
        return Sum.value(self, key, state)

    def _fitted(self, total: int) -> int:
        return total if self._least <= total <= self._greatest else exact.sum_overflows()


@TOTALS.aggregator("avg(x decimal) -> double")
@TOTALS.aggregator("avg(x number) -> double")
class Average(Sum):
    """The mean; null while there is no value."""

    def __init__(self, context: Context, argument: Expr) -> None:
        super().__init__(context, argument)
        self._least, self._greatest, self._unit = -math.inf, math.inf, exact.unit(argument.type)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return super().value(key, state) / (state[0] * self._unit) if state[0] else None

    def over(self, key: Key, column: list[Any], *constants: Any) -> Any:
        count = len(column) - column.count(None)
        return super().over(key, column) / (count * self._unit) if count else None


@TOTALS.aggregator("stdDev(x decimal) -> double")
@TOTALS.aggregator("stdDev(x number) -> double")
class StandardDeviation(Aggregator):
    """The population's standard deviation."""

    # The state is the count, a number of binary places, and in units of the last place the sum and the sum of squares.
    # Those are kept as hexadecimal text, because an integer over 64 bits is slow to store.

    def __init__(self, context: Context, argument: Expr) -> None:
        self._unit = exact.unit(argument.type)

    def empty(self) -> Any:
        return [0, 0, "0", "0"]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        return self._moved(state, 1, values[0])

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        return self._moved(state, -1, values[0])

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        count, places, total, squares = self._unpacked(state)
        if not count:
            return None
        # The root is taken to 64 more places. Only totals that release 0.1.0 rounded can give less than zero.
        root = math.isqrt(max(count * squares - total * total, 0) << 128)
        return root / (count * self._unit << (places + 64))

    def _moved(self, state: Any, sign: int, x: Any) -> Any:
        if x is None:
            return state
        exact.require_finite(x)
        count, places, total, squares = self._unpacked(state)
        if count + sign <= 0:
            return self.empty()
        numerator, denominator = x.as_integer_ratio()
        if (finer := denominator.bit_length() - 1 - places) > 0:
            places, total, squares = places + finer, total << finer, squares << 2 * finer
        else:
            numerator <<= -finer
        return [count + sign, places, f"{total + sign * numerator:x}", f"{squares + sign * numerator * numerator:x}"]

    def _unpacked(self, state: Any) -> tuple[int, int, int, int]:
        if len(state) == 4:
            return state[0], state[1], int(state[2], 16), int(state[3], 16)
        # Release 0.1.0 kept the count, the sum, and the sum of squared distances from the mean.
        count, total, distances = state
        if not (count and math.isfinite(total) and math.isfinite(distances)):
            return 0, 0, 0, 0
        places = 64 + max(0, -math.frexp(total)[1])
        squares = Fraction(distances) + Fraction(total) ** 2 / count
        return count, places, round(Fraction(total) * 2**places), round(squares * 4**places)


@TOTALS.aggregator("and(b bool) -> bool")
class All(_Plain):
    """Whether all values are true. Null if there is none."""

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

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        return self.remove(key, state, *values)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return not state[False] if any(state) else None


@TOTALS.aggregator("or(b bool) -> bool")
class AnyTrue(All):
    """Whether some value is true. Null if there is none."""

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return state[True] > 0 if any(state) else None
