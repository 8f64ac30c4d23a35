"""Turns a look-up's conditions into SQL.

The engine tests every row again, so the SQL may find too much but never too little. Whatever the database might
judge otherwise than the engine is left out: arithmetic on columns, functions, and inequality of text, which depends
on the collation.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Final
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from headrace.connectors.sql.columns import BoundColumn
from headrace.functions.typed import to_python
from headrace.plan import expressions as e

Clause = sa.ColumnElement[bool]
Parameters = tuple[Any, ...]

_COMPARE: Final[dict[str, Callable[[Any, Any], Clause]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_WHOLE: Final = (e.Type.INT, e.Type.LONG)
# Wider than the rounding of a 32-bit float, and than the smallest of them.
_RELATIVE_SLACK: Final = 1e-6
_ABSOLUTE_SLACK: Final = 1e-37
# The years 2 and 9998. Python's dates go little further.
_EARLIEST_MS: Final = -62_100_000_000_000
_LATEST_MS: Final = 253_370_000_000_000


@dataclass(frozen=True)
class Binding:
    """A value that goes to the database as a bound parameter, and how to get it from a look-up's parameters."""

    column: sa.ColumnClause[Any]
    value: Callable[[Parameters], Any]


class Pushdown:
    """`clause` compares the table's columns with those of `bindings`, which belong to a relation named `wanted`."""

    def __init__(self, columns: Sequence[BoundColumn], conditions: Sequence[e.Expr]) -> None:
        self._columns = columns
        self.bindings: list[Binding] = []
        self.clause = sa.and_(sa.true(), *map(self._clause, conditions))

    def _clause(self, condition: e.Expr) -> Clause:
        match condition:
            case e.Logical(operator="and"):
                return sa.and_(self._clause(condition.left), self._clause(condition.right))
            case e.Logical():
                return sa.or_(self._clause(condition.left), self._clause(condition.right))
            case e.Comparison(left=e.TableColumn() as column, right=e.Parameter() | e.Constant() as value):
                return self._comparison(self._columns[column.index], condition.operator, value)
            case e.Comparison(left=e.Parameter() | e.Constant() as value, right=e.TableColumn() as column):
                mirrored = _MIRRORED.get(condition.operator, condition.operator)
                return self._comparison(self._columns[column.index], mirrored, value)
            case e.IsNull(operand=e.TableColumn(index=index)) if self._columns[index].comparable:
                return self._columns[index].column.is_(None)
            case e.Not(operand=e.IsNull(operand=e.TableColumn(index=index))):
                return self._columns[index].column.is_not(None)
            case e.TableColumn(index=index) if self._columns[index].comparable == "bool":
                return self._columns[index].column == sa.true()
            case e.Not(operand=e.TableColumn(index=index)) if self._columns[index].comparable == "bool":
                return self._columns[index].column == sa.false()
            case e.Parameter(type=e.Type.BOOL):
                return self._bind(condition, sa.Boolean()) == sa.true()
        return sa.true()

    def _comparison(self, bound: BoundColumn, sign: str, value: e.Parameter | e.Constant) -> Clause:
        column, kind = bound.column, bound.comparable
        if kind == "exact":
            type = value.type
            if type is e.Type.TIMESTAMP:
                known = self._bind(value, column.type, lambda us: bound.zoned(to_python(us, type)))
            else:
                known = self._bind(
                    value, sa.Date() if type is e.Type.DATE else sa.Numeric(), partial(to_python, type=type)
                )
            return _COMPARE[sign](column, known)
        if value.type in e.NUMERIC and kind == "number" and value.type is not e.Type.FLOAT:
            number = self._bind(value, sa.BigInteger() if value.type in _WHOLE else sa.Double())
            return _COMPARE[sign](column, number)
        if value.type in e.NUMERIC and kind in ("number", "rounded"):
            return self._around(column, sign, value, sa.Double(), _with_slack)
        if value.type in _WHOLE and kind == "instant":
            return self._around(column, sign, value, column.type, lambda ms, side: _beside(bound, ms, side))
        if sign == "==" and value.type is bound.field.type:
            match kind:
                case "text":
                    return column == self._bind(value, sa.Text())
                case "label":
                    return sa.cast(column, sa.Text()) == self._bind(value, sa.Text())
                case "uuid":
                    return column == self._bind(value, sa.Uuid(), _uuid_or_none)
                case "bool":
                    return column == self._bind(value, sa.Boolean())
        return sa.true()

    def _around(
        self,
        column: sa.Column[Any],
        sign: str,
        value: e.Parameter | e.Constant,
        sql_type: TypeEngine[Any],
        bound_beside: Callable[[Any, int], Any],
    ) -> Clause:
        """For a column that is finer than its field: compare with a bound a little below or above the value."""
        clause: Clause = sa.true()
        if sign in ("==", ">", ">="):
            clause &= column >= self._bind(value, sql_type, lambda known: bound_beside(known, -1))
        if sign in ("==", "<", "<="):
            clause &= column <= self._bind(value, sql_type, lambda known: bound_beside(known, +1))
        return clause

    def _bind(
        self, value: e.Parameter | e.Constant, sql_type: TypeEngine[Any], convert: Callable[[Any], Any] | None = None
    ) -> sa.ColumnElement[Any]:
        def converted(parameters: Parameters) -> Any:
            known = parameters[value.index] if isinstance(value, e.Parameter) else value.value
            return known if known is None or convert is None else convert(known)

        name = f"value_{len(self.bindings)}"
        self.bindings.append(Binding(sa.column(name, sql_type), converted))
        return sa.literal_column(f"wanted.{name}", sql_type)


def _with_slack(number: float, side: int) -> float:
    return number if math.isinf(number) else number + side * (abs(number) * _RELATIVE_SLACK + _ABSOLUTE_SLACK)


def _beside(column: BoundColumn, time_ms: int, side: int) -> Any:
    return column.instant(min(max(time_ms + side, _EARLIEST_MS), _LATEST_MS))


def _uuid_or_none(text: str) -> UUID | None:
    try:
        return UUID(text)
    except ValueError:
        return None
