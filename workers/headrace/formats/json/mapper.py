"""The `json` mapper."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import msgspec

from headrace.formats.debezium.keys import with_meanings
from headrace.formats.debezium.values import Encoding
from headrace.formats.fields import from_anything, from_data, shown
from headrace.formats.json.fast import (
    batch_reader,
    has_plain_names,
    object_writer,
    objects_writer,
)
from headrace.formats.json_text import non_finite_in, parse, to_json
from headrace.formats.options import Options
from headrace.formats.printing import json_form, json_writer, may_hold_reals, text_writer
from headrace.formats.protocol import ABSENT, Format, Mapping, Paths, Writer
from headrace.formats.records import HEADER_BYTES, BadRecord, is_framed, text_of
from headrace.formats.templates import compile_template, one_template
from headrace.functions.typed import to_python
from headrace.plan.expressions import Field

_ESCAPE = re.compile(r"\\.")
_DOTTED = re.compile(r"[^\[\]*.]+(\.[^\[\]*.]+)*")
_NAMES_ONLY = re.compile(r"(\$\.)?(?P<names>@?[\w-]+(\.@?[\w-]+)*)")
_WRAPPER = {"schema", "payload"}
_unparsed_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def document(data: bytes) -> Any:
    """No JSON starts with a zero byte, so that is the registry's header, which says nothing that is needed here."""
    return parse(text_of(data[HEADER_BYTES:] if is_framed(data) else data))


def key_document(key: bytes) -> Any:
    """Kafka Connect wraps a key with its schema."""
    if b'"payload"' in key and (parts := _wrapped_parts(key)):
        return with_meanings(parse(text_of(parts[0])), _key_encoding(parts[1]))
    found = document(key)
    if type(found) is not dict or found.keys() != _WRAPPER:
        return found
    return with_meanings(found["payload"], _encoding_of(found["schema"]))


def _wrapped_parts(key: bytes) -> tuple[bytes, bytes] | None:
    """The payload and the schema, both still unparsed. None for any other key, and for one that is not strict JSON."""
    try:
        parts = _unparsed_members(key[HEADER_BYTES:] if is_framed(key) else key)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return (bytes(parts["payload"]), bytes(parts["schema"])) if parts.keys() == _WRAPPER else None


@lru_cache(maxsize=64)
def _key_encoding(schema: bytes) -> Encoding:
    """All the keys of a topic repeat one schema, which is most of their text."""
    return _encoding_of(parse(text_of(schema)))


def _encoding_of(schema: Any) -> Encoding:
    try:
        return Encoding.of(schema or {})
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise BadRecord("bad-key", "the key's `schema` is not one of Kafka Connect's") from None


def path_reader(path: str, options: Options) -> Callable[[Any], Any]:
    """Reads a JSONPath, giving ABSENT where there is nothing."""
    from headrace.functions.json_path import MISSING, compile_path

    try:
        read = compile_path("$" if path == "." else path).read
    except ValueError as error:
        raise options.error(f"`{path}` is not a JSONPath: {error}") from None

    def get(document: Any) -> Any:
        try:
            return ABSENT if (value := read(document)) is MISSING else value
        # The library has errors of its own, such as for a descent that is too deep, and is not imported until needed.
        except Exception as error:
            raise BadRecord("wrong-type", f"the path `{path}` can't be followed: {error!s:.200}") from None

    return get


