"""Whether a late row can still be offered to a pattern."""

from collections.abc import Hashable, Iterable, Sequence

from headrace.operators.contracts import Context
from headrace.operators.last_changes import LastChanges
from headrace.operators.patterns.ledger import ROWS, Attempt
from headrace.operators.windows.base import namer
from headrace.plan.expressions import Expr
from headrace.rows import Key, Row


class Lateness:
    """A late row is still right if no step has seen a later one, and no timer has fired since its time.

    Only what has the row's own tied values counts, so the verdict is the same however the pattern is split.
    """

    def __init__(self, ties: Sequence[Sequence[Expr]], context: Context) -> None:
        self._changes = LastChanges(context.passed_ms(), context.stored_changes)
        self._tied_values = [namer(context, fields) for fields in ties]

    def is_overtaken(self, key: Key, row: Row, steps: Iterable[int]) -> bool:
        names = {key, *(self._name(key, row, step) for step in steps)}
        return any(self._changes.is_after(name, row[-1]) for name in names)

    def note_row(self, key: Key, row: Row, step: int) -> None:
        self._changes.note(self._name(key, row, step), row[-1])

    def note_timer(self, key: Key, attempt: Attempt | None, now: int) -> None:
        first_rows = attempt[ROWS][0] if attempt else ()
        self._changes.note(self._name(key, first_rows[0], 0) if first_rows else key, now)

    def _name(self, key: Key, row: Row, step: int) -> Hashable:
        return (key, self._tied_values[step](key, row)) if self._tied_values else key
