"""Which keys of a partition have an instance."""

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.operators.contracts import Context, Operator
from headrace.operators.structures import Map, Pages
from headrace.plan.model import Purge
from headrace.rows import NEVER, WHOLE, Key

ABSENT = -NEVER


class Instances(Operator):
    """A key's entry is [the time from which an event must call `touch`].

    Purges happen at whole intervals, so the entry holds that time, not the last event's: most events then leave it
    unchanged, and a commit has nothing to write for it.
    """

    def __init__(self, context: Context, members: Sequence[Operator], purge: Purge | None, listed: bool) -> None:
        self.space = context.space("instances", lambda: [ABSENT])
        self._schedule = context.schedule
        self._members = members
        self._purge = purge
        # Only a broadcast needs to know all the keys.
        self._listing = (context.space("keys", Map.new), Map(Pages(context.space))) if listed else None

    def touch(self, key: Key, now: int) -> None:
        entry = self.space.edit[key]
        is_new = entry[0] == ABSENT
        if purge := self._purge:
            entry[0] = ((now + purge.idle_ms) // purge.interval_ms + 1) * purge.interval_ms - purge.idle_ms
        else:
            entry[0] = NEVER
        if is_new:
            if purge:
                self._schedule(key, entry[0] + purge.idle_ms)
            if self._listing:
                space, keys = self._listing
                keys.put(WHOLE, space.edit[WHOLE], key, True)
            for member in self._members:
                member.start(key, now)

    def all_keys(self) -> list[Key]:
        assert self._listing
        space, keys = self._listing
        return [key for key, _ in keys.items(WHOLE, space.read[WHOLE])]

    def tick(self, key: Key, now: int) -> Iterable[Any]:
        if self._purge and (touch_at := self.space.read[key][0]) != ABSENT:
            if touch_at + self._purge.idle_ms > now:
                self._schedule(key, touch_at + self._purge.idle_ms)
            else:
                self.purge(key)
        return ()

    def purge(self, key: Key) -> None:
        for member in self._members:
            member.purge(key)
        self.space.delete(key)
        if self._listing:
            space, keys = self._listing
            keys.remove(WHOLE, space.edit[WHOLE], key)
