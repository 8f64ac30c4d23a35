"""Messages as Python's values and back. Well-known types stand for what they mean, such as a moment or a decimal."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from math import isfinite
from typing import Any, Final

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.unknown_fields import UnknownFieldSet

from headrace.formats.fields import BOUNDS, REALS, plain
from headrace.formats.meanings import Meant
from headrace.formats.natives import as_bytes, as_date, as_decimal, as_nanoseconds, as_real, as_text
from headrace.formats.protobuf.schemas import is_list, is_map, is_wrapper
from headrace.formats.records import BadRecord
from headrace.functions import instants
from headrace.plan.expressions import Field, Type

_OF_JSON: Final = ("google.protobuf.Struct", "google.protobuf.Value", "google.protobuf.ListValue")
_LONGEST_DECIMAL_BYTES: Final = 64


class _Enum(str):
    """A name, which a path's filter can compare, with its number."""

    number: int


class _FineMoment(str):
    """The text of a moment that has nanoseconds."""


@dataclass(frozen=True)
class _Unreadable:
    """Fails only a column that takes it."""

    reason: str


def _enum(name: str, number: int) -> _Enum:
    value = _Enum(name)
    value.number = number
    return value


def for_column(field: Field) -> Callable[[Any], Any]:
    """Keeps what the column takes of a value, with enums and moments in the form that its type asks for."""
    column, is_number = field.type, field.type in BOUNDS or field.type in REALS
    is_text = column in (Type.STRING, Type.OBJECT)
    members = [(name, for_column(Field(f"{field.name}.{name}", inner))) for name, inner in column.members]
    item = for_column(Field(f"{field.name}[]", column.element)) if column.kind in ("array", "map") else None

    def convert(value: Any) -> Any:
        kind = type(value)
        if kind is dict and members:
            return {name: member(value.get(name)) for name, member in members}
        if item and kind in (dict, list):
            return {key: item(held) for key, held in value.items()} if kind is dict else list(map(item, value))
        if kind is _Enum and column in BOUNDS:
            return value.number
        if kind is _FineMoment and not is_text:
            cure = "declare it a string, which takes all nine digits"
            raise BadRecord("out-of-range", f"`{field.name}` holds {value}, which is finer than a microsecond: {cure}")
        if kind is datetime and is_number and value.microsecond % 1000:
            message = f"`{field.name}` holds {value.isoformat()}, which is finer than a millisecond"
            raise BadRecord("out-of-range", f"{message}: declare it a timestamp")
        try:
            return untyped(value, is_text)
        except ValueError as error:
            raise BadRecord("out-of-range", f"`{field.name}` holds a value that can't be read: {error}") from None

    return convert


def untyped(value: Any, times_as_text: bool = False) -> Any:
    """All of a value that was read. An enum is its name, and a moment with nanoseconds is always text."""
    kind = type(value)
    if kind is dict:
        return {name: untyped(held, times_as_text) for name, held in value.items()}
    if kind is list:
        return [untyped(held, times_as_text) for held in value]
    if times_as_text and kind in (datetime, date):
        return value.isoformat()
    if kind is _Unreadable:
        raise ValueError(value.reason)
    return str(value) if kind is _Enum or kind is _FineMoment else value


def as_key(value: Any) -> Any:
    """`untyped`, for columns of any type. A moment is text wherever a number would cut it, and two keys become one."""
    kind = type(value)
    if kind is dict:
        return {name: _key_member(held) for name, held in value.items()}
    if kind is list:
        return list(map(as_key, value))
    return untyped(value, kind is datetime and value.microsecond % 1000 != 0)


def _key_member(value: Any) -> Any:
    return Meant(str(value), lambda field: for_column(field)(value)) if type(value) is _Enum else as_key(value)


