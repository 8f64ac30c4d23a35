"""`GROUP BY`, around the generated loop that adds changes to each group's totals."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from headrace.operators.views.accumulators import Accumulator
from headrace.operators.views.changes import Change, Deadlines, KeyedChange, RemembersRows, State, key_of
from headrace.plan.views.circuit import Horizon
from headrace.rows import WHOLE
from headrace.state.packing import pack, unpack
from headrace.state.store import Space

# A word of a bitmap stands for 64 values.
WORD_SHIFT: Final = 6


@dataclass(frozen=True)
class Seen:
    """The values that `DISTINCT` aggregates have met. An entry has a count for each of their filters.

    Integers that never leave share an entry with their neighbours, a bit each, so a run of ids is quick to commit.
    """

    space: Space
    is_bitmap: bool
    # Where changes are the totals of a sender's step: the position of their words.
    sent_at: int | None

    def addresses(self, values: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        """Of these (group, value), each once."""
        if self.is_bitmap:
            values = [(key, None if value is None else value >> WORD_SHIFT) for key, value in values]
        return list(dict.fromkeys(values))


# The entries that were changed by key, and in the same order their old rows, or None if new.
Changed = tuple[dict[Any, list[Any]], list[Any]]


class Loops(NamedTuple):
    """Generated. `fused` does the work of the other two with no list between them, so nothing can be prefetched."""

    feed: Callable[[list[Any]], list[KeyedChange]]
    update: Callable[[list[KeyedChange]], Changed]
    fused: Callable[[list[Any]], Changed] | None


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

    def add(self, unfed: list[Any]) -> Changed:
        """Takes what its feed is given."""
        if self.loops.fused and self.state.store.all_cached:
            return self.loops.fused(unfed)
        return self.loops.update(self.fed(unfed))

    def fed(self, unfed: list[Any]) -> list[KeyedChange]:
        """The feed's changes, with their entries loaded."""
        changes = self.loops.feed(unfed)
        if not self.state.store.all_cached:
            seen = [(one.space, self.seen_addresses(at, changes)) for at, one in self.distinct.items()]
            self.state.store.prefetch([(self.space, map(key_of, changes)), *seen])
        return changes

    def seen_addresses(self, at: int, changes: list[KeyedChange]) -> list[tuple[Any, Any]]:
        if (sent_at := self.distinct[at].sent_at) is not None:
            return [(key, word) for key, row, _ in changes for word, _ in unpack(row[0])[sent_at]]
        return self.distinct[at].addresses([(key, row[at]) for key, row, _ in changes])

    def drop(self, keys: Sequence[Any]) -> None:
        for slot, accumulator in self.accumulators.items():
            for key in keys:
                if (state := self.space.edit[key][slot]) is not None:
                    accumulator.release(key, state)
        for key in keys:
            self.space.delete(key)


class StepTotals:
    """The totals of one step's changes, which a task sends on in their place. It keeps nothing."""

    def __init__(self, totals: Totals, key_width: int) -> None:
        self._totals, self._key_width = totals, key_width

    def of(self, unfed: list[Any]) -> list[Change]:
        """A row is a group's key, and its packed entry. That ends in the words of each `DISTINCT` argument."""
        totals, width, blank = self._totals, self._key_width, self._totals.blank
        entries, _ = totals.add(unfed)
        for key in entries:
            totals.space.delete(key)
        for seen in totals.distinct.values():
            for entry in entries.values():
                entry.append([])
            for (key, word), bits in list(seen.space.edit.items()):
                entries[key][-1].append((word, bits))
                seen.space.delete((key, word))
        changed = [(key, pack(entry)) for key, entry in entries.items() if entry[: len(blank)] != blank]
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
        if self._is_global and not totals.space.read[WHOLE][0]:
            # One row too many is counted, so the group is there from the start and never goes.
            totals.space.edit[WHOLE][0] = 1
            totals.add(feeds[0])
            return [(totals.row(WHOLE, totals.space.read[WHOLE]), 1)]
        return self._changes(*totals.add(feeds[0]))

    def _changes(self, entries: dict[Any, list[Any]], olds: list[Any]) -> list[Change]:
        totals, out = self._totals, list[Change]()
        row, emit = totals.row, out.append
        for (key, entry), old in zip(entries.items(), olds, strict=True):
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
        entries, olds = self._add_with_values(feeds[0]) if self._values else totals.add(feeds[0])
        new = []
        for (key, entry), old in zip(entries.items(), olds, strict=True):
            if not entry[0]:
                entry[:] = totals.blank
            elif old is None:
                new.append(key)
        self._keys.add_keys(new)
        due, read, row = self._keys.take(now_ms, totals.space), totals.space.read, totals.row
        if self._is_final:
            out = [(row(key, entry), 1) for key in due if (entry := read[key])[0]]
        else:
            out = self._changes(entries, olds)
        totals.drop(due)
        for at, deadlines in self._values.items():
            for address in deadlines.take(now_ms):
                totals.distinct[at].space.delete(address)
        return out

    def _add_with_values(self, unfed: list[Any]) -> Changed:
        """Each `DISTINCT` value that is new gets its deadline."""
        totals = self._totals
        changes = totals.fed(unfed)
        for at, deadlines in self._values.items():
            read = totals.distinct[at].space.read
            for address in totals.seen_addresses(at, changes):
                if not any(read[address]):
                    deadlines.add(address, deadlines.time_of(address[0]))
        return totals.loops.update(changes)
