"""Values as an Avro schema wants them. Nothing here reads the machine's time zone."""

from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any, Final
from uuid import UUID

from fastavro.validation import validate

from headrace.formats.avro.logical import logical_type
from headrace.formats.avro.schemas import parsed_marks
from headrace.formats.natives import as_bytes, as_date, as_decimal, as_moment, as_nanoseconds, as_real, as_text
from headrace.formats.records import BadRecord
from headrace.formats.times import BEYOND_MICROSECONDS
from headrace.functions import instants
from headrace.language.types import MAX_PRECISION


def to_avro(value: Any, schema: Any, named: dict[str, Any]) -> Any:
    """Led by the schema, because 1000 means another moment to each kind of timestamp."""
    if value is None:
        return None
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return to_avro(value, branches[0], named) if len(branches) == 1 else _in_union(value, branches, named)
    schema = _spelled_out(schema, named)
    logical = "logicalType" in schema and _LOGICAL.get((schema["type"], schema["logicalType"]))
    if convert := logical or _PLAIN.get(schema["type"]):
        return convert(value, schema)
    if schema["type"] == "record" and isinstance(value, dict):
        return {own["name"]: _member(value, own, named) for own in schema["fields"] if own["name"] in value}
    if schema["type"] == "array" and isinstance(value, list):
        return [to_avro(item, schema["items"], named) for item in value]
    if schema["type"] == "map" and isinstance(value, dict):
        return {name: to_avro(item, schema["values"], named) for name, item in value.items()}
    return value


def _spelled_out(schema: Any, named: dict[str, Any]) -> Any:
    return (named.get(schema) or {"type": schema}) if isinstance(schema, str) else schema


def _in_union(value: Any, branches: list[Any], named: dict[str, Any]) -> tuple[str, Any]:
    """With the name of a branch that holds all of it. Left to choose, fastavro takes one that cuts or rounds."""
    refusal: Exception | None = None
    for branch in _likely_branches(value, [_spelled_out(branch, named) for branch in branches], named):
        try:
            if _is_valid(untagged(converted := to_avro(value, branch, named)), branch, named):
                return branch["name"] if branch["type"] in ("record", "enum", "fixed") else branch["type"], converted
        except (BadRecord, ValueError, TypeError, OverflowError) as error:
            refusal = refusal or error
    raise refusal or ValueError("it is of none of the union's types")


def _likely_branches(value: Any, branches: list[Any], named: dict[str, Any]) -> list[Any]:
    """Those of the value's own kind, best first. Failing any, it may be converted to another."""
    if isinstance(value, dict):
        # A record with fewer of the members would lose the rest. `-type` names one among records that are alike.
        records = [one for one in branches if one["type"] == "record" and value.get("-type") in (None, one["name"])]
        shared = [sum(own["name"] in value for own in record["fields"]) for record in records]
        fullest = [record for record, count in zip(records, shared, strict=True) if count == max(shared)]
        return [one for one in branches if one["type"] == "map"] + fullest
    has_double = any(one["type"] == "double" for one in branches)
    own = [one for one in branches if _is_valid(value, one, named) or (type(value) is datetime and _is_moment(one))]

    def rank(one: Any) -> tuple[bool, ...]:
        # To fastavro a whole number is a real too, and a moment is a date.
        is_other_kind = not _is_moment(one) if type(value) is datetime else type(value) is int and _is_real(one)
        return "logicalType" in one, is_other_kind, has_double and one["type"] == "float"

    return sorted(own or branches, key=rank)


def _is_moment(schema: Any) -> bool:
    return "timestamp" in (logical_type(schema) or "")


def _is_real(schema: Any) -> bool:
    return schema["type"] in ("float", "double")


def _is_valid(value: Any, schema: Any, named: dict[str, Any]) -> bool:
    # Only a parsed record can carry the named types that `schema` refers to.
    holder = {"type": "record", "name": "Holder", "fields": [{"name": "value", "type": schema}]}
    try:
        return validate({"value": value}, holder | parsed_marks(named), raise_errors=False)
    except (ValueError, OverflowError):
        return False


