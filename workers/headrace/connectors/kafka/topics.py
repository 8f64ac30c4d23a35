"""Reading and writing whole topics, for the commands that stand beside a worker."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, Final

from confluent_kafka import TIMESTAMP_CREATE_TIME, KafkaError, KafkaException, Message, Producer

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.config import ONE_REQUEST_IN_FLIGHT, Connection
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.log import Headers, Partition
from headrace.connectors.kafka.reader import KafkaReader
from headrace.errors import HeadraceError, Outage
from headrace.formats.records import MAX_RECORD_BYTES, Record

_TIMEOUT_S: Final = 30
# Long enough for Kafka to abort the transaction of a worker that died, which hides all that follows it.
_PATIENCE_S: Final = 90
_PRODUCER_DEFAULTS: Final = {"message.max.bytes": MAX_RECORD_BYTES, "message.timeout.ms": 1000 * _TIMEOUT_S}
_PRODUCER_FIXED: Final = {
    "enable.idempotence": True,
    **ONE_REQUEST_IN_FLIGHT,
    # As Java's producers and Headrace's workers place keys.
    "partitioner": "murmur2_random",
}


def stored_record(
    partition: Partition, offset: int, timestamp_ms: int, key: bytes | None, value: bytes | None, headers: Headers
) -> Record:
    """A record as a reader would have given it."""
    return Message(
        topic=partition[0],
        partition=partition[1],
        offset=offset,
        timestamp=(TIMESTAMP_CREATE_TIME, timestamp_ms),
        key=key,
        value=value,
        headers=list(headers),
    )


class Topics:
    """Raises at once if Kafka is out of reach."""

    def __init__(self, connection: Connection, app: str) -> None:
        self.connection, self._app = connection, app
        self.admin = KafkaAdmin(connection, app)
        self.admin.check()

    def partitions(self, names: Collection[str]) -> list[Partition]:
        found = self.admin.describe_topics(names)
        if absent := [name for name in names if name not in found]:
            hint = "a worker creates it when it starts; check --topic-prefix and --name"
            raise HeadraceError(f"there is no topic {absent[0]} at {self.connection.brokers}", hint)
        return [(name, number) for name, topic in found.items() for number in range(topic.partitions)]

    def read(self, names: Collection[str]) -> Iterator[Record]:
        """The committed records that the topics hold now."""
        partitions = self.partitions(names)
        start, end = self.admin.start_offsets(partitions), self.admin.end_offsets(partitions)
        with closing(KafkaReader(self.connection, self._app)) as reader:
            reader.assign(start)
            heard = time.monotonic()
            while unread := [one for one, at in reader.positions(partitions).items() if at < end[one]]:
                if time.monotonic() - heard > _PATIENCE_S:
                    raise Outage(f"Kafka at {self.connection.brokers} does not give the rest of {unread[0][0]}")
                for batch in reader.read(1000, 100):
                    yield from (record for record in batch.records if record.offset() < end[batch.partition])
                    heard = time.monotonic()

    def follow(self, start: Mapping[Partition, int]) -> Iterator[Record]:
        """Committed records, for ever."""
        with closing(KafkaReader(self.connection, self._app)) as reader:
            reader.assign(start)
            while True:
                for batch in reader.read(1000, 100):
                    yield from batch.records


class Sender:
    """A producer that waits when its queue is full, and raises if a record is not delivered.

    With a `transactional_id`, it first ends the work of any other sender that has the same one.
    """

    def __init__(self, connection: Connection, transactional_id: str | None = None) -> None:
        self._connection = connection
        fixed = _PRODUCER_FIXED | ({"transactional.id": transactional_id} if transactional_id else {})
        self._producer = connection.client(Producer, _PRODUCER_DEFAULTS, fixed)
        self._failure: HeadraceError | None = None
        self.delivered = 0
        if transactional_id:
            with self._explaining("start transactions"):
                self._producer.init_transactions(_TIMEOUT_S)

    def send(self, topic: str, **record: Any) -> None:
        with self._explaining(f"write to {topic}"):
            while True:
                try:
                    self._producer.produce(topic, on_delivery=self._note, **record)
                    break
                except BufferError:
                    self._producer.poll(0.1)
            self._producer.poll(0)

    def flush(self) -> None:
        with self._explaining("write"):
            self._producer.flush()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explaining("commit"):
            self._producer.begin_transaction()
            try:
                yield
                self.flush()
                self._producer.commit_transaction(_TIMEOUT_S)
            except BaseException:
                # Left open, it would hold up the workers that read these topics until it timed out.
                with suppress(KafkaException, SystemError):
                    self._producer.abort_transaction(_TIMEOUT_S)
                raise

    @contextmanager
    def _explaining(self, doing: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            if error.args[0].code() in (KafkaError._FATAL, KafkaError._FENCED):
                raise self._ended() from None
            raise self._failure or explained(self._connection, error.args[0], doing) from None
        except SystemError:
            # The client gives this when a fatal error and a delivery report come in one poll.
            raise self._ended() from None
        if self._failure:
            raise self._failure

    def _ended(self) -> HeadraceError:
        hint = "another run of this command may have taken over; what was committed stays"
        return HeadraceError(f"Kafka at {self._connection.brokers} takes no more records from this run", hint)

    def _note(self, error: Any, record: Any) -> None:
        if error:
            self._failure = self._failure or explained(self._connection, error, f"write to {record.topic()}")
        else:
            self.delivered += 1
