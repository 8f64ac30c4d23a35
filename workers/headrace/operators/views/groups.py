"""`GROUP BY`, around the generated loops that sort changes by group and add them to each group's totals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from operator import not_
from typing import Any, NamedTuple

from headrace.operators.views.accumulators import Accumulator
from headrace.operators.views.changes import Change, Deadlines, Grouped, RemembersRows, State
from headrace.operators.views.distinct import Seen, Words, united
from headrace.plan.views.circuit import Horizon
from headrace.rows import WHOLE
from headrace.state.packing import pack
from headrace.state.store import Space

# Is given the position of an argument of `DISTINCT` aggregates, and the addresses that are about to change.
NoteValues = Callable[[int, list[Any]], None]


class Changed(NamedTuple):
    """The groups of a step, as parallel lists."""

    keys: Iterable[Any]
    entries: list[list[Any]]
    # Their rows before the step, or None if they are new.
    olds: list[Any]


class Loops(NamedTuple):
    """Generated."""

    # From what the feed is given. Where a `DISTINCT` value is looked up for each row, an item is a change.
    group: Callable[[list[Any]], Grouped]
    # (each key and its items, the entries by key) -> the entries, their old rows, and by argument their words
    update: Callable[
        [Iterable[tuple[Any, list[Any]]], Mapping[Any, Any]], tuple[list[Any], list[Any], dict[int, list[Words]]]
    ]


@dataclass(frozen=True)
class Totals:
    """The groups' entries. Each starts with its count of rows, and then has the slots of each aggregate."""

    state: State
    space: Space
    blank: list[Any]
    loops: Loops
    # Generated: (key, entry) -> the group's row
    row: Callable[[Any, list[Any]], Any]
    # By the slot of their state.
    accumulators: dict[int, Accumulator]
    # By the position of an argument of `DISTINCT` aggregates.
    distinct: dict[int, Seen]

    def add(self, groups: Grouped, note: NoteValues | None = None) -> Changed:
        if looks_ahead := note or not self.state.store.all_cached:
            self.state.store.prefetch([(self.space, groups)])
            for at in (at for at, seen in self.distinct.items() if not seen.fold):
                values = [(key, row[at]) for key, changes in groups.items() for row, _ in changes]
                self._load(at, self.distinct[at].addresses(values), note)
        entries, olds, words = self.loops.update(groups.items(), self.space.edit)
        for at, each in words.items():
            if looks_ahead:
                self._load(at, [(key, word) for key, own in zip(groups, each, strict=True) for word, _ in own], note)
            self.distinct[at].fold(zip(groups, entries, each, strict=True))  # type: ignore[misc]
        return Changed(groups, entries, olds)

    def drop(self, keys: Sequence[Any]) -> None:
        self.release((key, self.space.edit[key]) for key in keys)
        for key in keys:
            self.space.delete(key)

    def release(self, entries: Iterable[tuple[Any, list[Any]]]) -> None:
        """Free the pages of groups that go with rows in them."""
        for key, entry in entries if self.accumulators else ():
            for slot, accumulator in self.accumulators.items():
                if entry[slot] is not None:
                    accumulator.release(key, entry[slot])

    def _load(self, at: int, addresses: list[Any], note: NoteValues | None) -> None:
        self.state.store.prefetch([(self.distinct[at].space, addresses)])
        if note:
            note(at, addresses)


class StepTotals:
    """Collects the totals of one step's changes, which a task sends on in their place."""

    def __init__(self, totals: Totals, key_width: int) -> None:
        self._totals, self._key_width = totals, key_width
        self._entries: dict[Any, list[Any]] = defaultdict(totals.blank.copy)
        # By argument, and then by key in the order of the entries.
        self._words: dict[int, dict[Any, Words]] = {}

    def add(self, changes: list[Any]) -> None:
        """It runs their feed."""
        loops = self._totals.loops
        groups = loops.group(changes)
        for at, each in loops.update(groups.items(), self._entries)[2].items():
            if known := self._words.get(at):
                for key, words in zip(groups, each, strict=True):
                    known[key] = united(known.get(key, ()), words)
            else:
                self._words[at] = dict(zip(groups, each, strict=True))

    def take(self) -> list[Change]:
        """A row is a group's key, and its packed entry. That ends in the words of each `DISTINCT` argument."""
        entries, width, blank = self._entries, self._key_width, self._totals.blank
        each = zip(entries, entries.values(), *(words.values() for words in self._words.values()), strict=True)
        changed = [(key, pack([*entry, *map(list, own)])) for key, entry, *own in each if entry != blank]
        self._entries, self._words = defaultdict(blank.copy), {}
        return [(row if width == 1 else (*(row[0] if width else ()), row[1]), 1) for row in changed]


