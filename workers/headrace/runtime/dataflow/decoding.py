"""Turns a source's records into a batch of events, and those that can't be used into dead letters."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Final

from headrace.codegen.task import Chunk
from headrace.formats.decoder import Decoder
from headrace.formats.protocol import History
from headrace.formats.records import BadRecord, Record
from headrace.operators.event_time import by_time
from headrace.runtime.dataflow.batch import PlacedBatch, chunk_bytes_for, source_batch
from headrace.runtime.dataflow.columns import extremes, sample_of, times_of
from headrace.runtime.dataflow.inputs import offset_of
from headrace.runtime.dataflow.results import rows_in
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.meter import Meter
from headrace.state.packing import pack

_time_of: Final = itemgetter(-1)


class EventDecoder:
    def __init__(self, stream: str, decoder: Decoder, letters: DeadLetters, meter: Meter, max_ahead_ms: int) -> None:
        self._stream, self._decode = stream, decoder.decode_batch
        self._letters, self._meter, self._max_ahead_ms = letters, meter, max_ahead_ms
        self.history = decoder.history

    def decode(
        self,
        records: Sequence[Record],
        lane: int,
        now_ms: int,
        refuse: Callable[[int], None],
        *,
        splits: bool,
        history: History | None,
    ) -> PlacedBatch:
        """With `splits`, the events of one record run apart, each at its own time.

        `refuse` is told the offset of each record that is left out only because of the clock or earlier records.
        """
        decoded, is_plain = self._decode(records)
        for place, error in history.refused(records, decoded).items() if history else ():
            decoded[place], is_plain = error or [], False
            if error is None:
                self._meter.count("repeats_skipped", self._stream)
            refuse(records[place].offset())
        horizon_ms = now_ms + self._max_ahead_ms
        if is_plain:
            earliest_ms, latest_ms = extremes(times_ms := times_of(decoded))
            if earliest_ms >= 0 and latest_ms <= horizon_ms:
                self._meter.count("events_in", self._stream, len(decoded))
                return source_batch(lane, times_ms, _offsets(records), decoded, _chunk_bytes(decoded))

        def is_usable(record: Record, found: Any, time_ms: int) -> bool:
            if found is None:
                self._meter.count("tombstones_skipped", self._stream)
            elif isinstance(found, BadRecord):
                self._letters.reject_record(record, self._stream, found.cause, found.in_a_line)
            elif time_ms < 0:
                message = "the record has no timestamp: name a field with `time=`"
                self._letters.reject_record(record, self._stream, "bad-time", message)
            elif time_ms > horizon_ms:
                message = f"the event is {(time_ms - now_ms) // 1000:,} s ahead of the clock"
                self._letters.reject_record(record, self._stream, "future", message)
                refuse(record.offset())
            else:
                self._meter.count("events_in", self._stream, len(found) if isinstance(found, list) else 1)
                return True
            return False

        return _sifted(records, decoded, lane, is_usable, lambda _: splits)

    def decode_again(
        self, records: Sequence[Record], lane: int, was_refused: Callable[[int], bool], was_split: Callable[[int], bool]
    ) -> PlacedBatch:
        """For records that have been counted, and dead-lettered if need be."""
        decoded, _ = self._decode(records)
        return _sifted(
            records, decoded, lane, lambda record, _, ms: ms >= 0 and not was_refused(record.offset()), was_split
        )


def _sifted(
    records: Sequence[Record],
    decoded: Sequence[Any],
    lane: int,
    is_usable: Callable[[Record, Any, int], bool],
    splits: Callable[[int], bool],
) -> PlacedBatch:
    times_ms, offsets = [], []
    chunks: list[Chunk] = []
    for record, found in zip(records, decoded, strict=True):
        rows = [found] if isinstance(found, tuple) else found if isinstance(found, list) else []
        time_ms = max(map(_time_of, rows), default=0)
        if is_usable(record, found, time_ms) and rows:
            # A record that stays whole runs at the time of its latest event.
            for part_ms, part in by_time(rows) if len(rows) > 1 and splits(record.offset()) else [(time_ms, rows)]:
                times_ms.append(part_ms)
                offsets.append(record.offset())
                chunks.append(part if len(part) > 1 else part[0])
    return source_batch(lane, times_ms, offsets, chunks, _chunk_bytes(chunks))


def _offsets(records: Sequence[Record]) -> Sequence[int]:
    first, last = records[0].offset(), records[-1].offset()
    return range(first, last + 1) if last - first + 1 == len(records) else list(map(offset_of, records))


def _chunk_bytes(chunks: Sequence[Chunk]) -> int:
    """A record's size would say little, since a row has only the fields that are read."""
    sample = sample_of(chunks)
    rows = [row for chunk in sample for row in rows_in(chunk)]
    fields = sum(map(len, rows))
    present = fields - sum([row.count(None) for row in rows])
    return chunk_bytes_for(len(pack(rows)), len(sample), fields, present)
