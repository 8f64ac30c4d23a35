"""SQL's functions of JSON text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from headrace.errors import ProgramError, RowError
from headrace.functions.json import JSON
from headrace.functions.json_path import MISSING, compile_path
from headrace.functions.json_text import parse, parse_as_written, write_as_written
from headrace.functions.limits import check_text
from headrace.functions.registry import Registry, call, entry
from headrace.functions.signature import literal
from headrace.functions.values import json_text, to_text
from headrace.plan.expressions import Call, Constant, Expr, Type
from headrace.plan.views.json_values import is_json

DOCUMENTS = Registry(title="SQL: JSON", doc="A path starts with `$`. Any other text names one member.")

_ROOT = Constant("$", type=Type.STRING)
_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def _as_path(text: str) -> str:
    if text.startswith("$"):
        return text
    if text.startswith("/") or "'" in text or "\\" in text:
        raise ValueError("this is no member's name")
    return f"$['{text}']"


def _read(getter: str, document: Expr, path: Expr = _ROOT) -> Expr:
    text = literal(path)
    try:
        path = (
            replace(_ROOT, value=_as_path(text)) if isinstance(text, str) else call("path", _as_path, [path], path.type)
        )
    except ValueError as error:
        raise ProgramError(str(error), "write a path, such as '$.a.b'", path.span) from None
    return entry(JSON.functions[f"json:{getter}"]).bind([document, path])


def _part(name: str, document: Expr, path: Expr, type: Type, read: Callable[[Any, str], Any]) -> Expr:
    """With the arguments checked as `json:` functions check them."""
    checked = _read("getString", document, path)
    assert isinstance(checked, Call)
    return call(name, read, checked.arguments, type)


def _found(document: Any, path: str, parser: Callable[[str], Any] = parse) -> Any:
    return compile_path(path).read(parser(document) if type(document) is str else document)


def _query(document: Expr, path: Expr) -> Expr:
    def read(document: Any, path: str) -> str | None:
        if (found := _found(document, path)) is MISSING:
            return None
        may_hold_reals = isinstance(found, float | list | dict)
        return write_as_written(_found(document, path, parse_as_written) if may_hold_reals else found)

    return _part("json_query", document, path, Type.STRING, read)


def _array_length(document: Expr, path: Expr = _ROOT) -> Expr:
    def read(document: Any, path: str) -> int | None:
        return None if (found := _found(document, path)) is MISSING else len(found) if isinstance(found, list) else 0

    return _part("json_array_length", document, path, Type.INT, read)


def _keys(document: Expr, path: Expr = _ROOT) -> Expr:
    def read(document: Any, path: str) -> list[str] | None:
        if (found := _found(document, path)) is MISSING:
            return None
        return list(map(to_text, found)) if isinstance(found, dict) else []

    return _part("json_keys", document, path, Type.array(Type.STRING), read)


def _typeof(document: Expr) -> Expr:
    return _part("json_typeof", document, _ROOT, Type.STRING, lambda *at: _KINDS.get(type(_found(*at)), "number"))


_QUERY = "The JSON text at the path, which is `null` for a null. Null if it is absent. `json->path`."
for _signature, _doc, _bind in (
    ("json_query(json {}, path string) -> string", _QUERY, _query),
    ("json_extract_string(json {}, path string) -> string", "`json->>path`.", partial(_read, "getString")),
    ("json_array_length(json {} [, path string]) -> int", "The number of items, or 0 for no array.", _array_length),
    ("json_keys(json {} [, path string]) -> any", "An array of the members' names. Empty for no object.", _keys),
    ("json_typeof(json {}) -> string", "`object`, `array`, `string`, `number`, `boolean` or `null`.", _typeof),
):
    for _kind in ("string", "object"):
        DOCUMENTS.binder(_signature.format(_kind), _doc)(_bind)


@DOCUMENTS.binder("to_json(x any) -> string")
def to_json(value: Expr) -> Expr:
    """The value as JSON text."""
    return value if is_json(value) else call("to_json", partial(json_text, type=value.type), [value], Type.STRING)


def _enclosed(name: str, values: Sequence[Expr], join: Callable[[list[str]], str]) -> Expr:
    are_built = list(map(is_json, values))

    def write(*held: Any) -> str:
        parts = zip(held, values, are_built, strict=True)
        texts = [one if is_built and one else json_text(one, value.type) for one, value, is_built in parts]
        check_text(sum(map(len, texts)))
        return join(texts)

    return call(name, write, values, Type.STRING, "pass")


@DOCUMENTS.binder("json_array(x any, ...) -> string")
def json_array(*values: Expr) -> Expr:
    """The values as the text of a JSON array."""
    return _enclosed("json_array", values, lambda texts: f"[{','.join(texts)}]")


@DOCUMENTS.binder("json_object(name constant string, x any, ...) -> string")
def json_object(*values: Expr) -> Expr:
    """The text of a JSON object, from names and values in turn."""
    if len(values) % 2 or not all(isinstance(literal(name), str) for name in values[::2]):
        raise ProgramError("`json_object` takes names and values in turn", "write `json_object('id', id, 'at', at)`")
    return _enclosed(
        "json_object", values, lambda texts: "{" + ",".join(map("{}:{}".format, texts[::2], texts[1::2])) + "}"
    )


@DOCUMENTS.function("json_valid(s string) -> bool", nulls="null")
def is_valid(text: str) -> bool:
    """Whether it is JSON."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


@DOCUMENTS.function("json(s string) -> string", nulls="null")
def checked(text: str) -> str:
    """The text, which then goes into a document as JSON. Other text fails the row. `s::json`."""
    if not is_valid(text):
        raise RowError("the text is not valid JSON", "`try_json` and a view's `TRY_CAST` give null instead")
    return text


@DOCUMENTS.function("try_json(s string) -> string", nulls="null")
def checked_or_null(text: str) -> str | None:
    """As `json`, but other text gives null."""
    return text if is_valid(text) else None


DOCUMENTS.aliases = {
    "json_query": ("json_extract",),
    "json_extract_string": ("json_extract_path_text",),
    "json_object": ("json_build_object",),
    "json_typeof": ("jsonb_typeof",),
    "json_array": ("json_build_array",),
}
