"""Generated loops for the usual changes: JSON, with all the row's values, and for a table from PostgreSQL."""

from binascii import a2b_base64
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Final, Literal

import msgspec

from headrace.formats.batches import batch_loop
from headrace.formats.debezium.envelopes import Encodings
from headrace.formats.debezium.rows import Columns
from headrace.formats.debezium.values import Encoding, is_as_it_is
from headrace.formats.fields import BOUNDS
from headrace.formats.json_text import number
from headrace.formats.protocol import Batching, DecodeBatch
from headrace.formats.records import Record
from headrace.functions import decimals
from headrace.plan.expressions import Field, Type

_TYPES: Final[dict[Type, Any]] = {
    **{type: Annotated[int, msgspec.Meta(ge=low, le=high)] for type, (low, high) in BOUNDS.items()},
    Type.STRING: str,
    Type.BOOL: bool,
}
_NAMES: Final = {
    "base64": a2b_base64,
    "from_bytes": int.from_bytes,
    "from_iso": datetime.fromisoformat,
    "EPOCH": datetime(1970, 1, 1, tzinfo=UTC),
    "MICROSECOND": timedelta(microseconds=1),
}
# The usual form of each is read in place. Any other goes to the column's converter.
_DECIMAL: Final = """\
if type(f{i} := row.f{i}) is str and 0 < len(f{i}) < 25 and "." not in f{i}:
    f{i} = from_bytes(base64(f{i}, strict_mode=True), signed=True)
    if not -{largest} <= f{i} <= {largest}: raise ValueError
elif f{i} is not None: f{i} = convert{i}(f{i})"""
_TIMESTAMP: Final = """\
if type(f{i} := row.f{i}) is str and f{i}[4:20:3] == "--T::." and f{i}[26:] == "Z":
    f{i} = (from_iso(f{i}) - EPOCH) // MICROSECOND
else: f{i} = convert{i}(f{i})"""


class _Source(msgspec.Struct, gc=False):
    lsn: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    snapshot: Any = None


class ChangeLoops:
    """For bare records, or with `schema` those whose wrapper has this very text."""

    def __init__(self, columns: Columns, primary_key: list[int], schema: bytes | None, encodings: Encodings) -> None:
        self._columns, self._primary_key, self._schema, self._encodings = (
            columns,
            primary_key,
            schema,
            dict(encodings or ()),
        )
        placeholders = columns.values.placeholders
        self._names: dict[str, Any] = {f"convert{i}": one for i, one in enumerate(columns.converters(encodings))}
        self._names |= {
            **_NAMES,
            "placeholders": placeholders,
            "texts": {one for one in placeholders if type(one) is str},
        }

    def for_stream(self, batching: Batching) -> DecodeBatch:
        row, statements = self._row(list(range(len(self._columns.fields))))
        parts = [("op", Literal["c", "u", "r"]), ("after", row)]
        return self._loop(parts, ["row = change.after", *statements], self._values(), batching)

    def for_table(self, batching: Batching, new_key: Callable[[Record], Any]) -> DecodeBatch:
        """What is not an upsert is tried as a delete before it goes the long way."""
        key, statements = self._row(self._primary_key)
        parts: list[Any] = [("op", Literal["d"]), ("before", key), ("source", _Source)]
        self._names["new_key"] = new_key
        values = [value if i in self._primary_key else "None" for i, value in enumerate(self._values())]
        change = "['d', change.source.lsn, [], new_key(record)]"
        deletes = self._loop(parts, ["row = change.before", *statements], [*values, change], batching)

        row, statements = self._row(list(range(len(values))))
        parts = [("op", Literal["c", "u", "r"]), ("after", row), ("source", _Source), ("before", key | None, None)]
        moved = " or ".join(f"before.f{i} != row.f{i}" for i in self._primary_key)
        statements = ["row = change.after", *statements]
        statements.append(f"if (before := change.before) is not None and ({moved}): raise ValueError")
        statements.append("if change.source.snapshot == 'incremental': raise ValueError")
        careful = batching.careful
        otherwise = replace(batching, careful=lambda one: deletes([one])[0][0] if one.value() else careful(one))
        return self._loop(parts, statements, [*self._values(), "[change.op, change.source.lsn]"], otherwise)

    def _values(self) -> list[str]:
        return [f"f{i}" for i in range(len(self._columns.fields))]

    def _row(self, positions: list[int]) -> tuple[Any, list[str]]:
        """The struct with these columns, and the statements that take each from `row`."""
        members: list[Any] = []
        statements = []
        for i in positions:
            field = self._columns.fields[i]
            encoding = self._encodings.get(field.name)
            if field.name == "_op" and field.type is Type.STRING:
                members.append((f"f{i}", None, None))
                statements.append(f"f{i} = change.op")
            elif field.type in _TYPES and is_as_it_is(field, encoding):
                members.append((f"f{i}", _TYPES[field.type] | None))
                is_text = field.type is Type.STRING
                statements.append(
                    f"if (f{i} := row.f{i}) in texts: raise ValueError" if is_text else f"f{i} = row.f{i}"
                )
            else:
                members.append((f"f{i}", Any))
                statements.append(self._conversion(i, field, encoding))
            if i in self._primary_key:
                statements.append(f"if f{i} is None: raise ValueError")
        renames = {f"f{i}": self._columns.fields[i].name for i in positions}
        return msgspec.defstruct("Row", members, rename=renames, kw_only=True, gc=False), statements

    def _conversion(self, i: int, field: Field, encoding: Encoding | None) -> str:
        if field.type.is_decimal and self._columns.values.is_unscaled(field.type, encoding):
            return _DECIMAL.format(i=i, largest=decimals.largest(field.type))
        if field.type is Type.TIMESTAMP and is_as_it_is(field, encoding):
            return _TIMESTAMP.format(i=i)
        return f"if row.f{i} in placeholders: raise ValueError\nf{i} = convert{i}(row.f{i})"

    def _loop(self, parts: list[Any], statements: list[str], values: list[str], batching: Batching) -> DecodeBatch:
        envelope: Any = msgspec.defstruct("Change", parts, gc=False)
        start = ["change = decode(data if data.isascii() else data.decode())"]
        if self._schema is not None:
            envelope = msgspec.defstruct("Wrapper", [("schema", msgspec.Raw), ("payload", envelope)], gc=False)
            start += ["if change.schema != schema: raise ValueError", "change = change.payload"]
        names = {
            "decode": msgspec.json.Decoder(envelope, float_hook=number).decode,
            "schema": msgspec.Raw(self._schema or b""),
        }
        return batch_loop(start + statements, values, self._names | names, batching)
