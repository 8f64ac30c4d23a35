"""The `csv` mapper."""

import csv
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final

from headrace.formats.csv.cells import (
    as_inert,
    from_cell,
    from_inert,
    has_bytes,
    line_of,
    line_with_bytes,
    lines_of,
    lines_with_bytes,
)
from headrace.formats.fields import from_text, shown
from headrace.formats.options import Options
from headrace.formats.printing import cell_writer
from headrace.formats.protocol import ABSENT, Format, Mapping, Paths, Writer
from headrace.formats.records import BadRecord, text_of
from headrace.formats.templates import compile_template
from headrace.plan.expressions import Field, Type

_SHARED_OPTIONS: Final = ("delimiter", "event.grouping.enabled", "escape.formulas")
# What a comma in a number or a name leaves behind: 1,250 and Smith, John.
_SPILLED: Final = re.compile(r"\d,\d{2,3}\b|, ")
_BETWEEN_WORDS: Final = re.compile(r"[\s_.-]")


def _delimiter(options: Options) -> str:
    delimiter = options.separator("delimiter", ",")
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise options.error(f"`delimiter` must be one character other than a quote, not `{delimiter}`")
    return delimiter


def _column(text: str, options: Options) -> int:
    if not (text.isdecimal() and len(text) < 5):
        raise options.error(f"a CSV column is a number from 0, not `{text}`")
    return int(text)


def reader(options: Options, paths: Paths) -> Mapping:
    options.allow(*_SHARED_OPTIONS, "header.present", "fail.on.unknown.attribute", "columns")
    delimiter, has_header = _delimiter(options), options.flag("header.present", False)
    unescapes, stated = options.flag("escape.formulas", True), options.number("columns")
    columns = [i if path is None else _column(path, options) for i, path in enumerate(paths)]
    # Paths pick some columns of a line that may have any number.
    width = stated or (None if any(paths) else len(columns))
    cut, converter = (lines_with_bytes, from_cell) if has_bytes(options.fields) else (lines_of, from_text)

    def split(value: bytes) -> Sequence[Any]:
        if not (lines := cut(text_of(value), delimiter)):
            raise BadRecord("invalid-csv", "the record holds no line")
        header = lines.pop(0) if has_header else None
        if most := len(header) if header else width:
            for cells in lines:
                _check_width(cells, most, delimiter)
        placed = (
            _under(header, options.fields, paths, columns, stated or len(columns), bool(lines)) if header else columns
        )
        return [[cells[at] if at < len(cells) else ABSENT for at in placed] for cells in lines]

    def getter(position: int, field: Field) -> Callable[[Any], Any]:
        convert = converter(field)
        return lambda cells: c if (c := cells[position]) is ABSENT else convert(from_inert(c) if unescapes else c)

    getters = [getter(position, field) for position, field in enumerate(options.fields)]
    return Mapping(split, getters, options.flag("fail.on.unknown.attribute", True))


def _check_width(cells: list[str], most: int, delimiter: str) -> None:
    """Empty cells at the end are a habit of some writers, unless a value seems to have spilled over."""
    if len(cells) > most and ("".join(cells[most:]).strip() or (delimiter == "," and _SPILLED.search(",".join(cells)))):
        cure = f"quote a value that holds `{delimiter}`, or state the number of columns in `map.columns`"
        raise BadRecord("invalid-csv", f"the line has {len(cells)} columns, not {most}: {cure}")


