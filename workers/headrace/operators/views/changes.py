"""Weighted changes, and the contract of the operators that take them.

Between operators a row holds only scalars, so that it can be hashed: a nested value travels packed. No batch removes a
row before it was added, but a row's replacement may come before its removal.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, repeat
from operator import itemgetter, lt
from typing import Any

from headrace.canonical import canonical
from headrace.operators.structures import Pages
from headrace.operators.timers import TimerQueue
from headrace.plan.views.circuit import UNIT_US, Horizon
from headrace.rows import NEVER
from headrace.state.nan import NAN
from headrace.state.packing import hashable, pack, unpack
from headrace.state.store import Space, Store

# (row, weight)
Change = tuple[Any, int]
# (key, row, weight). The key is the value of its one column, a tuple of several, or WHOLE for none.
KeyedChange = tuple[Any, Any, int]
# By key, in the order in which they came.
Grouped = dict[Any, list[Any]]

key_of = itemgetter(0)

# An operator that has made more changes than this passes them on before it makes others.
PART_ROWS = 2**14
_PREFETCHED = 1000
# A packed -0.0, or the start of a packed NaN.
_has_odd_real = re.compile(rb"\xcb(?:\x80\x00{7}|[\x7f\xff][\xf0-\xff])").search


def freeze(value: Any) -> bytes | None:
    """Equal values give equal bytes, so a zero loses its sign, and every NaN has the same bits."""
    if value is None:
        return None
    return pack(canonical(value, sorts_maps=False)) if _has_odd_real(packed := pack(value)) else packed


def thaw(value: bytes | None) -> Any:
    return None if value is None else unpack(value)


def stored_real(value: float | None) -> float | None:
    """A real that equals itself and has one spelling, as it must to be found in state again."""
    return None if value is None else value + 0.0 if value == value else NAN


def consolidate(changes: Iterable[Change]) -> list[Change]:
    """One change for each row, and none for those that cancel."""
    weights: dict[Any, int] = {}
    for row, weight in changes:
        weights[row] = weights.get(row, 0) + weight
    return [change for change in weights.items() if change[1]]


def consolidate_keyed(changes: list[KeyedChange]) -> list[KeyedChange]:
    if len(changes) < 2:
        return changes
    weights: dict[Any, int] = {}
    for key, row, weight in changes:
        weights[key, row] = weights.get((key, row), 0) + weight
    return [(key, row, weight) for (key, row), weight in weights.items() if weight]


def consolidate_grouped(groups: Grouped) -> Grouped:
    return {key: own for key, changes in groups.items() if (own := consolidate(changes))}


def by_key(changes: Iterable[KeyedChange]) -> dict[Any, list[Change]]:
    groups: dict[Any, list[Change]] = defaultdict(list)
    for key, row, weight in changes:
        groups[key].append((row, weight))
    return groups


@dataclass(frozen=True)
class State:
    """The part of a store that belongs to one operator."""

    store: Store
    name: str

    def part(self, name: str) -> "State":
        return State(self.store, f"{self.name}-{name}")

    def space(self, part: str, empty: Callable[[], Any]) -> Space:
        return self.store.space(f"{self.name}/{part}", empty)

    def pages(self) -> Pages:
        return Pages(self.space)

    def entries(self, space: Space, only: Sequence[Any] | None = None) -> Iterator[tuple[Any, Any]]:
        """(address, entry) for those addresses, or else for all of a slot's, which is slow."""
        addresses = iter(list(space.addresses()) if only is None else only)
        while some := list(islice(addresses, _PREFETCHED)):
            self.store.prefetch([(space, some)])
            yield from ((address, space.read[address]) for address in some)

    def prefetch(self, space: Space, *batches: Iterable[KeyedChange]) -> None:
        if not self.store.all_cached:
            self.store.prefetch([(space, map(key_of, batch)) for batch in batches])


