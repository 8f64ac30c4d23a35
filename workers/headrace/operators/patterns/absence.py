"""The steps that wait for an event not to come.

After the first step of a pattern each attempt has a timer of its own. At the first step, and all through a sequence,
lines are short and attempts come and go with other events, so there a timer has the step look over its whole line.
"""

from headrace.operators.patterns.filters import StepFilter
from headrace.operators.patterns.ledger import BEGAN, ID, PHASES, PLACES, ROWS, TIME, WAITED, Attempt, Ledger
from headrace.operators.patterns.steps import NO_TICKET, Node, Offer, Operand
from headrace.operators.windows.base import next_boundary
from headrace.rows import Row


class Timed(Node):
    is_absent = True
    # None for `not A and b`, which has no timer.
    for_ms: int | None
    # Its place among the timers of one instant.
    turn = 0

    @property
    def polls(self) -> bool:
        return self.leads or self.in_sequence

    def start(self, ledger: Ledger) -> None:
        if self.leads and self.for_ms is not None:
            self.poll_at(ledger, ledger.now + self.for_ms)

    def poll_at(self, ledger: Ledger, due_ms: int) -> None:
        ledger.set_timer(due_ms, self.turn)

    def expect(self, ledger: Ledger, attempt: Attempt) -> None:
        """Start timing the attempt's silence from when it last moved on."""
        if self.for_ms is not None:
            if attempt[TIME] is None:
                attempt[TIME] = ledger.now
            if self.polls:
                self.poll_at(ledger, attempt[TIME] + self.for_ms)
            else:
                attempt[PHASES][self.number] = attempt[TIME]
                ledger.set_timer(attempt[TIME] + self.for_ms, self.turn, attempt)

    def ring(self, ledger: Ledger, attempt: Attempt | None) -> None:
        assert self.for_ms is not None
        if attempt is None:
            if not self.is_spent(ledger):
                self.poll(ledger, self.for_ms)
        elif self.is_in_line(attempt):
            if attempt[TIME] is not None and ledger.now < attempt[TIME] + self.for_ms:
                # A repeated step before this one has collected another row since.
                self.expect(ledger, attempt)
            else:
                ledger.leave(self.number, attempt)
                if self.sat_out(ledger, attempt):
                    self.move_on(ledger, attempt, ledger.now)

    def poll(self, ledger: Ledger, for_ms: int) -> None:
        raise NotImplementedError

    def sat_out(self, ledger: Ledger, attempt: Attempt) -> bool:
        """The silence is complete. Returns whether that moves the attempt on."""
        return True

    def pass_silent(self, ledger: Ledger, for_ms: int, blank_is_due: bool) -> bool:
        """Move on those in line whose silence is complete. Returns whether there were any."""
        self.admit_newcomers(ledger)
        passing = []
        for ticket, number in self.waiting(ledger):
            attempt = ledger.edit(number)
            if blank_is_due if attempt[TIME] is None else ledger.now >= attempt[TIME] + for_ms:
                ledger.leave(self.number, attempt, ticket)
                if self.sat_out(ledger, attempt):
                    passing.append(attempt)
        for attempt in passing:
            if self.leads and not self.again:
                self.spend(ledger)
            self.move_on(ledger, attempt, ledger.now)
        return bool(passing)

    def is_spent(self, ledger: Ledger) -> bool:
        """A leading absence without `every` succeeds once."""
        return bool(ledger.note(self.number, "spent"))

    def spend(self, ledger: Ledger) -> None:
        ledger.set_note(self.number, "spent", True)

    def is_in_line(self, attempt: Attempt) -> bool:
        return any(place[0] == self.number for place in attempt[PLACES])

    def is_deserted(self, ledger: Ledger) -> bool:
        return next(ledger.line(self.number), None) is None


