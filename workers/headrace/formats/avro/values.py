"""Avro's logical types as field values and back. Nothing here reads the machine's time zone."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any
from uuid import UUID

from headrace.formats.fields import BOUNDS, from_data
from headrace.formats.times import EPOCH, epoch_ms
from headrace.plan.expressions import Field, Type


def from_avro(field: Field) -> Callable[[Any], Any]:
    checked = from_data(field)

    def convert(value: Any) -> Any:
        if value is None or type(value) in (str, int, float, bool):
            return checked(value)
        if field.type is Type.STRING and isinstance(value, date | time):
            return value.isoformat()
        if isinstance(value, Decimal) and field.type not in (Type.STRING, Type.OBJECT):
            return checked(int(value) if field.type in BOUNDS and value == int(value) else float(value))
        return checked(plain(value))

    return convert


def plain(value: Any) -> Any:
    """Moments and dates as epoch ms, a time of day as ms since midnight, decimals and UUIDs as exact text."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, datetime):
        return epoch_ms(value)
    if isinstance(value, date):
        return epoch_ms(datetime.combine(value, time()))
    if isinstance(value, time):
        return epoch_ms(datetime.combine(EPOCH, value))
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value) if isinstance(value, UUID) else value


def to_avro(value: Any, schema: Any, named: dict[str, Any]) -> Any:
    """The reverse, led by the schema, because 1000 means another moment to each kind of timestamp."""
    if value is None:
        return None
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return to_avro(value, branches[0], named) if len(branches) == 1 else value
    if isinstance(schema, str):
        return to_avro(value, named[schema], named) if schema in named else value
    if convert := _LOGICAL.get(schema.get("logicalType")):
        return convert(value, schema)
    if schema["type"] == "record" and isinstance(value, dict):
        return {f["name"]: to_avro(value[f["name"]], f["type"], named) for f in schema["fields"] if f["name"] in value}
    if schema["type"] == "array" and isinstance(value, list):
        return [to_avro(item, schema["items"], named) for item in value]
    if schema["type"] == "map" and isinstance(value, dict):
        return {name: to_avro(item, schema["values"], named) for name, item in value.items()}
    return value


def _moment(value: Any, schema: Any) -> datetime:
    if isinstance(value, str):
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return EPOCH + timedelta(milliseconds=value)


def _time_of_day(value: Any, schema: Any) -> time:
    return time.fromisoformat(value) if isinstance(value, str) else _moment(value, schema).time()


def _decimal(value: Any, schema: Any) -> Decimal:
    try:
        # A real is rounded to the scale, since 0.1 + 0.2 has no exact form. Text must fit as it is.
        return Decimal(f"{value:.{schema.get('scale', 0)}f}" if isinstance(value, float) else value)
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a decimal") from None


_LOGICAL: dict[str, Callable[[Any, Any], Any]] = {
    "timestamp-millis": _moment,
    "timestamp-micros": _moment,
    "local-timestamp-millis": lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    "local-timestamp-micros": lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    "date": lambda value, schema: _moment(value, schema).date(),
    "time-millis": _time_of_day,
    "time-micros": _time_of_day,
    "decimal": _decimal,
    "uuid": lambda value, schema: UUID(str(value)),
}
