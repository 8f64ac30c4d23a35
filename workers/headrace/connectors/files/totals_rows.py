"""Refuses a spreadsheet's row of totals, which would count every row above it twice."""

import re
from collections.abc import Sequence
from math import isclose
from typing import Any, Final

from headrace.formats.fields import shown
from headrace.formats.records import BadRecord

_WORD: Final = r"(?:sub-?)?total[set]?|totaal|sum|summ?a|(?:zwischen)?summe|gesamt(?:ergebnis|summe)?"
_LABEL: Final = re.compile(rf"(?:\S++ ){{0,2}}(?:{_WORD})(?: \S++)?:?", re.IGNORECASE)
# A sheet adds up its numbers before it rounds them for show.
_TOLERANCE: Final = 1e-3


class TotalsRows:
    """The label alone does not tell one: a shop may be called Total."""

    def __init__(self, numbers: Sequence[int]) -> None:
        """`numbers` has the positions of a row's numeric fields."""
        self._sums: dict[int, Any] = dict.fromkeys(numbers, 0)
        self._at_last_subtotal = self._sums.copy()
        # Those that ordinary rows have had.
        self._plain_labels: set[str] = set()

    def check(self, cells: Sequence[str], row: Sequence[Any]) -> None:
        label = next((cell for cell in cells if cell not in self._plain_labels and _LABEL.fullmatch(cell)), None)
        if label and any(self._is_sum(position, row[position]) for position in self._sums):
            self._at_last_subtotal = self._sums.copy()
            hint = "delete the row. If it is an event, give the file a `time` column"
            raise BadRecord("invalid-csv", f"the row {shown(label)} holds the total of rows above it", hint)
        if label:
            self._plain_labels.add(label)
        for position in self._sums:
            self._sums[position] += row[position] or 0

    def _is_sum(self, position: int, value: Any) -> bool:
        whole = self._sums[position]
        part = whole - self._at_last_subtotal[position]
        return bool(value) and (isclose(value, whole, rel_tol=_TOLERANCE) or isclose(value, part, rel_tol=_TOLERANCE))
