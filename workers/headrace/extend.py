"""Decorators that make Python code callable from a topology. docs/extending.md is the guide."""

import ast
import inspect
import re
import tokenize
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar, get_args

from headrace.errors import ProgramError, RowError
from headrace.functions.batches import CONCURRENCY, LONGEST_TIMEOUT_S, TIMEOUT_S, Batch, ManyRows
from headrace.functions.python import Extension, result, run, scatter
from headrace.functions.registry import Nulls, Registry, boxed
from headrace.functions.signature import KINDS, Signature, kind_named
from headrace.operators.aggregators.user import UserAggregator
from headrace.plan.expressions import Expr, Type
from headrace.plan.identity import digest

__all__ = ["RowError", "aggregator", "function", "stream_function"]

Marked = TypeVar("Marked", bound=Callable[..., Any])

_SHAPE = r"(\w+:)?\w+\([\w\s,.\[\]()<>]*\)"


def function(
    signature: str,
    *,
    nulls: Nulls = "null",
    repeatable: bool = True,
    batch: Batch | None = None,
    concurrency: int = CONCURRENCY,
    timeout: float = TIMEOUT_S,
) -> Callable[[Marked], Marked]:
    """Declare a scalar function, as in `@function("shop:tax(amount double) -> double")`.

    A null argument gives null without a call; with `nulls="pass"` it arrives as None, and with `"fail"` it fails the
    row. Say `repeatable=False` if the same arguments may give different results.

    With `batch="lists"` or `"numpy"` it takes a column of values for each parameter, and returns a column of results.
    Of an `async` function, up to `concurrency` calls overlap, and one that takes over `timeout` seconds fails its row.
    """
    parsed = _parse(signature, "tax(amount double) -> double")
    returns = Type(parsed.returns)
    _check_batch(parsed, batch, nulls)

    def declare(registry: Registry, code: Marked) -> None:
        _check_limits(parsed.name, code, concurrency, timeout)
        if batch or inspect.iscoroutinefunction(code):
            many_rows = ManyRows(code, returns, batch, concurrency, timeout)

            @registry.binder(signature, code.__doc__ or "")
            def bind(*arguments: Expr) -> Expr:
                given = [boxed(a) if parsed.parameter(at).kind == "any" else a for at, a in enumerate(arguments)]
                call = many_rows.bind(parsed.name, given, nulls)
                return replace(call, repeatable=repeatable, module_digest=registry.module_digest)

            return
        declarer = registry.function(signature, code.__doc__ or "", nulls=nulls, repeatable=repeatable)
        declarer(lambda *values: result(returns, run(code, *values)))

    return partial(_mark, declare)


def stream_function(signature: str) -> Callable[[Marked], Marked]:
    """Declare a function that turns a row into any number, as in `@stream_function("words(s string) -> word string")`.

    It yields a tuple of the added fields for each row, or the bare value if it adds one field.
    """
    fields = _parse(signature, "words(s string) -> word string, place int", adds_fields=True).adds

    def declare(registry: Registry, code: Marked) -> None:
        _refuse_async(code)
        registry.stream_function(signature, code.__doc__ or "")(partial(scatter, fields, code))

    return partial(_mark, declare)


def aggregator(signature: str) -> Callable[[Marked], Marked]:
    """Declare a class with `empty()`, `add(state, *values)`, `value(state)` and, for sliding windows, `remove`.

    `add` and `remove` return the new state, which must be plain data: it is stored, and moves between workers.
    """
    parsed = _parse(signature, "product(x double) -> double")

    def declare(registry: Registry, methods: Marked) -> None:
        for name in ("empty", "add", "value"):
            if not hasattr(methods, name):
                raise ProgramError(f"the aggregator `{parsed.name}` has no method `{name}`")
            _refuse_async(getattr(methods, name))
        declarer = registry.aggregator(signature, methods.__doc__ or "")
        declarer(
            lambda context, *arguments: UserAggregator(parsed.name, Type(parsed.returns), methods(), context, arguments)
        )

    return partial(_mark, declare)


def _check_batch(signature: Signature, batch: Batch | None, nulls: Nulls) -> None:
    name = signature.name
    if batch not in (None, *get_args(Batch)):
        raise ProgramError(f"`{name}` has batch={batch!r}", 'write batch="lists" or batch="numpy"')
    if batch and not signature.required:
        raise ProgramError(f"`{name}` takes a batch, but may be called with no argument", "give it a parameter")
    if batch == "numpy" and nulls == "pass":
        raise ProgramError(f"`{name}` takes nulls, which an array of numbers can't hold", 'write batch="lists"')
    if batch == "numpy" and not find_spec("numpy"):
        raise ProgramError(f"`{name}` takes NumPy arrays, but NumPy is not installed", "run `pip install numpy`")


def _check_limits(name: str, code: Callable[..., Any], concurrency: int, timeout: float) -> None:
    if not inspect.iscoroutinefunction(code) and (concurrency, timeout) != (CONCURRENCY, TIMEOUT_S):
        raise ProgramError(f"`{name}` has a `concurrency` or a `timeout`, but is not async", "write `async def`")
    if not (isinstance(concurrency, int) and concurrency > 0):
        raise ProgramError(f"`{name}` has concurrency={concurrency!r}", "give a whole number, 1 or more")
    if not (isinstance(timeout, int | float) and 0 < timeout <= LONGEST_TIMEOUT_S):
        hint = f"give a number of seconds, up to {LONGEST_TIMEOUT_S}, since a worker commits nothing while it waits"
        raise ProgramError(f"`{name}` has timeout={timeout!r}", hint)


def _refuse_async(code: Callable[..., Any]) -> None:
    if inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code):
        hint = "await in a `@function`, and pass its result to this one"
        raise ProgramError(f"`{code.__qualname__}` is async, and only a `@function` can be", hint)


def _parse(signature: str, example: str, adds_fields: bool = False) -> Signature:
    if isinstance(signature, str) and re.fullmatch(f"{_SHAPE}( -> .+)?", signature):
        with suppress(ValueError):
            parsed = Signature.parse(signature)
            # Each of these raises for a name that is no type.
            _ = (
                [kind_named(one.kind) for one in parsed.parameters],
                parsed.adds if adds_fields else Type(parsed.returns),
            )
            return parsed
    raise ProgramError(
        f"{signature!r} is not a signature",
        f'write it like "{example}"; a parameter\'s type is one of {", ".join(KINDS)}',
    )


def _mark(declare: Callable[[Registry, Marked], None], marked: Marked) -> Marked:
    registry = Registry(is_python=True)
    registry.module_digest = _module_digest(marked)
    declare(registry, marked)
    setattr(marked, Extension.ATTRIBUTE, Extension(registry.register))
    return marked


def _module_digest(marked: Callable[..., Any]) -> str:
    """Of the whole module, since a function may use its constants and helpers. Comments and layout do not count."""
    try:
        with tokenize.open(inspect.getfile(inspect.unwrap(marked))) as source:
            return digest(ast.unparse(ast.parse(source.read())))
    except (OSError, TypeError, SyntaxError, ValueError):
        return "no source"
