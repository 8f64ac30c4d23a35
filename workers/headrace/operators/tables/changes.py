"""Turns a database's changes into a table's upserts and deletes, whatever order its partitions are read in.

A row's last field says what it is. On the way in, that is False for an upsert and True for a tombstone, the version
alone for a create or an update that has all its values, or else `[op, version]` or `[op, version, positions of the
values that were not sent, the key that the row had or will have]`. `op` is Debezium's, and the version is the change's
place in the database's log, or None. A create whose transaction saw a later commit ends in that commit's place. On the
way out the field is null for a deletion, and anything else for an upsert.

One task sees all keys, since a truncate concerns them all, and a change of key may take a large value along.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from math import inf
from operator import itemgetter
from typing import Any, Final

from msgspec import Struct, ValidationError, msgpack

from headrace.errors import RowError
from headrace.operators.contracts import Context, Window
from headrace.plan.catalog import BoundWindow, Catalog, Entry
from headrace.plan.expressions import Column, Constant, Expr, Type
from headrace.rows import CURRENT, WHOLE, Event, Key, Row
from headrace.state.packed import PackedSpace
from headrace.state.packing import ODD_VALUE, pack, pack_usual, pack_usual_into, unpack, unpacked
from headrace.state.store import Space

NAME: Final = "debezium changes"

# A primary key's history has the versions of its last change and last snapshot, its fate, and whether its last record
# was a delete, whose tombstone adds nothing. It outlives the row, so that an old change can't bring that back. Then
# come the row's values that may be large, packed since they are seldom read, or None; and in their place, while
# some are still to come, its content. After a delete comes the version of the change before that.
CHANGED, SNAPSHOT, FATE, TOMBSTONE_DUE, LARGE, INCOMPLETE, BEFORE_DELETE = range(7)
# A BURIED row was deleted by a tombstone alone, which has no version and so may be an old one.
LIVE, DELETED, BURIED = range(3)
NEVER: Final = -1
# A content is the values, the positions of those that are still to come, and the name of the move that brings them.
# Until it has them all, the row is not in the table.
VALUES, HOLES, AWAITED = range(3)
# A move is a change of primary key, named by its version and the old key. Its delete and its create lie in different
# partitions, and the first to come leaves one of these: [SENT, the old content], [WAITING, the new key], or
# [WHOLE_ALREADY] for a create that had all its values.
SENT, WAITING, WHOLE_ALREADY = range(3)

# A database sends a value of these types with every change.
_FIXED_SIZE: Final = (Type.INT, Type.LONG, Type.FLOAT, Type.DOUBLE, Type.BOOL, Type.DATE, Type.TIMESTAMP)
_LOADED_TOGETHER: Final = 1000

# A row's values, and whether to delete it.
Write = tuple[Sequence[Any], bool]


class _Versions(Struct, array_like=True, gc=False):
    """The start of a packed history, unless a version is too large for msgpack."""

    changed: int
    snapshot: int


_read_versions: Final = msgpack.Decoder(_Versions).decode


class Changes(Window):
    def __init__(self, context: Context, primary_key: Sequence[int], large: Sequence[int], width: int) -> None:
        self._reject, self._prefetch = context.reject, context.prefetch
        self._primary_key, self._large, self._width = primary_key, large, width
        self._name_of, self._large_of = itemgetter(*primary_key), _tuple_getter(large)
        self._histories = PackedSpace(context.space("histories", lambda: [NEVER, NEVER, DELETED, False, None, None]))
        self._moves = context.space("moves", list)
        # Its one entry holds the version of the last truncate. Every change is compared with that, so a copy is kept.
        self._truncates = context.space("truncates", lambda: [NEVER])
        self._edit, self._edit_held = self._histories.edit, self._histories.held.edit
        self._truncated: int = self._truncates.read[WHOLE][0]

    def wanted(self, rows: Sequence[Row]) -> Iterable[tuple[Space, Iterable[Hashable]]]:
        return [(self._histories.held, map(self._name_of, rows))]

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Iterable[Iterable[Event]]:
        events: list[Event] = []
        for row in rows:
            try:
                for values, is_deleted in self._apply(row[:-2], row[-2]):
                    events.append((CURRENT, (*values, None if is_deleted else True, row[-1])))
            except RowError as error:
                self._reject(key, row, error)
        return (events,) if events else ()

    def pass_one(self, key: Key, row: Row) -> Row | None:
        """The usual change: it is new, and has all its values."""
        if type(version := row[self._width]) is not int:
            return self._pass_other(row, version) if type(version) is list else None
        if type(held := self._edit_held[name := self._name_of(row)]) is not bytearray:
            return self._pass_unpacked(name, held, row, version)
        try:
            last = _read_versions(held)
            if version <= last.changed or version < self._truncated:
                return None
            pack_usual_into((version, last.snapshot, LIVE, False, pack_usual(self._large_of(row)), None), held)
        except ValidationError:
            return self._pass_unpacked(name, unpack(held), row, version)
        except ODD_VALUE:
            return self._pass_unpacked(name, (last.changed, last.snapshot), row, version)
        return row

    def _pass_unpacked(self, name: Any, history: Sequence[Any], row: Row, version: int) -> Row | None:
        if version <= history[CHANGED] or version < self._truncated:
            return None
        self._histories.put_packed(name, (version, history[SNAPSHOT], LIVE, False, pack(self._large_of(row)), None))
        return row

    def _pass_other(self, row: Row, change: list[Any]) -> Row | None:
        """A snapshot's row, or a delete that is no part of a move."""
        op, version = change[:2]
        if op not in "rd" or version is None or any(change[2:]) or version < self._truncated:
            return None
        changed, snapshot = unpacked(self._edit_held[name := self._name_of(row)])[:FATE]
        if version <= changed or version <= snapshot:
            return None
        if op == "d":
            self._histories.put_packed(name, (version, snapshot, DELETED, True, None, None, changed))
            return (*row[:-2], None, row[-1])
        self._histories.put_packed(name, (changed, version, LIVE, False, pack(self._large_of(row)), None))
        return row

    def _apply(self, values: Row, change: Any) -> Iterable[Write]:
        if change.__class__ is bool:
            change = ("tombstone" if change else "c", None)
        elif change.__class__ is int:
            change = ("u", change)
        op, version = change[0], change[1]
        if op == "t":
            return self._truncate(version)
        name = self._name_of(values)
        history = self._edit[name]
        changed, snapshot = history[CHANGED], history[SNAPSHOT]
        if op == "tombstone":
            if history[TOMBSTONE_DUE] or history[FATE] != LIVE:
                return ()
            history[FATE] = BURIED
            return ((values, True),)
        holes, other_key, *commits = change[2:] or ((), None)
        if version is not None:
            # A transaction that was open during a snapshot has changes from before it, so those are not compared.
            is_old = version <= snapshot or version < changed if op == "r" else version <= changed
            is_old &= not (commits and _waited_for_delete(history, version, commits[0]))
            if is_old or version < self._truncated:
                return self._repeat(history, op, version, (values, holes, None))
            changed, snapshot = (changed, version) if op == "r" else (max(version, changed), snapshot)
        old = self._content(history)
        if op == "d":
            history[:] = changed, snapshot, DELETED, True, None, None, history[CHANGED]
            move = (changed, *(values[position] for position in self._primary_key))
            return chain([(values, True)], self._send(move, old) if other_key else ())
        content: Any = (values, holes, None)
        moved_at = changed if version is None else version
        if other_key and not holes:
            self._need_nothing((moved_at, *other_key))
        if holes:
            self._check_large(holes)
            content = (values, holes, (moved_at, *other_key)) if other_key else _merged(content, old)
            content = self._completed(name, content)
        history[:] = changed, snapshot, LIVE, False, *self._stored(content)
        return () if content[HOLES] else ((content[VALUES], False),)

    def _repeat(self, history: list[Any], op: str, version: int, content: Any) -> Iterable[Write]:
        """A change that was sent again. If it is the last of a buried row, the tombstone was sent again too."""
        if history[FATE] == DELETED:
            return ()
        history[TOMBSTONE_DUE] = op == "d"
        if history[FATE] == LIVE or op == "d" or version != max(history[CHANGED], history[SNAPSHOT]):
            return ()
        history[FATE] = LIVE
        return () if history[INCOMPLETE] else ((_merged(content, self._content(history))[VALUES], False),)

    def _content(self, history: Sequence[Any]) -> Any:
        """None for a row that is not known. Of a complete one, only the values that may be large are there."""
        if history[LARGE] is None:
            return history[INCOMPLETE]
        return self._row_with(self._large, unpack(history[LARGE])), (), None

    def _stored(self, content: Any) -> tuple[Any, Any]:
        return (None, content) if content[HOLES] else (pack(self._large_of(content[VALUES])), None)

    def _row_with(self, positions: Sequence[int], values: Sequence[Any]) -> Row:
        return tuple(map(dict(zip(positions, values, strict=True)).get, range(self._width)))

    def _check_large(self, holes: Sequence[int]) -> None:
        if small := sorted(set(holes).difference(self._large)):
            message = f"column {small[0] + 1} was not sent, as if it were large, and its type has a fixed size"
            raise RowError(f"{message}: declare it as the database does, or set REPLICA IDENTITY FULL")

    def _completed(self, name: Any, content: Any) -> Any:
        """Fills holes from the moves that have come, and waits for the first that has not."""
        while content[HOLES]:
            move = self._moves.edit[awaited := tuple(content[AWAITED])]
            if not move or move[0] != SENT:
                move[:] = WAITING, name
                break
            sent = move[1]
            self._moves.delete(awaited)
            content = _merged(content, sent)
        return content

    def _need_nothing(self, move: Any) -> None:
        if entry := self._moves.edit[move]:
            self._moves.delete(move)
        else:
            entry.append(WHOLE_ALREADY)

    def _send(self, move: Any, content: Any) -> Iterator[Write]:
        if (entry := self._moves.edit[move]) == [WHOLE_ALREADY]:
            self._moves.delete(move)
            return
        waiting, entry[:] = [*entry], (SENT, content)
        if waiting and waiting[0] == WAITING:
            name = tuple(waiting[1]) if len(self._primary_key) > 1 else waiting[1]
            if (heir := self._edit[name])[INCOMPLETE]:
                content = self._completed(name, heir[INCOMPLETE])
                heir[LARGE:] = self._stored(content)
                if heir[FATE] == LIVE and not content[HOLES]:
                    yield content[VALUES], False

    def _truncate(self, version: int | None) -> Iterator[Write]:
        """It lies in one partition, so later changes in the others may have come already, and earlier ones not yet."""
        if version is not None:
            if version <= self._truncated:
                return
            self._truncates.edit[WHOLE][0] = self._truncated = version
        end = inf if version is None else version
        for move in [move for move in self._moves.addresses() if move[0] < end]:
            self._moves.delete(move)
        # Sorted, since their order in the store depends on what is cached.
        names = sorted(self._histories.addresses())
        for start in range(0, len(names), _LOADED_TOGETHER):
            self._prefetch([(self._histories.held, some := names[start : start + _LOADED_TOGETHER])])
            for name in some:
                changed, snapshot, fate = self._histories.read[name][:TOMBSTONE_DUE]
                if max(changed, snapshot) < end:
                    self._histories.delete(name)
                    if fate == LIVE:
                        yield self._row_with(self._primary_key, name if len(self._primary_key) > 1 else [name]), True


