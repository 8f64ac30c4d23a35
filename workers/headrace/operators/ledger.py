"""What each row of a window put into a query's aggregates, so that it takes out the same when it leaves.

An expired row is known by its fields alone. Of rows with equal fields, the window's order says which one leaves.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import takewhile
from typing import Any, Final

from headrace.operators.contracts import Context, Operator
from headrace.operators.structures import Pages, Sorted
from headrace.plan.physical.coverage import Order
from headrace.rows import CURRENT, EXPIRED, PASSING, Event, Key, Row
from headrace.state.packing import pack

# An entry is [the rows by (digest, place in the window's order, number), the pairs by (a row's number, its partner's)].
ROWS, PAIRS = range(2)
# The partner of a row that is padded with nulls. Other numbers below zero stand for partners that are not followed.
PADDING: Final = -1


def digest(row: Row, side: int = 0) -> bytes:
    return blake2b(pack((side, *row[:-1])), digest_size=16).digest()


class _Rows(Operator):
    def __init__(self, context: Context, orders: Sequence[Order]) -> None:
        """`orders` has that of each side."""
        self._orders = orders
        self._sorted = Sorted(Pages(context.space))
        self._space = context.space("ledger", lambda: [Sorted.new(), Sorted.new()])

    def is_empty(self, key: Key) -> bool:
        return not Sorted.count(self._space.read[key][ROWS])

    def purge(self, key: Key) -> None:
        for root in self._space.edit[key]:
            self._sorted.clear(key, root)

    def mark_passing(self, key: Key, side: int, events: Iterable[Event]) -> Iterator[Event]:
        """An `expression` window expires a row that does not fit by itself, and then gives it as CURRENT."""
        stranger = None
        for kind, row in events:
            if kind == CURRENT and stranger == digest(row, side):
                kind = PASSING
            stranger = name if kind == EXPIRED and not any(self._alike(key, name := digest(row, side))) else None
            yield kind, row

    def _put(self, key: Key, side: int, row: Row, value: Any) -> int:
        root, order = self._space.edit[key][ROWS], self._orders[side]
        number = Sorted.next_id(root)
        place = row[-1] if order == "time" else -number if order == "newest first" else 0
        self._sorted.put(key, root, [digest(row, side), place, number], value)
        return number

    def _pop(self, key: Key, side: int, row: Row) -> tuple[int, Any] | None:
        for rank, _ in self._alike(key, digest(row, side)):
            return rank[-1], self._sorted.remove(key, self._space.edit[key][ROWS], rank)
        return None

    def _alike(self, key: Key, name: bytes) -> Iterator[tuple[Any, Any]]:
        found = self._sorted.items(key, self._space.read[key][ROWS], [name])
        return takewhile(lambda item: item[0][0] == name, found)


class Ledger(_Rows):
    """For results that one row is answerable for: its own, or its matches in a table."""

    def keep(self, key: Key, side: int, row: Row, receipts: list[Any]) -> None:
        self._put(key, side, row, receipts)

    def take(self, key: Key, side: int, row: Row) -> list[Any] | None:
        """None for a row that was never kept."""
        found = self._pop(key, side, row)
        return None if found is None else found[1]


class PairLedger(_Rows):
    """For a join whose sides both trigger it. A pair is listed under both its rows, and ends when either leaves.

    A pair that failed is listed with None for its receipt, since its rows have matched all the same.
    """

    def enter(self, key: Key, side: int, row: Row) -> int:
        return self._put(key, side, row, row[-1])

    def partners(self, key: Key, side: int, matches: Iterable[Row]) -> list[tuple[int | None, Row]]:
        """Each of that side's rows with its number, or None if it has not entered."""
        unused: dict[bytes, dict[int, deque[int]]] = {}
        partners: list[tuple[int | None, Row]] = []
        for match in matches:
            if (name := digest(match, side)) not in unused:
                unused[name] = {}
                for rank, time_ms in self._alike(key, name):
                    unused[name].setdefault(time_ms, deque()).append(rank[-1])
            by_time, number = unused[name], None
            if by_time:
                # Some windows give a row out with another timestamp than they store.
                time_ms = match[-1] if match[-1] in by_time else next(iter(by_time))
                number = by_time[time_ms].popleft()
                if not by_time[time_ms]:
                    del by_time[time_ms]
            partners.append((number, match))
        return partners

    def link(self, key: Key, own: int | None, partner: int | None, row: Any, match: Any, receipt: Any) -> None:
        entry = self._space.edit[key]
        own, partner = (PADDING - 1 - Sorted.next_id(entry[PAIRS]) if n is None else n for n in (own, partner))
        if own >= 0:
            self._sorted.put(key, entry[PAIRS], [own, partner], (match, receipt))
        if partner >= 0:
            self._sorted.put(key, entry[PAIRS], [partner, own], (row, receipt))
        if not Sorted.count(entry[PAIRS]):
            entry[PAIRS] = Sorted.new()

    def unpad(self, key: Key, number: int | None) -> Any:
        """The receipt of the row's padded result, which is over. None if it has none."""
        pair = None if number is None else self._sorted.remove(key, self._space.edit[key][PAIRS], [number, PADDING])
        return pair and pair[1]

    def leave(self, key: Key, side: int, row: Row) -> list[tuple[int | None, Row, Any]]:
        """Ends the row's pairs. For each: the partner's number if it is now alone, the partner, and the receipt."""
        if (found := self._pop(key, side, row)) is None:
            return []
        root, ended = self._space.edit[key][PAIRS], []
        for (number, partner), (match, receipt) in list(self._pairs_of(key, found[0])):
            self._sorted.remove(key, root, [number, partner])
            self._sorted.remove(key, root, [partner, number])
            is_alone = partner >= 0 and not any(self._pairs_of(key, partner))
            ended.append((partner if is_alone else None, match, receipt))
        return ended

    def end_padding(self, key: Key, side: int, row: Row) -> list[tuple[int | None, Row, Any]]:
        """As `leave`, for the row's padded result alone. The row stays."""
        for rank, _ in self._alike(key, digest(row, side)):
            if pair := self._sorted.remove(key, self._space.edit[key][PAIRS], [rank[-1], PADDING]):
                return [(None, pair[0], pair[1])]
        return []

    def _pairs_of(self, key: Key, number: int) -> Iterator[tuple[Any, Any]]:
        found = self._sorted.items(key, self._space.read[key][PAIRS], [number])
        return takewhile(lambda item: item[0][0] == number, found)


