"""A generated loop for the usual change in JSON: a create, an update or a snapshot's row, from PostgreSQL."""

from typing import Annotated, Any, Literal

import msgspec

from headrace.formats.batches import batch_loop
from headrace.formats.debezium.envelopes import Encodings
from headrace.formats.debezium.rows import Columns
from headrace.formats.debezium.values import is_as_it_is
from headrace.formats.fields import BOUNDS
from headrace.formats.json_text import number
from headrace.formats.protocol import Batching, DecodeBatch
from headrace.plan.expressions import Type

_TYPES: dict[Type, Any] = {
    **{type: Annotated[int, msgspec.Meta(ge=low, le=high)] for type, (low, high) in BOUNDS.items()},
    Type.STRING: str,
    Type.BOOL: bool,
}


class _Source(msgspec.Struct, gc=False):
    lsn: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    snapshot: Any = None


def change_loop(
    columns: Columns, primary_key: list[int], schema: bytes | None, encodings: Encodings, batching: Batching
) -> DecodeBatch:
    """Takes bare records, or with `schema` those whose wrapper has this very text."""
    by_name, converters = dict(encodings or ()), columns.converters(encodings)
    names: dict[str, Any] = {"placeholders": columns.values.placeholders}
    names["texts"] = {one for one in columns.values.placeholders if isinstance(one, str)}
    members, checks, values = [], [], []
    for i, field in enumerate(columns.fields):
        values.append(f"f{i}")
        if field.name == "_op" and field.type is Type.STRING:
            members.append((f"f{i}", None, None))
            checks.append(f"f{i} = change.op")
        elif field.type in _TYPES and is_as_it_is(field, by_name.get(field.name)):
            members.append((f"f{i}", _TYPES[field.type] if i in primary_key else _TYPES[field.type] | None))  # type: ignore[arg-type]
            if field.type is Type.STRING:
                checks.append(f"if (f{i} := row.f{i}) in texts: raise ValueError")
            else:
                values[i] = f"row.f{i}"
        else:
            names[f"convert{i}"] = converters[i]
            members.append((f"f{i}", Any))  # type: ignore[arg-type]
            # No placeholder is a moment or a date, and each is too large for a decimal, so those refuse it anyway.
            if field.type.kind not in ("timestamp", "date", "decimal"):
                checks.append(f"if row.f{i} in placeholders: raise ValueError")
            checks.append(f"f{i} = convert{i}(row.f{i})")
            checks += [f"if f{i} is None: raise ValueError"] * (i in primary_key)
    renames = {f"f{i}": field.name for i, field in enumerate(columns.fields)}
    row = msgspec.defstruct("Row", members, rename=renames, kw_only=True, gc=False)
    key = msgspec.defstruct("Key", [(f"f{i}", Any) for i in primary_key], rename=renames, gc=False)
    parts = [("op", Literal["c", "u", "r"]), ("after", row), ("source", _Source), ("before", key | None, None)]
    envelope: Any = msgspec.defstruct("Change", parts if primary_key else parts[:2], gc=False)  # type: ignore[arg-type]
    statements = ["change = decode(data if data.isascii() else data.decode())"]
    if schema is not None:
        envelope = msgspec.defstruct("Wrapper", [("schema", msgspec.Raw), ("payload", envelope)], gc=False)
        names["schema"] = msgspec.Raw(schema)
        statements += ["if change.schema != schema: raise ValueError", "change = change.payload"]
    names["decode"] = msgspec.json.Decoder(envelope, float_hook=number).decode
    statements.append("row = change.after")
    if primary_key:
        moved = " or ".join(f"before.f{i} != row.f{i}" for i in primary_key)
        statements.append(f"if (before := change.before) is not None and ({moved}): raise ValueError")
        statements.append("if change.source.snapshot == 'incremental': raise ValueError")
        values.append("[change.op, change.source.lsn]")
    return batch_loop(statements + checks, values, names, batching)
