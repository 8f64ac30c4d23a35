"""Runs users' Python. What goes in is a copy, and what comes out is checked against the declared type."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from headrace.errors import RowError
from headrace.functions.limits import check_scatter
from headrace.functions.registry import Function
from headrace.functions.typed import from_python
from headrace.plan.catalog import Catalog
from headrace.plan.expressions import Field, Type


@dataclass(frozen=True)
class Extension:
    """What a decorator of `headrace.extend` leaves on the thing that it marks."""

    ATTRIBUTE: ClassVar[str] = "__headrace__"
    register: Callable[[Catalog], None]


def run(function: Function, *values: Any) -> Any:
    """Whatever the function raises fails only its row, and a list or map that it edits is its own copy."""
    try:
        return function(*[copied(value) for value in values])
    except (Exception, SystemExit) as error:
        raise as_row_error(error) from None


def as_row_error(error: BaseException) -> RowError:
    return error if isinstance(error, RowError) else RowError(f"{type(error).__name__}: {error}")


def copied(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(copied, value))
    return {key: copied(item) for key, item in value.items()} if isinstance(value, dict) else value


def result(type: Type, value: Any) -> Any:
    try:
        # NumPy's numbers and arrays become Python's own.
        return from_python(value.tolist() if hasattr(value, "tolist") else value, type)
    except RowError as error:
        raise RowError(f"its result does not fit: {error}", error.hint) from None


def scatter(fields: Sequence[Field], function: Function, *values: Any) -> list[tuple[Any, ...]]:
    def collect(*copies: Any) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        produced: Iterable[Any] = function(*copies) or ()
        for item in produced:
            row = item if isinstance(item, tuple) else (item,)
            if len(row) != len(fields):
                raise RowError(f"it gave {len(row)} values for a row, but declares {len(fields)} fields")
            rows.append(tuple(result(field.type, value) for field, value in zip(fields, row, strict=True)))
            check_scatter(len(rows))
        return rows

    rows: list[tuple[Any, ...]] = run(collect, *values)
    return rows
