"""The rows of a change, for a stream and a table. `operators.tables.changes` says what a table's last field holds."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

from headrace.formats.debezium.envelopes import ALONE, Change, Encodings, Envelopes, later_commit, version_of
from headrace.formats.debezium.origins import Origin
from headrace.formats.debezium.values import Encoding, Values
from headrace.formats.fields import from_text, missing
from headrace.formats.keys import WIDTHS
from headrace.formats.options import Options
from headrace.formats.protocol import ABSENT, Paths
from headrace.formats.records import HEADER_BYTES, BadRecord, Record, headers_of, is_framed, text_of
from headrace.formats.scalars import Converter
from headrace.formats.tombstones import is_text
from headrace.plan.expressions import Type

# What a getter gives for a large value that an update left alone, and so did not send.
UNCHANGED: Final[Any] = object()
_OTHER_KEY: Final = {"c": "__debezium.oldkey", "d": "__debezium.newkey"}
# What a partial `before` has for a column that was not logged. None of them is large.
_FILLERS: Final[tuple[Any, ...]] = (None, "", b"", [], {}, "{}", "[]")
_COUNT: Final = re.compile(r"-?[0-9]{1,19}")


class Columns:
    """Takes each column from a change, and converts it."""

    def __init__(self, options: Options, paths: Paths) -> None:
        self.fields, self.values = options.fields, Values(options)
        self.origins = [Origin(field, path, options) for field, path in zip(self.fields, paths, strict=True)]
        self.converters = lru_cache(maxsize=64)(self._converters)
        self._converter = lru_cache(maxsize=64)(self.values.converter)

    def _converters(self, encodings: Encodings) -> list[Converter]:
        pairs = zip(self.fields, self.origins, strict=True)
        return [self.values.converter(field, origin.encoding(encodings)) for field, origin in pairs]

    def get(self, position: int, change: Change, converters: list[Converter]) -> Any:
        origin = self.origins[position]
        placeholders = self.values.placeholders
        if origin.is_compound and change.op in "cu":
            for name in [name for name in origin.columns_behind(change.row) if change.row.get(name) in placeholders]:
                if (restored := self._with_old_value(change, name)) is not None:
                    change = restored
                elif origin.is_whole_row:
                    # A table would keep the whole old row, with the values that did change.
                    raise BadRecord(
                        "missing-field", f"`{name}` is unchanged and was not sent: set REPLICA IDENTITY FULL"
                    )
                else:
                    return UNCHANGED
        if (value := origin.find(change)) is ABSENT:
            return ABSENT
        if value in placeholders:
            value = origin.in_row(change.envelope.get("before")) if change.op == "u" else None
            if value in _FILLERS or value in placeholders:
                return UNCHANGED
        if origin.is_query and change.encodings is not None:
            return self.convert(position, origin.encoding_of_matches(change, value), value)
        return converters[position](value)

    def convert(self, position: int, encoding: Encoding | None, value: Any) -> Any:
        return self._converter(self.fields[position], encoding)(value)

    def _with_old_value(self, change: Change, name: str) -> Change | None:
        before = change.envelope.get("before")
        old = before.get(name) if isinstance(before, dict) else None
        if old in _FILLERS or old in self.values.placeholders:
            return None
        row = change.row | {name: old}
        return change._replace(row=row, envelope=change.envelope | {"after": row})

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
            # A topic with no keys is never compacted, so the delete has come.
            return [] if record.key() is None else [self._keyed(self._read_key(record.key()), True)]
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
        old_key = self.other_key(record, op)
        if op == "c" and version and (commit := later_commit(version, change.envelope["source"].get("sequence"))):
            return [(*values, [op, version, unchanged, old_key, commit])]
        if unchanged or old_key:
            return [(*values, [op, version, unchanged, old_key])]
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
        if data and (key := self._key_of(data, names)) and None not in key.values():
            return key
        raise BadRecord("bad-key", f"the deletion names no row: its key must hold {', '.join(names)}")

    def _key_of(self, data: bytes, names: list[str]) -> dict[int, Any] | None:
        """The key's converter need not be the value's, and a transform may have taken the one column out of its key."""
        first, is_alone = self._primary_key[0], len(names) == 1
        field = self._columns.fields[first]
        if data.startswith(b"Struct{") and data.endswith(b"}"):
            return self._key_in_text(text_of(data).removeprefix("Struct{")[:-1], names)
        if is_alone and field.type in (Type.INT, Type.LONG) and self._is_binary_number(data):
            return {first: int.from_bytes(data, signed=True)}
        if data.lstrip()[:1] not in (b"{", b'"', b"\0"):
            # The text of a key of one column, as `headrace send` writes it.
            return {first: from_text(field)(text_of(data))} if is_alone else None
        members, encodings = self._envelopes.read(data)
        if is_alone and not isinstance(members, dict):
            return {first: self._columns.convert(first, dict(encodings or ()).get(ALONE), members)}
        return self._key_in(members, self._columns.converters(encodings))

    def _is_binary_number(self, data: bytes) -> bool:
        has_schema = self._envelopes.has_registry and is_framed(data) and any(data[:HEADER_BYTES])
        return len(data) in WIDTHS.values() and not has_schema and not is_text(data)

    def _key_in_text(self, text: str, names: list[str]) -> dict[int, Any] | None:
        """Connect's StringConverter prints `a=1,b=x` with nothing escaped, so only the names can part the values."""
        start, *parts = re.split(f"(?:^|,)({'|'.join(map(re.escape, names))})=", text)
        if start or sorted(parts[::2]) != sorted(names):
            return None
        texts, key = dict(zip(parts[::2], parts[1::2], strict=True)), {}
        for position, name in zip(self._primary_key, names, strict=True):
            field, sent = self._columns.fields[position], texts[name]
            is_count = field.type in (Type.DATE, Type.TIMESTAMP) and _COUNT.fullmatch(sent)
            key[position] = self._columns.convert(position, None, int(sent)) if is_count else from_text(field)(sent)
        return key

    def other_key(self, record: Record, op: str) -> list[Any] | None:
        """A change of primary key is a delete and a create, each with the other's key in a header."""
        if header := dict(headers_of(record)).get(_OTHER_KEY.get(op, "")):
            with suppress(BadRecord):
                return list(self._read_key(header).values())
        return None
