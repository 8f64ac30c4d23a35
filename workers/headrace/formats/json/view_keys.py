"""The keys of a view's records."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from headrace.formats.json.fast import objects_writer
from headrace.formats.json_text import to_json
from headrace.formats.printing import json_form
from headrace.functions.values import double_text
from headrace.plan.expressions import Field


def keys_writer(fields: Sequence[Field]) -> Callable[[Sequence[Sequence[Any]]], list[bytes]]:
    """JSON has no NaN or infinity, and null is another row's key, so they are text, as in PostgreSQL's JSON."""
    write_all, forms = objects_writer(fields), [json_form(field.type) for field in fields]

    def write_one(row: Sequence[Any]) -> bytes:
        try:
            return write_all([row])[0]
        except ValueError:
            parts = zip(fields, forms, row, strict=False)
            return to_json({field.name: _spelled(form(value) if form else value) for field, form, value in parts})

    def write(rows: Sequence[Sequence[Any]]) -> list[bytes]:
        try:
            return write_all(rows)
        except ValueError:
            return list(map(write_one, rows))

    return write


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelled(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelled, value))
    return double_text(value) if isinstance(value, float) and not math.isfinite(value) else value