def untagged(value: Any) -> Any:
    """Without the names of the unions' branches, most of which fastavro writes but can't validate."""
    if isinstance(value, tuple):
        return untagged(value[1])
    if isinstance(value, dict):
        return {name: untagged(item) for name, item in value.items()}
    return list(map(untagged, value)) if isinstance(value, list) else value


def _member(record: dict[str, Any], member: Any, named: dict[str, Any]) -> Any:
    try:
        return to_avro(record[member["name"]], member["type"], named)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadRecord("unwritable", f"`{member['name']}` does not fit the Avro schema: {error}") from None


def _moment(value: Any, schema: Any) -> datetime:
    return _whole(as_moment(value), schema)  # type: ignore[no-any-return]


def _nanoseconds(value: Any, _: Any) -> Any:
    """A `long` holds the count itself."""
    return as_nanoseconds(value) if isinstance(value, date | str) else value


def _time_of_day(value: Any, schema: Any) -> Any:
    if isinstance(value, str):
        if BEYOND_MICROSECONDS.search(value):
            raise ValueError("it is finer than a microsecond")
        if (clock := time.fromisoformat(value)).utcoffset():
            raise ValueError("a time of day can't hold an offset")
        return _whole(clock, schema)
    if isinstance(value, date) or not 0 <= value < instants.DAY_US // 1000:
        raise ValueError("it is not a time of day, as text such as 09:30:00 or as milliseconds since midnight")
    return _whole(as_moment(value).time(), schema)


def _whole(moment: Any, schema: Any) -> Any:
    if schema["logicalType"].endswith("millis") and moment.microsecond % 1000:
        raise ValueError("it is finer than a millisecond")
    return moment


def _decimal(value: Any, schema: Any) -> bytes:
    scale, precision = schema.get("scale") or 0, schema.get("precision") or MAX_PRECISION
    numerator, denominator = as_decimal(value, scale).as_integer_ratio()
    unscaled, rest = divmod(numerator * 10**scale, denominator)
    if rest or abs(unscaled) >= 10**precision:
        raise ValueError(f"it has more digits than decimal({precision},{scale}) holds")
    # The fewest, as Java writes. fastavro gives -128 one more, and a key would go to another partition.
    size = schema["size"] if schema["type"] == "fixed" else max(unscaled, ~unscaled).bit_length() // 8 + 1
    return int(unscaled).to_bytes(size, signed=True)


# By a type and its logical type. One on any other type is ignored.
_LOGICAL: Final[dict[tuple[str, Any], Callable[[Any, Any], Any]]] = {
    ("long", "timestamp-millis"): _moment,
    ("long", "timestamp-micros"): _moment,
    ("long", "local-timestamp-millis"): lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    ("long", "local-timestamp-micros"): lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    ("long", "timestamp-nanos"): _nanoseconds,
    ("long", "local-timestamp-nanos"): _nanoseconds,
    ("int", "date"): lambda value, _: as_date(value),
    ("int", "time-millis"): _time_of_day,
    ("long", "time-micros"): _time_of_day,
    ("bytes", "decimal"): _decimal,
    ("fixed", "decimal"): _decimal,
    ("string", "uuid"): lambda value, _: UUID(str(value)),
    ("fixed", "uuid"): lambda value, _: value if isinstance(value, bytes) else UUID(str(value)).bytes,
}
_PLAIN: Final[dict[str, Callable[[Any, Any], Any]]] = {
    "float": lambda value, _: as_real(value, is_single=True),
    "double": lambda value, _: as_real(value, is_single=False),
    "string": lambda value, _: as_text(value),
    "bytes": lambda value, _: as_bytes(value),
    "fixed": lambda value, _: as_bytes(value),
}
