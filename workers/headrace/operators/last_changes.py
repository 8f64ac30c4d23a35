"""When something last happened to each name, for state that is gone by the time that an older row asks."""

from collections.abc import Callable, Hashable
from typing import Any, Final

from headrace.operators.timers import TimerQueue
from headrace.rows import NEVER, WHOLE
from headrace.state.packing import hashable
from headrace.state.store import Store

# The last part of the name of a space with one entry, of which a rescale gives every slot the latest.
SINCE_PART: Final = "since"
_MOST_CHANGES: Final = 50_000
_STORED_MS: Final = 60_000
# A busy name is queued for deletion only once in this time.
_STEP_MS: Final = 10_000


class StoredChanges:
    """Those of the last minute, at least, that came after storing began. A name starts with its key."""

    def __init__(self, store: Store, name: str, now_ms: Callable[[], int], known_from_ms: int) -> None:
        """No change before this task was later than `known_from_ms`."""
        self._store, self._now_ms = store, now_ms
        self._times, self._deletions = store.space(f"{name}/times", list), TimerQueue(store, name)
        since = store.space(f"{name}/{SINCE_PART}", list)
        if not since.read[WHOLE]:
            since.edit[WHOLE].append(known_from_ms)
        self._since_ms: int = since.read[WHOLE][0]

    @staticmethod
    def suspend(store: Store, name: str) -> None:
        """This task stores none, so a later one that does must begin anew."""
        if (since := store.space(f"{name}/{SINCE_PART}", list)).read[WHOLE]:
            since.delete(WHOLE)

    def latest_ms(self, name: Hashable) -> int:
        """The latest time at which it can have changed."""
        stored_ms = self._get(name)
        return max(self._since_ms, self._kept_from_ms if stored_ms is None else stored_ms)

    def put(self, name: Any, time_ms: int, before_ms: int | None) -> None:
        """`before_ms` is the name's time until now, if that is at hand."""
        self._delete_old()
        # Deleting first saves loading an entry that is to be replaced.
        self._times.delete(name)
        self._times.edit[name].append(time_ms)
        if before_ms is None or before_ms < self._kept_from_ms or before_ms // _STEP_MS != time_ms // _STEP_MS:
            self._deletions.add(name, (time_ms // _STEP_MS + 1) * _STEP_MS)

    @property
    def _kept_from_ms(self) -> int:
        return self._now_ms() - _STORED_MS

    def _get(self, name: Hashable) -> int | None:
        return next(iter(self._times.read[name]), None)

    def _delete_old(self) -> None:
        while (due_ms := self._deletions.due_ms) <= self._kept_from_ms:
            names = list(map(hashable, self._deletions.pop_some(NEVER)))
            self._store.prefetch([(self._times, names)])
            for name in names:
                if (time_ms := self._get(name)) is not None and time_ms < due_ms:
                    self._times.delete(name)


class LastChanges:
    """It is bounded, and a restart forgets all but what is stored.

    For a name that it has forgotten it answers with the latest time that could be true, so forgetting can only turn an
    older row into a dead letter.
    """

    def __init__(self, known_from_ms: int, open_stored: Callable[[int], StoredChanges | None]) -> None:
        self._known_from_ms, self._stored = known_from_ms, open_stored(known_from_ms)
        self._times_ms: dict[Hashable, int] = {}

    def note(self, name: Hashable, time_ms: int) -> None:
        if len(self._times_ms) >= _MOST_CHANGES:
            self._known_from_ms = max(self._known_from_ms, *self._times_ms.values())
            self._times_ms.clear()
        if self._stored:
            self._stored.put(name, time_ms, self._times_ms.get(name))
        self._times_ms[name] = time_ms

    def is_after(self, name: Hashable, time_ms: int) -> bool:
        if not self._stored or name in self._times_ms:
            return self._times_ms.get(name, self._known_from_ms) > time_ms
        return min(self._known_from_ms, self._stored.latest_ms(name)) > time_ms
