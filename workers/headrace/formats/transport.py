"""The fields that come from a record itself, and not from its value: its key, its headers and its place."""

from collections.abc import Callable
from typing import Any, Final

from headrace.formats.fields import from_text
from headrace.formats.keys import column_reader, key_fields, key_format, key_reader, whole_key_reader
from headrace.formats.options import Options
from headrace.formats.records import Record, headers_of, text_of
from headrace.functions.instants import MAX_US
from headrace.plan.expressions import Field, Type

PREFIX: Final = "trp:"
PLACES: Final[dict[str, Callable[[Record], Any]]] = {
    "topic": lambda record: record.topic(),
    "partition": lambda record: record.partition(),
    "offset": lambda record: record.offset(),
    "timestamp": lambda record: record.timestamp()[1],
    "event.timestamp": lambda record: record.timestamp()[1],
}


class Transport:
    """Getters by the position of their field. What a record lacks is null."""

    def __init__(self, options: Options) -> None:
        format, listed = key_format(options), key_fields(options)
        # Reads a key as data, if the source says what format it is in.
        self.read_key = None if format is None else key_reader(options, format)
        self.getters: dict[int, Callable[[Record], Any]] = {}
        self.from_key: set[int] = set()
        for position, field in enumerate(options.fields):
            path = options.mapper.attributes.get(field.name, "")
            if position in listed or path == "trp:key" or (format and path.startswith("trp:key.")):
                self.from_key.add(position)
                is_raw = format in (None, "text") and (field.type is Type.BYTES or format is None)
                self.getters[position] = (
                    _of_bytes(field, lambda record: record.key())
                    if is_raw
                    else self.key_getter(_key_column(field, path, is_alone=len(listed) == 1))
                )
            elif path.startswith(PREFIX):
                self.getters[position] = _getter(field, path.removeprefix(PREFIX))

    def key_getter(self, take: Callable[[Any], Any]) -> Callable[[Record], Any]:
        read = self.read_key
        assert read
        return lambda record: None if (key := record.key()) is None else take(read(key))


def _key_column(field: Field, path: str, is_alone: bool) -> Callable[[Any], Any]:
    if path == "trp:key":
        return whole_key_reader(field)
    return column_reader(field, [path.removeprefix("trp:key.") or field.name], is_alone)


def _getter(field: Field, name: str) -> Callable[[Record], Any]:
    """`trp:offset` and its like, or else the last header of that name."""
    if name not in PLACES:
        header = name.removeprefix("header.")
        return _of_bytes(field, lambda record: dict(headers_of(record)).get(header))
    read = PLACES[name]
    if field.type is Type.TIMESTAMP and name.endswith("timestamp"):
        return lambda record: time_ms * 1000 if 0 <= (time_ms := read(record)) <= MAX_US // 1000 else None
    if field.type is Type.OBJECT:
        return read
    convert = from_text(field)
    return lambda record: None if (value := read(record)) is None else convert(str(value))


def _of_bytes(field: Field, read: Callable[[Record], Any]) -> Callable[[Record], Any]:
    if field.type in (Type.OBJECT, Type.BYTES):
        return read
    convert = from_text(field)
    return lambda record: None if (data := read(record)) is None else convert(text_of(data))
