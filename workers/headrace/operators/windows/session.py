"""Rows that expire together after a silence."""

from collections.abc import Iterator, Sequence
from typing import Any

from headrace.operators.contracts import Context
from headrace.operators.last_changes import LastChanges
from headrace.operators.structures import Map, Sorted
from headrace.operators.windows.base import HELD, OWN, Chunks, Entry, StoredWindow, all_current, expired, namer
from headrace.plan.expressions import Expr
from headrace.rows import Event, Key, Row

# SESSIONS gives the sessions of each name: an open one, and those that wait for late rows. ENDINGS gives the name of
# each session, by its rank.
SESSIONS, ENDINGS = range(OWN, OWN + 2)

# A session is [its first row's time, its rank, its rows' ids]. A rank is [its end, its newest row's id].
FIRST, RANK, MEMBERS = range(3)


class Session(StoredWindow):
    def __init__(self, context: Context, gap_ms: int, keys: Sequence[Expr], latency_ms: int) -> None:
        super().__init__(context)
        self._gap_ms = gap_ms
        self._latency_ms = latency_ms
        self._name_of = namer(context, keys)
        self._map = Map(self.pages)
        self._sorted = Sorted(self.pages)
        self._closed_ends = LastChanges(context.passed_ms() - latency_ms, context.stored_changes)

    def new_entry(self) -> Entry:
        return [*super().new_entry(), Map.new(), Sorted.new()]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        for _, sessions in self._map.items(key, entry[SESSIONS]):
            for session in sessions:
                self._sorted.clear(key, session[MEMBERS][:])
        self._map.clear(key, entry[SESSIONS])
        self._sorted.clear(key, entry[ENDINGS])

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        yield from self.tick(key, now)
        entry = self.edit[key]
        admitted = []
        for name, row in self.evaluated(self._name_of, key, rows):
            if row[-1] < now and self.context.refuses_late and self._has_closed_for(key, entry, name, row[-1], now):
                self.context.reject_late(key, row, now - row[-1])
            else:
                self._join(key, entry, name, row)
                admitted.append(row)
        yield all_current(admitted)

    def closing_ms(self, now: int) -> int:
        endings = ((key, self.read[key][ENDINGS]) for key in self.space.addresses())
        ranks = (self._sorted.last(key, root)[0] for key, root in endings if Sorted.count(root))
        return max([now, *(rank[0] + self._latency_ms for rank in ranks)])

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        return (self._due(key, entry, now),)

    def _has_closed_for(self, key: Key, entry: Entry, name: Any, time_ms: int, now: int) -> bool:
        """Whether a late row belongs to a session that has ended, be it one of its own."""
        if self._closed_ends.is_after((key, name), time_ms):
            return True
        is_over = time_ms + self._gap_ms + self._latency_ms <= now
        return is_over and not self._near(self._map.get(key, entry[SESSIONS], name) or [], time_ms)

    def _near(self, sessions: list[Any], time_ms: int) -> list[Any]:
        return [session for session in sessions if session[FIRST] - self._gap_ms < time_ms < session[RANK][0]]

    def _join(self, key: Key, entry: Entry, name: Any, row: Row) -> None:
        """A late row can fall between two sessions, and then they become one."""
        time_ms = row[-1]
        sessions = self._map.edit(key, entry[SESSIONS], name) or self._map.put(key, entry[SESSIONS], name, [])
        near = self._near(sessions, time_ms)
        members = near[0][MEMBERS] if near else Sorted.new()
        first_ms, end_ms = time_ms, time_ms + self._gap_ms
        for session in near:
            sessions.remove(session)
            self._sorted.remove(key, entry[ENDINGS], session[RANK])
            first_ms, end_ms = min(first_ms, session[FIRST]), max(end_ms, session[RANK][0])
            for place in () if session[MEMBERS] is members else self._sorted.drain(key, session[MEMBERS]):
                self._sorted.put(key, members, place, place)
        place = self.rows.append(key, entry[HELD], row)
        self._sorted.put(key, members, place, place)
        sessions.append([first_ms, [end_ms, place], members])
        self._sorted.put(key, entry[ENDINGS], [end_ms, place], name)
        self.wake(key, entry, end_ms + self._latency_ms)

    def _due(self, key: Key, entry: Entry, now: int) -> Iterator[Event]:
        while Sorted.count(entry[ENDINGS]):
            rank, name = self._sorted.first(key, entry[ENDINGS])
            if rank[0] + self._latency_ms > now:
                self.wake(key, entry, rank[0] + self._latency_ms)
                return
            self._sorted.pop_first(key, entry[ENDINGS])
            sessions = self._map.edit(key, entry[SESSIONS], name)
            ended = sessions.pop([session[RANK] for session in sessions].index(rank))
            self._closed_ends.note((key, name), rank[0])
            if not sessions:
                self._map.remove(key, entry[SESSIONS], name)
            for place in self._sorted.drain(key, ended[MEMBERS]):
                yield expired(self.rows.remove(key, entry[HELD], place), now)
