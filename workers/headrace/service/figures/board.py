"""Where an app's workers leave their reports for each other's consoles: two small hashes in Redis.

An endpoint whose console is open says so in one hash, and the others then post their reports in the second. Both
expire, so nothing is written or kept while nobody looks. No worker ever calls another.
"""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Final, TypeVar
from uuid import uuid4

from msgspec import MsgspecError, msgpack

from headrace.errors import HeadraceError
from headrace.service.figures.reports import Recorder, Report
from headrace.service.health import now_ms
from headrace.service.loop import Statuses
from headrace.state.hashes import Hashes

_TURN_MS: Final = 1000
# A look, or a post, counts for this long. It is also the most by which the workers' clocks may differ.
_FRESH_MS: Final = 8000
_EXPIRY_MS: Final = 15_000
# The other workers notice a new watcher within a turn, so the first look waits for them.
_FIRST_LOOK_MS: Final = 2500
_FIRST_LOOK_TURN_MS: Final = 200


@dataclass(frozen=True)
class _Watch:
    at_ms: int
    # The nodes whose sample rows it wants.
    sampled: tuple[str, ...]


@dataclass(frozen=True)
class _Post:
    at_ms: int
    reports: tuple[Report, ...]


_Dated = TypeVar("_Dated", _Watch, _Post)


@dataclass(frozen=True)
class Sight:
    """All that one endpoint knows of the app."""

    local: list[Report]
    others: list[Report]
    # Why Redis can't be read, and why it can't be read or written.
    outage: str | None = None
    problem: str | None = None

    @property
    def reports(self) -> list[Report]:
        return [*self.local, *self.others]

    @property
    def unheard_slots(self) -> list[int]:
        heard = {slot.slot for report in self.reports for slot in report.status.slots}
        return sorted(set(range(max(report.status.slot_count for report in self.reports))) - heard)


class Board:
    """Only its own thread talks to Redis, so that an outage holds up no request."""

    def __init__(
        self, app: str, hashes: Hashes, statuses: Callable[[], Statuses], set_watched: Callable[[bool], None]
    ) -> None:
        self._watchers, self._posts = f"{app}:console:watchers", f"{app}:console:figures"
        self._hashes, self._statuses, self._set_watched = hashes, statuses, set_watched
        self._key = uuid4().hex.encode()
        self._thread = threading.Thread(target=self._run, name="board", daemon=True)
        self._wake, self._is_closed, self._has_posted = threading.Event(), False, False
        # It guards all below.
        self._turned = threading.Condition()
        self._recorders: dict[int, Recorder] = {}
        self._noted_ms = self._looked_ms = self._first_look_ms = self._read_ms = 0
        # When each node's samples were last asked for.
        self._sampled_ms: dict[str, int] = {}
        self._others: list[Report] = []
        self._outage: str | None = None
        self._problem: str | None = None

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Withdraws this endpoint's reports, since others are about to count its slots."""
        self._is_closed = True
        self._wake.set()
        self._thread.join(_TURN_MS / 1000)

    def look(self, sampled: Collection[str] = ()) -> Sight:
        """The reports hold the sample rows of `sampled`; those of other endpoints do from a turn or two later."""

        def sight() -> Sight:
            return Sight(self._reports(sampled), self._others, self._outage, self._problem)

        def is_whole() -> bool:
            return self._read_ms >= self._first_look_ms and bool(self._problem or not sight().unheard_slots)

        with self._turned:
            at_ms = now_ms()
            if not _is_fresh(self._looked_ms):
                self._first_look_ms, self._others = at_ms, []
                self._wake.set()
            self._looked_ms = at_ms
            self._sampled_ms.update(dict.fromkeys(sampled, at_ms))
            self._turned.wait_for(is_whole, min(self._first_look_ms - at_ms, 0) / 1000 + _FIRST_LOOK_MS / 1000)
            return sight()

    def _run(self) -> None:
        while not self._is_closed:
            self._turn()
            is_first_look = abs(now_ms() - self._first_look_ms) < _FIRST_LOOK_MS
            self._wake.wait((_FIRST_LOOK_TURN_MS if is_first_look else _TURN_MS) / 1000)
            self._wake.clear()
        if self._has_posted:
            with suppress(HeadraceError):
                self._hashes.post(self._posts, self._key, None, _EXPIRY_MS)
        self._hashes.close()

    def _turn(self) -> None:
        with self._turned:
            at_ms, is_looked_at = now_ms(), _is_fresh(self._looked_ms)
            self._note(at_ms)
            sampled = tuple(name for name, asked_ms in self._sampled_ms.items() if _is_fresh(asked_ms))
        watchers: list[_Watch] | None = None
        others, problem = [], None
        try:
            watchers = list(self._read(self._watchers, _Watch))
            if is_looked_at:
                others = [report for post in self._read(self._posts, _Post) for report in post.reports]
                self._hashes.post(self._watchers, self._key, msgpack.encode(_Watch(at_ms, sampled)), _EXPIRY_MS)
            if watchers:
                self._post({name for watch in watchers for name in watch.sampled})
        except HeadraceError as error:
            problem = error.in_a_line
        self._set_watched(is_looked_at or bool(watchers))
        with self._turned:
            self._others, self._problem, self._outage = others, problem, problem if watchers is None else None
            self._read_ms = at_ms if is_looked_at else 0
            self._turned.notify_all()

    def _note(self, at_ms: int) -> None:
        if abs(at_ms - self._noted_ms) >= _TURN_MS - _FIRST_LOOK_TURN_MS:
            self._noted_ms = at_ms
            for pid, status in self._statuses().items():
                self._recorder(pid).note(status, at_ms)

    def _recorder(self, pid: int) -> Recorder:
        if pid not in self._recorders:
            self._recorders[pid] = Recorder(self._statuses()[pid], now_ms())
        return self._recorders[pid]

    def _reports(self, sampled: Collection[str]) -> list[Report]:
        return [self._recorder(pid).report(status, now_ms(), sampled) for pid, status in self._statuses().items()]

    def _post(self, sampled: Collection[str]) -> None:
        with self._turned:
            post = _Post(now_ms(), tuple(self._reports(sampled)))
        self._has_posted = True
        self._hashes.post(self._posts, self._key, msgpack.encode(post), _EXPIRY_MS)

    def _read(self, name: str, shape: type[_Dated]) -> Iterator[_Dated]:
        """What the other endpoints have left lately."""
        entries = {key: value for page in self._hashes.scan(name, b"") for key, value in page.items()}
        for key, value in entries.items():
            # Another release may write another shape.
            with suppress(MsgspecError):
                if not _is_fresh((entry := msgpack.decode(value, type=shape)).at_ms):
                    self._hashes.post(name, key, None, _EXPIRY_MS)
                elif key != self._key:
                    yield entry


def _is_fresh(at_ms: int) -> bool:
    return abs(now_ms() - at_ms) < _FRESH_MS
