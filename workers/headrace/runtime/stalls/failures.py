"""Tells failures that keep coming back from those that pass."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.runtime.session import Session
from headrace.runtime.status import STALL_AFTER_MS, Stall, StallCause, Status

# This long at work with no failure ends a streak.
_CALM_MS: Final = 15_000


@dataclass
class _Streak:
    """Failures in a row. A worker looks well between two of them, until it gets to the same work again."""

    since_ms: int
    # Where each input with work to do was committed to when the streak began.
    done: Mapping[Partition, int]
    # When work was last begun again, and the longest that such an attempt has lasted.
    attempt_ms: int
    cycle_ms: int = 0
    last_ms: int = 0
    cause: StallCause = "retries"
    message: str = ""
    # When the worker was last failing or recovering, and how many commits it had made by then.
    unwell_ms: int = 0
    commits: int | None = None


class Failures:
    def __init__(self) -> None:
        self._streak: _Streak | None = None
        self._recoveries = 0
        self._recovering_since_ms: int | None = None

    @property
    def latest(self) -> str | None:
        """The last failure's message, until the worker has got over it."""
        return self._streak.message if self._streak else None

    def note(self, cause: StallCause, message: str, session: Session | None, now_ms: int) -> None:
        streak = self._streak
        # A worker joins anew on a `group` stall, so rebalances that are far apart must not add up to one.
        if streak is None or (cause == "group" and now_ms - streak.last_ms >= _CALM_MS):
            behind = [one for one in (session.inputs if session else ()) if max(one.end, one.position) > one.done]
            # Trying again makes no room in Redis, so the attempt that filled it counts already.
            since_ms = (self._recovering_since_ms or now_ms) if cause == "redis-full" else now_ms
            streak = self._streak = _Streak(since_ms, {one.partition: one.done for one in behind}, since_ms)
        streak.cause, streak.message = cause, message
        streak.last_ms, streak.unwell_ms, streak.commits = now_ms, now_ms, None

    def find(self, status: Status, session: Session | None, recovering_since_ms: int | None) -> list[Stall]:
        """`recovering_since_ms` is given while slots are restored or read their held rows again."""
        now_ms, restores = status.heartbeat_ms, session.restores.values() if session else ()
        waiting = [one for one in restores if one.problem and not one.progress]
        for restore in waiting:
            self.note(restore.cause, restore.problem or "", session, now_ms)
        begins_again = bool(waiting) or status.recoveries != self._recoveries
        self._recoveries, self._recovering_since_ms = status.recoveries, recovering_since_ms
        if (streak := self._streak) is None:
            return []
        if begins_again:
            streak.cycle_ms, streak.attempt_ms = max(streak.cycle_ms, now_ms - streak.attempt_ms), now_ms
        is_failing = bool(waiting or (status.problem and not restores))
        is_unwell = is_failing or recovering_since_ms is not None
        if is_unwell or streak.commits is None:
            streak.unwell_ms, streak.commits = now_ms, status.commits
        if session and not is_unwell and _is_over(streak, status, session):
            self._streak = None
            return []
        # Once the next failure is overdue the cause may be mended, and a long restore is then only that.
        expected_ms = _CALM_MS if streak.cause == "group" else max(_CALM_MS, 2 * streak.cycle_ms)
        if not is_failing and now_ms - streak.last_ms >= expected_ms:
            return []
        has_lasted = (now_ms if is_failing else streak.last_ms) - streak.since_ms >= STALL_AFTER_MS
        return [Stall(streak.cause, "", streak.message, streak.since_ms)] if has_lasted else []


def _is_over(streak: _Streak, status: Status, session: Session) -> bool:
    has_committed, inputs = status.commits != streak.commits, session.inputs
    if not has_committed and session.has_work:
        return False
    if all(one.done > streak.done.get(one.partition, -1) for one in inputs):
        return True
    # Rows that wait for their time keep an input from moving on, however well the worker is.
    has_read_all = all(one.position >= one.end or one.partition in session.intake.paused for one in inputs)
    return (has_committed or has_read_all) and status.heartbeat_ms - streak.unwell_ms >= _CALM_MS
