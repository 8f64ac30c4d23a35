"""Where a change stands among PostgreSQL's transactions, or in MySQL's binlog."""

from contextlib import suppress
from typing import Annotated, Final, Literal

import msgspec

from headrace.formats.debezium.envelopes import Envelopes
from headrace.formats.records import BadRecord

# How many databases one partition keeps track of. This bounds the checkpoint.
MOST_DATABASES: Final = 100
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Place(msgspec.Struct, gc=False):
    connector: Literal["postgresql"]
    name: Annotated[str, msgspec.Meta(max_length=250)]
    db: Annotated[str, msgspec.Meta(max_length=250)]
    lsn: _Count
    txId: _Count
    # When the transaction committed.
    ts_ms: _Count
    # The place of the commit before it, or null, and `lsn`, as a JSON array of texts.
    sequence: Annotated[str, msgspec.Meta(pattern=r'\A\[(null|"[0-9]{1,18}"),')]

    @property
    def database(self) -> tuple[str, str]:
        return self.name, self.db

    def previous_commit(self) -> int:
        return 0 if self.sequence[1] == "n" else int(self.sequence[2:].partition('"')[0])


class _Change(msgspec.Struct, gc=False):
    # A snapshot's rows have no place of their own.
    op: Literal["c", "u", "d", "t"]
    source: Place


_decode = msgspec.json.Decoder(_Change).decode


def place_of(value: bytes | None, envelopes: Envelopes) -> Place | None:
    if not value:
        return None
    try:
        return _decode(value).source
    except (msgspec.MsgspecError, ValueError, RecursionError):
        with suppress(msgspec.MsgspecError, BadRecord):
            return msgspec.convert(envelopes.read(value, "after")[0], _Change).source
    return None


class BinlogPlace(msgspec.Struct, gc=False):
    name: Annotated[str, msgspec.Meta(max_length=250)]
    db: Annotated[str, msgspec.Meta(max_length=250)]
    file: Annotated[str, msgspec.Meta(pattern=r"\.[0-9]{1,18}\Z")]
    pos: _Count
    ts_ms: _Count
    snapshot: str | bool | None = None

    def position(self) -> tuple[int, int]:
        return int(self.file.rpartition(".")[2]), self.pos


def binlog_place_of(value: bytes | None, envelopes: Envelopes) -> BinlogPlace | None:
    if value:
        with suppress(msgspec.MsgspecError, BadRecord):
            place = msgspec.convert(envelopes.read(value, "after")[0], _BinlogChange).source
            return None if place.snapshot == "incremental" else place
    return None


class _BinlogChange(msgspec.Struct, gc=False):
    source: BinlogPlace
