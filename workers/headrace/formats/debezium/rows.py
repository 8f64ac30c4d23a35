"""The rows of a change, for a stream and a table. `operators.tables.changes` says what a table's last field holds."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

from headrace.formats.debezium.envelopes import Change, Encodings, Envelopes, version_of
from headrace.formats.debezium.origins import Origin
from headrace.formats.debezium.values import Values
from headrace.formats.fields import from_text, missing
from headrace.formats.options import Options
from headrace.formats.protocol import ABSENT, Paths
from headrace.formats.records import BadRecord, Record, headers_of, text_of
from headrace.formats.scalars import Converter

# What a getter gives for a large value that an update left alone, and so did not send.
UNCHANGED: Final[Any] = object()
_OTHER_KEY: Final = {"c": "__debezium.oldkey", "d": "__debezium.newkey"}


class Columns:
    """Takes each column from a change, and converts it."""

    def __init__(self, options: Options, paths: Paths) -> None:
        self.fields, self.values = options.fields, Values(options)
        self.origins = [Origin(field, path, options) for field, path in zip(self.fields, paths, strict=True)]
        self.converters = lru_cache(maxsize=64)(self._converters)
        self._query_converter = lru_cache(maxsize=64)(self.values.converter)

    def _converters(self, encodings: Encodings) -> list[Converter]:
        pairs = zip(self.fields, self.origins, strict=True)
        return [self.values.converter(field, origin.encoding(encodings)) for field, origin in pairs]

    def get(self, position: int, change: Change, converters: list[Converter]) -> Any:
        origin = self.origins[position]
        if (value := origin.find(change)) is ABSENT:
            return ABSENT
        if value in self.values.placeholders:
            value = origin.in_row(change.envelope.get("before")) if change.op == "u" else None
            if value is None or value in self.values.placeholders:
                return UNCHANGED
        if origin.is_query and change.encodings is not None:
            return self._query_converter(self.fields[position], origin.encoding_of_matches(change, value))(value)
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
        sent = {position: self._columns.origins[position].in_row(row) for position in self._primary_key}
        if None in sent.values():
            return None
        return {position: converters[position](value) for position, value in sent.items()}

    def _read_key(self, data: bytes | None) -> dict[int, Any]:
        names = [self._columns.origins[position].name for position in self._primary_key]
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
