"""One sink's chunks as records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from operator import itemgetter
from typing import Final, NamedTuple

from headrace.formats.keys import key_format, key_writer, lone_field, text_template
from headrace.formats.options import Options
from headrace.formats.protocol import Writer, format_of
from headrace.formats.records import BadRecord
from headrace.plan.expressions import Type
from headrace.rows import Row

# A chunk that would make a larger record is cut up, to stay under a broker's default limit.
MAX_GROUP_BYTES: Final = 900_000


class Outgoing(NamedTuple):
    """A record to produce, with the time of its last row. If `error` is set, dead-letter `rows` instead."""

    rows: Sequence[Row]
    value: bytes | None = None
    key: bytes | None = None
    headers: list[tuple[str, bytes | None]] | None = None
    error: BadRecord | None = None


class Encoder:
    """`encode` always works. If `simple`, each row is one record, and `values` with `keys` is quicker.

    Without `key`, a record has its stage's. Should either raise, give the rows to `encode`, which names the cause.
    Only `Outage` gets out of `encode`.
    """

    def __init__(self, options: Options, key_subject: str, in_value: Sequence[int] | None = None) -> None:
        """`in_value` has the positions of the fields that go in the value, if not all do."""
        writer = format_of(options).writer(options) if in_value is None else _writer_of_part(options, in_value)
        self.value = writer.one
        self.values = writer.many or (lambda rows: list(map(writer.one, rows)))
        # The partition that `partition.no` names; None leaves it to the key.
        self.partition = options.number("partition.no")
        self.key = key_writer(options, key_subject)
        template = options.get("key") if key_format(options) in (None, "text") else None
        self._key_position = lone_field(template, options, "`key`", may_be_a_field=True) if template else None
        self._headers = [
            (name, text_template(template, options, f"the header `{name}`"))
            for name, template in _headers(options).items()
        ]
        self._tombstone = _tombstone(options)
        decorated = bool(self._headers) or self._tombstone is not None
        self._group = None if decorated or self.key else writer.group
        self.simple = not decorated and self._group is None and self.partition is None

    def keys(self, rows: Sequence[Row]) -> list[bytes | None]:
        assert self.key
        if self._key_position is not None:
            # Strings with no null among them are encoded with no loop in Python.
            with suppress(TypeError):
                return list(map(str.encode, map(itemgetter(self._key_position), rows)))
        return list(map(self.key, rows))

    def encode(self, rows: Sequence[Row], stage_key: bytes | None = None) -> Iterator[Outgoing]:
        if self._group is None or len(rows) < 2:
            yield from (self._record(row, stage_key) for row in rows)
            return
        try:
            value = self._group(rows)
        except _UNWRITABLE:
            value = None
        if value is not None and len(value) <= MAX_GROUP_BYTES:
            yield Outgoing(rows, value, stage_key)
        else:
            yield from self.encode(rows[: len(rows) // 2], stage_key)
            yield from self.encode(rows[len(rows) // 2 :], stage_key)

    def _record(self, row: Row, stage_key: bytes | None) -> Outgoing:
        try:
            key = self.key(row) if self.key else stage_key
            headers = [(name, write(row)) for name, write in self._headers] or None
            if self._tombstone is None or not row[self._tombstone]:
                return Outgoing([row], self.value(row), key, headers)
            if key is None:
                raise BadRecord("unwritable", "a tombstone needs a key, and this row's is null")
            return Outgoing([row], None, key, headers)
        except BadRecord as error:
            return Outgoing([row], error=error)
        except _UNWRITABLE as error:
            return Outgoing([row], error=BadRecord("unwritable", f"the row can't be written: {error}"))


_UNWRITABLE: Final = (BadRecord, TypeError, ValueError, OverflowError, RecursionError)


def _writer_of_part(options: Options, positions: Sequence[int]) -> Writer:
    part = copy(options)
    part.fields = [options.fields[position] for position in positions]
    write = format_of(part).writer(part).one
    return Writer(lambda row: write([row[position] for position in positions]))


def _headers(options: Options) -> dict[str, str]:
    """From `headers.NAME='template'`, and from upstream's packed `headers="'a:1','b:{{x}}'"`."""
    headers = {}
    for pair in filter(None, (options.get("headers") or "").split(",")):
        name, colon, template = pair.strip().strip("'").partition(":")
        if not colon:
            raise options.error("`headers` must be name:value pairs with commas between them")
        headers[name.strip()] = template.strip()
    return headers | options.under("headers.")


def _tombstone(options: Options) -> int | None:
    if (name := options.get("tombstone")) is None:
        return None
    position = options.position(name, "`tombstone`")
    if options.fields[position].type is not Type.BOOL:
        raise options.error(f"`tombstone` must name a bool field, and `{name}` is not one")
    if options.get("key") is None and options.get("key.fields") is None:
        raise options.error("a sink with `tombstone` needs `key`", "a tombstone deletes by key: add key='field'")
    return position
