"""The rows of a change, for a stream and a table. `operators.tables.changes` says what a table's last field holds."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

from headrace.formats.debezium.envelopes import Change, Encodings, Envelopes, version_of
from headrace.formats.debezium.values import Encoding, Values
from headrace.formats.fields import from_text, missing
from headrace.formats.json.mapper import path_reader
from headrace.formats.options import Options
from headrace.formats.protocol import ABSENT, Paths
from headrace.formats.records import BadRecord, Record, headers_of, text_of
from headrace.formats.scalars import Converter
from headrace.plan.expressions import Field

# What a getter gives for a large value that an update left alone, and so did not send.
UNCHANGED: Final[Any] = object()
_OTHER_KEY: Final = {"c": "__debezium.oldkey", "d": "__debezium.newkey"}


class Columns:
    """A column is found in the changed row. One that is not there is a member of the envelope, such as `op`."""

    def __init__(self, options: Options, paths: Paths) -> None:
        self.fields, self.values = options.fields, Values(options)
        self._paths = [path_reader(path, options) if path else None for path in paths]
        # The name that each has in the database.
        self.names = [_last_name(path) if path else field.name for field, path in zip(self.fields, paths, strict=True)]
        self.converters = lru_cache(maxsize=64)(self._converters)

    def _converters(self, encodings: Encodings) -> list[Converter]:
        by_name = dict(encodings or ())
        return [self._converter(field, name, by_name) for field, name in zip(self.fields, self.names, strict=True)]

    def _converter(self, field: Field, name: str, by_name: dict[str, Encoding]) -> Converter:
        if not (field.type.members and name in ("before", "after") and name not in by_name):
            return self.values.converter(field, by_name.get(name))
        members = [(own, self.values.converter(Field(own, type), by_name.get(own))) for own, type in field.type.members]
        return lambda row: [convert(row.get(own)) for own, convert in members] if isinstance(row, dict) else None

    def get(self, position: int, change: Change, converters: list[Converter]) -> Any:
        name, envelope = self.names[position], change.envelope
        if path := self._paths[position]:
            # A path may lead into the row, or into the envelope, where `before` and `after` are often null.
            if (value := path(change.row)) is ABSENT and (value := path(envelope)) is ABSENT:
                return None if name in change.row or not change.row else ABSENT
        elif (value := change.row.get(name, envelope.get(name.lstrip("_"), ABSENT))) is ABSENT:
            return None if change.op in "dt" else ABSENT
        if value in self.values.placeholders:
            before = envelope.get("before")
            value = before.get(name, value) if isinstance(before, dict) and change.op == "u" else value
            if value is None or value in self.values.placeholders:
                return UNCHANGED
        return converters[position](value)

    def stream_getter(self, position: int) -> Callable[[tuple[Change, list[Converter]]], Any]:
        def get(event: tuple[Change, list[Converter]]) -> Any:
            if (value := self.get(position, *event)) is UNCHANGED:
                cure = "read the topic as a table, or set REPLICA IDENTITY FULL"
                raise BadRecord(
                    "missing-field", f"`{self.fields[position].name}` is unchanged and was not sent: {cure}"
                )
            return value

        return get


def _last_name(path: str) -> str:
    return path.rpartition(".")[2]


class TableChanges:
    def __init__(self, columns: Columns, envelopes: Envelopes, primary_key: list[int], required: bool) -> None:
        self._columns, self._envelopes, self._primary_key, self._required = columns, envelopes, primary_key, required

    def rows(self, record: Record) -> list[tuple[Any, ...]]:
        if record.value() is None:
            return [self._keyed(self._read_key(record.key()), True)]
        change = self._envelopes.change(record.value())
        op, version, converters = change.op, version_of(change.envelope), self._columns.converters(change.encodings)
        if op in "mt":
            return [self._keyed({}, [op, version])] if op == "t" else []
        if op == "d":
            key = self._key_in(change.row, converters) or self._read_key(record.key())
            return [self._keyed(key, [op, version, [], self.other_key(record, op)])]
        values = [self._columns.get(position, change, converters) for position in range(len(converters))]
        if self._required and ABSENT in values:
            raise missing(self._columns.fields[values.index(ABSENT)])
        unchanged = [position for position, value in enumerate(values) if value is UNCHANGED]
        values = [None if value is UNCHANGED or value is ABSENT else value for value in values]
        key = {position: values[position] for position in self._primary_key}
        if None in key.values():
            raise BadRecord("bad-key", "the row's primary key is null")
        # A connector that knows of no primary key sends a change of ours as an update.
        if op == "u" and (old := self._key_in(change.envelope.get("before"), converters)) and old != key:
            deletion = self._keyed(old, ["d", version, [], list(key.values())])
            return [deletion, (*values, ["c", version, unchanged, list(old.values())])]
        if unchanged:
            return [(*values, [op, version, unchanged, self.other_key(record, op)])]
        return [(*values, [op, version] if op == "r" or version is None else version)]

    def _keyed(self, key: dict[int, Any], change: Any) -> tuple[Any, ...]:
        return (*map(key.get, range(len(self._columns.fields))), change)

    def _key_in(self, row: Any, converters: list[Converter]) -> dict[int, Any] | None:
        names = self._columns.names
        if not isinstance(row, dict) or any(row.get(names[position]) is None for position in self._primary_key):
            return None
        return {position: converters[position](row[names[position]]) for position in self._primary_key}

    def _read_key(self, data: bytes | None) -> dict[int, Any]:
        names = [self._columns.names[position] for position in self._primary_key]
        if data and data.lstrip()[:1] in (b"{", b"\0"):
            members, encodings = self._envelopes.read(data)
        else:
            # The text of a key of one column, as `headrace send` writes it.
            members, encodings = None, None
            if data and len(names) == 1:
                return {self._primary_key[0]: from_text(self._columns.fields[self._primary_key[0]])(text_of(data))}
        if key := self._key_in(members, self._columns.converters(encodings)):
            return key
        raise BadRecord("bad-key", f"the deletion names no row: its key must hold {', '.join(names)}")

    def other_key(self, record: Record, op: str) -> list[Any] | None:
        """A change of primary key is a delete and a create, each with the other's key in a header."""
        if header := dict(headers_of(record)).get(_OTHER_KEY.get(op, "")):
            with suppress(BadRecord):
                return list(self._read_key(header).values())
        return None
