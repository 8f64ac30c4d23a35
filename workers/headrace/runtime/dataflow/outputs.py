"""The records of the next transaction that have not been sent."""

import logging
from typing import Final

from headrace.connectors.kafka.log import Outgoing
from headrace.runtime.topics import Topics

_log = logging.getLogger(__name__)

_OVERHEAD_BYTES_A_RECORD: Final = 150


class Outputs:
    def __init__(self, topics: Topics) -> None:
        self.size_bytes = 0
        self._topics = topics
        self._pending: list[tuple[str, Outgoing]] = []
        self._warned: set[str] = set()

    def add(self, topic: str, records: Outgoing, payload_bytes: int) -> None:
        self._pending.append((topic, records))
        self.size_bytes += payload_bytes + _OVERHEAD_BYTES_A_RECORD * len(records.values)

    def take(self, now_ms: int) -> list[tuple[str, Outgoing]]:
        taken, self._pending, self.size_bytes = self._pending, [], 0
        for topic, records in dict(reversed(taken)).items():
            self._warn_of_retention(topic, now_ms - records.times_ms[0])
        return taken

    def _warn_of_retention(self, topic: str, age_ms: int) -> None:
        retention_ms = self._topics[topic].retention_ms
        if retention_ms is not None and age_ms > retention_ms and topic not in self._warned:
            self._warned.add(topic)
            _log.warning(
                "results for %s are older than its retention.ms, so Kafka may delete them within minutes: "
                "raise it to replay history",
                topic,
            )
