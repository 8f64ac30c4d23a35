"""Looks at a cluster's topics, for the commands that write nothing."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import Final, NamedTuple

from confluent_kafka import KafkaException

from headrace.connectors.kafka.admin import REQUEST_TIMEOUT_S, KafkaAdmin
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.log import Partition
from headrace.connectors.kafka.reader import KafkaReader
from headrace.errors import Outage
from headrace.formats.records import Record

_PATIENCE_S: Final = 30


class Stretch(NamedTuple):
    """The first records of a range of offsets, up to a count and about a size."""

    offsets: range
    most_records: int
    most_bytes: int


class Browser(KafkaAdmin):
    """Raises at once if Kafka is out of reach. Its readers join no group and commit no offset."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, "headrace")
        self.brokers = connection.brokers
        self.check()

    def reader(self) -> KafkaReader:
        return KafkaReader(self._connection, self._group)

    def partition_counts(self) -> dict[str, int]:
        """Of every topic that the user may see."""
        try:
            topics = self._admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics
        except KafkaException as error:
            raise explained(self._connection, error.args[0], "list its topics") from None
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def extents(self, partitions: list[Partition]) -> dict[Partition, range]:
        """The offsets that a committed reader can reach now."""
        starts, ends = self.start_offsets(partitions), self.stable_offsets(partitions)
        return {one: range(starts[one], max(starts[one], ends[one])) for one in partitions}

    def read(self, stretches: Mapping[Partition, Stretch]) -> dict[Partition, list[Record]]:
        found: dict[Partition, list[Record]] = {partition: [] for partition in stretches}
        room_bytes = {partition: one.most_bytes for partition, one in stretches.items()}
        if not (unread := {partition for partition, one in stretches.items() if one.offsets and one.most_records}):
            return found
        with closing(self.reader()) as reader:
            reader.assign({partition: stretches[partition].offsets.start for partition in unread})
            heard = time.monotonic()
            while unread:
                for batch in reader.read(1000, 50):
                    partition, heard = batch.partition, time.monotonic()
                    stretch, records = stretches[partition], found[partition]
                    for record in batch.records[: stretch.most_records - len(records)]:
                        if record.offset() in stretch.offsets and room_bytes[partition] > 0:
                            records.append(record)
                            room_bytes[partition] -= len(record.value() or b"")
                done = [
                    one
                    for one, position in reader.positions(unread).items()
                    if position >= stretches[one].offsets.stop
                    or len(found[one]) == stretches[one].most_records
                    or room_bytes[one] <= 0
                ]
                reader.unassign(done)
                unread.difference_update(done)
                if unread and time.monotonic() - heard > _PATIENCE_S:
                    raise Outage(f"Kafka at {self.brokers} does not give the records of {min(unread)[0]}")
        return found
