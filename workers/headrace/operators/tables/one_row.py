"""A stored table that is kept apart by its primary key, so that each key has one row at most."""

from collections.abc import Sequence
from typing import Any, Final

from headrace.operators.contracts import Context
from headrace.operators.structures.map import INLINE, SPILL
from headrace.operators.tables.stored import EXPIRY, INDEXES, NEXT_NUMBER, StoredTable
from headrace.plan.model import Table
from headrace.rows import Key, Row
from headrace.state.packed import PackedSpace
from headrace.state.packing import ODD_VALUE, pack, pack_usual_into, unpack
from headrace.state.store import Store

# One in so many look-ups of a packed row unpacks it for good, so a row that is mostly read soon is.
_READS_AN_UNPACKING: Final = 8
_NO_INDEXES: Final[dict[str, Any]] = {}


class OneRowTable(StoredTable):
    """An upsert leaves its key's entry packed. What is stored is the same as for any table."""

    def __init__(self, table: Table, context: Context, store: Store, builds_indexes: bool = True) -> None:
        super().__init__(table, context, store, builds_indexes)
        self._packed = packed = PackedSpace(self.space)
        self._read, self._edit = packed.read, packed.edit
        self._read_held, self._edit_held = self.space.read, self.space.edit
        [[self._column]] = table.unique
        self._packed_reads = 0

    def get(self, key: Key, name: Any) -> Sequence[Row]:
        if type(root := self._read_held[key]) is bytearray:
            self._packed_reads += 1
            root = unpack(root) if self._packed_reads % _READS_AN_UNPACKING else self._read[key]
        row = self._rows.get(key, root, name)
        return () if row is None else (row,)

    def put(self, key: Key, row: Row, now: int) -> None:
        # These need the old row, or refuse the new one.
        if (name := row[self._column]) is None or self.watchers or self.memos:
            super().put(key, row, now)
            return
        # The row has no ticket, and the number 0.
        root, new = self._edit_held[key], ({name: (*row[: self._width], None, 0)}, None, 1, _NO_INDEXES, None)
        if type(root) is bytearray:
            try:
                pack_usual_into(new, root)
            except ODD_VALUE:
                root[:] = pack(new)
        elif root[NEXT_NUMBER] == len(root[INLINE]) <= 1 and not (root[SPILL] or root[INDEXES] or root[EXPIRY]):
            self._packed.put_packed(key, new)
        else:
            super().put(key, row, now)
