"""SQL's aggregators that Siddhi lacks. `plan.check.sql_aggregates` makes the rest out of others."""

import math
from fractions import Fraction
from functools import partial
from typing import Any

from headrace.errors import ProgramError
from headrace.functions.objects import address_part
from headrace.functions.registry import Registry
from headrace.operators.aggregators import exact
from headrace.operators.aggregators.ranking import Percentile
from headrace.operators.aggregators.totals import Average, StandardDeviation, Sum, sum_type
from headrace.operators.contracts import Aggregator, Context
from headrace.operators.structures import Map, Pages
from headrace.plan.coercion import written_number
from headrace.plan.expressions import Constant, Expr
from headrace.rows import Key

SQL = Registry()


class Spread(StandardDeviation):
    def __init__(self, is_sample: bool, is_variance: bool, context: Context, argument: Expr) -> None:
        super().__init__(context, argument)
        self._is_sample, self._is_variance = is_sample, is_variance

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        count, places, total, squares = self._unpacked(state)
        if count <= self._is_sample:
            return None
        above = max(count * squares - total * total, 0)
        below = count * (count - self._is_sample) * self._unit**2 << 2 * places
        return above / below if self._is_variance else math.isqrt(above * below << 128) / (below << 64)


for _name, _is_sample, _is_variance, _doc in (
    ("stddev_samp", True, False, "The sample's standard deviation; null for one value. Also written `stddev`."),
    ("stddev_pop", False, False, "The population's standard deviation."),
    ("var_samp", True, True, "The sample's variance. Also written `variance`."),
    ("var_pop", False, True, "The population's variance."),
):
    for _kind in ("number", "decimal"):
        SQL.aggregator(f"{_name}(x {_kind}) -> double", _doc)(partial(Spread, _is_sample, _is_variance))


def _fraction(written: Expr) -> Fraction:
    assert isinstance(written, Constant)
    return Fraction(written_number(written)) / exact.unit(written.type)


def _check_fraction(argument: Expr, fraction: Expr) -> None:
    if not 0 <= _fraction(fraction) <= 1:
        raise ProgramError("the fraction must be from 0 to 1", "the median is 0.5", fraction.span)


@SQL.aggregator("quantile_disc(x ordered, fraction constant number) -> ordered", grows=True, check=_check_fraction)
class DiscreteQuantile(Percentile):
    """The first value with at least that fraction of all at or below it. Also written `percentile_disc(0.95) WITHIN
    GROUP (ORDER BY x)`."""

    def __init__(self, context: Context, argument: Expr, fraction: Expr) -> None:
        super().__init__(context, argument, fraction)
        self._fraction, self._unit = _fraction(fraction), exact.unit(argument.type)

    def rank(self, count: int) -> int:
        return math.ceil(self._fraction * count)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self.around(key, state)[0]


@SQL.aggregator("quantile_cont(x decimal, fraction constant number) -> double", grows=True, check=_check_fraction)
@SQL.aggregator("quantile_cont(x number, fraction constant number) -> double", grows=True, check=_check_fraction)
class ContinuousQuantile(DiscreteQuantile):
    """As `quantile_disc`, but between two values it interpolates. Also written `percentile_cont`, and `median(x)`."""

    def rank(self, count: int) -> int:
        return math.floor(self._fraction * (count - 1)) + 1

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        below, above, count = self.around(key, state)
        if not count:
            return None
        weight = self._fraction * (count - 1) % 1
        return self.rounded(Fraction(below) * (1 - weight) + (Fraction(above) * weight if weight else 0))

    def rounded(self, between: Fraction) -> Any:
        return float(between / self._unit)


class TimeQuantile(ContinuousQuantile):
    def rounded(self, between: Fraction) -> Any:
        return round(between)


for _kind in ("timestamp", "interval"):
    _signature = f"quantile_cont(x {_kind}, fraction constant number) -> {_kind}"
    SQL.aggregator(_signature, "Times are rounded to the microsecond.", grows=True, check=_check_fraction)(TimeQuantile)


class OfDistinct(Aggregator):
    """Gives another aggregator each different value once. The state is how often each is held, and the other's."""

    def __init__(self, build: type[Sum], context: Context, argument: Expr) -> None:
        self._counts, self._inner = Map(Pages(context.space)), build(context, argument)

    def empty(self) -> Any:
        return [Map.new(), self._inner.empty()]

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        count = self._counts.get(key, state[0], name := address_part(values[0])) or 0
        if not count:
            state[1] = self._inner.add(key, state[1], *values)
        self._counts.put(key, state[0], name, count + 1)
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        if (count := self._counts.get(key, state[0], name := address_part(values[0])) or 0) > 1:
            self._counts.put(key, state[0], name, count - 1)
        elif count:
            state[1] = self._inner.remove(key, state[1], *values)
            self._counts.remove(key, state[0], name)
        return state

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        return self.remove(key, state, *values)

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._inner.value(key, state[1])

    def release(self, key: Key, state: Any) -> None:
        self._counts.clear(key, state[0])


for _kind in ("number", "decimal"):
    _declare = SQL.aggregator(f"sum_distinct(x {_kind}) -> any", "`sum(DISTINCT x)`.", grows=True, result_type=sum_type)
    _declare(partial(OfDistinct, Sum))
    SQL.aggregator(f"avg_distinct(x {_kind}) -> double", "`avg(DISTINCT x)`.", grows=True)(partial(OfDistinct, Average))
