"""A step's filter, cut into what depends on the event alone, what ties it to earlier steps, and the rest."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from headrace.errors import Interruption, ProgramError
from headrace.operators.contracts import Compiled, Context
from headrace.plan.expressions import (
    Call,
    Column,
    Comparison,
    Expr,
    InTable,
    StepColumn,
    Timestamp,
    Type,
    can_raise,
    conjuncts,
    walk,
)
from headrace.plan.model import Filter, Handler, Step, StreamCall
from headrace.rows import Key, Row

Steps = Sequence[Sequence[Row]]


class StepFilter:
    def __init__(self, step: Step, context: Context, indexed: bool) -> None:
        handlers = step.input.handlers
        leading = list(takewhile(lambda handler: isinstance(handler, Filter), handlers))
        parts = [part for handler in leading if isinstance(handler, Filter) for part in conjuncts(handler.condition)]
        # These can't raise, so testing them first, and once for all attempts, changes nothing.
        prechecks = [part for part in parts if not (_has(part, StepColumn) or can_raise(part))]
        ties = [tie for part in parts if indexed and (tie := _as_tie(part))]
        rest = [*(Filter(part) for part in parts if part not in prechecks), *handlers[len(leading) :]]

        self._reject = context.reject
        self._prechecks = [context.compile(precheck) for precheck in prechecks]
        self._rest = [(handler, _compile(handler, context)) for handler in rest]
        self._own_values = [context.compile(own) for own, _ in ties]
        self._earlier_values = [context.compile(earlier) for _, earlier in ties]
        self._is_plain = len(ties) == 1 and ties[0][0].type not in (Type.FLOAT, Type.DOUBLE)
        # The steps whose rows decide where in the index an attempt stands.
        self.tied_steps = {part.step for _, earlier in ties for part in walk(earlier) if isinstance(part, StepColumn)}

    def admits(self, key: Key, row: Row) -> bool:
        """False if no attempt can take the row."""
        return all(precheck(key, row) for precheck in self._prechecks)

    def value_of_row(self, key: Key, row: Row) -> Any:
        """Only attempts of the same value can take the row. None if there is no tie, or it is null."""
        return self._tied_value(self._own_values, key, row, ())

    def value_of_attempt(self, key: Key, steps: Steps) -> Any:
        try:
            return self._tied_value(self._earlier_values, key, None, steps)
        except Interruption:
            raise
        except Exception as error:
            for step in [step for step in sorted(self.tied_steps) if steps[step]][-1:]:
                self._reject(key, tuple(steps[step][-1]), error, step)
            return None

    def apply(self, key: Key, row: Row, steps: Steps, done: int = 0) -> Row | None:
        """An admitted row as the attempt would hold it, with the fields that stream functions add, or None."""
        for position, (handler, compiled) in enumerate(self._rest[done:], done + 1):
            if isinstance(handler, StreamCall):
                values = [argument(key, row, steps) for argument in compiled]
                copies = (
                    handler.bound.expand(row, *values) if handler.bound.takes_row else handler.bound.expand(*values)
                )
                found = (self.apply(key, (*row[:-1], *added, row[-1]), steps, position) for added in copies)
                return next(filter(None, found), None)
            if not compiled[0](key, row, steps):
                return None
        return row

    def _tied_value(self, sides: Sequence[Compiled], key: Key, row: Row | None, steps: Steps) -> Any:
        if self._is_plain:
            return sides[0](key, row, steps)
        values = [side(key, row, steps) for side in sides]
        if not values or None in values:
            return None
        # Adding zero makes -0.0 read as 0.0, which it equals.
        return repr([value + 0.0 if isinstance(value, float) else value for value in values])


def _compile(handler: Handler, context: Context) -> list[Compiled]:
    if isinstance(handler, Filter):
        return [context.compile(handler.condition)]
    if isinstance(handler, StreamCall):
        return [context.compile(argument) for argument in handler.arguments]
    hint = "apply it in a query of its own, and match on that query's output"
    raise ProgramError(f"a step of a pattern cannot use `{handler.name}`", hint, handler.span)


def _has(expr: Expr, *forms: type[Expr]) -> bool:
    return any(isinstance(part, forms) for part in walk(expr))


def _as_tie(part: Expr) -> tuple[Expr, Expr] | None:
    """The candidate's side and the earlier steps' side, if this is an equality that an index can answer."""
    if not (isinstance(part, Comparison) and part.operator == "=="):
        return None
    types = {part.left.type, part.right.type}
    if Type.OBJECT in types or part.left.type.is_nested or (len(types) > 1 and types != {Type.INT, Type.LONG}):
        return None
    if _has(part, InTable) or any(isinstance(p, Call) and (p.reads_clock or not p.repeatable) for p in walk(part)):
        return None
    for own, earlier in (part.left, part.right), (part.right, part.left):
        if not _has(own, StepColumn) and _has(earlier, StepColumn) and not _has(earlier, Column, Timestamp):
            return own, earlier
    return None
