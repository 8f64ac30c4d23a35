"""Generated text and the objects that it names. This is the one place where users' text meets code."""

import ast
import marshal
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import Any

from headrace.codegen.statements import Code, Function
from headrace.errors import ProgramError

__all__ = ["Code", "Module"]


@lru_cache(maxsize=256)
def _compiled(text: str) -> bytes:
    """Every slot generates the same text. Each gets a copy of the code, which Python specialises to its globals."""
    return marshal.dumps(compile(text, "<generated>", "exec"))


class Module:
    def __init__(self) -> None:
        self.namespace: dict[str, Any] = {}
        self.functions: dict[str, Function] = {}
        # Those whose bodies were copied into the loop.
        self.inlined: set[str] = set()
        self._linked = 0
        self._used: Counter[str] = Counter()
        self._bound: dict[int, str] = {}

    @property
    def source(self) -> str:
        """The functions, less those that run only as a part of the loop."""
        called = {name: function.callees for name, function in self.functions.items()}
        hidden = set(self.inlined)
        while needed := hidden & {callee for name in called.keys() - hidden for callee in called[name]}:
            hidden -= needed
        return "\n\n\n".join(str(function) for name, function in self.functions.items() if name not in hidden) + "\n"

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
        yield code
        self.functions[name] = Function(name, parameters, about.encode("unicode_escape").decode(), code.body)

    def link(self) -> None:
        """Define the functions written since the last call."""
        text = "\n".join(map(str, islice(self.functions.values(), self._linked, None)))
        self._linked = len(self.functions)
        try:
            exec(marshal.loads(_compiled(text)), self.namespace)
        except (SyntaxError, RecursionError, MemoryError) as error:
            if isinstance(error, SyntaxError) and "too many" not in error.msg:
                raise
            raise ProgramError(
                "a query is nested too deeply to compile", "compute a part of it in an earlier query"
            ) from error
