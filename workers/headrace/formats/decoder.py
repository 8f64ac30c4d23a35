"""One source's records as chunks of rows."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from headrace.formats.fields import from_text
from headrace.formats.json import fast as json_fast
from headrace.formats.json import mapper as json_format
from headrace.formats.options import Options
from headrace.formats.records import MAX_EVENTS_PER_RECORD, MAX_RECORD_BYTES, BadRecord, Record, headers_of, text_of
from headrace.formats.times import event_time_ms
from headrace.formats.tombstones import deletion
from headrace.plan.expressions import Field, Type
from headrace.plan.model import Source
from headrace.rows import Row

_TRANSPORT = "trp:"
_OF_THE_RECORD: dict[str, Callable[[Record], Any]] = {
    "key": lambda record: record.key(),
    "topic": lambda record: record.topic(),
    "partition": lambda record: record.partition(),
    "offset": lambda record: record.offset(),
    "timestamp": lambda record: record.timestamp()[1],
    "event.timestamp": lambda record: record.timestamp()[1],
}


class Decoder:
    """`decode_batch(records)` gives `(items, plain)`, with an item for each record:

    - a tuple: its one row;
    - a list: its chunk, of several rows or of none (an empty array, an Avro record of another type);
    - None: it has no value, and deletes no row of a table;
    - a `BadRecord`, which is returned and not raised.

    `plain` says that every item is a tuple. Only `Outage` is raised, and then the same batch may be tried again.
    """

    decode_batch: Callable[[Sequence[Any]], tuple[list[Any], bool]]

    def __init__(self, options: Options, source: Source, format: Any) -> None:
        fields, attributes = options.fields, options.mapper.attributes
        for name in attributes:
            options.position(name, "the mapping")
        paths = {i: attributes.get(field.name) for i, field in enumerate(fields)}
        self._transport = [
            (i, _transport_getter(fields[i], path.removeprefix(_TRANSPORT)))
            for i, path in paths.items()
            if path and path.startswith(_TRANSPORT)
        ]
        for i, _ in self._transport:
            del paths[i]
        options.fields = [fields[i] for i in paths]
        self._mapping = format.reader(options, list(paths.values()))
        self._fields, self._time, self._primary_key = fields, source.time, source.deletes_by
        self.decode_batch = self._one_by_one
        if self._transport or self._primary_key:
            return
        if self._mapping.quick:
            self.decode_batch = self._quickly
        elif format is json_format and json_format.is_plain(options) and json_fast.has_plain_names(fields):
            required = options.flag("fail.on.missing.attribute", True)
            if all(field.name != "event" for field in fields):
                self.decode_batch = json_fast.batch_reader(fields, source.time, required, self._item)

    def decode(self, record: Record) -> list[Row] | None:
        """The record's chunk, or None if there is nothing to do. One bad event makes the whole record bad."""
        if (value := record.value()) is None:
            return self._deletion(record)
        if len(value) > MAX_RECORD_BYTES:
            raise BadRecord("too-large", f"the record has {len(value):,} bytes, over the limit of {MAX_RECORD_BYTES:,}")
        events = self._mapping.split(value)
        if len(events) > MAX_EVENTS_PER_RECORD:
            message = f"the record holds {len(events):,} events, over the limit of {MAX_EVENTS_PER_RECORD:,}"
            raise BadRecord("too-large", message)
        rows = []
        for event in events:
            values = [get(event) for get in self._mapping.getters]
            for position, get in self._transport:
                values.insert(position, get(record))
            if self._primary_key:
                values.append(False)
            values.append(record.timestamp()[1] if self._time is None else event_time_ms(values[self._time]))
            rows.append(tuple(values))
        return rows

    def _deletion(self, record: Record) -> list[Row] | None:
        if not self._primary_key or (key := record.key()) is None:
            return None
        return [
            (*deletion(self._fields, self._primary_key, (self._mapping.key or text_of)(key)), record.timestamp()[1])
        ]

    def _item(self, record: Record) -> Row | list[Row] | BadRecord | None:
        try:
            rows = self.decode(record)
        except BadRecord as error:
            return error.with_traceback(None)
        return rows[0] if rows and len(rows) == 1 else rows

    def _one_by_one(self, records: Sequence[Record]) -> tuple[list[Any], bool]:
        items = list(map(self._item, records))
        return items, all(type(item) is tuple for item in items)

    def _quickly(self, records: Sequence[Record]) -> tuple[list[Any], bool]:
        quick, time = self._mapping.quick, self._time
        assert quick
        items: list[Any] = []
        plain = True
        for record in records:
            value = record.value()
            try:
                if len(value) <= MAX_RECORD_BYTES and (values := quick(value)):
                    time_ms = record.timestamp()[1] if time is None else event_time_ms(values[time])
                    items.append(values + (time_ms,))  # noqa: RUF005 - unpacking builds a list first
                    continue
            except (TypeError, ValueError, LookupError, struct.error, BadRecord):
                pass
            items.append(item := self._item(record))
            plain = plain and type(item) is tuple
        return items, plain


def _transport_getter(field: Field, name: str) -> Callable[[Record], Any]:
    """`trp:key` and its like, or else the last header of that name. What is absent is null."""
    header = name.removeprefix("header.")
    read: Callable[[Record], Any] = _OF_THE_RECORD.get(name, lambda record: dict(headers_of(record)).get(header))
    if field.type is Type.OBJECT:
        return read
    convert = from_text(field)

    def get(record: Record) -> Any:
        if (value := read(record)) is None:
            return None
        return convert(text_of(value) if isinstance(value, bytes) else str(value))

    return get
