"""Writes what can't be used to the dead-letter topic, in the transaction of the work around it."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.log import Log, LogReader, Outgoing, OutOfRange, Partition
from headrace.errors import Outage
from headrace.formats.records import Record, headers_of
from headrace.plan.secrets import concealed
from headrace.rows import Row
from headrace.runtime.checkpoint.recovery import read_range
from headrace.runtime.dataflow.order import RecordId, source_of
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.layout import Layout
from headrace.runtime.letter import FailedIn, Letter, header_bytes, set_aside
from headrace.runtime.meter import DeadLetterNote, Meter
from headrace.runtime.status import Cause
from headrace.runtime.topics import Topics

_LONGEST_ERROR: Final = 2000
_OVERHEAD_BYTES: Final = 1000
_FETCH_PATIENCE_MS: Final = 10_000
# Records further apart than this are quicker to fetch one by one.
_LONGEST_STRIDE: Final = 20_000


@dataclass
class _Letter:
    failed_in: FailedIn
    stream: str
    cause: Cause
    error: str
    query: str | None = None
    row: Row | None = None
    origin: tuple[Partition, int] | None = None
    record: Record | None = None


class DeadLetters:
    """A row that fails stands for the record that caused it, which is written once for each query that it failed in.

    A late record is written once, however many queries refuse it: see `late_letters`.
    `record_at` finds a record that is still at hand.
    """

    def __init__(
        self,
        layout: Layout,
        log: Log,
        topics: Topics,
        outputs: Outputs,
        meter: Meter,
        clock_ms: Callable[[], int],
        record_at: Callable[[RecordId], Record | None],
    ) -> None:
        self._log, self._topics, self._outputs, self._meter = log, topics, outputs, meter
        self._clock_ms, self._record_at = clock_ms, record_at
        self._topology, self._topic = layout.plan.topology, layout.names.dead_letters
        self._late_topic = layout.late_letters_topic
        self._source_topics = {source.number: source.topic for source in layout.sources}
        self._failed: set[tuple[RecordId, str | None]] = set()
        self._without_record: list[_Letter] = []

    @property
    def has_pending(self) -> bool:
        return bool(self._without_record)

    def reject_record(self, record: Record, stream: str, cause: Cause, error: str) -> None:
        origin = (record.topic(), record.partition()), record.offset()
        self._write(_Letter("source", stream, cause, error, origin=origin, record=record))

    def reject_rows(
        self,
        caused_by: RecordId | None,
        rows: Sequence[Row],
        stream: str,
        cause: Cause,
        error: str,
        query: str | None = None,
    ) -> None:
        failed_in: FailedIn = "query" if query or cause == "query" else "sink"
        if caused_by is None or (topic := self._source_topics.get(source_of(caused_by.lane)[0])) is None:
            for row in rows:
                self._write(_Letter(failed_in, stream, cause, error, query, row))
        elif self._is_first_failure(caused_by, None if cause == "late" else query or stream):
            record = self._record_at(caused_by)
            origin = (topic, source_of(caused_by.lane)[1]), caused_by.offset
            letter = _Letter(failed_in, stream, cause, error, query, rows[0], origin, record)
            if record is None:
                self._without_record.append(letter)
            else:
                self._write(letter)

    def pass_on(self, record: Record) -> None:
        """Write a late record's letter, as it was read from the topic that such letters go to first."""
        notes, headers, now_ms = Letter.read(record).notes, list(headers_of(record)), self._clock_ms()
        key, value = record.key(), record.value()
        size_bytes = len(key or b"") + len(value or b"") + sum(map(header_bytes, headers))
        self._outputs.add(self._topic, Outgoing([value], [key], [0], [now_ms], [headers]), size_bytes)
        origin = notes["topic"], int(notes["partition"]), int(notes["offset"])
        note = DeadLetterNote("late", notes["error"], notes["stream"], notes.get("query"), *origin)
        self._meter.note_dead_letter(note)

    def flush(self) -> None:
        """Before a commit. A row that came through a shuffle has left its record behind, so that is read again."""
        letters, self._without_record = self._without_record, []
        self._failed.clear()
        if not letters:
            return
        wanted: dict[Partition, set[int]] = {}
        for partition, offset in (letter.origin for letter in letters if letter.origin):
            wanted.setdefault(partition, set()).add(offset)
        starts = self._log.start_offsets(list(wanted))
        found: dict[tuple[Partition, int] | None, Record] = {}
        with closing(self._log.reader()) as reader:
            for partition, offsets in wanted.items():
                for stretch in _stretches(sorted(offset for offset in offsets if offset >= starts[partition])):
                    found.update(((partition, one.offset()), one) for one in self._fetch(reader, partition, stretch))
        for letter in letters:
            letter.record = found.get(letter.origin)
            self._write(letter)

    def _is_first_failure(self, record: RecordId, where: str | None) -> bool:
        is_first = (record, where) not in self._failed
        self._failed.add((record, where))
        return is_first

    def _fetch(self, reader: LogReader, partition: Partition, offsets: list[int]) -> list[Record]:
        wanted, found = set(offsets), []
        heard_ms = self._clock_ms()
        try:
            with closing(read_range(reader, partition, offsets[0], offsets[-1] + 1)) as pages:
                for records in pages:
                    found += [record for record in records if record.offset() in wanted]
                    if records:
                        heard_ms = self._clock_ms()
                    elif self._clock_ms() - heard_ms > _FETCH_PATIENCE_MS:
                        raise Outage(f"Kafka does not answer for {partition[0]} partition {partition[1]}")
        except OutOfRange:
            pass  # The letters then hold the rows.
        return found

    def _write(self, letter: _Letter) -> None:
        error = concealed(letter.error, self._topology.variables)[:_LONGEST_ERROR]
        (topic, partition), offset = letter.origin or ((None, None), None)
        ours = {"error": error, "cause": letter.cause, "topic": topic, "partition": partition, "offset": offset}
        ours |= {"failed-in": letter.failed_in, "stream": letter.stream, "query": letter.query}
        if (record := letter.record) is not None:
            key, value, ours["timestamp"] = record.key(), record.value(), record.timestamp()[1]
            theirs = set_aside(headers_of(record))
        else:
            key, value, theirs = None, self._as_json(letter), []
        size_bytes = len(key or b"") + len(value or b"") + sum(map(header_bytes, theirs))
        first = self._late_topic if self._late_topic and letter.cause == "late" and letter.origin else self._topic
        limit_bytes = min(self._topics[first].max_record_bytes, self._topics[self._topic].max_record_bytes)
        if size_bytes + 4 * len(error) + _OVERHEAD_BYTES > limit_bytes:
            ours["omitted"] = f"{size_bytes} bytes, over this topic's limit"
            key, value, theirs, size_bytes = None, None, [], 0
        headers = [(name, str(text).encode(errors="replace")) for name, text in ours.items() if text is not None]
        # The wall time: retention would soon remove a letter that bore the time of an old event.
        now_ms = self._clock_ms()
        record_out = Outgoing([value], [key], [0], [now_ms], [theirs + headers])
        self._outputs.add(first, record_out, size_bytes + _OVERHEAD_BYTES)
        if first == self._topic:
            note = DeadLetterNote(letter.cause, error, letter.stream, letter.query, topic, partition, offset)
            self._meter.note_dead_letter(note)

    def _as_json(self, letter: _Letter) -> bytes:
        stream = self._topology.streams.get(letter.stream)
        *values, _ = letter.row or (None,)
        names = [field.name for field in stream.fields] if stream else range(len(values))
        # Not the sinks' writer: this row may be here because that refused it.
        return json.dumps(dict(zip(names, values, strict=False)), default=repr, skipkeys=True).encode()


def _stretches(offsets: list[int]) -> list[list[int]]:
    stretches: list[list[int]] = []
    for offset in offsets:
        if not stretches or offset - stretches[-1][-1] > _LONGEST_STRIDE:
            stretches.append([])
        stretches[-1].append(offset)
    return stretches
