"""The slots that a worker has been granted and is still bringing up to their last commit."""

import logging
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from headrace.errors import Outage
from headrace.runtime.checkpoint.recovery import Restoring
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.stalls.causes import cause_of
from headrace.runtime.status import StallCause
from headrace.state.errors import StaleState
from headrace.state.slot import Slot

_log = logging.getLogger(__name__)

_RETRY_MS: Final = 250
_LOG_PROGRESS_MS: Final = 5000

Steps = Generator[Restoring, None, bytes | None]


@dataclass
class Restore:
    hash: Slot
    steps: Steps | None = None
    progress: Restoring | None = None
    problem: str | None = None
    cause: StallCause = "retries"
    retry_ms: int = 0
    logged_ms: int = 0


class Restores:
    def __init__(
        self,
        recover: Callable[[Slot], Steps],
        build: Callable[[Slot, bytes | None], OwnedSlot],
        meter: Meter,
        clock_ms: Callable[[], int],
    ) -> None:
        self.by_slot: dict[int, Restore] = {}
        self._recover, self._build, self._meter, self._clock_ms = recover, build, meter, clock_ms

    def next(self) -> Restore | None:
        """The one to take a step with. Slots are restored one at a time, and one that has failed waits a moment."""
        now_ms = self._clock_ms()
        ready = [restore for restore in self.by_slot.values() if restore.retry_ms <= now_ms]
        return min(ready, key=lambda one: (one.steps is None, one.retry_ms), default=None)

    def step(self, restore: Restore) -> OwnedSlot | None:
        """Returns the slot once it is ready to work."""
        number = restore.hash.number
        try:
            restore.steps = restore.steps or self._recover(restore.hash)
            try:
                restore.progress = next(restore.steps)
            except StopIteration as done:
                slot = self._build(restore.hash, done.value)
            else:
                self._log_progress(restore, restore.progress)
                return None
        except (Outage, StaleState) as error:
            problem = error.in_a_line
            if not any(other.problem == problem for other in self.by_slot.values()):
                _log.warning("slot %d waits: %s", number, problem, extra={"slot": number})
            retry_ms = self._clock_ms() + _RETRY_MS
            self.by_slot[number] = Restore(restore.hash, problem=problem, cause=cause_of(error), retry_ms=retry_ms)
            return None
        if restore.progress and restore.progress.rebuilding:
            self._meter.rebuilds += 1
            _log.info("slot %d is rebuilt from the changelog", number, extra={"slot": number})
        del self.by_slot[number]
        return slot

    def abandon(self, number: int) -> None:
        if (restore := self.by_slot.pop(number, None)) and restore.steps:
            with suppress(Outage):
                restore.steps.close()

    def _log_progress(self, restore: Restore, progress: Restoring) -> None:
        if progress.rebuilding and (now_ms := self._clock_ms()) - restore.logged_ms >= _LOG_PROGRESS_MS:
            restore.logged_ms, number = now_ms, restore.hash.number
            counts = f"{progress.done_records:,} of {progress.total_records:,}"
            _log.info("rebuilding slot %d from the changelog: %s records", number, counts, extra={"slot": number})
