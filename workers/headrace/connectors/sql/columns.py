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
from headrace.functions import decimals
from headrace.functions.conversion import fitted
from headrace.functions.instants import DAY_US
from headrace.functions.json_text import parse_as_written
from headrace.functions.typed import from_python, to_object, to_python
from headrace.functions.values import shorten_float32, text_writer
from headrace.plan.expressions import NUMERIC, Field, Type

_NEW_COLUMN_TYPES: Final[dict[Type, TypeEngine[Any]]] = {
    Type.STRING: sa.Text(),
    Type.INT: sa.Integer(),
    Type.LONG: sa.BigInteger(),
    Type.FLOAT: sa.Double(),
    Type.DOUBLE: sa.Double(),
    Type.BOOL: sa.Boolean(),
    Type.TIMESTAMP: sa.DateTime(timezone=True),
    Type.DATE: sa.Date(),
    Type.BYTES: sa.LargeBinary(),
}
_PLAIN_TYPES: Final = (*NUMERIC, Type.STRING, Type.BOOL, Type.OBJECT)

# How the database's comparison of a column relates to the engine's comparison of the field.
#   exact: they agree, on the value as it is written
#   number, text, bool: they agree      rounded: they agree to 32 bits      instant: they agree to the millisecond
#   uuid, label: once the value is parsed, or the column is cast to text
Comparable = Literal["exact", "number", "text", "bool", "rounded", "instant", "uuid", "label"]

_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND: Final = timedelta(milliseconds=1)


def new_column_type(type: Type) -> TypeEngine[Any]:
    if type.is_decimal:
        # SQLite would keep a number as a double.
        return sa.Numeric(type.precision, type.scale).with_variant(sa.Text(), "sqlite")
    return _NEW_COLUMN_TYPES.get(type, sa.JSON(none_as_null=True))


@dataclass(frozen=True, eq=False)
class BoundColumn:
    field: Field
    column: sa.Column[Any]
    dialect: str

    @property
    def selected(self) -> sa.ColumnElement[Any]:
        if self.field.type.is_nested and isinstance(self.column.type, sa.JSON):
            # The driver would read its numbers as doubles.
            return sa.cast(self.column, sa.Text())
        # SQLAlchemy would round SQLite's numbers to the declared scale, and take any text there for true.
        raw = isinstance(self.column.type, sa.Numeric | sa.Float | sa.Boolean)
        return sa.type_coerce(self.column, NullType()) if raw else self.column

    @property
    def comparable(self) -> Comparable | None:
        """None if the database can't be trusted to find every row that the engine would match."""
        wanted, stored = self.field.type, self.column.type
        if wanted not in _PLAIN_TYPES:
            alike = {"decimal": sa.Numeric | sa.Integer, "timestamp": sa.DateTime, "date": sa.Date}.get(wanted.kind)
            is_exact = alike and isinstance(stored, alike) and not isinstance(stored, sa.Float)
            return "exact" if is_exact and self.dialect != "sqlite" else None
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
        except (ValueError, TypeError, ArithmeticError, RowError):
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
        except (ValueError, TypeError, ArithmeticError, RowError):
            raise RowError(
                f"column `{self.column.name}` of `{self.column.table.name}` can't hold "
                f"{text_writer(self.field.type)(value)[:80]!r}"
            ) from None

    def instant(self, time_ms: int) -> datetime:
        return self.zoned(_EPOCH + time_ms * _MILLISECOND)

    def zoned(self, moment: datetime) -> datetime:
        """A column with no time zone holds UTC."""
        return moment if getattr(self.column.type, "timezone", False) else moment.replace(tzinfo=None)

    def _read(self, value: Any) -> Any:
        match self.field.type:
            case Type.STRING:
                return self._text(value)
            case Type.INT | Type.LONG:
                return fitted(self.field.type, _epoch_ms(value) if isinstance(value, date) else _whole(value))
            case Type.FLOAT | Type.DOUBLE:
                return fitted(self.field.type, float(value))
            case Type.BOOL:
                if value not in (0, 1):
                    raise ValueError
                return bool(value)
            case Type.OBJECT:
                return _plain(value)
            case Type.TIMESTAMP if isinstance(value, date) and not isinstance(value, datetime):
                value = datetime.combine(value, time())
        is_json = self.field.type.is_nested and isinstance(value, str)
        return from_python(parse_as_written(value) if is_json else value, self.field.type)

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
        if self.field.type not in _PLAIN_TYPES:
            return self._written_exactly(value)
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
        if self.dialect == "sqlite" and value != value:
            raise ValueError  # It would store NaN as null.
        if isinstance(stored, sa.Integer) and isinstance(value, bool | float):
            return _whole(value)
        return shorten_float32(value) if self.field.type is Type.FLOAT else value

    def _written_exactly(self, held: Any) -> Any:
        """Raises where the database would round or cut the value."""
        stored, type = self.column.type, self.field.type
        if isinstance(stored, sa.JSON):
            return to_object(held, type)
        if isinstance(stored, sa.String):
            return text_writer(type)(held)
        value = to_python(held, type)
        if type is Type.TIMESTAMP:
            digits = getattr(stored, "precision", None)
            if held % (DAY_US if isinstance(stored, sa.Date) else 10 ** (6 - (6 if digits is None else digits))):
                raise ValueError
            return value.date() if isinstance(stored, sa.Date) else self.zoned(value)
        if type.is_decimal and isinstance(stored, sa.Integer):
            return _whole(value)
        if type.is_decimal and (isinstance(stored, sa.Float) or self.dialect == "sqlite"):
            if decimals.exact(real := float(value), type) != held:
                raise ValueError
            return real
        has_scale = isinstance(stored, sa.Numeric) and stored.precision is not None
        if type.is_decimal and has_scale and held % 10 ** max(0, type.scale - (getattr(stored, "scale", 0) or 0)):
            raise ValueError
        return value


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
