"""One worker's connection to the broker in memory. tests/simulation/test_log_contract.py holds it to real Kafka."""

from itertools import islice, repeat

from confluent_kafka import TIMESTAMP_CREATE_TIME

from headrace.connectors.kafka.admin import topic_info
from headrace.connectors.kafka.log import BY_KEY, BYTES_A_READ, Aborted, Batch
from headrace.errors import Outage
from tests.simulation.broker import MAX_RECORD_BYTES


def murmur2(data: bytes) -> int:
    """Written apart from the worker's own, so that each checks the other."""
    mix, mask = 0x5BD1E995, 0xFFFFFFFF
    hashed = 0x9747B28C ^ len(data)
    whole = len(data) - len(data) % 4
    for start in range(0, whole, 4):
        word = int.from_bytes(data[start : start + 4], "little") * mix & mask
        hashed = (hashed * mix ^ (word ^ word >> 24) * mix) & mask
    if whole < len(data):
        hashed = (hashed ^ int.from_bytes(data[whole:], "little")) * mix & mask
    hashed = (hashed ^ hashed >> 13) * mix & mask
    return hashed ^ hashed >> 15


def partition_of(key: bytes, partitions: int) -> int:
    return (murmur2(key) & 0x7FFFFFFF) % partitions


class Network:
    """Between a connection and the broker. This one is perfect; the simulation's is not."""

    def fetch_size(self, partition, at_most):
        """How many records the next fetch may bring."""
        return at_most

    def steps_an_answer(self):
        """How much a worker gets done while it waits for the broker in a commit."""
        return 1

    def wait(self, timeout_ms):
        """A read found nothing."""

    def offsets_sent(self):
        """The middle of a commit."""


class Message:
    def __init__(self, partition, stored):
        self._partition = partition
        self._stored = stored

    def topic(self):
        return self._partition[0]

    def partition(self):
        return self._partition[1]

    def offset(self):
        return self._stored.offset

    def key(self):
        return self._stored.key

    def value(self):
        return self._stored.value

    def headers(self):
        return self._stored.headers

    def timestamp(self):
        return TIMESTAMP_CREATE_TIME, self._stored.timestamp_ms


class MemoryReader:
    def __init__(self, broker, network):
        self._broker = broker
        self._network = network
        self._positions = {}
        self._paused = set()

    def assign(self, offsets):
        assert self._positions.keys().isdisjoint(offsets), "a partition was assigned twice"
        self._positions |= offsets

    def unassign(self, partitions):
        for partition in partitions:
            del self._positions[partition]
        self._paused.difference_update(partitions)

    def pause(self, partitions):
        assert self._positions.keys() >= set(partitions), "a partition that is not assigned was paused"
        self._paused.update(partitions)

    def resume(self, partitions):
        self._paused.difference_update(partitions)

    def read(self, at_most, timeout_ms):
        batches, room_bytes = [], BYTES_A_READ
        for partition, position in self._positions.items():
            if partition in self._paused or position == self._broker.partition(partition).stable_end:
                continue
            if size := at_most and room_bytes > 0 and self._network.fetch_size(partition, at_most):
                records, self._positions[partition] = self._broker.fetch(partition, position, size)
                for taken, record in enumerate(records):
                    if room_bytes <= 0:
                        records, self._positions[partition] = records[:taken], record.offset
                        break
                    room_bytes -= len(record.value or b"")
                at_most -= len(records)
                if records:
                    batches.append(Batch(partition, [Message(partition, record) for record in records]))
        if not batches:
            self._network.wait(timeout_ms)
        return batches

    def positions(self, partitions):
        return {partition: self._positions[partition] for partition in partitions}

    def close(self):
        self._positions.clear()


