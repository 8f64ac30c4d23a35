"""Expressions and aggregates, each as its SQL and as the plainest Python. Nothing here comes from the engine."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction


class Fails(Exception):
    """The row has no result."""


@dataclass(frozen=True)
class Term:
    sql: str
    # Takes a dict of fields. For a join the names are qualified, as in `a.v`.
    of: Callable


def field(name):
    return Term(name, lambda row: row[name])


def fitted(number, bits):
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        raise Fails
    return number


def double(number):
    try:
        return float(number)
    except OverflowError:
        raise Fails from None


def unless_null(sql, function, *terms):
    def of(row):
        values = [term.of(row) for term in terms]
        return None if None in values else function(*values)

    return Term(sql, of)


def times(term, factor, bits):
    return unless_null(f"{term.sql} * {factor}", lambda value: fitted(value * factor, bits), term)


def tenth(term):
    return unless_null(f"{term.sql} * 0.1", lambda value: value * 0.1, term)


def parsed(term):
    def parse(text):
        if not re.fullmatch(r"\d", text):
            raise Fails
        return int(text)

    return unless_null(f"math:parseInt({term.sql})", parse, term)


def above(term, bound):
    return unless_null(f"{term.sql} > {bound}", lambda value: value > bound, term)


def unequal(term, other):
    return unless_null(f"{term.sql} != {other}", lambda value: value != other, term)


def equal(left, right):
    return unless_null(f"{left.sql} == {right.sql}", lambda a, b: a == b, left, right)


def less(left, right):
    return unless_null(f"{left.sql} < {right.sql}", lambda a, b: a < b, left, right)


def negated(term):
    return unless_null(f"NOT ({term.sql})", lambda value: not value, term)


def is_null(term):
    return Term(f"{term.sql} IS NULL", lambda row: term.of(row) is None)


def either(left, right):
    def of(row):
        values = left.of(row), right.of(row)
        return True if True in values else None if None in values else False

    return Term(f"({left.sql} OR {right.sql})", of)


ARRIVAL = Term("eventTimestamp()", lambda row: row["time"])
IS_PRICED = Term("(T.k == k) IN T", lambda row: row["k"] in row["table"])


@dataclass(frozen=True)
class Aggregate:
    name: str
    argument: Term | None = None
    options: str = ""

    @property
    def sql(self):
        return f"{self.name}({self.argument.sql if self.argument else ''}{self.options})"

    def over(self, values):
        """`values` has one for each covered row, in order of arrival."""
        present = [value for value in values if value is not None]
        if self.name == "count":
            return len(present if self.argument else values)
        if self.name == "distinctCount":
            return len(set(present))
        if self.name == "list:collect":
            return list(dict.fromkeys(values)) if self.options else list(values)
        if self.name == "str:groupConcat":
            return ",".join(map(str, present))
        return _OF_PRESENT[self.name](present) if present else None


def _sum(values):
    total = sum(map(Fraction, values))
    return double(total) if isinstance(values[0], float) else fitted(int(total), 64)


def _mean(values):
    return _sum(values) / len(values) if isinstance(values[0], float) else float(Fraction(sum(values), len(values)))


def _deviation(values):
    mean = sum(map(Fraction, values)) / len(values)
    variance = sum((Fraction(value) - mean) ** 2 for value in values) / len(values)
    return float(Fraction(math.isqrt(math.floor(variance * 4**200)), 2**200))


_OF_PRESENT = {
    "sum": _sum,
    "avg": _mean,
    "stdDev": _deviation,
    "min": min,
    "max": max,
    "firstval": lambda values: values[0],
    "lastval": lambda values: values[-1],
}
