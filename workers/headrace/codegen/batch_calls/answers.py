"""The results that a rehearsal gathers, for the real run to take."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from headrace.errors import RowError
from headrace.functions.batches import outcome_of
from headrace.plan.expressions import Call, Expr


class _Unanswered(Exception):
    """Ends a row's rehearsal at a call whose result is not there yet."""


class Answers:
    """A result is found by its arguments, so a rehearsal that guesses wrongly costs time and never a wrong row."""

    def __init__(self, rehearsed: Iterable[Expr]) -> None:
        """`rehearsed` holds every part of what will be rehearsed."""
        # A function that has a cost or an effect, or that may answer differently, is called once for both runs.
        calls = [p for p in rehearsed if isinstance(p, Call) and (p.batch or p.module_digest or not p.repeatable)]
        self._rounds = sum(bool(call.batch) for call in calls)
        self._callees = {_identity(call): _Callee(call) for call in calls}

    def function_of(self, call: Call) -> Callable[..., Any]:
        callee = self._callees.get(_identity(call))
        return callee.answer if callee else call.function

    def gather(self, rehearse: Callable[[], object]) -> None:
        """Each round takes every row past one more call."""
        callees = self._callees.values()
        for callee in callees:
            callee.begin()
        for _ in range(self._rounds):
            rehearse()
            if not sum(callee.end_round() for callee in callees):
                break
        for callee in callees:
            callee.end()


def _identity(call: Call) -> Hashable:
    """Calls of a repeatable function share their results, wherever they stand."""
    if call.repeatable and call.module_digest:
        return call.name, tuple(argument.type for argument in call.arguments)
    return id(call.function)


class _Callee:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._is_rehearsal = False
        # By the text of the arguments, which unlike the values tells 1 from 1.0 and can name a list.
        self._outcomes: dict[str, list[Any]] = {}
        self._times_asked: dict[str, int] = {}
        self._rehearsed: set[str] = set()
        self._wanted: list[tuple[str, tuple[Any, ...]]] = []

    def answer(self, *values: Any) -> Any:
        call = self._call
        key = repr(values[call.reads_clock :])
        earlier = self._times_asked.get(key, 0)
        self._times_asked[key] = earlier + 1
        outcomes, turn = self._outcomes.get(key, ()), 0 if call.repeatable else earlier
        if turn < len(outcomes):
            outcome = outcomes[turn]
        elif not self._is_rehearsal:
            return call.function(*values)
        elif call.batch:
            if turn == earlier:
                self._wanted.append((key, values))
            raise _Unanswered
        else:
            self._outcomes.setdefault(key, []).append(outcome := outcome_of(call.function, values))
        if isinstance(outcome, RowError):
            raise RowError(outcome.message, outcome.hint)
        return outcome

    def begin(self) -> None:
        """Keep the results that the last run stopped short of: their rows come again."""
        asked, self._times_asked, self._is_rehearsal = self._times_asked, {}, True
        left = ((key, outcomes[asked.get(key, 0) :]) for key, outcomes in self._outcomes.items())
        self._outcomes = {key: outcomes for key, outcomes in left if outcomes}

    def end_round(self) -> bool:
        """Make the calls that the round asked for. Returns whether there were any."""
        wanted, self._wanted = self._wanted, []
        self._rehearsed.update(self._times_asked)
        self._times_asked = {}
        if wanted and self._call.batch:
            for (key, _), outcome in zip(wanted, self._call.batch([values for _, values in wanted]), strict=True):
                self._outcomes.setdefault(key, []).append(outcome)
        return bool(wanted)

    def end(self) -> None:
        for key in self._outcomes.keys() - self._rehearsed:
            del self._outcomes[key]
        self._rehearsed, self._is_rehearsal = set(), False
