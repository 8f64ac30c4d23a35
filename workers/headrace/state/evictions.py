"""Remembers which addresses have left the cache, so that a new key needs no look-up in Redis."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import compress, repeat
from operator import mod, setitem
from typing import Final

_FEWEST_CELLS: Final = 2**22
_BUDGET_BYTES_A_CELL: Final = 64


class Evictions:
    """A Bloom filter with one hash, for all of a cache's spaces. As it fills, more new keys are looked up after all."""

    def __init__(self, budget_bytes: int) -> None:
        # Odd, or ids that are all multiples of a power of two would share a few cells.
        self._size = max(_FEWEST_CELLS, budget_bytes // _BUDGET_BYTES_A_CELL) | 1

    @cached_property
    def _cells(self) -> bytearray:
        """A byte each, since bits could not be set or tested without a Python loop."""
        return bytearray(self._size)

    def add(self, addresses: Iterable[Hashable]) -> None:
        deque(map(setitem, repeat(self._cells), self._places(addresses), repeat(1)), maxlen=0)

    def may_include(self, address: Hashable) -> int:
        return self._cells[hash(address) % self._size]

    def among(self, addresses: Collection[Hashable]) -> Iterator[Hashable]:
        """At least those that were evicted."""
        return compress(addresses, map(self._cells.__getitem__, self._places(addresses)))

    def _places(self, addresses: Iterable[Hashable]) -> Iterator[int]:
        return map(mod, map(hash, addresses), repeat(self._size))
