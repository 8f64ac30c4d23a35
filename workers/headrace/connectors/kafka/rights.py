"""Kafka's access rights, and which of them the brokers say that this client lacks."""

from collections.abc import Collection
from typing import Any, Final, Literal, NamedTuple

from confluent_kafka import KafkaError, TopicCollection

from headrace.connectors.kafka.groups import describe_group

Resource = Literal["topic", "group", "transactional-id"]
Operation = Literal["Read", "Write", "Create", "Delete", "Describe", "DescribeConfigs", "AlterConfigs"]

_DENIED: Final = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


class Right(NamedTuple):
    resource: Resource
    # Of a transactional id, only the start: each worker adds its own name.
    name: str
    operation: Operation

    @property
    def is_prefix(self) -> bool:
        return self.resource == "transactional-id"

    def __str__(self) -> str:
        what = "transactional ids that start with" if self.is_prefix else self.resource
        return f"{self.operation} on the {what} {self.name}"


def transaction_right(group: str) -> Right:
    return Right("transactional-id", f"{group}-", "Write")


def missing_rights(admin: Any, rights: Collection[Right], timeout_s: float) -> list[Right]:
    """Only those that are surely missing. The brokers tell nothing of transactional ids, or of what does not exist."""
    asking = {"include_authorized_operations": True, "request_timeout": timeout_s}
    answers = {}
    if topics := sorted({right.name for right in rights if right.resource == "topic"}):
        answers["topic"] = admin.describe_topics(TopicCollection(topics), **asking)
    if groups := sorted({right.name for right in rights if right.resource == "group"}):
        answers["group"] = {group: describe_group(admin, group, timeout_s, with_rights=True) for group in groups}
    return [one for one in rights if one.resource in answers and _lacks(answers[one.resource][one.name], one.operation)]


def _lacks(answer: Any, operation: Operation) -> bool:
    if error := answer.exception():
        # Whoever may read, write or delete a resource may also describe it.
        return error.args[0].code() in _DENIED and operation != "DescribeConfigs"
    granted = {one.name.replace("_", "") for one in answer.result().authorized_operations or ()}
    # It has just been described, so a list without that right is no true list.
    return "DESCRIBE" in granted and granted.isdisjoint([operation.upper(), "ALL"])
