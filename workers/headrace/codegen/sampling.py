"""Sample rows for the console. While nobody looks, a point in the generated code costs one test of a global."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import Any, Final, NamedTuple
from weakref import WeakSet

from headrace.codegen.module import Code, Module
from headrace.plan.expressions import Field
from headrace.rows import Row

SAMPLED_ROWS: Final = 10
# Fused code builds no rows between its queries, so this many take the plain operators instead.
_DIVERTED_ROWS: Final = 50


class Sampled(NamedTuple):
    fields: Sequence[Field]
    # Oldest first. A row starts with the fields and ends with its time.
    rows: deque[Row]


class _DivertedError(Exception):
    """Fused code leaves a row that raises to the plain operators."""


class _Point:
    """One place in one task's code. Its flag is true until it has had its share of rows."""

    def __init__(self, module: Module, share: int) -> None:
        self.flag, self._namespace = module.name("sampling"), module.namespace
        self._share, self._left = share, 0
        self._namespace[self.flag] = False

    def open(self) -> None:
        self._left, self._namespace[self.flag] = self._share, True

    def spend(self, rows: int) -> None:
        self._left -= rows
        self._namespace[self.flag] = self._left > 0


class Sampler:
    """The sampling points of all a worker's tasks, and the latest rows that they have seen."""

    def __init__(self) -> None:
        # By the name of the query, trigger, fault stream or view that made them.
        self.sampled: dict[str, Sampled] = {}
        self._points: WeakSet[_Point] = WeakSet()

    def open(self) -> None:
        """Let each point take a few more rows."""
        for point in self._points:
            point.open()

    def write(self, module: Module, code: Code, name: str, fields: Sequence[Field], rows: str) -> None:
        """`rows` is text for a sequence of rows."""
        self._points.add(point := _Point(module, SAMPLED_ROWS))

        def sample(made: Sequence[Any]) -> None:
            kept = self.sampled.setdefault(name, Sampled(fields, deque(maxlen=SAMPLED_ROWS)))
            kept.rows.extend(islice(made, SAMPLED_ROWS))
            point.spend(len(made))

        with code.block(f"if {point.flag}"):
            code.line(f"{module.bind(sample, 'sample')}({rows})")

    def write_diversion(self, module: Module, code: Code) -> None:
        """For the start of a fused chain's `try`."""
        self._points.add(point := _Point(module, _DIVERTED_ROWS))

        def divert() -> None:
            point.spend(1)
            raise _DivertedError

        with code.block(f"if {point.flag}"):
            code.line(f"{module.bind(divert, 'divert')}()")
