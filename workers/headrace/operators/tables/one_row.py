"""A stored table that is kept apart by its primary key, so that each key has one row at most."""

from collections.abc import Callable, Sequence
from typing import Any, Final

from headrace.operators.contracts import Context
from headrace.operators.structures import Root
from headrace.operators.structures.map import INLINE, SPILL
from headrace.operators.tables.stored import EXPIRY, INDEXES, NEXT_NUMBER, StoredTable
from headrace.plan.model import Table
from headrace.rows import Key, Row
from headrace.state.packed import PackedSpace
from headrace.state.packing import unpack
from headrace.state.store import Store

# One in so many look-ups of a packed row unpacks it for good, so a row that is mostly read soon is.
_READS_AN_UNPACKING: Final = 8


class OneRowTable(StoredTable):
    """`put` leaves its key's entry packed, and generated code then overwrites that. It is stored as any table is."""

    def __init__(self, table: Table, context: Context, store: Store, builds_indexes: bool = True) -> None:
        super().__init__(table, context, store, builds_indexes)
        self._packed = packed = PackedSpace(self.space)
        self._read, self._edit = packed.read, packed.edit
        self._read_held, self._edit_held = self.space.read, self.space.edit
        [[self._column]] = table.unique
        self._packed_reads = 0
        self._root_of: Callable[[Row], Any] = eval(f"lambda row: {self.root_text('row')}")

    def get(self, key: Key, name: Any) -> Sequence[Row]:
        if type(root := self._read_held[key]) is bytearray:
            self._packed_reads += 1
            root = unpack(root) if self._packed_reads % _READS_AN_UNPACKING else self._read[key]
        row = self._rows.get(key, root, name)
        return () if row is None else (row,)

    def put(self, key: Key, row: Row, now: int) -> None:
        # These need the old row, or refuse the new one.
        if row[self._column] is None or self.watchers or self.memos:
            super().put(key, row, now)
        elif type(root := self._edit_held[key]) is bytearray or _is_plain(root):
            self._packed.put_packed(key, self._root_of(row))
        else:
            super().put(key, row, now)

    def root_text(self, row: str) -> str:
        """For the entry of a key that has this row, which has no ticket and the number 0."""
        fields = "".join(f"{row}[{at}], " for at in range(self._width))
        return f"({{{row}[{self._column}]: ({fields}None, 0)}}, None, 1, {{}}, None)"


def _is_plain(root: Root) -> bool:
    return bool(root[NEXT_NUMBER] == len(root[INLINE]) <= 1) and not (root[SPILL] or root[INDEXES] or root[EXPIRY])
