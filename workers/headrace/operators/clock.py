"""A task's time, and the firing of its timers in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

from headrace.operators.contracts import Postponed
from headrace.operators.event_time import YEAR_2000_MS, is_stray
from headrace.operators.timers import TimerQueue
from headrace.rows import AFTER_TIMERS, NEVER, Key
from headrace.state.store import Space, Store

PREFETCHED_TIMERS = 1000


class Firing(NamedTuple):
    """A timer that fires. Those of one instant fire by rank."""

    due_ms: int
    rank: int


# These run in C, for the sake of windows that set a timer for each key.
_new_firing = partial(tuple.__new__, Firing)
_due_ms_of = attrgetter("queue.due_ms")


@dataclass
class Alarm:
    """One operator's timers, what they call, and the spaces that the call will read."""

    rank: int
    queue: TimerQueue
    spaces: Sequence[Space]
    fire: Callable[[Key], None] = lambda key: None
    # How many of its next timers have their entries loaded.
    prefetched: int = 0
    # Those of `Operator`.
    closing_ms: Callable[[int], int] = lambda now: now
    reports_silence: bool = False
    # (keys, now): where it is given, it sees the keys of one instant together, before any of them fires.
    postpone: Callable[[list[Key], int], Postponed] | None = None

    def last_due_ms(self, now: int) -> int:
        return max((due_ms for _, due_ms in self.queue.pending()), default=now)


class Clock:
    """Keeps three globals of the generated code, where reading them is cheapest.

    `now` is the time, and `due_ms` that of the first timer. While a timer runs, `cause` is its `Firing`.
    """

    def __init__(self, store: Store, namespace: dict[str, Any], now_ms: int) -> None:
        self._store = store
        self._namespace = namespace
        self._alarms: list[Alarm] = []
        self._rank = AFTER_TIMERS
        self._landing_ms = 0
        namespace.update(now=now_ms, due_ms=NEVER, cause=0, advance=self.advance)

    @property
    def now_ms(self) -> int:
        now_ms: int = self._namespace["now"]
        return now_ms

    @property
    def next_timer(self) -> tuple[int, int]:
        return min([(NEVER, 0), *((alarm.queue.due_ms, alarm.rank) for alarm in self._alarms)])

    def passed_ms(self, rank: int) -> int:
        """The last instant whose timers of this rank have had their turn."""
        now_ms: int = self._namespace["now"]
        return now_ms if rank <= self._rank else now_ms - 1

    def landing_ms(self) -> int:
        """While the clock leaps from a stray event of 1970 to the real ones, where it will land. Else 0."""
        return self._landing_ms if self._namespace["now"] < YEAR_2000_MS else 0

    def closing_ms(self) -> int:
        """No more input will come. Stops the timers that report silence, and gives the end of the last open batch."""
        self._alarms = [alarm for alarm in self._alarms if not alarm.reports_silence]
        self._namespace["due_ms"] = self.next_timer[0]
        return max([self.now_ms, *(alarm.closing_ms(self.now_ms) for alarm in self._alarms)])

    def watch(self, alarm: Alarm) -> None:
        self._alarms.append(alarm)
        self._alarms.sort(key=lambda watched: watched.rank)
        self._namespace["due_ms"] = min(self._namespace["due_ms"], alarm.queue.due_ms)

    def schedule(self, alarm: Alarm, key: Key, due_ms: int) -> None:
        # Always in the future: else whether it fired before the next event of this instant would depend on whether
        # the driver had a reason to call `advance`.
        now_ms = self._namespace["now"]
        if self._landing_ms > due_ms:
            # What repeats would else do so for fifty years.
            due_ms = max(due_ms, self.landing_ms())
        self.schedule_exactly(alarm, key, due_ms if due_ms > now_ms else now_ms + 1)

    def schedule_exactly(self, alarm: Alarm, key: Key, due_ms: int) -> None:
        if due_ms < NEVER:
            alarm.queue.add(key, due_ms)
            if due_ms < self._namespace["due_ms"]:
                self._namespace["due_ms"] = due_ms

    def advance(self, time_ms: int, rank: int = AFTER_TIMERS, at_most: int = NEVER) -> bool:
        if time_ms >= self._namespace["due_ms"] and not self._fire(time_ms, rank, at_most):
            return False
        self._rank = rank
        if time_ms > self._namespace["now"]:
            self._namespace["now"] = time_ms
        return True

    def _fire(self, time_ms: int, rank: int, at_most: int) -> bool:
        if is_stray(self._namespace["now"], time_ms):
            self._landing_ms = time_ms
        namespace, alarms = self._namespace, self._alarms
        interrupted = namespace["cause"]
        while (due_ms := namespace["due_ms"]) <= time_ms and at_most > 0:
            for alarm in alarms:
                if alarm.queue.due_ms == due_ms:
                    break
            if due_ms == time_ms and alarm.rank >= rank:
                break
            if due_ms > namespace["now"]:
                namespace["now"] = due_ms
            self._rank, namespace["cause"] = alarm.rank, _new_firing((due_ms, alarm.rank))
            while alarm.queue.due_ms == due_ms and at_most > 0:
                keys, fire = alarm.queue.pop_some(at_most), alarm.fire
                at_most -= len(keys)
                alarm.prefetched -= len(keys)
                if alarm.prefetched < 0:
                    self._prefetch(alarm, keys)
                if alarm.postpone:
                    keys, later = alarm.postpone(keys, namespace["now"])
                    for later_ms, waiting in later.items():
                        alarm.queue.add_all(waiting, later_ms)
                for key in keys:
                    fire(key)
            namespace["due_ms"] = min(map(_due_ms_of, alarms))
        namespace["cause"] = interrupted
        return at_most > 0 or self.next_timer >= (time_ms, rank)

    def wanted(self, until_ms: int) -> list[tuple[Space, list[Key]]]:
        """The entries that the first timers up to that time will read."""
        due = [alarm for alarm in self._alarms if alarm.queue.due_ms <= until_ms]
        return [wanted for alarm in due for wanted in self._coming(alarm, until_ms)]

    def _prefetch(self, alarm: Alarm, firing: list[Key]) -> None:
        alarm.prefetched = 0
        if not self._store.all_cached:
            self._store.prefetch([*((space, firing) for space in alarm.spaces), *self._coming(alarm, NEVER)])

    def _coming(self, alarm: Alarm, until_ms: int) -> list[tuple[Space, list[Key]]]:
        keys = [key for key, due_ms in islice(alarm.queue.pending(), PREFETCHED_TIMERS) if due_ms <= until_ms]
        alarm.prefetched = len(keys)
        return [(space, keys) for space in alarm.spaces]
