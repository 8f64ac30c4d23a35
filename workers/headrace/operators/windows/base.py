"""What windows share: an entry for each key, the rows that a join searches, and one timer."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Final

from headrace.canonical import canonical
from headrace.errors import Interruption, RowError
from headrace.functions.values import REALS
from headrace.operators.contracts import Context, Window
from headrace.operators.structures import IndexedRows, Pages
from headrace.plan.expressions import Expr
from headrace.rows import CURRENT, EXPIRED, Event, Key, Row

Entry = list[Any]
Chunks = Iterable[Iterable[Event]]
Evaluator = Callable[[Key, Row], Any]

# An entry starts with the window's contents and the time that its timer is set for. Subclasses add their own parts.
HELD: Final = 0
ALARM: Final = 1
OWN: Final = 2


class StoredWindow(Window):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.pages = Pages(context.space)
        self.rows = IndexedRows(self.pages, context.indexes)
        self.space = context.space("window", self.new_entry)
        self.read = self.space.read
        self.edit = self.space.edit

    def new_entry(self) -> Entry:
        return [IndexedRows.new(), None]

    def clear(self, key: Key, entry: Entry) -> None:
        """Free the pages of every collection in the entry."""
        self.rows.clear(key, entry[HELD])

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        """The time given to `wake` has come."""
        raise NotImplementedError

    def wake(self, key: Key, entry: Entry, due_ms: int) -> None:
        """Have `ring` called at that time, unless it will be called sooner."""
        if entry[ALARM] is None or due_ms < entry[ALARM]:
            entry[ALARM] = due_ms
            self.context.schedule(key, due_ms)

    def tick(self, key: Key, now: int) -> Chunks:
        due_ms = self.read[key][ALARM]
        if due_ms is None or due_ms > now:
            return ()
        entry = self.edit[key]
        entry[ALARM] = None
        return self.ring(key, entry, now)

    def purge(self, key: Key) -> None:
        self.clear(key, self.edit[key])
        self.space.delete(key)

    def contents(self, key: Key) -> Iterable[Row]:
        return self.rows.values(key, self.read[key][HELD])

    def matching(self, key: Key, index: str, value: Hashable) -> Iterable[Row]:
        return self.rows.matching(key, self.read[key][HELD], index, value, lambda: self.edit[key][HELD])

    def evaluated(self, reader: Evaluator, key: Key, rows: Iterable[Row]) -> Iterator[tuple[Any, Row]]:
        """Each row after what `reader` makes of it. A row that raises is rejected."""
        for row in rows:
            try:
                value = reader(key, row)
            except Interruption:
                raise
            except Exception as error:
                self.context.reject(key, row, error)
            else:
                yield value, row


def namer(context: Context, keys: Sequence[Expr]) -> Evaluator:
    """What a row's keys are called in a `Map`. Reals go by their text, since NaN does not equal itself."""
    parts: list[Evaluator] = [context.compile(key) for key in keys]
    if any(key.type in REALS for key in keys):
        return lambda key, row: repr([canonical(part(key, row)) for part in parts])
    if len(keys) == 1:
        return parts[0]
    return lambda key, row: repr([part(key, row) for part in parts])


def time_evaluator(context: Context, time: Expr) -> Evaluator:
    compiled = context.compile(time)

    def read(key: Key, row: Row) -> Any:
        if (time_ms := compiled(key, row)) is None:
            raise RowError("the window's timestamp is null", "filter such rows out, or give the field a default")
        return time_ms

    return read


def stamped(row: Row, time_ms: int) -> Row:
    return (*row[:-1], time_ms)


def expired(row: Row, now: int) -> Event:
    return EXPIRED, (*row[:-1], now)


def all_expired(rows: Iterable[Row], now: int) -> Iterator[Event]:
    return ((EXPIRED, (*row[:-1], now)) for row in rows)


def all_current(rows: Iterable[Row]) -> Iterator[Event]:
    return ((CURRENT, tuple(row)) for row in rows)


def next_boundary(now: int, period_ms: int, start_ms: int = 0) -> int:
    """The first `start_ms + k * period_ms` after `now`."""
    return now + period_ms - (now - start_ms) % period_ms
