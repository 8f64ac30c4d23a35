"""`output snapshot every T`: the query's present result, again in each period."""

from collections.abc import Iterable
from typing import Any, Final

from headrace.operators.contracts import Context, RateLimiter
from headrace.operators.rates.base import GROUPS, MARK, QUEUE, Entry, Selected, name_of
from headrace.operators.rates.by_time import Timed
from headrace.operators.structures import Map, Sorted
from headrace.plan.expressions import AggregateValue, Call, Expr, Timestamp, walk
from headrace.plan.model import Input, Join, Query, Selector
from headrace.rows import CURRENT, EXPIRED, Event, Key, Row

# GROUPS holds [how many rows it has in the window, its latest row]. ALIKE gives the queue's ids by what the rows say.
ALIKE: Final = MARK + 1


def build_snapshot(query: Query, context: Context, period_ms: int) -> RateLimiter:
    source = query.input
    if not (isinstance(source, Join) or (isinstance(source, Input) and source.window)):
        return LatestRows(context, period_ms)
    if all(map(_is_aggregate, query.selector.values)):
        return Aggregates(context, period_ms)
    return WindowRows(context, period_ms, query.selector)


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
        return (row for _, (_, row) in self.groups.items(key, entry[GROUPS]))

    def note(self, key: Key, entry: Entry, events: Selected, now: int) -> list[Event]:
        for kind, row, group in events:
            if kind == CURRENT:
                self.add(key, entry, row, name_of(group))
                self.wake_at_boundary(key, entry, now)
            elif kind == EXPIRED:
                self.remove(key, entry, row, name_of(group))
            else:
                self.clear(key, entry)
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

    def __init__(self, context: Context, period_ms: int, selector: Selector) -> None:
        super().__init__(context, period_ms)
        self._aggregates = {n for n, value in enumerate(selector.values) if _is_aggregate(value)}
        self._steady = [n for n, value in enumerate(selector.values) if not _changes_on_expiry(value)]
        self._one_for_each_group = bool(self._aggregates and selector.group_by)

    def new_entry(self) -> Entry:
        return [*super().new_entry(), Map.new()]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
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
            self.queue.remove(key, entry[QUEUE], self.queue.pop_first(key, places)[1])
            if not Sorted.count(places):
                self.groups.remove(key, entry[ALIKE], text)

    def present(self, key: Key, entry: Entry) -> Iterable[Any]:
        shown = set()
        for group, row in self.queue.values(key, entry[QUEUE]):
            if group not in shown:
                _, latest = self.groups.get(key, entry[GROUPS], group)
                yield [latest[n] if n in self._aggregates else value for n, value in enumerate(row)]
            if self._one_for_each_group:
                shown.add(group)

    def _text(self, row: Row, group: str) -> str:
        return repr([group, *(row[n] for n in self._steady)])
