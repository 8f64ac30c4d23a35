"""How a search finds its candidates among the rows of a table or a window. The condition is tested on them after."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

from headrace.plan.coercion import is_number
from headrace.plan.expressions import Column, Expr, TableColumn, Type
from headrace.plan.model import Table
from headrace.plan.physical.conditions import Searched, comparisons, equalities, on_one_row

FIELD = Column | TableColumn


@dataclass(frozen=True)
class HashIndex:
    """Pairs of what is computed from a stored row, and the value that it must equal."""

    rule: ClassVar[str] = "use-hash-index"
    pairs: tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True)
class PrimaryKey(HashIndex):
    rule = "use-primary-key"


@dataclass(frozen=True)
class RangeIndex:
    """The rows whose `low` is at most `greatest`, and whose `high` is at least `least`. None stands for no bound."""

    rule: ClassVar[str] = "use-range-index"
    low: Expr
    high: Expr
    least: Expr | None
    greatest: Expr | None


# None reads every row.
Access = HashIndex | RangeIndex | None


def window_access(condition: Expr | None, searched: Searched, apart_by: Expr | None, off: Collection[str]) -> Access:
    """`apart_by` is what all the searched rows have in common, so that an index of it would find them all."""
    pairs = {on_one_row(own): given for own, given in equalities(condition, searched).items()}
    hashed = tuple(pair for pair in pairs.items() if pair[0] != apart_by)
    bounds = [(on_one_row(own), operator, given) for own, operator, given in _bounds(condition, searched)]
    return _first_on(off, HashIndex(hashed) if hashed else None, _bounded_twice(bounds))


def table_access(
    table: Table, condition: Expr | None, searched: Searched, apart_by: Expr | None, off: Collection[str]
) -> Access:
    pinned = {
        own.index: (own, given) for own, given in equalities(condition, searched).items() if isinstance(own, FIELD)
    }
    has_key = bool(table.unique) and pinned.keys() >= set(table.unique[0])
    hashed = sorted(pinned.keys() - {apart_by.index if isinstance(apart_by, FIELD) else None})
    bounds = [bound for bound in _bounds(condition, searched) if isinstance(bound[0], FIELD)]
    return _first_on(
        off,
        PrimaryKey(tuple(pinned[column] for column in table.unique[0])) if has_key else None,
        HashIndex(tuple(pinned[column] for column in hashed)) if hashed else None,
        _bounded_twice(bounds),
        _bounded_once(bounds, {column for columns in (*table.unique, *table.indexes) for column in columns}),
    )


def _first_on(off: Collection[str], *choices: Access) -> Access:
    return next((choice for choice in choices if choice and choice.rule not in off), None)


def _bounds(condition: Expr | None, searched: Searched) -> list[tuple[Expr, str, Expr]]:
    return [
        (own, operator, given)
        for own, operator, given in comparisons(condition, searched)
        if operator != "==" and all(map(_is_number, (own.type, given.type)))
    ]


def _is_number(type: Type) -> bool:
    """Whether a row holds it as one."""
    return is_number(type) or type in (Type.TIMESTAMP, Type.DATE)


def _bounded_twice(bounds: list[tuple[Expr, str, Expr]]) -> RangeIndex | None:
    """One value between two bounds or, failing that, a stored span that must reach into a range."""
    ranges = [
        RangeIndex(low, high, least, greatest)
        for low, below, greatest in bounds
        for high, above, least in bounds
        if below.startswith("<") and above.startswith(">")
    ]
    return min(ranges, key=lambda index: index.low != index.high, default=None)


def _bounded_once(bounds: list[tuple[Expr, str, Expr]], indexed: set[int]) -> RangeIndex | None:
    """One bound lets half the rows through on average, so its index is kept only where the program asks for it."""
    for own, operator, given in bounds:
        if isinstance(own, FIELD) and own.index in indexed:
            return RangeIndex(own, own, *((None, given) if operator.startswith("<") else (given, None)))
    return None
