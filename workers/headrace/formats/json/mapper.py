"""The `json` mapper."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from headrace.formats.fields import from_anything, from_data, missing, printable_float, shown
from headrace.formats.json.fast import object_writer
from headrace.formats.options import Options
from headrace.formats.records import MAX_NESTING, BadRecord, Mapping, Writer, text_of
from headrace.formats.templates import compile_template, one_template
from headrace.functions.values import text_writer
from headrace.plan.expressions import Field, Type

ABSENT: Any = object()

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_ESCAPE = re.compile(r"\\.")
_DOTTED = re.compile(r"[^\[\]*.]+(\.[^\[\]*.]+)*")


def parse(text: str) -> Any:
    try:
        return _decode(text)
    except msgspec.ValidationError as error:
        raise BadRecord("out-of-range", str(error)) from None
    except msgspec.DecodeError as error:
        raise BadRecord("invalid-json", f"invalid JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    except UnicodeError:
        raise BadRecord("invalid-utf8", "the text is not valid UTF-8") from None
    except RecursionError:
        raise BadRecord("too-deep", f"the JSON is nested more than {MAX_NESTING} levels deep") from None


def path_reader(path: str, options: Options) -> Callable[[Any], Any]:
    """Reads a JSONPath, giving ABSENT where there is nothing."""
    from headrace.functions.json_path import MISSING, compile_path

    try:
        read = compile_path("$" if path == "." else path).read
    except ValueError as error:
        raise options.error(f"`{path}` is not a JSONPath: {error}") from None
    return lambda document: ABSENT if (value := read(document)) is MISSING else value


def is_plain(options: Options) -> bool:
    """Whether a record is simply an object keyed by field name."""
    return not options.mapper.attributes and options.get("enclosing.element") in (None, "$")


def reader(options: Options, paths: Sequence[str | None]) -> Mapping:
    options.allow("enclosing.element", "fail.on.missing.attribute")
    required = options.flag("fail.on.missing.attribute", True)
    enclosing = options.get("enclosing.element") or "$"
    enclosed = None if enclosing == "$" else path_reader(enclosing, options)
    by_name = not any(paths)
    names = [field.name for field in options.fields]

    def unwrap(event: Any) -> Any:
        if type(event) is not dict:
            raise BadRecord("wrong-type", f"an event must be a JSON object, not {shown(event)}")
        inner = event.get("event") if len(event) == 1 else None
        return inner if type(inner) is dict and ("event" not in names or "event" in inner) else event

    def split(value: bytes) -> Sequence[Any]:
        found = parse(text_of(value))
        if enclosed and (found := enclosed(found)) is ABSENT:
            raise BadRecord("missing-field", f"the enclosing element `{enclosing}` is missing")
        events = found if type(found) is list else [found]
        return [unwrap(event) for event in events] if by_name else events

    def getter(field: Field, path: str | None) -> Callable[[Any], Any]:
        convert = from_anything(field) if path else from_data(field)
        read = path_reader(path, options) if path else partial(_member, field.name)

        def get(event: Any) -> Any:
            if (value := read(event)) is not ABSENT:
                return convert(value)
            if required:
                raise missing(field)
            return None

        return get

    return Mapping(split, [getter(field, path) for field, path in zip(options.fields, paths, strict=True)])


def _member(name: str, event: Any) -> Any:
    return event.get(name, ABSENT) if type(event) is dict else ABSENT


def writer(options: Options) -> Writer:
    options.allow("enclosing.element", "validate.json", "event.grouping.enabled")
    upstream = options.mapper.explicit
    template = one_template(options)
    enclosing = options.get("enclosing.element")
    if template is not None:
        event = template_writer(template, options)
    elif upstream and enclosing is None:
        event = _wrapped(object_writer(options.fields), b'{"event":', b"}")
    else:
        event = object_writer(options.fields)
    if options.flag("validate.json", False):
        event = _validated(event)
    opening, closing = _enclosure(enclosing or "$", options)

    def group(rows: Sequence[Sequence[Any]]) -> bytes:
        return b"%s[%s]%s" % (opening, b",".join(map(event, rows)), closing)

    one = _wrapped(event, opening, closing) if opening else event
    return Writer(one, group if options.flag("event.grouping.enabled", upstream) else None)


def _enclosure(path: str, options: Options) -> tuple[bytes, bytes]:
    if path == "$":
        return b"", b""
    if not _DOTTED.fullmatch(dotted := path.removeprefix("$.")):
        raise options.error(f"a sink's `enclosing.element` must be plain names, such as `$.order.lines`, not `{path}`")
    names = dotted.split(".")
    return b"".join(b"{%s:" % _encode(name) for name in names), b"}" * len(names)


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


def _filler(whole: bool, field: Field, before: str, raw: bool) -> Callable[[Any], str]:
    text = text_writer(field.type)

    def as_json(value: Any) -> str:
        return _encode(printable_float(value) if field.type is Type.FLOAT else value).decode()

    def as_it_is(value: Any) -> str:
        return as_json(value) if isinstance(value, list | dict) else text(value)

    if _ESCAPE.sub("", before).count('"') % 2:
        return lambda value: _encode(as_it_is(value)).decode()[1:-1]
    return as_it_is if raw or whole else as_json
