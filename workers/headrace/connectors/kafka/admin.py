"""Topics, offsets and the group on a real broker."""

import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, Final, NamedTuple

from confluent_kafka import (
    OFFSET_INVALID,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.groups import describe_group
from headrace.connectors.kafka.log import REPLICAS, REPLICATED, Partition, TopicInfo, TopicSpec
from headrace.connectors.kafka.rights import Right, missing_rights
from headrace.errors import HeadraceError, Outage

_ANY_TOPIC: Final = "__consumer_offsets"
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
# Kafka's way to say "no limit" is the largest long.
_UNLIMITED_MS: Final = 2**63 - 1


def ask_for_leaders(client: Any, topic: str) -> None:
    """Left alone, a client waits up to a second for one of its timers. What is wrong shows in the next call."""
    with suppress(KafkaException):
        client.list_topics(topic, _LEADERS_TIMEOUT_S)


def topic_partitions(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, number, offset) for (topic, number), offset in offsets.items()]


def topic_info(
    incarnation: str, partitions: int, config: Mapping[str, str], inherited: Collection[str] = (), replicas: int = 1
) -> TopicInfo:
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
        config=config,
        inherited=frozenset(inherited),
        replicas=replicas,
    )


class _Settings(NamedTuple):
    incarnation: str
    fresh_until_s: float
    config: dict[str, str]
    inherited: list[str]


