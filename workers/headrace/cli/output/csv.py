"""Rows as CSV that a spreadsheet opens without running anything."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property

from headrace.cli.output.printer import Shown, Write, time_text, unused_name
from headrace.cli.terminal import unescaped
from headrace.formats.csv.cells import as_inert, has_bytes, line_of, line_with_bytes
from headrace.formats.printing import shown_writer
from headrace.rows import Row


class CsvPrinter:
    """All streams share one header, so a row's cells are empty under the fields that only others have."""

    def __init__(self) -> None:
        self._shown: list[Shown] = []
        self._has_header = False

    def writer(self, shown: Shown) -> Write:
        self._shown.append(shown)
        cells: list[Callable[[Row], str]] = []

        def write(rows: Sequence[Row]) -> None:
            if not cells:
                cells.extend(self._cells(shown))
            self._print([[as_inert(cell(row)) for cell in cells] for row in rows])

        return write

    def flush(self) -> None:
        sys.stdout.flush()

    def finish(self) -> None:
        if self._shown:
            self._print([])
        self.flush()

    @cached_property
    def _fields(self) -> list[str]:
        return list(dict.fromkeys(field.name for shown in self._shown for field in shown.fields))

    @cached_property
    def _ours(self) -> list[str]:
        every = self._shown
        wanted = len(every) > 1, any(one.has_time for one in every), any(one.has_weight for one in every)
        return [name for name, is_wanted in zip(("stream", "time", "weight"), wanted, strict=True) if is_wanted]

    def _cells(self, shown: Shown) -> list[Callable[[Row], str]]:
        ours: dict[str, Callable[[Row], str]] = {
            "stream": lambda row: shown.stream or "",
            "time": lambda row: time_text(row[-1]) if shown.has_time else "",
            "weight": lambda row: str(row[-2]) if shown.has_weight else "",
        }
        own = {field.name: _field_cell(at, shown_writer(field.type)) for at, field in enumerate(shown.fields)}
        return [*(ours[name] for name in self._ours), *(own.get(name, lambda row: "") for name in self._fields)]

    def _print(self, lines: list[list[str]]) -> None:
        if not self._has_header:
            self._has_header = True
            header = [*(unused_name(name, self._fields) for name in self._ours), *self._fields]
            lines = [list(map(as_inert, header)), *lines]
        # CSV has no escapes, so only a terminal gets them: in a file they would change the value.
        out = sys.stdout if unescaped(sys.stdout).isatty() else unescaped(sys.stdout)
        line = line_with_bytes if any(has_bytes(shown.fields) for shown in self._shown) else line_of
        out.write("".join([f"{line(cells, ',')}\n" for cells in lines]))


def _field_cell(position: int, write: Callable[[object], str]) -> Callable[[Row], str]:
    return lambda row: write(row[position])
