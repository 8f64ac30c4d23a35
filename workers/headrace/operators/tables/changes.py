"""Turns a database's changes into a table's upserts and deletes, whatever order its partitions are read in.

A row's last field says what it is. On the way in, that is False for an upsert and True for a tombstone, the version
alone for a create or an update that has all its values, or else `[op, version]` or `[op, version, positions of the
values that were not sent, the key that the row had or will have]`. `op` is Debezium's, and the version is the change's
place in the database's log, or None. On the way out it is a bool: whether to delete the row.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from math import inf
from operator import itemgetter
from typing import Any, Final

from headrace.errors import RowError
from headrace.operators.contracts import Context, Window
from headrace.operators.structures import Map, Pages, Root
from headrace.operators.structures.map import INLINE
from headrace.plan.catalog import BoundWindow, Catalog, Entry
from headrace.plan.expressions import Column, Constant, Expr
from headrace.rows import CURRENT, Event, Key, Row

NAME: Final = "debezium changes"

# An entry is the root of a Map from primary key to history, the version of the last truncate, and a Map of moves.
TRUNCATED, MOVES = 2, 3
# A history has the versions of the row's last change and last snapshot, its fate, and whether its last record was a
# delete, whose tombstone adds nothing. Then comes its content, or None. It outlives the row, so that an old change
# can't bring that back.
CHANGED, SNAPSHOT, FATE, TOMBSTONE_DUE, CONTENT = range(5)
# A BURIED row was deleted by a tombstone alone, which has no version and so may be an old one.
LIVE, DELETED, BURIED = range(3)
NEVER: Final = -1
_UNKNOWN: Final = (NEVER, NEVER, DELETED, False, None)
# A content is the values, the positions of those that are still to come, and the name of the move that brings them.
# Until it has them all, the row is not in the table.
VALUES, HOLES, AWAITED = range(3)
# A move is a change of primary key, named by its version and the old key. Its delete and its create lie in different
# partitions, and the first to come leaves one of these: [SENT, the old content] or [WAITING, the new key].
SENT, WAITING = range(2)

# A row's values, and whether to delete it.
Write = tuple[Sequence[Any], bool]


class Changes(Window):
    def __init__(self, context: Context, primary_key: Sequence[int], sees_all_keys: bool) -> None:
        self._reject, self._primary_key, self._sees_all_keys = context.reject, primary_key, sees_all_keys
        self._name_of = itemgetter(*primary_key)
        self._map = Map(Pages(context.space))
        self._edit = context.space("changes", lambda: [{}, None, NEVER, Map.new()]).edit

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Iterable[Iterable[Event]]:
        root = self._edit[key]
        events: list[Event] = []
        for row in rows:
            try:
                for values, is_deleted in self._apply(key, root, row[:-2], row[-2]):
                    events.append((CURRENT, (*values, is_deleted, row[-1])))
            except RowError as error:
                self._reject(key, row, error)
        return (events,) if events else ()

    def pass_one(self, key: Key, row: Row) -> Row | None:
        """The usual change: a create or an update that is new, and has all its values."""
        if (version := row[-2]).__class__ is not int:
            return None
        root, name = self._edit[key], self._name_of(row)
        history = root[INLINE].get(name) or self._map.edit(key, root, name)
        if version < root[TRUNCATED] or (history and version <= history[CHANGED]):
            return None
        values = row[:-2]
        if history:
            history[:] = version, history[SNAPSHOT], LIVE, False, (values, (), None)
        else:
            self._map.put(key, root, name, [version, NEVER, LIVE, False, (values, (), None)])
        return (*values, False, row[-1])

    def _apply(self, key: Key, root: Root, values: Row, change: Any) -> Iterable[Write]:
        if change.__class__ is bool:
            change = ("tombstone" if change else "c", None)
        elif change.__class__ is int:
            change = ("u", change)
        op, version = change[0], change[1]
        if op == "t":
            return self._truncate(key, root, version, len(values))
        name = self._name_of(values)
        old: Any = self._map.get(key, root, name) or _UNKNOWN
        changed, snapshot = old[CHANGED], old[SNAPSHOT]
        if op == "tombstone":
            if old[TOMBSTONE_DUE] or old[FATE] != LIVE:
                return ()
            self._map.put(key, root, name, [changed, snapshot, BURIED, False, old[CONTENT]])
            return ((values, True),)
        if version is not None:
            # A transaction that was open during a snapshot has changes from before it, so those are not compared.
            is_old = version <= snapshot or version < changed if op == "r" else version <= changed
            if is_old or version < root[TRUNCATED]:
                return self._repeat(key, root, name, old, op, version)
            changed, snapshot = (changed, version) if op == "r" else (version, snapshot)
        holes, other_key = change[2:] or ((), None)
        moves = bool(other_key) and self._sees_all_keys
        if op == "d":
            self._map.put(key, root, name, [changed, snapshot, DELETED, True, None])
            move = (changed, *(values[position] for position in self._primary_key))
            return chain([(values, True)], self._send(key, root, move, old[CONTENT]) if moves else ())
        content: Any = (values, holes, None)
        if holes:
            content = (values, holes, (changed, *(other_key or ()))) if moves else _merged(content, old[CONTENT])
            content = self._completed(key, root, name, content)
        self._map.put(key, root, name, [changed, snapshot, LIVE, False, content])
        return () if content[HOLES] else ((content[VALUES], False),)

    def _repeat(self, key: Key, root: Root, name: Any, old: Any, op: str, version: int) -> Iterable[Write]:
        """A change that was sent again. If it is the last of a buried row, the tombstone was sent again too."""
        if old is _UNKNOWN:
            return ()
        revives = old[FATE] == BURIED and version == max(old[CHANGED], old[SNAPSHOT])
        self._map.put(key, root, name, [*old[:FATE], LIVE if revives else old[FATE], op == "d", old[CONTENT]])
        return ((old[CONTENT][VALUES], False),) if revives and not old[CONTENT][HOLES] else ()

    def _completed(self, key: Key, root: Root, name: Any, content: Any) -> Any:
        """Fills holes from the moves that have come, and waits for the first that has not."""
        while content[HOLES]:
            move = self._map.get(key, root[MOVES], awaited := tuple(content[AWAITED]))
            if not move or move[0] == WAITING:
                self._map.put(key, root[MOVES], awaited, (WAITING, name))
                break
            self._map.remove(key, root[MOVES], awaited)
            content = _merged(content, move[1])
        return content

    def _send(self, key: Key, root: Root, move: Any, content: Any) -> Iterator[Write]:
        waiting = self._map.get(key, root[MOVES], move)
        self._map.put(key, root[MOVES], move, (SENT, content))
        if waiting and waiting[0] == WAITING:
            name = tuple(waiting[1]) if len(self._primary_key) > 1 else waiting[1]
            heir: Any = self._map.get(key, root, name) or _UNKNOWN
            if heir[CONTENT] and heir[CONTENT][HOLES]:
                content = self._completed(key, root, name, heir[CONTENT])
                self._map.put(key, root, name, [*heir[:CONTENT], content])
                if heir[FATE] == LIVE and not content[HOLES]:
                    yield content[VALUES], False

    def _truncate(self, key: Key, root: Root, version: int | None, width: int) -> Iterator[Write]:
        """It lies in one partition, so later changes in the others may have come already, and earlier ones not yet."""
        if not self._sees_all_keys:
            raise RowError("the table was truncated, and its source says `map.truncates='false'`: remove that option")
        if version is not None:
            if version <= root[TRUNCATED]:
                return
            root[TRUNCATED] = version
        end = inf if version is None else version
        for move in [move for move, _ in self._map.items(key, root[MOVES]) if move[0] < end]:
            self._map.remove(key, root[MOVES], move)
        for name, fate in [(name, old[FATE]) for name, old in self._map.items(key, root) if max(old[:FATE]) < end]:
            self._map.remove(key, root, name)
            if fate == LIVE:
                parts = dict(zip(self._primary_key, name if len(self._primary_key) > 1 else [name], strict=True))
                yield tuple(map(parts.get, range(width))), True


def _merged(new: Any, old: Any) -> Any:
    """The new content, with the old one's values in its holes."""
    if old is None:
        cure = "take a new snapshot of the table, or set REPLICA IDENTITY FULL"
        raise RowError(f"a large value was not sent, and the row that had it is not known: {cure}")
    values = tuple(old[VALUES][i] if i in new[HOLES] else value for i, value in enumerate(new[VALUES]))
    return values, [position for position in new[HOLES] if position in old[HOLES]], old[AWAITED]


def _bind(arguments: Sequence[Expr]) -> BoundWindow:
    flag, *key = arguments
    takes_truncates = isinstance(flag, Constant) and bool(flag.value)
    primary_key = [column.index for column in key if isinstance(column, Column)]
    build = partial(Changes, primary_key=primary_key, sees_all_keys=takes_truncates)
    # A truncate concerns every key.
    splits = "never" if takes_truncates else "own key"
    return BoundWindow(build, "on a change that is new", splits, key[0])  # type: ignore[arg-type]


def register(catalog: Catalog) -> None:
    """The checker calls it for a table that Debezium feeds."""
    catalog.own_buffers[NAME] = Entry(NAME, f"{NAME}(truncates, key, ...)", __doc__ or "", _bind)
