"""One stream's events from a CSV file."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Final

from headrace.connectors.files.csv_header import Header, find_header
from headrace.connectors.files.reading import Reading
from headrace.connectors.files.totals_rows import TotalsRows
from headrace.errors import HeadraceError, RowError
from headrace.formats.csv.cells import from_cell, has_bytes, quoted_cell
from headrace.formats.events import Event, Shape
from headrace.formats.fields import REALS, from_text, shown
from headrace.formats.json_text import parse
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord
from headrace.formats.times import with_written_times
from headrace.plan.coercion import is_number
from headrace.plan.expressions import Field, Type

# The header, and the decimal mark, are looked for in these first lines.
_HEAD_LINES: Final = 1000
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SHOWS_MARK = re.compile(r"[+-]?[0-9][0-9.,]*?([.,])[0-9]+")
_GROUPED = {
    "point": re.compile(r"[+-]?[1-9][0-9]{0,2}([, '\u00a0\u202f][0-9]{3})+(\.[0-9]*)?"),
    "comma": re.compile(r"[+-]?[1-9][0-9]{0,2}([. '\u00a0\u202f][0-9]{3})+(,[0-9]*)?"),
}
_BARE_TIME_OF_DAY = re.compile(r"[0-9]{1,6} *")
_SPACES = re.compile(" *")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_BAD_BYTE = re.compile("[\udc80-\udcff]")

csv.field_size_limit(MAX_RECORD_BYTES)


def read_events(lines: Iterator[str], file: str, shape: Shape, reading: Reading) -> Iterator[Event]:
    head = list(islice(lines, _HEAD_LINES))
    header = find_header(head, file, shape, reading.time_column)
    body = head[header.line :]
    if header.time is None:
        reading.warn(f"{file} has no `time` column, so its rows all come at the start; --time-column names another")
    decimal = reading.decimal or _decimal_mark(body, header, shape)
    marks_null = has_bytes(shape.fields)
    readers = [
        with_written_times(field, _cell_reader(field, decimal, header.delimiter, marks_null), reading.time_ms)
        for field in shape.fields
    ]
    totals = TotalsRows([position for position, field in enumerate(shape.fields) if is_number(field.type)])
    for number, cells in _rows(chain(body, lines), file, header, quoted_cell if marks_null else str):
        try:
            _check(cells, header)
            row = [None if at is None else read(cells[at]) for at, read in zip(header.columns, readers, strict=True)]
            if shape.time is not None:
                time_ms: int | None = shape.time_of(row, reading.time_ms)
            elif header.time is not None:
                time_ms = reading.time_ms(_time_text(cells, header.time, header.date))
            else:
                # Where rows have times, one of totals is refused for having none.
                totals.check(cells, row)
                time_ms = None
        except RowError as error:
            reading.fail(file, number, error)
        else:
            yield Event(shape.name, time_ms, [(*row, *shape.suffix)], None, file, number)


def _rows(
    lines: Iterator[str], file: str, header: Header, mark: Callable[[str], str]
) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on, without blank rows and repeats of the header."""
    # In a file that is laid out with spaces, they may follow a closing quote.
    padded = any(cell != cell.strip() for cell in header.cells)
    has_ended, row_lines = False, []

    def watched() -> Iterator[str]:
        nonlocal has_ended
        for line in lines:
            row_lines.append(line)
            yield line
        has_ended = True

    rows = csv.reader(watched(), delimiter=header.delimiter, skipinitialspace=True, strict=not padded)
    number = header.line + 1
    try:
        for cells in rows:
            # A reader that is not strict takes the rest of the file for the value of an open quote.
            if has_ended:
                raise csv.Error("unexpected end of data")
            if cells != header.cells and any(map(str.strip, cells)):
                yield number, _trimmed(cells, "".join(row_lines), mark)
            row_lines.clear()
            number = header.line + rows.line_num + 1
    except csv.Error as error:
        hint = 'close each quoted value, and write a quote inside one as ""'
        raise HeadraceError(f"{file}, line {number}: invalid CSV: {error}", hint) from None


