"""Delimited text to cells, and text that a spreadsheet would run as a formula."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

from headrace.formats.fields import from_marked_text, from_text
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord
from headrace.plan.expressions import Field, Type

csv.field_size_limit(MAX_RECORD_BYTES)

_HARMLESS: Final = r"""
    [+-] (?: [\d.,]++ (?:[eE][+-]?\d++)? %? | Infinity )     # a number
  | \+ \d [\d .()-]*+                                        # a phone number
  | [=+-] [\s-]*+                                            # a dash for nothing
  | @ (?: [^(|!=+*&^] | !(?![\w$]) )*+                       # a handle, and words with no call or reference
"""
# Quotes in front count too, so that one can always be taken off again.
_FORMULA: Final = re.compile(rf"'*+\s*+(?=[=+@-])(?!(?:{_HARMLESS})\Z)", re.VERBOSE)


class QuotedNull(str):
    """The word `null`, in any case, that stood in quotes. It is also the base64 of three bytes."""

    __slots__ = ()


def quoted_cell(text: str) -> str:
    return QuotedNull(text) if text.lower() == "null" else text


def from_cell(field: Field) -> Callable[[str], Any]:
    """As `from_text`, for cells among which may be a `QuotedNull`."""
    convert, marked = from_text(field), from_marked_text(field)
    return lambda cell: marked(str(cell)) if type(cell) is QuotedNull else convert(cell)


def has_bytes(fields: Sequence[Field]) -> bool:
    return any(field.type is Type.BYTES for field in fields)


def as_inert(text: str) -> str:
    """A spreadsheet takes a cell that starts with a quote for text."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_inert(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def line_of(cells: Sequence[str], delimiter: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerow(cells)
    return out.getvalue().removesuffix("\r\n")


def line_with_bytes(cells: Sequence[str], delimiter: str) -> str:
    """Exports write a bare `NULL` for null, so base64 that spells the word is quoted."""
    if "null" not in map(str.lower, cells):
        return line_of(cells, delimiter)
    return delimiter.join([f'"{c}"' if c.lower() == "null" else c and line_of([c], delimiter) for c in cells])


def lines_with_bytes(text: str, delimiter: str) -> list[list[str]]:
    """As `lines_of`, with each `QuotedNull` marked. Python's reader does not tell which cells were quoted."""
    return (
        list(_with_bare_quotes(text, delimiter, quoted_cell)) if '"null"' in text.lower() else lines_of(text, delimiter)
    )


def lines_of(text: str, delimiter: str) -> list[list[str]]:
    """The cells of each line that is not empty."""
    try:
        return [cells for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True) if cells]
    except csv.Error:
        return list(_with_bare_quotes(text, delimiter))


def _with_bare_quotes(text: str, delimiter: str, quoted: Callable[[str], str] = str) -> Iterator[list[str]]:
    """A cell that starts with a quote and does not end with one is its own text, as in `"Rope" is sold out`.

    Tab-separated text quotes nothing as a rule. With another delimiter the quote must close within the cell, or it is
    not known where the cell ends.
    """
    mark = re.escape(delimiter)
    inside = rf"[^{mark}\r\n]"
    bare = rf"{inside}*+" if delimiter == "\t" else rf'(?:"[^"{mark}\r\n]*+"|(?!")){inside}*+'
    cell = re.compile(rf'(?:"((?:[^"]|"")*+)"|({bare}))({mark}|\r\n?|\n|\Z)')
    cells, at = [], 0
    while found := cell.match(text, at):
        cells.append(found[2] if found[1] is None else quoted(found[1].replace('""', '"')))
        if found[3] != delimiter:
            if len(cells) > 1 or found[2] != "":
                yield cells
            cells = []
        if not found[3]:
            return
        at = found.end()
    raise BadRecord("invalid-csv", f"invalid CSV: the quote at character {at} is not closed at the end of a cell")
