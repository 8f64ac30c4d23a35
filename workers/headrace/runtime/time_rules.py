"""The rules of time that a worker and the file runner share. docs/time.md explains them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, Self

from headrace.codegen.task import Chunk
from headrace.operators.event_time import begin_ms
from headrace.plan.physical import uses_time
from headrace.plan.stages import Plan
from headrace.rows import NEVER

LIVE_WAIT_MS: Final = 2000
HISTORY_WAIT_MS: Final = 10_000
# An event that is read this long after its time, and after its `lateness`, is history.
_HISTORY_AGE_MS: Final = 60_000


@dataclass(frozen=True)
class TimeRules:
    # Whether rows wait for their time. If not, they are put in order only as far as that delays none of them.
    waits: bool
    # How far a watermark stays behind the latest event. The longest of any source holds for all, since they are merged.
    lateness_ms: int
    live_wait_ms: int = LIVE_WAIT_MS
    history_wait_ms: int = HISTORY_WAIT_MS
    # Whether any row depends on where a slot's clock stands. If not, a restart may find that set back.
    goes_by_clock: bool = True

    @classmethod
    def of(cls, plan: Plan, live_wait_ms: int = LIVE_WAIT_MS, history_wait_ms: int = HISTORY_WAIT_MS) -> Self:
        read = {inlet.stream for stage in plan.stages for inlet in stage.inlets if inlet.from_source}
        sources = [one for name, stream in plan.topology.streams.items() if name in read for one in stream.sources]
        is_timed = uses_time(plan) or any(source.on_late == "dead-letter" for source in sources)
        default_ms = live_wait_ms if is_timed else 0
        lateness_ms = max((default_ms if one.lateness_ms is None else one.lateness_ms for one in sources), default=0)
        waits = is_timed or lateness_ms > 0
        return cls(waits, lateness_ms, live_wait_ms, history_wait_ms, waits or any(one.on_late for one in sources))

    def is_history(self, event_ms: int, now_ms: int) -> bool:
        """Whether an event that is read now earns the longer wait. With no lateness, none does."""
        return self.lateness_ms > 0 and event_ms < now_ms - self.lateness_ms - _HISTORY_AGE_MS

    def look_ahead_ms(self, event_ms: int, now_ms: int) -> int:
        """How long after it was read an event holds its partition's watermark, unless enough records follow it."""
        return self.history_wait_ms if self.is_history(event_ms, now_ms) else min(self.lateness_ms, self.live_wait_ms)

    def patience_ms(self, event_ms: int, now_ms: int) -> int:
        """How long an empty partition is waited for, while others bring events of this time."""
        return self.history_wait_ms if self.is_history(event_ms, now_ms) else 0

    def silence_ms(self, event_ms: int, now_ms: int) -> int:
        """How long all sources must be silent after this event before time moves on without them."""
        return self.history_wait_ms if self.is_history(event_ms, now_ms) else self.live_wait_ms

    def limit_ms(self, now_ms: int) -> int:
        """No watermark passes this time: an event from a clock that is ahead must not make live events late."""
        return now_ms - self.lateness_ms if self.waits else NEVER


def first_event_ms(times_ms: Iterable[int | None]) -> int | None:
    """Where an app's time begins: at the earliest of these that is no stray from 1970."""
    known_ms = sorted(time_ms for time_ms in times_ms if time_ms is not None)
    return begin_ms(known_ms) if known_ms else None


def restamped(chunk: Chunk, time_ms: int) -> Chunk:
    """A late chunk as `on.late='run'` runs it: with the present time in place of its own."""
    return [(*row[:-1], time_ms) for row in chunk] if isinstance(chunk, list) else (*chunk[:-1], time_ms)
