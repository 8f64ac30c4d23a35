"""Values as an Avro schema wants them. Nothing here reads the machine's time zone."""

from collections.abc import Callable
from datetime import datetime, time
from decimal import Decimal
from typing import Any, Final
from uuid import UUID

from headrace.formats.natives import as_bytes, as_date, as_decimal, as_moment, as_real, as_text
from headrace.formats.records import BadRecord
from headrace.functions import decimals
from headrace.plan.expressions import Type


def to_avro(value: Any, schema: Any, named: dict[str, Any]) -> Any:
    """Led by the schema, because 1000 means another moment to each kind of timestamp."""
    if value is None:
        return None
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return to_avro(value, branches[0], named) if len(branches) == 1 else value
    if isinstance(schema, str):
        schema = named.get(schema) or {"type": schema}
    if convert := _CONVERTERS.get(schema.get("logicalType")) or _CONVERTERS.get(schema["type"]):
        return convert(value, schema)
    if schema["type"] == "record" and isinstance(value, dict):
        return {own["name"]: _member(value, own, named) for own in schema["fields"] if own["name"] in value}
    if schema["type"] == "array" and isinstance(value, list):
        return [to_avro(item, schema["items"], named) for item in value]
    if schema["type"] == "map" and isinstance(value, dict):
        return {name: to_avro(item, schema["values"], named) for name, item in value.items()}
    return value


def _member(record: dict[str, Any], member: Any, named: dict[str, Any]) -> Any:
    try:
        return to_avro(record[member["name"]], member["type"], named)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadRecord("unwritable", f"`{member['name']}` does not fit the Avro schema: {error}") from None


def _moment(value: Any, schema: Any) -> datetime:
    return _whole(as_moment(value), schema)  # type: ignore[no-any-return]


def _time_of_day(value: Any, schema: Any) -> Any:
    return _whole(time.fromisoformat(value) if isinstance(value, str) else as_moment(value).time(), schema)


def _whole(moment: Any, schema: Any) -> Any:
    if schema["logicalType"].endswith("millis") and moment.microsecond % 1000:
        raise ValueError("it is finer than a millisecond")
    return moment


def _decimal(value: Any, schema: Any) -> Decimal:
    if schema["precision"] > 38:
        return as_decimal(value)
    type = Type.decimal(schema["precision"], schema.get("scale", 0))
    return decimals.to_decimal(decimals.exact(as_decimal(value), type), type.scale)


_CONVERTERS: Final[dict[Any, Callable[[Any, Any], Any]]] = {
    "timestamp-millis": _moment,
    "timestamp-micros": _moment,
    "local-timestamp-millis": lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    "local-timestamp-micros": lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    "date": lambda value, _: as_date(value),
    "time-millis": _time_of_day,
    "time-micros": _time_of_day,
    "decimal": _decimal,
    "uuid": lambda value, _: UUID(str(value)),
    "float": lambda value, _: as_real(value, is_single=True),
    "double": lambda value, _: as_real(value, is_single=False),
    "string": lambda value, _: as_text(value),
    "bytes": lambda value, _: as_bytes(value),
    "fixed": lambda value, _: as_bytes(value),
}
