"""The stored aggregates of one query. Generated code steps them; this makes and drops them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.operators.contracts import Aggregator, Context, Operator
from headrace.operators.expiry import Expiry
from headrace.operators.structures import Map, Pages
from headrace.operators.structures.map import INLINE, INLINE_ITEMS, SPILL
from headrace.rows import Key
from headrace.state.store import Revised, Space

# A group is [its number of rows, the aggregators' states..., and with a time-to-live its ticket].
Group = list[Any]
State = list[Any]

# For `Groups`, a key's entry is the root of a Map from group name to group, then the tail, which is a list for an
# inlined window, and then with a time-to-live the root of its Expiry.
TAIL, EXPIRY = 2, 3


@dataclass(frozen=True)
class GroupLayout:
    # A new group, but for the places that `aggregators` fill.
    blank: Sequence[Any]
    aggregators: Mapping[int, Aggregator]
    # The places of `count(x)`, which release 0.1.0 did not have: it read the number of rows.
    counts: Sequence[int] = ()
    # The groups that release 0.1.0 stored are to be computed again from the rows that they cover.
    rebuilds: bool = False

    @property
    def is_revised(self) -> bool:
        """Whether an entry of release 0.1.0 is marked as it loads, and must go through `migrate` before it is used."""
        return bool(self.counts or self.rebuilds)

    @property
    def outlives_rows(self) -> bool:
        return any(aggregator.outlives_rows for aggregator in self.aggregators.values())


class _Aggregates(Operator):
    def __init__(self, layout: GroupLayout, blank: Sequence[Any]) -> None:
        self._layout = layout
        self._blank = list(blank)
        self._aggregators = tuple(layout.aggregators.items())

    def _revised(self, empty: Callable[[], Any], mark: Callable[[Any], Any]) -> Callable[[], Any]:
        return Revised(empty, [mark]) if self._layout.is_revised else empty

    def _migrate_group(self, key: Key, group: Group) -> None:
        for place in self._layout.counts:
            group.insert(place, group[0])
        if self._layout.rebuilds:
            lasting = {place: group[place] for place, aggregator in self._aggregators if aggregator.outlives_rows}
            self.release(key, group)
            group[: len(self._blank)] = [lasting.get(place, part) for place, part in enumerate(self.new_group())]

    def new_group(self) -> Group:
        group = self._blank[:]
        for place, aggregator in self._aggregators:
            group[place] = aggregator.empty()
        return group

    def release(self, key: Key, group: Group) -> None:
        for place, aggregator in self._aggregators:
            aggregator.release(key, group[place])


class OneGroup(_Aggregates):
    """Where a key has only one group, that is its entry, and the tail follows in the same list."""

    def __init__(self, context: Context, layout: GroupLayout) -> None:
        super().__init__(layout, layout.blank)
        empty = self.new_group if self._aggregators else self._blank.copy
        self.space = context.space("group", self._revised(empty, lambda group: [None, *group]))

    def migrate(self, key: Key, group: Group) -> None:
        if group[0] is None:
            del group[0]
            self._migrate_group(key, group)

    def reset(self, key: Key, group: Group) -> None:
        if self._aggregators:
            self.release(key, group)
        group[: len(self._blank)] = self.new_group() if self._aggregators else self._blank

    def purge(self, key: Key) -> None:
        if self._aggregators:
            self.migrate(key, group := self.space.edit[key])
            self.release(key, group)
        self.space.delete(key)


class Groups(_Aggregates):
    def __init__(self, context: Context, layout: GroupLayout, ttl_ms: int | None) -> None:
        super().__init__(layout, layout.blank if ttl_ms is None else [*layout.blank, None])
        pages = Pages(context.space)
        self._map = Map(pages)
        self._expiry = None if ttl_ms is None else Expiry(pages, ttl_ms, context.schedule)
        self.space = context.space("groups", self._revised(self.new_state, lambda state: [*state, None]))

    def migrate(self, key: Key, state: State) -> None:
        if state[-1] is None:
            state.pop()
            for name in [name for name, _ in self._map.items(key, state)]:
                self._migrate_group(key, self._map.edit(key, state, name))
            if self._layout.rebuilds and not self._layout.outlives_rows:
                self._map.clear(key, state)

    def new_state(self) -> State:
        return [{}, None, [], Expiry.new()] if self._expiry else [{}, None, []]

    def find(self, key: Key, state: State, name: Any) -> Group:
        """The group to change, for a name that is not among the inline ones."""
        group: Group
        if state[SPILL] is None and len(state[INLINE]) < INLINE_ITEMS:
            group = state[INLINE][name] = self.new_group()
        else:
            group = self._map.edit(key, state, name) or self._map.put(key, state, name, self.new_group())
        return group

    def wanted(self, key: Key, names: Iterable[Any]) -> tuple[Space, list[Any]]:
        return self._map.wanted(key, self.space.read[key], names)

    def items(self, key: Key, state: State) -> Iterable[tuple[Any, Group]]:
        return self._map.items(key, state)

    def touch(self, key: Key, state: State, name: Any, group: Group, now: int) -> None:
        assert self._expiry
        group[-1] = self._expiry.touch(key, state[EXPIRY], name, group[-1], now)

    def drop(self, key: Key, state: State, name: Any) -> None:
        self.release(key, group := self._map.remove(key, state, name))
        if self._expiry:
            self._expiry.forget(key, state[EXPIRY], group[-1])

    def reset(self, key: Key, state: State) -> None:
        for _, group in self._map.items(key, state) if self._aggregators else ():
            self.release(key, group)
        self._map.clear(key, state)
        if self._expiry:
            self._expiry.clear(key, state[EXPIRY])

    def tick(self, key: Key, now: int) -> Iterable[Any]:
        assert self._expiry
        self.migrate(key, state := self.space.edit[key])
        for name in self._expiry.due(key, state[EXPIRY], now):
            self.drop(key, state, name)
        return ()

    def purge(self, key: Key) -> None:
        self.migrate(key, state := self.space.edit[key])
        self.reset(key, state)
        state[TAIL].clear()
