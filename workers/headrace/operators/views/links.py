"""How changes get from an operator to one of its readers, and where they wait for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from headrace.operators.views import changes as limits


@dataclass(frozen=True)
class Link:
    """A compiled feed."""

    source: int
    apply: Callable[[list[Any]], Any]
    # Drops the changes that cancel, such as the two halves of an update to a column that is not read.
    consolidate: Callable[[Any], Any] | None = None
    # Where the feed makes many rows of one: how many it would make of each change, at most.
    sizes: Callable[[list[Any]], Sequence[int]] | None = None
    # Its operator takes all of a step's changes at once, even if they come in parts.
    waits: bool = False

    def follow(self, changes: list[Any]) -> Any:
        if not changes:
            return changes
        return self.consolidate(self.apply(changes)) if self.consolidate else self.apply(changes)

    def cut(self, changes: list[Any]) -> list[list[Any]]:
        """Runs of the changes, each of which the feed turns into about one part."""
        if not (self.sizes and changes) or sum(sizes := self.sizes(changes)) <= limits.PART_ROWS:
            return [changes]
        runs, start, rows = [], 0, 0
        for end, size in enumerate(sizes, 1):
            rows += size
            if rows >= limits.PART_ROWS or end == len(changes):
                runs.append(changes[start:end])
                start, rows = end, 0
        return runs


class Collector(Protocol):
    """Makes one result of the parts of a step."""

    def add(self, changes: list[Any]) -> None: ...

    def take(self) -> list[Any]: ...


class Pile:
    """A collector that `merge` keeps near the size of its result. A lone part is left as it is."""

    def __init__(self, merge: Callable[[list[Any]], list[Any]] | None) -> None:
        self._merge = merge
        self._changes: list[Any] = []
        self._merged_rows = 0
        self._has_several = False

    def add(self, changes: list[Any]) -> None:
        """The list becomes the pile's own."""
        if not self._changes:
            self._changes = changes
        elif changes:
            self._changes += changes
            self._has_several = True
            # Waiting until it has doubled keeps the cost of merging linear.
            if self._merge and len(self._changes) > 2 * self._merged_rows:
                self._changes = self._merge(self._changes)
                self._merged_rows = len(self._changes)

    def take(self) -> list[Any]:
        changes, self._changes = self._changes, []
        if not self._has_several:
            return changes
        self._has_several, self._merged_rows = False, 0
        return self._merge(changes) if self._merge else changes
