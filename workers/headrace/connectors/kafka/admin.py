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

from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.log import Partition, TopicInfo, TopicSpec
from headrace.errors import HeadraceError, Outage

_LEADERS_TIMEOUT_S: Final = 0.1
REQUEST_TIMEOUT_S: Final = 10
_OFFSETS_TIMEOUT_S: Final = 3
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
# A busy broker takes long over a few hundred partitions.
_CREATE_TIMEOUT_S: Final = 120
_LIMITS_FRESH_S: Final = 60
ASK_AGAIN_S: Final = 0.1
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
_CURES: Final = {
    KafkaError.INVALID_RECORD: "if the topic is compacted, give the sink a `key` or set cleanup.policy=delete. "
    "If the broker validates records, its log says why it refused this one",
    KafkaError.INVALID_TIMESTAMP: "check the worker's clock against the broker's, or raise the topic's "
    "message.timestamp.before.max.ms and message.timestamp.after.max.ms",
    KafkaError.MSG_SIZE_TOO_LARGE: "raise the topic's max.message.bytes",
    KafkaError.RECORD_LIST_TOO_LARGE: "raise the topic's segment.bytes above its max.message.bytes",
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
    *_CURES,
}
# Kafka's way to say "no limit" is the largest long.
_UNLIMITED_MS: Final = 2**63 - 1


def explained(connection: Connection, error: Any, doing: str) -> HeadraceError:
    """An `Outage`, unless trying again can't help."""
    message = f"Kafka at {connection.brokers} could not {doing}: {connection.hide_secrets(error.str())}"
    if error.code() in _DENIED:
        return HeadraceError(message, hint="docs/security.md lists the rights that a worker needs")
    return HeadraceError(message, _CURES.get(error.code())) if error.code() in _REFUSED else Outage(message)


def ask_for_leaders(client: Any, topic: str) -> None:
    """Left alone, a client waits up to a second for one of its timers. What is wrong shows in the next call."""
    with suppress(KafkaException):
        client.list_topics(topic, _LEADERS_TIMEOUT_S)


def topic_partitions(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for (topic, number), offset in offsets.items()]


def topic_info(incarnation: str, partitions: int, config: Mapping[str, str]) -> TopicInfo:
    """`config` has the topic's settings under Kafka's names."""

    def limit_ms(*names: str) -> int | None:
        if config.get("message.timestamp.type") == "LogAppendTime":
            return None
        return min((ms for name in names if 0 <= (ms := int(config.get(name, -1))) < _UNLIMITED_MS), default=None)

    policy = config.get("cleanup.policy", "delete")
    # Before Kafka 3.6, one setting limits both directions.
    either_way = "message.timestamp.difference.max.ms"
    return TopicInfo(
        incarnation,
        partitions,
        max_record_bytes=int(config["max.message.bytes"]),
        retention_ms=limit_ms("retention.ms") if "delete" in policy else None,
        needs_key="compact" in policy,
        most_before_ms=limit_ms("message.timestamp.before.max.ms", either_way),
        most_after_ms=limit_ms("message.timestamp.after.max.ms", either_way),
    )


class KafkaAdmin:
    """Implements `Admin`."""

    def __init__(self, connection: Connection, group: str) -> None:
        self._connection = connection
        self._group = group
        self._last_error: Any = None
        self._admin = connection.client(AdminClient, {}, {"error_cb": self._note})
        self._announcer: Producer | None = None
        self._limits: dict[str, tuple[float, dict[str, str]]] = {}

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
            time.sleep(ASK_AGAIN_S)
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
                entries = self._result(config, f"read the settings of {resource.name}")
                limits = {name: entry.value for name, entry in entries.items() if entry.value}
                self._limits[resource.name] = now + _LIMITS_FRESH_S, limits
        return {
            name: topic_info(str(topic.topic_id), len(topic.partitions), self._limits[name][1])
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
            time.sleep(ASK_AGAIN_S)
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
