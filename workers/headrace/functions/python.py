"""Runs users' Python. What goes in is a copy, and what comes out is checked against the declared type."""

import ast
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from headrace.errors import ProgramError, RowError
from headrace.functions.limits import check_scatter
from headrace.functions.registry import Function, boxed, taking_python
from headrace.functions.typed import from_python
from headrace.plan.catalog import Catalog, Entry
from headrace.plan.expressions import Call, Expr, Field, Type


@dataclass(frozen=True)
class Extension:
    """What a decorator of `headrace.extend` leaves on the thing that it marks."""

    ATTRIBUTE: ClassVar[str] = "__headrace__"
    register: Callable[[Catalog], None]


def run(function: Function, *values: Any) -> Any:
    """Whatever the function raises fails only its row, and a list or map that it edits is its own copy."""
    try:
        return function(*[_copied(value) for value in values])
    except RowError:
        raise
    except (Exception, SystemExit) as error:
        raise RowError(f"{type(error).__name__}: {error}") from error


def _copied(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_copied, value))
    return {key: _copied(item) for key, item in value.items()} if isinstance(value, dict) else value


def result(type: Type, value: Any) -> Any:
    try:
        return from_python(value, type)
    except RowError as error:
        raise RowError(f"its result does not fit: {error}", error.hint) from None


def scatter(fields: Sequence[Field], function: Function, *values: Any) -> list[tuple[Any, ...]]:
    def collect(*copies: Any) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        produced: Iterable[Any] = function(*copies) or ()
        for item in produced:
            row = item if isinstance(item, tuple) else (item,)
            if len(row) != len(fields):
                raise RowError(f"it gave {len(row)} values for a row, but declares {len(fields)} fields")
            rows.append(tuple(result(field.type, value) for field, value in zip(fields, row, strict=True)))
            check_scatter(len(rows))
        return rows

    rows: list[tuple[Any, ...]] = run(collect, *values)
    return rows


def compile_script(name: str, returns: Type, body: str) -> Entry[Expr]:
    """`CREATE FUNCTION name[python]`. Nothing in the body runs until a row needs it."""
    function = _define(name, body)

    def apply(*values: Any) -> Any:
        try:
            return result(returns, run(function, *values))
        except RowError as error:
            raise RowError(f"{name}: {error}", error.hint) from error

    def bind(arguments: Sequence[Expr]) -> Expr:
        given = tuple(map(boxed, arguments))
        return Call(name, given, taking_python(apply, arguments), repeatable=False, body=body, type=returns)

    return Entry(name, f"{name}(...) -> {returns.value}", "A Python function of the topology.", bind)


def _define(name: str, body: str) -> Function:
    # Code may start on the line of the opening brace, where its indentation means nothing.
    first, _, rest = body.partition("\n")
    rest = textwrap.dedent(rest)
    source = f"{first.strip()}\n{textwrap.indent(rest, '    ') if first.strip().endswith(':') else rest}"
    module = ast.parse("def script(*data): data = list(data)")
    definition = module.body[0]
    assert isinstance(definition, ast.FunctionDef)
    try:
        statements = ast.parse(source).body
        if statements and isinstance(last := statements[-1], ast.Expr):
            statements[-1] = ast.copy_location(ast.Return(last.value), last)
        if not any(isinstance(node, ast.Return) for statement in statements for node in ast.walk(statement)):
            raise ProgramError(f"the function `{name}` returns nothing", "end its body with `return` and a value")
        definition.body += statements
        code = compile(module, f"<function {name}>", "exec")
    except (SyntaxError, ValueError) as error:
        place = f"line {error.lineno} of its body: {error.msg}" if isinstance(error, SyntaxError) else error
        raise ProgramError(f"the function `{name}` is not valid Python: {place}") from None
    except (RecursionError, MemoryError):
        raise ProgramError(f"the function `{name}` is nested too deeply for Python", "use several statements") from None
    namespace: dict[str, Any] = {}
    exec(code, namespace)
    function: Function = namespace["script"]
    return function
