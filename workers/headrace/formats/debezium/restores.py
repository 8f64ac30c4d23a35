"""Notices that a database's log has started again from a lower position, whose changes a table would take for old."""

from collections.abc import Sequence
from typing import Any, Final

import msgspec

from headrace.formats.debezium.envelopes import Envelopes
from headrace.formats.debezium.places import MOST_DATABASES, binlog_place_of, place_of
from headrace.formats.records import BadRecord, Record

# The times of commits are only roughly in their order.
_CLOCK_SLACK_MS: Final = 10_000
_MESSAGE: Final = "the change is newer than others and lies before them in the database's log, as after a restore"
_CURE: Final = "start the topology afresh, on a new topic with a new snapshot"


class _Reach(msgspec.Struct, array_like=True):
    """A place in a database's log, and its time."""

    database: tuple[str, str]
    position: tuple[int, int]
    ts_ms: int


class Restores:
    """For one partition. Only the ends of a batch are read, unless they show a restore."""

    def __init__(self, envelopes: Envelopes, bits: bytes) -> None:
        self._envelopes = envelopes
        places = msgspec.msgpack.decode(bits, type=list[_Reach]) if bits else []
        self._furthest = {place.database: place for place in places}

    @property
    def bits(self) -> bytes:
        return msgspec.msgpack.encode(list(self._furthest.values())) if self._furthest else b""

    def refused(self, records: Sequence[Record], items: Sequence[Any]) -> dict[int, BadRecord | None]:
        def is_change(at: int) -> bool:
            return isinstance(items[at], tuple | list) and records[at].value() is not None

        positions = range(len(records))
        ends = dict.fromkeys(next(filter(is_change, order), None) for order in (positions, reversed(positions)))
        if not any(at is not None and self._is_restored(records[at]) for at in ends):
            return {}
        restored = (at for at in filter(is_change, positions) if self._is_restored(records[at]))
        return {at: BadRecord("bad-time", f"{_MESSAGE}: {_CURE}") for at in restored}

    def _is_restored(self, record: Record) -> bool:
        if (reach := self._reach(record.value())) is None:
            return False
        if furthest := self._furthest.get(reach.database):
            if reach.position < furthest.position:
                return reach.ts_ms > furthest.ts_ms + _CLOCK_SLACK_MS
            # MySQL gives the time of the statement, which may be long before its commit.
            reach.ts_ms = max(reach.ts_ms, furthest.ts_ms)
        if furthest or len(self._furthest) < MOST_DATABASES:
            self._furthest[reach.database] = reach
        return False

    def _reach(self, value: bytes | None) -> _Reach | None:
        if place := place_of(value, self._envelopes):
            commit = place.previous_commit()
            return _Reach(place.database, (commit, 0), place.ts_ms) if commit else None
        if binlog := binlog_place_of(value, self._envelopes):
            return _Reach((binlog.name, binlog.db), binlog.position(), binlog.ts_ms)
        return None