def _trimmed(cells: list[str], text: str, mark: Callable[[str], str]) -> list[str]:
    """Spaces around a value belong to it only inside quotes."""
    if '"' not in text:
        return [cell.strip() for cell in cells]
    trimmed, at = [], 0
    for cell in cells:
        at = _SPACES.match(text, at).end()  # type: ignore[union-attr]
        if quoted := _QUOTED.match(text, at):
            value = quoted[1].replace('""', '"')
            trimmed.append(mark(value + cell[len(value) :].rstrip()))
            at = quoted.end() + len(cell) - len(value) + 1
        else:
            trimmed.append(cell.strip())
            at += len(cell) + 1
    return trimmed


def _check(cells: list[str], header: Header) -> None:
    width = len(header.cells)
    if len(cells) != width and (any(cells[width:]) or any(header.cells[len(cells) :])):
        hint = f"put quotes around a value that holds `{header.delimiter}`" if len(cells) > width else None
        raise BadRecord("invalid-csv", f"the header has {width} columns, and the row has {len(cells)}", hint)
    if _BAD_BYTE.search("".join(cells)):
        raise BadRecord("invalid-utf8", "the row is not valid UTF-8", "save the file as UTF-8")


def _time_text(cells: list[str], time: int, date: int | None) -> str:
    if date is None:
        return cells[time]
    if _BARE_TIME_OF_DAY.fullmatch(cells[time]):
        message = f"the time {shown(cells[time])} stands beside a date, so it could be a time of day or milliseconds"
        raise BadRecord("bad-time", message, "write it as 09:30, or pass --time-column to read one column alone")
    return f"{cells[date]} {cells[time]}" if ":" in cells[time][:4] else cells[time]


def _decimal_mark(body: Sequence[str], header: Header, shape: Shape) -> str | None:
    """The mark that the first reals show beyond doubt: 18,5 does and 1,250 does not."""
    reals = [at for at, field in zip(header.columns, shape.fields, strict=True) if _has_fraction(field)]
    marks = {
        found[1]
        for cells in csv.reader(body, delimiter=header.delimiter, skipinitialspace=True)
        for at, cell in enumerate(map(str.strip, cells))
        if at in reals and not _EITHER_WAY.fullmatch(cell) and (found := _SHOWS_MARK.fullmatch(cell))
        if cell.count(found[1]) == 1
    }
    return {".": "point", ",": "comma"}[marks.pop()] if len(marks) == 1 else None


def _has_fraction(field: Field) -> bool:
    return field.type in REALS or field.type.is_decimal


def _cell_reader(field: Field, decimal: str | None, delimiter: str, marks_null: bool) -> Callable[[str], Any]:
    if field.type is Type.OBJECT:
        from_json = from_text(field)
        return lambda cell: from_json(parse(cell) if cell.startswith(("{", "[")) else cell or None)
    convert = from_cell(field) if marks_null else from_text(field)
    if not is_number(field.type):
        return convert

    def number(cell: str) -> Any:
        if cell.isdigit():
            return convert(cell)
        cell = cell.strip().replace("\u2212", "-")
        # Semicolons come from countries that write a thousand as 1.000.
        if decimal is None and _EITHER_WAY.fullmatch(cell) and ("," in cell or delimiter == ";"):
            message = f"`{field.name}` holds {cell}, whose mark could be for decimals or for thousands"
            raise BadRecord("wrong-type", message, "pass --decimal point or --decimal comma")
        if decimal and _GROUPED[decimal].fullmatch(cell):
            cell = re.sub(r"[^0-9+,-]" if decimal == "comma" else r"[^0-9+.-]", "", cell)
        return convert(cell.replace(",", ".") if decimal == "comma" else cell)

    return number
