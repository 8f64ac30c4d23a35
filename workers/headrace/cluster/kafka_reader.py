"""Reads hand-assigned partitions from a real broker."""

from collections.abc import Callable, Collection, Mapping
from itertools import groupby
from typing import Any, Final

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from headrace.cluster.kafka_admin import explained, topic_partitions
from headrace.cluster.kafka_config import Connection
from headrace.cluster.log import Batch, OutOfRange, Partition
from headrace.errors import HeadraceError, Outage

_DEFAULTS: Final = {
    # A partition that is assigned or resumed waits for the fetch in flight.
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 100,
    # Each queued record costs a few hundred bytes beside its own.
    "fetch.max.bytes": 4 * 2**20,
    "queued.max.messages.kbytes": 16 * 1024,
    "queued.min.messages": 50_000,
}
_FIXED: Final = {
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
}
_UNREADABLE: Final = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


class KafkaReader:
    """Implements `Reader`. It never joins the group or commits, but librdkafka wants a group's name."""

    def __init__(self, connection: Connection, group: str) -> None:
        self._connection = connection
        self._consumer = connection.client(Consumer, _DEFAULTS, {**_FIXED, "group.id": group})
        self._assigned_at: dict[Partition, int] = {}

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self._call(self._consumer.incremental_assign, topic_partitions(offsets))
        self._assigned_at.update(offsets)

    def unassign(self, partitions: Collection[Partition]) -> None:
        # A pause would outlast the assignment.
        self.resume(partitions)
        self._call(self._consumer.incremental_unassign, _named(partitions))

    def pause(self, partitions: Collection[Partition]) -> None:
        self._call(self._consumer.pause, _named(partitions))

    def resume(self, partitions: Collection[Partition]) -> None:
        self._call(self._consumer.resume, _named(partitions))

    def read(self, at_most: int, timeout_ms: int) -> list[Batch]:
        consumer = self._consumer
        messages = consumer.consume(at_most, 0)
        # With a time-out, `consume` waits for the whole number.
        if not messages and timeout_ms and (messages := consumer.consume(1, timeout_ms / 1000)):
            messages += consumer.consume(at_most - 1, 0)
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not self._is_error(message)]
        batches = [
            Batch((topic, number), list(records))
            for topic, of_topic in groupby(messages, Message.topic)
            for number, records in groupby(of_topic, Message.partition)
            if topic is not None and number is not None
        ]
        return batches

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        # Until its first record or marker, a partition's position is negative.
        found = self._call(self._consumer.position, _named(partitions)) or []
        return {(p.topic, p.partition): max(p.offset, self._assigned_at[p.topic, p.partition]) for p in found}

    def close(self) -> None:
        self._consumer.close()

    def _is_error(self, message: Any) -> bool:
        """librdkafka goes on by itself after the errors that are not raised here."""
        if not (error := message.error()):
            return False
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OutOfRange((message.topic(), message.partition()))
        doing = f"read {message.topic()} partition {message.partition()}"
        if error.code() in _UNREADABLE or error.fatal():
            raise HeadraceError(f"can't {doing} at offset {message.offset()}: {error.str()}")
        if not isinstance(problem := explained(self._connection, error, doing), Outage):
            raise problem
        return True

    def _call(self, method: Callable[[list[TopicPartition]], Any], partitions: list[TopicPartition]) -> Any:
        try:
            return method(partitions) if partitions else None
        except KafkaException as error:
            raise explained(self._connection, error.args[0], f"read {partitions[0].topic}") from None


def _named(partitions: Collection[Partition]) -> list[TopicPartition]:
    return [TopicPartition(*partition) for partition in partitions]
