"""Topics, offsets and the group on a real broker."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Final

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from headrace.cluster.kafka_config import Connection
from headrace.cluster.log import Partition, TopicInfo, TopicSpec
from headrace.errors import HeadraceError, Outage

REQUEST_TIMEOUT_S: Final = 10
_OFFSETS_TIMEOUT_S: Final = 3
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
# A busy broker takes long over a few hundred partitions.
_CREATE_TIMEOUT_S: Final = 120
_LIMITS_FRESH_S: Final = 60
_ASK_AGAIN_S: Final = 0.1
# A new partition has no leader for a moment, and neither has one whose leader is being changed.
_LEADERLESS: Final = {
    KafkaError._NOENT,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
}
_DENIED: Final = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_REFUSED: Final = {
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
}


def explained(connection: Connection, error: Any, doing: str) -> HeadraceError:
    """An `Outage`, unless trying again can't help."""
    message = f"Kafka at {connection.brokers} could not {doing}: {connection.hide_secrets(error.str())}"
    if error.code() in _DENIED:
        return HeadraceError(message, hint="docs/security.md lists the rights that a worker needs")
    return HeadraceError(message) if error.code() in _REFUSED else Outage(message)


def topic_partitions(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for (topic, number), offset in offsets.items()]


def _limits(config: Mapping[str, Any]) -> tuple[int, int | None]:
    """`TopicInfo`'s largest record and retention."""
    values = {name: entry.value or "" for name, entry in config.items()}
    by_event_time = values.get("message.timestamp.type") == "CreateTime" and "delete" in values["cleanup.policy"]
    retention_ms = int(values["retention.ms"]) if by_event_time else -1
    return int(values["max.message.bytes"]), retention_ms if retention_ms >= 0 else None


class KafkaAdmin:
    """Implements `Admin`."""

    def __init__(self, connection: Connection, group: str) -> None:
        self._connection = connection
        self._group = group
        self._last_error: Any = None
        self._admin = connection.client(AdminClient, {}, {"error_cb": self._note})
        self._announcer: Producer | None = None
        self._limits: dict[str, tuple[float, tuple[int, int | None]]] = {}

    def check(self) -> None:
        """Raise an error that says why, unless a broker answers."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        answer = self._admin.describe_cluster(request_timeout=REQUEST_TIMEOUT_S)
        while not answer.done() and time.monotonic() < deadline:
            self._admin.poll(0.01)
            if self._last_error and self._last_error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                break
        if not answer.done() or answer.exception():
            cause = self._last_error.str() if self._last_error else "no answer"
            raise Outage(f"can't reach Kafka at {self._connection.brokers}: {self._connection.hide_secrets(cause)}")

    def create_topics(self, specs: Collection[TopicSpec]) -> None:
        # Asking first lets a worker run without the right to create topics.
        names = {spec.name for spec in specs}
        topics = self._describe(names)
        if missing := [NewTopic(s.name, s.partitions, config=dict(s.config)) for s in specs if s.name not in topics]:
            for name, created in self._admin.create_topics(missing, request_timeout=_CREATE_TIMEOUT_S).items():
                self._result(created, f"create the topic {name}", unless=KafkaError.TOPIC_ALREADY_EXISTS)
        # The brokers hear of a new topic a moment after the controller has made it.
        deadline = time.monotonic() + _CREATE_TIMEOUT_S
        while len(topics) < len(names):
            if time.monotonic() > deadline:
                raise Outage(f"Kafka at {self._connection.brokers} does not show the topics that it has created")
            time.sleep(_ASK_AGAIN_S)
            topics = self._describe(names)
        # Only a leader tells its partition's end. Another worker may have made the topics just now, so ask for all.
        partitions = [(name, partition.id) for name, topic in topics.items() for partition in topic.partitions]
        self._offsets(partitions, _LATEST, _CREATE_TIMEOUT_S)

    def describe_topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        topics = self._describe(names)
        now = time.monotonic()
        if stale := [name for name in topics if name not in self._limits or self._limits[name][0] < now]:
            resources = [ConfigResource(ResourceType.TOPIC, name) for name in stale]
            for resource, config in self._admin.describe_configs(resources, request_timeout=REQUEST_TIMEOUT_S).items():
                limits = _limits(self._result(config, f"read the settings of {resource.name}"))
                self._limits[resource.name] = now + _LIMITS_FRESH_S, limits
        return {
            name: TopicInfo(str(topic.topic_id), len(topic.partitions), *self._limits[name][1])
            for name, topic in topics.items()
        }

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _EARLIEST)

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _LATEST)

    def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        if offsets:
            self._admin.delete_records(topic_partitions(offsets), request_timeout=REQUEST_TIMEOUT_S)

    def group_size(self) -> int:
        [group] = self._admin.describe_consumer_groups([self._group], request_timeout=REQUEST_TIMEOUT_S).values()
        found = self._result(group, f"describe the group {self._group}", unless=KafkaError.GROUP_ID_NOT_FOUND)
        return len(found.members) if found else 0

    def announce(self, topic: str, value: bytes, *, wait: bool) -> None:
        if self._announcer is None:
            fixed = {"linger.ms": 0, "message.timeout.ms": 1000 * REQUEST_TIMEOUT_S}
            self._announcer = self._connection.client(Producer, {}, fixed)
        outcomes: list[Any] = []
        with suppress(KafkaException, BufferError):
            self._announcer.produce(topic, value, partition=0, on_delivery=lambda error, _: outcomes.append(error))
        self._announcer.flush(REQUEST_TIMEOUT_S + 1 if wait else 0)
        if wait and outcomes != [None]:
            error = outcomes[0] if outcomes else KafkaError(KafkaError._TIMED_OUT)
            raise explained(self._connection, error, f"write to {topic}")

    def close(self) -> None:
        if self._announcer is not None:
            self._announcer.purge(blocking=False)
            self._announcer.flush(0)

    def _note(self, error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    def _describe(self, names: Collection[str]) -> dict[str, Any]:
        if not names:
            return {}
        asked = self._admin.describe_topics(TopicCollection(list(names)), request_timeout=REQUEST_TIMEOUT_S)
        found = {
            name: self._result(topic, f"describe the topic {name}", unless=KafkaError.UNKNOWN_TOPIC_OR_PART)
            for name, topic in asked.items()
        }
        return {name: topic for name, topic in found.items() if topic}

    def _offsets(
        self, partitions: Collection[Partition], spec: Any, patience_s: float = _OFFSETS_TIMEOUT_S
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        deadline = time.monotonic() + patience_s
        while True:
            asked = self._admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=patience_s,
            )
            failed = {one: error.args[0].code() for one, answer in asked.items() if (error := answer.exception())}
            self._look_up_leaders({one.topic for one in failed})
            if time.monotonic() > deadline or _LEADERLESS.isdisjoint(failed.values()):
                break
            time.sleep(_ASK_AGAIN_S)
        return {
            (one.topic, one.partition): self._result(answer, f"tell the offsets of {one.topic}").offset
            for one, answer in asked.items()
        }

    def _look_up_leaders(self, topics: Collection[str]) -> None:
        """By itself, librdkafka would go on asking a former leader for offsets until its cache expires."""
        with suppress(KafkaException):
            for topic in topics:
                self._admin.list_topics(topic, _OFFSETS_TIMEOUT_S)

    def _result(self, future: Any, doing: str, unless: int | None = None) -> Any:
        try:
            return future.result()
        except KafkaException as error:
            if error.args[0].code() == unless:
                return None
            raise explained(self._connection, error.args[0], doing) from None
        finally:
            # Its log lines and errors queue up until they are served.
            self._admin.poll(0)
