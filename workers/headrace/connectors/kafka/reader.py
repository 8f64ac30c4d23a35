"""Reads hand-assigned partitions from a real broker."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate, groupby
from typing import Any, Final

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from headrace.connectors.kafka.admin import ask_for_leaders, topic_partitions
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.log import BYTES_A_READ, Batch, OutOfRange, Partition
from headrace.errors import HeadraceError, Outage

_DEFAULTS: Final = {
    # A partition that is assigned or resumed waits for the fetch in flight.
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 100,
    # Each queued record costs a few hundred bytes beside its own, and a long queue leaves the CPU's cache.
    "fetch.max.bytes": 2**20,
    "queued.max.messages.kbytes": 8 * 1024,
    "queued.min.messages": 20_000,
}
_FIXED: Final = {
    # It limits only requests here, and must not exceed fetch.max.bytes. A larger record is still fetched.
    "message.max.bytes": 1_000_000,
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
}
_UNREADABLE: Final = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


class KafkaReader:
    """Implements `LogReader`. It never joins the group or commits, but librdkafka wants a group's name.

    Positions are taken only from what is read. librdkafka's own are reset in another thread, so just after an
    assignment they may be those of the one before, and trusting them would skip records.
    """

    def __init__(self, connection: Connection, group: str) -> None:
        self._connection = connection
        self._consumer = connection.client(Consumer, _DEFAULTS, {**_FIXED, "group.id": group})
        self._positions: dict[Partition, int] = {}
        self._paused: set[Partition] = set()
        # What librdkafka has given, and the last read had no room for.
        self._surplus: list[Any] = []

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        new_topics = {topic for topic, _ in offsets} - {topic for topic, _ in self._positions}
        self._positions.update(offsets)
        self._call(self._consumer.incremental_assign, offsets)
        for topic in new_topics:
            ask_for_leaders(self._consumer, topic)

    def unassign(self, partitions: Collection[Partition]) -> None:
        self.pause(partitions)
        self._paused.difference_update(partitions)
        for partition in partitions:
            del self._positions[partition]

    def pause(self, partitions: Collection[Partition]) -> None:
        self._call(self._consumer.incremental_unassign, [one for one in partitions if one not in self._paused])
        self._paused.update(partitions)
        self._surplus = [one for one in self._surplus if (one.topic(), one.partition()) not in self._paused]

    def resume(self, partitions: Collection[Partition]) -> None:
        self._call(self._consumer.incremental_assign, [one for one in partitions if one in self._paused])
        self._paused.difference_update(partitions)

    def read(self, at_most: int, timeout_ms: int) -> list[Batch]:
        messages = self._surplus or self._consume(at_most, timeout_ms)
        if sum(map(len, messages)) > BYTES_A_READ:
            at_most = min(at_most, bisect_left(list(accumulate(map(len, messages))), BYTES_A_READ) + 1)
        messages, self._surplus = messages[:at_most], messages[at_most:]
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not (message.error() and self._heed(message))]
        runs: dict[Any, list[Any]] = {}
        for topic, of_topic in groupby(messages, Message.topic):
            for number, records in groupby(of_topic, Message.partition):
                runs.setdefault((topic, number), []).extend(records)
        for partition, run in runs.items():
            self._reach(partition, run[-1].offset() + 1)
        return [Batch(partition, run) for partition, run in runs.items()]

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return {partition: self._positions[partition] for partition in partitions}

    def close(self) -> None:
        self._consumer.close()

    def _consume(self, at_most: int, timeout_ms: int) -> list[Any]:
        consumer = self._consumer
        messages: list[Any] = consumer.consume(at_most, 0)
        # With a time-out, `consume` waits for the whole number.
        if not messages and timeout_ms and (messages := consumer.consume(1, timeout_ms / 1000)):
            messages += consumer.consume(at_most - 1, 0)
        return messages

    def _reach(self, partition: Partition, offset: int) -> None:
        if offset > self._positions.get(partition, offset):
            self._positions[partition] = offset

    def _heed(self, event: Any) -> bool:
        """librdkafka goes on by itself after the errors that are not raised here."""
        error, partition = event.error(), (event.topic(), event.partition())
        doing = f"read {partition[0]} partition {partition[1]}" if partition[0] else "read"
        if error.code() == KafkaError._PARTITION_EOF:
            self._reach(partition, event.offset())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OutOfRange(partition)
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            # librdkafka looks for the group's coordinator unasked, and reads on without it.
            pass
        elif error.code() in _UNREADABLE or error.fatal():
            raise HeadraceError(f"can't {doing} at offset {event.offset()}: {error.str()}")
        elif not isinstance(problem := explained(self._connection, error, doing), Outage):
            raise problem
        return True

    def _call(self, method: Callable[[list[TopicPartition]], None], partitions: Collection[Partition]) -> None:
        try:
            if partitions:
                method(topic_partitions(self.positions(partitions)))
        except KafkaException as error:
            raise explained(self._connection, error.args[0], "change what is read") from None
