"""One stage, compiled and bound to its state."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from headrace.rows import AFTER_TIMERS, Key, Row


@dataclass(frozen=True)
class Entry:
    """Takes one inlet's chunks at the task's present time. `key` is what the row was routed by, or WHOLE."""

    one: Callable[[Key, Row], None]
    many: Callable[[Key, Sequence[Row]], None]
    # Loads in one round trip the state that these coming rows will need. Free when nothing can be missing.
    prefetch: Callable[[Iterable[Row]], None]


@dataclass
class Counts:
    """Running totals of one query since the task was built."""

    rows_in: int
    rows_out: int
    join_misses: int


class Task(Protocol):
    """Built by `engine.codegen.build_task(plan, stage, host, now_ms)`. After an `Interruption` it must be dropped."""

    # One for each of `Stage.inlets`.
    entries: Sequence[Entry]
    # The generated Python.
    source: str
    # If not, it has no timers and never reads its clock, so `advance` may be left out between events.
    uses_time: bool

    @property
    def now_ms(self) -> int: ...

    @property
    def next_timer(self) -> tuple[int, int]:
        """(due_ms, rank) of the first timer, or (NEVER, 0)."""

    @property
    def firing(self) -> tuple[int, int] | None:
        """(due_ms, rank) of the timer that is running, so that an outlet can order what it emits."""

    def start(self, now_ms: int) -> None:
        """Set the clock, and start the triggers and patterns that have no state yet. Call it before the first event."""

    def advance(self, time_ms: int, rank: int = AFTER_TIMERS, at_most: int | None = None) -> bool:
        """Fire the timers before (time_ms, rank) and move the clock, never backwards.

        Returns False if `at_most` timers fired first: call again, after a commit if memory needs one.
        """

    def counts(self) -> dict[str, Counts]: ...
