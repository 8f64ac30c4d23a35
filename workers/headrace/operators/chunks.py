"""What generated code does to a whole chunk: cut it by key, collapse it, order it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from operator import itemgetter
from typing import Any

from headrace.rows import RESET, Key, Row

Project = Callable[..., Any]


def runs(keyed: Iterable[tuple[Key, Any]]) -> list[tuple[Key, list[Any]]]:
    """Each run of one key, as a partition cuts a chunk."""
    cut: list[tuple[Key, list[Any]]] = []
    for key, item in keyed:
        if cut and cut[-1][0] == key:
            cut[-1][1].append(item)
        else:
            cut.append((key, [item]))
    return cut


def by_key(keyed: Iterable[tuple[Key, Any]]) -> Iterable[tuple[Key, list[Any]]]:
    """All the items of each key."""
    cut: dict[Key, list[Any]] = {}
    for key, item in keyed:
        cut.setdefault(key, []).append(item)
    return cut.items()


# A collapsing selector notes, for each group, the arguments of `project` for its last wanted event, and calls it when
# the chunk ends. Projecting every event would cost the square of the chunk's length for `str:groupConcat`.


def settle(last: dict[Any, Any], name: Any, project: Project) -> None:
    """Project a group's row now, because its aggregates are about to change without giving a new one."""
    if type(noted := last[name]) is tuple:
        last[name] = [project(*noted)]


def settle_all(last: dict[Any, Any], project: Project) -> None:
    for name in last:
        settle(last, name, project)


def collapse(last: dict[Any, Any], project: Project, into: list[Any]) -> None:
    for noted in last.values():
        if (row := project(*noted) if type(noted) is tuple else noted[0]) is not None:
            into.append(row)


@dataclass(frozen=True)
class Arranger:
    """`order by` with nulls last either way, then `offset` and `limit`."""

    order_by: Sequence[tuple[int, bool]]
    offset: int
    limit: int | None

    def rows(self, rows: list[Row]) -> list[Row]:
        end = None if self.limit is None else self.offset + self.limit
        return self._sorted(rows, lambda row: row)[self.offset : end]

    def tagged(self, items: list[Any]) -> list[Any]:
        """For (kind, row, group). Each run of one kind is sorted apart, and a RESET is neither counted nor dropped."""
        kept: list[Any] = []
        places = count(-self.offset)
        limit = len(items) if self.limit is None else self.limit
        for kind, run in groupby(items, itemgetter(0)):
            if kind == RESET:
                kept += run
            else:
                kept += [item for item in self._sorted(list(run), itemgetter(1)) if 0 <= next(places) < limit]
        return kept

    def _sorted(self, items: list[Any], row_of: Callable[[Any], Row]) -> list[Any]:
        for index, descending in reversed(self.order_by):
            items = _by_field(items, row_of, index, descending)
        return items


def _by_field(items: list[Any], row_of: Callable[[Any], Row], index: int, descending: bool) -> list[Any]:
    present = [item for item in items if row_of(item)[index] is not None]
    present.sort(key=lambda item: row_of(item)[index], reverse=descending)
    return present + [item for item in items if row_of(item)[index] is None]
