"""Gathered items, where any row may leave. Each item has a number, and a row's ticket is that of its first item."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace.errors import RowError
from headrace.functions.limits import MAX_GATHERED_VALUES
from headrace.operators.contracts import Context, OrderedAggregator
from headrace.operators.structures import Pages, Sorted
from headrace.rows import Key

# The values of a call's arguments -> what the row adds.
Items = Callable[[tuple[Any, ...]], Sequence[Any]]
# (what is gathered, the values of the call's arguments) -> the result, which must not share the former.
Finish = Callable[[Any, tuple[Any, ...]], Any]


def check_room(count: int) -> None:
    if count > MAX_GATHERED_VALUES:
        raise RowError(f"an aggregate would gather more than {MAX_GATHERED_VALUES:,} values", "use a shorter window")


class SlidingList(OrderedAggregator):
    """Every item, in order of arrival. The state is a dict from number to item."""

    def __init__(self, items: Items, finish: Finish) -> None:
        self._items = items
        self._finish = finish

    def empty(self) -> Any:
        return {}

    def check(self, *values: Any) -> None:
        self._items(values)

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        items, state = self._items(values), self._upgraded(state)
        check_room(len(state) + len(items))
        self.last_ticket = next(reversed(state), -1) + 1
        state.update(enumerate(items, self.last_ticket))
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        state = self._upgraded(state)
        # As text, because NaN equals nothing and true equals 1. The oldest mostly leaves, so this stops at once.
        for text in map(repr, self._items(values)):
            state.pop(next((number for number, item in state.items() if repr(item) == text), None), None)
        return state

    def withdraw(self, key: Key, state: Any, ticket: int, *values: Any) -> Any:
        for number in range(ticket, ticket + len(self._items(values))):
            del state[number]
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._finish(list(self._upgraded(state).values()), values)

    def _upgraded(self, state: Any) -> Any:
        """Release 0.1.0 kept a list."""
        return dict(enumerate(state)) if type(state) is list else state


class SlidingSet(OrderedAggregator):
    """Of the items that have one name the latest, in the place of the first.

    The state is [the next number, {name: its items by number}]. Those are paged, since only the names are limited.
    """

    def __init__(self, context: Context, items: Items, finish: Finish, name: Callable[[Any], str]) -> None:
        self._sorted = Sorted(Pages(context.space))
        self._items = items
        self._finish = finish
        self._name = name

    def empty(self) -> Any:
        return [0, {}]

    def check(self, *values: Any) -> None:
        self._items(values)

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        named = [(self._name(item), item) for item in self._items(values)]
        held = state if type(state) is dict else state[1]
        check_room(len(held) + len({name for name, _ in named if name not in held}))
        state = self._upgraded(key, state)
        self.last_ticket = state[0]
        for name, item in named:
            self._put(key, state, name, item)
        return state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        names, state = list(map(self._name, self._items(values))), self._upgraded(key, state)
        for name in names:
            if name in state[1]:
                self._take(key, state, name, self._sorted.first(key, state[1][name])[0])
        return state

    def withdraw(self, key: Key, state: Any, ticket: int, *values: Any) -> Any:
        for number, item in enumerate(self._items(values), ticket):
            self._take(key, state, self._name(item), number)
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        if type(state) is dict:
            return self._finish([item for _, item in state.values()], values)
        roots = sorted(state[1].values(), key=lambda root: self._sorted.first(key, root)[0])
        return self._finish([self._sorted.last(key, root)[1] for root in roots], values)

    def release(self, key: Key, state: Any) -> None:
        for root in () if type(state) is dict else state[1].values():
            self._sorted.clear(key, root)

    def _put(self, key: Key, state: Any, name: str, item: Any) -> None:
        self._sorted.put(key, state[1].setdefault(name, Sorted.new()), state[0], item)
        state[0] += 1

    def _take(self, key: Key, state: Any, name: str, number: int) -> None:
        self._sorted.remove(key, state[1][name], number)
        if not Sorted.count(state[1][name]):
            del state[1][name]
        if not state[1]:
            state[0] = 0

    def _upgraded(self, key: Key, state: Any) -> Any:
        """Release 0.1.0 kept {name: [how many items have it, the latest]}."""
        if type(state) is not dict:
            return state
        upgraded = self.empty()
        for name, (count, item) in state.items():
            for _ in range(count):
                self._put(key, upgraded, name, item)
        return upgraded