def _waited_for_delete(history: Sequence[Any], version: int, previous_commit: int) -> bool:
    """PostgreSQL logs an insert before it checks the key, so one can lie before the delete that made room for it."""
    return len(history) > BEFORE_DELETE and bool(history[BEFORE_DELETE] < version < history[CHANGED] < previous_commit)


def _tuple_getter(positions: Sequence[int]) -> Callable[[Row], Sequence[Any]]:
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _merged(new: Any, old: Any) -> Any:
    """The new content, with the old one's values in its holes."""
    if old is None:
        cure = "take a new snapshot of the table, or set REPLICA IDENTITY FULL"
        raise RowError(f"a large value was not sent, and the row that had it is not known: {cure}")
    values = tuple(old[VALUES][i] if i in new[HOLES] else value for i, value in enumerate(new[VALUES]))
    return values, [position for position in new[HOLES] if position in old[HOLES]], old[AWAITED]


def _bind(arguments: Sequence[Expr]) -> BoundWindow:
    key_width, *rest = arguments
    assert isinstance(key_width, Constant)
    columns = [column for column in rest if isinstance(column, Column)]
    primary_key = [column.index for column in columns[: key_width.value]]
    large = [column.index for column in columns[key_width.value :] if column.type not in _FIXED_SIZE]
    build = partial(Changes, primary_key=primary_key, large=large, width=len(columns))
    return BoundWindow(build, "on a change that is new", "never")


def register(catalog: Catalog) -> None:
    """The checker calls it for a table that Debezium feeds."""
    catalog.own_buffers[NAME] = Entry(NAME, f"{NAME}(key width, key..., other columns...)", __doc__ or "", _bind)
