"""What the readers of all files share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TextIO

from headrace.errors import HeadraceError, RowError
from headrace.formats.records import MAX_RECORD_BYTES
from headrace.formats.times import AmbiguousDate, TimeReader, event_time_ms


@dataclass(frozen=True)
class Reading:
    """Settles what a file can't say about itself, and takes what is wrong with it."""

    # Given the file, the line and the fault. The line is skipped.
    reject: Callable[[str, int, RowError], None]
    warn: Callable[[str], None]
    time_column: str | None = None
    time_ms: TimeReader = event_time_ms
    decimal: Literal["point", "comma"] | None = None
    # Whether lines may be a view's changes, as in an expected file. No input can take a row back.
    has_weights: bool = False

    def fail(self, file: str, line: int, error: RowError) -> None:
        # Skipping the first twelve days of each month would be worse than stopping.
        if isinstance(error, AmbiguousDate):
            raise HeadraceError(f"{file}, line {line}: {error.message}", error.hint)
        self.reject(file, line, error)


def lines(text: TextIO, file: str) -> Iterator[str]:
    """`text` is opened with `surrogateescape`, so that a bad byte costs only its own line."""
    number = 0
    while line := text.readline(MAX_RECORD_BYTES + 1):
        number += 1
        if len(line) > MAX_RECORD_BYTES:
            raise HeadraceError(f"{file}, line {number}: a line may hold at most {MAX_RECORD_BYTES:,} characters")
        if number == 1 and "\0" in line:
            raise HeadraceError(f"{file} is not UTF-8 text", "save it as UTF-8; a workbook, as CSV UTF-8")
        # Files that were joined have a byte-order mark where each began.
        yield line.removeprefix("\ufeff")
