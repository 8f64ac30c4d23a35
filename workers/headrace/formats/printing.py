"""A row's values as text and as JSON. A value can't be printed without its type."""

from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from headrace.formats.json_text import non_finite_in, to_json
from headrace.functions import decimals, instants, values
from headrace.plan.expressions import Type

_shortened = lru_cache(maxsize=4096)(values.shorten_float32)


def printable_float(value: float | None) -> float | None:
    """A `float` field as it is written out: 0.1, not 0.10000000149011612."""
    # Zero skips the cache, where 0.0 and -0.0 would be one entry.
    return _shortened(value) if value else value


def _unless_null(write: Callable[[Any], Any], null: Any = None) -> Callable[[Any], Any]:
    return lambda value: null if value is None else write(value)


def _own_text(type: Type) -> Callable[[Any], str] | None:
    match type.kind:
        case "decimal":
            return lambda value: decimals.text(value, type.scale)
        case "timestamp":
            return instants.timestamp_text
        case "date":
            return instants.date_text
        case "bytes":
            return lambda value: b64encode(value).decode()
    return None


def present_json_form(type: Type) -> Callable[[Any], Any] | None:
    """Turns a value that is not null into what `to_json` prints rightly. None if it is that already."""
    match type.kind:
        case "float":
            return printable_float
        case "decimal":
            scale = type.scale
            return lambda value: msgspec.Raw(decimals.text(value, scale))
        case "struct":
            members = [(name, json_form(inner) or _same) for name, inner in type.members]
            return lambda held: {name: form(v) for (name, form), v in zip(members, held, strict=True)}
        case "array" if inner_form := json_form(type.element):
            item = inner_form
            return lambda held: list(map(item, held))
        case "map" if inner_form := json_form(type.element):
            item = inner_form
            return lambda held: {key: item(value) for key, value in held.items()}
    return _own_text(type)


def json_form(type: Type) -> Callable[[Any], Any] | None:
    """As `present_json_form`, for nulls too."""
    form = present_json_form(type)
    return form and _unless_null(form)


def _same(value: Any) -> Any:
    return value


def may_hold_reals(type: Type) -> bool:
    if type.kind in ("array", "map"):
        return may_hold_reals(type.element)
    return type in values.REALS or type is Type.OBJECT or any(may_hold_reals(inner) for _, inner in type.members)


def json_writer(type: Type) -> Callable[[Any], str]:
    """Raises `ValueError` for NaN or infinity, where the encoder would write null."""
    form, checks = json_form(type) or _same, may_hold_reals(type)

    def write(value: Any) -> str:
        text = to_json(form(value)).decode()
        if checks and "null" in text and (real := non_finite_in(value)):
            raise ValueError(f"JSON has no {real}")
        return text

    return write


def text_writer(type: Type) -> Callable[[Any], str]:
    """What `fields.from_text` reads back. A nested value is JSON, and a null is `null`."""
    if type.is_nested:
        return json_writer(type)
    text = _own_text(type)
    return _unless_null(text, "null") if text else values.text_writer(type)


def cell_writer(type: Type) -> Callable[[Any], str]:
    """For CSV and XML, where a null is empty, and what an `object` nests is JSON."""
    text, nested = text_writer(type), json_writer(type)
    return lambda value: "" if value is None else nested(value) if isinstance(value, list | dict) else text(value)


def shown_writer(type: Type) -> Callable[[Any], str]:
    """As `cell_writer`, for a person to read, so that what JSON can't hold is shown too."""
    write = cell_writer(type)

    def show(value: Any) -> str:
        try:
            return write(value)
        except ValueError:
            return str(value)

    return show
