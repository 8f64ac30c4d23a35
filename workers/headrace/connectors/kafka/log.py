"""All that a worker asks of Kafka. `KafkaLog` is the real thing; the simulation has one in memory.

Any method may raise `Outage`. Reads see committed records only, and offsets have gaps where markers and aborted
records lie.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Protocol, Self

from headrace.connectors.kafka.rights import Right
from headrace.errors import HeadraceError, Interruption
from headrace.formats.records import Record

# A topic and a partition number.
Partition = tuple[str, int]
Headers = Sequence[tuple[str, bytes | None]]

# As a partition: `(murmur2(key) & 0x7fffffff) % partitions`.
BY_KEY: Final = -1
# A shuffle record holds a thousand rows, which take ten times its size once decoded. So a count is not limit enough.
BYTES_A_READ: Final = 2**20
# Rows wait for the slowest partition, so a fetch takes only this much of each. It takes a larger batch only from the
# partition whose turn it is to be first, so a worker writes none where it can choose.
BYTES_A_PARTITION_FETCH: Final = 2**17
# What topics get where there are brokers enough.
REPLICAS: Final = 3
REPLICATED: Final = {"min.insync.replicas": "2"}


class Aborted(Interruption):
    """The transaction did not commit, or may not have. Call `Log.begin_session` before the next."""


class Regrouped(Aborted):
    """The group changed between the last `Log.poll_group` and the commit, as it may whenever a worker comes or goes."""


class OutOfRange(HeadraceError):
    """A position that is being read no longer exists."""

    def __init__(self, partition: Partition) -> None:
        super().__init__(f"the position in {partition[0]} partition {partition[1]} no longer exists")
        self.partition = partition


@dataclass(slots=True)
class Batch:
    """One or more records of one partition, in offset order."""

    partition: Partition
    records: Sequence[Record]


@dataclass(slots=True)
class Outgoing:
    """Records for one topic, as parallel lists. The client can't write the timestamp 0, so that becomes 1."""

    values: Sequence[bytes | None]
    keys: Sequence[bytes | None]
    partitions: Sequence[int]
    times_ms: Sequence[int]
    headers: Sequence[Headers | None] | None = None

    @classmethod
    def to_partition(
        cls, partition: int, keys: Sequence[bytes | None], values: Sequence[bytes | None], time_ms: int
    ) -> Self:
        return cls(values, keys, [partition] * len(keys), [time_ms] * len(keys))


@dataclass(frozen=True)
class TopicSpec:
    name: str
    partitions: int
    config: Mapping[str, str] = field(default_factory=dict)
    # The settings of `config` that the app can't do without, whoever made the topic.
    required: tuple[str, ...] = ()
    # Those that a person may set otherwise on the topic, but that must not be left to the broker's default.
    not_inherited: tuple[str, ...] = ()


@dataclass(frozen=True)
class TopicInfo:
    # Differs between a deleted topic and a new one of the same name.
    incarnation: str
    partitions: int
    max_record_bytes: int
    # The broker may delete a record whose own timestamp is older than this.
    retention_ms: int | None = None
    # The broker refuses a record with no key, or with a timestamp that is further than this from its clock.
    needs_key: bool = False
    most_before_ms: int | None = None
    most_after_ms: int | None = None
    # Every setting, and the names of those that come from the broker's defaults.
    config: Mapping[str, str] = field(default_factory=dict)
    inherited: frozenset[str] = frozenset()
    replicas: int = 1


class Admin(Protocol):
    def create_topics(self, specs: Collection[TopicSpec]) -> None:
        """Create those that are missing. Those that exist are left as they are.

        A cluster of three brokers or more keeps three replicas of each, and takes a write once two have it.
        """

    def missing_rights(self, rights: Collection[Right]) -> list[Right]:
        """Those that the brokers say this client lacks. Others may still show when they are used."""

    def alter_topic(self, name: str, config: Mapping[str, str]) -> None:
        """Change these settings and no others."""

    def describe_topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        """Missing topics are left out."""

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Fresh from the broker, counting the records of open transactions."""

    def stable_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Where the first undecided transaction begins, or else the end. No committed reader gets past it."""

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> dict[Partition, int]:
        """Of the first record whose timestamp is this or later. A partition that has none is left out."""

    def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        """Delete the records before these offsets. Best effort: it neither waits nor raises."""

    def group_size(self) -> int:
        """How many members the app's group has."""

    def announce(self, topic: str, value: bytes, *, wait: bool, key: bytes | None = None) -> None:
        """Append to partition 0, outside any transaction. Without `wait` it may be lost, and never raises."""

    def validate_creation(self, specs: Collection[TopicSpec]) -> None:
        """Raise what `create_topics` would, and create nothing."""

    def validate_alteration(self, name: str, config: Mapping[str, str]) -> None:
        """Raise what `alter_topic` would, and change nothing."""


class LogReader(Protocol):
    """Reads partitions that are assigned by hand."""

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        """Add these partitions, which are not assigned yet. They start unpaused."""

    def unassign(self, partitions: Collection[Partition]) -> None: ...

    def pause(self, partitions: Collection[Partition]) -> None: ...

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def read(self, at_most: int, timeout_ms: int) -> list[Batch]:
        """Wait until there are records or the time is up. It may return nothing although records exist.

        It ends with the record that brings the values to `BYTES_A_READ`.
        After `OutOfRange` records of other partitions may have been dropped: assign them all afresh.
        """

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Offsets before which `read` has returned everything. They pass trailing markers and aborted records."""

    def close(self) -> None: ...


class Log(Admin, Protocol):
    """One worker's connection: a member of the app's group, with one transactional producer."""

    def reader(self) -> LogReader:
        """A new reader, which the caller closes."""

    def join(self, changelog: str) -> None:
        """Ask the group for a share of this topic's partitions. Whoever holds partition i owns slot i."""

    def join_anew(self) -> None:
        """Leave the group, and join it as a new member. The slots count as lost, so nothing is committed for them."""

    def poll_group(self, before_revoke: Callable[[], None]) -> Mapping[int, int]:
        """The slots owned now, each with a number that changes whenever the slot is granted anew. It does not wait.

        `before_revoke` runs before slots are handed over in good order. It may commit, and does not raise. It is not
        called for slots that were lost to a time-out. `commit` speaks for the member as of the last call.
        """

    def has_joined(self) -> bool:
        """Whether the group has ever told this member its share, which may be empty."""

    def marker(self, slot: int) -> int | None:
        """The slot's last committed checkpoint number, if the group remembers one.

        While a transaction that has sent this marker is undecided, it waits or raises `Outage`.
        """

    def begin_session(self, batch_bytes: int) -> None:
        """Start the producer afresh, ending its open transaction. No batch of several records tops `batch_bytes`."""

    def send(self, topic: str, records: Outgoing) -> None:
        """Add records to the transaction, opening one if need be. May raise `Aborted`."""

    def commit(
        self, offsets: Mapping[Partition, int], markers: Mapping[int, int], meanwhile: Iterable[object] = ()
    ) -> None:
        """Commit the transaction with the group's offsets and each slot's checkpoint number, or raise `Aborted`.

        `offsets` must include the changelog partition of each slot in `markers`: the number rides on that offset.
        Offsets are refused from a member that the group has dropped. With none, a dropped member commits freely.

        `meanwhile` is work that sends and raises nothing, a step for each item, taken while the broker is awaited.
        """

    def close(self) -> None:
        """Abort what is open and leave the group."""
