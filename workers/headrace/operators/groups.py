"""The stored aggregates of one query. Generated code steps them; this makes and drops them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from headrace.operators.contracts import Aggregator, Context, Operator
from headrace.operators.expiry import Expiry
from headrace.operators.structures import Map, Pages
from headrace.operators.structures.map import INLINE, INLINE_ITEMS, SPILL
from headrace.rows import Key
from headrace.state.store import Space

# A group is [its number of rows, the aggregators' states..., and with a time-to-live its ticket].
Group = list[Any]
State = list[Any]

# For `Groups`, a key's entry is the root of a Map from group name to group, then the tail, which is a list for an
# inlined window, and then with a time-to-live the root of its Expiry.
TAIL, EXPIRY = 2, 3


class _Aggregates(Operator):
    def __init__(self, blank: Sequence[Any], aggregators: Mapping[int, Aggregator]) -> None:
        """`blank` is a new group, but for the places that `aggregators` fill."""
        self._blank = list(blank)
        self._aggregators = tuple(aggregators.items())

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

    def __init__(self, context: Context, blank: Sequence[Any], aggregators: Mapping[int, Aggregator]) -> None:
        super().__init__(blank, aggregators)
        self.space = context.space("group", self.new_group if aggregators else self._blank.copy)

    def reset(self, key: Key, group: Group) -> None:
        self.release(key, group)
        group[: len(self._blank)] = self.new_group()

    def purge(self, key: Key) -> None:
        if self._aggregators:
            self.release(key, self.space.edit[key])
        self.space.delete(key)


class Groups(_Aggregates):
    def __init__(
        self, context: Context, blank: Sequence[Any], aggregators: Mapping[int, Aggregator], ttl_ms: int | None
    ) -> None:
        super().__init__(blank if ttl_ms is None else [*blank, None], aggregators)
        pages = Pages(context.space)
        self._map = Map(pages)
        self._expiry = None if ttl_ms is None else Expiry(pages, ttl_ms, context.schedule)
        self.space = context.space("groups", self.new_state)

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
        self.release(key, self._map.remove(key, state, name))

    def reset(self, key: Key, state: State) -> None:
        for _, group in self._map.items(key, state) if self._aggregators else ():
            self.release(key, group)
        self._map.clear(key, state)
        if self._expiry:
            self._expiry.clear(key, state[EXPIRY])

    def tick(self, key: Key, now: int) -> Iterable[Any]:
        assert self._expiry
        state = self.space.edit[key]
        for name in self._expiry.due(key, state[EXPIRY], now):
            self.drop(key, state, name)
        return ()

    def purge(self, key: Key) -> None:
        state = self.space.edit[key]
        self.reset(key, state)
        state[TAIL].clear()
