"""Writes a view to a topic: one record a row, and where rows can be identified, only each one's latest."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any, Final

from headrace.connectors.kafka.log import BY_KEY, Outgoing
from headrace.errors import Interruption
from headrace.formats.json.view_keys import keys_writer
from headrace.plan.expressions import Field
from headrace.plan.views.circuit import View
from headrace.plan.views.outputs import COPY
from headrace.plan.views.terms import is_scalar
from headrace.rows import Row
from headrace.runtime.dataflow.results import Results, rows_in
from headrace.runtime.dataflow.sinks import RECORD_OVERHEAD_BYTES, TopicSink
from headrace.runtime.letter import header_bytes
from headrace.runtime.status import Cause
from headrace.state.packing import pack

_MOST_HELD_ROWS: Final = 20_000


def _copy_field(view: View) -> Field:
    """`COPY`, under a name that no column has."""
    name, taken = COPY.name, {field.name for field in view.fields}
    while name in taken:
        name = f"_{name}"
    return replace(COPY, name=name)


class RowSink(TopicSink):
    """For a view that is a stream. Its chunks are steps, which mean nothing to a reader."""

    def write(self, results: Results, slot: int | None) -> None:
        super().write(results.flattened(), slot)


class CompactedSink(TopicSink):
    """Holds the last change to each key until the commit.

    A row ends in its time. Before that come its weight, if rows can change, and its `COPY`, if they can repeat.
    """

    def __init__(self, view: View, *sink: Any) -> None:
        super().__init__(*sink)
        width = len(view.fields)
        by_position = {**dict(enumerate(view.fields)), width + 1: _copy_field(view)}
        positions = list(by_position) if view.key is None else view.key
        fields = [by_position[at] for at in positions]
        self._key_of: Callable[[Row], Any] = itemgetter(*positions, -1) if positions else tuple
        name_of: Callable[[Row], Any] = itemgetter(*positions) if positions else lambda row: None
        is_hashable = all(is_scalar(field.type) for field in fields)
        self._name_of = name_of if is_hashable else lambda row: pack(name_of(row))
        self._write_keys = keys_writer(fields)
        self._weight = None if view.adds_only else width
        self._held: dict[Any, Row] = {}

    def write(self, results: Results, slot: int | None) -> None:
        rows = list(chain.from_iterable(map(rows_in, results.chunks)))
        self._held.update(zip(map(self._name_of, rows), rows, strict=True))
        if len(self._held) > _MOST_HELD_ROWS:
            self.release()

    def release(self) -> None:
        rows, self._held, at = list(self._held.values()), {}, self._weight
        if at is not None:
            self._write_tombstones([row for row in rows if row[at] < 0])
            rows = [row for row in rows if row[at] > 0]
        if rows and not (self._encoder.simple and self._write_rows(rows)):
            for row in rows:
                self._write_row(row)

    def _records(self, rows: list[Row], values: Any) -> Outgoing:
        keys: Any = self._write_keys(list(map(self._key_of, rows)))
        return Outgoing(values, keys, [BY_KEY] * len(rows), [row[-1] for row in rows])

    def _write_rows(self, rows: list[Row]) -> bool:
        """False, with nothing written, if some row must be a dead letter."""
        try:
            values = self._encoder.values(rows)
        except Interruption:
            raise
        except Exception:
            return False
        return self._add(self._records(rows, values)) is None

    def _write_row(self, row: Row) -> None:
        (one,) = self._encoder.encode([row])
        if one.error:
            failure: tuple[Cause, str] | None = one.error.cause, one.error.in_a_line
        else:
            record = replace(self._records([row], [one.value]), headers=[one.headers])
            failure = self._add(record, sum(map(header_bytes, one.headers or ())))
        if failure:
            self._letters.reject_rows(None, [row], self._stream, *failure)
            # The row that it replaces is no longer true.
            self._write_tombstones([row] if self._weight is not None else [])

    def _write_tombstones(self, rows: list[Row]) -> None:
        if not rows or self._add(self._records(rows, [None] * len(rows))) is None:
            return
        for row in rows:
            if failure := self._add(self._records([row], [None])):
                self._letters.reject_rows(None, [row], self._stream, *failure)

    def _add(self, records: Outgoing, other_bytes: int = 0) -> tuple[Cause, str] | None:
        """Gives the reason if the broker would refuse one of them."""
        topic = self._topics[self._topic]
        keys, values = (list(map(len, filter(None, column))) for column in (records.keys, records.values))
        limit_bytes = topic.max_record_bytes - RECORD_OVERHEAD_BYTES
        if (largest := max(keys) + max(values, default=0) + other_bytes) > limit_bytes:
            return "too-large", f"the result has {largest:,} bytes, and {self._topic} takes at most {limit_bytes:,}"
        if self._weight is not None and self._refusal(records, topic):
            # A change's time says little, and without the record the topic would be untrue.
            records = replace(records, times_ms=[self._clock_ms()] * len(keys))
        if refusal := self._refusal(records, topic):
            return "unwritable", refusal
        self._outputs.add(self._topic, records, sum(keys) + sum(values) + other_bytes)
        return None
