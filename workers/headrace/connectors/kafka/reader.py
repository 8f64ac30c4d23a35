"""Reads hand-assigned partitions from a real broker."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from itertools import accumulate, groupby
from typing import Any, Final

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from headrace.connectors.kafka.admin import ask_for_leaders, topic_partitions
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.contact import Contact
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.fetch_size import FetchSize
from headrace.connectors.kafka.log import BYTES_A_PARTITION_FETCH, BYTES_A_READ, Batch, OutOfRange, Partition
from headrace.connectors.kafka.rights import Right
from headrace.errors import HeadraceError, Outage

_DEFAULTS: Final = {
    # A partition that is assigned or resumed waits for the fetch in flight.
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 5,
    "fetch.error.backoff.ms": 100,
    # Each queued record costs a few hundred bytes beside its own, and a long queue leaves the CPU's cache. What it
    # holds of a partition that is stopped must be fetched again.
    "queued.max.messages.kbytes": 4 * 1024,
    "queued.min.messages": 10_000,
}
# The client names every partition in every fetch, and by default fetches again for each record that arrives. With many
# partitions that alone fills a broker's core, so the broker is asked to gather records for a moment.
_MANY_PARTITIONS: Final = 32
_GATHERING: Final = {"fetch.min.bytes": BYTES_A_PARTITION_FETCH, "fetch.wait.max.ms": 25}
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
_PARKED_BYTES: Final = 10 * 2**20
_READ_AHEAD_BYTES: Final = 8 * 2**20
_READ_AHEAD_RECORDS_A_STEP: Final = 500
_OVERHEAD_BYTES_A_RECORD: Final = 200
# Enough to work on while a partition that was stopped starts again.
_REFETCH_AT_RECORDS: Final = 10_000


class _Waiting:
    """Messages that librdkafka has given, and no read has returned."""

    def __init__(self) -> None:
        self.messages: list[Any] = []
        self.value_bytes = 0

    @property
    def size_bytes(self) -> int:
        return self.value_bytes + _OVERHEAD_BYTES_A_RECORD * len(self.messages)

    def add(self, messages: list[Any]) -> None:
        self.messages += messages
        self.value_bytes += sum(map(len, messages))

    def take(self, at_most: int) -> list[Any]:
        """The first of them, as many as one read may return."""
        taken = self.messages[:at_most]
        value_bytes = self.value_bytes if len(taken) == len(self.messages) else sum(map(len, taken))
        if value_bytes > BYTES_A_READ:
            del taken[bisect_left(list(accumulate(map(len, taken))), BYTES_A_READ) + 1 :]
            value_bytes = sum(map(len, taken))
        del self.messages[: len(taken)]
        self.value_bytes -= value_bytes
        return taken


class _Parked(_Waiting):
    """What was fetched for a partition while it was paused."""

    def __init__(self, fetched_to: int) -> None:
        super().__init__()
        self.fetched_to = fetched_to
        self.refetch_at_records = 0


class KafkaReader:
    """Implements `LogReader`. It never joins the group or commits, but librdkafka wants a group's name.

    Positions are taken only from what is read. librdkafka's own are reset in another thread, so just after an
    assignment they may be those of the one before, and trusting them would skip records.
    """

    def __init__(self, connection: Connection, group: str) -> None:
        self._connection = connection
        self._group, self._gathers, self._fetch_size = group, False, FetchSize()
        self._consumer, self._contact = self._new_consumer(), Contact()
        self._positions: dict[Partition, int] = {}
        self._paused: set[Partition] = set()
        # Fetching goes on for a paused partition until too much is parked, since starting it again takes a while and
        # throws away what was on its way. Most pauses are over sooner.
        self._parked: dict[Partition, _Parked] = {}
        self._stopped: set[Partition] = set()
        # What was read ahead, or the last read had no room for.
        self._surplus = _Waiting()
        self.is_closed = False

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        new_topics = {topic for topic, _ in offsets} - {topic for topic, _ in self._positions}
        self._positions.update(offsets)
        self._call(self._consumer.incremental_assign, offsets)
        for topic in new_topics:
            ask_for_leaders(self._consumer, topic)

    def unassign(self, partitions: Collection[Partition]) -> None:
        self._stop(partitions)
        self._stopped.difference_update(partitions)
        self._paused.difference_update(partitions)
        for partition in partitions:
            del self._positions[partition]
            self._parked.pop(partition, None)

    def pause(self, partitions: Collection[Partition]) -> None:
        self._paused.update(partitions)
        for partition in partitions:
            self._parked.setdefault(partition, _Parked(self._positions[partition]))

    def resume(self, partitions: Collection[Partition]) -> None:
        self._paused.difference_update(partitions)

    def read(self, at_most: int, timeout_ms: int) -> list[Batch]:
        while partition := next((one for one in self._parked if one not in self._paused), None):
            if records := self._unpark(partition, at_most):
                return [Batch(partition, records)]
        surplus = self._surplus
        if (room := at_most - len(surplus.messages)) > 0 and surplus.value_bytes < BYTES_A_READ:
            surplus.add(self._consume(room, 0 if surplus.messages else timeout_ms))
        messages = surplus.take(at_most)
        is_full = len(messages) >= at_most or bool(surplus.messages)
        if any(map(Message.error, messages)):
            messages = [message for message in messages if not (message.error() and self._heed(message))]
        runs: dict[Any, list[Any]] = {}
        for topic, of_topic in groupby(messages, Message.topic):
            for number, run in groupby(of_topic, Message.partition):
                runs.setdefault((topic, number), []).extend(run)
        for partition, records in runs.items():
            self._reach(partition, records[-1].offset() + 1)
        grows = is_full and self._fetch_size.note_full_read(list(runs), len(messages))
        if parked := runs.keys() & self._parked.keys():
            self._park({partition: runs.pop(partition) for partition in parked})
        if grows and self._connection.options.keys().isdisjoint(self._fetch_size.limits):
            self._renew()
        return [Batch(partition, records) for partition, records in runs.items()]

    def read_ahead(self) -> bool:
        """Take a few records from librdkafka for later reads, in time that would be idle. Returns whether it did."""
        if self._surplus.size_bytes >= _READ_AHEAD_BYTES:
            return False
        self._surplus.add(messages := self._consumer.consume(_READ_AHEAD_RECORDS_A_STEP, 0))
        return bool(messages)

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return {partition: self._positions[partition] for partition in partitions}

    def close(self) -> None:
        self.is_closed, self._surplus = True, _Waiting()
        self._consumer.close()

    def _consume(self, at_most: int, timeout_ms: int) -> list[Any]:
        consumer = self._consumer
        messages: list[Any] = consumer.consume(at_most, 0)
        # With a time-out, `consume` waits for the whole number.
        if not messages and timeout_ms and (messages := consumer.consume(1, timeout_ms / 1000)):
            messages += consumer.consume(at_most - 1, 0)
        if messages:
            self._contact.note_answer()
        else:
            self._renew_if_needed()
        return messages

    def _new_consumer(self) -> Consumer:
        gathers = self._gathers and self._connection.options.keys().isdisjoint(_GATHERING)
        defaults = _DEFAULTS | self._fetch_size.for_new_consumer() | (_GATHERING if gathers else {})
        return self._connection.client(Consumer, defaults, {**_FIXED, "group.id": self._group})

    def _renew_if_needed(self) -> None:
        partition, is_wide = next(iter(self._positions), None), len(self._positions) > _MANY_PARTITIONS
        if not partition or self._surplus.messages:
            return
        if is_wide != self._gathers or self._contact.is_lost(self._consumer, partition[0]):
            self._gathers = is_wide
            self._renew()

    def _renew(self) -> None:
        """A new consumer goes on from the positions, so what was fetched beyond them is dropped."""
        self._consumer.close()
        self._consumer, self._surplus = self._new_consumer(), _Waiting()
        self._call(self._consumer.incremental_assign, self._positions.keys() - self._stopped)
        for topic in {topic for topic, _ in self._positions}:
            ask_for_leaders(self._consumer, topic)

    def _park(self, runs: Mapping[Partition, list[Any]]) -> None:
        for partition, records in runs.items():
            self._parked[partition].add(records)
        if (parked_bytes := sum([parked.size_bytes for parked in self._parked.values()])) > _PARKED_BYTES:
            # What a stopped partition has parked must not stop those that are paused only for a moment.
            share_bytes = _PARKED_BYTES / len(self._parked) if parked_bytes < 2 * _PARKED_BYTES else 0
            if full := {one: self._parked[one] for one in runs if self._parked[one].size_bytes > share_bytes}:
                self._stop(full)
                for parked in full.values():
                    parked.refetch_at_records = min(_REFETCH_AT_RECORDS, len(parked.messages) // 2)

    def _unpark(self, partition: Partition, at_most: int) -> list[Any]:
        parked = self._parked[partition]
        records = parked.take(at_most)
        if partition in self._stopped and len(parked.messages) <= parked.refetch_at_records:
            self._stopped.remove(partition)
            self._call(self._consumer.incremental_assign, [partition])
        if not parked.messages:
            del self._parked[partition]
        self._positions[partition] = records[-1].offset() + 1 if parked.messages else parked.fetched_to
        return records

    def _stop(self, partitions: Collection[Partition]) -> None:
        self._call(self._consumer.incremental_unassign, [one for one in partitions if one not in self._stopped])
        self._stopped.update(partitions)
        before, self._surplus = self._surplus.messages, _Waiting()
        self._surplus.add([one for one in before if (one.topic(), one.partition()) not in self._stopped])

    def _reach(self, partition: Partition, offset: int) -> None:
        if parked := self._parked.get(partition):
            parked.fetched_to = max(parked.fetched_to, offset)
        elif offset > self._positions.get(partition, offset):
            self._positions[partition] = offset

    def _heed(self, event: Any) -> bool:
        """librdkafka goes on by itself after the errors that are not raised here."""
        error, partition = event.error(), (event.topic(), event.partition())
        doing = f"read {partition[0]} partition {partition[1]}" if partition[0] else "read"
        needs = [Right("topic", partition[0], "Read")] if partition[0] else []
        if error.code() == KafkaError._PARTITION_EOF:
            self._reach(partition, event.offset())
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OutOfRange(partition)
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            # librdkafka looks for the group's coordinator unasked, and reads on without it.
            pass
        elif error.code() in _UNREADABLE or error.fatal():
            raise HeadraceError(f"can't {doing} at offset {event.offset()}: {error.str()}")
        elif not isinstance(problem := explained(self._connection, error, doing, *needs), Outage):
            raise problem
        return True

    def _call(self, method: Callable[[list[TopicPartition]], None], partitions: Collection[Partition]) -> None:
        try:
            if partitions:
                parked = {one: self._parked[one].fetched_to for one in partitions if one in self._parked}
                method(topic_partitions(self.positions(partitions) | parked))
        except KafkaException as error:
            raise explained(self._connection, error.args[0], "change what is read") from None
