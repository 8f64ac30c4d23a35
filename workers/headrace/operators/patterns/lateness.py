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

    def admit(self, key: Key, row: Row, steps: Iterable[int], now: int) -> bool:
        """Whether these steps may be offered the row. If so, they count as having seen it."""
        changes, time_ms = self._changes, row[-1]
        # Steps mostly agree on the name, and noting one can be a write to the store.
        names = dict.fromkeys([self._name(key, row, step) for step in steps])
        if time_ms < now and any(changes.is_after(name, time_ms) for name in {key, *names}):
            return False
        for name in names:
            changes.note(name, time_ms)
        return True

    def note_timer(self, key: Key, attempt: Attempt | None, now: int) -> None:
        first_rows = attempt[ROWS][0] if attempt else ()
        self._changes.note(self._name(key, first_rows[0], 0) if first_rows else key, now)

    def _name(self, key: Key, row: Row, step: int) -> Hashable:
        return (key, self._tied_values[step](key, row)) if self._tied_values else key
