"""An index of spans of numbers, which finds those that reach into a range. A point is a span with no width."""

from collections.abc import Iterator
from itertools import takewhile
from math import frexp, inf, nextafter
from operator import itemgetter
from typing import Any, Final

from headrace.operators.structures.pages import Pages
from headrace.operators.structures.sorted import Root, Sorted
from headrace.rows import Key

# (low, high). Null and NaN satisfy no comparison, so a span or a range that has one matches nothing.
Span = tuple[Any, Any]

_POINT: Final = -2000
_ENDLESS: Final = 1000


class Spans:
    """A span's rank is [level, low, number], and it is narrower than 2 ** level.

    So within a level, only spans that start a little before a range can reach into it, and one wide span slows no
    search among the narrow ones.
    """

    new = staticmethod(Sorted.new)

    def __init__(self, pages: Pages) -> None:
        self._sorted = Sorted(pages)

    def add(self, key: Key, root: Root, span: Span, number: int, value: Any) -> None:
        if _is_real(span):
            self._sorted.put(key, root, [_level(*span), span[0], number], value)

    def remove(self, key: Key, root: Root, span: Span, number: int) -> None:
        if _is_real(span):
            self._sorted.remove(key, root, [_level(*span), span[0], number])

    def clear(self, key: Key, root: Root) -> None:
        self._sorted.clear(key, root)

    def find(self, key: Key, root: Root, wanted: Span) -> list[Any]:
        """In order of number, at least the values whose low is at most `wanted[1]` and high at least `wanted[0]`."""
        if not _is_real(wanted):
            return []
        found: list[tuple[int, Any]] = []
        for level in self._levels(key, root):
            items = self._sorted.items(key, root, [level, _earliest(wanted[0], level)])
            last = [level, wanted[1], inf]
            found += [(rank[2], value) for rank, value in takewhile(lambda item: item[0] < last, items)]  # noqa: B023
        return [value for _, value in sorted(found, key=itemgetter(0))]

    def _levels(self, key: Key, root: Root) -> Iterator[int]:
        level = _POINT - 1
        while first := next(self._sorted.items(key, root, [level + 1]), None):
            yield (level := first[0][0])


def _is_real(span: Span) -> bool:
    return all(end is not None and end == end for end in span)


def _level(low: float, high: float) -> int:
    if high <= low:
        return _POINT
    # Subtraction rounds where one end is a real and the other a large integer.
    width = high - low if type(low) is type(high) else nextafter(high, inf) - nextafter(low, -inf)
    return min(frexp(width)[1] + 1, _ENDLESS) if width < inf else _ENDLESS


def _earliest(least: float, level: int) -> float:
    """No span of the level that starts before this reaches `least`."""
    if level == _POINT:
        return least
    if level == _ENDLESS:
        return -inf
    return least - (1 << max(level, 0)) if isinstance(least, int) else nextafter(least - 2.0**level, -inf)
