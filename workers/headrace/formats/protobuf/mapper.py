"""The `protobuf` mapper: bare messages of one schema, or Confluent's wire format with a registry."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, Final

from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from headrace.errors import Outage
from headrace.formats.fields import from_native
from headrace.formats.json import mapper as json_format
from headrace.formats.options import Options
from headrace.formats.protobuf.compiler import compile_file
from headrace.formats.protobuf.fast import flat_writer, message_loop
from headrace.formats.protobuf.renumbering import check_numbers
from headrace.formats.protobuf.schemas import (
    derived_schema,
    find_message,
    indexed_message,
    is_named,
    lost_members,
    members_of,
)
from headrace.formats.protobuf.values import as_key, check_understood, field_reader, fill, for_column, to_data
from headrace.formats.protocol import ABSENT, Batching, DecodeBatch, Format, Mapping, Paths, Writer
from headrace.formats.records import HEADER_BYTES, BadRecord, is_framed
from headrace.formats.schemas import Schemas, check_members
from headrace.plan.expressions import Field

_MOST_LOOPS: Final = 1000


class _Messages:
    """Finds the type of a record's message."""

    def __init__(self, options: Options, schemas: Schemas[Any], file: Any) -> None:
        self._schemas, self._file = schemas, file
        self.own = None if schemas.registry else _own_message(options, file)

    def locate(self, data: bytes) -> tuple[Any, int]:
        """The type, and where the message begins. No message starts with a zero byte, so that is always a header."""
        if is_framed(data):
            return indexed_message(self._file if self.own else self._schemas.of_record(data), data, HEADER_BYTES)
        if not self.own:
            raise BadRecord("invalid-protobuf", "the record does not start with a zero byte and a schema id")
        return self.own, 0


def _own_message(options: Options, file: Any) -> Any:
    try:
        return find_message(file, options.get("record.name"))[1]
    except ValueError as error:
        raise options.error(str(error), "`record.name` names a message of `schema.def`") from None


def _parse(described: Any, body: bytes) -> Any:
    try:
        message = GetMessageClass(described).FromString(body)
    except DecodeError as error:
        raise BadRecord("invalid-protobuf", f"invalid Protobuf: {error}") from None
    check_understood(message)
    return message


