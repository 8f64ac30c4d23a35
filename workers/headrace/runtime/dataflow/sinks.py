"""Turns the chunks that leave by a sink into records."""

import logging
from collections.abc import Callable, Mapping, Sequence
from operator import itemgetter
from typing import Final

from headrace.connectors.kafka.log import BY_KEY, Outgoing, TopicInfo
from headrace.errors import HeadraceError, Interruption
from headrace.formats import codec
from headrace.plan.model import Sink, Stream
from headrace.rows import Key, Row
from headrace.runtime.checkpoint.commit import Outputs
from headrace.runtime.dataflow.hashing import key_bytes
from headrace.runtime.dataflow.order import Item, origin_of, source_of
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.letter import header_bytes
from headrace.runtime.meter import Meter
from headrace.runtime.names import Names

# The item that was running, or None for a timer; the key of the query that wrote the chunk; the chunk.
Result = tuple[Item | None, Key, Sequence[Row]]

# A batch's header and a record's own.
_RECORD_OVERHEAD_BYTES: Final = 100
_LEVELS: Final = {"trace": logging.DEBUG, "debug": logging.DEBUG, "warn": logging.WARNING, "error": logging.ERROR}
# The broker judges a timestamp later than the worker does, and by another clock.
_LONGEST_MARGIN_MS: Final = 60_000
_key_of: Final = itemgetter(1)
_time_of: Final = itemgetter(3)


class SinkWriter:
    def __init__(
        self,
        stream: Stream,
        sink: Sink,
        names: Names,
        outputs: Outputs,
        letters: DeadLetters,
        meter: Meter,
        clock_ms: Callable[[], int],
    ) -> None:
        self._stream, self._sink = stream, sink
        self._outputs, self._letters, self._meter = outputs, letters, meter
        self._encoder = codec.encoder(stream, sink, names.prefix)
        self._topic = names.topic(sink.topic) if sink.type == "kafka" else None
        self._clock_ms = clock_ms
        self._partitions = self._limit_bytes = 0
        self._needs_key = False
        self._before_ms: int | None = None
        self._after_ms: int | None = None

    def fit(self, topics: Mapping[str, TopicInfo]) -> None:
        if self._topic is None:
            return
        topic = topics[self._topic]
        self._partitions, self._needs_key = topic.partitions, topic.needs_key
        self._limit_bytes = topic.max_record_bytes - _RECORD_OVERHEAD_BYTES
        self._before_ms, self._after_ms = _less_margin(topic.most_before_ms), _less_margin(topic.most_after_ms)
        if not 0 <= (self._encoder.partition or 0) < self._partitions:
            raise HeadraceError(
                f"the sink of `{self._stream.name}` names partition {self._encoder.partition}, "
                f"and {self._topic} has {self._partitions}",
                hint="partitions count from 0",
            )

    def write(self, results: Sequence[Result], slot: int | None) -> None:
        """A record with no key goes to the partition of `slot`, or for None to that of the record that caused it.

        Either way, such records stay in order.
        """
        if self._topic is None:
            self._log(results)
        elif not (self._encoder.simple and self._write_quickly(self._topic, results, slot)):
            self._write_carefully(self._topic, results, slot)

    def _write_quickly(self, topic: str, results: Sequence[Result], slot: int | None) -> bool:
        try:
            records = self._plain_records(results, _PartitionsByLane(self._partitions, slot))
        except Interruption:
            raise
        except Exception:
            return False
        size_bytes = sum(map(len, map(itemgetter(2), records))) + sum(map(len, filter(None, map(_key_of, records))))
        if size_bytes > self._limit_bytes and max(map(_size_bytes, records)) > self._limit_bytes:
            return False
        if records and self._refusal(records):
            return False
        self._outputs.add(topic, records, size_bytes)
        return True

    def _refusal(self, records: Sequence[Outgoing]) -> str | None:
        """Why the broker would refuse one of these, and with it the transaction."""
        if self._needs_key and None in map(_key_of, records):
            return f"the result has no key, and {self._topic} is compacted: give the sink a `key` that is never null"
        if self._after_ms is not None and max(map(_time_of, records)) > self._clock_ms() + self._after_ms:
            return f"the result's time is too far ahead for {self._topic}: raise its message.timestamp.after.max.ms"
        if self._before_ms is not None and min(map(_time_of, records)) < self._clock_ms() - self._before_ms:
            return f"the result's time is too far back for {self._topic}: raise its message.timestamp.before.max.ms"
        return None

    def _plain_records(self, results: Sequence[Result], by_lane: Mapping[int | None, int]) -> list[Outgoing]:
        value, key_of = self._encoder.value, self._encoder.key
        if key_of:
            return [
                (BY_KEY, own, value(row), row[-1], None)
                if (own := key_of(row)) is not None
                else (by_lane[item and item[1]], None, value(row), row[-1], None)
                for item, _, rows in results
                for row in rows
            ]
        return [
            (BY_KEY, key.encode(), value(row), row[-1], None)
            if type(key) is str
            else (by_lane[item and item[1]], None, value(row), row[-1], None)
            for item, key, rows in results
            for row in rows
        ]

    def _write_carefully(self, topic: str, results: Sequence[Result], slot: int | None) -> None:
        by_lane = _PartitionsByLane(self._partitions, slot)
        for item, key, rows in results:
            origin = item and origin_of(item)
            for encoded in self._encoder.encode(rows, key_bytes(key)):
                if (partition := self._encoder.partition) is None:
                    partition = BY_KEY if encoded.key is not None else by_lane[origin and origin[0]]
                record = partition, encoded.key, encoded.value, encoded.rows[-1][-1], encoded.headers
                if (size_bytes := _size_bytes(record)) > self._limit_bytes:
                    message = f"the result has {size_bytes:,} bytes, and {topic} takes at most {self._limit_bytes:,}"
                    self._letters.reject_rows(item, encoded.rows, self._stream.name, "too-large", message)
                elif error := encoded.error:
                    self._letters.reject_rows(item, encoded.rows, self._stream.name, error.cause, error.message)
                elif refusal := self._refusal([record]):
                    self._letters.reject_rows(item, encoded.rows, self._stream.name, "unwritable", refusal)
                else:
                    self._outputs.add(topic, [record], size_bytes)

    def _log(self, results: Sequence[Result]) -> None:
        """At least once: a log can't be rolled back."""
        options = self._sink.options
        level = _LEVELS.get(options.get("priority", "").lower(), logging.INFO)
        prefix = options.get("prefix", self._stream.name)
        for item, _, rows in results:
            for encoded in self._encoder.encode(rows):
                if error := encoded.error:
                    self._letters.reject_rows(item, encoded.rows, self._stream.name, error.cause, error.message)
                else:
                    text = (encoded.value or b"").decode(errors="replace")
                    logging.getLogger("headrace.sink").log(level, "%s: %s", prefix, text)


class _PartitionsByLane(dict[int | None, int]):
    def __init__(self, partitions: int, slot: int | None) -> None:
        self._partitions, self._slot = partitions, slot

    def __missing__(self, lane: int | None) -> int:
        number = self._slot if self._slot is not None else source_of(lane)[1] if lane else 0
        partition = self[lane] = number % self._partitions
        return partition


def _less_margin(limit_ms: int | None) -> int | None:
    return limit_ms and limit_ms - min(limit_ms // 10, _LONGEST_MARGIN_MS)


def _size_bytes(record: Outgoing) -> int:
    _, key, value, _, headers = record
    return len(key or b"") + len(value or b"") + sum(map(header_bytes, headers or ()))
