"""Calls a user's function for many rows at once: as one batch, or as awaited calls that overlap."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from threading import Thread
from typing import TYPE_CHECKING, Any, Final, Literal

from headrace.errors import RowError
from headrace.functions.decimals import python_context
from headrace.functions.python import as_row_error, copied, result, run
from headrace.functions.registry import Function, Nulls, guarded, taking_python
from headrace.plan.expressions import Call, Expr, Type

# Importing it would add a twentieth to the start of every command.
if TYPE_CHECKING:
    import asyncio

Batch = Literal["lists", "numpy"]
Values = Sequence[Any]
# A row's result, or the `RowError` that fails it.
Outcome = Any

CONCURRENCY: Final = 32
TIMEOUT_S: Final = 10.0
LONGEST_TIMEOUT_S: Final = 60

_DTYPES: Final = {
    Type.INT: "int64",
    Type.LONG: "int64",
    Type.FLOAT: "float64",
    Type.DOUBLE: "float64",
    Type.BOOL: "bool",
}


class _BatchError(RowError):
    """No one row is to blame, so the batch is not tried again in parts."""


@dataclass(frozen=True)
class ManyRows:
    code: Function
    returns: Type
    batch: Batch | None = None
    # These two are for an `async` function.
    concurrency: int = CONCURRENCY
    timeout_s: float = TIMEOUT_S

    def bind(self, name: str, arguments: Sequence[Expr], nulls: Nulls) -> Call:
        types = [argument.type for argument in arguments]
        prepare = guarded(name, taking_python(lambda *values: values, arguments), len(arguments), nulls)

        def many(rows: Sequence[Values]) -> list[Outcome]:
            outcomes = [outcome_of(prepare, row) for row in rows]
            # The others were settled by the rule for nulls.
            places = [at for at, values in enumerate(outcomes) if type(values) is tuple]
            for at, outcome in zip(places, self.call(types, [outcomes[at] for at in places]), strict=True):
                failed = isinstance(outcome, RowError)
                outcomes[at] = RowError(f"{name}: {outcome.message}", outcome.hint) if failed else outcome
            return outcomes

        def one(*values: Any) -> Any:
            if isinstance(outcome := many([values])[0], RowError):
                raise outcome
            return outcome

        row_ms = 0 if self.batch else 1000 * self.timeout_s / self.concurrency
        return Call(name, tuple(arguments), one, batch=many, longest_row_ms=row_ms, type=self.returns)

    def call(self, types: Sequence[Type], rows: Sequence[Values]) -> list[Outcome]:
        if not rows:
            return []
        # A coroutine takes along the context of the thread that submits it.
        with python_context(type.value for type in (self.returns, *types))():
            if inspect.iscoroutinefunction(self.code):
                import asyncio

                values = asyncio.run_coroutine_threadsafe(self._overlapped(types, rows), _event_loop()).result()
            else:
                values = self._in_one_call(types, rows)
        return [self._checked(value) for value in values]

    def _in_one_call(self, types: Sequence[Type], rows: Sequence[Values]) -> list[Outcome]:
        """A batch that raises is halved until the rows that cause it stand alone."""
        try:
            return _one_for_each(run(lambda: self.code(*self._columns(types, rows))), rows)
        except RowError as error:
            if len(rows) == 1 or isinstance(error, _BatchError):
                return [error] * len(rows)
        return [outcome for half in _halves(rows) for outcome in self._in_one_call(types, half)]

    async def _overlapped(self, types: Sequence[Type], rows: Sequence[Values]) -> list[Outcome]:
        import asyncio

        turns = asyncio.Semaphore(self.concurrency)

        async def call(part: Sequence[Values]) -> list[Outcome]:
            try:
                async with turns:
                    if self.batch:
                        return _one_for_each(await self._awaited(self._columns(types, part)), part)
                    return [await self._awaited(copied(part[0]))]
            except RowError as error:
                if len(part) == 1 or isinstance(error, _BatchError):
                    return [error] * len(part)
            return await each(_halves(part))

        async def each(parts: Sequence[Sequence[Values]]) -> list[Outcome]:
            return [outcome for outcomes in await asyncio.gather(*map(call, parts)) for outcome in outcomes]

        return await each([rows] if self.batch else [[row] for row in rows])

    async def _awaited(self, arguments: Values) -> Any:
        import asyncio

        code: Callable[..., Awaitable[Any]] = self.code
        try:
            async with asyncio.timeout(self.timeout_s) as deadline:
                return await code(*arguments)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if deadline.expired():
                hint = "raise its `timeout`, or see why what it waits for is slow"
                raise _BatchError(f"it gave no result within {self.timeout_s:g} s", hint) from None
            raise as_row_error(error) from None

    def _columns(self, types: Sequence[Type], rows: Sequence[Values]) -> list[Any]:
        columns = [
            list(column) if type in _DTYPES else copied(column)
            for type, column in zip(types, zip(*rows, strict=True), strict=True)
        ]
        if self.batch == "lists":
            return columns
        import numpy

        return [
            numpy.fromiter(column, _DTYPES.get(type, "object"), len(rows))
            for type, column in zip(types, columns, strict=True)
        ]

    def _checked(self, value: Any) -> Outcome:
        try:
            return value if isinstance(value, RowError) else result(self.returns, value)
        except RowError as error:
            return error


def outcome_of(function: Function, values: Values) -> Outcome:
    try:
        return function(*values)
    except RowError as error:
        return error


def _halves(rows: Sequence[Values]) -> list[Sequence[Values]]:
    return [rows[: len(rows) // 2], rows[len(rows) // 2 :]]


def _one_for_each(given: Any, rows: Sequence[Values]) -> list[Any]:
    values = given.tolist() if hasattr(given, "tolist") else given
    hint = "return a list or an array with one result for each row, in order"
    if not isinstance(values, list | tuple):
        raise _BatchError(f"it gave a {type(values).__name__} for a batch", hint)
    if len(values) != len(rows):
        raise _BatchError(f"it gave {len(values):,} results for {len(rows):,} rows", hint)
    return list(values)


@cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One for the life of the process, since a client's connections belong to the loop that opened them."""
    import asyncio

    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="async-functions", daemon=True).start()
    return loop
