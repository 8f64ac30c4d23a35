"""One source's records as chunks of rows."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace.formats.fields import missing
from headrace.formats.keys import column_reader
from headrace.formats.options import Options
from headrace.formats.protocol import ABSENT, Batching, DecodeBatch, History, format_of
from headrace.formats.records import MAX_EVENTS_PER_RECORD, MAX_RECORD_BYTES, BadRecord, Record
from headrace.formats.times import plain_times, time_reader
from headrace.formats.tombstones import PrimaryKeys, StrayKeys
from headrace.formats.transport import Transport
from headrace.plan.model import Source
from headrace.plan.physical import Reading
from headrace.rows import Row


class Decoder:
    """`decode_batch(records)` gives `(items, plain)`, with an item for each record:

    - a tuple: its one row;
    - a list: its chunk, of several rows or of none (an empty array, an Avro record of another type);
    - None: it has no value, and deletes no row of a table;
    - a `BadRecord`, which is returned and not raised.

    `plain` says that every item is a tuple. Only `Outage` is raised, and then the same batch may be tried again.
    """

    decode_batch: DecodeBatch

    def __init__(self, options: Options, source: Source, reading: Reading) -> None:
        self._fields = fields = options.fields
        for name in options.mapper.attributes:
            options.position(name, "the mapping")
        self._transport = transport = Transport(options)
        self.read_key = transport.read_key
        self._primary_keys = PrimaryKeys(options, source.deletes_by) if source.deletes_by else None
        self._in_value = [i for i in range(len(fields)) if i not in transport.getters]
        self._or_from_key = self._key_fallbacks(source) if self.read_key else {}
        self._time, self._unused = source.time, reading.unused
        self._time_ms = time_reader(source, fields)

        options.fields = [fields[i] for i in self._in_value]
        options.optional = [fields[i].name for i in self._or_from_key]
        paths = [options.mapper.attributes.get(field.name) for field in options.fields]
        self._mapping = mapping = format_of(options).reader(options, paths)
        # Whether a tombstone is the only way to delete a row, and goes by the record's key.
        self.deletes_by_key = self._primary_keys is not None and not mapping.changes
        batching = Batching(self._time, self._time_ms, self._item, plain_times(source, fields), reading)
        reads_keys = transport.getters or self.deletes_by_key or (self._or_from_key and not mapping.required)
        if mapping.changes and self._time is not None:
            raise options.error("a table's changes take no `time`", "remove it: they are ordered by the database's log")
        self.decode_batch = (None if reads_keys else mapping.batch(batching)) or batching.one_by_one

    def history(self, bits: bytes) -> History | None:
        """For one partition, if what becomes of a record depends on those before it."""
        if self.deletes_by_key:
            return StrayKeys(self.is_stray, bits)
        return self._mapping.history(bits) if self._mapping.history else None

    def _key_fallbacks(self, source: Source) -> dict[int, Callable[[Record], Any]]:
        """The primary key, or the field that `key=` names, is taken from the key where the value lacks it."""
        columns = self._primary_keys.columns if self._primary_keys else {}
        if source.key is not None and not columns:
            columns = {source.key: column_reader(field := self._fields[source.key], [field.name], is_alone=True)}
        return {i: self._transport.key_getter(take) for i, take in columns.items() if i in self._in_value}

    def decode(self, record: Record) -> list[Row] | None:
        """The record's chunk, or None if there is nothing to do. One bad event makes the whole record bad."""
        if len((value := record.value()) or b"") > MAX_RECORD_BYTES:
            raise BadRecord("too-large", f"the record has {len(value):,} bytes, over the limit of {MAX_RECORD_BYTES:,}")
        if self._mapping.changes:
            return [(*row, record.timestamp()[1]) for row in self._mapping.changes(record)]
        if value is None:
            return self._deletion(record)
        events = self._mapping.split(value)
        if len(events) > MAX_EVENTS_PER_RECORD:
            message = f"the record holds {len(events):,} events, over the limit of {MAX_EVENTS_PER_RECORD:,}"
            raise BadRecord("too-large", message)
        of_the_record = [(i, get(record)) for i, get in self._transport.getters.items()] if events else []
        rows = []
        for event in events:
            values = [get(event) for get in self._mapping.getters]
            for position, held in of_the_record:
                values.insert(position, held)
            if ABSENT in values:
                values = [self._absent(record, i) if held is ABSENT else held for i, held in enumerate(values)]
            if self._primary_keys:
                values.append(False)
            values.append(record.timestamp()[1] if self._time is None else self._time_ms(values[self._time]))
            rows.append(tuple(values))
        return rows

    def _absent(self, record: Record, position: int) -> Any:
        if position in self._or_from_key and record.key() is not None:
            return self._or_from_key[position](record)
        if self._mapping.required:
            raise missing(self._fields[position])
        return None

    def _deletion(self, record: Record) -> list[Row] | None:
        if not self._primary_keys:
            return None
        if record.key() is None:
            raise BadRecord("bad-key", "the tombstone has no key, so it names no row")
        key = self._primary_key(record)
        return [(*map(key.get, range(len(self._fields))), True, record.timestamp()[1])]

    def _primary_key(self, record: Record) -> dict[int, Any]:
        """A field that rows take from their key is read here in the same way."""
        assert self._primary_keys
        columns, transport = self._primary_keys.columns, self._transport
        key = None if transport.from_key >= columns.keys() else self._primary_keys.read(record.key())
        return {
            i: transport.getters[i](record) if i in transport.from_key else take(key) for i, take in columns.items()
        }

    def is_stray(self, record: Record, rows: Sequence[Row]) -> bool:
        """Whether a tombstone with this record's key would delete something other than its rows, and not fail."""
        try:
            key = self._primary_key(record)
        except BadRecord:
            return False
        return any(row[position] != value for row in rows for position, value in key.items())

    def _item(self, record: Record) -> Row | list[Row] | BadRecord | None:
        try:
            rows = self.decode(record)
        except BadRecord as error:
            return error.with_traceback(None)
        if rows and (unused := self._unused):
            rows = [tuple([None if at in unused else value for at, value in enumerate(row)]) for row in rows]
        return rows[0] if rows and len(rows) == 1 else rows