class Silence(Timed):
    """`not A for T`. An A ends the attempts that it fits, but at the first step it only starts the wait again."""

    def __init__(self, number: int, step_filter: StepFilter, in_sequence: bool, for_ms: int) -> None:
        super().__init__(number, step_filter, in_sequence)
        self.for_ms: int = for_ms

    def poll_at(self, ledger: Ledger, due_ms: int) -> None:
        ledger.set_note(self.number, "due", due_ms)
        super().poll_at(ledger, due_ms)

    def enter(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.is_spent(ledger):
            return
        if self.in_sequence:
            self.dismiss(ledger, self.newcomers(ledger))
        self.join(ledger, attempt)
        if not self.leads:
            self.expect(ledger, attempt)

    def renew(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.leads:
            ledger.set_note(self.number, "spent", False)
        successor = ledger.successor(attempt, self.number)
        self.join(ledger, successor)
        self.expect(ledger, successor)

    def sweep(self, ledger: Ledger) -> None:
        self.dismiss(ledger, self.waiting(ledger))
        if self.leads:
            self.reopen_unless_busy(ledger)

    def take(self, ledger: Ledger, offers: list[Offer]) -> None:
        for attempt, ticket, row in () if self.is_spent(ledger) else offers:
            if row:
                ledger.leave(self.number, attempt, ticket)
                self.close_repeats(ledger, attempt)
                attempt[TIME] = row[-1]
                if self.leads and self.again is self:
                    self.renew(ledger, attempt)
                if self.polls:
                    self.poll_at(ledger, row[-1] + self.for_ms)
            elif self.reopens:
                self.reopens.reopen_later(ledger)

    def poll(self, ledger: Ledger, for_ms: int) -> None:
        if self.leads and self.is_deserted(ledger) and (self.again or not self.in_sequence):
            self.open(ledger)
        elif self.in_sequence and self.newcomers(ledger):
            self.sweep(ledger)
        self.pass_silent(ledger, for_ms, ledger.now >= ledger.note(self.number, "due"))


class SilentOperand(Timed, Operand):
    """`not A [for T]` as one side of an `and` or an `or`."""

    def __init__(
        self, number: int, step_filter: StepFilter, in_sequence: bool, needs_both: bool, for_ms: int | None
    ) -> None:
        super().__init__(number, step_filter, in_sequence, needs_both)
        self.for_ms = for_ms
        # At the very start of the pattern an A starts the wait again, rather than ending the attempt.
        self.forgives = False
        # In a sequence without `every`, an A that breaks the silence bars later attempts too.
        self.has_one_chance = False

    def enter(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.is_spent(ledger):
            return
        super().enter(ledger, attempt)
        for side in () if self.leads else self._absent_sides():
            side.expect(ledger, attempt)

    def renew(self, ledger: Ledger, attempt: Attempt) -> None:
        successor = self.join_both(ledger, attempt)
        if self.number in attempt[WAITED]:
            # The silence that the last attempt sat out still counts, until an A breaks it.
            successor[TIME] = None
        for side in self._absent_sides():
            if side.is_spent(ledger):
                ledger.set_note(side.number, "spent", False)
                side.start(ledger)
            elif side.for_ms is not None and not side.polls:
                side._expect_on_period(ledger, successor, side.for_ms)

    def offers(self, ledger: Ledger, row: Row, admitted: bool) -> list[Offer]:
        found = super().offers(ledger, row, admitted)
        if admitted and self.in_sequence and self.needs_both and not self.leads:
            # An A that does not fit takes an attempt out of this line only. One that fits must still end it.
            for _, number in self.partner.waiting(ledger):
                attempt = ledger.peek(number)
                is_unwatched = not (self.is_filled(attempt) or self.is_in_line(attempt))
                if is_unwatched and (taken := self.filter.apply(ledger.key, row, attempt[ROWS])):
                    found.append((ledger.edit(number), NO_TICKET, taken))
        return found

    def take(self, ledger: Ledger, offers: list[Offer]) -> None:
        for attempt, ticket, row in () if self.is_spent(ledger) else offers:
            if not row or self.is_decided(attempt):
                ledger.leave(self.number, attempt, ticket)
                continue
            if self.polls:
                ledger.set_note(self.number, "broken", row[-1])
            attempt[PHASES][self.number] = row[-1]
            if self.for_ms is None and not (self.in_sequence and self.again) and not self.is_filled(attempt):
                self.hold(ledger, attempt, row)
            if self.forgives:
                continue
            ledger.leave(self.number, attempt, ticket)
            if self.in_sequence:
                self.partner.dismiss(
                    ledger, [place for place in self.partner.waiting(ledger) if place[1] == attempt[ID]]
                )
            elif self.needs_both and not self.leads and not attempt[BEGAN]:
                # It can never match. Under `within` it is left to expire, which renews a leading `every`.
                self.close_repeats(ledger, attempt)
                ledger.leave(self.partner.number, attempt)

    def consents(self, ledger: Ledger, attempt: Attempt) -> bool:
        is_broken = (self.leads or self.has_one_chance) and ledger.note(self.number, "broken") is not None
        if is_broken and self.in_sequence and not self.again:
            return False
        if self.for_ms is not None:
            return self.is_filled(attempt)
        return not (is_broken if self.again and self.leads else self.is_filled(attempt))

    def missed(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.for_ms is None and self.leads and not self.in_sequence:
            ledger.leave(self.number, attempt)
        if self.for_ms is None and self.leads and self.again:
            ledger.set_note(self.number, "broken", None)
            self.reopen(ledger)

    def sat_out(self, ledger: Ledger, attempt: Attempt) -> bool:
        if self.partner.is_filled(attempt):
            return self.needs_both
        attempt[WAITED].append(self.number)
        self.close_repeats(ledger, attempt)
        return not self.needs_both

    def spend(self, ledger: Ledger) -> None:
        for side in [self] if self.needs_both else self._absent_sides():
            Timed.spend(side, ledger)

    def poll(self, ledger: Ledger, for_ms: int) -> None:
        since_ms = ledger.note(self.number, "broken")
        passed = False
        if since_ms is None or ledger.now >= since_ms + for_ms:
            if self.in_sequence and self.leads and self.is_deserted(ledger):
                self.open(ledger)
            elif self.in_sequence and self.newcomers(ledger):
                self.sweep(ledger)
            passed = self.pass_silent(ledger, for_ms, blank_is_due=True)
            ledger.set_note(self.number, "broken", None)
            since_ms = ledger.now
        if self.again or (self.leads and not passed and (self.in_sequence or not ledger.is_finished)):
            self.poll_at(ledger, since_ms + for_ms)

    def _absent_sides(self) -> list["SilentOperand"]:
        return [side for side in (self, self.partner) if isinstance(side, SilentOperand)]

    def _expect_on_period(self, ledger: Ledger, attempt: Attempt, for_ms: int) -> None:
        """Under `every`, the silence is checked once in each period, counted from its start or the last A."""
        after_ms = ledger.now - 1 if self.turn > ledger.turn else ledger.now
        if attempt[TIME] is not None:
            after_ms = max(after_ms, attempt[TIME] + for_ms - 1)
        due_ms = next_boundary(after_ms, for_ms, attempt[PHASES].get(self.number, ledger.now))
        ledger.set_timer(due_ms, self.turn, attempt)
