"""Decorators that make Python code callable from a topology. docs/extending.md is the guide."""

import ast
import inspect
import re
import tokenize
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from headrace.errors import ProgramError, RowError
from headrace.functions.python import Extension, result, run, scatter
from headrace.functions.registry import Nulls, Registry
from headrace.functions.signature import KINDS, Signature, kind_named
from headrace.operators.aggregators.user import UserAggregator
from headrace.plan.expressions import Type
from headrace.plan.identity import digest

__all__ = ["RowError", "aggregator", "function", "stream_function"]

Marked = TypeVar("Marked", bound=Callable[..., Any])

_SHAPE = r"(\w+:)?\w+\([\w\s,.\[\]()<>]*\)"


def function(signature: str, *, nulls: Nulls = "null", repeatable: bool = True) -> Callable[[Marked], Marked]:
    """Declare a scalar function, as in `@function("shop:tax(amount double) -> double")`.

    A null argument gives null without a call; with `nulls="pass"` it arrives as None, and with `"fail"` it fails the
    row. Say `repeatable=False` if the same arguments may give different results.
    """
    returns = Type(_parse(signature, "tax(amount double) -> double").returns)

    def declare(registry: Registry, code: Marked) -> None:
        declarer = registry.function(signature, code.__doc__ or "", nulls=nulls, repeatable=repeatable)
        declarer(lambda *values: result(returns, run(code, *values)))

    return partial(_mark, declare)


def stream_function(signature: str) -> Callable[[Marked], Marked]:
    """Declare a function that turns a row into any number, as in `@stream_function("words(s string) -> word string")`.

    It yields a tuple of the added fields for each row, or the bare value if it adds one field.
    """
    fields = _parse(signature, "words(s string) -> word string, place int", adds_fields=True).adds

    def declare(registry: Registry, code: Marked) -> None:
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
        declarer = registry.aggregator(signature, methods.__doc__ or "")
        declarer(
            lambda context, *arguments: UserAggregator(parsed.name, Type(parsed.returns), methods(), context, arguments)
        )

    return partial(_mark, declare)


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
