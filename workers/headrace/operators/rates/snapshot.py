"""`output snapshot every T`: the query's present result, again in each period."""

from collections.abc import Iterable
from typing import Any, Final

from headrace.operators.contracts import Context, RateLimiter
from headrace.operators.rates.base import GROUPS, MARK, QUEUE, Entry, Selected, name_of
from headrace.operators.rates.by_time import Timed
from headrace.operators.structures import Map, Sorted
from headrace.plan.expressions import AggregateValue, Call, Expr, Timestamp, walk
from headrace.plan.model import Input, Join, Query, Selector, Topology
from headrace.plan.physical.coverage import Order, leaving_order, window_of
from headrace.rows import CURRENT, EXPIRED, Event, Key, Row

# GROUPS holds [how many rows it has in the window, its latest row]. ALIKE gives the queue's ids by what the rows say.
ALIKE: Final = MARK + 1
# Added to an event's kind if its aggregates fail `having`. Its group then has None for its latest row.
HIDDEN: Final = 8


def build_snapshot(topology: Topology, query: Query, context: Context, period_ms: int) -> RateLimiter:
    source = query.input
    named = topology.windows.get(source.name) if isinstance(source, Input) else None
    has_window = isinstance(source, Input) and (named.outputs == "all" if named else source.window)
    if not (isinstance(source, Join) or has_window):
        return LatestRows(context, period_ms)
    if all(map(_is_aggregate, query.selector.values)):
        return Aggregates(context, period_ms)
    order = leaving_order(window_of(topology, source)) if isinstance(source, Input) else "arrival"
    return WindowRows(context, period_ms, query.selector, order)


def _is_aggregate(value: Expr) -> bool:
    return any(isinstance(part, AggregateValue) for part in walk(value))


def _changes_on_expiry(value: Expr) -> bool:
    return any(
        isinstance(part, AggregateValue | Timestamp)
        or (isinstance(part, Call) and (part.reads_clock or not part.repeatable))
        for part in walk(value)
    )


class Snapshot(Timed):
    def add(self, key: Key, entry: Entry, row: Row, group: str) -> None:
        count, _ = self.groups.get(key, entry[GROUPS], group) or (0, None)
        self.groups.put(key, entry[GROUPS], group, (count + 1, row))

    def remove(self, key: Key, entry: Entry, row: Row, group: str) -> None:
        raise NotImplementedError

    def present(self, key: Key, entry: Entry) -> Iterable[Any]:
        return (row for _, (_, row) in self.groups.items(key, entry[GROUPS]) if row is not None)

    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        for marked_kind, row, group in events:
            kind, name = marked_kind & ~HIDDEN, name_of(group)
            if kind == CURRENT:
                self.add(key, entry, row, name)
                self.wake_at_boundary(key, entry, now)
            elif kind == EXPIRED:
                self.remove(key, entry, row, name)
                if self.groups.get(key, entry[GROUPS], name):
                    # Its group may have been hidden until now.
                    self.wake_at_boundary(key, entry, now)
            else:
                self.clear(key, entry)
            if marked_kind & HIDDEN and (found := self.groups.get(key, entry[GROUPS], name)):
                self.groups.put(key, entry[GROUPS], name, (found[0], None))
        return []

    def ring(self, key: Key, entry: Entry, now: int) -> list[Event]:
        events: list[Event] = [(CURRENT, tuple(row)) for row in self.present(key, entry)]
        if events:
            self.wake_at_boundary(key, entry, now)
        return events


class LatestRows(Snapshot):
    """Without a window: each group's latest row."""

    def remove(self, key: Key, entry: Entry, row: Row, group: str) -> None:
        pass


class Aggregates(Snapshot):
    """Each group's latest row, while the window holds any of its rows."""

    def remove(self, key: Key, entry: Entry, row: Row, group: str) -> None:
        count, _ = self.groups.get(key, entry[GROUPS], group) or (0, None)
        if count > 1:
            self.groups.put(key, entry[GROUPS], group, (count - 1, row))
        else:
            self.groups.remove(key, entry[GROUPS], group)


class WindowRows(Aggregates):
    """The window's rows with their group's present aggregates. With both of those, each group's oldest row only."""

    def __init__(self, context: Context, period_ms: int, selector: Selector, order: Order) -> None:
        super().__init__(context, period_ms)
        self._next_to_leave = self.queue.last if order == "newest first" else self.queue.first
        self._aggregates = {n for n, value in enumerate(selector.values) if _is_aggregate(value)}
        self._steady = [n for n, value in enumerate(selector.values) if not _changes_on_expiry(value)]
        self._one_for_each_group = bool(self._aggregates and selector.group_by)

    def new_entry(self) -> Entry:
        return [*super().new_entry(), Map.new()]

    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        if len(entry) == ALIKE:
            # Over a named window, release 0.1.0 kept each group's latest row, even one that had left.
            self.clear(key, entry)
            entry.append(Map.new())
        return super().note(key, entry, events, now)

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        if len(entry) == ALIKE:
            return
        for _, places in self.groups.items(key, entry[ALIKE]):
            self.queue.clear(key, places[:])
        self.groups.clear(key, entry[ALIKE])

    def add(self, key: Key, entry: Entry, row: Row, group: str) -> None:
        super().add(key, entry, row, group)
        text = self._text(row, group)
        places = self.groups.edit(key, entry[ALIKE], text) or self.groups.put(key, entry[ALIKE], text, Sorted.new())
        self.queue.append(key, places, self.queue.append(key, entry[QUEUE], (group, row)))

    def remove(self, key: Key, entry: Entry, row: Row, group: str) -> None:
        text = self._text(row, group)
        if places := self.groups.edit(key, entry[ALIKE], text):
            super().remove(key, entry, row, group)
            place, number = self._next_to_leave(key, places)
            self.queue.remove(key, places, place)
            self.queue.remove(key, entry[QUEUE], number)
            if not Sorted.count(places):
                self.groups.remove(key, entry[ALIKE], text)

    def present(self, key: Key, entry: Entry) -> Iterable[Any]:
        shown = set()
        for group, row in self.queue.values(key, entry[QUEUE]):
            if group not in shown:
                _, latest = self.groups.get(key, entry[GROUPS], group)
                if latest is not None:
                    yield [latest[n] if n in self._aggregates else value for n, value in enumerate(row)]
            if self._one_for_each_group:
                shown.add(group)

    def _text(self, row: Row, group: str) -> str:
        return repr([group, *(row[n] for n in self._steady)])
