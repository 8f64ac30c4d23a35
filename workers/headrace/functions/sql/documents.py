"""SQL's functions of JSON text."""

from dataclasses import replace
from functools import partial
from typing import Any

from headrace.errors import ProgramError
from headrace.functions.json import JSON
from headrace.functions.registry import Registry, call, entry
from headrace.functions.signature import literal
from headrace.plan.expressions import Constant, Expr, Type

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

DOCUMENTS.aliases = {"json_extract_string": ("json_extract_path_text",)}
