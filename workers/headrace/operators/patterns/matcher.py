"""Runs a pattern's steps on events and timers."""

from collections.abc import Iterable, Sequence
from itertools import dropwhile

from headrace.errors import Interruption
from headrace.operators.contracts import Context, Matcher
from headrace.operators.patterns.lateness import Lateness
from headrace.operators.patterns.ledger import RENEWED, SERIAL, WITHIN_TURN, Attempt, Ledger, Shelves, is_due
from headrace.operators.patterns.linking import Wiring, is_optional
from headrace.operators.patterns.steps import EveryEvent, Node
from headrace.plan.expressions import Expr
from headrace.plan.model import Pattern
from headrace.rows import Key, Row


class PatternMatcher(Matcher):
    """Each match is a chunk of its own, so aggregators give a row for every one."""

    def __init__(self, pattern: Pattern, ties: Sequence[Sequence[Expr]], context: Context) -> None:
        wiring = self._wiring = Wiring(pattern, context)
        self._shelves = Shelves(context, len(pattern.steps), pattern.within_ms)
        self._reject, self._reject_late = context.reject, context.reject_late
        self._lateness = Lateness(ties, context) if context.refuses_late else None
        self._is_sequence = pattern.is_sequence
        self._readers = {step.input.name: wiring.readers(step.input.name) for step in pattern.steps}
        # Of an `and` or `or`, Siddhi sweeps by the side that it wired last, unless an `every` is around them.
        self._sweepers = [stop[0] if stop[0].again else stop[-1] for stop in wiring.stops]
        # Whether a key with only blank attempts is as good as new, so that it need not be stored.
        is_timed_from_start = next(dropwhile(is_optional, wiring.stops))[0].is_absent
        self._forgets = not is_timed_from_start and (wiring.loops or not pattern.is_sequence)
        self._opens_itself = pattern.is_sequence or isinstance(wiring.first, EveryEvent)

    def start(self, key: Key, now: int) -> None:
        if not self._forgets:
            self._ledger(key, now)

    def push(self, key: Key, stream: str, rows: Sequence[Row], now: int) -> Iterable[Sequence[Row]]:
        ledger, lateness, is_late = None, self._lateness, False
        for row in rows:
            readers = [(node, node.filter.admits(key, row)) for node in self._readers[stream]]
            if not self._is_sequence:
                readers = [reader for reader in readers if reader[1]]
            if readers and lateness:
                if not lateness.admit(key, row, [node.number for node, _ in readers], now):
                    self._reject_late(key, row, now - row[-1], readers[0][0].number)
                    continue
                is_late = is_late or row[-1] < now
            if ledger or self._can_change(key, readers):
                ledger = ledger or self._ledger(key, now)
                self._offer(ledger, row, readers)
        matches = self._finish(ledger) if ledger else ()
        # The wait that a late row begins may be over already.
        return [*matches, *self.tick(key, now)] if is_late else matches

    def tick(self, key: Key, now: int) -> Iterable[Sequence[Row]]:
        if not is_due(self._shelves, key, self._shelves.heads.read[key], now):
            return ()
        ledger = Ledger(self._shelves, key, now)
        while timer := ledger.pop_timer():
            ledger.turn, attempt = timer
            if self._lateness:
                self._lateness.note_timer(key, attempt, now)
            if ledger.turn != WITHIN_TURN:
                self._wiring.timed[ledger.turn].ring(ledger, attempt)
            elif attempt:
                self._expire(ledger, attempt)
            ledger.settle()
        return self._finish(ledger)

    def purge(self, key: Key) -> None:
        Ledger(self._shelves, key, 0).erase()

    def _can_change(self, key: Key, readers: list[tuple[Node, bool]]) -> bool:
        """Rows that no step wants must not mark the key's state as changed."""
        if not self._forgets or self._shelves.heads.read[key][SERIAL]:
            return bool(readers)
        may_skip_first = is_optional(self._wiring.stops[0])
        return any(admitted and (node.leads or may_skip_first) for node, admitted in readers)

    def _ledger(self, key: Key, now: int) -> Ledger:
        ledger = Ledger(self._shelves, key, now)
        if not ledger.serial:
            ledger.next_serial()
            self._wiring.first.open(ledger)
            for node in self._wiring.timed:
                node.start(ledger)
        return ledger

    def _offer(self, ledger: Ledger, row: Row, readers: list[tuple[Node, bool]]) -> None:
        ledger.horizon = ledger.serial
        if self._is_sequence:
            for node in reversed(self._sweepers):
                node.sweep(ledger)
            for node in self._sweepers:
                node.admit_newcomers(ledger)
        for node, admitted in readers:
            try:
                offers = node.offers(ledger, row, admitted)
            except Interruption:
                raise
            except Exception as error:
                self._reject(ledger.key, row, error, node.number)
                break
            node.take(ledger, offers)
        ledger.settle()

    def _expire(self, ledger: Ledger, attempt: Attempt) -> None:
        ledger.abandon(attempt)
        if self._wiring.loops and not attempt[RENEWED] and not self._is_sequence:
            self._wiring.first.renew(ledger, attempt)

    def _finish(self, ledger: Ledger) -> Iterable[Sequence[Row]]:
        if self._forgets and (blank := ledger.count_if_all_blank()) is not None and (blank or self._opens_itself):
            ledger.erase()
        return ledger.matches
