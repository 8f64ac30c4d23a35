"""The `text` mapper: `name:value` lines, regular expressions in and a template out."""

import html
import re
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import msgspec
import regex

from headrace.formats.fields import from_marked_text, from_text
from headrace.formats.options import Options
from headrace.formats.printing import text_writer
from headrace.formats.protocol import ABSENT, Format, Mapping, Paths, Writer
from headrace.formats.records import BadRecord, text_of
from headrace.formats.scalars import wrong_type
from headrace.formats.templates import as_text, compile_template, one_template
from headrace.plan.expressions import Field, Type

_LONGEST_SEARCH_S = 1.0
_GROUPING = ("event.grouping.enabled", "delimiter", "new.line.character")
_PAIR = re.compile(r'(?:^|(?<=[,\n]))[ \t]*+([^:,\n]++):[ \t]*+("(?:[^"\\]|\\.)*+"|[^,\n]*+)')
_GROUP = re.compile(r"(\w+)(?:\[([0-9]{1,3})\])?")


def _between_events(options: Options) -> str | None:
    """The delimiter stands on a line of its own, unless it is the line break itself."""
    if not options.flag("event.grouping.enabled", False):
        return None
    delimiter, new_line = options.separator("delimiter", "~" * 10), options.separator("new.line.character", "\n")
    return delimiter if "\n" in delimiter else f"{new_line}{delimiter}{new_line}"


def reader(options: Options, paths: Paths) -> Mapping:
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

    pairs = zip(options.fields, paths, strict=True)
    return Mapping(split, [_by_pattern(f, path, options) if path else _by_name(f) for f, path in pairs], required)


def _pairs(text: str) -> dict[str, str | None]:
    """None marks a value that is in doubt: it is given twice, or goes on past a comma as in `cents:1,250`."""
    pairs: dict[str, str | None] = {}
    found = list(_PAIR.finditer(text))
    for pair, following in zip_longest(found, found[1:]):
        name, value = pair[1].strip(), pair[2].strip()
        rest = text[pair.end() : following and following.start()]
        pairs[name] = None if rest.strip(", \t\r\n") or pairs.get(name, value) != value else value
    return pairs


def _by_name(field: Field) -> Callable[[Any], Any]:
    convert, quoted = from_text(field), from_marked_text(field)

    def read(event: Any) -> Any:
        if (text := event[1].get(field.name, ABSENT)) is ABSENT:
            return ABSENT
        if text is None:
            message = f"`{field.name}` is given twice, or more text follows its value: quote a value that holds a comma"
            raise BadRecord("invalid-text", message)
        if not text.startswith('"'):
            return None if text == "null" else convert(text)
        try:
            return quoted(msgspec.json.decode(text, type=str))
        except msgspec.DecodeError:
            raise wrong_type(field, text) from None

    return read


def _by_pattern(field: Field, path: str, options: Options) -> Callable[[Any], Any]:
    named = _GROUP.fullmatch(path)
    if not named or (written := options.get(f"regex.{named[1]}")) is None:
        hint = "`A[1]` is group 1 of the option `regex.A`"
        raise options.error(f"`{field.name}` is mapped to `{path}`, which names no regular expression", hint)
    try:
        pattern = regex.compile(written)
    except regex.error as error:
        raise options.error(f"`regex.{named[1]}` is not a regular expression: {error}") from None
    if (group := int(named[2] or 0)) > pattern.groups:
        raise options.error(f"`regex.{named[1]}` has no group {group}")
    convert = from_text(field)

    def read(event: Any) -> Any:
        try:
            found = pattern.search(event[0], timeout=_LONGEST_SEARCH_S)
        except TimeoutError:
            raise BadRecord("invalid-text", f"`regex.{named[1]}` takes too long on this record") from None
        return convert(found[group]) if found else ABSENT

    return read


def _html_escaped(field: Field, before: str, raw: bool) -> Callable[[Any], str]:
    text = text_writer(field.type)
    return text if raw else lambda value: html.escape(text(value))


def _quoted(field: Field) -> Callable[[Any], str]:
    text = text_writer(field.type)
    if field.type not in (Type.STRING, Type.OBJECT, Type.BYTES) and not field.type.is_nested:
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


FORMAT = Format(reader, writer)
