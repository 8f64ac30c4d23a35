"""Code that steps a selector's aggregates."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope, can_raise, never_null
from headrace.codegen.groups import GroupsWriter, OneGroupWriter
from headrace.codegen.lookups import is_repeatable
from headrace.codegen.module import Code
from headrace.operators.contracts import Aggregator
from headrace.plan.expressions import AggregateValue, Choice, Constant, Expr, Logical, Type, children, walk
from headrace.plan.model import Selector
from headrace.rows import CURRENT

# These keep [the number of values, their total] in the group. `count` is the group's own number of rows,
# which also serves for values that are never null.
TOTALLED = ("sum", "avg")


def _risky_parts(expr: Expr) -> Iterator[Expr]:
    """The parts that are always evaluated, may raise, and need no aggregate."""
    if not any(isinstance(part, AggregateValue) for part in walk(expr)):
        if can_raise(expr) and is_repeatable(expr):
            yield expr
    elif not isinstance(expr, Choice | Logical):
        for child in children(expr):
            yield from _risky_parts(child)


def stepped_by(selector: Selector, apart_by: Expr | None) -> list[Expr]:
    """All that the aggregates need to know of a row."""
    names = () if selector.group_by == (apart_by,) else selector.group_by
    arguments = (argument for call in selector.aggregates for argument in call.arguments)
    return [expr for expr in dict.fromkeys((*names, *arguments)) if not isinstance(expr, Constant)]


class AggregateWriter:
    """All that can fail is computed before any aggregate changes, so a row that fails is in no aggregate."""

    def __init__(
        self,
        context: StageContext,
        owner: str,
        selector: Selector,
        *,
        apart_by: Expr | None,
        removes: bool,
        ttl_ms: int | None,
        keeps_row: bool,
    ) -> None:
        """With `keeps_row`, a group has a place for its last row."""
        self._context = context
        self._selector = selector
        risky = (part for value in selector.values for part in _risky_parts(value))
        prepared = dict.fromkeys((*stepped_by(selector, apart_by), *risky))
        self.prepared = {expr: f"value{number}" for number, expr in enumerate(prepared)}

        blank: list[object] = [0]
        self._places: list[int] = []
        self._called: dict[int, Aggregator] = {}
        for number, call in enumerate(selector.aggregates):
            self._places.append(len(blank))
            if call.name in TOTALLED:
                blank += 0, 0 if call.bound.returns is Type.LONG else 0.0
            elif call.name != "count":
                own = context.bind_operator(owner, f"aggregate{number}", removes=removes).context
                self._called[len(blank)] = call.bound.build(own)
                blank.append(None)
        self.last_row = f"group[{len(blank)}]"
        blank += [None] * keeps_row
        self.groups = (
            OneGroupWriter(context, owner, blank, self._called)
            if selector.group_by in ((), (apart_by,)) and ttl_ms is None
            else GroupsWriter(context, owner, blank, self._called, ttl_ms)
        )

    @property
    def can_raise(self) -> bool:
        return bool(self._called) or can_raise(*self.prepared)

    def prepare(self, code: Code, scope: Scope) -> None:
        for expr, name in self.prepared.items():
            code.line(f"{name} = {self._context.expressions.value(expr, scope)}")

    def step(self, code: Code, kind: int) -> None:
        sign = "+" if kind == CURRENT else "-"
        self.groups.find(code)
        code.line(f"group[0] {sign}= 1")
        calls = []
        for call, place in zip(self._selector.aggregates, self._places, strict=True):
            arguments = self._arguments(call.arguments)
            if call.name in TOTALLED and never_null(call.arguments[0]):
                code.line(f"group[{place + 1}] {sign}= {arguments[0]}")
            elif call.name in TOTALLED:
                with code.block(f"if {arguments[0]} is not None"):
                    code.line(f"group[{place}] {sign}= 1", f"group[{place + 1}] {sign}= {arguments[0]}")
            elif call.name != "count":
                calls.append(
                    f"group[{place}] = {self._method(place, 'add' if kind == CURRENT else 'remove', arguments)}"
                )
        _each_regardless(code, calls)

    def drop_if_empty(self, code: Code, counts_drift: bool, before: Callable[[], None]) -> None:
        """`counts_drift` is for joins, where a row may leave with other matches than it came with."""
        if not any(aggregator.outlives_rows for aggregator in self._called.values()):
            self.groups.drop_if_empty(code, counts_drift, before)

    def in_scope(self, scope: Scope) -> Scope:
        """The scope, with the prepared values and the aggregates of `group`."""
        known = dict(self.prepared)
        for number, (call, place) in enumerate(zip(self._selector.aggregates, self._places, strict=True)):
            total = f"group[{place + 1}]"
            count = f"group[{0 if call.name in TOTALLED and never_null(call.arguments[0]) else place}]"
            if call.name == "count":
                text = "group[0]"
            elif call.name == "avg":
                text = f"({total} / {count} if {count} else None)"
            elif call.name == "sum":
                total = (
                    self._context.expressions.wrapped(total, Type.LONG) if call.bound.returns is Type.LONG else total
                )
                text = f"({total} if {count} else None)"
            else:
                text = self._method(place, "value", self._arguments(call.arguments))
            known[AggregateValue(number, type=call.bound.returns)] = text
        return replace(scope, known=known)

    def _arguments(self, arguments: tuple[Expr, ...]) -> list[str]:
        return [self.prepared.get(argument) or self._context.expressions.value(argument) for argument in arguments]

    def _method(self, place: int, method: str, arguments: list[str]) -> str:
        function = self._context.module.bind(getattr(self._called[place], method), method)
        return f"{function}({', '.join(['key', f'group[{place}]', *arguments])})"


def _each_regardless(code: Code, statements: list[str]) -> None:
    """One aggregator that refuses a value must not keep it from the others, or they would lose it twice on expiry."""
    if len(statements) < 2:
        code.line(*statements)
        return
    code.line("refusal = None")
    for statement in statements:
        with code.block("try"):
            code.line(statement)
        with code.block("except Exception as error"):
            code.line("ignore(error)", "refusal = error")
    with code.block("if refusal"):
        code.line("raise refusal")
