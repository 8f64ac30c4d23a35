"""Moves event time on while every source is silent, so that no result waits for the next event."""

from typing import Final

from headrace.plan.model import Playback
from headrace.rows import NEVER
from headrace.runtime.dataflow.order import BEFORE_ALL, Place, after_timers
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.dataflow.watermark import before
from headrace.runtime.time_rules import TimeRules

# Slots confirm that they are idle twice a second. A longer gap was an outage, which is not silence.
_LONGEST_GAP_MS: Final = 3000
# A move of time costs a commit, so silence moves it only to something that is due. On the way there it moves this
# often, which is the most that a restart loses of the wait.
_LONGEST_STRIDE_MS: Final = 60_000


class Silence:
    """After a wait, time goes on at the wall clock's pace. Under playback it stops at the latest event."""

    def __init__(self, rules: TimeRules, playback: Playback | None, peers: Peers) -> None:
        self._rules, self._playback, self._peers = rules, playback, peers
        self._watermark = BEFORE_ALL
        # The last event before the silence, the event time that the silence sets out from, and its wait.
        self._latest = BEFORE_ALL
        self._from_ms = self._wait_ms = 0
        # The wall time up to which the silence is confirmed, and how long it has lasted.
        self._confirmed_ms = self._lasted_ms = 0

    def watermark(self, now_ms: int, reached_ms: int, look_ahead_ms: int) -> Place:
        """How far silence has moved time. `reached_ms` and `look_ahead_ms` are the slot's."""
        rules, peers = self._rules, self._peers
        if (latest := peers.places.latest) > self._latest:
            self._latest, self._confirmed_ms, self._lasted_ms = latest, now_ms, 0
            self._wait_ms = rules.silence_ms(latest[0], now_ms)
            # The wait counts towards the lateness.
            self._from_ms = max(latest[0] - max(rules.lateness_ms - self._wait_ms, 0), reached_ms)
        elif latest > BEFORE_ALL and (gap_ms := peers.summary.all_idle_ms - self._confirmed_ms) > 0:
            self._confirmed_ms += gap_ms
            self._lasted_ms += gap_ms if gap_ms <= _LONGEST_GAP_MS else 0
            target = min(self._target(look_ahead_ms), before(min(now_ms, rules.limit_ms(now_ms))))
            wake_ms = peers.summary.wake_ms
            if target[0] >= wake_ms or (wake_ms < NEVER and target[0] >= reached_ms + _LONGEST_STRIDE_MS):
                self._watermark = max(self._watermark, target)
        return self._watermark

    def _target(self, look_ahead_ms: int) -> Place:
        gained_ms, playback = self._lasted_ms - self._wait_ms, self._playback
        target = after_timers(min(self._from_ms + gained_ms, look_ahead_ms)) if gained_ms > 0 else BEFORE_ALL
        if playback is None:
            return target
        steps = self._lasted_ms // playback.idle_ms if playback.idle_ms else 0
        stepped = after_timers(self._from_ms + steps * playback.increment_ms) if steps else BEFORE_ALL
        return max(min(target, self._latest), stepped)
