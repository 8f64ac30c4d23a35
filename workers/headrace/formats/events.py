"""Events as people write them: a stream's name, a time, and data by field name or in field order."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from headrace.errors import RowError, did_you_mean
from headrace.formats.fields import from_data, missing, shown
from headrace.formats.json.fast import object_writer
from headrace.formats.options import Options
from headrace.formats.records import BadRecord
from headrace.formats.times import TimeReader, event_time_ms, time_reader, with_written_times
from headrace.formats.tombstones import PrimaryKeys, record_fields
from headrace.plan.expressions import Type
from headrace.plan.model import Stream, Topology
from headrace.rows import Row

_MAY_BE_MISSING = ("fail.on.missing.attribute", "fail.on.unknown.attribute")


class Event(msgspec.Struct, gc=False):
    """One chunk for a stream. With no stream it only moves the clock; with no rows it is a null that is skipped."""

    stream: str | None
    # None: at the present time.
    time_ms: int | None
    rows: Sequence[Row] | None = None
    key: Any = None
    # Where it was read, for messages.
    file: str = ""
    line: int = 0
    # Each row's own time, where a field holds it.
    times_ms: Sequence[int] | None = None
    # In a file of a view's changes: how often its rows are added, or below 0 taken back.
    weight: int = 1


class Shape:
    """Checks data against one stream's fields. With `times`, dates may be spelled as in a file."""

    def __init__(self, stream: Stream, times: TimeReader | None = None) -> None:
        self.name = stream.name
        source = next(iter(stream.sources), None)
        self.fields = record_fields(stream, source)
        self._primary_key = source.deletes_by if source else ()
        self._keys = (
            PrimaryKeys(Options(source, self.fields), self._primary_key) if source and self._primary_key else None
        )
        # The deletion of the last row under each key, where that is not the row which the key itself names.
        self._strays: dict[str, Row] = {}
        # What follows a record's own fields in a row.
        self.suffix = (False,) if self._primary_key else ()
        # The position of the field that holds the event's time.
        self._timed = next((source for source in stream.sources if source.time is not None), None)
        self.time = self._timed.time if self._timed else None
        self._time_readers: dict[TimeReader, Callable[[Any], int]] = {}
        self.required = all(
            Options(source, stream.fields).flag(name, True) for source in stream.sources for name in _MAY_BE_MISSING
        )
        self._converters = [with_written_times(f, from_data(f), times) if times else from_data(f) for f in self.fields]
        self._all_may_nest = all(f.type in (Type.OBJECT, Type.STRING) or f.type.is_nested for f in self.fields)
        self._has_text = any(field.type is Type.STRING for field in self.fields)

    def event(self, data: Any, time: Any, key: Any = None, read_time: TimeReader = event_time_ms) -> Event:
        """`data` is one row, a list of rows, or None for a tombstone. A field that `time=` names outranks `time`."""
        rows: list[Row] | None
        if data is not None:
            rows = self._chunk(data)
            if self._keys and key is not None:
                self._note_key(self._keys, key, rows[-1])
        else:
            rows = [self._strays.get(repr(key)) or self._keys.deletion(key)] if self._keys and key is not None else None
        if rows is None or data is None or self.time is None:
            return Event(self.name, None if time is None else read_time(time), rows, key)
        times_ms = [self.time_of(row, read_time) for row in rows]
        return Event(self.name, max(times_ms), rows, key, times_ms=times_ms)

    def time_of(self, row: Sequence[Any], given: TimeReader) -> int:
        """The time in the field that `time=` names, as a worker reads it."""
        assert self._timed and self.time is not None
        if given not in self._time_readers:
            self._time_readers[given] = time_reader(self._timed, self.fields, given)
        return self._time_readers[given](row[self.time])

    def _note_key(self, keys: PrimaryKeys, key: Any, row: Row) -> None:
        self._strays[repr(key)] = own = (
            *(row[i] if i in keys.columns else None for i in range(len(self.fields))),
            True,
        )
        with suppress(BadRecord):
            if keys.deletion(key) == own:
                del self._strays[repr(key)]

    def _chunk(self, data: Any) -> list[Row]:
        if isinstance(data, list | tuple) and data and all(isinstance(item, list | tuple | dict) for item in data):
            could_be_one_row = self._all_may_nest and len(data) == len(self.fields)
            if not could_be_one_row or (self._has_text and all(map(self._is_whole_row, data))):
                return [self._row(item) for item in data]
        return [self._row(data)]

    def _is_whole_row(self, item: Any) -> bool:
        if len(self.fields) == 1:
            # A stream of one string is mostly sent whole documents, which may have a member of the field's name.
            return isinstance(item, dict) and item.keys() == {self.fields[0].name}
        if isinstance(item, dict):
            return all(field.name in item for field in self.fields)
        return len(item) == len(self.fields)

    def _row(self, data: Any) -> Row:
        if isinstance(data, Mapping):
            if self.required:
                for field in self.fields:
                    if field.name not in data:
                        raise missing(field)
            data = [data.get(field.name) for field in self.fields]
        elif not isinstance(data, list | tuple):
            raise BadRecord("wrong-type", f"the data must be an object or a list, not {shown(data)}")
        elif len(data) != len(self.fields):
            message = f"`{self.name}` has {len(self.fields)} fields, and the data has {len(data)}"
            raise BadRecord("missing-field", message)
        return tuple([convert(value) for convert, value in zip(self._converters, data, strict=True)]) + self.suffix


class Shapes(dict[str, Shape]):
    """By the name of a stream. Looking up any other name raises `RowError`."""

    def __init__(self, topology: Topology, times: TimeReader | None = None) -> None:
        self._topology, self._times = topology, times

    def __missing__(self, name: str) -> Shape:
        self[name] = Shape(find_stream(self._topology, name), self._times)
        return self[name]


def find_stream(topology: Topology, name: str) -> Stream:
    if name in topology.streams:
        return topology.streams[name]
    if (feed := f"{name}.feed") in topology.streams:
        return topology.streams[feed]
    if name.startswith("#"):
        raise RowError(f"`{name}` exists only inside its partition", "insert its rows into a stream without the `#`")
    if name in topology.tables or name in topology.windows or name in topology.aggregations:
        raise RowError(f"`{name}` is not a stream", "name a stream that writes to it or reads from it")
    hint = did_you_mean(name, topology.streams) or f"the streams are {', '.join(topology.streams)}"
    raise RowError(f"there is no stream {shown(name)}".replace('"', "`"), hint)


def line_writer(stream: Stream) -> Callable[[Row], str]:
    """Writes a row as a line of an event file."""
    start, data = f'{{"stream":{msgspec.json.encode(stream.name).decode()},"time":', object_writer(stream.fields)
    return lambda row: f'{start}{row[-1]},"data":{data(row).decode()}}}\n'
