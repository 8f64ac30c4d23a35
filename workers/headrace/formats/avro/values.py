"""Values as an Avro schema wants them. Nothing here reads the machine's time zone."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Final
from uuid import UUID

from fastavro.validation import validate

from headrace.formats.avro.schemas import parsed_marks
from headrace.formats.natives import as_bytes, as_date, as_decimal, as_moment, as_real, as_text
from headrace.formats.records import BadRecord
from headrace.functions import decimals, instants


def to_avro(value: Any, schema: Any, named: dict[str, Any]) -> Any:
    """Led by the schema, because 1000 means another moment to each kind of timestamp."""
    if value is None:
        return None
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return to_avro(value, branches[0], named) if len(branches) == 1 else _in_union(value, branches, named)
    schema = _spelled_out(schema, named)
    if convert := _CONVERTERS.get(schema.get("logicalType")) or _CONVERTERS.get(schema["type"]):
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
    own = [one for one in branches if _is_valid(value, one, named)] or branches
    return sorted(own, key=lambda one: ("logicalType" in one, has_double and one["type"] == "float"))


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
    return instants.from_datetime(as_moment(value)) * 1000 if isinstance(value, date | str) else value


def _time_of_day(value: Any, schema: Any) -> Any:
    return _whole(time.fromisoformat(value) if isinstance(value, str) else as_moment(value).time(), schema)


def _whole(moment: Any, schema: Any) -> Any:
    if schema["logicalType"].endswith("millis") and moment.microsecond % 1000:
        raise ValueError("it is finer than a millisecond")
    return moment


def _decimal(value: Any, schema: Any) -> Decimal | bytes:
    scale = schema.get("scale", 0)
    numerator, denominator = as_decimal(value, scale).as_integer_ratio()
    unscaled, rest = divmod(numerator * 10**scale, denominator)
    if rest or abs(unscaled) >= 10 ** schema["precision"]:
        raise ValueError(f"it has more digits than decimal({schema['precision']},{scale}) holds")
    if schema["type"] == "bytes":
        # The fewest, as Java writes. fastavro gives -128 one more, and a key would go to another partition.
        return int(unscaled).to_bytes(max(unscaled, ~unscaled).bit_length() // 8 + 1, signed=True)
    return decimals.to_decimal(unscaled, scale)


_CONVERTERS: Final[dict[Any, Callable[[Any, Any], Any]]] = {
    "timestamp-millis": _moment,
    "timestamp-micros": _moment,
    "local-timestamp-millis": lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    "local-timestamp-micros": lambda value, schema: _moment(value, schema).replace(tzinfo=None),
    "timestamp-nanos": _nanoseconds,
    "local-timestamp-nanos": _nanoseconds,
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
