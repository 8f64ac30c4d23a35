"""Window functions as folds over the rows of a frame. A state starts as None, and is never changed in place."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from headrace.operators.views.accumulators import gather, quantile_cut
from headrace.operators.views.arithmetic import Moments, add_reals, interpolate
from headrace.plan.expressions import Type
from headrace.plan.views.circuit import Measure

# Unless they ignore nulls, these count a null as a value.
_TAKE_NULLS = ("first", "last", "nth", "array_agg")


@dataclass(frozen=True)
class Fold:
    # (state, one or more values) -> state
    add: Callable[[Any, list[Any]], Any]
    # Of a state that is not None.
    value: Callable[[Any], Any] = lambda state: state
    empty: Any = None


def values_of(measure: Measure, rows: list[Any], orders: list[Any]) -> list[list[Any]]:
    """For each row, a list of the one value that it gives the function, or of none."""
    if measure.function in ("rank", "dense_rank"):
        return [[order] for order in orders]
    positions, only = [argument.index for argument in measure.arguments], measure.only
    takes_nulls = measure.function in _TAKE_NULLS
    given = []
    for row in rows:
        parts = [row[position] for position in positions]
        counts = (only is None or row[only.index]) and (takes_nulls or None not in parts)
        given.append([parts[0] if len(parts) == 1 else parts] if counts else [])
    return given


def fold_for(measure: Measure) -> Fold:
    if measure.distinct:
        plain = _plain_fold(measure)
        return Fold(_collect, lambda state: plain.value(plain.add(None, list(dict.fromkeys(state)))), plain.empty)
    return _plain_fold(measure)


def _plain_fold(measure: Measure) -> Fold:
    match measure.function:
        case "count":
            return Fold(lambda state, values: (state or 0) + len(values), empty=0)
        case "sum" if measure.type is Type.DOUBLE:
            return Fold(lambda state, values: add_reals(state or (), values), lambda parts: parts[0] if parts else 0.0)
        case "sum":
            return Fold(lambda state, values: (state or 0) + sum(values))
        case "min" | "max":
            best = min if measure.function == "min" else max
            return Fold(lambda state, values: best(values) if state is None else best(state, *values))
        case "first":
            return Fold(lambda state, values: state or values[:1], lambda state: state[0])
        case "last":
            return Fold(lambda state, values: values[-1:], lambda state: state[0])
        case "nth":
            return Fold(lambda state, values: _nth(measure.parameter, state, values), lambda state: state[1])
        case "rank" | "dense_rank":
            return Fold(_rank, lambda state: state[1 + (measure.function == "dense_rank")])
        case "string_agg" | "array_agg":
            return Fold(_collect, lambda state: gather(measure, state))
        case "quantile_cont" | "quantile_disc":
            return Fold(_collect, lambda state: _quantile(measure, sorted(state)))
        case "mode":
            return Fold(_collect, lambda state: Counter(sorted(state)).most_common(1)[0][0])
    moments = Moments(measure.function, [argument.type for argument in measure.arguments])
    return Fold(lambda state, values: moments.add(state, [(value, 1) for value in values]), moments.value)


def _collect(state: Any, values: list[Any]) -> list[Any]:
    return [*(state or ()), *values]


def _nth(wanted: int, state: Any, values: list[Any]) -> list[Any]:
    seen, found = state or (0, None)
    return [min(seen + len(values), wanted), values[wanted - seen - 1] if 0 < wanted - seen <= len(values) else found]


def _rank(state: Any, orders: list[Any]) -> list[Any]:
    rows, rank, dense, last = state or (0, 0, 0, None)
    (order,) = orders
    return [rows + 1, rank, dense, last] if order == last else [rows + 1, rows + 1, dense + 1, order]


def _quantile(measure: Measure, values: list[Any]) -> Any:
    size, share = quantile_cut(measure, Fraction(measure.parameter[0]), len(values))
    if measure.function == "quantile_disc":
        return values[size - 1]
    return interpolate(values[size - 1], values[size - (not share)], share, measure.arguments[0].type, measure.type)
