"""The aggregates that generated code does not write out. Each takes all the changes to one group at once."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import compress, repeat
from math import inf, isfinite
from typing import Any, Final

from headrace.operators.contracts import Aggregator
from headrace.operators.structures import Sorted
from headrace.operators.structures.sorted import COUNT
from headrace.operators.views.arithmetic import Moments, add_reals, interpolate, quantile_position
from headrace.operators.views.changes import Change, freeze, thaw
from headrace.operators.views.tree import LOWER, SIZE, UPPER, Split, Tree
from headrace.plan.views.circuit import Measure
from headrace.state.nan import NAN, ordered, unordered
from headrace.state.packing import unpack

_ODD: Final = (NAN, inf, -inf)


class Accumulator:
    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        """The new state and the aggregate's value. The state is None at first."""
        raise NotImplementedError

    def add_each(self, key: Any, state: Any, values: list[Any]) -> tuple[Any, Any]:
        """As `apply`, for values that each come once."""
        return self.apply(key, state, list(zip(values, repeat(1))))

    def release(self, key: Any, state: Any) -> None:
        """The group is dropped with rows in it: free the state's pages."""


class RealSum(Accumulator):
    """A state is the count, the sum of the finite values, and if there are others, how many are in each of `_ODD`."""

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        count, terms = 0, []
        for value, weight in values:
            count += weight
            if weight in (1, -1):
                terms.append(value * weight)
            else:
                # A product is exact only with a power of two.
                size, signed = abs(weight), value if weight > 0 else -value
                terms += [signed * (1 << bit) for bit in range(size.bit_length()) if size >> bit & 1]
        return self._added(state, count, terms) or self._with_odd(key, state, values)

    def add_each(self, key: Any, state: Any, values: list[Any]) -> tuple[Any, Any]:
        return self._added(state, len(values), values) or super().add_each(key, state, values)

    def _added(self, state: Any, count: int, terms: list[float]) -> tuple[Any, Any] | None:
        """None unless all is finite."""
        if state and len(state) > 2:
            return None
        before, parts = state or (0, ())
        count, parts = before + count, add_reals(parts, terms)
        if not isfinite(total := parts[0] if parts else 0.0):
            return None
        return ([count, parts], total) if count else (None, None)

    def _with_odd(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        counts = state[2:] if state and state[2:] else [0] * len(_ODD)
        for value, weight in values:
            if not isfinite(value):
                counts[_ODD.index(value)] += weight
        zeroed = [(value if isfinite(value) else 0.0, weight) for value, weight in values]
        state, total = self.apply(key, state and state[:2], zeroed)
        return ([*state, *counts], add_reals((), compress(_ODD, counts))[0]) if any(counts) else (state, total)


class Statistic(Accumulator):
    def __init__(self, measure: Measure) -> None:
        self._moments = Moments(measure.function, [argument.type for argument in measure.arguments])

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        state = self._moments.add(state, values)
        return state, self._moments.value(state)


class InOrder(Accumulator):
    """Keeps every value with its count. For an aggregate with an `ORDER BY`, a value is a rank."""

    def __init__(self, tree: Tree, measure: Measure) -> None:
        self._tree = tree
        self._measure = measure

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        root = state or Sorted.new()
        for value, weight in values:
            self._tree.add(key, root, value, weight)
        return (root, self._value(key, root)) if root[COUNT] else (None, None)

    def release(self, key: Any, state: Any) -> None:
        self._tree.clear(key, state)

    def _value(self, key: Any, root: Any) -> Any:
        match self._measure.function:
            case "min":
                return self._tree.first(key, root)[0]
            case "max":
                return self._tree.last(key, root)[0]
            case "first":
                return unpack(self._tree.first(key, root)[0][-1])
        items = self._tree.items(key, root)
        return gather(self._measure, [value for rank, count in items for value in [unpack(rank[-1])] * count])


def gather(measure: Measure, values: list[Any]) -> Any:
    """`string_agg` or `array_agg` of values that are in order."""
    if measure.function == "string_agg":
        return measure.parameter.join(values)
    element = measure.type.element
    if element.kind in ("float", "double"):
        return freeze(list(map(unordered, values)))
    return freeze(list(map(thaw, values)) if element.is_nested or element.kind == "object" else values)


class FirstAdded(Accumulator):
    """`first` where no row is removed, so that one is enough."""

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        least = min([rank for rank, _ in values] + [state] * bool(state))
        return least, unpack(least[-1])


class Quantile(Accumulator):
    def __init__(self, tree: Tree, measure: Measure) -> None:
        self._tree, self._split = tree, Split(tree)
        self._measure = measure
        self._fraction = Fraction(measure.parameter[0])

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        root, measure = state or Split.new(), self._measure
        for value, weight in values:
            self._split.add(key, root, value, weight)
        if not root[SIZE]:
            return None, None
        size, share = quantile_cut(measure, self._fraction, root[SIZE])
        self._split.cut_at(key, root, size)
        low = self._tree.last(key, root[LOWER])[0]
        if measure.function == "quantile_disc":
            return root, low
        high = self._tree.first(key, root[UPPER])[0] if share else low
        return root, interpolate(low, high, share, measure.arguments[0].type, measure.type)

    def release(self, key: Any, state: Any) -> None:
        self._split.clear(key, state)


def quantile_cut(measure: Measure, fraction: Fraction, size: int) -> tuple[int, Fraction]:
    """The parameter is the fraction, and whether it counts from the top."""
    is_continuous, from_top = measure.function == "quantile_cont", measure.parameter[1]
    if from_top and not is_continuous:
        return size + 1 - quantile_position(fraction, size, False)[0], Fraction(0)
    return quantile_position(1 - fraction if from_top else fraction, size, is_continuous)


class Mode(Accumulator):
    """The commonest value, and of those the least. A state is the counts by value, and the values by count."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        tree, (counts, ranked) = self._tree, state or (Sorted.new(), Sorted.new())
        for value, weight in values:
            count = tree.get(key, counts, value, 0)
            tree.add(key, counts, value, weight)
            tree.remove(key, ranked, [-count, value])
            if count + weight:
                tree.put(key, ranked, [-count - weight, value], 1)
        return ([counts, ranked], tree.first(key, ranked)[0][1]) if counts[COUNT] else (None, None)

    def release(self, key: Any, state: Any) -> None:
        for root in state:
            self._tree.clear(key, root)


class Extension(Accumulator):
    """A user's aggregator. `fail` reports an error, after which the group goes on without that value."""

    def __init__(self, aggregator: Aggregator, measure: Measure, fail: Any) -> None:
        self._aggregator = aggregator
        self._frozen = [part.type.is_nested or part.type.kind == "object" for part in measure.arguments]
        self._freezes = measure.type.is_nested or measure.type.kind == "object"
        self._fail = fail

    def apply(self, key: Any, state: Any, values: Sequence[Change]) -> tuple[Any, Any]:
        aggregator, value = self._aggregator, None
        held = state[0] if state else aggregator.empty()
        for row, weight in values:
            parts = zip(row, self._frozen, strict=True)
            arguments = [thaw(part) if frozen else unordered(part) for part, frozen in parts]
            try:
                for _ in range(abs(weight)):
                    held = (aggregator.add if weight > 0 else aggregator.remove)(key, held, *arguments)
            except Exception as error:
                self._fail(error, row, weight)
        try:
            value = aggregator.value(key, held)
        except Exception as error:
            self._fail(error, (), 1)
        return [held], freeze(value) if self._freezes else ordered(value)
