"""What a program must give. Every result is computed from scratch, from all the rows so far."""

from itertools import groupby

from tests.oracle import windows
from tests.oracle.programs import FIELDS
from tests.oracle.values import Fails


class Run:
    """`rows` is the output. `failures` has the time of the event that each failure is blamed on, or None for any."""

    def __init__(self, program, events):
        self.program, self.rows, self.failures, self.table = program, [], [], {}
        self._instances, self.now = {}, 0
        for time, stream, rows in events:
            self.now = max(self.now, time)
            self._close_periods()
            if stream == "P":
                self.table.update((row["k"], dict.fromkeys(FIELDS) | row) for row in rows)
                continue
            rows = [row | {"time": time, "table": self.table} for row in rows]
            if program.is_partitioned:
                self.failures += [time for row in rows if row["k"] is None]
                rows = [row for row in rows if row["k"] is not None]
            for key, run in groupby(rows, lambda row: program.is_partitioned and row["k"]):
                if key not in self._instances:
                    self._instances[key] = (Join if program.join else Single)(self)
                self._instances[key].take(stream, list(run))
        self.now += 10_000
        self._close_periods()

    def _close_periods(self):
        if period_ms := self.program.sides[0].window.period_ms:
            for instance in self._instances.values():
                instance.close(self.now // period_ms * period_ms)


class Query:
    def __init__(self, run):
        self.run, self.program = run, run.program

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
        last = {own["group"]: own for own in entered}
        self.run.rows += filter(None, (self.result(own, covered) for own in last.values()))


class Single(Query):
    def __init__(self, run):
        super().__init__(run)
        program, [side] = self.program, self.program.sides
        self.window, self.seen, self.batches_given = side.window, [], 0
        where_is_late = side.is_named or side.window.sql.startswith("unique:")
        self.before = [program.where] if program.where and not where_is_late else []
        self.after = list(filter(None, [program.after_window, where_is_late and program.where]))

    def take(self, stream, rows):
        rows = [row for row in rows if all(test.of(row) for test in self.before)]
        if rows and self.window.late_after_ms and self.run.now - rows[0]["time"] >= self.window.late_after_ms:
            self.run.failures.append(rows[0]["time"])
            return
        for chunk in [[row] for row in rows] if self.window.cuts_chunks else [rows]:
            self.take_chunk(chunk)

    def take_chunk(self, rows):
        last = {}
        for row in rows:
            self.seen.append(row)
            row["worth"] = None
            try:
                if all(test.of(row) for test in self.after):
                    row["worth"] = own = self.prepared(row)
                    covered = self.window.holds and [
                        each["worth"] for each in self.window.holds(self.seen, self.run.now)
                    ]
                    if self.window.holds and (result := self.result(own, covered)):
                        last[own["group"]] = result
            except Fails:
                row["worth"] = None
                self.run.failures.append(row["time"])
        self.run.rows += last.values()
        if self.window is windows.CHUNK:
            self.give_batch(rows)
        elif self.window.closed:
            for batch in self.window.closed(self.seen)[self.batches_given :]:
                self.batches_given += 1
                self.give_batch(batch)

    def close(self, until_ms):
        if self.seen and self.seen[0]["time"] < until_ms:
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

    def held(self, side):
        if self.program.sides[side].stream == "T":
            return list(self.run.table.values())
        return self.program.sides[side].window.holds(self.seen[side], self.run.now)

    def take(self, stream, rows):
        for row in rows:
            for side in (side for side in (0, 1) if self.program.sides[side].stream == stream):
                self.seen[side].append(own := dict(row))
                if not self.program.sides[side].window.period_ms and not (side and self.is_one_way):
                    own["pairs"] = self.worth(self.pairs(side, own, self.held(1 - side)), own["time"])
                    self.give(own["pairs"], self.covered(own))

    def covered(self, trigger):
        if self.program.sides[0].window is windows.NOTHING:
            return trigger["pairs"]
        if self.is_one_way:
            return [pair for row in self.held(0) for pair in row["pairs"]]
        left, right = self.held(0), self.held(1)
        pairs = [pair for row in left for pair in self.pairs(0, row, right)]
        return self.worth(pairs + [pair for row in right for pair in self.pairs(1, row, left) if pair["is_padded"]])

    def close(self, until_ms):
        if not any(rows and rows[0]["time"] < until_ms for rows in self.seen):
            return
        (left, right), self.seen, so_far = self.seen, [[], []], []
        # The side whose window is defined first closes first, and gives only its rows that match nothing.
        first = int(self.program.sides[1].is_named and not self.program.sides[0].is_named)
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
        if self.program.aggregates:
            self.give_final_rows(entered, covered)
        else:
            self.run.rows += (own["shown"] for own in entered)
