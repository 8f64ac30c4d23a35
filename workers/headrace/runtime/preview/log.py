"""Kafka as a preview sees it: the sources are real, and the app's own topics stay empty."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Final, Protocol

from headrace.connectors.kafka.log import Batch, LogReader, Outgoing, Partition, TopicInfo, TopicSpec
from headrace.connectors.kafka.rights import Right
from headrace.runtime.names import MAX_INTERNAL_RECORD_BYTES


class ReadOnlyKafka(Protocol):
    """All that a preview may ask of the cluster."""

    def describe_topics(self, names: Collection[str]) -> dict[str, TopicInfo]: ...
    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...
    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...
    def stable_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...
    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> dict[Partition, int]: ...
    def reader(self) -> LogReader: ...


_OWN_TOPIC: Final = TopicInfo("preview", 1, MAX_INTERNAL_RECORD_BYTES)


class PreviewLog:
    """Implements `Log`. What is sent to it goes to `sent`, and no further.

    Unless it `follows`, the sources end where they did when it was made.
    """

    def __init__(
        self, kafka: ReadOnlyKafka, sources: Collection[str], sent: Callable[[str, Outgoing], None], *, follows: bool
    ) -> None:
        self._kafka, self._sources, self.send = kafka, frozenset(sources), sent
        self._found = kafka.describe_topics(sources)
        self.missing = [topic for topic in sources if topic not in self._found]
        partitions = [(name, number) for name, topic in self._found.items() for number in range(topic.partitions)]
        self._ends = None if follows else kafka.stable_offsets(partitions)

    def describe_topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        sources = self._sources.intersection(names)
        found = self._kafka.describe_topics(sources) if self._ends is None else dict(self._found)
        for name in self.missing:
            # A worker would create it. Here it has no partitions until somebody does.
            found[name] = TopicInfo("", found[name].partitions if name in found else 0, 0)
        return {name: found.get(name, _OWN_TOPIC) for name in names if name in found or name not in sources}

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return dict.fromkeys(partitions, 0) | self._kafka.start_offsets(self._real(partitions))

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        ends = self._kafka.end_offsets(self._real(partitions)) if self._ends is None else self._ends
        return {partition: ends.get(partition, 0) for partition in partitions}

    def stable_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        ends = self._kafka.stable_offsets(self._real(partitions)) if self._ends is None else self._ends
        return {partition: ends.get(partition, 0) for partition in partitions}

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> dict[Partition, int]:
        found, ends = self._kafka.offsets_at(self._real(partitions), time_ms), self._ends
        return {partition: at for partition, at in found.items() if ends is None or at < ends[partition]}

    def reader(self) -> LogReader:
        return _SourceReader(self._kafka.reader(), self._real, self._ends or {})

    def _real(self, partitions: Collection[Partition]) -> list[Partition]:
        return [partition for partition in partitions if partition[0] in self._sources]

    def poll_group(self, before_revoke: Callable[[], None]) -> Mapping[int, int]:
        return {0: 1}

    def missing_rights(self, rights: Collection[Right]) -> list[Right]:
        return []

    def has_joined(self) -> bool:
        return True

    def group_size(self) -> int:
        return 1

    def marker(self, slot: int) -> int | None:
        return None

    # The rest would write.

    def create_topics(self, specs: Collection[TopicSpec]) -> None: ...
    def alter_topic(self, name: str, config: Mapping[str, str]) -> None: ...
    def validate_creation(self, specs: Collection[TopicSpec]) -> None: ...
    def validate_alteration(self, name: str, config: Mapping[str, str]) -> None: ...
    def delete_before(self, offsets: Mapping[Partition, int]) -> None: ...
    def announce(self, topic: str, value: bytes, *, wait: bool, key: bytes | None = None) -> None: ...
    def join(self, changelog: str) -> None: ...
    def join_anew(self) -> None: ...
    def begin_session(self, batch_bytes: int) -> None: ...
    def commit(
        self, offsets: Mapping[Partition, int], markers: Mapping[int, int], meanwhile: Iterable[object] = ()
    ) -> None: ...
    def close(self) -> None: ...


class _SourceReader:
    """Reads the real partitions only, and those in `ends` no further than that."""

    def __init__(
        self,
        reader: LogReader,
        real: Callable[[Collection[Partition]], list[Partition]],
        ends: Mapping[Partition, int],
    ) -> None:
        self._reader, self._real, self._ends = reader, real, ends

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self._reader.assign({partition: offsets[partition] for partition in self._real(offsets)})

    def unassign(self, partitions: Collection[Partition]) -> None:
        self._reader.unassign(self._real(partitions))

    def pause(self, partitions: Collection[Partition]) -> None:
        self._reader.pause(self._real(partitions))

    def resume(self, partitions: Collection[Partition]) -> None:
        self._reader.resume(self._real(partitions))

    def read(self, at_most: int, timeout_ms: int) -> list[Batch]:
        batches = self._reader.read(at_most, timeout_ms)
        for batch in batches:
            if (end := self._ends.get(batch.partition)) is not None and batch.records[-1].offset() >= end:
                batch.records = [record for record in batch.records if record.offset() < end]
        return [batch for batch in batches if batch.records]

    def positions(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return dict.fromkeys(partitions, 0) | self._reader.positions(self._real(partitions))

    def close(self) -> None:
        self._reader.close()
