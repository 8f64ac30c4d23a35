"""What is stored for one key: its attempts, the lines that they stand in, and its timers."""

from collections.abc import Iterator
from typing import Any, Final

from headrace.operators.contracts import Context
from headrace.operators.structures import Map, Pages, Sorted
from headrace.rows import NEVER, Key, Row

Attempt = list[Any]
Head = list[Any]

# ROWS has a list for each step. TIME is when it last moved on, and None until then. BEGAN is [its first row's
# timestamp, when `within` ends it]. WAITED lists the absent steps whose time it has sat out. A place is
# [step, ticket, tied value], and a timer its rank in the agenda. RENEWED says that a leading `every` has already
# opened its successor. PHASES gives, by step, the instant that a repeating absence counts its periods from.
ID, ROWS, TIME, BEGAN, WAITED, PLACES, TIMERS, RENEWED, PHASES = range(9)

# SERIAL numbers attempts and tickets, and is 0 until the pattern is opened. LINES holds attempts' ids by ticket, for
# each (step, tied value). The AGENDA's ranks are [due, turn, attempt's id]. NOTES is what each step remembers.
SERIAL, ATTEMPTS, LINES, AGENDA, NOTES = range(5)

# The turn of `within` among the timers of one instant, and the id in a timer that is for a whole line.
WITHIN_TURN: Final = -1
EVERYONE: Final = -1


def new_head() -> Head:
    return [0, Map.new(), Map.new(), Sorted.new(), {}]


class Shelves:
    """The accessors that all keys share."""

    def __init__(self, context: Context, step_count: int, within_ms: int | None) -> None:
        pages = Pages(context.space)
        self.heads = context.space("attempts", new_head)
        self.map = Map(pages)
        self.sorted = Sorted(pages)
        self.schedule = context.schedule
        self.no_rows = ((),) * step_count
        self.within_ms = within_ms