class KafkaAdmin:
    """Implements `Admin`."""

    def __init__(self, connection: Connection, group: str) -> None:
        self._connection = connection
        self._group = group
        self._last_error: Any = None
        self._connect()
        self._announcer: Producer | None = None
        self._has_announcer_timed_out = False
        self._limits: dict[str, _Settings] = {}

    def check(self) -> None:
        """Raise an error that says why, unless a broker answers."""
        deadline = time.monotonic() + REQUEST_TIMEOUT_S
        # Not `describe_cluster`: librdkafka aborts the process if the answer to that lists no broker. See `contact`.
        [answer] = self._admin.describe_topics(
            TopicCollection([_ANY_TOPIC]), request_timeout=REQUEST_TIMEOUT_S
        ).values()
        while not answer.done() and time.monotonic() < deadline:
            self._admin.poll(0.01)
            if self._last_error and self._last_error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                break
        # A broker's refusal is an answer too. The client's own errors have negative codes.
        if not answer.done() or ((error := answer.exception()) and error.args[0].code() < 0):
            cause = self._last_error.str() if self._last_error else "no answer"
            raise Outage(f"can't reach Kafka at {self._connection.brokers}: {self._connection.hide_secrets(cause)}")

    def create_topics(self, specs: Collection[TopicSpec]) -> None:
        # Asking first lets a worker run without the right to create topics.
        names = {spec.name for spec in specs}
        topics = self._describe(names)
        if missing := [spec for spec in specs if spec.name not in topics]:
            self._create(missing)
        # The brokers hear of a new topic a moment after the controller has made it.
        deadline = time.monotonic() + _CREATE_TIMEOUT_S
        while len(topics) < len(names):
            if time.monotonic() > deadline:
                raise Outage(f"Kafka at {self._connection.brokers} does not show the topics that it has created")
            time.sleep(ASK_AGAIN_S)
            topics = self._describe(names)
        if unnamed := [name for name, topic in topics.items() if not topic.topic_id.get_least_significant_bits()]:
            raise HeadraceError(
                f"Kafka at {self._connection.brokers} gives {unnamed[0]} no id, so a deleted topic would go unnoticed",
                hint="use Kafka 2.8 or later. With ZooKeeper, inter.broker.protocol.version must be 2.8 or later too",
            )
        # Only a leader tells its partition's end. Another worker may have made the topics just now, so ask for all.
        partitions = [(name, partition.id) for name, topic in topics.items() for partition in topic.partitions]
        self._offsets(partitions, _LATEST, _CREATE_TIMEOUT_S)

    def missing_rights(self, rights: Collection[Right]) -> list[Right]:
        return missing_rights(self._admin, rights, REQUEST_TIMEOUT_S)

    def validate_creation(self, specs: Collection[TopicSpec]) -> None:
        topics = self._describe({spec.name for spec in specs})
        if missing := [spec for spec in specs if spec.name not in topics]:
            self._create(missing, validate_only=True)

    def validate_alteration(self, name: str, config: Mapping[str, str]) -> None:
        self._alter(name, config, validate_only=True)

    def alter_topic(self, name: str, config: Mapping[str, str]) -> None:
        self._alter(name, config)
        # The brokers hear of it a moment after the controller, so asking them now could bring the old ones back.
        if known := self._limits.get(name):
            inherited = [key for key in known.inherited if key not in config]
            self._limits[name] = known._replace(config={**known.config, **config}, inherited=inherited)

    def describe_topics(self, names: Collection[str]) -> dict[str, TopicInfo]:
        topics = self._describe(names)
        ids, now = {name: str(topic.topic_id) for name, topic in topics.items()}, time.monotonic()
        fresh = {(name, known.incarnation) for name, known in self._limits.items() if known.fresh_until_s >= now}
        if stale := [ConfigResource(ResourceType.TOPIC, name) for name, _ in ids.items() - fresh]:
            for resource, config in self._admin.describe_configs(stale, request_timeout=REQUEST_TIMEOUT_S).items():
                needs = Right("topic", resource.name, "DescribeConfigs")
                entries = self._result(config, f"read the settings of {resource.name}", needs).values()
                values = {entry.name: entry.value for entry in entries if entry.value}
                inherited = [e.name for e in entries if ConfigSource(e.source) != ConfigSource.DYNAMIC_TOPIC_CONFIG]
                self._limits[resource.name] = _Settings(ids[resource.name], now + _LIMITS_FRESH_S, values, inherited)
        found = {}
        for name, topic in topics.items():
            known, replicas = self._limits[name], min((len(one.replicas) for one in topic.partitions), default=1)
            found[name] = topic_info(ids[name], len(topic.partitions), known.config, known.inherited, replicas)
        return found

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _EARLIEST)

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _LATEST)

    def stable_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _LATEST, isolation=IsolationLevel.READ_COMMITTED)

    def offsets_at(self, partitions: Collection[Partition], time_ms: int) -> dict[Partition, int]:
        spec = OffsetSpec.for_timestamp(time_ms)
        return {one: at for one, at in self._offsets(partitions, spec, REQUEST_TIMEOUT_S).items() if at >= 0}

    def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        if offsets:
            self._admin.delete_records(topic_partitions(offsets), request_timeout=REQUEST_TIMEOUT_S)

    def group_size(self) -> int:
        group = describe_group(self._admin, self._group, REQUEST_TIMEOUT_S)
        needs = Right("group", self._group, "Describe")
        found = self._result(group, f"describe the group {self._group}", needs, unless=KafkaError.GROUP_ID_NOT_FOUND)
        return len(found.members) if found else 0

    def announce(self, topic: str, value: bytes, *, wait: bool, key: bytes | None = None) -> None:
        if self._has_announcer_timed_out:
            # It may have lost its brokers for good: see `contact`.
            self._drop_announcer()
        if self._announcer is None:
            fixed = {"linger.ms": 0, "message.timeout.ms": 1000 * REQUEST_TIMEOUT_S}
            self._announcer = self._connection.client(Producer, {}, fixed)
        outcomes: list[Any] = []

        def note_outcome(error: Any, _message: Any) -> None:
            outcomes.append(error)
            self._has_announcer_timed_out = bool(error) and error.code() == KafkaError._MSG_TIMED_OUT

        with suppress(KafkaException, BufferError):
            self._announcer.produce(topic, value, key, 0, on_delivery=note_outcome)
        self._announcer.flush(REQUEST_TIMEOUT_S + 1 if wait else 0)
        if wait and outcomes != [None]:
            error = outcomes[0] if outcomes else KafkaError(KafkaError._TIMED_OUT)
            raise explained(self._connection, error, f"write to {topic}", Right("topic", topic, "Write"))

    def close(self) -> None:
        self._drop_announcer()

    def _drop_announcer(self) -> None:
        if self._announcer is not None:
            self._announcer.purge(blocking=False)
            self._announcer.flush(0)
        self._announcer, self._has_announcer_timed_out = None, False

    def _alter(self, name: str, config: Mapping[str, str], *, validate_only: bool = False) -> None:
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET) for key, value in config.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, name, incremental_configs=entries)
        asking = {"request_timeout": REQUEST_TIMEOUT_S, "validate_only": validate_only}
        [asked] = self._admin.incremental_alter_configs([resource], **asking).values()
        self._result(asked, f"change the settings of {name}", Right("topic", name, "AlterConfigs"))

    def _create(self, specs: Collection[TopicSpec], *, validate_only: bool = False) -> None:
        """The controller is asked for the replicas first, since only it counts the brokers that are down for now."""
        replicated = [NewTopic(s.name, s.partitions, REPLICAS, config={**REPLICATED, **s.config}) for s in specs]
        asking = {"request_timeout": _CREATE_TIMEOUT_S, "validate_only": validate_only}
        asked = self._admin.create_topics(replicated, **asking)
        too_few = (KafkaError.INVALID_REPLICATION_FACTOR, KafkaError.POLICY_VIOLATION)
        refused = [s for s in specs if (error := asked[s.name].exception()) and error.args[0].code() in too_few]
        if plain := [NewTopic(s.name, s.partitions, config=dict(s.config)) for s in refused]:
            asked |= self._admin.create_topics(plain, **asking)
        for name, created in asked.items():
            needs = Right("topic", name, "Create")
            self._result(created, f"create the topic {name}", needs, unless=KafkaError.TOPIC_ALREADY_EXISTS)

    def _connect(self) -> None:
        """Also after a request that nobody answered: see `contact`."""
        self._admin = self._connection.client(AdminClient, {}, {"error_cb": self._note})

    def _note(self, error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    def _describe(self, names: Collection[str]) -> dict[str, Any]:
        if not names:
            return {}
        asked = self._admin.describe_topics(TopicCollection(list(names)), request_timeout=REQUEST_TIMEOUT_S)
        found = {}
        for name, answer in asked.items():
            doing, needs = f"describe the topic {name}", Right("topic", name, "Describe")
            if topic := self._result(answer, doing, needs, unless=KafkaError.UNKNOWN_TOPIC_OR_PART):
                found[name] = topic
        return found

    def _offsets(
        self,
        partitions: Collection[Partition],
        spec: Any,
        patience_s: float = _OFFSETS_TIMEOUT_S,
        isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED,
    ) -> dict[Partition, int]:
        if not partitions:
            return {}
        deadline = time.monotonic() + patience_s
        while True:
            asked = self._admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=isolation,
                request_timeout=patience_s,
            )
            failed = {one: error.args[0].code() for one, answer in asked.items() if (error := answer.exception())}
            self._look_up_leaders({one.topic for one in failed})
            if time.monotonic() > deadline or _LEADERLESS.isdisjoint(failed.values()):
                break
            time.sleep(ASK_AGAIN_S)
        offsets = {
            (one.topic, one.partition): self._result(answer, f"tell the offsets of {one.topic}").offset
            for one, answer in asked.items()
        }
        # librdkafka gives this, and no error, for a leader that has not answered. It would pass for an empty partition.
        if unanswered := {topic for (topic, _), offset in offsets.items() if offset == OFFSET_INVALID}:
            self._look_up_leaders(unanswered)
            doing = f"tell the offsets of {min(unanswered)}"
            raise explained(self._connection, KafkaError(KafkaError._TIMED_OUT), doing)
        return offsets

    def _look_up_leaders(self, topics: Collection[str]) -> None:
        """By itself, librdkafka would go on asking a former leader for offsets until its cache expires."""
        try:
            for topic in topics:
                self._admin.list_topics(topic, _OFFSETS_TIMEOUT_S)
        except KafkaException:
            self._connect()

    def _work_until(self, is_answered: Callable[[], bool]) -> None:
        """Use the time in which a broker answers, if there is something to do."""

    def _result(self, future: Any, doing: str, *needs: Right, unless: int | None = None) -> Any:
        self._work_until(future.done)
        try:
            return future.result()
        except KafkaException as error:
            if error.args[0].code() == unless:
                return None
            if error.args[0].code() == KafkaError._TIMED_OUT:
                self._connect()
            raise explained(self._connection, error.args[0], doing, *needs) from None
        finally:
            # Its log lines and errors queue up until they are served.
            self._admin.poll(0)
