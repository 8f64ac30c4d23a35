"""What the admin commands ask of Kafka beyond what a worker does."""

import time
from collections.abc import Collection
from typing import Final

from confluent_kafka import KafkaError, KafkaException

from headrace.connectors.kafka.admin import ASK_AGAIN_S, REQUEST_TIMEOUT_S
from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.groups import describe_group
from headrace.errors import Outage

_FORGET_TIMEOUT_S: Final = 60


class AdminLog(KafkaLog):
    """It never joins the group."""

    def owners(self) -> dict[int, str]:
        """The worker that the group has given each slot to."""
        asked = describe_group(self._admin, self._group, REQUEST_TIMEOUT_S)
        group = self._result(asked, f"describe the group {self._group}", unless=KafkaError.GROUP_ID_NOT_FOUND)
        members = group.members if group else ()
        return {held.partition: one.client_id for one in members for held in one.assignment.topic_partitions}

    def topic_names(self) -> list[str]:
        try:
            return sorted(self._admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics)
        except KafkaException as error:
            raise explained(self._connection, error.args[0], "list its topics") from None

    def delete_topics(self, names: Collection[str]) -> None:
        if not names:
            return
        # By id, since a worker may make a topic of the same name as soon as this one is gone.
        deleted = self._incarnations(names)
        for name, asked in self._admin.delete_topics(list(names), request_timeout=3 * REQUEST_TIMEOUT_S).items():
            self._result(asked, f"delete the topic {name}", unless=KafkaError.UNKNOWN_TOPIC_OR_PART)
        # The brokers hear of it a moment after the controller, and until then the next command would find the topics.
        deadline = time.monotonic() + _FORGET_TIMEOUT_S
        while shown := deleted & self._incarnations(names):
            if time.monotonic() >= deadline:
                listed = ", ".join(sorted(name for name, _ in shown))
                raise Outage(f"Kafka at {self._connection.brokers} still shows {listed}, which it has deleted")
            time.sleep(ASK_AGAIN_S)

    def delete_group(self) -> None:
        [asked] = self._admin.delete_consumer_groups([self._group], request_timeout=REQUEST_TIMEOUT_S).values()
        self._result(asked, f"delete the group {self._group}", unless=KafkaError.GROUP_ID_NOT_FOUND)

    def _incarnations(self, names: Collection[str]) -> set[tuple[str, str]]:
        """`incarnations_of` also reads the settings, which fails for a topic that vanishes meanwhile."""
        return {(name, str(topic.topic_id)) for name, topic in self._describe(names).items()}
