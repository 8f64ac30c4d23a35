"""Turns the results that leave by a sink into records."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, Final

from headrace.connectors.kafka.log import BY_KEY, Outgoing, TopicInfo
from headrace.errors import HeadraceError, Interruption
from headrace.formats.encoder import Encoder
from headrace.plan.model import Sink
from headrace.runtime.dataflow.columns import extremes, is_constant, times_of
from headrace.runtime.dataflow.hashing import key_bytes
from headrace.runtime.dataflow.order import source_of
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.results import Results, rows_in
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.letter import header_bytes
from headrace.runtime.topics import Topics

# A batch's header and a record's own.
RECORD_OVERHEAD_BYTES: Final = 100
_LEVELS: Final = {"trace": logging.DEBUG, "debug": logging.DEBUG, "warn": logging.WARNING, "error": logging.ERROR}
# The broker judges a timestamp later than the worker does, and by another clock.
_LONGEST_MARGIN_MS: Final = 60_000


class TopicSink:
    def __init__(
        self,
        stream: str,
        topic: str,
        encoder: Encoder,
        topics: Topics,
        outputs: Outputs,
        letters: DeadLetters,
        clock_ms: Callable[[], int],
    ) -> None:
        self._stream, self._topic, self._encoder, self._topics = stream, topic, encoder, topics
        self._outputs, self._letters, self._clock_ms = outputs, letters, clock_ms
        if not 0 <= (encoder.partition or 0) < (count := topics[topic].partitions):
            raise HeadraceError(
                f"the sink of `{stream}` names partition {encoder.partition}, and {topic} has {count}",
                hint="partitions count from 0",
            )

    def write(self, results: Results, slot: int | None) -> None:
        """A record with no key goes to the partition of `slot`, or for None to that of the record that caused it.

        Either way, such records stay in order.
        """
        topic = self._topics[self._topic]
        if not (self._encoder.simple and self._write_all_at_once(results.flattened(), slot, topic)):
            self._write_one_by_one(results, slot, topic)

    def _write_all_at_once(self, results: Results, slot: int | None, topic: TopicInfo) -> bool:
        """False, with nothing written, if some row must be a dead letter."""
        rows = results.chunks
        try:
            values = self._encoder.values(rows)
            keys = self._encoder.keys(rows) if self._encoder.key else _stage_keys(results.keys)
        except Interruption:
            raise
        except Exception:
            return False
        try:
            size_bytes, partitions = len(b"".join(keys)), [BY_KEY] * len(rows)  # type: ignore[arg-type]
        except TypeError:
            size_bytes, partitions = (
                sum(map(len, filter(None, keys))),
                _partitions(results, keys, slot, topic.partitions),
            )
        records = Outgoing(values, keys, partitions, times_of(rows))
        size_bytes += len(b"".join(values))
        limit_bytes = topic.max_record_bytes - RECORD_OVERHEAD_BYTES
        if (
            size_bytes > limit_bytes
            and max(map(len, values)) + max(map(len, filter(None, keys)), default=0) > limit_bytes
        ):
            return False
        if self._refusal(records, topic):
            return False
        self._outputs.add(self._topic, records, size_bytes)
        return True

    def _write_one_by_one(self, results: Results, slot: int | None, topic: TopicInfo) -> None:
        limit_bytes = topic.max_record_bytes - RECORD_OVERHEAD_BYTES
        for position, chunk in enumerate(results.chunks):
            cause = results.record_id(position)
            for one in self._encoder.encode(rows_in(chunk), key_bytes(results.keys[position])):
                partition = self._encoder.partition
                if partition is None:
                    keyless = _keyless_partition(cause.lane if cause else None, slot, topic.partitions)
                    partition = keyless if one.key is None else BY_KEY
                record = Outgoing([one.value], [one.key], [partition], [one.rows[-1][-1]], [one.headers])
                size_bytes = len(one.key or b"") + len(one.value or b"") + sum(map(header_bytes, one.headers or ()))
                if size_bytes > limit_bytes:
                    message = f"the result has {size_bytes:,} bytes, and {self._topic} takes at most {limit_bytes:,}"
                    self._letters.reject_rows(cause, one.rows, self._stream, "too-large", message)
                elif one.error:
                    self._letters.reject_rows(cause, one.rows, self._stream, one.error.cause, one.error.in_a_line)
                elif refusal := self._refusal(record, topic):
                    self._letters.reject_rows(cause, one.rows, self._stream, "unwritable", refusal)
                else:
                    self._outputs.add(self._topic, record, size_bytes)

    def _refusal(self, records: Outgoing, topic: TopicInfo) -> str | None:
        """Why the broker would refuse one of these, and with it the transaction, or delete it unread."""
        after_ms, before_ms = _less_margin(topic.most_after_ms), _less_margin(topic.most_before_ms)
        earliest_ms, latest_ms = extremes(records.times_ms)
        if topic.needs_key and None in records.keys:
            return f"the result has no key, and {self._topic} is compacted: give the sink a `key` that is never null"
        if after_ms is not None and latest_ms > self._clock_ms() + after_ms:
            return f"the result's time is too far ahead for {self._topic}: raise its message.timestamp.after.max.ms"
        if before_ms is not None and earliest_ms < self._clock_ms() - before_ms:
            return f"the result's time is too far back for {self._topic}: raise its message.timestamp.before.max.ms"
        if (kept_ms := topic.retention_ms) is not None and earliest_ms < self._clock_ms() - kept_ms:
            return f"the result is older than the retention.ms of {self._topic}, so Kafka would delete it: raise that"
        return None


class LogSink:
    """At least once: a log can't be rolled back."""

    def __init__(self, stream: str, sink: Sink, encoder: Encoder, letters: DeadLetters) -> None:
        self._stream, self._encoder, self._letters = stream, encoder, letters
        self._level = _LEVELS.get(sink.options.get("priority", "").lower(), logging.INFO)
        self._prefix = sink.options.get("prefix", stream)

    def write(self, results: Results, slot: int | None) -> None:
        for position, chunk in enumerate(results.chunks):
            for one in self._encoder.encode(rows_in(chunk)):
                if one.error:
                    cause = results.record_id(position)
                    self._letters.reject_rows(cause, one.rows, self._stream, one.error.cause, one.error.in_a_line)
                else:
                    text = (one.value or b"").decode(errors="replace")
                    logging.getLogger("headrace.sink").log(self._level, "%s: %s", self._prefix, text)


def _stage_keys(keys: list[Any]) -> list[bytes | None]:
    try:
        return list(map(str.encode, keys))
    except (TypeError, UnicodeEncodeError):
        return [key_bytes(keys[0])] * len(keys) if is_constant(keys) else list(map(key_bytes, keys))


def _partitions(results: Results, keys: Sequence[bytes | None], slot: int | None, count: int) -> list[int]:
    lanes = results.source_lanes() if slot is None else [None] * len(keys)
    if is_constant(lanes) and keys.count(None) == len(keys):
        return [_keyless_partition(lanes[0], slot, count)] * len(keys)
    by_lane = {lane: _keyless_partition(lane, slot, count) for lane in set(lanes)}
    keyless = list(map(by_lane.__getitem__, lanes))
    if keys.count(None) == len(keys):
        return keyless
    return [partition if key is None else BY_KEY for key, partition in zip(keys, keyless, strict=True)]


def _keyless_partition(lane: int | None, slot: int | None, count: int) -> int:
    return (slot if slot is not None else source_of(lane)[1] if lane else 0) % count


def _less_margin(limit_ms: int | None) -> int | None:
    return limit_ms and limit_ms - min(limit_ms // 10, _LONGEST_MARGIN_MS)
