"""The `csv` mapper."""

import csv
import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from headrace.formats.fields import from_text, missing
from headrace.formats.options import Options
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord, Mapping, Writer, text_of
from headrace.formats.templates import compile_template
from headrace.functions.values import text_writer
from headrace.plan.expressions import Field

csv.field_size_limit(MAX_RECORD_BYTES)


def _delimiter(options: Options) -> str:
    delimiter = options.separator("delimiter", ",")
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise options.error(f"`delimiter` must be one character other than a quote, not `{delimiter}`")
    return delimiter


def _column(text: str, options: Options) -> int:
    if not (text.isdecimal() and len(text) < 5):
        raise options.error(f"a CSV column is a number from 0, not `{text}`")
    return int(text)


def reader(options: Options, paths: Sequence[str | None]) -> Mapping:
    options.allow("delimiter", "header.present", "fail.on.unknown.attribute", "event.grouping.enabled")
    delimiter = _delimiter(options)
    header_lines = int(options.flag("header.present", False))
    required = options.flag("fail.on.unknown.attribute", True)

    def split(value: bytes) -> Sequence[Any]:
        lines = csv.reader(io.StringIO(text_of(value), newline=""), delimiter=delimiter, strict=True)
        try:
            events = [cells for cells in lines if cells]
        except csv.Error as error:
            raise BadRecord("invalid-csv", f"invalid CSV: {error}") from None
        if not events:
            raise BadRecord("invalid-csv", "the record holds no line")
        return events[header_lines:]

    def getter(field: Field, column: int) -> Callable[[Any], Any]:
        convert = from_text(field)

        def get(cells: list[str]) -> Any:
            if column < len(cells):
                return convert(cells[column])
            if required:
                raise missing(field)
            return None

        return get

    columns = [i if path is None else _column(path, options) for i, path in enumerate(paths)]
    return Mapping(split, list(map(getter, options.fields, columns)))


def _cell(field: Field) -> Callable[[Any], str]:
    text = text_writer(field.type)

    def write(value: Any) -> str:
        if isinstance(value, list | dict):
            return msgspec.json.encode(value).decode()
        return "" if value is None else text(value)

    return write


def _line(cells: Sequence[str], delimiter: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerow(cells)
    return out.getvalue().removesuffix("\r\n")


def _layout(options: Options, delimiter: str) -> tuple[list[str], list[Callable[[Any], str]]]:
    """Each column's heading and writer. A template is cut into cells first, so that each is quoted as a whole."""
    payload = options.mapper.payload
    compiled = partial(compile_template, options=options, used_in="the payload", filler=lambda field, *_: _cell(field))
    if isinstance(payload, str):
        templates = next(csv.reader([payload.strip().replace("\n", " ")], delimiter=delimiter), [])
        return [template.strip("{}") for template in templates], [compiled(template) for template in templates]
    placed = dict(enumerate(field.name for field in options.fields))
    if payload:
        placed = {_column(column, options): name for name, column in payload.items()}
        if len(placed) < len(payload):
            raise options.error("the payload puts two fields in one column")

    def column(name: str) -> Callable[[Any], str]:
        position = options.position(name, "the payload")
        write = _cell(options.fields[position])
        return lambda row: write(row[position])

    headings = [placed.get(i, "") for i in range(max(placed) + 1)]
    return headings, [column(name) if name else lambda row: "" for name in headings]


def writer(options: Options) -> Writer:
    options.allow("delimiter", "header", "event.grouping.enabled")
    delimiter = _delimiter(options)
    headings, columns = _layout(options, delimiter)
    header = [_line(headings, delimiter)] if options.flag("header", False) else []

    def group(rows: Sequence[Sequence[Any]]) -> bytes:
        return "\n".join(header + [_line([write(row) for write in columns], delimiter) for row in rows]).encode()

    return Writer(lambda row: group([row]), group if options.flag("event.grouping.enabled", False) else None)