def getter(field: Field, path: str | None, options: Options, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Takes a field from dicts and lists, whichever format they were read from."""
    read = path_reader(path, options) if path else partial(_member, field.name)
    return lambda event: ABSENT if (value := read(event)) is ABSENT else convert(value)


def _member(name: str, event: Any) -> Any:
    return event.get(name, ABSENT) if type(event) is dict else ABSENT


def reader(options: Options, paths: Paths) -> Mapping:
    options.allow("enclosing.element", "fail.on.missing.attribute")
    return mapping(options, paths, document)


def mapping(options: Options, paths: Paths, read: Callable[[bytes], Any]) -> Mapping:
    """For the documents that `read` gives."""
    required = options.flag("fail.on.missing.attribute", True)
    enclosing = options.get("enclosing.element") or "$"
    enclosed = None if enclosing == "$" else path_reader(enclosing, options)
    fields, by_name = options.fields, not any(paths)
    names = [field.name for field in fields]

    def unwrap(event: Any) -> Any:
        if type(event) is not dict:
            raise BadRecord("wrong-type", f"an event must be a JSON object, not {shown(event)}")
        inner = event.get("event") if len(event) == 1 else None
        return inner if type(inner) is dict and ("event" not in names or "event" in inner) else event

    def split(value: bytes) -> Sequence[Any]:
        found = read(value)
        if enclosed and (found := enclosed(found)) is ABSENT:
            raise BadRecord("missing-field", f"the enclosing element `{enclosing}` is missing")
        events = found if type(found) is list else [found]
        return [unwrap(event) for event in events] if by_name else events

    getters = [
        getter(field, path, options, from_anything(field) if path else from_data(field))
        for field, path in zip(fields, paths, strict=True)
    ]
    is_plain = read is document and by_name and not enclosed and has_plain_names(fields) and "event" not in names
    return Mapping(split, getters, required, lambda how: batch_reader(fields, required, how) if is_plain else None)


def writer(options: Options) -> Writer:
    options.allow("enclosing.element", "validate.json", "event.grouping.enabled")
    upstream = options.mapper.explicit
    template = one_template(options)
    enclosing = options.get("enclosing.element")
    event = bare = object_writer(options.fields)
    if template is not None:
        event = template_writer(template, options)
    elif upstream and enclosing is None:
        event = _wrapped(bare, b'{"event":', b"}")
    if options.flag("validate.json", False):
        event = _validated(event)
    opening, closing = _enclosure(enclosing or "$", options)
    many = objects_writer(options.fields) if event is bare and not opening else None
    if template is None:
        event = finite(event, options.fields)

    def group(rows: Sequence[Sequence[Any]]) -> bytes:
        return b"%s[%s]%s" % (opening, b",".join(map(event, rows)), closing)

    one = _wrapped(event, opening, closing) if opening else event
    return Writer(one, group if options.flag("event.grouping.enabled", upstream) else None, many)


def finite(write: Callable[[Any], bytes], fields: Sequence[Field]) -> Callable[[Any], bytes]:
    """JSON has no NaN or infinity, and the encoder would put null in their place."""
    reals = [(position, field.name) for position, field in enumerate(fields) if may_hold_reals(field.type)]

    def checked(row: Any) -> bytes:
        if b"null" in (value := write(row)):
            for position, name in reals:
                _require_finite(name, row[position])
        return value

    return checked if reals else write


def _require_finite(name: str, value: Any) -> None:
    if real := non_finite_in(value):
        raise BadRecord("unwritable", f"`{name}` holds {real}, which JSON can't")


def _enclosure(path: str, options: Options) -> tuple[bytes, bytes]:
    if path == "$":
        return b"", b""
    if not _DOTTED.fullmatch(dotted := path.removeprefix("$.")):
        raise options.error(f"a sink's `enclosing.element` must be plain names, such as `$.order.lines`, not `{path}`")
    names = dotted.split(".")
    return b"".join(b"{%s:" % to_json(name) for name in names), b"}" * len(names)


def _wrapped(write: Callable[[Any], bytes], opening: bytes, closing: bytes) -> Callable[[Any], bytes]:
    return lambda row: opening + write(row) + closing


def _validated(write: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    def checked(row: Any) -> bytes:
        parse((value := write(row)).decode())
        return value

    return checked


def template_writer(template: str, options: Options) -> Callable[[Sequence[Any]], bytes]:
    """A template that is one placeholder and nothing else says that the field already holds the whole document."""
    bare = template.strip()
    whole = bare.startswith("{{") and bare.endswith("}}") and bare.count("{") == 2
    fill = compile_template(template, options, "the payload", partial(_filler, whole))
    return lambda row: fill(row).encode()


def data_writer(options: Options) -> Callable[[Sequence[Any]], Any]:
    """A row as a dict of Python's values, for a format with a schema. A JSON template gives it another shape."""
    if (template := one_template(options)) is not None:
        fill = template_writer(template, options)
        return lambda row: parse(fill(row).decode())
    fields = [(i, field.name, field.type if json_form(field.type) else None) for i, field in enumerate(options.fields)]
    return lambda row: {name: to_python(row[i], type) if type else row[i] for i, name, type in fields}


def _filler(whole: bool, field: Field, before: str, raw: bool) -> Callable[[Any], str]:
    text, write = text_writer(field.type), json_writer(field.type)

    def as_json(value: Any) -> str:
        try:
            return write(value)
        except ValueError:
            _require_finite(field.name, value)
            raise

    def as_it_is(value: Any) -> str:
        return as_json(value) if isinstance(value, list | tuple | dict) else text(value)

    if _ESCAPE.sub("", before).count('"') % 2:
        return lambda value: to_json(as_it_is(value)).decode()[1:-1]
    return as_it_is if raw or whole else as_json


def payload(options: Options, paths: Paths) -> str | None:
    """A template for paths that are only names."""
    template: dict[str, Any] = {}
    for field, path in zip(options.fields, paths, strict=True):
        if not (found := _NAMES_ONLY.fullmatch(path or field.name)):
            return None
        *parents, last = found["names"].split(".")
        inner = template
        for parent in parents:
            if not isinstance(inner := inner.setdefault(parent, {}), dict):
                return None
        if last in inner:
            return None
        inner[last] = msgspec.Raw(f" {{{{{field.name}}}}} ")
    return to_json(template).decode()


def _key_reader(options: Options) -> Callable[[bytes], Any]:
    options.allow()
    return key_document


FORMAT = Format(reader, writer, payload, _key_reader)
