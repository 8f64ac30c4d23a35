"""Aggregators that count each different value."""

from typing import Any

from headrace.functions.objects import address_part
from headrace.functions.registry import Registry
from headrace.operators.contracts import Aggregator, Context
from headrace.operators.structures import Map, Pages
from headrace.plan.expressions import Expr
from headrace.rows import Key

COUNTING = Registry()


@COUNTING.aggregator("distinctCount(x scalar) -> long", grows=True)
class DistinctCount(Aggregator):
    """The exact number of different values, not counting null."""

    def __init__(self, context: Context, argument: Expr) -> None:
        self._counts = Map(Pages(context.space))
        self._counts_repeats = context.removes
        self._last_was_counted = False

    def empty(self) -> Any:
        return Map.new()

    def add(self, key: Key, state: Any, *values: Any) -> Any:
        name = address_part(values[0])
        count = self._counts.get(key, state, name) or 0
        self._last_was_counted = self._counts_repeats or not count
        if self._last_was_counted:
            self._counts.put(key, state, name, count + 1)
        return state

    def undo(self, key: Key, state: Any, before: Any, *values: Any) -> Any:
        return self.remove(key, state, *values) if self._last_was_counted else state

    def remove(self, key: Key, state: Any, *values: Any) -> Any:
        name = address_part(values[0])
        count = self._counts.get(key, state, name) or 0
        if count > 1:
            self._counts.put(key, state, name, count - 1)
        else:
            self._counts.remove(key, state, name)
        return state

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        # Null is counted like any value, for `frequency` and as release 0.1.0 stored it.
        return Map.count(state) - (self._counts.get(key, state, None) is not None)

    def release(self, key: Key, state: Any) -> None:
        self._counts.clear(key, state)


@COUNTING.aggregator("frequency(x scalar) -> long", grows=True)
class Frequency(DistinctCount):
    """How many events have this event's value."""

    def __init__(self, context: Context, argument: Expr) -> None:
        super().__init__(context, argument)
        self._counts_repeats = True

    def value(self, key: Key, state: Any, *values: Any) -> Any:
        return self._counts.get(key, state, address_part(values[0])) or 0
