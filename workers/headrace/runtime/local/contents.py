"""A view's rows, gathered from its changes."""

from collections.abc import Sequence
from functools import partial

from headrace.codegen.views.reading import rank
from headrace.plan.views.circuit import View
from headrace.rows import Row
from headrace.state.packing import pack


class ViewContents:
    def __init__(self, view: View) -> None:
        self.view = view
        # By the packed fields, since those may be lists: the row and how often it is there.
        self._rows: dict[bytes, tuple[Row, int]] = {}

    def apply(self, changes: Sequence[Row]) -> None:
        width, rows = len(self.view.fields), self._rows
        for change in changes:
            name = pack(change[:width])
            count = rows.get(name, (None, 0))[1] + (1 if self.view.adds_only else change[width])
            if count:
                rows[name] = change, count
            else:
                del rows[name]

    def rows(self) -> list[Row]:
        """In the view's order, if it has one."""
        rows = [row for row, count in self._rows.values() for _ in range(count)]
        for key in reversed(self.view.order):
            rows.sort(key=partial(rank, key), reverse=key.descending)
        return rows
