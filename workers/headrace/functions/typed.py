"""A row's values in the forms that leave the engine, and back. `language.types` says how a row holds them."""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from headrace.errors import RowError
from headrace.functions import decimals, instants
from headrace.functions.objects import describe, storable
from headrace.functions.values import BOUNDS, shorten_float32, to_float32
from headrace.language.types import Type

Leaves = Mapping[str, Callable[[Any, Type], Any]]

_PYTHON: Leaves = {
    "float": lambda value, _: shorten_float32(value),
    "decimal": lambda value, type: decimals.to_decimal(value, type.scale),
    "timestamp": lambda value, _: instants.to_datetime(value),
    "interval": lambda value, _: instants.interval_text(value),
    "date": lambda value, _: instants.to_date(value),
}
_PLAIN: Leaves = {
    **_PYTHON,
    "timestamp": lambda value, _: instants.timestamp_text(value),
    "date": lambda value, _: instants.date_text(value),
    "bytes": lambda value, _: b64encode(value).decode(),
}
_OBJECT: Leaves = {**_PLAIN, "decimal": lambda value, type: decimals.text(value, type.scale)}


def to_python(value: Any, type: Type) -> Any:
    """As users' code sees it: a `Decimal`, a `datetime` in UTC, a `date`, and a dict for a struct."""
    return _converted(value, type, _PYTHON)


def to_plain(value: Any, type: Type) -> Any:
    """As JSON shows it: a `Decimal`, ISO 8601 text, base64, and a dict for a struct."""
    return _converted(value, type, _PLAIN)


def to_object(value: Any, type: Type) -> Any:
    """As an `object` holds it. That has no exact number with a fraction, so a decimal is its text."""
    return _converted(value, type, _OBJECT)


def _converted(value: Any, type: Type, leaves: Leaves) -> Any:
    if value is None:
        return None
    match type.kind:
        case "struct":
            members = zip(type.members, value, strict=True)
            return {name: _converted(held, inner, leaves) for (name, inner), held in members}
        case "array":
            return [_converted(item, type.element, leaves) for item in value]
        case "map":
            return {key: _converted(item, type.element, leaves) for key, item in value.items()}
    return leaf(value, type) if (leaf := leaves.get(type.kind)) else value


def from_python(value: Any, type: Type) -> Any:
    """A Python value, or one inside an object, as a row holds it. Raises `RowError` if it does not fit."""
    try:
        return _held(value, type)
    except (ValueError, OverflowError) as error:
        raise RowError(f"the value does not fit {type.value}: {error}") from None


def _held(value: Any, type: Type) -> Any:
    match type.kind, value:
        case (_, None) | ("bool", bool()):
            return value
        case ("object", _) | ("string", str()) | ("bytes", bytes()):
            return storable(value)
        case _, bool():
            pass
        case "int" | "long", int():
            if BOUNDS[type][0] <= value <= BOUNDS[type][1]:
                return int(value)
            raise RowError(f"the integer is too large for the type {type.value}")
        case "float" | "double", int() | float() | Decimal():
            real = to_float32(float(value)) if type is Type.FLOAT else float(value)
            if math.isfinite(real):
                return real
            raise ValueError("it is too large, or not a number")
        case "decimal", int() | float() | str() | Decimal():
            return decimals.exact(value, type)
        case "timestamp", datetime():
            return instants.from_datetime(value)
        case "timestamp", str():
            return instants.parse_timestamp(value)
        case "date", date() if not isinstance(value, datetime):
            return instants.from_date(value)
        case "date", str():
            return instants.parse_date(value)
        case "bytes", str():
            return b64decode(value, validate=True)
        case "array", list() | tuple():
            return [_held(item, type.element) for item in value]
        case "map", dict() if all(isinstance(key, str) for key in value):
            return {storable(key): _held(item, type.element) for key, item in value.items()}
        case "struct", dict():
            if unknown := value.keys() - dict(type.members):
                raise ValueError(f"it has no member `{min(map(str, unknown))}`")
            return [_held(value.get(name), inner) for name, inner in type.members]
    raise RowError(f"expected a value of type {type.value}, but got {describe(value)}")