class Deadlines:
    """The addresses whose state can go, in the order of when."""

    def __init__(self, state: State, horizon: Horizon, key_width: int) -> None:
        self.queue = TimerQueue(state.store, state.name)
        self._store = state.store
        self._unit_us, self._lag_us = UNIT_US[horizon.column.type], horizon.lag_us
        self._position = horizon.column.index if key_width > 1 else None
        self._is_in_key = horizon.in_key
        # By due time: the keys that are new in this step.
        self._new: dict[int, list[Any]] = {}

    def due_ms(self, time: int) -> int:
        return (time * self._unit_us + self._lag_us) // 1000 + 1

    def cut(self, now_ms: int) -> int:
        """The least time that is not due."""
        return -((self._lag_us - now_ms * 1000) // self._unit_us)

    def time_of(self, key: Any) -> int:
        time: int = key if self._position is None else key[self._position]
        return time

    def are_due(self, keys: Iterable[Any], now_ms: int) -> bool:
        """False unless the horizon is in the key."""
        return self._is_in_key and all(map(lt, self._times(keys), repeat(self.cut(now_ms))))

    def each_is_due(self, keys: Iterable[Any], now_ms: int) -> list[bool]:
        return list(map(lt, self._times(keys), repeat(self.cut(now_ms))))

    def by_time(self, entries: dict[Any, Any]) -> Iterable[tuple[Any, Any]]:
        """Its items, by the times in their keys."""
        times, items = list(self._times(entries)), list(entries.items())
        return map(items.__getitem__, sorted(range(len(items)), key=times.__getitem__))

    def add(self, address: Any, time: int) -> None:
        self.queue.add(address, self.due_ms(time))

    def add_new_keys(self, space: Space, keys: Iterable[Any], blank: Any) -> None:
        """For a horizon in the key. Call it before the entries are changed."""
        read = space.read
        self.add_keys([key for key in dict.fromkeys(keys) if read[key] == blank])

    def add_keys(self, keys: Iterable[Any]) -> None:
        """They wait for this step's `take`, so that the rows of a window that has just closed are never queued."""
        by_time: dict[int, list[Any]] = defaultdict(list)
        for key in keys:
            by_time[key if self._position is None else key[self._position]].append(key)
        for time, own in by_time.items():
            self._new.setdefault(self.due_ms(time), []).extend(own)

    def take(self, now_ms: int, space: Space | None = None) -> list[Any]:
        """The addresses that are due, with their entries in `space` loaded."""
        new, self._new, due = self._new, {}, []
        for due_ms in sorted(new):
            if due_ms <= now_ms:
                due += self._pop(due_ms) + new[due_ms]
            else:
                self.queue.add_all(new[due_ms], due_ms)
        due = list(dict.fromkeys(due + self._pop(now_ms)))
        if space and due and not self._store.all_cached:
            self._store.prefetch([(space, due)])
        return due

    def _times(self, keys: Iterable[Any]) -> Iterable[int]:
        return keys if self._position is None else map(itemgetter(self._position), keys)

    def _pop(self, until_ms: int) -> list[Any]:
        addresses: list[Any] = self.queue.pop_due(until_ms)
        return [hashable(one) if type(one) is list else one for one in addresses]


class ViewOperator:
    deadlines: Sequence[Deadlines] = ()
    # Whether its output for one part of a step is mostly taken back by the next, as a total is.
    revises_output = True
    # Set by the dataflow: has the readers take some of this step's output now.
    pass_on: Callable[[list[Change]], None]

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        """Take the changes of each feed, then free what the clock has passed. It is also called once at the start.

        A step that comes in parts calls it for each, and for all but the last with a time at which nothing is due.
        """
        raise NotImplementedError

    def spill(self, out: list[Change]) -> None:
        """Empties `out` if it has grown to a part. Call it where one change may have caused many."""
        if len(out) > PART_ROWS:
            part = out.copy()
            out.clear()
            self.pass_on(part)

    @property
    def due_ms(self) -> int:
        """When it next needs a step even if nothing changes."""
        return min([deadlines.queue.due_ms for deadlines in self.deadlines], default=NEVER)


class RemembersRows(ViewOperator):
    """An operator whose state holds its own output, so a view that ends in it need not store its rows again."""

    def rows(self, keys: Sequence[Any] | None) -> list[Change]:
        """All that it has given and not taken back, for those keys or else for all."""
        raise NotImplementedError
