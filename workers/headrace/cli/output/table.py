"""Rows in aligned columns, for people."""

import re
import sys
from collections.abc import Sequence
from typing import Final

from rich.cells import cell_len

from headrace.cli.output.printer import Shown, Write, time_text, unused_name
from headrace.formats.printing import shown_writer
from headrace.rows import Row

_ROWS_A_PAGE: Final = 1000
# A longer value is printed whole, but the other rows are not padded to it.
_WIDEST: Final = 60
_NUMBERS: Final = ("int", "long", "float", "double", "decimal")
# What would break a row's line, steer the terminal or reverse the direction of text.
_UNPRINTABLE: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SHORT_ESCAPES: Final = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def _one_line(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: _SHORT_ESCAPES.get(found[0]) or f"\\u{ord(found[0]):04x}", text)


class Columns:
    """Text under headings. Columns grow as wider rows come."""

    def __init__(self, headings: Sequence[str], is_number: Sequence[bool]) -> None:
        self._headings, self._is_number = list(map(_one_line, headings)), is_number
        self._widths = list(map(cell_len, self._headings))

    def lines(self, rows: Sequence[Sequence[str]], *, with_headings: bool) -> list[str]:
        """The headings come again if a column has grown."""
        cells = [list(map(_one_line, row)) for row in rows]
        needed = [min(_WIDEST, max(map(cell_len, column))) for column in zip(*cells, strict=True)] or self._widths
        before, self._widths = self._widths, list(map(max, self._widths, needed))
        if with_headings or self._widths != before:
            cells = [self._headings, ["-" * width for width in self._widths], *cells]
        return list(map(self._line, cells))

    def _line(self, cells: Sequence[str]) -> str:
        padded = []
        for cell, width, is_number in zip(cells, self._widths, self._is_number, strict=True):
            space = " " * (width - cell_len(cell))
            padded.append(space + cell if is_number else cell + space)
        return "  ".join(padded).rstrip(" ")


class _Table:
    def __init__(self, shown: Shown) -> None:
        self.shown = shown
        self.rows: list[Row] = []
        self.is_printed = False
        names = [field.name for field in shown.fields]
        ours = ["time"] * shown.has_time + ["weight"] * shown.has_weight
        is_number = [name == "weight" for name in ours] + [field.type.kind in _NUMBERS for field in shown.fields]
        self.columns = Columns([*(unused_name(name, names) for name in ours), *names], is_number)
        self._writers = [shown_writer(field.type) for field in shown.fields]

    def cells(self, row: Row) -> list[str]:
        ours = [time_text(row[-1])] if self.shown.has_time else []
        ours += [f"{row[-2]:+}"] if self.shown.has_weight else []
        return ours + [
            "null" if value is None else write(value) for write, value in zip(self._writers, row, strict=False)
        ]


class TablePrinter:
    """Rows are held back until a flush or a full page, so that the columns fit them. Each stream has its own table."""

    def __init__(self) -> None:
        self._tables: list[_Table] = []
        self._last: _Table | None = None

    def writer(self, shown: Shown) -> Write:
        self._tables.append(table := _Table(shown))

        def write(rows: Sequence[Row]) -> None:
            table.rows += rows
            if len(table.rows) >= _ROWS_A_PAGE:
                self._print(table)

        return write

    def flush(self) -> None:
        for table in self._tables:
            if table.rows:
                self._print(table)
        sys.stdout.flush()

    def finish(self) -> None:
        for table in self._tables:
            if table.rows or not table.is_printed:
                self._print(table)
        sys.stdout.flush()

    def _print(self, table: _Table) -> None:
        rows, table.rows = table.rows, []
        is_new = table is not self._last
        lines = table.columns.lines(list(map(table.cells, rows)), with_headings=is_new)
        if is_new and len(self._tables) > 1:
            lines = [""] * bool(self._last) + [_one_line(table.shown.stream or ""), *lines]
        self._last, table.is_printed = table, True
        sys.stdout.write("".join([f"{line}\n" for line in lines]))
