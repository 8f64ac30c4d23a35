"""How long a transaction may take. A short time-out frees readers soon after a crash, but a slow commit needs more."""

import logging
import time
from collections.abc import Callable
from typing import Final

from headrace.errors import HeadraceError

_log = logging.getLogger(__name__)

# A dead worker's open transaction holds up every reader for this long.
USUAL_MS: Final = 10_000
# The group drops a member that is held in one call for five minutes.
_LONGEST_MS: Final = 270_000
_GROWTH: Final = 3
_TRIES_AT_THE_LONGEST: Final = 3
_OUTAGES_A_STEP: Final = 5
_FORGET_AFTER_S: Final = 600


class TransactionTimeout:
    """It grows when a transaction fails after using it up, as under a produce quota.

    Failures with quick commits between them are more likely outages of a broker, and make it grow far more slowly.
    """

    def __init__(self, usual_ms: int, clock_s: Callable[[], float] = time.monotonic) -> None:
        self.current_ms = self._usual_ms = usual_ms
        self._clock_s = clock_s
        self._began_s = self._slow_s = clock_s()
        self._failures_at_the_longest = self._outages = 0
        self._was_quick_since_failure = False

    def for_new_producer(self) -> int:
        if self._clock_s() - self._slow_s > _FORGET_AFTER_S:
            self.current_ms, self._outages = self._usual_ms, 0
        return self.current_ms

    def note_begin(self) -> None:
        self._began_s = self._clock_s()

    def note_commit(self) -> None:
        self._failures_at_the_longest = 0
        if self._open_ms() > self._usual_ms / 2:
            self._slow_s = self._clock_s()
        else:
            self._was_quick_since_failure = True

    def note_failure(self) -> None:
        if self._open_ms() < 0.8 * self.current_ms:
            return
        self._slow_s = self._clock_s()
        was_quick, self._was_quick_since_failure = self._was_quick_since_failure, False
        if was_quick and self.current_ms > self._usual_ms:
            self._outages += 1
            if self._outages % _OUTAGES_A_STEP:
                return
        if self.current_ms < _LONGEST_MS:
            self.current_ms = min(_GROWTH * self.current_ms, _LONGEST_MS)
            _log.warning("a transaction ran out of time, so the next may take %d s", self.current_ms // 1000)
            return
        self._failures_at_the_longest += 1
        if self._failures_at_the_longest >= _TRIES_AT_THE_LONGEST:
            raise HeadraceError(
                f"Kafka does not take even a small commit within {self.current_ms // 1000} s",
                hint="raise this client's producer_byte_rate quota, or mend the brokers",
            )

    def _open_ms(self) -> float:
        return 1000 * (self._clock_s() - self._began_s)
