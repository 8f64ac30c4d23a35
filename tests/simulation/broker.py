"""A Kafka broker in memory: partitions, transactions and one consumer group. Nothing in it reads a clock."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter

from headrace.connectors.kafka.log import Aborted, OutOfRange

MAX_RECORD_BYTES = 1_048_588


@dataclass(eq=False)
class Transaction:
    # "open", "committed" or "aborted".
    state: str = "open"
    partitions: dict = field(default_factory=dict)
    # (topic, partition) -> (offset, checkpoint number or None)
    offsets: dict = field(default_factory=dict)


@dataclass(slots=True)
class Stored:
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp_ms: int
    headers: list | None
    transaction: Transaction | None

    @property
    def is_committed(self):
        return self.transaction is None or self.transaction.state == "committed"


class PartitionLog:
    def __init__(self):
        self.records = []
        self.start = self.end = 0
        # The first offset of each open transaction.
        self.open = {}

    def append(self, key, value, timestamp_ms, headers=None, transaction=None):
        if transaction:
            self.open.setdefault(transaction, self.end)
            transaction.partitions[self] = None
        self.records.append(Stored(self.end, key, value, timestamp_ms, list(headers) if headers else None, transaction))
        self.end += 1

    @property
    def stable_end(self):
        return min(self.open.values(), default=self.end)

    def read(self, offset, at_most):
        """Committed records from this offset on, and the position after them."""
        found, stable_end = [], self.stable_end
        for index in range(bisect_left(self.records, offset, key=attrgetter("offset")), len(self.records)):
            record = self.records[index]
            if record.offset >= stable_end:
                break
            if record.is_committed:
                if len(found) == at_most:
                    return found, found[-1].offset + 1
                found.append(record)
        return found, max(offset, stable_end)

    def delete_before(self, offset):
        self.start = max(self.start, min(offset, self.end))
        self.records = [record for record in self.records if record.offset >= self.start]

    def compact(self, before_offset):
        """Keep each key's last committed record. Tombstones stay, as they do for a day in Kafka."""
        limit = min(before_offset, self.stable_end)
        old = [record for record in self.records if record.offset < limit]
        last = {record.key: record for record in old if record.is_committed}
        self.records[: len(old)] = [record for record in old if last.get(record.key) is record]


@dataclass
class Topic:
    incarnation: str
    config: dict
    partitions: list


class Group:
    """Cooperative: a slot goes to its new owner only once the old one has given it up or has been dropped."""

    def __init__(self):
        self.members = []
        # slot -> (member, grant number)
        self.owners = {}
        self.offsets = {}
        self._grants = count(1)

    def drop(self, member):
        if member in self.members:
            self.members.remove(member)
        self.release(member, self.held(member))

    def held(self, member):
        return {slot: grant for slot, (owner, grant) in self.owners.items() if owner is member}

    def release(self, member, slots):
        for slot in self.held(member).keys() & slots:
            del self.owners[slot]

    def surplus(self, member, slot_count):
        return sorted(self.held(member))[self._share(member, slot_count) :]

    def grant(self, member, slot_count):
        free = [slot for slot in range(slot_count) if slot not in self.owners]
        for slot in free[: max(0, self._share(member, slot_count) - len(self.held(member)))]:
            self.owners[slot] = member, next(self._grants)

    def _share(self, member, slot_count):
        each, extra = divmod(slot_count, len(self.members))
        return each + (self.members.index(member) < extra)


class Broker:
    def __init__(self):
        self.topics = {}
        # The settings of a topic that has none of its own.
        self.defaults = {"cleanup.policy": "delete"}
        self.group = Group()
        self.transactions = []
        self._incarnations = count(1)

    def create(self, name, partitions, config=()):
        if name not in self.topics:
            logs = [PartitionLog() for _ in range(partitions)]
            self.topics[name] = Topic(f"incarnation-{next(self._incarnations)}", dict(config), logs)

    def partition(self, partition):
        topic, number = partition
        return self.topics[topic].partitions[number]

    def fetch(self, partition, offset, at_most):
        log = self.partition(partition)
        if not log.start <= offset <= log.end:
            raise OutOfRange(partition)
        return log.read(offset, at_most)

    def committed(self, topic):
        """For each partition, what a `read_committed` reader sees."""
        return [log.read(log.start, None)[0] for log in self.topics[topic].partitions]

    def begin(self):
        self.transactions.append(transaction := Transaction())
        return transaction

    def send_offsets(self, transaction, member, offsets):
        if offsets and member not in self.group.members:
            raise Aborted("the group has dropped this member")
        transaction.offsets |= offsets

    def finish(self, transaction, state):
        if transaction.state != "open":
            return
        transaction.state = state
        self.transactions.remove(transaction)
        for log in transaction.partitions:
            del log.open[transaction]
            # The marker takes an offset.
            log.end += 1
        if state == "committed":
            self.group.offsets |= transaction.offsets
