"""How far a slot's sources let time go."""

from collections.abc import Sequence
from typing import Final

from headrace.rows import NEVER
from headrace.runtime.checkpoint.checkpoint import Progress
from headrace.runtime.dataflow.order import BEFORE_ALL, Place, after_timers
from headrace.runtime.dataflow.peers import Mark, Sightings
from headrace.runtime.dataflow.sources import SourceInput, held_back
from headrace.runtime.wiring import Wiring

# Slots confirm that they are idle twice a second. A longer gap was an outage, which is not idleness.
_LONGEST_GAP_MS: Final = 3000
# A move of time costs a commit, so drift moves it only to something that is due. On the way there it moves this
# often, which is the most that a restart loses of the wait.
_LONGEST_STRIDE_MS: Final = 60_000


class SlotClock:
    """An input that was confirmed empty follows what was read a short wait before. When all are, time drifts on."""

    def __init__(self, slot: int, inputs: Sequence[SourceInput], saved: Progress, wiring: Wiring) -> None:
        self.start_ms = saved.start_ms
        self.wake_ms = NEVER
        self._slot, self._inputs, self._wiring = slot, inputs, wiring
        self._sightings = Sightings(wiring.settings.idle_wait_ms)
        self._reached_ms = saved.sources_frontier[0]
        # Those of a slot that has no partition to read.
        self._idle_ms = 0
        self._followed = BEFORE_ALL
        self._least_top = BEFORE_ALL
        if not wiring.layout.sources:
            self.start_ms = self.start_ms or wiring.services.clock_ms()
            self._least_top = after_timers(self.start_ms)
        # Drift: the place and time that it set out from, and the wall time confirmed and counted since.
        self._quiet_top = BEFORE_ALL
        self._quiet_from_ms = self._confirmed_ms = self._quiet_ms = 0
        self._drifted = BEFORE_ALL

    def mark(self, now_ms: int) -> Mark:
        inputs = self._inputs
        top = max([self._least_top, *(one.top for one in inputs)])
        self._sightings.see(top, now_ms)
        idle_ms = min((one.idle_ms for one in inputs), default=self._idle_ms)
        if self._has_begun:
            return Mark(self._slot, top, idle_ms, True, self.start_ms, self.wake_ms)
        firsts_ms = [ms for ms in (self.start_ms, *(one.first_ms for one in inputs)) if ms is not None]
        surveyed = self.start_ms is not None or all(one.idle_ms or one.first_ms is not None for one in inputs)
        return Mark(self._slot, top, idle_ms, surveyed, min(firsts_ms, default=None), self.wake_ms)

    def note_probe(self, asked_ms: int) -> Place:
        """The broker has told the ends as of this time. Returns what an input that is at its end may follow."""
        waited_for = max(self._sightings.waited_for(asked_ms), self._wiring.peers.sightings.waited_for(asked_ms))
        self._idle_ms, self._followed = asked_ms, max(self._followed, waited_for)
        return self._followed

    @property
    def is_behind(self) -> bool:
        """Whether asking the broker for the ends could let time go on."""
        return self._read_bound() < self._held_back(self._wiring.peers.sightings.top)

    def bound(self, now_ms: int) -> Place:
        if not self._has_begun and (first_ms := self._wiring.peers.first_ms()) is not None:
            self.start_ms = first_ms
        if self.start_ms is None:
            return BEFORE_ALL
        self._drift(now_ms)
        bound = max(self._read_bound(), self._drifted)
        self._reached_ms = max(self._reached_ms, bound[0])
        return bound

    @property
    def _has_begun(self) -> bool:
        """Until time reaches the first event seen, an earlier one can still come and not be late."""
        return self.start_ms is not None and self._reached_ms >= self.start_ms

    def _read_bound(self) -> Place:
        return min([one.bound for one in self._inputs]) if self._inputs else self._held_back(self._followed)

    def _held_back(self, top: Place) -> Place:
        return held_back(top, self._wiring.layout.lateness_ms)

    def _drift(self, now_ms: int) -> None:
        peers, layout = self._wiring.peers, self._wiring.layout
        if (top := peers.sightings.top) > self._quiet_top:
            self._quiet_top, self._confirmed_ms, self._quiet_ms = top, now_ms, 0
            self._quiet_from_ms = max(top[0] - layout.lateness_ms, self._reached_ms)
            return
        gap_ms = peers.all_idle_ms() - self._confirmed_ms
        if gap_ms <= 0 or top == BEFORE_ALL:
            return
        self._confirmed_ms += gap_ms
        if gap_ms > _LONGEST_GAP_MS:
            return
        self._quiet_ms += gap_ms
        if (playback := layout.plan.topology.playback) is None:
            gained_ms = self._quiet_ms - self._wiring.settings.grace_ms
        else:
            gained_ms = self._quiet_ms // playback.idle_ms * playback.increment_ms if playback.idle_ms else 0
        # Playback's increments can outrun the wall clock, and would make every event late and every result unwritable.
        time_ms = min(self._quiet_from_ms + gained_ms, now_ms + self._wiring.settings.max_ahead_ms)
        wake_ms = peers.wake_ms()
        is_far = wake_ms < NEVER and time_ms >= self._reached_ms + _LONGEST_STRIDE_MS
        if gained_ms > 0 and (time_ms >= wake_ms or is_far):
            self._drifted = max(self._drifted, after_timers(time_ms))
