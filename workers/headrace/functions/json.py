"""`json:`"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from headrace.errors import RowError
from headrace.functions.conversion import PARSERS, fitted
from headrace.functions.json_path import MISSING, Location, compile_path, member_named
from headrace.functions.json_text import (
    has_long_number,
    parse,
    parse_as_written,
    parse_storable,
    write,
    write_as_written,
    write_parts,
)
from headrace.functions.limits import check_scatter
from headrace.functions.registry import Registry, call
from headrace.functions.values import INT_MAX, INT_MIN, LONG_MAX, LONG_MIN, to_text
from headrace.plan.expressions import Call, Constant, Expr, Type

JSON = Registry(
    "json",
    "Text that is not JSON fails the row; single quotes and bare keys are accepted. A path with a wildcard, slice or "
    "filter gives a list, and a null document has nothing in it.",
)


def _read(document: Any, path: str | None, parser: Callable[[str], Any] = parse) -> Any:
    if path is None:
        raise RowError("the path is null")
    return compile_path(path).read(parser(document) if type(document) is str else document)


def _only(found: Any) -> Any:
    """A filter gives a list even for one match, so a list of one stands for its element."""
    return found[0] if isinstance(found, list) and len(found) == 1 else None if found is MISSING else found


def _getter(name: str, returns: Type, doc: str, ready: Any, coerce: Callable[[Any], Any]) -> None:
    """`coerce` is for what is not of the Python type `ready`. These calls are the hot path of JSON pipelines."""
    low, high = (INT_MIN, INT_MAX) if returns is Type.INT else (LONG_MIN, LONG_MAX)
    parser = parse_storable if returns is Type.OBJECT else parse

    def get(document: Any, path: str | None) -> Any:
        try:
            if path is None:
                return None
            found = compile_path(path).read(parser(document) if type(document) is str else document)
            if type(found) is ready and (ready is not int or low <= found <= high):
                return found
            if found is None or found is MISSING:
                return None
            if ready is str and type(document) is str:
                return write_as_written(_read(document, path, parse_as_written))
            return coerce(found)
        except (RowError, ValueError) as error:
            raise RowError(f"json:{name}: {error}") from None

    def bind(*arguments: Expr) -> Expr:
        path = arguments[1].value if isinstance(arguments[1], Constant) else None
        if path is None or (member := member_named(path)) is None:
            return Call(f"json:{name}", arguments, get, type=returns)

        def get_member(document: Any, path: str) -> Any:
            try:
                found = (parser(document) if type(document) is str else document)[member]
            except (RowError, LookupError, TypeError):
                return get(document, path)
            return found if type(found) is ready and (ready is not int or low <= found <= high) else get(document, path)

        return Call(f"json:{name}", arguments, get_member, type=returns)

    JSON.binder(f"{name}(j json, p path) -> {returns.value}", doc)(bind)


def _from_text(parser: Callable[[str], Any]) -> Callable[[Any], Any]:
    def coerce(found: Any) -> Any:
        found = _only(found)
        return parser(to_text(found)) if isinstance(found, str | int | float) else None

    return coerce


def _whole(type: Type, found: Any) -> Any:
    number = _only(found)
    if isinstance(number, str) and PARSERS[type](number) is None:
        number = PARSERS[Type.DOUBLE](number)
    if not isinstance(number, float):
        return _from_text(PARSERS[type])(number)
    # Past 2^53 a real may not be the integer that was written.
    if not number.is_integer() or abs(number) >= 2**53:
        raise RowError(f"the number does not fit the type {type.value}", "read it with json:getDouble")
    return fitted(type, number)


_getter("getString", Type.STRING, "The string at `p`, or the JSON text of anything else. Null if absent.", str, write)
for _type, _ready in ((Type.INT, int), (Type.LONG, int), (Type.FLOAT, None), (Type.DOUBLE, float)):
    _doc = f"The {_type.value} at `p`, even in quotes. Null if absent or no number. Fails if it does not fit."
    _getter(
        f"get{_type.value.title()}",
        _type,
        _doc,
        _ready,
        partial(_whole, _type) if _ready is int else _from_text(PARSERS[_type]),
    )
_getter(
    "getBool",
    Type.BOOL,
    "The bool at `p`, even if it is in quotes. Null if absent or not a bool.",
    bool,
    _from_text(lambda text: {"true": True, "false": False}.get(text.lower())),
)
_getter("getObject", Type.OBJECT, "The value at `p`; for a list of one, its element. Null if absent.", dict, _only)


@JSON.function("isExists(j json, p path) -> bool", nulls="null")
def exists(document: Any, path: str) -> bool:
    """Whether there is a value at `p`, even a null. Null if an argument is null."""
    return _read(document, path) is not MISSING


@JSON.function("setElement(j json, p path, value any [, key string]) -> object")
def set_element(document: Any, path: str | None, value: Any, key: str | None = None) -> Any:
    """An edited copy. If `p` is an array, `value` is appended; otherwise it goes under `key` in the object at `p`, or
    without `key` replaces what is at `p`. Appended or under a key, the text of an object or array counts as JSON. If
    nothing is at `p`, the copy is unchanged."""
    if path is None:
        raise RowError("the path is null")
    if type(document) is str:
        document = parse_storable(document)
    # The last first, so that replacing a place can't remove one that is still to be edited.
    for location in reversed(compile_path(path).locate(document)):
        document = _edited(document, location, value, key)
    return document


def _edited(node: Any, location: Location, value: Any, key: str | None) -> Any:
    if location:
        copy = node.copy()
        copy[location[0]] = _edited(node[location[0]], location[1:], value, key)
        return copy
    if isinstance(node, list):
        return [*node, _structured(value)]
    if key is None:
        return value
    return {**node, key: _structured(value)} if isinstance(node, dict) else node


def _structured(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(RowError):
            return parse_storable(value)
    return value


JSON.function("toObject(s string) -> object", "Parses JSON text. Null gives null.", nulls="null")(parse_storable)


@JSON.binder("toString(j json) -> string")
def to_string(value: Expr) -> Expr:
    """Compact JSON text."""
    return call("json:toString", write_as_written, [_keeping_digits(value)], Type.STRING, "pass")


def _keeping_digits(value: Expr) -> Expr:
    """An object that is made from text only to be written out again need not round its numbers to doubles."""
    if not (isinstance(value, Call) and value.name in ("json:toObject", "json:getObject", "json:setElement")):
        return value
    first, *others = value.arguments
    if first.type is not Type.STRING:
        return replace(value, arguments=(_keeping_digits(first), *others))
    function = value.function

    def apply(text: str | None, *rest: Any) -> Any:
        result = function(text, *rest)
        if text and has_long_number(text) and isinstance(document := parse_as_written(text), list | dict):
            return function(document, *rest) if rest else document
        return result

    return replace(value, function=apply)


@JSON.function("toString(j json, escape bool) -> string")
def to_escaped_string(value: Any, escape: bool | None) -> str:
    """With `escape`, that text as a JSON string."""
    return write(write(value)) if escape else write(value)


def _single(found: Any, drop_missing: bool) -> list[tuple[Any]]:
    """The events for anything but an array that has elements."""
    if found is MISSING or found is None or found == []:
        return [] if drop_missing else [(None,)]
    return [(found,)] if isinstance(found, str | dict) else []


@JSON.stream_function("tokenize(j json, p path [, failOnMissing bool]) -> jsonElement string")
def tokenize(document: Any, path: str | None, drop_missing: bool = True) -> list[tuple[Any]]:
    """An event for each element of the array at `p`, as JSON text. An object or a string there gives one event, and a
    number or a bool none. A missing path or an empty array gives none, or one null if `failOnMissing` is false."""
    found = _read(document, path)
    if isinstance(found, list) and found:
        check_scatter(len(found))
        if type(document) is not str:
            return [(write(element),) for element in found]
        # Text that stands in the document as it was written out has lost no digit.
        if "." not in document or write(found) in document:
            return write_parts(found)
        return [(write_as_written(element),) for element in _read(document, path, parse_as_written)]
    if isinstance(found, dict):
        found = write_as_written(_read(document, path, parse_as_written))
    return _single(found, drop_missing)


@JSON.stream_function("tokenizeAsObject(j json, p path [, failOnMissing bool]) -> jsonElement object")
def tokenize_as_object(document: Any, path: str | None, drop_missing: bool = True) -> list[tuple[Any]]:
    """As `json:tokenize`, but each element stays an object."""
    found = _read(document, path, parse_storable)
    if isinstance(found, list) and found:
        check_scatter(len(found))
        return list(zip(found))
    return _single(found, drop_missing)
