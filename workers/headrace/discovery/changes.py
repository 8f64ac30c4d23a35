"""Columns for Debezium's changes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

from headrace.discovery.detection import has_connect_wrapper, is_change, payload_of
from headrace.discovery.documents import documents_in, json_column, shape_of
from headrace.discovery.numbers import is_money
from headrace.discovery.registered import Version, merged_columns
from headrace.discovery.source import Column, Inferred, is_writable
from headrace.formats.debezium.avro import COLUMN_TYPES
from headrace.formats.debezium.values import Encoding
from headrace.formats.json_text import parse
from headrace.formats.records import BadRecord
from headrace.language.types import MAX_PRECISION, Type
from headrace.plan.expressions import Field

# Kafka Connect's names for them.
_TYPES: Final = {
    **dict.fromkeys(["int8", "int16", "int32"], Type.INT),
    **dict.fromkeys(["float", "float32", "double", "float64"], Type.DOUBLE),
    "int64": Type.LONG,
    "boolean": Type.BOOL,
    "string": Type.STRING,
    "bytes": Type.BYTES,
}
_BASE64: Final = re.compile(r"(?:[A-Za-z0-9+/]{4}){0,5}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})")


def has_envelope(version: Version) -> bool:
    """Whether an Avro schema is that of Debezium's changes."""
    with suppress(BadRecord, LookupError, TypeError):
        return {"op", "before", "after"} <= {field["name"] for field in parse(version.definition.text)["fields"]}
    return False


def infer_changes(values: Sequence[bytes]) -> Inferred:
    documents = [found for found in documents_in(values) if is_change(payload_of(found))]
    schemas: list[Any] = []
    for found in documents:
        if has_connect_wrapper(found) and found["schema"] and found["schema"] not in schemas:
            schemas.append(found["schema"])
    inferred = Inferred("debezium", merged_columns(map(_row_fields, schemas)))
    # A delete's row may hold only the key, among zeros and nulls.
    changes = list(map(payload_of, documents))
    rows = [one["after"] for one in changes if one["op"] in "cur"] or [
        one["before"] for one in changes if one["op"] == "d"
    ]
    shape, described = shape_of(rows), {column.name for column in inferred.columns}
    for name, member in shape.members.items():
        if name not in described:
            inferred.columns.append(column := json_column(name, member))
            _mind_decimals(column, [row[name] for row in rows if row.get(name) is not None], inferred)
    if any(map(shape.is_optional, shape.members)) or len(shape.members) < len(inferred.columns):
        inferred.options["fail.on.missing.attribute"] = "false"
    inferred.rename_unwritable()
    return inferred


def _mind_decimals(column: Column, values: list[Any], inferred: Inferred) -> None:
    """With no schema, a decimal is base64 of its digits, and nothing tells where the point goes."""
    if values and all(type(value) is dict and value.keys() == {"scale", "value"} for value in values):
        column.type = Type("decimal")
    elif column.type is Type.STRING and all(type(value) is str and _BASE64.fullmatch(value) for value in values):
        is_padded = any(value.endswith("=") for value in values)
        if is_padded or is_money(column.name):
            column.remark = "base64: for a decimal, give the database's type, such as decimal(12,2)"
            inferred.notes.append(f"`{column.name}` may be a decimal, but the records don't hold its scale")


def _row_fields(schema: Any) -> list[Field]:
    with suppress(LookupError, TypeError, ValueError, AttributeError, StopIteration, RecursionError):
        row = next(own for own in schema["fields"] if own["field"] == "after")
        return [Field(str(own["field"]), _column_type(own)) for own in row["fields"]]
    return []


def _column_type(schema: Any) -> Type:
    encoding = Encoding.of(schema)
    if encoding.name == "Decimal":
        precision = int(schema.get("parameters", {}).get("connect.decimal.precision", MAX_PRECISION))
        return (
            Type.decimal(precision, encoding.scale)
            if 0 <= encoding.scale <= precision <= MAX_PRECISION
            else Type.STRING
        )
    if encoding.name in COLUMN_TYPES:
        return COLUMN_TYPES[encoding.name]
    if schema["type"] == "array":
        return Type.array(_column_type(schema["items"]))
    members = [(own["field"], _TYPES.get(own["type"], Type.OBJECT)) for own in schema.get("fields", ())]
    if members and all(is_writable(name) for name, _ in members):
        return Type.struct(members)
    return _TYPES.get(schema["type"], Type.OBJECT)


def with_operation(inferred: Inferred) -> Inferred:
    """For a stream, where a delete would otherwise look like one more row."""
    name = "_op"
    while any(column.name == name for column in inferred.columns):
        name = f"_{name}"
    inferred.columns.insert(0, Column(name, Type.STRING, remark="r: snapshot, c: create, u: update, d: delete"))
    inferred.notes.append("each change is an event. For the table as it stands, pass --table")
    return inferred
