"""The loop over a batch of records, which a format fills with its own statements for the usual record."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import indent
from typing import Any, Final

import msgspec

from headrace.formats.protocol import Batching, DecodeBatch
from headrace.formats.records import HEADER_BYTES, MAX_RECORD_BYTES, BadRecord, Record

_UNUSUAL: Final = (msgspec.MsgspecError, ValueError, TypeError, LookupError, RecursionError, struct.error, BadRecord)
_LOOP: Final = """
def read(records):
    rows = []
    plain = True
    for record in records:
        data = record.value()
        try:
            if (end := len(data)) > {max_bytes}:
                raise ValueError
{statements}
            rows.append(({values}, {time}))
        except unusual:
            rows.append(found := careful(record))
            plain = plain and type(found) is tuple
    return rows, plain
"""
# No JSON ends within a character, so the documents are UTF-8 if their concatenation is.
_LOOP_OVER_DOCUMENTS: Final = """
def read(records):
    values = [record.value() for record in records]
    if len(data := b"".join(values)) > {max_bytes}:
        raise ValueError
    if not data.isascii():
        data.decode()
    rows = []
    for record, event in zip(records, map(decode, values)):
{statements}
        rows.append(({values}, {time}))
    return rows, True
"""
# After a batch with an unusual record, so many more are taken to have one too.
_WARY_BATCHES: Final = 30


def batch_loop(statements: list[str], values: list[str], names: dict[str, Any], batching: Batching) -> DecodeBatch:
    """`statements` read the `end` bytes in `data`, and raise for a record that the long way must judge.

    `values` is the text for each field after them, and `names` has the objects that either refers to.
    """
    return _compiled(_LOOP, indent("\n".join(statements), " " * 12), values, names, batching)


def documents_loop(
    statements: list[str], values: list[str], names: dict[str, Any], batching: Batching, time_ms: str | None
) -> DecodeBatch:
    """As `batch_loop`, for JSON that `decode` has made an `event` of. One unusual record makes the batch raise.

    `time_ms` is the text for the event's time, if the statements have worked that out.
    """
    return _compiled(_LOOP_OVER_DOCUMENTS, indent("\n".join(statements), " " * 8), values, names, batching, time_ms)


def hopeful(strict: DecodeBatch, lenient: DecodeBatch) -> DecodeBatch:
    """`strict` is quicker, and raises for a batch that it can't read."""
    wary = 0

    def read(records: Sequence[Record]) -> tuple[list[Any], bool]:
        nonlocal wary
        if not wary:
            try:
                return strict(records)
            except _UNUSUAL:
                wary = _WARY_BATCHES
        wary -= 1
        return lenient(records)

    return read


def time_text(values: list[str], batching: Batching) -> str:
    """For the event's time in ms."""
    if batching.time is None:
        return "record.timestamp()[1]"
    if not batching.plain_times:
        return f"to_ms({values[batching.time]})"
    plain, units = batching.plain_times
    in_ms = f"time // {units}" if units > 1 else "time"
    return f"({in_ms} if {plain.start} <= (time := {values[batching.time]}) < {plain.stop} else to_ms(time))"


def _compiled(
    loop: str, statements: str, values: list[str], names: dict[str, Any], batching: Batching, time_ms: str | None = None
) -> DecodeBatch:
    time_ms = time_ms or time_text(values, batching)
    kept = ["None" if position in batching.reading.unused else value for position, value in enumerate(values)]
    text = loop.format(max_bytes=MAX_RECORD_BYTES, statements=statements, values=", ".join(kept), time=time_ms)
    scope = {**names, "careful": batching.careful, "to_ms": batching.time_ms, "unusual": _UNUSUAL}
    exec(text, scope)
    return scope["read"]  # type: ignore[no-any-return]


class ByHeader:
    """For records that name their schemas. A batch goes to the loop for the schema that was met last."""

    def __init__(self, build: Callable[[bytes, Batching], DecodeBatch | None], batching: Batching) -> None:
        self._build, self._batching = build, batching
        # For each header: a loop that gives other records to `_any`, and one that gives them to the long way.
        self._loops: dict[bytes, tuple[DecodeBatch | None, DecodeBatch | None]] = {}
        self._latest: DecodeBatch | None = None

    def read(self, records: Sequence[Record]) -> tuple[list[Any], bool]:
        if self._latest:
            return self._latest(records)
        items = list(map(self._any, records))
        return items, all(type(item) is tuple for item in items)

    def _any(self, record: Record) -> Any:
        header = (record.value() or b"")[:HEADER_BYTES]
        whole, single = self._loops.get(header, (None, None))
        if single:
            self._latest = whole
            return single([record])[0][0]
        item = self._batching.careful(record)
        # The long way has now fetched the schema.
        if type(item) is tuple and header not in self._loops:
            leading_here = replace(self._batching, careful=self._any)
            self._loops[header] = self._build(header, leading_here), self._build(header, self._batching)
        return item
