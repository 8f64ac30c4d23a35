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


def _read(getter: str, document: Expr, path: Expr = _ROOT) -> Expr:
    if not (text := str(literal(path))).startswith("$"):
        if text.startswith("/") or "'" in text or "\\" in text:
            raise ProgramError("this is no member's name", "write a path, such as '$.a.b'", path.span)
        path = replace(_ROOT, value=f"$['{text}']")
    return entry(JSON.functions[f"json:{getter}"]).bind([document, path])


DOCUMENTS.binder("json_extract(json any, path constant string) -> object", "`json->path`.")(partial(_read, "getObject"))
DOCUMENTS.binder("json_extract_string(json any, path constant string) -> string", "`json->>path`.")(
    partial(_read, "getString")
)


@DOCUMENTS.binder("json_array_length(json any [, path constant string]) -> int")
def array_length(*arguments: Expr) -> Expr:
    """The number of items, or 0 for what is no array."""

    def length(found: Any) -> int:
        return len(found) if isinstance(found, list) else 0

    return call("json_array_length", length, [_read("getObject", *arguments)], Type.INT)


DOCUMENTS.aliases = {"json_extract_string": ("json_extract_path_text",)}
