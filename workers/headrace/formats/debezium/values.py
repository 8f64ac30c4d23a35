"""Debezium's values as ours. A schema says how one is encoded. Without a schema, the column's type must."""

import re
from base64 import b64encode
from binascii import a2b_base64
from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from hashlib import md5
from math import inf, nan
from typing import Any, Final, NamedTuple
from uuid import UUID

from headrace.formats.fields import BOUNDS, REALS, Nanoseconds, from_anything, from_data, from_native, shown
from headrace.formats.options import Options
from headrace.formats.records import BadRecord
from headrace.formats.scalars import Converter, wrong_type
from headrace.functions import decimals, instants
from headrace.functions.json_path import Location
from headrace.plan.expressions import Field, Type

OPTIONS: Final = ("binary.handling.mode", "decimal.handling.mode", "timestamp.unit", "unavailable.value.placeholder")
_UNITS_NS: Final = {"millis": 10**6, "micros": 10**3, "nanos": 1}
# The sizes at which a count since 1970 is a likely moment in one unit only.
_LIKELY_UNITS: Final = {
    "millis": range(10**11, 10**13),
    "micros": range(3 * 10**14, 26 * 10**16),
    "nanos": range(26 * 10**16, 2**63),
}
_LONGEST_DECIMAL_BYTES: Final = 1000
_DECLARE_THE_SCALE: Final = (
    "a record with no schema does not hold a decimal's scale, so declare exactly the database's, as in decimal(12,2): "
    "any other scale moves the point"
)
_BASE64: Final = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,8}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}")
_DIGITS: Final = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NUMBERS: Final = (*BOUNDS, *REALS)
# JSON has no such numbers, so Connect quotes them.
_NOT_FINITE: Final = {"NaN": nan, "Infinity": inf, "-Infinity": -inf}
# PostgreSQL's `infinity` and `-infinity`: its JDBC driver's counts, or the ends of a long.
_INFINITE_COUNTS: Final = (9223372036825200000, -9223372036832400000, 2**63 - 1, -(2**63))
# The same, from a column of milliseconds.
_INFINITE_MILLIS: Final = (9223372036825200, -9223372036832400, 2**63 // 1000, -(2**63) // 1000)
# For a date they have overflowed an int, in one way from the log and in another from a snapshot.
_INFINITE_DAYS: Final = (-2147472692, -2147472691, -622191234, -622191233)
_INFINITE: Final = "it is PostgreSQL's infinity"
# What Avro's reader leaves as a count is in milliseconds, whatever the unit was.
_AVRO_NAMES: Final = {f"{kind.lower()}-{unit}": kind for kind in ("Timestamp", "Time") for unit in ("millis", "micros")}


class Encoding(NamedTuple):
    """What a schema says of a column, as Kafka Connect or as Avro spells it."""

    # The last part of its logical type's name, such as MicroTimestamp.
    name: str = ""
    scale: int = 0
    # Of an array's items, or a map's values.
    item: "Encoding | None" = None
    members: "tuple[tuple[str, Encoding], ...]" = ()

    @classmethod
    def of(cls, schema: Any, named: Mapping[str, Any] | None = None) -> "Encoding":
        """`named` has the Avro types that `schema` may refer to."""
        if isinstance(schema, list):
            return cls.of(next((branch for branch in schema if branch != "null"), "null"), named)
        if not isinstance(schema, dict):
            # A type is taken out as it is followed, since a record may hold itself.
            others = dict(named or {})
            return cls.of(others.pop(schema), others) if schema in others else cls()
        name = _AVRO_NAMES.get(schema.get("logicalType", "")) or schema.get("connect.name") or schema.get("name")
        scale = int((schema.get("parameters") or schema.get("connect.parameters") or {}).get("scale", 0))
        item = schema.get("items") or schema.get("values")
        members = tuple(
            (str(own["field"]), cls.of(own)) if "field" in own else (str(own["name"]), cls.of(own["type"], named))
            for own in schema.get("fields", ())
        )
        return cls(str(name or "").rpartition(".")[2], scale, cls.of(item, named) if item else None, members)

    def at(self, steps: Location) -> "Encoding | None":
        """Of the part that these names and indexes lead to, if the schema has one."""
        if not steps:
            return self
        inner = self.item or next((own for name, own in self.members if name == steps[0]), None)
        return inner and inner.at(steps[1:])


# A value that is just what it looks like. Where there is a schema, this holds for all that it does not describe.
PLAIN: Final = Encoding()


def _decimal(value: Any, scale: int) -> Decimal:
    """The digits without the point, in two's complement, or with `decimal.format=NUMERIC` the number itself."""
    if isinstance(value, int | float) and type(value) is not bool:
        return Decimal(str(value))
    data = a2b_base64(value, strict_mode=True) if isinstance(value, str) else value
    if not 0 < len(data) <= _LONGEST_DECIMAL_BYTES:
        raise ValueError("it is empty or too long")
    return Decimal(f"{int.from_bytes(data, signed=True)}E{-scale}")


def _refuse_infinity(count: Any, unit: str | None) -> None:
    if count in _INFINITE_COUNTS or (count in _INFINITE_MILLIS and unit in (None, "millis")):
        raise ValueError(_INFINITE)


def _day(days: int) -> date:
    if days in _INFINITE_DAYS:
        raise ValueError(_INFINITE)
    return instants.to_date(days)


def _moment(count: int, unit: str) -> datetime:
    _refuse_infinity(count, unit)
    us, rest_ns = divmod(count * _UNITS_NS[unit], 1000)
    if rest_ns:
        raise ValueError("it is finer than a microsecond")
    return instants.to_datetime(us)


def _time_of_day(count: int, unit: str) -> str:
    """MySQL's TIME may be negative or longer than a day, and PostgreSQL has 24:00:00."""
    if type(count) is not int:
        raise TypeError
    seconds, ns = divmod(abs(count) * _UNITS_NS[unit], 10**9)
    fraction = f".{ns:09}".removesuffix("000") if ns else ""
    return f"{'-' * (count < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def _as_text(value: Any, encoding: Encoding) -> Any:
    """For a `string` or an `object`, where a time keeps all its digits."""
    if encoding.name == "NanoTimestamp" and type(value) is int and (ns := value % 1000):
        _refuse_infinity(value, "nanos")
        return _moment(value - ns, "nanos").isoformat(timespec="microseconds").replace("+", f"{ns:03}+")
    value = logical_value(value, encoding)
    return value.isoformat() if isinstance(value, date | time) else value


def logical_value(value: Any, encoding: Encoding) -> Any:
    # Avro's reader has already taken the types that Avro knows too.
    return value if isinstance(value, Decimal | date | time) else _LOGICAL[encoding.name](value, encoding)


_PREFIXES: Final = {"": "millis", "Micro": "micros", "Nano": "nanos"}
# By `Encoding.name`.
_LOGICAL: Final[dict[str, Callable[[Any, Encoding], Any]]] = {
    "Decimal": lambda value, encoding: _decimal(value, encoding.scale),
    "VariableScaleDecimal": lambda value, _: _decimal(value["value"], value["scale"]),
    "Date": lambda value, _: _day(value),
    **{f"{prefix}Timestamp": lambda v, _, unit=unit: _moment(v, unit) for prefix, unit in _PREFIXES.items()},  # type: ignore[misc]
    **{f"{prefix}Time": lambda v, _, unit=unit: _time_of_day(v, unit) for prefix, unit in _PREFIXES.items()},  # type: ignore[misc]
}


def is_logical(encoding: Encoding) -> bool:
    return encoding.name in _LOGICAL


def is_as_it_is(field: Field, encoding: Encoding | None) -> bool:
    """A numeric column takes a time as the count that it is sent as, with or without a schema."""
    name = encoding.name if encoding else ""
    return name not in _LOGICAL or (field.type in _NUMBERS and "Decimal" not in name)


def _number(field: Field, encoding: Encoding | None, takes_digits: bool) -> Converter:
    """For an integer or a real column, and a value that is not known to be a decimal."""
    checked, native = from_data(field), from_native(field)

    def convert(value: Any) -> Any:
        try:
            return checked(value)
        except BadRecord:
            if isinstance(value, date | time):
                # Avro's reader has taken a count for a time. That of a date was days.
                return native(instants.from_date(value) if type(value) is date else value)
            if type(value) is Nanoseconds:
                return native(value)
            if field.type in REALS and isinstance(value, str) and value in _NOT_FINITE:
                return _NOT_FINITE[value]
            if takes_digits and isinstance(value, str) and _DIGITS.fullmatch(value):
                return native(Decimal(value))
            if encoding is None and isinstance(value, str) and _BASE64.fullmatch(value):
                raise wrong_type(field, value, f"it looks like a decimal, and {_DECLARE_THE_SCALE}") from None
            raise

    return convert


def _placeholder(options: Options) -> bytes:
    text = options.get("unavailable.value.placeholder") or "__debezium_unavailable_value"
    if not text.startswith("hex:"):
        return text.encode()
    if not re.fullmatch(r"hex:([0-9A-Fa-f]{2})+", text):
        raise options.error("`unavailable.value.placeholder` must have pairs of hex digits after `hex:`")
    return bytes.fromhex(text.removeprefix("hex:"))


class Values:
    def __init__(self, options: Options) -> None:
        decimal_mode = options.choice("decimal.handling.mode", ("precise", "string", "double"), "precise")
        self._is_precise, self._sends_digits = decimal_mode == "precise", decimal_mode == "string"
        self._is_mode_given = options.get("decimal.handling.mode") is not None
        self._is_hex = (
            options.choice("binary.handling.mode", ("bytes", "base64", "base64-url-safe", "hex"), "bytes") == "hex"
        )
        self._unit = options.get("timestamp.unit") and options.choice("timestamp.unit", _UNITS_NS, "")
        data = _placeholder(options)
        text, as_numbers = data.decode(errors="replace"), memoryview(data).cast("b").tolist()
        single = [text, data, b64encode(data).decode(), *([data.hex()] if self._is_hex else [])]
        as_uuid = str(UUID(bytes=md5(data, usedforsecurity=False).digest(), version=3))
        # What stands for a large value that an update left alone, in each type that can be large.
        self.placeholders = [*single, *([one] for one in single), as_numbers, [as_uuid], {text: text}]
        self.placeholders.append(f'{{"{text}":"{text}"}}')

    def is_unscaled(self, type: Type, encoding: Encoding | None) -> bool:
        """Whether a value's base64 holds the very digits that a row does."""
        if encoding:
            return encoding.name == "Decimal" and encoding.scale == type.scale
        return self._is_precise and type is not Type("decimal") and not self._may_be_digits(type)

    def _may_be_digits(self, type: Type) -> bool:
        """In the mode `string` a whole number has no point, and one of four or eight digits is valid base64 too.

        With a scale that mode prints a point, so digits alone are base64, as `precise` sends for some amounts.
        """
        return not self._is_mode_given and not type.scale

    def converter(self, field: Field, encoding: Encoding | None) -> Converter:
        type = field.type
        # A json column is sent as its text.
        checked = from_anything(field) if type.is_nested or type is Type.TIMESTAMP else from_native(field)
        read = self._reader(field, encoding)
        if read is None:
            return _number(field, encoding, self._sends_digits) if type in _NUMBERS else checked

        def convert(value: Any) -> Any:
            try:
                return None if value is None else read(value, checked)
            except (TypeError, LookupError):
                raise wrong_type(field, value) from None
            except (ValueError, ArithmeticError) as error:
                message = f"`{field.name}` holds {shown(value)}, which can't be read as {type.value}: {error}"
                raise BadRecord("wrong-type", message) from None

        return convert

    def _reader(self, field: Field, encoding: Encoding | None) -> Callable[[Any, Converter], Any] | None:
        type = field.type
        if type.kind == "array":
            item = self.converter(Field(f"{field.name}[]", type.element), encoding and (encoding.item or PLAIN))
            return lambda value, checked: list(map(item, value)) if isinstance(value, list) else checked(value)
        if type.kind == "map" and encoding and encoding.item not in (None, PLAIN):
            held = self.converter(Field(f"{field.name}[]", type.element), encoding.item)
            key = from_native(Field(field.name, Type.STRING))
            return lambda v, checked: (
                {key(name): held(one) for name, one in v.items()} if isinstance(v, dict) else checked(v)
            )
        if type.kind == "struct" and is_as_it_is(field, encoding):
            members = [
                (name, self.converter(Field(f"{field.name}.{name}", own), encoding and (encoding.at([name]) or PLAIN)))
                for name, own in type.members
            ]
            return lambda v, checked: (
                [read(v.get(name)) for name, read in members] if isinstance(v, dict) else checked(v)
            )
        if encoding and not is_as_it_is(field, encoding):
            logical = _as_text if type in (Type.STRING, Type.OBJECT) else logical_value
            return lambda value, checked: checked(logical(value, encoding))
        if type is Type.BOOL:
            # MySQL's BOOLEAN is a TINYINT.
            return lambda value, checked: bool(value) if value.__class__ is int and value in (0, 1) else checked(value)
        if type is Type.BYTES and self._is_hex:
            return lambda value, checked: bytes.fromhex(value) if isinstance(value, str) else checked(value)
        if type is Type.TIMESTAMP:
            return self._timestamp
        if type is Type.DATE:
            return lambda value, checked: checked(_day(value) if value.__class__ is int else value)
        return self._bare_decimal(type) if type.is_decimal and encoding is None else None

    def _timestamp(self, value: Any, checked: Converter) -> Any:
        if type(value) is not int or not value:
            return checked(value)
        _refuse_infinity(value, self._unit)
        unit = self._unit or next((unit for unit, sizes in _LIKELY_UNITS.items() if abs(value) in sizes), None)
        if unit is None:
            raise ValueError("its unit is in doubt, so give `map.timestamp.unit`")
        return instants.from_datetime(_moment(value, unit))

    def _bare_decimal(self, type: Type) -> Callable[[Any, Converter], Any]:
        largest, has_own_scale = decimals.largest(type), type is not Type("decimal")

        def read(value: Any, checked: Converter) -> Any:
            if value.__class__ is not str or not self._is_precise or "." in value:
                return checked(_decimal(value["value"], value["scale"]) if isinstance(value, dict) else value)
            if not has_own_scale:
                raise ValueError(_DECLARE_THE_SCALE)
            if value.isdecimal() and self._may_be_digits(type):
                raise ValueError("it may be digits or base64, so give the connector's `map.decimal.handling.mode`")
            try:
                unscaled = int.from_bytes(a2b_base64(value, strict_mode=True), signed=True)
            except ValueError:
                raise ValueError("it is not base64, so give the connector's `map.decimal.handling.mode`") from None
            if not value:
                raise ValueError("it is empty")
            if abs(unscaled) > largest:
                raise ValueError(f"its digits are {shown(unscaled)}, which are too many; {_DECLARE_THE_SCALE}")
            return unscaled

        return read
