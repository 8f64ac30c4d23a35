"""What bounds the work and memory that one row can cause. A row that goes past a limit fails alone."""

from headrace.errors import RowError

MAX_TEXT_CHARS = 4_000_000
MAX_SCATTER_ROWS = 100_000
MAX_GATHERED_VALUES = 100_000
MAX_NESTING = 100
MAX_REGEX_SECONDS = 1.0
# The size of a regular expression once its counted repeats are written out, as compiling it does.
MAX_REGEX_SIZE = 20_000


def check_text(chars: int) -> None:
    if chars > MAX_TEXT_CHARS:
        raise RowError(f"the result would pass the limit of {MAX_TEXT_CHARS:,} characters")


def check_scatter(rows: int) -> None:
    if rows > MAX_SCATTER_ROWS:
        raise RowError(
            f"one row would become {rows:,}, and the limit is {MAX_SCATTER_ROWS:,}", "send it as several records"
        )
