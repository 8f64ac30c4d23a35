"""Which of Kafka's errors may pass, and the cure for those that can't."""

from typing import Any, Final

from confluent_kafka import KafkaError

from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.rights import Right
from headrace.errors import HeadraceError, Outage

RIGHTS_HINT: Final = "`headrace kafka-setup` prints the topics and the rights that a worker needs: see docs/security.md"

_DENIED: Final = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "group",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "cluster",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "transactional-id",
}
_CURES: Final = {
    KafkaError.INVALID_RECORD: "if the topic is compacted, give the sink a `key` or set cleanup.policy=delete. "
    "If the broker validates records, its log says why it refused this one",
    KafkaError.INVALID_TIMESTAMP: "check the worker's clock against the broker's, or raise the topic's "
    "message.timestamp.before.max.ms and message.timestamp.after.max.ms",
    KafkaError.MSG_SIZE_TOO_LARGE: "raise the topic's max.message.bytes",
    KafkaError.RECORD_LIST_TOO_LARGE: "raise the topic's segment.bytes above its max.message.bytes",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "raise the broker's transaction.max.timeout.ms. A worker asks for a longer "
    "time-out when its commits are slow, as under a produce quota",
    KafkaError.INVALID_COMMIT_OFFSET_SIZE: "raise max.message.bytes of __consumer_offsets, or use fewer partitions",
    KafkaError.OFFSET_METADATA_TOO_LARGE: "raise the broker's offset.metadata.max.bytes",
    KafkaError.GROUP_MAX_SIZE_REACHED: "run fewer workers, or raise the broker's group.max.size",
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE: "choose another compression.type",
    KafkaError.TOPIC_DELETION_DISABLED: "set the broker's delete.topic.enable",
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
    KafkaError.INVALID_GROUP_ID,
    KafkaError.INVALID_REQUIRED_ACKS,
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT,
    KafkaError.UNSUPPORTED_VERSION,
    KafkaError._UNSUPPORTED_FEATURE,
    *_CURES,
}


def explained(connection: Connection, error: Any, doing: str, *needs: Right) -> HeadraceError:
    """An `Outage`, unless trying again can't help. `needs` are the rights that the request may have lacked."""
    message = f"Kafka at {connection.brokers} could not {doing}: {connection.hide_secrets(error.str())}"
    if error.code() in _DENIED:
        lacking = "".join(f". It needs {right}" for right in needs if right.resource == _DENIED[error.code()])
        return HeadraceError(message.rstrip(".") + lacking, RIGHTS_HINT)
    return HeadraceError(message, _CURES.get(error.code())) if error.code() in _REFUSED else Outage(message)
