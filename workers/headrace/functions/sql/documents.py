"""SQL's functions of JSON text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from headrace.errors import ProgramError
from headrace.functions.json import JSON
from headrace.functions.limits import check_text
from headrace.functions.registry import Registry, call, entry
from headrace.functions.signature import literal
from headrace.functions.values import json_text
from headrace.plan.coercion import is_null
from headrace.plan.expressions import Call, Choice, Constant, Expr, Type, children

DOCUMENTS = Registry(title="SQL: JSON", doc="A path starts with `$`. Any other text names one member.")

_ROOT = Constant("$", type=Type.STRING)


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


def _array_length(*arguments: Expr) -> Expr:
    def length(found: Any) -> int:
        return len(found) if isinstance(found, list) else 0

    return call("json_array_length", length, [_read("getObject", *arguments)], Type.INT)


for _signature, _doc, _bind in (
    ("json_extract(json {}, path string) -> object", "`json->path`.", partial(_read, "getObject")),
    ("json_extract_string(json {}, path string) -> string", "`json->>path`.", partial(_read, "getString")),
    ("json_array_length(json {} [, path string]) -> int", "The number of items, or 0 for no array.", _array_length),
):
    for _kind in ("string", "object"):
        DOCUMENTS.binder(_signature.format(_kind), _doc)(_bind)


@DOCUMENTS.binder("to_json(x any) -> string")
def to_json(value: Expr) -> Expr:
    """The value as JSON text."""
    return value if _is_built(value) else call("to_json", partial(json_text, type=value.type), [value], Type.STRING)


def _is_built(value: Expr) -> bool:
    """Whether it is JSON text from these functions, which goes into a document as it is. No type says so."""
    if isinstance(value, Choice) or (isinstance(value, Call) and value.name == "coalesce"):
        results = [part for part in children(value) if part.type is Type.STRING and not is_null(part)]
        return bool(results) and all(map(_is_built, results))
    return isinstance(value, Call) and value.name in ("to_json", "json_array", "json_object")


def _enclosed(name: str, values: Sequence[Expr], join: Callable[[list[str]], str]) -> Expr:
    are_built = list(map(_is_built, values))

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


DOCUMENTS.aliases = {
    "json_extract_string": ("json_extract_path_text",),
    "json_object": ("json_build_object",),
    "json_array": ("json_build_array",),
}
