"""One stage, compiled and bound to its state: batches go in, and output comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from headrace.operators.clock import Firing
from headrace.rows import AFTER_TIMERS, NEVER, Key, Row

T = TypeVar("T")

# A tuple is one row. A list holds the rows, one at least, of one record or one result set, and each is a tuple.
Chunk = Row | list[Row]


# What caused a chunk or a failure: a position in the batch, or a timer.
Origin = int | Firing


@dataclass(slots=True)
class Batch:
    """Parallel lists, in the order in which the chunks are to run."""

    # Positions in `Stage.inlets`: one for the whole batch, or one for each chunk.
    inlets: int | Sequence[int]
    chunks: Sequence[Chunk]
    # The clock moves to this time before the chunk runs, but never backwards. Rows keep their own timestamps.
    times_ms: Sequence[int]
    # What each chunk was routed by. None stands for WHOLE throughout.
    keys: Sequence[Key] | None = None
    # A chunk runs after those timers of its instant that rank below it. None stands for AFTER_TIMERS throughout.
    ranks: Sequence[int] | None = None


@dataclass(slots=True)
class Output:
    """Parallel lists of the chunks that left the task, in the order in which they did."""

    streams: list[str]
    chunks: list[Any]
    # The key of the query that wrote the chunk.
    keys: list[Key]
    origins: list[Origin]
    # Where this equals `len(chunks)`, every chunk is a tuple.
    row_count: int


@dataclass
class Counts:
    """Running totals of one node since the task was built."""

    rows_in: int
    rows_out: int
    join_misses: int
    # Of a trigger or a fault stream, whose rows no query writes.
    rows_made: int = 0


class Task(Protocol):
    """Built by `codegen.build_task`. After an `Interruption` it must be dropped."""

    # The generated Python.
    source: str

    @property
    def now_ms(self) -> int: ...

    @property
    def next_timer(self) -> tuple[int, int]:
        """(due_ms, rank) of the first timer, or (NEVER, 0)."""

    @property
    def origin(self) -> Origin:
        """What is running. `Host.reject` asks this to learn what a failure came from."""

    def start(self, now_ms: int, begin_ms: int = 0) -> None:
        """Set the clock, and start the triggers and patterns that have no state yet. Call it before the first batch.

        They start at `begin_ms` if that is later: see `event_time.begin_ms`.
        """

    def run(
        self, batch: Batch, start: int = 0, end: int | None = None, most_rows: int = NEVER, most_timers: int = NEVER
    ) -> int:
        """Prefetch the state of the chunks from `start` to `end`, then run them and the timers between them.

        A row that raises goes to `Host.reject`, and the batch goes on. Returns the position of the first chunk that
        has not run. That is before `end` if `most_timers` fired in a row, or if queries that multiply rows have left
        more than `most_rows` to be taken. Given that limit, it also stops where a view's step was cut short. Take the
        output, commit if memory needs it, and call again from there.
        """

    def advance(self, time_ms: int, rank: int = AFTER_TIMERS, at_most: int = NEVER) -> bool:
        """Fire the timers before (time_ms, rank) and move the clock, never backwards.

        Returns False if `at_most` timers fired first: call again, after a commit if memory needs one.
        """

    def closing_ms(self) -> int:
        """For the end of a file: the time to advance to, so that the batches and sessions that hold rows close.

        From this call on, triggers and absences no longer fire. It needs a store that has all state at hand.
        """

    def take_output(self) -> Output:
        """What has left since the last call. Take it after each `start`, `run` and `advance`."""

    def counts(self) -> dict[str, Counts]: ...


def part_of(column: Sequence[T], start: int, end: int) -> Sequence[T]:
    """A copy would touch every item, and most runs take the whole batch."""
    return column[start:end] if start or end < len(column) else column