class MemoryLog:
    def __init__(self, broker, network=None):
        self._broker = broker
        self._network = network or Network()
        self._changelog = None
        self._is_committing = False
        # Stands for the member id, which is new each time that the group is joined.
        self.member = None
        self.transaction = None

    def create_topics(self, specs):
        for spec in specs:
            self._broker.create(spec.name, spec.partitions, spec.config)

    def missing_rights(self, rights):
        return []

    def validate_creation(self, specs):
        """This broker allows everything."""

    def validate_alteration(self, name, config):
        """This broker allows everything."""

    def alter_topic(self, name, config):
        self._broker.topics[name].config |= config

    def describe_topics(self, names):
        defaults = {"max.message.bytes": MAX_RECORD_BYTES} | self._broker.defaults
        found = {name: self._broker.topics[name] for name in names if name in self._broker.topics}
        return {
            name: topic_info(t.incarnation, len(t.partitions), defaults | t.config, defaults.keys() - t.config)
            for name, t in found.items()
        }

    def start_offsets(self, partitions):
        return {partition: self._broker.partition(partition).start for partition in partitions}

    def end_offsets(self, partitions):
        return {partition: self._broker.partition(partition).end for partition in partitions}

    def stable_offsets(self, partitions):
        return {partition: self._broker.partition(partition).stable_end for partition in partitions}

    def offsets_at(self, partitions, time_ms):
        records = ((one, record) for one in partitions for record in reversed(self._broker.partition(one).records))
        return {partition: record.offset for partition, record in records if record.timestamp_ms >= time_ms}

    def delete_before(self, offsets):
        for partition, offset in offsets.items():
            self._broker.partition(partition).delete_before(offset)

    def group_size(self):
        return len(self._broker.group.members)

    def announce(self, topic, value, *, wait, key=None):
        self._broker.partition((topic, 0)).append(key, value, 0)

    def reader(self):
        return MemoryReader(self._broker, self._network)

    def join(self, changelog):
        self._changelog = changelog

    def join_anew(self):
        self._broker.group.drop(self.member)

    def poll_group(self, before_revoke):
        group, slot_count = self._broker.group, len(self._broker.topics[self._changelog].partitions)
        if self.member not in group.members:
            self.member = object()
            group.members.append(self.member)
        if surplus := group.surplus(self.member, slot_count):
            before_revoke()
            group.release(self.member, surplus)
        elif self.member in group.members:
            group.grant(self.member, slot_count)
        return group.held(self.member)

    def has_joined(self):
        return self.member in self._broker.group.members

    def marker(self, slot):
        partition = self._changelog, slot
        if any(partition in transaction.offsets for transaction in self._broker.transactions):
            raise Outage("a transaction that holds the slot's marker is undecided")
        return self._broker.group.offsets.get(partition, (None, None))[1]

    def begin_session(self, batch_bytes):
        self._abort()

    def send(self, topic, records):
        transaction, logs = self._open(), self._broker.topics[topic].partitions
        columns = records.partitions, records.keys, records.values, records.times_ms
        for partition, key, value, time_ms, headers in zip(*columns, records.headers or repeat(None), strict=False):
            assert partition != BY_KEY or key is not None, "a record without a key must name its partition"
            number = partition_of(key, len(logs)) if partition == BY_KEY else partition
            logs[number].append(key, value, time_ms or 1, headers, transaction)

    def commit(self, offsets, markers, meanwhile=()):
        numbers = {(self._changelog, slot): number for slot, number in markers.items()}
        steps = iter(meanwhile)
        sent = {partition: (offset, numbers.get(partition)) for partition, offset in offsets.items()}
        self._broker.send_offsets(self._open(), self.member, sent)
        self._network.offsets_sent()
        self._work(steps)
        self._broker.finish(self._open(), "committed")
        self.transaction = None
        self._work(steps)

    def close(self):
        self._abort()
        self._broker.group.drop(self.member)

    def _work(self, steps):
        self._is_committing = True
        try:
            list(islice(steps, self._network.steps_an_answer()))
        finally:
            self._is_committing = False

    def _open(self):
        assert not self._is_committing, "a record was sent in the middle of a commit"
        self.transaction = self.transaction or self._broker.begin()
        if self.transaction.state != "open":
            raise Aborted("the transaction timed out")
        return self.transaction

    def _abort(self):
        if self.transaction:
            self._broker.finish(self.transaction, "aborted")
        self.transaction = None
