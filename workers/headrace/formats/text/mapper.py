"""The `text` mapper: `name:value` lines, regular expressions in and a template out."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from headrace.formats.fields import from_text, missing, wrong_type
from headrace.formats.options import Options
from headrace.formats.records import Mapping, Writer, text_of
from headrace.formats.templates import as_text, compile_template, one_template
from headrace.functions.values import text_writer
from headrace.plan.expressions import Field, Type

_GROUPING = ("event.grouping.enabled", "delimiter", "new.line.character")
_PAIR = re.compile(r'(?:^|(?<=[,\n]))[ \t]*+([^:,\n]++):[ \t]*+("(?:[^"\\]|\\.)*+"|[^,\n]*+)')
_GROUP = re.compile(r"(\w+)(?:\[([0-9]{1,3})\])?")


def _between_events(options: Options) -> str | None:
    """The delimiter stands on a line of its own, unless it is the line break itself."""
    if not options.flag("event.grouping.enabled", False):
        return None
    delimiter, new_line = options.separator("delimiter", "~" * 10), options.separator("new.line.character", "\n")
    return delimiter if "\n" in delimiter else f"{new_line}{delimiter}{new_line}"


def reader(options: Options, paths: Sequence[str | None]) -> Mapping:
    options.allow("fail.on.missing.attribute", *_GROUPING, prefixes=("regex.",))
    required = options.flag("fail.on.missing.attribute", True)
    between = _between_events(options)
    has_pairs = None in paths

    def split(value: bytes) -> Sequence[Any]:
        text = text_of(value)
        events = [text]
        if between:
            parts = f"{text}\n".replace("\r\n", "\n").split(between.replace("\r\n", "\n"))
            events = [part.strip("\n") for part in parts if part.strip()]
        return [(event, _pairs(event) if has_pairs else None) for event in events]

    def getter(field: Field, path: str | None) -> Callable[[Any], Any]:
        read = _by_pattern(field, path, options) if path else _by_name(field)

        def get(event: Any) -> Any:
            if found := read(event):
                return found[0]
            if required:
                raise missing(field)
            return None

        return get

    return Mapping(split, list(map(getter, options.fields, paths)))


def _pairs(text: str) -> dict[str, str]:
    return {name.strip(): value.strip() for name, value in _PAIR.findall(text)}


def _by_name(field: Field) -> Callable[[Any], tuple[Any, ...]]:
    convert = from_text(field)

    def read(event: Any) -> tuple[Any, ...]:
        if (text := event[1].get(field.name)) is None:
            return ()
        if not text.startswith('"'):
            return (None if text == "null" else convert(text),)
        try:
            return (convert(msgspec.json.decode(text, type=str)),)
        except msgspec.DecodeError:
            raise wrong_type(field, text) from None

    return read


def _by_pattern(field: Field, path: str, options: Options) -> Callable[[Any], tuple[Any, ...]]:
    named = _GROUP.fullmatch(path)
    if not named or (written := options.get(f"regex.{named[1]}")) is None:
        hint = "`A[1]` is group 1 of the option `regex.A`"
        raise options.error(f"`{field.name}` is mapped to `{path}`, which names no regular expression", hint)
    try:
        pattern = re.compile(written)
    except re.error as error:
        raise options.error(f"`regex.{named[1]}` is not a regular expression: {error}") from None
    if (group := int(named[2] or 0)) > pattern.groups:
        raise options.error(f"`regex.{named[1]}` has no group {group}")
    convert = from_text(field)
    return lambda event: (convert(found[group]),) if (found := pattern.search(event[0])) else ()


def _html_escaped(field: Field, before: str, raw: bool) -> Callable[[Any], str]:
    text = text_writer(field.type)
    return text if raw else lambda value: html.escape(text(value))


def _quoted(field: Field) -> Callable[[Any], str]:
    text = text_writer(field.type)
    if field.type not in (Type.STRING, Type.OBJECT):
        return text
    return lambda value: "null" if value is None else msgspec.json.encode(text(value)).decode()


def writer(options: Options) -> Writer:
    options.allow("mustache.enabled", *_GROUPING)
    new_line = options.separator("new.line.character", "\n")
    columns = [(f"{field.name}:", _quoted(field)) for field in options.fields]

    def as_pairs(row: Sequence[Any]) -> str:
        return f",{new_line}".join([label + write(row[i]) for i, (label, write) in enumerate(columns)])

    filler = _html_escaped if options.flag("mustache.enabled", False) else as_text
    template = one_template(options)
    event = as_pairs if template is None else compile_template(template, options, "the payload", filler)
    between = _between_events(options)

    def group(rows: Sequence[Sequence[Any]]) -> bytes:
        return (between or "").join(map(event, rows)).encode()

    return Writer(lambda row: event(row).encode(), group if between else None)
