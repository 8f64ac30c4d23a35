"""Generated loops for the usual changes: JSON, with all the row's values, and for a table from PostgreSQL."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from textwrap import indent
from typing import Annotated, Any, Final, Literal

import msgspec

from headrace.formats.batches import batch_loop
from headrace.formats.debezium.envelopes import Encodings, later_commit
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
    "from_bytes": int.from_bytes,
    "from_iso": datetime.fromisoformat,
    "EPOCH": datetime(1970, 1, 1, tzinfo=UTC),
}
# The digits of a decimal, which msgspec takes out of their base64.
_UNSCALED: Final = Annotated[bytes, msgspec.Meta(min_length=1, max_length=18)]
_DECIMAL: Final = """\
if (f{i} := row.f{i}) is not None and not -{largest} <= (f{i} := from_bytes(f{i}, signed=True)) <= {largest}:
    raise ValueError"""
# The usual form is read in place. Any other goes to the column's converter.
_TIMESTAMP: Final = """\
if type(f{i} := row.f{i}) is str and f{i}[4:20:3] == "--T::." and f{i}[26:] == "Z":
    f{i} = from_iso(f{i}) - EPOCH
    f{i} = (f{i}.days * 86400 + f{i}.seconds) * 1000000 + f{i}.microseconds
else: f{i} = convert{i}(f{i})"""
_TABLE: Final = """\
if (op := change.op) == "d":
    if (row := change.before) is None: raise ValueError
{read_key}
    rows.append(({keyed}, ["d", change.source.lsn, [], other_key(record, "d")], record.timestamp()[1]))
    continue
if (row := change.after) is None or (before := change.before) is not None and ({moved}): raise ValueError"""
# Any other, such as `incremental`, goes the long way.
_Snapshot = Literal["false", "true", "first", "last", "first_in_data_collection", "last_in_data_collection"]


class _Source(msgspec.Struct, gc=False):
    lsn: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    snapshot: _Snapshot | bool | None = None
    # Only a create reads it.
    sequence: msgspec.Raw = msgspec.Raw(b"null")


def _created(source: _Source, old_key: Any) -> Any:
    if commit := later_commit(source.lsn, msgspec.json.decode(source.sequence)):
        return ["c", source.lsn, [], old_key, commit]
    return ["c", source.lsn, [], old_key] if old_key else source.lsn


class ChangeLoops:
    """For bare records, or with `schema` those whose wrapper has this very text."""

    def __init__(self, columns: Columns, primary_key: list[int], schema: bytes | None, encodings: Encodings) -> None:
        self._columns, self._primary_key, self._schema = columns, primary_key, schema
        self._encodings = [origin.encoding(encodings) for origin in columns.origins]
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

    def for_table(self, batching: Batching, other_key: Callable[[Record, str], Any]) -> DecodeBatch:
        """Of `before`, only the primary key is read."""
        self._names |= {"other_key": other_key, "created": _created}
        values = self._values()
        key, read_key = self._row(self._primary_key)
        row, read_row = self._row(list(range(len(values))))
        parts: list[Any] = [("op", Literal["c", "u", "r", "d"]), ("source", _Source)]
        parts += [("after", row | None, None), ("before", key | None, None)]
        statements = _TABLE.format(
            read_key=indent("\n".join(read_key), "    "),
            keyed=", ".join(value if i in self._primary_key else "None" for i, value in enumerate(values)),
            moved=" or ".join(map(self._differs, self._primary_key)),
        )
        create = "created(change.source, other_key(record, 'c'))"
        change = f"(change.source.lsn if op == 'u' else ['r', change.source.lsn] if op == 'r' else {create})"
        otherwise = replace(batching, careful=self._with_tombstones(batching.careful))
        return self._loop(parts, [statements, *read_row], [*values, change], otherwise)

    def _differs(self, i: int) -> str:
        """Whether a column of the key was sent in two ways. To Python `true`, `1` and `1.0` are equal, at any depth."""
        field = self._columns.fields[i]
        if field.type in _TYPES and is_as_it_is(field, self._encodings[i]):
            return f"before.f{i} != row.f{i}"
        return f"before.f{i} != row.f{i} or type(row.f{i}) is not str and repr(before.f{i}) != repr(row.f{i})"

    def _with_tombstones(self, careful: Callable[[Record], Any]) -> Callable[[Record], Any]:
        """Reads a tombstone in one step, if its key is bare JSON with just the primary key, in plain types."""
        fields = self._columns.fields
        key = [fields[i] for i in self._primary_key]
        if any(field.type not in _TYPES or field.name == "payload" for field in key):
            return careful
        members = [(f"f{i}", _TYPES[fields[i].type]) for i in self._primary_key]
        renames = {f"f{i}": fields[i].name for i in self._primary_key}
        struct = msgspec.defstruct("Key", members, rename=renames, forbid_unknown_fields=True, gc=False)
        decode, names = msgspec.json.Decoder(struct).decode, self._values()

        def item(record: Record) -> Any:
            if record.value() is not None:
                return careful(record)
            try:
                found = decode(record.key() or b"")
            except (msgspec.MsgspecError, ValueError):
                return careful(record)
            return (*[getattr(found, name, None) for name in names], True, record.timestamp()[1])

        return item

    def _values(self) -> list[str]:
        return [f"f{i}" for i in range(len(self._columns.fields))]

    def _row(self, positions: list[int]) -> tuple[Any, list[str]]:
        """The struct with these columns, and the statements that take each from `row`."""
        members: list[Any] = []
        statements = []
        for i in positions:
            field = self._columns.fields[i]
            encoding = self._encodings[i]
            if field.name == "_op" and field.type is Type.STRING:
                members.append((f"f{i}", None, None))
                statements.append(f"f{i} = change.op")
            elif field.type in _TYPES and is_as_it_is(field, encoding):
                members.append((f"f{i}", _TYPES[field.type] | None))
                is_text = field.type is Type.STRING
                statements.append(
                    f"if (f{i} := row.f{i}) in texts: raise ValueError" if is_text else f"f{i} = row.f{i}"
                )
            elif field.type.is_decimal and self._columns.values.is_unscaled(field.type, encoding):
                members.append((f"f{i}", _UNSCALED | None))
                statements.append(_DECIMAL.format(i=i, largest=decimals.largest(field.type)))
            else:
                members.append((f"f{i}", Any))
                statements.append(self._conversion(i, field, encoding))
            if i in self._primary_key:
                statements.append(f"if f{i} is None: raise ValueError")
        renames = {f"f{i}": self._columns.fields[i].name for i in positions}
        return msgspec.defstruct("Row", members, rename=renames, kw_only=True, gc=False), statements

    def _conversion(self, i: int, field: Field, encoding: Encoding | None) -> str:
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
