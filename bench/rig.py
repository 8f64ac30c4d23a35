"""The broker, Redis and the two cores that a measurement runs on."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Final

from confluent_kafka import Consumer, ConsumerGroupState, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic
from redis import Redis

import stack.kafka
import stack.redis
from bench.errors import BenchError
from bench.workload import PARTITIONS

_TIMEOUT_S: Final = 60
_ASK_AGAIN_S: Final = 0.05
# The inputs are dated in the past, and a peer's internal topics take their timestamps.
_BROKER_SETTINGS: Final = {"log.retention.ms": "-1", "log.segment.delete.delay.ms": "1000"}


class Rig:
    def __init__(self, brokers: str, redis_url: str, folder: Path, core: int) -> None:
        self.brokers, self.redis_url = brokers, redis_url
        self.folder = folder
        # The processor's. Everything else keeps off it.
        self.core = core
        self.admin = AdminClient({"bootstrap.servers": brokers})
        self._watchers: dict[str, Consumer] = {}

    def topics(self) -> set[str]:
        return set(self.admin.list_topics(timeout=_TIMEOUT_S).topics)

    def create_topics(self, names: Iterable[str], policy: str = "delete", partitions: int = PARTITIONS) -> None:
        """Returns once each partition has a leader. A producer that began sooner could lose records with no error.

        If a partition refuses a producer's first batch and is ready for the second, Kafka takes that one in spite of
        the gap (KAFKA-15591), and librdkafka concludes that the first was stored too.
        """
        topics = [NewTopic(name, partitions, config={"retention.ms": "-1", "cleanup.policy": policy}) for name in names]
        for created in self.admin.create_topics(topics).values():
            created.result(_TIMEOUT_S)
        made, deadline_s = [topic.topic for topic in topics], time.monotonic() + _TIMEOUT_S
        # Metadata names a leader before it is one, but only a leader tells its partition's end.
        while any(end.exception(_TIMEOUT_S) or end.result().offset < 0 for end in self._ends(made, partitions)):
            if time.monotonic() > deadline_s:
                raise BenchError(f"some partitions of {', '.join(made)} have no leader after {_TIMEOUT_S} s")
            time.sleep(_ASK_AGAIN_S)
            for name in made:
                # The client would otherwise remember that there was no such topic.
                self.admin.list_topics(name, _TIMEOUT_S)

    def end_offset_sum(self, topics: Iterable[str], partitions: int = PARTITIONS) -> int:
        return sum(end.result(_TIMEOUT_S).offset for end in self._ends(topics, partitions))

    def committed_events(self, group: str, topics: Iterable[str], partitions: int = PARTITIONS) -> int:
        """The inputs are written outside transactions, so their offsets count events."""
        asked = _partitions_of(topics, partitions)
        # The admin client's call for this crashes librdkafka while a new broker has no group coordinator.
        if group not in self._watchers:
            # It never joins the group. Reading uncommitted, it gets the last offsets without waiting for pending ones.
            settings = {"group.id": group, "enable.auto.commit": False, "isolation.level": "read_uncommitted"}
            self._watchers[group] = Consumer({"bootstrap.servers": self.brokers, **settings})
        deadline_s = time.monotonic() + _TIMEOUT_S
        while True:
            try:
                return sum(max(one.offset, 0) for one in self._watchers[group].committed(asked, _TIMEOUT_S))
            except KafkaException as error:
                # A new broker names itself as the coordinator a moment before it is one.
                if error.args[0].code() != KafkaError.NOT_COORDINATOR or time.monotonic() > deadline_s:
                    raise

    def has_assigned(self, group: str) -> bool:
        """Whether the group has members, and they have been given their partitions."""
        groups = self.admin.list_consumer_groups(states={ConsumerGroupState.STABLE}).result(_TIMEOUT_S)
        return any(one.group_id == group for one in groups.valid)

    def forget(self, run_name: str) -> None:
        """Deletes a run's topics and state, so that no later run shares the broker's core with their compaction."""
        if run_name in self._watchers:
            self._watchers.pop(run_name).close()
        if topics := [topic for topic in self.topics() if run_name in topic]:
            for deleted in self.admin.delete_topics(topics).values():
                error = deleted.exception(_TIMEOUT_S)
                # The broker lists a topic for a moment after it has been deleted.
                if error and error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise error
        with Redis.from_url(self.redis_url) as redis:
            for key in redis.scan_iter(f"*{run_name}*"):
                redis.delete(key)

    def _ends(self, topics: Iterable[str], partitions: int) -> list[Future[Any]]:
        asked = {one: OffsetSpec.latest() for one in _partitions_of(topics, partitions)}  # type: ignore[no-untyped-call]
        return list(self.admin.list_offsets(asked).values())


def _partitions_of(topics: Iterable[str], count: int) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for topic in topics for number in range(count)]


@contextmanager
def open_rig(brokers: str | None, redis_url: str | None) -> Iterator[Rig]:
    """Starts the servers that have no address. They inherit this process's cores, which are all but the last."""
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as held:
        os.sched_setaffinity(0, cores[:-1] or cores)
        held.callback(os.sched_setaffinity, 0, cores)
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="headrace-bench-")))
        brokers = brokers or held.enter_context(stack.kafka.Kafka(settings=_BROKER_SETTINGS, quick_start=False)).address
        redis_url = redis_url or held.enter_context(stack.redis.Redis()).url
        rig = Rig(brokers, redis_url, folder, cores[-1])
        # A client that outlives the broker logs its loss.
        held.callback(delattr, rig, "admin")
        yield rig
