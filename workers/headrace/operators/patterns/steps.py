"""The steps that wait for an event."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from headrace.operators.patterns.filters import StepFilter
from headrace.operators.patterns.ledger import PLACES, RENEWED, ROWS, TIME, WAITED, Attempt, Ledger
from headrace.rows import Row

# An attempt, its ticket, and the row as it would hold it or None if the row does not fit.
Offer = tuple[Attempt, int, Row | None]
# In an offer to an attempt that is not in the step's line.
NO_TICKET: Final = 0


class Node:
    """A step that takes one event. The wiring sets its links."""

    is_absent = False

    def __init__(self, number: int, step_filter: StepFilter, in_sequence: bool) -> None:
        self.number = number
        self.filter = step_filter
        self.in_sequence = in_sequence
        self.leads = False
        # Where an attempt goes from here: None at the pattern's end.
        self.next: Node | None = None
        # At the end of an `every`: its first step, where a successor then begins.
        self.again: Node | None = None
        # The repeated steps that stop collecting when this one is reached.
        self.earlier_repeats: Sequence[Repeated] = ()
        # The steps whose index depends on this one's rows.
        self.tied: Sequence[Node] = ()
        # A sequence's leading `*` or `?`, which begins anew whenever this step has looked at an attempt.
        self.reopens: Repeated | None = None

    # Coming into line

    def open(self, ledger: Ledger) -> None:
        """Begin the first attempt at this leading step."""
        self.enter(ledger, ledger.begin())

    def reopen(self, ledger: Ledger) -> None:
        # Siddhi starts a sequence again if its second step is an absence, even without `every`.
        if self.leads and (self.again or (self.in_sequence and self.next and self.next.is_absent)):
            self.open(ledger)

    def enter(self, ledger: Ledger, attempt: Attempt) -> None:
        """In a sequence a step accepts one attempt for each event: the first to ask, which is the furthest along."""
        if not (self.in_sequence and self.newcomers(ledger)):
            self.join(ledger, attempt)

    def renew(self, ledger: Ledger, attempt: Attempt) -> None:
        """The attempt has been through the `every` that starts here."""
        self.join(ledger, ledger.successor(attempt, self.number))

    def join(self, ledger: Ledger, attempt: Attempt, ticket: int | None = None) -> None:
        ledger.join(self.number, attempt, self.filter.value_of_attempt(ledger.key, attempt[ROWS]), ticket)

    # The line: those that the present event is offered to, and the newcomers behind them

    def horizon(self, ledger: Ledger) -> int:
        return (ledger.note(self.number, "horizon") or 0) if self.in_sequence else ledger.horizon

    def waiting(self, ledger: Ledger) -> list[tuple[int, int]]:
        horizon = self.horizon(ledger)
        return [place for place in ledger.line(self.number) if place[0] <= horizon]

    def newcomers(self, ledger: Ledger) -> list[tuple[int, int]]:
        horizon = self.horizon(ledger)
        return [place for place in ledger.line(self.number) if place[0] > horizon]

    def admit_newcomers(self, ledger: Ledger) -> None:
        if self.in_sequence:
            ledger.set_note(self.number, "horizon", ledger.serial)
        else:
            ledger.horizon = ledger.serial

    def dismiss(self, ledger: Ledger, places: list[tuple[int, int]]) -> None:
        for ticket, number in places:
            ledger.leave(self.number, ledger.edit(number), ticket)

    def sweep(self, ledger: Ledger) -> None:
        """Before each event of a sequence: those that the last event did not move on are out."""
        self.dismiss(ledger, self.waiting(ledger))
        if self.leads and not self.newcomers(ledger):
            self.reopen_unless_busy(ledger)

    def reopen_unless_busy(self, ledger: Ledger) -> None:
        if self.again or not (self.next and self.next.waiting(ledger)):
            self.reopen(ledger)

    # Taking an event

    def offers(self, ledger: Ledger, row: Row, admitted: bool) -> list[Offer]:
        """The attempts that the row fits, and in a sequence the others too. If a filter raises, nothing has changed."""
        value = self.filter.value_of_row(ledger.key, row) if admitted else None
        if value is None and self.filter.tied_steps:
            return []
        horizon = self.horizon(ledger)
        found = []
        for ticket, number in ledger.line(self.number, value):
            if ticket > horizon:
                break
            attempt = ledger.peek(number)
            can_take = admitted and ledger.is_in_time(attempt, row)
            taken = self.filter.apply(ledger.key, row, attempt[ROWS]) if can_take else None
            if taken or self.in_sequence:
                found.append((number, ticket, taken))
        return [(ledger.edit(number), ticket, taken) for number, ticket, taken in found]

    def take(self, ledger: Ledger, offers: list[Offer]) -> None:
        for attempt, ticket, row in offers:
            ledger.leave(self.number, attempt, ticket)
            if row:
                self.hold(ledger, attempt, row)
                self.move_on(ledger, attempt, row[-1])
            elif self.reopens:
                self.reopens.reopen_later(ledger)

    def hold(self, ledger: Ledger, attempt: Attempt, row: Row) -> None:
        attempt[ROWS][self.number].append(row)
        if self.leads and not self.is_absent:
            ledger.start_clock(attempt, row)
        self.close_repeats(ledger, attempt)
        for node in self.tied:
            for _, ticket, _ in [place for place in attempt[PLACES] if place[0] == node.number]:
                ledger.leave(node.number, attempt, ticket)
                node.join(ledger, attempt, ticket)

    def close_repeats(self, ledger: Ledger, attempt: Attempt) -> None:
        for repeat in self.earlier_repeats:
            repeat.close(ledger, attempt)

    def is_filled(self, attempt: Attempt) -> bool:
        return bool(attempt[ROWS][self.number]) or self.number in attempt[WAITED]

    def move_on(self, ledger: Ledger, attempt: Attempt, time_ms: int | None) -> None:
        attempt[TIME] = time_ms
        self.hand_over(ledger, attempt)
        if self.again:
            self.again.renew(ledger, attempt)
        if self.reopens:
            self.reopens.reopen_later(ledger)

    def hand_over(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.next:
            self.next.enter(ledger, attempt)
        else:
            ledger.emit(attempt)
            if not self.in_sequence:
                self.close_repeats(ledger, attempt)


class EveryEvent(Node):
    """A leading `every a`. A blank attempt always waits here, so none is stored."""

    def open(self, ledger: Ledger) -> None:
        pass

    def sweep(self, ledger: Ledger) -> None:
        pass

    def offers(self, ledger: Ledger, row: Row, admitted: bool) -> list[Offer]:
        taken = self.filter.apply(ledger.key, row, ledger.no_rows) if admitted else None
        return [(ledger.begin(), NO_TICKET, taken)] if taken else []

    def renew(self, ledger: Ledger, attempt: Attempt) -> None:
        attempt[RENEWED] = True


class Repeated(Node):
    """From `least` rows on, an attempt waits for the next step too, and collects until that takes a row."""

    def __init__(self, number: int, step_filter: StepFilter, in_sequence: bool, least: int, most: int | None) -> None:
        super().__init__(number, step_filter, in_sequence)
        self.least = least
        self.most = most
        # In an `every` that needs no event, a successor made on entry would never stop making more.
        self.renews_on_close = False

    def enter(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.least or self.next:
            super().enter(ledger, attempt)
        if not self.least:
            self._satisfied(ledger, attempt)

    def renew(self, ledger: Ledger, attempt: Attempt) -> None:
        if self.in_sequence:
            super().renew(ledger, attempt)
        else:
            self.enter(ledger, ledger.successor(attempt, self.number))

    def reopen_later(self, ledger: Ledger) -> None:
        ledger.set_note(self.number, "reopens", True)

    def admit_newcomers(self, ledger: Ledger) -> None:
        if ledger.note(self.number, "reopens"):
            ledger.set_note(self.number, "reopens", False)
            self.reopen(ledger)
        super().admit_newcomers(ledger)

    def take(self, ledger: Ledger, offers: list[Offer]) -> None:
        for attempt, ticket, row in offers:
            count = len(attempt[ROWS][self.number]) + 1
            if not row or (self.most is not None and count > self.most):
                if self.in_sequence:
                    ledger.leave(self.number, attempt, ticket)
                continue
            self.hold(ledger, attempt, row)
            attempt[TIME] = row[-1]
            is_full = count == self.most or (count == self.least and not self.next)
            if self.in_sequence or (is_full and not self.renews_on_close):
                ledger.leave(self.number, attempt, ticket)
            if self.in_sequence:
                if count >= self.least:
                    self.hand_over(ledger, attempt)
                if not is_full:
                    super().enter(ledger, attempt)
            elif count == self.least:
                self._satisfied(ledger, attempt)

    def close(self, ledger: Ledger, attempt: Attempt) -> None:
        while ledger.leave(self.number, attempt):
            if self.renews_on_close and self.again:
                self.again.renew(ledger, attempt)

    def _satisfied(self, ledger: Ledger, attempt: Attempt) -> None:
        self.hand_over(ledger, attempt)
        if self.again and not self.renews_on_close:
            self.again.renew(ledger, attempt)


class Operand(Node):
    """One side of an `and` or an `or`. An attempt joins the lines of both sides."""

    partner: Operand

    def __init__(self, number: int, step_filter: StepFilter, in_sequence: bool, needs_both: bool) -> None:
        super().__init__(number, step_filter, in_sequence)
        self.needs_both = needs_both

    def enter(self, ledger: Ledger, attempt: Attempt) -> None:
        for side in self, self.partner:
            if not ((self.in_sequence or self.leads) and side.newcomers(ledger)):
                side.join(ledger, attempt)

    def renew(self, ledger: Ledger, attempt: Attempt) -> None:
        self.join_both(ledger, attempt)

    def join_both(self, ledger: Ledger, attempt: Attempt) -> Attempt:
        successor = ledger.successor(attempt, min(self.number, self.partner.number))
        self.join(ledger, successor)
        self.partner.join(ledger, successor)
        return successor

    def admit_newcomers(self, ledger: Ledger) -> None:
        Node.admit_newcomers(self, ledger)
        Node.admit_newcomers(self.partner, ledger)

    def sweep(self, ledger: Ledger) -> None:
        """An `and` that has one of its events outlasts events of other streams."""
        others = self.partner.waiting(ledger)
        if not self.needs_both or len(others) == len(self.waiting(ledger)):
            self.partner.dismiss(ledger, others)
            super().sweep(ledger)

    def take(self, ledger: Ledger, offers: list[Offer]) -> None:
        for attempt, ticket, row in offers:
            ledger.leave(self.number, attempt, ticket)
            if row and not self.is_decided(attempt):
                self.hold(ledger, attempt, row)
                if not self.needs_both or self.partner.consents(ledger, attempt):
                    self.move_on(ledger, attempt, row[-1])
                else:
                    self.partner.missed(ledger, attempt)

    def move_on(self, ledger: Ledger, attempt: Attempt, time_ms: int | None) -> None:
        if not self.in_sequence:
            ledger.leave(self.partner.number, attempt)
        super().move_on(ledger, attempt, time_ms)

    def is_decided(self, attempt: Attempt) -> bool:
        """Whether the other side of an `or` has already moved the attempt on."""
        return not self.needs_both and self.partner.is_filled(attempt)

    def consents(self, ledger: Ledger, attempt: Attempt) -> bool:
        """Whether this side of an `and` is met, now that the other is."""
        return self.is_filled(attempt)

    def missed(self, ledger: Ledger, attempt: Attempt) -> None:
        """The other side of an `and` has its event, and this one did not consent."""
