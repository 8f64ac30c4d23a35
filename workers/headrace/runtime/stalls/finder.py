"""The stalls that a worker's loop can see for itself. `service/watchdog.py` adds those of the loop."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.runtime.session import Session
from headrace.runtime.stalls.failures import Failures
from headrace.runtime.stalls.unread import UnreadPartitions
from headrace.runtime.status import STALL_AFTER_MS, STUCK_AFTER_MS, Stall, StallCause, Status

_MOST_LISTED: Final = 8


class StallFinder:
    def __init__(self, *, slots_wait_for_each_other: bool) -> None:
        self._silence: StallCause = "sender" if slots_wait_for_each_other else "unowned"
        self._failures, self._unread = Failures(), UnreadPartitions()
        # When each condition was first seen.
        self._since_ms: dict[object, int] = {}
        self._seen: set[object] = set()
        self._last_owners: dict[int, str] = {}

    def note_failure(self, cause: StallCause, message: str, session: Session | None, now_ms: int) -> None:
        self._failures.note(cause, message, session, now_ms)

    def find(self, status: Status, session: Session | None, *, has_joined: bool) -> tuple[Stall, ...]:
        """Call it with each new status."""
        self._seen = set()
        self._last_owners.update(status.owners)
        replaying = _replaying_slots(session)
        is_recovering = replaying or any(slot.restoring for slot in status.slots)
        recovering_since_ms = self._first_seen("restore", status) if is_recovering else None
        unread = self._unread.find(status, session)
        stalls = self._failures.find(status, session, recovering_since_ms) or list(_unread_topics(unread))
        stalls += self._transactions(status)
        if not stalls and recovering_since_ms and status.heartbeat_ms - recovering_since_ms >= STALL_AFTER_MS:
            after = f", after: {self._failures.latest}" if self._failures.latest else ""
            stalls.append(Stall("restore", "", _recovery(status, replaying) + after, recovering_since_ms))
        if not has_joined:
            stalls += self._lasting("kafka", "", "the consumer group has not admitted the worker", status)
        elif session and not session.restores and not status.problem and not session.is_slowed:
            stalls += self._silent_slots(status)
        self._since_ms = {key: self._since_ms[key] for key in self._seen}
        return tuple(stalls)

    def _transactions(self, status: Status) -> Iterator[Stall]:
        for topic in dict.fromkeys(topic for topic, _ in status.stuck):
            partitions = _listed("partition", (number for name, number in status.stuck if name == topic))
            message = f"a transaction is left open in {topic} {partitions}, and no committed reader gets past it"
            yield Stall("transaction", topic, message, self._first_seen(topic, status) - STUCK_AFTER_MS)

    def _silent_slots(self, status: Status) -> Iterator[Stall]:
        heard = {*status.owners, *(slot.slot for slot in status.slots)}
        since = {slot: self._first_seen(slot, status) for slot in range(status.slot_count) if slot not in heard}
        if silent := [slot for slot, since_ms in since.items() if status.heartbeat_ms - since_ms >= STALL_AFTER_MS]:
            owners = sorted({self._last_owners[slot] for slot in silent if slot in self._last_owners})
            message = f"no worker speaks for {_listed('slot', silent)}"
            message += f", last run by {', '.join(owners[:_MOST_LISTED])}" if owners else ""
            message += ", and the other slots have to wait" if self._silence == "sender" else ""
            yield Stall(self._silence, f"slot {silent[0]}", message, min(since.values()))

    def _lasting(self, cause: StallCause, subject: str, message: str, status: Status) -> Iterator[Stall]:
        if status.heartbeat_ms - (since_ms := self._first_seen((cause, subject), status)) >= STALL_AFTER_MS:
            yield Stall(cause, subject, message, since_ms)

    def _first_seen(self, condition: object, status: Status) -> int:
        self._seen.add(condition)
        return self._since_ms.setdefault(condition, status.heartbeat_ms)


def _replaying_slots(session: Session | None) -> list[int]:
    slots = session.slots.values() if session else ()
    return sorted({slot.number for slot in slots for one in slot.inputs if one.is_replaying})


def _recovery(status: Status, replaying: Iterable[int]) -> str:
    if not (slots := [slot for slot in status.slots if slot.restoring]):
        return f"the rows that waited in {_listed('slot', replaying)} at the last commit are being read again"
    slot = max(slots, key=lambda one: one.restore_total_records)
    return (
        f"the state of {_listed('slot', (one.slot for one in slots))} is being restored from the changelog: "
        f"{slot.restored_records:,} of {slot.restore_total_records:,} records of slot {slot.slot}"
    )


def _unread_topics(since_ms: Mapping[Partition, int]) -> Iterator[Stall]:
    for topic in sorted({topic for topic, _ in since_ms}):
        numbers = sorted(number for name, number in since_ms if name == topic)
        message = f"records wait in {topic} {_listed('partition', numbers)}, and Kafka delivers none of them"
        yield Stall("kafka", topic, message, min(since_ms[topic, number] for number in numbers))


def _listed(noun: str, numbers: Iterable[int]) -> str:
    words = list(map(str, numbers))
    rest = f" and {len(words) - _MOST_LISTED} more" if len(words) > _MOST_LISTED else ""
    return f"{noun}{'s' * (len(words) > 1)} {', '.join(words[:_MOST_LISTED])}{rest}"
