"""Generated text and the objects that it names. This is the one place where users' text meets code."""

import ast
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from headrace.errors import ProgramError


class Code:
    """The lines of one function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def line(self, *lines: str) -> None:
        self.lines += ("    " * self._depth + line for line in lines)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        length = len(self.lines)
        yield
        if len(self.lines) == length:
            self.line("pass")
        self._depth -= 1


class Module:
    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self._functions: list[str] = []
        self._linked = 0
        self._used: Counter[str] = Counter()
        self._bound: dict[int, str] = {}

    @property
    def source(self) -> str:
        return "\n\n\n".join(self._functions) + "\n"

    def name(self, stem: str) -> str:
        """A new identifier. The stem is one of our own words, never the user's. No fixed name ends like these."""
        self._used[stem] += 1
        return f"{stem}_{self._used[stem]}"

    def bind(self, value: Any, stem: str) -> str:
        """The name of a global that holds the value."""
        if id(value) not in self._bound:
            self._bound[id(value)] = name = self.name(stem)
            self.namespace[name] = value
        return self._bound[id(value)]

    def helper(self, function: Any) -> str:
        """The name of one of the engine's own functions."""
        name: str = function.__name__
        self.namespace[name] = function
        return name

    def literal(self, value: Any) -> str:
        if value is None or (isinstance(value, int | float) and math.isfinite(value)):
            return ast.unparse(ast.Constant(value))
        return self.bind(value, "constant")

    @contextmanager
    def function(self, name: str, parameters: str, about: str = "") -> Iterator[Code]:
        code = Code()
        if about:
            code.line(f"# {about.encode('unicode_escape').decode()}")
        with code.block(f"def {name}({parameters})"):
            yield code
        self._functions.append("\n".join(code.lines))

    def link(self) -> None:
        """Define the functions written since the last call."""
        text = "\n".join(self._functions[self._linked :])
        self._linked = len(self._functions)
        try:
            exec(compile(text, "<generated>", "exec"), self.namespace)
        except (SyntaxError, RecursionError, MemoryError) as error:
            if isinstance(error, SyntaxError) and "too many" not in error.msg:
                raise
            raise ProgramError(
                "a query is nested too deeply to compile", "compute a part of it in an earlier query"
            ) from error
