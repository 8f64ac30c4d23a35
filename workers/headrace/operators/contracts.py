"""The contracts between generated code and the operators that it calls.

One operator object serves every key, and keeps all its state in its spaces. `now` is the task's clock in ms.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from headrace.errors import LateRow
from headrace.plan.expressions import Expr
from headrace.rows import Event, Key, Row
from headrace.state.store import Space

if TYPE_CHECKING:
    from headrace.operators.last_changes import StoredChanges


class Compiled(Protocol):
    """An expression as generated code. `steps` holds the list of rows of each step that `StepColumn` names."""

    def __call__(self, key: Key, row: Any, steps: Any = (), aggregates: Any = (), /) -> Any: ...


@dataclass(frozen=True)
class Context:
    """What an operator is built with."""

    # (part, empty) -> a space of the operator's own.
    space: Callable[[str, Callable[[], Any]], Space]
    compile: Callable[[Expr], Compiled]
    # (key, due_ms): call `tick` then. Timers can't be cancelled, so a tick may find nothing to do. Timers of one
    # instant fire in the order set. Asking twice in a row for the same one sets it once.
    schedule: Callable[[Key, int], None]
    # (key, row, error, step=0): the row raised in a compiled expression. The operator then goes on without it.
    reject: Callable[..., None]
    # Whether the query outputs expired events.
    wants_expired: bool = False
    # Whether rows ever leave the aggregates one by one.
    removes: bool = True
    # Given where nothing depends on the instant at which a row expires, so that it may stay until its key is next
    # used. It tells the last instant for which a timer would have fired.
    lazy_clock: Callable[[], int] | None = None
    # What the rows of one key have in common, if that is known.
    apart_by: Expr | None = None
    # Whether a join or an on-demand query reads the window's contents, and the indexes that joins probe, by name.
    searched: bool = False
    indexes: Mapping[str, Compiled] = field(default_factory=dict)
    # Whether a row from before `now` is a late event. If not, it may be a result that an earlier window held back.
    refuses_late: bool = False
    # The last instant for which this operator's timers have had their turn.
    passed_ms: Callable[[], int] = lambda: 0
    # As `schedule`, for any time after `passed_ms`, which `now` may be.
    schedule_exactly: Callable[[Key, int], None] = lambda key, due_ms: None
    # Gives None unless a record that is on time can bring older rows, whose fate must not depend on a restart.
    stored_changes: Callable[[int], "StoredChanges | None"] = lambda known_from_ms: None
    # See `Store.prefetch`.
    prefetch: Callable[[Iterable[tuple[Space, Iterable[Hashable]]]], None] = lambda wanted: None

    def reject_late(self, key: Key, row: Row, late_by_ms: int, step: int = 0) -> None:
        self.reject(key, row, LateRow(late_by_ms), step)


class Postponed(NamedTuple):
    """Of some timers that are due: those that are to fire, and the others by the later times at which they will."""

    firing: list[Key]
    later: Mapping[int, Sequence[Key]]


class Operator:
    # Its timers report that time has passed with no event, which nobody can say of the time after a file's end.
    reports_silence = False

    def start(self, key: Key, now: int) -> None:
        """The key's instance is new: the topology's first start, or a partition key's first event.

        It is not called for a query that the planner, not the program, runs apart for each key.
        """

    def tick(self, key: Key, now: int) -> Iterable[Any]:
        """A timer is due. Gives chunks, as `push` does."""
        return ()

    def closing_ms(self, now: int) -> int:
        """No more input will come. Gives the time by which timers close its batches and sessions that hold rows."""
        return now

    def purge(self, key: Key) -> None:
        """Delete all that is stored for the key."""
        raise NotImplementedError


class Window(Operator):
    def push(self, key: Key, rows: Sequence[Row], now: int) -> Iterable[Iterable[Event]]:
        """Take a chunk, and give the chunks that come out. The caller reads each to its end before the next."""
        raise NotImplementedError

    def push_one(self, key: Key, row: Row, now: int) -> Sequence[Row] | None:
        """A shortcut for `push`, when all that comes out is some EXPIRED rows and then this one, as CURRENT.

        Gives the rows that leave, as they were stored. Or gives None and does nothing, and `push` is called.
        """
        return None

    def pass_one(self, key: Key, row: Row) -> Row | None:
        """A buffer's shortcut for `push`, when one row comes out. Or gives None and does nothing."""
        return None

    def wanted(self, rows: Sequence[Row]) -> Iterable[tuple[Space, Iterable[Hashable]]]:
        """The entries that these rows of the query's stream will need, beside those of their keys."""
        return ()

    def contents(self, key: Key) -> Iterable[Row]:
        """The rows that a join can match, in stored order."""
        raise NotImplementedError

    def covered(self, key: Key) -> Iterable[Row]:
        """The rows that have come out as CURRENT and have yet to expire."""
        return self.contents(key)

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        """Those of `contents` that `Context.indexes[index]` maps to `value`, which is not null. It may give more."""
        raise NotImplementedError


class Matcher(Operator):
    """A pattern or sequence. A match is a row that holds, for each step, the list of its rows; then a timestamp."""

    reports_silence = True

    def push(self, key: Key, stream: str, rows: Sequence[Row], now: int) -> Iterable[Sequence[Row]]:
        """Take a chunk of one stream, and give chunks of matches."""
        raise NotImplementedError


class RateLimiter(Operator):
    def push(self, key: Key, events: Sequence[tuple[int, Any, Any]], now: int) -> Iterable[Sequence[Event]]:
        """Take a chunk of the selector's (kind, row, group), and give the chunks to output.

        Only `snapshot` sees RESET, and it sees every row, not the collapsed ones.
        """
        raise NotImplementedError


class Aggregator:
    """Its state is a plain value inside the group's entry. Each method also gets the values of the call's arguments.

    `add` and `remove` return the new state, and may change the old one in place. If they raise, they leave it as it
    was. `remove` takes out the oldest row that had these values.
    """

    def empty(self) -> Any:
        raise NotImplementedError

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        raise NotImplementedError

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        raise NotImplementedError

    def check(self, *values: Any) -> None:
        """Raise if `add` would refuse these values whatever the state."""

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        """The row that was just added has failed. `before` serves unless `add` changes the state in place."""
        return before

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        raise NotImplementedError

    def over(self, key: Key, column: list[Any], *constants: Any) -> Any:
        """The value for rows whose first arguments are in `column`, which is not empty. Nothing stays stored."""
        state = self.empty()
        try:
            for value in column:
                state = self.add(key, state, value, *constants)
            return self.value(key, state, column[-1], *constants)
        finally:
            self.release(key, state)

    def release(self, key: Key, state: Any) -> None:
        """The state is being dropped: delete whatever it keeps outside itself."""

    # True if the state must outlive the last of its rows, as that of `maxForever` does.
    outlives_rows = False


class OrderedAggregator(Aggregator):
    """Its value depends on the order of the rows, so it matters which of two equal rows leaves."""

    # The ticket of the row that was added last. It is read straight after `add`.
    last_ticket = 0

    def withdraw(self, key: Key, state: Any, ticket: int, *values: Any) -> Any:
        """Take out the row that got this ticket."""
        raise NotImplementedError

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        return self.withdraw(key, state, self.last_ticket, *values)
