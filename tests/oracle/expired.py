"""What a program's expired events must be: the rows that a window held a moment ago, and holds no longer."""

from tests.oracle import fresh


def _without(rows, others):
    return [row for row in rows if all(row is not other for other in others)]


class Single(fresh.Single):
    def __init__(self, run):
        super().__init__(run)
        self.held, self.last = [], {}

    def advance(self):
        if self.window.holds:
            self.slide()
            self.give_chunk({})
        elif self.window.period_ms and self.run.now % self.window.period_ms == 0:
            self.give_batch(self.seen)
            self.seen = []

    def slide(self):
        held, before = self.window.holds(self.seen, self.run.now), self.held
        self.held = list(held)
        leaving = self.window.leaving_order(_without(before, held))
        for place, row in enumerate(leaving):
            self.leave(row["worth"], [each["worth"] for each in _without(before, leaving[: place + 1])])

    def leave(self, own, covered):
        if own and (result := self.result(own, covered)):
            self.last[self.collapsed_by(own)] = own, result

    def take_row(self, row):
        if self.window.holds:
            row["worth"] = None
            self.seen.append(row)
            self.slide()
            self.seen.pop()
        super().take_row(row)
        if self.window.holds and _without([row], self.held):
            self.leave(row["worth"], [each["worth"] for each in self.held])

    def give_chunk(self, current):
        super().give_chunk(self.last)
        self.last = {}

    def give_batch(self, rows):
        self.give_final_rows(self.held, [])
        self.held = [row["worth"] for row in rows if row["worth"]]


class Join(fresh.Join):
    """Without aggregates. A row that leaves ends the pairs that it has, and its padding if it has none."""

    def __init__(self, run):
        super().__init__(run)
        self.were_held, self.last_period = [[], []], []

    def advance(self):
        if period_ms := self.program.sides[0].window.period_ms:
            if self.run.now % period_ms == 0:
                super().give(self.last_period, [])
                self.last_period = []
                super().advance()
            return
        for side in (self.first, 1 - self.first):
            self.slide(side)

    def arrive(self, side, row):
        super().arrive(side, row)
        if not self.program.sides[side].window.period_ms:
            self.slide(side, row)

    def slide(self, side, *arriving):
        held = list(self.held(side))
        for row in _without([*self.were_held[side], *arriving], held):
            if not self.is_one_way:
                super().give(self.worth(self.pairs(side, row, self.were_held[1 - side])), [])
            elif side == 0:
                super().give(row["pairs"], [])
        self.were_held[side] = held

    def give(self, entered, covered):
        if self.program.sides[0].window.period_ms:
            self.last_period += entered
