"""Finds the partitions whose records wait and don't come. The Kafka client retries a failed fetch without a word."""

from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.runtime.session import Session
from headrace.runtime.status import STUCK_AFTER_MS, Status

_LOOK_EVERY_MS: Final = 1000
# An open transaction looks the same from here, and the search for those runs only every 5 s.
_UNREAD_AFTER_MS: Final = STUCK_AFTER_MS + 7000
# Under a backlog a partition may just be waiting for its turn, so the reader must have had room this often.
_FEWEST_CHANCES: Final = 5


@dataclass
class _Wait:
    position: int
    # The partition's end when the wait began.
    end: int
    since_ms: int
    chances: int = 0


class UnreadPartitions:
    def __init__(self) -> None:
        self._waits: dict[Partition, _Wait] = {}
        self._looked_ms = 0
        self._found: dict[Partition, int] = {}

    def find(self, status: Status, session: Session | None) -> dict[Partition, int]:
        """Each with the time since which it has not moved."""
        now_ms = status.heartbeat_ms
        if session is None:
            self._waits, self._found = {}, {}
        elif abs(now_ms - self._looked_ms) >= _LOOK_EVERY_MS:
            self._looked_ms = now_ms
            self._look(status, session)
            self._found = {
                partition: wait.since_ms
                for partition, wait in self._waits.items()
                if wait.chances >= _FEWEST_CHANCES and now_ms - wait.since_ms >= _UNREAD_AFTER_MS
            }
        return self._found

    def _look(self, status: Status, session: Session) -> None:
        explained = session.intake.paused.union(status.stuck)
        waits: dict[Partition, _Wait] = {}
        for one in session.inputs:
            if one.position < one.end and one.partition not in explained:
                # Two streams on one topic share a reader, which is where the slower one is.
                other = waits.get(one.partition)
                if other is None or one.position < other.position:
                    waits[one.partition] = _Wait(one.position, one.end, status.heartbeat_ms)
        is_busy, unmoved = session.intake.is_full, {}
        for partition, wait in waits.items():
            if before := self._waits.get(partition):
                if wait.position == before.position:
                    unmoved[partition] = before
                else:
                    # A read of large records is never full, but leaves some that were there at the last look.
                    is_busy |= wait.position < before.end
        for wait in unmoved.values():
            wait.chances += not is_busy
        self._waits = waits | unmoved
