"""When something last happened to each name, for state that is gone by the time that an older row asks."""

from collections.abc import Callable, Hashable
from typing import Any, Final

from headrace.operators.timers import TimerQueue
from headrace.rows import NEVER
from headrace.state.packing import hashable
from headrace.state.store import Store

_MOST_CHANGES: Final = 50_000
_STORED_MS: Final = 60_000
# A busy name is queued for deletion only once in this time.
_STEP_MS: Final = 10_000


class StoredChanges:
    """Those of the last minute, at least. A name starts with its key."""

    def __init__(self, store: Store, name: str, now_ms: Callable[[], int]) -> None:
        self._store, self._now_ms = store, now_ms
        self._times, self._deletions = store.space(f"{name}/times", list), TimerQueue(store, name)

    @property
    def known_from_ms(self) -> int:
        return self._now_ms() - _STORED_MS

    def get(self, name: Hashable) -> int | None:
        return next(iter(self._times.read[name]), None)

    def put(self, name: Any, time_ms: int, before_ms: int | None) -> None:
        """`before_ms` is the name's time until now, if that is at hand."""
        self._delete_old()
        # Deleting first saves loading an entry that is to be replaced.
        self._times.delete(name)
        self._times.edit[name].append(time_ms)
        if before_ms is None or before_ms < self.known_from_ms or before_ms // _STEP_MS != time_ms // _STEP_MS:
            self._deletions.add(name, (time_ms // _STEP_MS + 1) * _STEP_MS)

    def _delete_old(self) -> None:
        while (due_ms := self._deletions.due_ms) <= self.known_from_ms:
            names = list(map(hashable, self._deletions.pop_some(NEVER)))
            self._store.prefetch([(self._times, names)])
            for name in names:
                if (time_ms := self.get(name)) is not None and time_ms < due_ms:
                    self._times.delete(name)


class LastChanges:
    """It is bounded, and a restart forgets all but what is `stored`.

    For a name that it has forgotten it answers with the latest time that could be true, so forgetting can only turn an
    older row into a dead letter.
    """

    def __init__(self, known_from_ms: int, stored: StoredChanges | None) -> None:
        self._known_from_ms, self._stored = known_from_ms, stored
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
        changed_ms = self._stored.get(name)
        return (min(self._known_from_ms, self._stored.known_from_ms) if changed_ms is None else changed_ms) > time_ms
