"""A field of an external table beside its column: how values pass between their two types."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Final, Literal
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.types import NullType, TypeEngine

from headrace.errors import RowError
from headrace.functions.values import shorten_float32, to_float32, wrap_int, wrap_long
from headrace.plan.expressions import NUMERIC, Field, Type

NEW_COLUMN_TYPES: Final[dict[Type, TypeEngine[Any]]] = {
    Type.STRING: sa.Text(),
    Type.INT: sa.Integer(),
    Type.LONG: sa.BigInteger(),
    Type.FLOAT: sa.Double(),
    Type.DOUBLE: sa.Double(),
    Type.BOOL: sa.Boolean(),
    Type.OBJECT: sa.JSON(none_as_null=True),
}

# How the database's comparison of a column relates to the engine's comparison of the field.
#   number, text, bool: they agree      rounded: they agree to 32 bits      instant: they agree to the millisecond
#   uuid, label: once the value is parsed, or the column is cast to text
Comparable = Literal["number", "text", "bool", "rounded", "instant", "uuid", "label"]

_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND: Final = timedelta(milliseconds=1)


@dataclass(frozen=True, eq=False)
class BoundColumn:
    field: Field
    column: sa.Column[Any]
    dialect: str

    @property
    def selected(self) -> sa.ColumnElement[Any]:
        # SQLAlchemy would round SQLite's numbers to the declared scale, and take any text there for true.
        raw = isinstance(self.column.type, sa.Numeric | sa.Float | sa.Boolean)
        return sa.type_coerce(self.column, NullType()) if raw else self.column

    @property
    def comparable(self) -> Comparable | None:
        """None if the database can't be trusted to find every row that the engine would match."""
        wanted, stored = self.field.type, self.column.type
        if wanted in NUMERIC and isinstance(stored, sa.Integer | sa.Numeric | sa.Float):
            is_32_bits = isinstance(stored, sa.REAL) and self.dialect != "sqlite"
            return "rounded" if wanted is Type.FLOAT or is_32_bits else "number"
        if wanted is Type.LONG and isinstance(stored, sa.DateTime):
            # SQLite keeps a time as text, in more than one spelling.
            return None if self.dialect == "sqlite" else "instant"
        if wanted is Type.BOOL and isinstance(stored, sa.Boolean):
            return "bool"
        if wanted is not Type.STRING:
            return None
        if isinstance(stored, sa.Uuid):
            return "uuid"
        if isinstance(stored, sa.Enum | sa.Integer):
            return "label"
        return "text" if isinstance(stored, sa.String) else None

    def read(self, value: Any) -> Any:
        """The field's value for what the driver returned."""
        if value is None:
            return None
        try:
            return self._read(value)
        except (ValueError, TypeError, ArithmeticError):
            raise RowError(
                f"column `{self.column.name}` of `{self.column.table.name}` holds {str(value)[:80]!r}, "
                f"which is no {self.field.type.value}"
            ) from None

    def written(self, value: Any) -> Any:
        """What the driver takes for the field's value."""
        if value is None:
            return sa.null() if isinstance(self.column.type, sa.JSON) else None
        try:
            return self._written(value)
        except (ValueError, TypeError, ArithmeticError):
            raise RowError(
                f"column `{self.column.name}` of `{self.column.table.name}` can't hold {str(value)[:80]!r}"
            ) from None

    def instant(self, time_ms: int) -> datetime:
        """A column with no time zone holds UTC."""
        moment = _EPOCH + time_ms * _MILLISECOND
        return moment if getattr(self.column.type, "timezone", False) else moment.replace(tzinfo=None)

    def _read(self, value: Any) -> Any:
        match self.field.type:
            case Type.STRING:
                return self._text(value)
            case Type.INT | Type.LONG:
                whole = _epoch_ms(value) if isinstance(value, date) else _whole(value)
                if whole != (wrap_int if self.field.type is Type.INT else wrap_long)(whole):
                    raise OverflowError
                return whole
            case Type.FLOAT:
                return to_float32(float(value))
            case Type.DOUBLE:
                return float(value)
            case Type.BOOL:
                if value not in (0, 1):
                    raise ValueError
                return bool(value)
        return _plain(value)

    def _text(self, value: Any) -> str:
        if isinstance(self.column.type, sa.JSON) or isinstance(value, bool | list | dict):
            return json.dumps(_plain(value), ensure_ascii=False, separators=(",", ":"))
        if isinstance(value, bytes):
            return value.decode()
        if isinstance(self.column.type, sa.CHAR) and self.dialect != "sqlite":
            # The database pads it, and ignores the padding when it compares.
            return str(value).rstrip(" ")
        return value.isoformat() if isinstance(value, date | time) else str(value)

    def _written(self, value: Any) -> Any:
        stored, is_text = self.column.type, self.field.type is Type.STRING
        if isinstance(stored, sa.DateTime | sa.Date):
            moment = self.instant(_epoch_ms(datetime.fromisoformat(value)) if is_text else value)
            return moment if isinstance(stored, sa.DateTime) else moment.date()
        if is_text and isinstance(stored, sa.Uuid):
            return UUID(value)
        if is_text and isinstance(stored, sa.JSON):
            return json.loads(value)
        if is_text and isinstance(stored, sa.Integer):
            return int(value)
        if isinstance(stored, sa.String) and not isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        if isinstance(stored, sa.Integer) and isinstance(value, bool):
            return int(value)
        return shorten_float32(value) if self.field.type is Type.FLOAT else value


def _whole(value: Any) -> int:
    whole = int(value)
    if not isinstance(value, str) and whole != value:
        raise ValueError
    return whole


def _epoch_ms(value: date) -> int:
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def _plain(value: Any) -> Any:
    """As one of the types that a row may hold."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Decimal):
        return float(value)
    if value is None or isinstance(value, int | float | str | bytes | dict):
        return value
    return value.isoformat() if isinstance(value, date | time) else str(value)
