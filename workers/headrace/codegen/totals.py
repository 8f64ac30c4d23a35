"""Code for `count`, `sum` and `avg`, which are stepped in line rather than through an `Aggregator`."""

from contextlib import ExitStack
from dataclasses import dataclass

from headrace.codegen.expressions import never_null
from headrace.codegen.module import Code, Module
from headrace.operators.aggregators import exact
from headrace.plan.expressions import Type
from headrace.plan.model import AggregateCall

# The total of fewer ints than this fits a long. Python compares a number this small much faster than a long's bounds.
_INTS_THAT_FIT = 2**30 - 1


@dataclass(frozen=True)
class InlineTotal:
    """From `place` on, a group holds the number of values and then their total. `count()` needs neither."""

    module: Module
    call: AggregateCall
    place: int
    # Text for the argument.
    value: str
    # So few ints are summed that the total always fits.
    always_fits: bool

    @property
    def blank(self) -> list[object]:
        if self.call.name == "count":
            return [0] * len(self.call.arguments)
        return [0, 0.0 if self.is_real else 0]

    @property
    def is_real(self) -> bool:
        return self.call.name != "count" and exact.is_real(self.call.arguments[0].type)

    @property
    def can_overflow(self) -> bool:
        return self.is_real or (self.call.name == "sum" and not self.always_fits)

    def step(self, code: Code, sign: str) -> None:
        """All but a real total, whose step can raise."""
        if self.call.arguments:
            with self._unless_null(code):
                if self._skips_nulls:
                    code.line(f"{self._count} {sign}= 1")
                if self.call.name != "count" and not self.is_real:
                    code.line(f"{self.total} {sign}= {self.value}")

    def step_real(self, code: Code, sign: str, must_fit: bool = False) -> None:
        with self._unless_null(code):
            arguments = f"{self.total}, {sign.strip('+')}{self.value}{', True' * must_fit}"
            code.line(f"{self.total} = {self.module.helper(exact.plus)}({arguments})")

    def check(self, code: Code) -> None:
        if self.can_overflow and not self.is_real:
            with code.block(f"if not {self._fits}"):
                code.line(self._overflows)

    @property
    def total(self) -> str:
        return f"group[{self.place + 1}]"

    @property
    def result(self) -> str:
        if self.call.name == "count":
            return self._count
        total = self.total
        if self.is_real:
            total = f"{self.module.helper(exact.nearest_double)}({total})"
        elif self.can_overflow:
            total = f"({total} if {self._fits} else {self._overflows})"
        if self.call.name == "avg":
            unit = exact.unit(self.call.arguments[0].type)
            total += f" / {self._count}" if unit == 1 else f" / ({self._count} * {unit})"
        return f"({total} if {self._count} else None)"

    @property
    def _skips_nulls(self) -> bool:
        return not all(map(never_null, self.call.arguments))

    @property
    def _count(self) -> str:
        """The group's number of rows serves for values that are never null."""
        return f"group[{self.place if self._skips_nulls else 0}]"

    @property
    def _fits(self) -> str:
        least, greatest = exact.bounds(self.call.bound.returns)
        fits = f"{least} <= {self.total} <= {greatest}"
        return f"({self._count} < {_INTS_THAT_FIT} or {fits})" if self.call.arguments[0].type is Type.INT else fits

    @property
    def _overflows(self) -> str:
        return f"{self.module.helper(exact.sum_overflows)}()"

    def _unless_null(self, code: Code) -> ExitStack:
        blocks = ExitStack()
        if self._skips_nulls:
            blocks.enter_context(code.block(f"if {self.value} is not None"))
        return blocks
