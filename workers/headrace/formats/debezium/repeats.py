"""Tells which of one partition's PostgreSQL changes a restarted connector has sent again.

Transactions come in the order of their commits, and the changes of each in the order of the log. So a change is a
repeat if it lies before the newest. Where the signs of that disagree, as after a restore, it counts as new.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, Final

import msgspec

from headrace.formats.debezium.envelopes import Envelopes
from headrace.formats.debezium.places import MOST_DATABASES, Place, place_of
from headrace.formats.records import REPLAYED_HEADER, BadRecord, Record, headers_of

# The rows that share a place in the log fit in one of the database's pages.
_MOST_TWINS: Final = 2000


class _Mark(msgspec.Struct, array_like=True):
    """How far one database's changes have come."""

    newest: Place
    highest_lsn: int
    latest_ms: int
    # The digests of the changes at the newest's place. `COPY` logs many rows at one.
    twins: list[bytes]

    def covers(self, source: Place) -> bool:
        """For a change of another transaction than the newest."""
        is_older = source.lsn <= self.highest_lsn and source.ts_ms <= self.latest_ms
        return is_older and source.previous_commit() < self.newest.previous_commit()


def _may_be_change(item: Any) -> bool:
    """A dead letter counts too, or its repeat would be a second one."""
    return isinstance(item, tuple) or (isinstance(item, BadRecord) and item.cause != "too-large")


class Repeats:
    def __init__(self, envelopes: Envelopes, bits: bytes) -> None:
        self._envelopes = envelopes
        marks = msgspec.msgpack.decode(bits, type=list[_Mark]) if bits else []
        self._marks = {mark.newest.database: mark for mark in marks}
        # Each database's newest record, until its digest is needed.
        self._undigested: dict[tuple[str, str], Record] = {}

    @property
    def bits(self) -> bytes:
        for database in list(self._undigested):
            self._twins(database)
        return msgspec.msgpack.encode(list(self._marks.values())) if self._marks else b""

    def refused(self, records: Sequence[Record], items: Sequence[Any]) -> dict[int, BadRecord | None]:
        return {
            place: None
            for place, (record, item) in enumerate(zip(records, items, strict=True))
            if _may_be_change(item) and self._is_repeat(record) and REPLAYED_HEADER not in dict(headers_of(record))
        }

    def _is_repeat(self, record: Record) -> bool:
        if (source := place_of(record.value(), self._envelopes)) is None:
            return False
        if (mark := self._marks.get(database := source.database)) is None:
            if len(self._marks) >= MOST_DATABASES:
                return False
            mark = self._marks[database] = _Mark(source, 0, 0, [])
        elif source.txId != mark.newest.txId or source.ts_ms != mark.newest.ts_ms:
            if mark.covers(source):
                return True
        elif source.lsn == mark.newest.lsn:
            return self._is_twin(database, record)
        elif source.lsn < mark.newest.lsn:
            return True
        mark.newest, mark.twins, self._undigested[database] = source, [], record
        mark.highest_lsn, mark.latest_ms = max(mark.highest_lsn, source.lsn), max(mark.latest_ms, source.ts_ms)
        return False

    def _is_twin(self, database: tuple[str, str], record: Record) -> bool:
        twins, digest = self._twins(database), self._digest(record)
        if digest in twins:
            # A table with no key may hold the same row twice.
            return record.key() is not None
        if len(twins) < _MOST_TWINS:
            twins.append(digest)
        return False

    def _twins(self, database: tuple[str, str]) -> list[bytes]:
        if (newest := self._undigested.pop(database, None)) is not None:
            self._marks[database].twins.append(self._digest(newest))
        return self._marks[database].twins

    def _digest(self, record: Record) -> bytes:
        """Not of the whole value, which says when it was sent."""
        try:
            change = self._envelopes.change(record.value())
            content = repr((record.key(), change.op, change.row)).encode()
        except (BadRecord, ValueError, RecursionError):
            content = record.value()
        return blake2b(content, digest_size=8).digest()
