"""A task's time, and the firing of its timers in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.operators.timers import TimerQueue
from headrace.rows import AFTER_TIMERS, NEVER, Key
from headrace.state.store import Space, Store

PREFETCHED_TIMERS = 1000


@dataclass
class Alarm:
    """One operator's timers, what they call, and the spaces that the call will read."""

    rank: int
    queue: TimerQueue
    spaces: Sequence[Space]
    fire: Callable[[Key], None] = lambda key: None
    prefetched: int = 0


class Clock:
    """The time is the global `now` of the generated code, where reading it is cheapest."""

    def __init__(self, store: Store, namespace: dict[str, Any], now_ms: int) -> None:
        self._store = store
        self._namespace = namespace
        self._alarms: list[Alarm] = []
        self._due_ms = NEVER
        self._rank = AFTER_TIMERS
        self.firing: tuple[int, int] | None = None
        namespace["now"] = now_ms

    @property
    def now_ms(self) -> int:
        now_ms: int = self._namespace["now"]
        return now_ms

    @property
    def next_timer(self) -> tuple[int, int]:
        return (NEVER, 0) if self._due_ms == NEVER else min((alarm.queue.due_ms, alarm.rank) for alarm in self._alarms)

    def passed_ms(self, rank: int) -> int:
        """The last instant whose timers of this rank have had their turn."""
        now_ms: int = self._namespace["now"]
        return now_ms if rank <= self._rank else now_ms - 1

    def watch(self, alarm: Alarm) -> None:
        self._alarms.append(alarm)
        self._alarms.sort(key=lambda watched: watched.rank)
        self._due_ms = min(self._due_ms, alarm.queue.due_ms)

    def schedule(self, alarm: Alarm, key: Key, due_ms: int) -> None:
        # Always in the future: else whether it fired before the next event of this instant would depend on whether
        # the driver had a reason to call `advance`.
        now_ms = self._namespace["now"]
        self.schedule_exactly(alarm, key, due_ms if due_ms > now_ms else now_ms + 1)

    def schedule_exactly(self, alarm: Alarm, key: Key, due_ms: int) -> None:
        if due_ms < NEVER:
            alarm.queue.add(key, due_ms)
            if due_ms < self._due_ms:
                self._due_ms = due_ms

    def advance(self, time_ms: int, rank: int = AFTER_TIMERS, at_most: int | None = None) -> bool:
        if time_ms >= self._due_ms and not self._fire(time_ms, rank, NEVER if at_most is None else at_most):
            return False
        self._rank = rank
        if time_ms > self._namespace["now"]:
            self._namespace["now"] = time_ms
        return True

    def _fire(self, time_ms: int, rank: int, at_most: int) -> bool:
        while (due_ms := self._due_ms) <= time_ms:
            for alarm in self._alarms:
                if alarm.queue.due_ms == due_ms:
                    break
            if due_ms == time_ms and alarm.rank >= rank:
                break
            if due_ms > self._namespace["now"]:
                self._namespace["now"] = due_ms
            self._rank = alarm.rank
            while alarm.queue.due_ms == due_ms:
                if at_most <= 0:
                    return False
                at_most -= 1
                if not alarm.prefetched and not self._store.all_cached:
                    self._prefetch(alarm)
                alarm.prefetched = max(alarm.prefetched - 1, 0)
                self.firing = due_ms, alarm.rank
                alarm.fire(alarm.queue.pop())
                self.firing = None
            self._due_ms = min([alarm.queue.due_ms for alarm in self._alarms])
        return True

    def _prefetch(self, alarm: Alarm) -> None:
        keys = alarm.queue.first_keys(PREFETCHED_TIMERS)
        alarm.prefetched = len(keys)
        self._store.prefetch([(space, keys) for space in alarm.spaces])