def evict_first(events: Iterable[Event]) -> Iterator[Event]:
    """A `sort` window gives a row, and then the one that it pushes out. Aggregates need them the other way round."""
    entering: list[Event] = []
    for kind, row in events:
        if kind == EXPIRED and entering and digest(row) == digest(entering[0][1]):
            yield PASSING, entering.pop()[1]
            continue
        if kind == EXPIRED:
            yield kind, row
        yield from entering
        entering = [] if kind == EXPIRED else [(kind, row)]
    yield from entering


def before_chunk(covered: Iterable[Row], events: Sequence[Event]) -> list[Row]:
    """What a named window covered before the chunk that it is delivering."""
    rows = [*(row for kind, row in events if kind == EXPIRED), *covered]
    names = list(map(digest, rows))
    for name in (digest(row) for kind, row in reversed(events) if kind == CURRENT):
        if name in names:
            newest = len(names) - 1 - names[::-1].index(name)
            del rows[newest], names[newest]
    return rows


def push_markable(
    push: Callable[[Key, Sequence[Any], int], Iterable[Iterable[Event]]], key: Key, rows: Sequence[Row], now: int
) -> Iterable[Iterable[Event]]:
    """Push rows into a sliding window as lists, so that one that fails can be marked where it lies.

    They go one at a time, so that the mark is there before a later row of the chunk pushes the row out.
    """
    return ((event for row in rows for events in push(key, ([*row],), now) for event in events),)


def unmarked(events: Iterable[Event], width: int) -> Iterator[Event]:
    """A row that has failed keeps its place in its window, marked by one more field."""
    return (event for event in events if event[1] is None or len(event[1]) == width)
