"""The stalls that a worker's loop can see for itself. `service/watchdog.py` adds those of the loop."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.runtime.session import Session
from headrace.runtime.status import STALL_AFTER_MS, STUCK_AFTER_MS, Stall, StallCause, Status

# Failures that are further apart than this are no streak.
_CALM_MS: Final = 15_000
_MOST_LISTED: Final = 8


@dataclass
class _Streak:
    """Failures in a row. A worker looks well between two of them, until it gets to the same work again."""

    since_ms: int
    # Where each input with work to do was committed to when the streak began.
    done: Mapping[Partition, int]
    last_ms: int = 0
    cause: StallCause = "retries"
    message: str = ""


class StallFinder:
    def __init__(self, *, slots_wait_for_each_other: bool) -> None:
        self._silence: StallCause = "sender" if slots_wait_for_each_other else "unowned"
        self._streak: _Streak | None = None
        # When each condition was first seen.
        self._since_ms: dict[object, int] = {}
        self._seen: set[object] = set()
        self._last_owners: dict[int, str] = {}

    def note_failure(self, cause: StallCause, message: str, session: Session | None, now_ms: int) -> None:
        if self._streak is None:
            behind = [one for one in (session.inputs if session else ()) if max(one.end, one.position) > one.done]
            self._streak = _Streak(now_ms, {one.partition: one.done for one in behind})
        self._streak.last_ms, self._streak.cause, self._streak.message = now_ms, cause, message

    def find(self, status: Status, session: Session | None, *, has_joined: bool) -> tuple[Stall, ...]:
        """Call it with each new status."""
        self._seen = set()
        self._last_owners.update(status.owners)
        stalls = [*self._failures(status, session), *self._transactions(status)]
        stalls += [] if stalls else self._restores(status)
        if not has_joined:
            stalls += self._lasting("kafka", "", "the consumer group has not admitted the worker", status)
        elif session and not session.restores and not status.problem and not session.is_slowed:
            stalls += self._silent_slots(status)
        self._since_ms = {key: self._since_ms[key] for key in self._seen}
        return tuple(stalls)

    def _failures(self, status: Status, session: Session | None) -> Iterator[Stall]:
        now_ms, restores = status.heartbeat_ms, session.restores.values() if session else ()
        waiting = [one for one in restores if one.problem and not one.progress]
        for restore in waiting:
            self.note_failure(restore.cause, restore.problem or "", session, now_ms)
        if (streak := self._streak) is None:
            return
        is_failing = bool(waiting or (status.problem and not restores))
        is_calm = not is_failing and now_ms - streak.last_ms >= _CALM_MS
        if is_calm or (session and not restores and not is_failing and _has_moved_on(session, streak.done)):
            self._streak = None
        elif (now_ms if is_failing else streak.last_ms) - streak.since_ms >= STALL_AFTER_MS:
            yield Stall(streak.cause, "", streak.message, streak.since_ms)

    def _transactions(self, status: Status) -> Iterator[Stall]:
        for topic in dict.fromkeys(topic for topic, _ in status.stuck):
            partitions = _listed("partition", (number for name, number in status.stuck if name == topic))
            message = f"a transaction is left open in {topic} {partitions}, and no committed reader gets past it"
            yield Stall("transaction", topic, message, self._first_seen(topic, status) - STUCK_AFTER_MS)

    def _restores(self, status: Status) -> Iterator[Stall]:
        if slots := [slot for slot in status.slots if slot.restoring]:
            slot = max(slots, key=lambda one: one.restore_total_records)
            message = (
                f"the state of {_listed('slot', (one.slot for one in slots))} is being restored from the changelog: "
                f"{slot.restored_records:,} of {slot.restore_total_records:,} records of slot {slot.slot}"
            )
            yield from self._lasting("restore", "", message, status)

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


def _has_moved_on(session: Session, done: Mapping[Partition, int]) -> bool:
    return all(one.done > done.get(one.partition, -1) for one in session.inputs)


def _listed(noun: str, numbers: Iterable[int]) -> str:
    words = list(map(str, numbers))
    rest = f" and {len(words) - _MOST_LISTED} more" if len(words) > _MOST_LISTED else ""
    return f"{noun}{'s' * (len(words) > 1)} {', '.join(words[:_MOST_LISTED])}{rest}"