class Ledger:
    """One key's state for the length of one call. `settle` ends each event or timer."""

    def __init__(self, shelves: Shelves, key: Key, now: int) -> None:
        self._shelves = shelves
        self._map = shelves.map
        self._sorted = shelves.sorted
        self._head = shelves.heads.edit[key]
        self._loose: list[Attempt] = []
        self.no_rows = shelves.no_rows
        self.key = key
        self.now = now
        self.matches: list[tuple[Row]] = []
        # In a pattern, tickets above this one were given during the present event.
        self.horizon = 0
        # The turn of the timer that is firing. An event comes after them all.
        self.turn = NEVER

    @property
    def serial(self) -> int:
        serial: int = self._head[SERIAL]
        return serial

    @property
    def is_finished(self) -> bool:
        return not Map.count(self._head[LINES])

    def next_serial(self) -> int:
        self._head[SERIAL] += 1
        return self.serial

    # Attempts

    def begin(self) -> Attempt:
        attempt = [self.next_serial(), [[] for _ in self.no_rows], None, None, [], [], [], False, {}]
        self._map.put(self.key, self._head[ATTEMPTS], attempt[ID], attempt)
        self._loose.append(attempt)
        return attempt

    def successor(self, attempt: Attempt, kept_steps: int) -> Attempt:
        """A new attempt with the rows of this one's first steps."""
        successor = self.begin()
        successor[ROWS][:kept_steps] = map(list, attempt[ROWS][:kept_steps])
        successor[TIME] = attempt[TIME]
        successor[PHASES] = dict(attempt[PHASES])
        if not kept_steps:
            attempt[RENEWED] = True
        else:
            successor[RENEWED] = True
            if attempt[BEGAN]:
                successor[BEGAN] = attempt[BEGAN]
                self.set_timer(attempt[BEGAN][1], WITHIN_TURN, successor)
        return successor

    def start_clock(self, attempt: Attempt, row: Row) -> None:
        """The attempt has taken a row at the pattern's first step."""
        if self._shelves.within_ms is not None and attempt[BEGAN] is None:
            attempt[BEGAN] = [row[-1], max(row[-1], self.now) + self._shelves.within_ms + 1]
            self.set_timer(attempt[BEGAN][1], WITHIN_TURN, attempt)

    def is_in_time(self, attempt: Attempt, row: Row) -> bool:
        return attempt[BEGAN] is None or abs(row[-1] - attempt[BEGAN][0]) <= self._shelves.within_ms

    def peek(self, number: int) -> Attempt:
        attempt: Attempt = self._map.get(self.key, self._head[ATTEMPTS], number)
        return attempt

    def edit(self, number: int) -> Attempt:
        attempt: Attempt = self._map.edit(self.key, self._head[ATTEMPTS], number)
        return attempt

    def emit(self, attempt: Attempt) -> None:
        self.matches.append(((*([tuple(row) for row in rows] for rows in attempt[ROWS]), attempt[TIME]),))

    # Lines

    def join(self, step: int, attempt: Attempt, value: Any, ticket: int | None = None) -> None:
        ticket = ticket or self.next_serial()
        lines, name = self._head[LINES], (step, value)
        line = self._map.edit(self.key, lines, name) or self._map.put(self.key, lines, name, Sorted.new())
        self._sorted.put(self.key, line, ticket, attempt[ID])
        attempt[PLACES].append([step, ticket, value])

    def leave(self, step: int, attempt: Attempt, ticket: int | None = None) -> bool:
        """Give up that ticket, or the earliest at this step. False if the attempt does not hold it."""
        for place in attempt[PLACES]:
            if place[0] == step and ticket in (None, place[1]):
                attempt[PLACES].remove(place)
                lines, name = self._head[LINES], (step, place[2])
                line = self._map.edit(self.key, lines, name)
                self._sorted.remove(self.key, line, place[1])
                if not Sorted.count(line):
                    self._map.remove(self.key, lines, name)
                self._loose.append(attempt)
                return True
        return False

    def abandon(self, attempt: Attempt) -> None:
        for step, ticket, _ in list(attempt[PLACES]):
            self.leave(step, attempt, ticket)

    def line(self, step: int, value: Any = None) -> Iterator[tuple[int, int]]:
        """(ticket, attempt's id), earliest first. Change no line while reading it."""
        line = self._map.get(self.key, self._head[LINES], (step, value))
        return self._sorted.items(self.key, line) if line else iter(())

    # Timers

    def set_timer(self, due_ms: int, turn: int, attempt: Attempt | None = None) -> None:
        rank = [max(due_ms, self.now), turn, attempt[ID] if attempt else EVERYONE]
        self._sorted.put(self.key, self._head[AGENDA], rank, 0)
        self._shelves.schedule(self.key, rank[0])
        if attempt and rank not in attempt[TIMERS]:
            attempt[TIMERS].append(rank)

    def pop_timer(self) -> tuple[int, Attempt | None] | None:
        """The turn and attempt of the first timer that is due."""
        if not is_due(self._shelves, self.key, self._head, self.now):
            return None
        rank, _ = self._sorted.pop_first(self.key, self._head[AGENDA])
        if rank[2] == EVERYONE:
            return rank[1], None
        attempt = self.edit(rank[2])
        attempt[TIMERS].remove(rank)
        return rank[1], attempt

    # What steps remember

    def note(self, step: int, name: str) -> Any:
        return self._head[NOTES].get((step, name))

    def set_note(self, step: int, name: str, value: Any) -> None:
        self._head[NOTES][step, name] = value

    # Clearing up

    def settle(self) -> None:
        """Delete the attempts that stand in no line."""
        for attempt in self._loose:
            if not attempt[PLACES] and self._map.remove(self.key, self._head[ATTEMPTS], attempt[ID]):
                for rank in attempt[TIMERS]:
                    self._sorted.remove(self.key, self._head[AGENDA], rank)
        self._loose.clear()

    def count_if_all_blank(self) -> int | None:
        """How many attempts there are, or None if any of them holds a row or a timer is set."""
        attempts = self._head[ATTEMPTS]
        if Sorted.count(self._head[AGENDA]) or any(any(a[ROWS]) for _, a in self._map.items(self.key, attempts)):
            return None
        return Map.count(attempts)

    def erase(self) -> None:
        for _, line in self._map.items(self.key, self._head[LINES]):
            self._sorted.clear(self.key, line[:])
        self._map.clear(self.key, self._head[LINES])
        self._map.clear(self.key, self._head[ATTEMPTS])
        self._sorted.clear(self.key, self._head[AGENDA])
        self._head[:] = new_head()


def is_due(shelves: Shelves, key: Key, head: Head, now: int) -> bool:
    return bool(Sorted.count(head[AGENDA]) and shelves.sorted.first(key, head[AGENDA])[0][0] <= now)
