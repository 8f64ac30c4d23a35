"""Streams that the clock writes."""

from collections.abc import Callable, Iterable

from headrace.operators.contracts import Context, Operator
from headrace.plan.model import Trigger
from headrace.rows import Key, Row


class TriggerClock(Operator):
    """Its only state is its timer."""

    reports_silence = True

    def __init__(self, trigger: Trigger, context: Context, landing_ms: Callable[[], int]) -> None:
        self._landing_ms = landing_ms
        self._trigger = trigger
        self._schedule = context.schedule

    @property
    def fires_at_start(self) -> bool:
        return self._trigger.interval_ms is None and self._trigger.cron is None

    def start(self, key: Key, now: int) -> None:
        if interval_ms := self._trigger.interval_ms:
            self._schedule(key, (now // interval_ms + 1) * interval_ms)
        elif self._trigger.cron is not None:
            from headrace.operators.cron import next_after

            if (due_ms := next_after(self._trigger.cron, now)) is not None:
                self._schedule(key, due_ms)

    def tick(self, key: Key, now: int) -> Iterable[Row]:
        if landing_ms := self._landing_ms():
            self.start(key, landing_ms)
            return ()
        self.start(key, now)
        return [(now, now)]
