"""Waiting on a consumer group: for its description, and for its members in a rebalance."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from math import inf
from threading import Event, Thread
from typing import Any, Final

from confluent_kafka import KafkaError, KafkaException

_log = logging.getLogger(__name__)

REBALANCE_TIMEOUT_MS: Final = 20_000
LONGEST_HOLD_MS: Final = 300_000
_KEEP_ALIVE_EVERY_S: Final = 1
_FORGET_AFTER_S: Final = 900
_LONGEST_TIMEOUT_S: Final = 3600


def describe_group(admin: Any, group: str, timeout_s: float, *, with_rights: bool = False) -> Future[Any]:
    """Returns a future that is done, if only with the client's error for a time-out.

    librdkafka frees a request for a group's coordinator when it times out, and uses it again if the coordinator is
    found after that, which aborts the process. So the request gets the longest time allowed, and the wait is here.
    """
    options = {"include_authorized_operations": with_rights, "request_timeout": _LONGEST_TIMEOUT_S}
    answer: Future[Any] = admin.describe_consumer_groups([group], **options)[group]
    if wait([answer], timeout_s).not_done:
        answer = Future()
        answer.set_exception(KafkaException(KafkaError(KafkaError._TIMED_OUT)))
    return answer


class RebalanceTimeout:
    """How long a rebalance waits for this member. librdkafka takes it from `max.poll.interval.ms`.

    A broker that loads a group twice in quick succession can leave its former members without a session timer. Only
    the longest rebalance time-out among the members, those too, then ends the next rebalance. So it starts short, and
    grows only for a worker that keeps losing its slots to it.
    """

    def __init__(self, session_timeout_ms: int, clock_s: Callable[[], float] = time.monotonic) -> None:
        # librdkafka refuses one that is shorter than the session's.
        self.current_ms = max(REBALANCE_TIMEOUT_MS, session_timeout_ms)
        self._clock_s = clock_s
        self._polled_s = inf
        self._held_until_s = self._dropped_s = -inf

    def is_worth_waiting_for(self) -> bool:
        """Whether the loop is away from the group, and not yet for so long that it counts as stuck."""
        return _KEEP_ALIVE_EVERY_S <= self._clock_s() - self._polled_s < (LONGEST_HOLD_MS - self.current_ms) / 1000

    def note_poll(self) -> None:
        now_s = self._clock_s()
        if now_s - self._polled_s > self.current_ms / 1000:
            self._held_until_s = now_s
        self._polled_s = now_s

    def note_loss(self) -> bool:
        """The group has taken the member's slots. Returns whether the time-out has grown, which takes a new member."""
        now_s = self._clock_s()
        if now_s - self._held_until_s > self.current_ms / 1000 or self.current_ms >= LONGEST_HOLD_MS:
            return False
        # Once may be an outage, after which the short time-out is needed most.
        is_again = now_s - self._dropped_s < _FORGET_AFTER_S
        self._held_until_s, self._dropped_s = -inf, now_s
        if is_again:
            self.current_ms = LONGEST_HOLD_MS
            _log.warning("this worker was too slow for its group again, so a rebalance now waits longer for it")
        return is_again


class KeepAlive:
    """Stops librdkafka from leaving the group by itself while the loop is in a slow function or a slow commit."""

    def __init__(self, member: Any, is_wanted: Callable[[], bool]) -> None:
        self._member, self._is_wanted, self._stopped = member, is_wanted, Event()
        self._thread = Thread(target=self._run, name="keep-alive", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Call it before the member is closed."""
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.wait(_KEEP_ALIVE_EVERY_S):
            if self._is_wanted():
                # Asking for no records counts as a poll, and leaves the callbacks of a rebalance to the loop.
                with suppress(KafkaException):
                    self._member.consume(0, 0)
