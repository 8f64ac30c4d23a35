"""What generated code does to a whole chunk: cut it by key, collapse it, order it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from headrace.engine.rows import Key, Row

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


def arranger(
    order_by: Sequence[tuple[int, bool]], offset: int, limit: int | None, row_of: Callable[[Any], Row]
) -> Callable[[list[Any]], list[Any]]:
    """`order by` with nulls last either way, then `offset` and `limit`."""

    def by_field(items: list[Any], index: int, descending: bool) -> list[Any]:
        present = [item for item in items if row_of(item)[index] is not None]
        present.sort(key=lambda item: row_of(item)[index], reverse=descending)
        return present + [item for item in items if row_of(item)[index] is None]

    def arrange(items: list[Any]) -> list[Any]:
        for index, descending in reversed(order_by):
            items = by_field(items, index, descending)
        return items[offset : None if limit is None else offset + limit]

    return arrange
