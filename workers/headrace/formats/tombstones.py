"""Which row of a table a key names. A topic feeds a table through a stream whose last field marks a deletion."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from hashlib import blake2b
from typing import Any, Final

from headrace.formats.json.mapper import key_document
from headrace.formats.keys import WIDTHS, column_reader, key_format, key_reader
from headrace.formats.options import Options
from headrace.formats.records import HEADER_BYTES, BadRecord, Record, is_framed, text_of
from headrace.formats.schemas import registry_of
from headrace.plan.expressions import Field, Type
from headrace.plan.model import Source, Stream
from headrace.rows import Row

_LAST_NAME: Final = re.compile(r"""([^./\[\]'"@$:]+)['"]?\]?\Z""")
_CONTROL: Final = re.compile(r"[\x00-\x08]")
_FRAMED_FORMATS: Final = ("avro", "protobuf")
_DIGEST_BYTES: Final = 8
MOST_STRAY_KEYS: Final = 10_000
CURE: Final = "say how the keys are written with `key.format`, or take the primary key from them with `trp:key`"


def record_fields(stream: Stream, source: Source | None) -> Sequence[Field]:
    """The fields that a record holds."""
    return stream.fields[:-1] if source and source.deletes_by else stream.fields


class PrimaryKeys:
    """Reads a table's primary key from a record's key. Without `key.format`, the key's own bytes show its form."""

    def __init__(self, options: Options, positions: Sequence[int]) -> None:
        self._options, self._fields, self._format = options, options.fields, key_format(options)
        self._only_type = self._fields[positions[0]].type if len(positions) == 1 else None
        self.columns = {i: column_reader(self._fields[i], self._names(i), len(positions) == 1) for i in positions}
        self.read: Callable[[bytes], Any] = key_reader(options, self._format) if self._format else self._recognize

    def deletion(self, key: Any) -> Row:
        """For the key of an event file, which is data, or the text of a key."""
        if isinstance(key, str) and self._format is None:
            key = self._recognize(key.encode(errors="surrogatepass"))
        return (*(self.columns[i](key) if i in self.columns else None for i in range(len(self._fields))), True)

    def _names(self, position: int) -> list[str]:
        """A renamed field is in the key under the name that it has in the value."""
        name = self._fields[position].name
        renamed = _LAST_NAME.search(self._options.mapper.attributes.get(name, "").removeprefix("trp:key"))
        return [renamed[1], name] if renamed else [name]

    def _recognize(self, key: bytes) -> Any:
        if self._only_type is Type.BYTES:
            return key
        # No schema has the id 0, and most longs begin with five zeros.
        if is_framed(key) and any(key[:HEADER_BYTES]):
            for read in self._framed_readers:
                with suppress(BadRecord):
                    return read(key)
        if self._only_type in (Type.INT, Type.LONG) and len(key) in WIDTHS.values() and not is_text(key):
            return int.from_bytes(key, signed=True)
        if not is_text(key):
            raise BadRecord("bad-key", f"the key is not text, JSON or a known schema's: {CURE}")
        if (text := text_of(key)).lstrip().startswith(("{", '"')):
            with suppress(BadRecord):
                return key_document(key)
        return text

    @cached_property
    def _framed_readers(self) -> list[Callable[[bytes], Any]]:
        """The value's format comes first, as most likely. Another is imported only when a key needs it."""
        names = sorted(_FRAMED_FORMATS, key=lambda name: name != self._options.format)
        reader = cache(lambda name: key_reader(self._options, name))
        by_schema = [lambda key, name=name: reader(name)(key) for name in names] if registry_of(self._options) else []
        return [*by_schema, _framed_json]


def is_text(key: bytes) -> bool:
    try:
        return not _CONTROL.search(key.decode())
    except UnicodeDecodeError:
        return False


def _framed_json(key: bytes) -> Any:
    # The last three bytes of a long may happen to be digits.
    if len(key) == WIDTHS["long"] and key[HEADER_BYTES:].isdigit():
        raise BadRecord("bad-key", "the key could be a long")
    return key_document(key)


class StrayKeys:
    """The keys in one partition under which a row with another primary key was written. Their tombstones would miss.

    They are kept as digests, in `bits`, so that a checkpoint can hold them. Once it is full, no key is trusted.
    """

    def __init__(self, is_stray: Callable[[Record, Sequence[Row]], bool], bits: bytes) -> None:
        self._is_stray, self.bits = is_stray, bits
        self._digests = {bits[at : at + _DIGEST_BYTES] for at in range(0, len(bits), _DIGEST_BYTES)}

    def refused(self, records: Sequence[Record], items: Sequence[Any]) -> dict[int, BadRecord | None]:
        """Takes note of a batch, and gives the tombstones that can't be trusted, by their place in it."""
        refused: dict[int, BadRecord | None] = {}
        for place, (record, item) in enumerate(zip(records, items, strict=True)):
            if (key := record.key()) is None or not isinstance(item, tuple | list):
                continue
            is_full = len(self._digests) > MOST_STRAY_KEYS
            if record.value() is None:
                if is_full or (self._digests and _digest(key) in self._digests):
                    message = "rows were written under keys that don't hold their primary key, so this names none"
                    refused[place] = BadRecord("bad-key", f"{message}: {CURE}")
            elif not is_full and self._is_stray(record, [item] if isinstance(item, tuple) else item):
                self._note(_digest(key))
        return refused

    def _note(self, digest: bytes) -> None:
        if digest not in self._digests:
            self._digests.add(digest)
            self.bits += digest


def _digest(key: bytes) -> bytes:
    return blake2b(key, digest_size=_DIGEST_BYTES).digest()
