"""Sessions: runs of a key's rows with less than a gap between neighbours. A late row can join two, a delete split one.

A session has a label that it keeps as it grows, and its totals are kept under that. So a row that extends a session
touches none of its other rows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from headrace.operators.structures import Sorted
from headrace.operators.structures.sorted import COUNT
from headrace.operators.views.changes import Change, Deadlines, Grouped, State, ViewOperator, consolidate
from headrace.operators.views.groups import Totals
from headrace.operators.views.sides import Ordered
from headrace.operators.views.tree import LAST_ROW, Tree
from headrace.plan.views.circuit import Sessions
from headrace.rows import NEVER

# An entry: the sessions by first time, each [last time, label, rows]; the last label given; when its timer is due.
SESSIONS, LABEL, ARMED = range(3)

Bounds = tuple[int, int] | None


def _in_order(changes: list[Change]) -> list[Change]:
    """The rows that come and then those that go, each by time. One with no time is in no session."""
    return sorted([one for one in changes if one[0][0] is not None], key=lambda one: (one[1] < 0, one[0][0]))


class SessionWindows(ViewOperator):
    def __init__(self, state: State, plan: Sessions, totals: Totals | None, deadlines: Deadlines | None) -> None:
        self.deadlines = [deadlines] if deadlines else []
        self._state, self._totals = state, totals
        self._gap_us, self._is_final = plan.gap_us, plan.final
        self._space = state.space("sessions", lambda: [Sorted.new(), 0, None])
        self._tree = Tree(state.pages())
        self._rows = Ordered(state.part("members"), None, 0)
        # Rows that come in order of time never join or split sessions, so their totals are all that is needed.
        self._keeps_rows = not (plan.in_order and totals and not totals.distinct)
        # Of one step, by (key, label): the rows that came and went, and the bounds before and after. Those of a final
        # session that only grows are left out.
        self._moves: Grouped = defaultdict(list)
        self._before: dict[Any, Bounds] = {}
        self._after: dict[Any, Bounds] = {}

    def step(self, now_ms: int, feeds: Sequence[Any]) -> list[Change]:
        groups: Grouped = feeds[0] or {}
        self._state.store.prefetch([(self._space, groups)])
        if self._keeps_rows:
            groups = {key: _in_order(changes) for key, changes in groups.items()}
            self._rows.prepare([(key, *change) for key, changes in groups.items() for change in changes], ())
        for key, changes in groups.items():
            self._apply(key, iter(changes))
        out = self._changed_totals(self._totals) if self._totals else self._changed_rows()
        touched = dict.fromkeys(key for key, _ in self._after)
        self._moves, self._before, self._after = defaultdict(list), {}, {}
        for key in touched:
            self._arm(key)
        for deadlines in self.deadlines:
            closed: list[Change] = []
            for key in deadlines.take(now_ms, self._space):
                self._close(key, now_ms, deadlines.cut(now_ms), closed)
            out += sorted(closed, key=lambda change: change[0][-1])
        return out

    def _apply(self, key: Any, changes: Iterator[Change]) -> None:
        entry = self._space.edit[key]
        while change := self._extend_newest(key, entry, changes):
            row, weight = change
            if row[0] is not None:
                (self._add if weight > 0 else self._remove)(key, entry, row, weight)

    def _extend_newest(self, key: Any, entry: list[Any], changes: Iterator[Change]) -> Change | None:
        """Takes the usual rows, which fall in their key's newest session. Returns the first other change."""
        firsts, sessions, height, _, _ = entry[SESSIONS]
        if height or not firsts:
            return next(changes, None)
        first, newest, gap_us = firsts[-1], sessions[-1], self._gap_us
        last, label, count = newest
        taken, other = [], None
        for change in changes:
            row, weight = change
            if weight < 0 or (time := row[0]) is None or time < first or time - last >= gap_us:
                other = change
                break
            if time > last:
                last = time
            count += weight
            taken.append(change)
        if taken:
            self._moves[address := (key, label)] += taken
            # A final session's timer finds out that it has grown.
            if not self._is_final:
                self._before.setdefault(address, (first, newest[0] + gap_us))
                self._after[address] = first, last + gap_us
            newest[:] = last, label, count
            for row, weight in taken if self._keeps_rows else ():
                self._rows.change(key, row, weight)
        return other

    def _add(self, key: Any, entry: list[Any], row: Any, weight: int) -> None:
        time, root = row[0], entry[SESSIONS]
        near = []
        for first, (last, label, count) in self._tree.before(key, root, time + self._gap_us):
            if last + self._gap_us <= time:
                break
            near.append((count, label, first, last))
        first = last = time
        count, label = weight, max(near)[1] if near else self._new_label(entry)
        for other_count, other, other_first, other_last in near:
            self._take(key, root, other_first)
            if other != label:
                self._relabel(key, other_first, other_last, other, label)
            first, last, count = min(first, other_first), max(last, other_last), count + other_count
        self._put(key, root, first, last, label, count)
        self._moves[key, label].append((row, weight))
        if self._keeps_rows:
            self._rows.change(key, row, weight)

    def _remove(self, key: Any, entry: list[Any], row: Any, weight: int) -> None:
        time, root, rows = row[0], entry[SESSIONS], self._rows
        first = next(self._tree.before(key, root, time + 1))[0]
        last, label, count = self._take(key, root, first)
        rows.change(key, row, weight)
        self._moves[key, label].append((row, weight))
        if not (count := count + weight):
            return
        earlier = next((rank[0] for rank, _ in rows.before(key, [time, LAST_ROW])), -NEVER)
        later = next((rank[0] for rank, _ in rows.after(key, [time])), NEVER)
        if earlier < first:
            first = later
        elif later > last:
            last = earlier
        elif later - earlier >= self._gap_us:
            moved = self._relabel(key, later, last, label, new := self._new_label(entry))
            self._put(key, root, later, last, new, moved)
            last, count = earlier, count - moved
        self._put(key, root, first, last, label, count)

    def _new_label(self, entry: list[Any]) -> int:
        entry[LABEL] += 1
        label: int = entry[LABEL]
        return label

    def _take(self, key: Any, root: Any, first: int) -> Any:
        last, label, _ = session = self._tree.remove(key, root, first)
        self._before.setdefault((key, label), (first, last + self._gap_us))
        self._after[key, label] = None
        return session

    def _put(self, key: Any, root: Any, first: int, last: int, label: int, count: int) -> None:
        self._tree.put(key, root, first, [last, label, count])
        self._before.setdefault((key, label), None)
        self._after[key, label] = first, last + self._gap_us

    def _members(self, key: Any, first: int, last: int) -> list[Change]:
        return [(tuple(row), count) for row, count in self._rows.find(key, first, last)]

    def _relabel(self, key: Any, first: int, last: int, old: int, new: int) -> int:
        members = self._members(key, first, last)
        for row, count in members:
            self._moves[key, old].append((row, -count))
            self._moves[key, new].append((row, count))
        return sum(count for _, count in members)

    def _changed_totals(self, totals: Totals) -> list[Change]:
        changed = totals.add(self._moves)
        for address, after in self._after.items():
            if not after and address in self._moves:
                totals.space.edit[address][:] = totals.blank
        if self._is_final:
            return []
        out: list[Change] = []
        for address, entry, old in zip(*changed, strict=True):
            before, after = self._before[address], self._after[address]
            out += [((*old, *before), -1)] if before else []
            out += [((*totals.row(address, entry), *after), 1)] if after else []
        return consolidate(out)

    def _changed_rows(self) -> list[Change]:
        if self._is_final:
            return []
        moves = ((self._before[address], changes) for address, changes in self._moves.items())
        out = [((*row, *was), weight) for was, changes in moves if was for row, weight in changes]
        for address, after in self._after.items():
            if after and after != (before := self._before[address]):
                for row, count in self._members(address[0], after[0], after[1] - self._gap_us):
                    out += [((*row, *bounds), n) for bounds, n in ((before, -count), (after, count)) if bounds]
        return consolidate(out)

    def _arm(self, key: Any) -> None:
        """One timer serves a key: it is set for the end of its first session, and set again if that has moved."""
        entry = self._space.edit[key]
        if not entry[SESSIONS][COUNT]:
            entry[LABEL:] = 0, None
        elif self.deadlines:
            end = self._tree.first(key, entry[SESSIONS])[1][0] + self._gap_us
            if (due_ms := self.deadlines[0].due_ms(end)) < (entry[ARMED] or NEVER):
                entry[ARMED] = due_ms
                self.deadlines[0].add(key, end)

    def _close(self, key: Any, now_ms: int, cut: int, out: list[Change]) -> None:
        entry, totals = self._space.edit[key], self._totals
        if (entry[ARMED] or 0) > now_ms:
            return
        root, entry[ARMED] = entry[SESSIONS], None
        while root[COUNT] and self._tree.first(key, root)[1][0] + self._gap_us < cut:
            first, (last, label, _) = self._tree.pop_first(key, root)
            address, members = (key, label), self._members(key, first, last) if self._keeps_rows else []
            rows = [(totals.row(address, totals.space.read[address]), 1)] if totals else members
            out += [((*row, first, last + self._gap_us), count) for row, count in rows if self._is_final]
            if members:
                self._rows.drop_below(key, [last, LAST_ROW])
            for position, seen in totals.distinct.items() if totals else ():
                for own in seen.addresses([(address, row[position]) for row, _ in members]):
                    seen.space.delete(own)
            if totals:
                totals.drop([address])
        self._arm(key)
