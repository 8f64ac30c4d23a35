"""The records of the next transaction that have not been sent."""

from typing import Final

from headrace.connectors.kafka.log import Outgoing

_OVERHEAD_BYTES_A_RECORD: Final = 150


class Outputs:
    def __init__(self) -> None:
        self.size_bytes = 0
        self._pending: list[tuple[str, Outgoing]] = []

    def add(self, topic: str, records: Outgoing, payload_bytes: int) -> None:
        self._pending.append((topic, records))
        self.size_bytes += payload_bytes + _OVERHEAD_BYTES_A_RECORD * len(records.values)

    def take(self) -> list[tuple[str, Outgoing]]:
        taken, self._pending, self.size_bytes = self._pending, [], 0
        return taken
