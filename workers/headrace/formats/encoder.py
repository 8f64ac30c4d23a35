"""One sink's chunks as records."""

from collections.abc import Callable, Iterator, Sequence
from typing import Final, NamedTuple

from headrace.formats.options import Options
from headrace.formats.records import BadRecord, Writer
from headrace.formats.templates import PLACEHOLDER, compile_template
from headrace.functions.values import text_writer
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
    """`encode` always works. If `simple`, each row is one record, and `value(row)` with `key(row)` is quicker.

    Without `key`, a record has its stage's. Should either raise, give that row to `encode`, which names the cause.
    Only `Outage` gets out of `encode`.
    """

    def __init__(self, options: Options, writer: Writer) -> None:
        self.value = writer.one
        # The partition that `partition.no` names; None leaves it to the key.
        self.partition = options.number("partition.no")
        key = options.get("key")
        self.key = None if key is None else _text(key, options, "`key`", may_be_a_field=True)
        self._headers = [
            (name, _text(template, options, f"the header `{name}`")) for name, template in _headers(options).items()
        ]
        self._tombstone = _tombstone(options)
        decorated = bool(self._headers) or self._tombstone is not None
        self._group = None if decorated or self.key else writer.group
        self.simple = not decorated and self._group is None and self.partition is None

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


def _text(template: str, options: Options, used_in: str, may_be_a_field: bool = False) -> Callable[[Row], bytes | None]:
    """A template that is one field alone gives null for null."""
    alone = PLACEHOLDER.fullmatch(template)
    if alone or (may_be_a_field and any(field.name == template for field in options.fields)):
        position = options.position(alone[1] or alone[2] if alone else template, used_in)
        write = text_writer(options.fields[position].type)
        return lambda row: (
            v.encode() if type(v := row[position]) is str else v if v is None or type(v) is bytes else write(v).encode()
        )
    fill = compile_template(template, options, used_in)
    return lambda row: fill(row).encode()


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
    if options.get("key") is None:
        raise options.error("a sink with `tombstone` needs `key`", "a tombstone deletes by key: add key='field'")
    return position
