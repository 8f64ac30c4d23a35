"""Readers for Avro's logical types, which lose no digit and never fail.

fastavro's own round a decimal to its precision, and fail the whole record for a value that Python can't hold, even in
a field that nobody reads. Here such a value stays a count, text or bytes, for its column to take or to refuse.
"""

from collections.abc import Callable
from typing import Any, Final
from uuid import UUID

from fastavro.read import LOGICAL_READERS

from headrace.formats.fields import Nanoseconds
from headrace.functions import decimals, instants

# fastavro has one table of readers for the process, so ours have names of their own.
_PREFIX: Final = "headrace-"
_LONGEST_DECIMAL_BYTES: Final = 1000
_UUID_BYTES: Final = 16
_DAY_MS: Final = instants.DAY_US // 1000

_Reader = Callable[[Any, Any, Any], Any]


def use_own_readers(part: dict[str, Any]) -> None:
    """Changes one object of a schema in place. A logical type with no reader here is read as what it annotates."""
    if "logicalType" in part:
        part["logicalType"] = f"{_PREFIX}{part['logicalType']}"


def logical_type(schema: Any) -> str | None:
    """None also for one on a type that it can't annotate, which Avro's specification says to ignore."""
    name = schema.get("logicalType")
    return name if name and f"{schema['type']}-{name}" in _READERS else None


def meaning_of(value: Any, schema: Any) -> Any:
    """What a value of the annotated type stands for."""
    return _READERS[f"{schema['type']}-{name}"](value, schema, None) if (name := logical_type(schema)) else value


def _decimal(data: bytes, schema: Any, _: Any) -> Any:
    if len(data) > _LONGEST_DECIMAL_BYTES:
        return data
    return decimals.to_decimal(int.from_bytes(data, signed=True), schema.get("scale", 0))


def _or_else(name: str, plain: Callable[[Any], Any]) -> _Reader:
    theirs = LOGICAL_READERS[name]

    def read(value: Any, schema: Any, target: Any) -> Any:
        try:
            return theirs(value, schema, target)
        except (ValueError, OverflowError):
            return plain(value)

    return read


def _time_of_day(name: str, units_a_ms: int) -> _Reader:
    theirs, day = LOGICAL_READERS[name], range(_DAY_MS * units_a_ms)
    return lambda count, schema, target: theirs(count, schema, target) if count in day else count // units_a_ms


# A count is in milliseconds, as it is for any time in a `long` column.
_PLAIN: Final[dict[str, Callable[[Any], Any]]] = {
    **dict.fromkeys(["long-timestamp-millis", "long-local-timestamp-millis"], int),
    **dict.fromkeys(["long-timestamp-micros", "long-local-timestamp-micros"], lambda us: us // 1000),
    "int-date": lambda days: days * _DAY_MS,
    "string-uuid": str,
}
_READERS: Final[dict[str, _Reader]] = {
    **{name: _or_else(name, plain) for name, plain in _PLAIN.items()},
    "int-time-millis": _time_of_day("int-time-millis", 1),
    "long-time-micros": _time_of_day("long-time-micros", 1000),
    **dict.fromkeys(["long-timestamp-nanos", "long-local-timestamp-nanos"], lambda count, *_: Nanoseconds(count)),
    "bytes-decimal": _decimal,
    "fixed-decimal": _decimal,
    "fixed-uuid": lambda data, *_: UUID(bytes=data) if len(data) == _UUID_BYTES else data,
}
LOGICAL_READERS.update({name.replace("-", f"-{_PREFIX}", 1): read for name, read in _READERS.items()})
