"""Delimited text to cells, and text that a spreadsheet would run as a formula."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Final

from headrace.formats.records import MAX_RECORD_BYTES, BadRecord

csv.field_size_limit(MAX_RECORD_BYTES)

_HARMLESS: Final = r"""
    [+-] (?: [\d.,]++ (?:[eE][+-]?\d++)? %? | Infinity )     # a number
  | \+ \d [\d .()-]*+                                        # a phone number
  | [=+-] [\s-]*+                                            # a dash for nothing
  | @ (?: [^(|!=+*&^] | !(?![\w$]) )*+                       # a handle, and words with no call or reference
"""
# Quotes in front count too, so that one can always be taken off again.
_FORMULA: Final = re.compile(rf"'*+\s*+(?=[=+@-])(?!(?:{_HARMLESS})\Z)", re.VERBOSE)


def as_inert(text: str) -> str:
    """A spreadsheet takes a cell that starts with a quote for text."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_inert(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def line_of(cells: Sequence[str], delimiter: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerow(cells)
    return out.getvalue().removesuffix("\r\n")


def lines_of(text: str, delimiter: str) -> list[list[str]]:
    """The cells of each line that is not empty."""
    try:
        return [cells for cells in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True) if cells]
    except csv.Error:
        return [cells for cells in _with_bare_quotes(text, delimiter) if cells != [""]]


def _with_bare_quotes(text: str, delimiter: str) -> Iterator[list[str]]:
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
        cells.append(found[2] if found[1] is None else found[1].replace('""', '"'))
        if found[3] != delimiter:
            yield cells
            cells = []
        if not found[3]:
            return
        at = found.end()
    raise BadRecord("invalid-csv", f"invalid CSV: the quote at character {at} is not closed at the end of a cell")
