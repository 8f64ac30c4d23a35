"""`CREATE FUNCTION name[python]`: a function whose body stands in the topology."""

import ast
import inspect
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from headrace.errors import ProgramError, RowError
from headrace.functions.batches import ManyRows
from headrace.functions.decimals import keeping_digits
from headrace.functions.python import result, run
from headrace.functions.registry import Function, boxed, taking_python
from headrace.plan.catalog import Entry
from headrace.plan.expressions import Call, Expr, Type


def compile_script(name: str, returns: Type, body: str) -> Entry[Expr]:
    """Nothing in the body runs until a row needs it. One that awaits is an `async` function."""
    function = _define(name, body)

    def apply(*values: Any) -> Any:
        try:
            return result(returns, run(function, *values))
        except RowError as error:
            raise RowError(f"{name}: {error}", error.hint) from error

    def bind(arguments: Sequence[Expr]) -> Expr:
        given = tuple(map(boxed, arguments))
        if inspect.iscoroutinefunction(function):
            return replace(ManyRows(function, returns).bind(name, given, "pass"), repeatable=False, body=body)
        exact = keeping_digits(apply, [returns.value, *(argument.type.value for argument in arguments)])
        return Call(name, given, taking_python(exact, arguments), repeatable=False, body=body, type=returns)

    return Entry(name, f"{name}(...) -> {returns.value}", "A Python function of the topology.", bind)


def _define(name: str, body: str) -> Function:
    # Code may start on the line of the opening brace, where its indentation means nothing.
    first, _, rest = body.partition("\n")
    rest = textwrap.dedent(rest)
    source = f"{first.strip()}\n{textwrap.indent(rest, '    ') if first.strip().endswith(':') else rest}"
    try:
        statements = ast.parse(source).body
        if statements and isinstance(last := statements[-1], ast.Expr):
            statements[-1] = ast.copy_location(ast.Return(last.value), last)
        if not any(isinstance(node, ast.Return) for statement in statements for node in ast.walk(statement)):
            raise ProgramError(f"the function `{name}` returns nothing", "end its body with `return` and a value")
        awaits = any(map(_awaits, statements))
        module = ast.parse(f"{'async ' * awaits}def script(*data): data = list(data)")
        definition = module.body[0]
        assert isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef)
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


def _awaits(node: ast.AST) -> bool:
    if isinstance(node, ast.Await | ast.AsyncWith | ast.AsyncFor):
        return True
    return not isinstance(node, ast.AsyncFunctionDef) and any(map(_awaits, ast.iter_child_nodes(node)))