def check_understood(message: Any) -> None:
    """The parser sets aside a field whose bytes are of another type than the schema says, and gives its default."""
    for unknown in UnknownFieldSet(message):  # type: ignore[attr-defined]
        if field := message.DESCRIPTOR.fields_by_number.get(unknown.field_number):
            raise BadRecord("wrong-type", f"`{field.name}` holds a value that its type in the schema does not have")


def field_reader(field: Any) -> Callable[[Any], Any]:
    """Takes a field from a message. One that can tell whether it was set is null if not, unless it has a default.

    The value must then pass through `for_column` or `untyped`.
    """
    name = field.name
    if is_map(field):
        item = _item_reader(field.message_type.fields_by_name["value"])
        return lambda message: {_key_text(key): item(value) for key, value in sorted(getattr(message, name).items())}
    item = _item_reader(field)
    if field.is_repeated:
        return lambda message: list(map(item, getattr(message, name)))
    if field.has_presence and not field.has_default_value:
        return lambda message: item(getattr(message, name)) if message.HasField(name) else None
    return lambda message: item(getattr(message, name))


def _key_text(key: Any) -> str:
    return str(key).lower() if type(key) is bool else str(key)


def _item_reader(field: Any) -> Callable[[Any], Any]:
    if field.enum_type:
        # Of several names for one number, the first counts.
        names = {value.number: _enum(value.name, value.number) for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number) or _enum(str(number), number)
    if (message := field.message_type) is None:
        return lambda value: value
    if is_wrapper(message):
        return _wrapped
    if message.full_name in _OF_JSON:
        return partial(_or_unreadable, MessageToDict)
    if is_list(message):
        return lambda held: to_data(held)["items_"]
    return partial(_or_unreadable, _READERS[message.full_name]) if message.full_name in _READERS else to_data


def _wrapped(message: Any) -> Any:
    # A value of another type is set aside and leaves the default, so only that needs the check.
    if not (value := message.value):
        check_understood(message)
    return value


def _or_unreadable(read: Callable[[Any], Any], message: Any) -> Any:
    try:
        return read(message)
    except (ValueError, OverflowError) as error:
        return _Unreadable(str(error))


def _moment(message: Any) -> Any:
    seconds, nanos = message.seconds, message.nanos
    if not (seconds and nanos):
        check_understood(message)
    us, ns = divmod(nanos, 1000)
    moment = instants.to_datetime(seconds * 1_000_000 + us)
    return _FineMoment(moment.isoformat(timespec="microseconds").replace("+", f"{ns:03}+")) if ns else moment


def _decimal_of_text(message: Any) -> Decimal:
    if not (text := message.value):
        check_understood(message)
    return as_decimal(text or "0")


def _decimal(message: Any) -> Decimal:
    if not (message.scale and message.value):
        check_understood(message)
    if len(message.value) > _LONGEST_DECIMAL_BYTES:
        raise ValueError("it is too large for a decimal")
    return as_decimal(f"{int.from_bytes(message.value, signed=True)}E{-message.scale}")


_READERS: Final[dict[str, Callable[[Any], Any]]] = {
    "google.protobuf.Timestamp": _moment,
    "google.type.Date": lambda message: date(message.year, message.month, message.day),
    "google.type.Decimal": _decimal_of_text,
    "confluent.type.Decimal": _decimal,
}
_members: dict[Any, list[tuple[str, Callable[[Any], Any]]]] = {}


def to_data(message: Any) -> dict[str, Any]:
    check_understood(message)
    if (members := _members.get(message.DESCRIPTOR)) is None:
        members = _members[message.DESCRIPTOR] = [(own.name, field_reader(own)) for own in message.DESCRIPTOR.fields]
    return {name: read(message) for name, read in members}


def fill(message: Any, data: Any, within: str = "") -> None:
    """Members that the message does not have are left out."""
    if not isinstance(data, dict):
        raise BadRecord("unwritable", f"`{within.rstrip('.') or 'the payload'}` must be a struct, as in the schema")
    for field in message.DESCRIPTOR.fields:
        try:
            if field.name in data or field.is_required:
                _set(message, field, data.get(field.name), f"{within}{field.name}.")
        except (ValueError, TypeError, OverflowError, AttributeError, ParseError) as error:
            raise BadRecord("unwritable", f"`{within}{field.name}` does not fit the Protobuf schema: {error}") from None