def _under(
    header: list[str], fields: Sequence[Field], paths: Paths, columns: list[int], width: int, has_rows: bool
) -> list[int]:
    """A header that names a field says where all are. One of other words, and no wider, leaves them in order."""
    named = _named(header, fields)
    if not any(named) and (not has_rows or _is_data(header, fields, columns)):
        raise BadRecord("invalid-csv", "the first line is not a header, and `header.present` would skip it")
    if not any(named) and not "".join(header[width:]).strip():
        return columns
    places = [[at] if path else found for path, at, found in zip(paths, columns, named, strict=True)]
    taken = {at for found in places for at in found}
    spare = [heading for at, heading in enumerate(header) if at not in taken]
    for field, found in zip(fields, places, strict=True):
        # A column that no field takes may be this one, under another name.
        if len(found) > 1 or (spare and not found):
            fault = (
                f"has `{field.name}` {len(found)} times" if found else f"has {shown(spare[0])}, and no `{field.name}`"
            )
            cure = f"give its column, from 0, in `map.attributes.{field.name}`"
            raise BadRecord("invalid-csv", f"the header {fault}: {cure}")
    return [found[0] if found else sys.maxsize for found in places]


def _named(header: list[str], fields: Sequence[Field]) -> list[list[int]]:
    """For each field, the columns with its name. The nearest spelling wins, and `Unit Price` can be `unit_price`."""
    named: list[list[int]] = [[] for _ in fields]
    for spelled in (str.strip, lambda name: name.strip().lower(), lambda name: _BETWEEN_WORDS.sub("", name.lower())):
        taken = {at for found in named for at in found}
        free: dict[str, list[int]] = {}
        for at, heading in enumerate(header):
            if at not in taken:
                free.setdefault(spelled(heading), []).append(at)
        named = [found or free.pop(spelled(field.name), []) for field, found in zip(fields, named, strict=True)]
        if all(named):
            break
    return named


def _is_data(cells: list[str], fields: Sequence[Field], columns: list[int]) -> bool:
    typed = [(f, at) for f, at in zip(fields, columns, strict=True) if f.type not in (Type.STRING, Type.OBJECT)]
    try:
        values = [from_text(field)(cells[at]) for field, at in typed]
    except (BadRecord, IndexError):
        return False
    return any(value is not None for value in values)


def _layout(options: Options, delimiter: str) -> tuple[list[str], list[Callable[[Any], str]]]:
    """Each column's heading and writer. A template is cut into cells first, so that each is quoted as a whole."""
    payload = options.mapper.payload
    compiled = partial(
        compile_template, options=options, used_in="the payload", filler=lambda field, *_: cell_writer(field.type)
    )
    guard = as_inert if options.flag("escape.formulas", True) else str

    def guarded(write: Callable[[Any], str]) -> Callable[[Any], str]:
        return lambda row: guard(write(row))

    if isinstance(payload, str):
        templates = next(csv.reader([payload.strip().replace("\n", " ")], delimiter=delimiter), [])
        # A formula that the template itself starts is meant.
        cells = [compiled(text) if text.startswith("=") else guarded(compiled(text)) for text in templates]
        return [guard(template.strip("{}")) for template in templates], cells
    placed = dict(enumerate(field.name for field in options.fields))
    if payload:
        placed = {_column(column, options): name for name, column in payload.items()}
        if len(placed) < len(payload):
            raise options.error("the payload puts two fields in one column")

    def column(name: str) -> Callable[[Any], str]:
        position = options.position(name, "the payload")
        write = cell_writer(options.fields[position].type)
        return guarded(lambda row: write(row[position]))

    headings = [placed.get(i, "") for i in range(max(placed) + 1)]
    return list(map(guard, headings)), [column(name) if name else lambda row: "" for name in headings]


def writer(options: Options) -> Writer:
    options.allow(*_SHARED_OPTIONS, "header")
    delimiter = _delimiter(options)
    headings, columns = _layout(options, delimiter)
    line = line_with_bytes if has_bytes(options.fields) else line_of
    header = [line_of(headings, delimiter)] if options.flag("header", False) else []

    def group(rows: Sequence[Sequence[Any]]) -> bytes:
        return "\n".join(header + [line([write(row) for write in columns], delimiter) for row in rows]).encode()

    return Writer(lambda row: group([row]), group if options.flag("event.grouping.enabled", False) else None)


def payload(options: Options, paths: Paths) -> dict[str, str]:
    return {field.name: path or str(at) for at, (field, path) in enumerate(zip(options.fields, paths, strict=True))}


FORMAT = Format(reader, writer, payload)
