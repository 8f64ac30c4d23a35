"""Exact running totals, so that a result does not depend on the order in which rows came and went."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import fsum, isfinite, isinf, sqrt
from typing import Any

from headrace.plan.expressions import Type
from headrace.state.nan import NAN, ordered


def add_reals(parts: Sequence[float], values: Iterable[float]) -> list[float]:
    """The exact sum, as the nearest double and then what each leaves over. Nothing can be taken out of one that
    is NaN or infinite.
    """
    terms, exact = [*parts, *values], []
    try:
        rest = fsum(terms)
    except ValueError:  # Both infinities.
        return [NAN]
    if rest - rest:
        return [rest if isinf(rest) else NAN]
    while rest:
        exact.append(rest)
        terms.append(-rest)
        rest = fsum(terms)
    return exact


class Moments:
    """Variance, covariance and correlation.

    A state is the count, the count of the values that are not finite, and the text of exact sums: x, y, xx, xy, yy.
    """

    def __init__(self, function: str, types: Sequence[Type]) -> None:
        self._function = function
        self._units = [10**type.scale for type in types]

    def add(self, state: Any, values: Iterable[tuple[Any, int]]) -> Any:
        """A value is a number, or a pair of them."""
        count, odd, *sums = (*state[:2], *map(Fraction, state[2:])) if state else (0, 0, 0, 0, 0, 0, 0)
        for value, weight in values:
            pair = value if len(self._units) > 1 else (value, value)
            count += weight
            try:
                x, y = (number if isinstance(number, int) else Fraction(number) for number in pair)
            except (ValueError, OverflowError):
                odd += weight
                continue
            sums = [total + term * weight for total, term in zip(sums, (x, y, x * x, x * y, y * y), strict=True)]
        return [count, odd, *map(str, sums)] if count else None

    def value(self, state: Any) -> float | None:
        if not state:
            return None
        count, (x, y, xx, xy, yy) = state[0], map(Fraction, state[2:])
        if state[1]:
            return None if count == 1 and self._function.endswith("_samp") else NAN
        spread = xy - x * y / count
        if self._function == "corr":
            both = (xx - x * x / count) * (yy - y * y / count)
            return sqrt(spread * spread / both) * (1 if spread > 0 else -1) if both else None
        divisor = (count - self._function.endswith("_samp")) * self._units[0] * self._units[-1]
        if not divisor:
            return None
        return sqrt(spread / divisor) if self._function.startswith("stddev") else float(spread / divisor)


def quantile_position(fraction: Fraction, size: int, is_continuous: bool) -> tuple[int, Fraction]:
    """How many sorted values lie up to the quantile, and how far it is on the way to the next."""
    if is_continuous:
        whole, rest = divmod(fraction * (size - 1), 1)
        return whole + 1, rest
    return max(1, -(-fraction * size // 1)), Fraction(0)


def interpolate(low: Any, high: Any, share: Fraction, given: Type, wanted: Type) -> Any:
    if not (isfinite(low) and isfinite(high)):
        return ordered(low + high) if share else low
    exact = Fraction(low) + (Fraction(high) - Fraction(low)) * share
    return float(exact / 10**given.scale) if wanted is Type.DOUBLE else round(exact)