def _named(name: str, read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def checked(message: Any) -> Any:
        try:
            return read(message)
        except (ValueError, OverflowError) as error:
            raise BadRecord("out-of-range", f"{name} holds a value that can't be read: {error}") from None

    return checked


def _getter(field: Field, path: str | None, options: Options) -> Callable[[Any], Any]:
    """Only the field that a path starts with is taken from the message."""
    from headrace.functions.json_path import Path, compile_path

    take, convert = for_column(field), from_native(field)
    get = json_format.getter(field, path, options, lambda value: convert(take(value)))
    steps = getattr(compile_path("$" if path == "." else path), "steps", ()) if path else [field.name]
    on_the_way = [Path(steps[:end]) for end in range(1, len(steps))]

    @cache
    def reader_for(message: Any) -> Callable[[Any], Any]:
        if not steps:
            return lambda held: get(to_data(held))
        if (described := message.fields_by_name.get(name := steps[0])) is None:
            return lambda held: ABSENT
        read = field_reader(described)
        if not on_the_way:
            return lambda held: convert(take(read(held)))

        def follow(held: Any) -> Any:
            value = get(data := {name: read(held)})
            # A path through a message that is not set leads to null, since the schema has that place.
            return None if value is ABSENT and any(part.read(data) is None for part in on_the_way) else value

        return follow

    return _named(f"`{field.name}`", lambda message: reader_for(message.DESCRIPTOR)(message))


def reader(options: Options, paths: Paths) -> Mapping:
    schemas = Schemas(options, "PROTOBUF", compile_file, "fail.on.missing.attribute")
    required, wanted = options.flag("fail.on.missing.attribute", True), options.get("record.name")
    messages = _Messages(options, schemas, None if schemas.registry else schemas.own(derived_schema))
    if messages.own and required:
        check_members(options, paths, list(messages.own.fields_by_name))
    fields = options.fields
    getters = [_getter(field, path, options) for field, path in zip(fields, paths, strict=True)]

    def split(value: bytes) -> Sequence[Any]:
        described, start = messages.locate(value)
        return (_parse(described, value[start:]),) if is_named(described, wanted) else ()

    def batch(batching: Batching) -> DecodeBatch:
        loops: dict[bytes, DecodeBatch] = {}
        # A field with a path has no name in the message, so the loop calls its getter.
        named = [replace(field, name="") if path else field for field, path in zip(fields, paths, strict=True)]

        def loop_for(value: bytes | None) -> DecodeBatch | None:
            """The loop for records that start as this one does."""
            with suppress(BadRecord):
                described, start = messages.locate(value or b"")
                if is_named(described, wanted) and len(loops) < _MOST_LOOPS:
                    if (prefix := (value or b"")[:start]) not in loops:
                        loops[prefix] = message_loop(described, prefix, named, getters, batching)
                    return loops[prefix]
            return None

        def read(records: Sequence[Any]) -> tuple[list[Any], bool]:
            loop = loop_for(records[-1].value()) if records else None
            return (loop or batching.one_by_one)(records)

        return read

    return Mapping(split, getters, required, batch=batch)


def document(options: Options) -> Callable[[bytes], Any]:
    schemas = Schemas(options, "PROTOBUF", compile_file)
    if not (schemas.registry or schemas.written):
        raise options.error("Protobuf can't be read without its schema", "give `schema.registry` or `key.schema.def`")
    messages = _Messages(options, schemas, schemas.written)

    def read(data: bytes) -> Any:
        described, start = messages.locate(data)
        return as_key(to_data(_parse(described, data[start:])))

    return _named("it", read)


def columns(options: Options) -> list[Field]:
    file = Schemas(options, "PROTOBUF", compile_file, "fail.on.missing.attribute").for_columns()
    return [Field(name, type) for name, type in members_of(find_message(file, options.get("record.name"))[1])]


def writer(options: Options) -> Writer:
    schemas = Schemas(options, "PROTOBUF", compile_file)
    resolve, as_data = schemas.for_sink(derived_schema, check_numbers), json_format.data_writer(options)
    by_name, types = options.mapper.payload is None, [(field.name, field.type) for field in options.fields]
    if schemas.written and not schemas.is_named:
        own = _own_message(options, schemas.written)
        if by_name and not (options.is_bare and len(own.fields) == 1):
            check_members(options, [None] * len(options.fields), list(own.fields_by_name))
            if lost := next(lost_members(types, own), None):
                raise options.error(f"the schema has no field `{lost}`", "add it there, or take it out of the struct")

    @cache
    def resolved() -> Callable[[Sequence[Any]], bytes]:
        header, file = resolve()
        try:
            indexes, described = find_message(file, options.get("record.name"))
        except ValueError as error:
            raise Outage(str(error), "check the sink's `schema.id` and `record.name`") from None
        prefix, new = header and header + indexes, GetMessageClass(described)
        only = described.fields[0].name if options.is_bare and len(described.fields) == 1 else None
        if by_name and not only and (lost := next(lost_members(types, described), None)):
            raise Outage(f"the sink's schema has no field `{lost}`", "check `schema.id`, or give a `map.payload`")
        flat = flat_writer(described, options.fields, prefix) if by_name else None

        def write(row: Sequence[Any]) -> bytes:
            if flat and None not in row:
                try:
                    return flat(row)
                except ValueError:
                    pass
            data = as_data(row)
            fill(message := new(), {only: data.popitem()[1]} if only else data)
            return prefix + message.SerializeToString(deterministic=True)

        return write

    return Writer(lambda row: resolved()(row), many=lambda rows: list(map(resolved(), rows)))


FORMAT = Format(reader, writer, json_format.payload, document, columns)
