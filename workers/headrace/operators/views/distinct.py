"""The values that a group's `DISTINCT` aggregates have met."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import or_
from typing import Any, Final

from headrace.state.store import Space

# A word of a bitmap stands for 64 values.
WORD_SHIFT: Final = 6

# What one step has brought a group: (word, its bits under each filter).
Words = Iterable[tuple[int, list[int]]]


def united(some: Words, others: Words) -> Words:
    words = dict(some)
    for word, bits in others:
        words[word] = list(map(or_, words[word], bits)) if word in words else bits
    return words.items()


@dataclass(frozen=True)
class Seen:
    """Of one argument. An entry has a count for each of its aggregates' filters.

    Integers that never leave share an entry with their neighbours, a bit each, so a run of ids is quick to commit.
    """

    space: Space
    is_bitmap: bool
    # Generated, for bitmaps that are only counted: takes (key, entry, words) for each group, after the step's rows.
    # Without it, each row's value is looked up by itself.
    fold: Callable[[Iterable[tuple[Any, list[Any], Words]]], None] | None

    def addresses(self, values: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        """Of these (group, value), each once."""
        if self.is_bitmap:
            values = [(key, None if value is None else value >> WORD_SHIFT) for key, value in values]
        return list(dict.fromkeys(values))
