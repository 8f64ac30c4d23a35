"""Checks the arguments of a window, from left to right."""

from collections.abc import Callable, Sequence
from inspect import cleandoc
from typing import Any, Final

from headrace.errors import ProgramError
from headrace.functions.zones import find_zone
from headrace.operators.windows.periods import DAY_MS
from headrace.plan.catalog import BoundWindow, Entry
from headrace.plan.expressions import SIMPLE, Column, Constant, Expr, Type

INTEGERS: Final = (Type.INT, Type.LONG)
# With any decimal.
SCALARS: Final = tuple(kind for kind in SIMPLE if kind is not Type.OBJECT)


class Arguments:
    """Each method takes the next argument. `role` is what an error calls it."""

    def __init__(self, name: str, usage: str, given: Sequence[Expr]) -> None:
        self._name = name
        self._usage = usage
        self._given = given
        self._taken = 0

    @property
    def left(self) -> int:
        return len(self._given) - self._taken

    def next_is(self, form: type[Expr], *types: Type) -> bool:
        coming = self._given[self._taken] if self.left else None
        if not isinstance(coming, form):
            return False
        return not types or coming.type in types or (types == SCALARS and coming.type.is_decimal)

    def take(self, role: str, wanted: str, form: type[Expr], *types: Type) -> Any:
        if not self.left:
            raise ProgramError(f"`{self._name}` is missing its {role}: {wanted}", f"write {self._usage}")
        fits = self.next_is(form, *types)
        self._taken += 1
        taken = self._given[self._taken - 1]
        if not fits or (isinstance(taken, Constant) and taken.value is None):
            raise self.refusal(role, wanted)
        return taken

    def refusal(self, role: str, wanted: str) -> ProgramError:
        """An error at the argument that was taken last."""
        span = self._given[self._taken - 1].span
        return ProgramError(f"the {role} of `{self._name}` must be {wanted}", f"write {self._usage}", span)

    def duration(self, role: str = "duration", least_ms: int = 0) -> int:
        value_ms: int = self.take(role, "a constant time, such as `5 sec`", Constant, *INTEGERS).value
        if value_ms < least_ms:
            raise self.refusal(role, f"at least {least_ms} ms")
        return value_ms

    def period(self) -> int:
        return self.duration("period", least_ms=1)

    def integer(self, role: str) -> int:
        value: int = self.take(role, "a constant int or long", Constant, *INTEGERS).value
        return value

    def count(self, least: int = 0) -> int:
        value: int = self.take("length", "a constant int", Constant, Type.INT).value
        if value < least:
            raise self.refusal("length", f"at least {least}")
        return value

    def fraction(self, role: str) -> float:
        value: float = self.take(role, "a constant between 0 and 1", Constant, Type.FLOAT, Type.DOUBLE).value
        if not 0 < value < 1:
            raise self.refusal(role, "above 0 and below 1")
        return value

    def flag(self, role: str) -> bool:
        """False if it is left out."""
        return bool(self.left and self.take(role, "`true` or `false`", Constant, Type.BOOL).value)

    def zone(self, period_ms: int) -> str:
        name: str = self.take("zone", "a constant string", Constant, Type.STRING).value
        try:
            find_zone(name)
        except ValueError:
            raise self.refusal("zone", "a time zone such as 'Europe/Paris'") from None
        if period_ms not in (DAY_MS, 7 * DAY_MS):
            raise self.refusal("period", "1 day or 1 week to follow a zone")
        return name

    def time_field(self) -> Column:
        field: Column = self.take("timestamp", "a field of type long or timestamp", Column, Type.LONG, Type.TIMESTAMP)
        return field

    def key(self) -> Expr:
        key: Expr = self.take("key", "a string, number, time or bool", Expr, *SCALARS)
        return key

    def keys(self) -> list[Expr]:
        """All that are left."""
        return [self.key() for _ in range(self.left)]

    def finish(self) -> None:
        if self.left:
            span = self._given[self._taken].span
            raise ProgramError(f"too many arguments for `{self._name}`", f"write {self._usage}", span)


Binder = Callable[[Arguments], BoundWindow]


def defines(entries: list[Entry[BoundWindow]], usage: str, *aliases: str) -> Callable[[Binder], None]:
    """Add the function to `entries` under the name in `usage`. Its docstring is the manual's text."""
    name = usage.partition("(")[0]

    def add(binder: Binder) -> None:
        def bind(given: Sequence[Expr]) -> BoundWindow:
            arguments = Arguments(name, usage, given)
            bound = binder(arguments)
            arguments.finish()
            return bound

        entries.append(Entry(name, usage, " ".join(cleandoc(binder.__doc__ or "").split()), bind, aliases))

    return add