def _set(message: Any, field: Any, value: Any, within: str) -> None:
    if value is None:
        if field.is_required or not (field.has_presence or field.is_repeated):
            raise ValueError("it is null, which only an `optional` field can be")
        return
    if (oneof := field.containing_oneof) and (other := message.WhichOneof(oneof.name)):
        raise ValueError(f"`{other}` is set too, and a oneof holds only one")
    held = getattr(message, field.name)
    if is_map(field):
        key_field, item_field = field.message_type.fields
        for text, item in value.items():
            key = text if key_field.type == field.TYPE_STRING else _key_of(text, key_field)
            if item_field.message_type:
                _set_message(held[key], item, within)
            else:
                held[key] = _scalar(item_field, item)
    elif field.is_repeated:
        if not isinstance(value, list):
            raise ValueError("it is not an array")
        for item in value:
            _set_message(held.add(), item, within) if field.message_type else held.append(_scalar(field, item))
    elif field.message_type:
        _set_message(held, value, within)
    else:
        setattr(message, field.name, _scalar(field, value))


def _key_of(text: str, field: Any) -> int:
    """Only from the text that it is read as, since `7` and `07` would become one entry."""
    key = text == "true" if field.type == field.TYPE_BOOL else int(text)
    if _key_text(key) != text:
        raise ValueError(f"its key `{text:.60}` would become {_key_text(key):.60}")
    return key


def _as_json(value: Any) -> Any:
    """A `Value` holds each number as a finite double."""
    if isinstance(value, dict):
        return {name: _as_json(held) for name, held in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, float) and not isfinite(value):
        raise ValueError(f"a Value can't hold {value}")
    return value if type(value) is float else as_real(value, is_single=False)


def _set_message(message: Any, value: Any, within: str) -> None:
    described = message.DESCRIPTOR
    if value is None and described.full_name != "google.protobuf.Value":
        raise ValueError("an array or a map can't hold null")
    message.SetInParent()
    match described.full_name:
        case "google.protobuf.Timestamp":
            message.seconds, message.nanos = divmod(as_nanoseconds(value), 10**9)
        case "google.type.Date":
            message.year, message.month, message.day = as_date(value).timetuple()[:3]
        case "google.type.Decimal":
            message.value = as_text(as_decimal(value))
        case "confluent.type.Decimal":
            whole, _, fraction = as_text(as_decimal(value)).partition(".")
            unscaled = int(whole + fraction)
            message.value = unscaled.to_bytes(max(unscaled, ~unscaled).bit_length() // 8 + 1, signed=True)
            message.precision, message.scale = len(str(abs(unscaled))), len(fraction)
        case name if name in _OF_JSON:
            ParseDict(_as_json(plain(untyped(value, times_as_text=True))), message)
        case _ if is_wrapper(described) or is_list(described):
            _set(message, described.fields[0], value, within)
        case _:
            fill(message, value, within)


def _scalar(field: Any, value: Any) -> Any:
    if value is None:
        raise ValueError("an array or a map can't hold null")
    if (type(value) is bool) != (field.type == field.TYPE_BOOL):
        raise ValueError("only one of the two is a bool")
    if field.enum_type and isinstance(value, str):
        known = field.enum_type.values_by_name.get(value)
        if not (known or value.lstrip("-").isdecimal()):
            raise ValueError(f"{field.enum_type.name} has no value `{value:.60}`")
        return known.number if known else int(value)
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return as_real(value, is_single=field.type == field.TYPE_FLOAT)
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        return as_text(value) if field.type == field.TYPE_STRING else as_bytes(value)
    return int(value) if isinstance(value, Decimal | float) and value == int(value) else value
