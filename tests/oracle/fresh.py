"""What a program must give. Every result is computed from scratch, from all the rows so far."""

from itertools import groupby

from tests.oracle import windows
from tests.oracle.programs import FIELDS, LAST_SILENCE_MS
from tests.oracle.rates import Given
from tests.oracle.values import Fails


class Run:
    """`given` is the output. `failures` has the time of the event that each failure is blamed on, or None for any."""

    def __init__(self, program, events, query_class):
        self.program, self.failures, self.table = program, [], {}
        self._instances, self._times, self.now = {}, {time for time, _, _ in events}, events[0][0]
        for time, stream, rows in events:
            self._advance(time)
            if stream == "P":
                self.table.update((row["k"], dict.fromkeys(FIELDS) | row) for row in rows)
                continue
            rows = [row | {"time": time, "table": self.table} for row in rows]
            if program.is_partitioned:
                self.failures += [time for row in rows if row["k"] is None]
                rows = [row for row in rows if row["k"] is not None]
            for key, run in groupby(rows, lambda row: program.is_partitioned and row["k"]):
                if key not in self._instances:
                    self._instances[key] = query_class(self)
                self._instances[key].take(stream, list(run))
        self._advance(self.now + LAST_SILENCE_MS)
        passes = program.rate.passes if program.rate else list
        self.given = [each for instance in self._instances.values() for each in passes(instance.given)]

    def _advance(self, until_ms):
        """Stop at each instant at which something may happen."""
        windows, snapshot_ms = [side.window for side in self.program.sides], self.program.snapshot_ms
        instants = {time + one.lifetime_ms for one in windows if one.lifetime_ms for time in self._times}
        for period_ms in filter(None, [snapshot_ms, *(one.period_ms or one.empties_ms for one in windows)]):
            instants.update(range(self.now // period_ms * period_ms, until_ms + 1, period_ms))
        for instant in sorted(instant for instant in instants if self.now < instant <= until_ms):
            self.now = instant
            for instance in self._instances.values():
                if snapshot_ms and instant % snapshot_ms == 0:
                    instance.snapshot()
                instance.advance()
        self.now = max(self.now, until_ms)


class Query:
    def __init__(self, run):
        self.run, self.program, self.given = run, run.program, []

    def emit(self, own, row):
        self.given.append(Given(self.run.now, own["group"], row))

    def collapsed_by(self, own):
        """A chunk gives one row for each value of this."""
        return own["group"] if self.program.aggregates else id(own)

    def prepared(self, row):
        """What the row is worth as it arrives: its group, what it shows, and each aggregate's argument."""
        program = self.program
        return {
            "group": program.group_by and program.group_by.of(row),
            "shown": [term.of(row) for term in program.shown],
            "arguments": [each.argument and each.argument.of(row) for each in program.aggregates],
        }

    def result(self, own, covered):
        """The output row, or None if `having` drops it."""
        program, group = self.program, [each for each in covered if each and each["group"] == own["group"]]
        totals = [each.over([one["arguments"][n] for one in group]) for n, each in enumerate(program.aggregates)]
        named = {f"g{n}": total for n, total in enumerate(totals)}
        row = [*own["shown"], *totals, *([program.derived.of(named)] if program.derived else [])]
        return row if not program.having or program.having.of(named) else None

    def give_final_rows(self, entered, covered):
        for own in {self.collapsed_by(own): own for own in entered}.values():
            if row := self.result(own, covered):
                self.emit(own, row)


class Single(Query):
    def __init__(self, run):
        super().__init__(run)
        program, [side] = self.program, self.program.sides
        self.window, self.seen, self.batches_given = side.window, [], 0
        where_is_late = side.is_named or side.window.sql.startswith("unique:") or not program.aggregates
        self.before = [program.where] if program.where and not where_is_late else []
        self.after = list(filter(None, [program.after_window, where_is_late and program.where]))

    def take(self, stream, rows):
        rows = [row for row in rows if all(test.of(row) for test in self.before)]
        if not rows:
            return
        if self.window.late_after_ms and self.run.now - rows[0]["time"] >= self.window.late_after_ms:
            self.run.failures.append(rows[0]["time"])
            return
        for chunk in [[row] for row in rows] if self.window.cuts_chunks else [rows]:
            self.take_chunk(chunk)

    def take_chunk(self, rows):
        results = filter(None, map(self.take_row, rows))
        self.give_chunk({self.collapsed_by(own): (own, row) for own, row in results})
        if self.window is windows.CHUNK:
            self.give_batch(rows)
        elif self.window.closed:
            for batch in self.window.closed(self.seen)[self.batches_given :]:
                self.batches_given += 1
                self.give_batch(batch)

    def take_row(self, row):
        self.seen.append(row)
        row["worth"] = None
        try:
            if all(test.of(row) for test in self.after):
                row["worth"] = own = self.prepared(row)
                if self.window.holds and (result := self.result(own, self.covered(self.run.now))):
                    return own, result
        except Fails:
            row["worth"] = None
            self.run.failures.append(row["time"])
        return None

    def covered(self, now):
        return [row["worth"] for row in self.window.holds(self.seen, now) if row["worth"]]

    def give_chunk(self, last):
        for own, row in () if self.program.snapshot_ms else last.values():
            self.emit(own, row)

    def snapshot(self):
        """What expires on the boundary is still shown. A group shows its oldest row, or with no window its latest."""
        shown = covered = self.covered(self.run.now - 1)
        if self.window is windows.EVERYTHING:
            shown = {own["group"]: own for own in covered}.values()
        elif self.program.group_by:
            shown = {own["group"]: own for own in reversed(covered)}.values()
        for own in shown:
            if row := self.result(own, covered):
                self.emit(own, row)

    def advance(self):
        if self.window.period_ms and self.run.now % self.window.period_ms == 0:
            self.give_batch(self.seen)
            self.seen = []

    def give_batch(self, rows):
        counted = []
        for row in (row for row in rows if row["worth"]):
            try:
                self.result(row["worth"], [*counted, row["worth"]])
                counted.append(row["worth"])
            except Fails:
                # `expressionBatch` gives its rows the time at which it closes.
                self.run.failures.append(None if "expression" in self.window.sql else row["time"])
        self.give_final_rows(counted, counted)


class Join(Query):
    def __init__(self, run):
        super().__init__(run)
        program = self.program
        self.seen = [[], []]
        self.preserved = program.join.startswith(("LEFT", "FULL")), program.join.startswith(("RIGHT", "FULL"))
        left, right = program.sides
        self.is_one_way = program.is_unidirectional or right.stream == "T" or left.window is windows.NOTHING
        # The side whose window is defined first has its turn first at one instant.
        self.first = int(right.is_named and not left.is_named)

    def held(self, side):
        if self.program.sides[side].stream == "T":
            return list(self.run.table.values())
        return self.program.sides[side].window.holds(self.seen[side], self.run.now)

    def take(self, stream, rows):
        sides = [side for side in (0, 1) if self.program.sides[side].stream == stream]
        in_time = [side for side in sides if not self.is_too_late(side, rows[0]["time"])]
        self.run.failures += [rows[0]["time"]] * (in_time != sides)
        for row in rows:
            for side in in_time:
                self.arrive(side, dict(row))

    def is_too_late(self, side, time):
        own, other, now = self.program.sides[side].window, self.program.sides[1 - side].window, self.run.now
        if own is windows.NOTHING:
            return time < now and other.uses_time
        if own.period_ms:
            return time // own.period_ms < now // own.period_ms
        return bool(own.late_after_ms) and now - time >= own.late_after_ms

    def arrive(self, side, row):
        self.seen[side].append(row)
        if not self.program.sides[side].window.period_ms and not (side and self.is_one_way):
            row["pairs"] = self.worth(self.pairs(side, row, self.held(1 - side)), row["time"])
            self.give(row["pairs"], self.covered(row))

    def covered(self, trigger):
        if self.program.sides[0].window is windows.NOTHING:
            return trigger["pairs"]
        if self.is_one_way:
            return [pair for row in self.held(0) for pair in row["pairs"]]
        left, right = self.held(0), self.held(1)
        pairs = [pair for row in left for pair in self.pairs(0, row, right)]
        return self.worth(pairs + [pair for row in right for pair in self.pairs(1, row, left) if pair["is_padded"]])

    def advance(self):
        if not (period_ms := self.program.sides[0].window.period_ms) or self.run.now % period_ms:
            return
        (left, right), self.seen, so_far = self.seen, [[], []], []
        # The side that closes first gives only its rows that match nothing.
        first = self.first
        for side in (0,) if self.is_one_way else (first, 1 - first):
            for row in (left, right)[side]:
                pairs = self.pairs(side, row, (right, left)[side])
                pairs = [pair for pair in pairs if pair["is_padded"] or side != first or self.is_one_way]
                so_far += (entered := self.worth(pairs, None))
                self.give(entered, so_far)

    def pairs(self, side, row, others):
        def pair(other):
            a, b = (other, row) if side else (row, other)
            return {"a.k": a["k"], "a.v": a["v"], "a.x": a["x"], "a.t": a["t"], "b.k": b["k"], "b.v": b["v"]}

        found = [each | {"is_padded": False} for each in map(pair, others) if self.program.on.of(each)]
        return found or [pair(dict.fromkeys(FIELDS)) | {"is_padded": True}] * self.preserved[side]

    def worth(self, pairs, *blamed):
        counted = []
        for pair in pairs:
            try:
                if not self.program.where or self.program.where.of(pair):
                    counted.append(self.prepared(pair))
            except Fails:
                self.run.failures += blamed
        return counted

    def give(self, entered, covered):
        self.give_final_rows(entered, covered if self.program.aggregates else [])
