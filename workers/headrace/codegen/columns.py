"""Code for aggregates that are never stored: one pass over the rows, and then each is computed at once."""

from collections.abc import Callable, Sequence

from headrace.codegen.context import StageContext
from headrace.codegen.module import Code
from headrace.plan.expressions import AggregateValue, Expr, Type, can_raise
from headrace.plan.model import AggregateCall


class ColumnsWriter:
    """`count`, and `sum` and `avg` of ints, are local variables. Other aggregates get a list of their values."""

    def __init__(self, context: StageContext, owner: str, calls: Sequence[AggregateCall]) -> None:
        self._context, self._owner, self._calls = context, owner, calls
        arguments = dict.fromkeys(call.arguments[0] for call in calls if call.arguments)
        self._numbers = {argument: number for number, argument in enumerate(arguments)}
        self._listed = self._numbers_of(lambda call: not _is_local(call))
        self._counted = self._numbers_of(_is_local)
        self._summed = self._numbers_of(lambda call: _is_local(call) and call.name != "count")

    @property
    def counters(self) -> list[str]:
        """The variables that hold the running counts and totals."""
        return [*(f"nulls{number}" for number in self._counted), *(f"total{number}" for number in self._summed)]

    @property
    def can_subtract(self) -> bool:
        """Whether a row can be taken out of the counters again, with no risk of failure."""
        return not self._listed and not can_raise(*self._numbers)

    def begin(self, code: Code) -> None:
        code.line(*(f"column{number} = []" for number in self._listed))
        code.line(*(f"nulls{number} = {f'total{number} = ' * (number in self._summed)}0" for number in self._counted))

    def add(self, code: Code, text_of: Callable[[Expr], str], sign: str = "+") -> None:
        """Add one row, or with the sign `-` subtract it."""
        for argument, number in self._numbers.items():
            value = text_of(argument)
            if number in self._counted and not value.isidentifier():
                code.line(f"argument = {value}")
                value = "argument"
            if number in self._listed:
                code.line(f"column{number}.append({value})")
            if number in self._counted:
                with code.block(f"if {value} is None"):
                    code.line(f"nulls{number} {sign}= 1")
            if number in self._summed:
                with code.block("else"):
                    code.line(f"total{number} {sign}= {value}")

    def results(self, size: str) -> dict[Expr, str]:
        """Text for each aggregate, given that for the number of rows."""
        return {
            AggregateValue(place, type=call.bound.returns): self._result(place, call, size) if call.arguments else size
            for place, call in enumerate(self._calls)
        }

    def _result(self, place: int, call: AggregateCall, size: str) -> str:
        context, number = self._context, self._numbers[call.arguments[0]]
        if not _is_local(call):
            binding = context.bind_operator(self._owner, f"aggregate{place}", removes=False)
            over = context.module.bind(call.bound.build(binding.context).over, "over")
            constants = map(context.expressions.value, call.arguments[1:])
            return f"{over}({', '.join(['key', f'column{number}', *constants])})"
        count = f"({size} - nulls{number})"
        if call.name == "count":
            return count
        return f"(total{number}{f' / {count}' * (call.name == 'avg')} if {size} > nulls{number} else None)"

    def _numbers_of(self, is_wanted: Callable[[AggregateCall], bool]) -> list[int]:
        return sorted({self._numbers[call.arguments[0]] for call in self._calls if call.arguments and is_wanted(call)})


def _is_local(call: AggregateCall) -> bool:
    """No chunk has enough ints for their total to overflow a long."""
    return call.name == "count" or (call.name in ("sum", "avg") and call.arguments[0].type is Type.INT)
