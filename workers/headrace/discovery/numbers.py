"""Chooses the type that holds all of a field's numbers exactly."""

import math
import re
from decimal import Decimal
from typing import Final

from headrace.formats.scalars import EXACT_UP_TO
from headrace.functions.values import BOUNDS
from headrace.language.types import DEFAULT_SCALE, MAX_PRECISION, Type

_MONEY: Final = re.compile(
    r"(?<![a-z])(amount|amt|balance|budget|charge|cost|credit|debit|discount|fare|fee|gross|income|money|net|paid|pay"
    r"|payment|price|profit|refund|revenue|salary|spend|subtotal|tax|tip|total|vat|wage|usd|eur|gbp)s?(?![a-z])"
)
_TIME: Final = re.compile(r"(?<![a-z])(at|ts|on|time|timestamp|date|datetime|epoch|when|created|updated|ms)(?![a-z])")
_CAMEL_HUMP: Final = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PER_SECOND: Final = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
# The years 2001 to 2096.
_LIKELY_SECONDS: Final = (10**9, 4 * 10**9)
# A decimal of this many digits is held in 64 bits.
_USUAL_PRECISION: Final = 18
_DOUBLE_DIGITS: Final = 17


def _words(name: str) -> str:
    return _CAMEL_HUMP.sub("_", name).lower()


def is_money(name: str) -> bool:
    return _MONEY.search(_words(name)) is not None


class Numbers:
    def __init__(self) -> None:
        self.least: float = math.inf
        self.most: float = -math.inf
        # Of each number with a fraction or an exponent: how many digits it was written with after the point.
        self._scales: set[int] = set()
        self._whole_digits = self._significant_digits = 0
        self._is_padded = False
        self._fit_doubles = True

    def add(self, number: float) -> None:
        if isinstance(number, int):
            self._fit_doubles &= abs(number) <= EXACT_UP_TO[Type.DOUBLE]
            self._whole_digits = max(self._whole_digits, Decimal(number).adjusted() + 1)
        elif math.isfinite(number):
            written = Decimal(text := str(number))
            _, digits, exponent = written.as_tuple()
            self._scales.add(max(0, -int(exponent)))
            self._whole_digits = max(self._whole_digits, written.adjusted() + 1)
            self._significant_digits = max(self._significant_digits, len(digits))
            self._is_padded |= text.endswith("0") and int(exponent) < -1
            self._fit_doubles &= written == Decimal(repr(float(number)))
        else:
            # No type reads it from JSON, so it is a bad record.
            self._scales.add(0)
            return
        self.least, self.most = min(self.least, number), max(self.most, number)

    def absorb(self, other: "Numbers") -> None:
        self.least, self.most = min(self.least, other.least), max(self.most, other.most)
        self._scales |= other._scales
        self._whole_digits = max(self._whole_digits, other._whole_digits)
        self._significant_digits = max(self._significant_digits, other._significant_digits)
        self._is_padded |= other._is_padded
        self._fit_doubles &= other._fit_doubles

    @property
    def fit_an_object(self) -> bool:
        """An `object` holds 64-bit integers and doubles."""
        return self._are_longs if not self._scales else self._fit_doubles

    def type(self, name: str) -> Type | None:
        """None if no type of number holds them all."""
        if not self._scales:
            fits = self._whole_digits <= MAX_PRECISION
            return Type.LONG if self._are_longs else Type.decimal(MAX_PRECISION, 0) if fits else None
        scale = max(self._scales)
        # 12.50 is written so by a program that keeps a fixed number of digits.
        is_fixed = self._is_padded and len(self._scales) == 1
        is_exact = (scale == 2 or is_fixed or is_money(name)) and scale <= DEFAULT_SCALE
        if self._fit_doubles and not is_exact:
            return Type.DOUBLE
        if (room := MAX_PRECISION - self._whole_digits) < scale:
            return Type.DOUBLE if self._fit_doubles or self._is_long_form_of_doubles else None
        # Otherwise a later record may well have more digits than the sample.
        scale = scale if is_fixed else min(room, max(4, scale + 2))
        is_small = self._whole_digits + scale + 4 <= _USUAL_PRECISION
        return Type.decimal(_USUAL_PRECISION if is_small else MAX_PRECISION, scale)

    def epoch_unit(self, name: str) -> str | None:
        """The unit in which they are all times of our days, if the field's name speaks of time."""
        if _TIME.search(_words(name)):
            for unit, count in _PER_SECOND.items():
                if _LIKELY_SECONDS[0] * count <= self.least <= self.most < _LIKELY_SECONDS[1] * count:
                    return unit
        return None

    @property
    def _are_longs(self) -> bool:
        return BOUNDS[Type.LONG][0] <= self.least and self.most <= BOUNDS[Type.LONG][1]

    @property
    def _is_long_form_of_doubles(self) -> bool:
        return self._significant_digits <= _DOUBLE_DIGITS and max(-self.least, self.most) < EXACT_UP_TO[Type.DOUBLE]
