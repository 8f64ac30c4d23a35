"""Watches a worker's loop from a thread of its own, since a loop that is stuck can't say so."""

import logging
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Final, NamedTuple, Self

from headrace.functions.batches import ManyRows
from headrace.functions.python import run
from headrace.runtime.stalls.causes import module_of, service_in
from headrace.runtime.stalls.notes import NOTE_EVERY_MS, TroubleNote
from headrace.runtime.status import STALL_AFTER_MS, Stall, StallCause, Status
from headrace.service.health import now_ms

_log = logging.getLogger(__name__)

Tell = Callable[[TroubleNote], None]

_LOOK_EVERY_S: Final = 0.5
# Users' functions are slow if the loop is found in any of them this often, while so few rows run and more wait.
_SLOW_SHARE: Final = 0.7
_SLOW_ROWS_A_SECOND: Final = 100
# Functions of about the same cost must not take turns as the subject, since each change starts a new alert.
_LEAD_TO_RENAME: Final = 1.5
_SERVICES: Final[dict[StallCause, str]] = {
    "kafka": "Kafka",
    "redis": "Redis",
    "database": "a database",
    "registry": "the schema registry",
}


class _Look(NamedTuple):
    at_ms: int
    function: str | None
    rows: int


class Watchdog:
    """Create it on the loop's thread. `tell` is called on the watchdog's, and must not wait."""

    def __init__(self, status: Callable[[], Status], tell: Tell) -> None:
        self._status, self._tell, self._thread_id = status, tell, threading.get_ident()
        self._looks: deque[_Look] = deque()
        self._stalls: tuple[Stall, ...] = ()
        self._slow: Stall | None = None
        self._told: set[object] = set()
        self._told_ms = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        if self._told:
            self._tell(TroubleNote(self._status().worker, (), ()))

    def status(self) -> Status:
        """The worker's, with what the watchdog has found."""
        status = self._status()
        known = {stall.cause for stall in status.stalls}
        own = [stall for stall in self._stalls if stall.cause not in known]
        return replace(status, stalls=(*own, *status.stalls)) if own else status

    def look(self, at_ms: int) -> None:
        status = self._status()
        frames = [frame for frame, _ in walk_stack(sys._current_frames()[self._thread_id])]
        function = _users_function(frames)
        self._looks.append(_Look(at_ms, function, max(status.query_rows_in.values(), default=0)))
        while len(self._looks) > 1 and at_ms - self._looks[1].at_ms >= STALL_AFTER_MS:
            self._looks.popleft()
        stall = _stuck(status, frames, function, at_ms) or self._slow_function(status, at_ms)
        self._stalls = (stall,) if stall else ()
        self._report(self.status(), at_ms)

    def _watch(self) -> None:
        while not self._stopping.wait(_LOOK_EVERY_S):
            self.look(now_ms())

    def _slow_function(self, status: Status, at_ms: int) -> Stall | None:
        first, last = self._looks[0], self._looks[-1]
        counts = Counter(look.function for look in self._looks if look.function)
        share, span_ms = counts.total() / len(self._looks), at_ms - first.at_ms
        rate = 1000 * (last.rows - first.rows) / max(span_ms, 1)
        lag = sum(one.lag_records for slot in status.slots for one in slot.inputs)
        if not (lag and span_ms >= STALL_AFTER_MS and share >= _SLOW_SHARE and rate < _SLOW_ROWS_A_SECOND):
            self._slow = None
            return None
        [(function, count)] = counts.most_common(1)
        if self._slow and count < _LEAD_TO_RENAME * counts[self._slow.subject]:
            function = self._slow.subject
        shares = {name: f"{count / len(self._looks):.0%}" for name, count in counts.most_common()}
        message = f"the function `{function}` takes {shares.pop(function)} of the worker's time"
        message += "".join(f", `{name}` {part}" for name, part in shares.items())
        message += f", so {rate:.1f} rows run a second while {lag:,} wait"
        self._slow = Stall("function", function, message, self._slow.since_ms if self._slow else first.at_ms)
        return self._slow

    def _report(self, status: Status, at_ms: int) -> None:
        stalls = {(stall.cause, stall.subject): stall for stall in status.stalls}
        for key in stalls.keys() - self._told:
            _log.warning("output is stalled (%s): %s", stalls[key].cause, stalls[key].message)
        news: set[object] = {*stalls, *(["hot keys"] if status.hot_keys else [])}
        if news != self._told or (news and abs(at_ms - self._told_ms) >= NOTE_EVERY_MS):
            self._told, self._told_ms = news, at_ms
            self._tell(TroubleNote(status.worker, status.stalls, status.hot_keys))


def seen_from_outside(status: Status) -> Status:
    """For the last status of another process. If that is old and names no stall, even its watchdog does not run."""
    silent_ms = now_ms() - status.heartbeat_ms
    if status.stalls or not status.heartbeat_ms or silent_ms < STALL_AFTER_MS + NOTE_EVERY_MS:
        return status
    message = "the worker's process gets no CPU, or is in a function that holds Python's interpreter lock"
    return replace(status, stalls=(Stall("loop", "", message, status.heartbeat_ms),))


def _stuck(status: Status, frames: Sequence[FrameType], function: str | None, at_ms: int) -> Stall | None:
    silent_ms = at_ms - status.heartbeat_ms
    # A worker that is paused has been waiting since before this call.
    if not status.heartbeat_ms or silent_ms < (STALL_AFTER_MS // 2 if status.problem else STALL_AFTER_MS):
        return None
    held = f"has held the worker's loop for {silent_ms // 1000} s"
    if function:
        return Stall("function", function, f"the function `{function}` {held}", status.heartbeat_ms)
    service = service_in(frames)
    # A start is many calls with no report between them, so no one of them is to blame.
    if not status.slot_count:
        waits = f", and waits for {_SERVICES[service]}" if service else ""
        message = f"the worker is still starting after {silent_ms // 1000} s{waits}"
        return Stall(service or "loop", "", message, status.heartbeat_ms)
    if service:
        message = f"a call to {_SERVICES[service]} {held}" + (f", after: {status.problem}" if status.problem else "")
        return Stall(service, "", message, status.heartbeat_ms)
    place = f"{frames[0].f_code.co_qualname} in {frames[0].f_code.co_filename}"
    return Stall("loop", "", f"{place} {held}", status.heartbeat_ms)


def _users_function(frames: Sequence[FrameType]) -> str | None:
    """The one that the loop is in or waits for. `frames` run from the innermost outwards."""
    called = None
    for frame in frames:
        if frame.f_code is run.__code__ and called:
            return _name_of(called)
        if frame.f_code is ManyRows.call.__code__:
            return _name_of(getattr(frame.f_locals["self"].code, "__code__", called or frame.f_code))
        if not module_of(frame).startswith("headrace."):
            called = frame.f_code
    return None


def _name_of(code: CodeType) -> str:
    """A function in a topology is compiled under its name, in place of a file's."""
    in_topology = code.co_filename.startswith("<function ")
    return code.co_filename.removeprefix("<function ").removesuffix(">") if in_topology else code.co_qualname
