"""Holds a processor's committed output to the oracle's rows, without keeping either in memory."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from bench.errors import BenchError, Disagreement
from bench.process import PATIENCE_S
from bench.workload import PARTITIONS, Data, Result

_decode: Final = msgspec.json.Decoder(Data).decode


@dataclass
class Digest:
    """A count and a sum of hashes: equal for the same rows in any order, within one process."""

    with_key_and_time: bool
    rows: int = 0
    checksum: int = 0

    def add(self, results: Iterable[Result]) -> None:
        for key, time_ms, data in results:
            self.rows += 1
            fields = frozenset(data.items())
            # A tuple's hash is nearly a sum over its parts. Unsquared, two rows could swap their values unseen.
            self.checksum += hash((key, time_ms, fields) if self.with_key_and_time else fields) ** 2

    def require(self, expected: "Digest", whose: str, other: str = "the oracle") -> None:
        if self.rows != expected.rows:
            raise Disagreement(f"{whose} wrote {self.rows:,} rows, and {other} {expected.rows:,}")
        if self.checksum != expected.checksum:
            raise Disagreement(f"{whose} wrote as many rows as {other}, {self.rows:,}, but not the same ones")


def latest_by_key(results: Iterable[Result]) -> Iterator[Result]:
    """What a compacted topic comes to."""
    return (result for result in {result[0]: result for result in results}.values() if result[2])


class OutputReader:
    def __init__(self, brokers: str, topic: str) -> None:
        self._consumer = Consumer(
            {
                "bootstrap.servers": brokers,
                "group.id": f"{topic}.reader",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "isolation.level": "read_committed",
                "fetch.wait.max.ms": 100,
                "fetch.queue.backoff.ms": 10,
                "topic.metadata.refresh.fast.interval.ms": 20,
            }
        )
        self._consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(PARTITIONS)])
        self._ended_at = dict.fromkeys(range(PARTITIONS), 0)

    def take(self, wait_s: float) -> list[Result]:
        """Waits for the first record only. A tombstone has no fields."""
        first = self._consumer.poll(wait_s)
        messages = [] if first is None else [first, *self._consumer.consume(100_000, 0)]
        return [
            ((message.key() or b"").decode(), message.timestamp()[1], _decode(message.value() or b"{}"))
            for message in messages
            if not (message.error() and self._note_end(message))
        ]

    def take_up_to(self, end_offset_sum: int) -> Iterator[Result]:
        """The rest of a topic that nothing writes any more. Commit markers take up offsets too."""
        deadline = time.monotonic() + PATIENCE_S
        while sum(self._ended_at.values()) < end_offset_sum:
            if time.monotonic() > deadline:
                raise BenchError(f"the output could not be read to its end in {PATIENCE_S} s")
            yield from self.take(0.1)

    def close(self) -> None:
        self._consumer.close()

    def _note_end(self, message: Message) -> bool:
        error = message.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        self._ended_at[message.partition() or 0] = message.offset() or 0
        return True
