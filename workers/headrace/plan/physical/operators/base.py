"""The facts that every operator states, for the emitters and the worker."""

from collections.abc import Iterable

from headrace.plan.expressions import Expr, can_raise


class Operator:
    """The defaults are those of an operator that looks at one row and remembers nothing."""

    @property
    def expressions(self) -> Iterable[Expr | None]:
        """Those that it evaluates for a row."""
        return ()

    @property
    def can_raise(self) -> bool:
        return can_raise(*self.expressions)

    @property
    def keeps_state(self) -> bool:
        return False

    @property
    def keeps_rows(self) -> bool:
        """Whole input rows may be stored or shown, and not only what its expressions make of them."""
        return self.keeps_state

    @property
    def uses_time(self) -> bool:
        """Its results depend on when rows come, so it needs them in order of time."""
        return False

    @property
    def sets_timers(self) -> bool:
        return self.uses_time

    @property
    def reads_clock(self) -> bool:
        """It needs the task's time, if only to stamp the rows that it lets go."""
        return self.sets_timers

    @property
    def multiplies_rows(self) -> bool:
        """One row may make it give any number."""
        return False