class Groups(RemembersRows):
    def __init__(self, totals: Totals, is_global: bool) -> None:
        self._totals = totals
        self._is_global = is_global

    def rows(self, keys: Sequence[Any] | None) -> list[Change]:
        totals = self._totals
        return [(totals.row(key, entry), 1) for key, entry in totals.state.entries(totals.space, keys) if entry[0]]

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        totals = self._totals
        groups = totals.loops.group(feeds[0])
        if self._is_global and not totals.space.read[WHOLE][0]:
            # One row too many is counted, so the group is there from the start and never goes.
            totals.space.edit[WHOLE][0] = 1
            totals.add(groups)
            return [(totals.row(WHOLE, totals.space.read[WHOLE]), 1)]
        return self._changes(totals.add(groups))

    def _changes(self, changed: Changed) -> list[Change]:
        totals, out = self._totals, list[Change]()
        row, emit = totals.row, out.append
        for key, entry, old in zip(*changed, strict=True):
            if entry[0]:
                if (new := row(key, entry)) != old:
                    if old is not None:
                        emit((old, -1))
                    emit((new, 1))
            else:
                entry[:] = totals.blank
                if old is not None:
                    emit((old, -1))
        return out


class ExpiringGroups(Groups):
    """Groups whose key holds a time. If `is_final`, a group's row is given once, as the group goes."""

    def __init__(self, totals: Totals, is_final: bool, horizon: Horizon, key_width: int) -> None:
        super().__init__(totals, is_global=False)
        self._is_final = is_final
        self._keys = Deadlines(totals.state, horizon, key_width)
        self._values = {at: Deadlines(totals.state.part(f"distinct{at}"), horizon, key_width) for at in totals.distinct}
        self.deadlines = [self._keys, *self._values.values()]

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        totals = self._totals
        groups, closing = totals.loops.group(feeds[0]), []
        if self._is_final and not self._values and any(is_due := self._keys.each_is_due(groups, now_ms)):
            closing = list(compress(groups.items(), is_due))
            groups = dict(compress(groups.items(), map(not_, is_due)))
        changed = totals.add(groups, self._schedule_values if self._values else None)
        self._keys.add_keys([key for key, entry, old in zip(*changed, strict=True) if entry[0] and old is None])
        due = self._keys.take(now_ms, totals.space)
        out = self._final_rows(changed, due, closing) if self._is_final else self._changes(changed)
        totals.drop(due)
        for at, deadlines in self._values.items():
            for address in deadlines.take(now_ms):
                totals.distinct[at].space.delete(address)
        return out

    def _final_rows(self, changed: Changed, due: list[Any], closing: list[tuple[Any, list[Any]]]) -> list[Change]:
        """`closing` has the items of groups that are due. Those that come and go in one step are never stored."""
        totals, row = self._totals, self._totals.row
        for entry in changed.entries:
            if not entry[0]:
                entry[:] = totals.blank
        entries = defaultdict(totals.blank.copy, zip(due, map(totals.space.edit.__getitem__, due), strict=True))
        totals.loops.update(closing, entries)
        totals.release(islice(entries.items(), len(due), None))
        return [(row(key, entry), 1) for key, entry in self._keys.by_time(entries) if entry[0]]

    def _schedule_values(self, at: int, addresses: list[Any]) -> None:
        deadlines, read = self._values[at], self._totals.distinct[at].space.read
        for address in addresses:
            if not any(read[address]):
                deadlines.add(address, deadlines.time_of(address[0]))
