"""A change record in each of its forms: JSON with Connect's wrapper, bare JSON, and Avro."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, Final, NamedTuple

import msgspec

from headrace.formats.debezium.values import Encoding
from headrace.formats.json.mapper import document
from headrace.formats.options import Options
from headrace.formats.records import BadRecord, is_framed

# Each column with its encoding. None where the record has no schema.
Encodings = tuple[tuple[str, Encoding], ...] | None

# In the encodings of a key that is one value and no record, the name of that value.
ALONE: Final = ""
_OPERATIONS: Final = ("c", "u", "d", "r", "t", "m")
_PLACE_MEMBERS: Final = ("lsn", "txId", "ts_ms", "pos", "row")
_DIGITS: Final = re.compile("0|[1-9][0-9]{0,17}")
_PREVIOUS_COMMIT: Final = re.compile(r'\["([0-9]{1,18})",')


class Change(NamedTuple):
    envelope: dict[str, Any]
    op: str
    # The row after the change or, for a delete, what is known of it before.
    row: dict[str, Any]
    encodings: Encodings


def version_of(envelope: dict[str, Any]) -> int | None:
    """The change's place in the database's log, where the connector gives one that is known here."""
    source = envelope.get("source")
    # An incremental snapshot reads rows as they are now, and does not say when that is.
    if not isinstance(source, dict) or source.get("snapshot") == "incremental":
        return None
    match source:
        case {"lsn": int(lsn)} if 0 <= lsn < 2**63:
            return lsn
        case {"file": str(file), "pos": int(at), "row": int(row)} if 0 <= at < 2**32 and 0 <= row < 2**12:
            number = file.rpartition(".")[2][-7:]
            return int(number) % 2**19 << 44 | at << 12 | row if number.isdecimal() else None
    return None


def later_commit(version: int | None, sequence: Any) -> int | None:
    """Where the transaction before this change's committed, if PostgreSQL logged that after the change."""
    match = _PREVIOUS_COMMIT.match(sequence) if type(sequence) is str else None
    return commit if match and version is not None and (commit := int(match[1])) > version else None


def _whole(value: Any) -> Any:
    """A program that relays changes may write a whole number as a real, or in quotes."""
    is_whole_real = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole_real or (isinstance(value, str) and _DIGITS.fullmatch(value)) else value


def _connect_encodings(schema: Any, member: str | None) -> Encodings:
    try:
        if member is None and "fields" not in schema:
            return ((ALONE, Encoding.of(schema)),)
        fields = (
            next(own for own in schema["fields"] if own["field"] == member)["fields"] if member else schema["fields"]
        )
        return tuple((str(own["field"]), Encoding.of(own)) for own in fields)
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration, RecursionError):
        raise BadRecord("wrong-type", "the record's `schema` is not that of a Debezium change") from None


class _Wrapper(msgspec.Struct):
    schema: msgspec.Raw
    payload: msgspec.Raw


_unwrap = msgspec.json.Decoder(_Wrapper).decode


@lru_cache(maxsize=256)
def _encodings_in(schema: bytes, member: str | None) -> Encodings:
    return None if schema == b"null" else _connect_encodings(document(schema), member)


def wrapper_schema(data: bytes) -> bytes | None:
    """The text of the schema, which is most of a wrapped record and need be parsed only once."""
    try:
        return bytes(_unwrap(data).schema)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None


class Envelopes:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.has_registry = options.get("schema.registry") is not None

    def change(self, value: bytes) -> Change:
        envelope, encodings = self.read(value, "after")
        if not isinstance(envelope, dict) or (op := envelope.get("op")) not in _OPERATIONS:
            cure = "if the connector flattens its records, read them with map.type='json' or 'avro'"
            raise BadRecord("missing-field", f"the record has no `op` of a Debezium change: {cure}")
        side = "before" if op == "d" else "after"
        if not isinstance(row := envelope.get(side), dict):
            if op in "cur":
                raise BadRecord("missing-field", f"the change has no row in `{side}`")
            row = {}
        return Change(envelope, op, row, encodings)

    def read(self, data: bytes, member: str | None = None) -> tuple[Any, Encodings]:
        """With the encodings of the columns in `member`, or for a key those of the record itself."""
        if self.has_registry and is_framed(data):
            return self._avro(data, member)
        found, encodings = self._json(data, member)
        if member and isinstance(found, dict) and isinstance(source := found.get("source"), dict):
            source.update({name: _whole(source[name]) for name in _PLACE_MEMBERS if name in source})
        return found, encodings

    def _json(self, data: bytes, member: str | None) -> tuple[Any, Encodings]:
        if data.startswith(b'{"schema"'):
            try:
                wrapper = _unwrap(data)
                return document(bytes(wrapper.payload)), _encodings_in(bytes(wrapper.schema), member)
            except (msgspec.MsgspecError, ValueError, RecursionError):
                pass
        found = document(data)
        if isinstance(found, dict) and found.keys() == {"schema", "payload"}:
            return found["payload"], _connect_encodings(found["schema"], member) if found["schema"] else None
        return found, None

    @cached_property
    def _avro(self) -> Callable[[bytes, str | None], tuple[Any, Encodings]]:
        from headrace.formats.debezium.avro import avro_reader

        return avro_reader(self._options)
