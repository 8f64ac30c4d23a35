"""Code that steps a selector's aggregates."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from headrace.engine.codegen.expressions import Scope, can_raise
from headrace.engine.codegen.lookups import is_repeatable
from headrace.engine.codegen.module import Code
from headrace.engine.codegen.workshop import Workshop
from headrace.engine.groups import Groups
from headrace.engine.operators import Aggregator
from headrace.engine.rows import CURRENT
from headrace.plan.expressions import AggregateValue, Choice, Constant, Expr, Logical, Type, children, walk
from headrace.plan.model import Selector

# These keep [the number of values, their total] in the group. `count` is the group's own number of rows.
TOTALLED = ("sum", "avg")


def _risky_parts(expr: Expr) -> Iterator[Expr]:
    """The parts that are always evaluated, may raise, and need no aggregate."""
    if not any(isinstance(part, AggregateValue) for part in walk(expr)):
        if can_raise(expr) and is_repeatable(expr):
            yield expr
    elif not isinstance(expr, Choice | Logical):
        for child in children(expr):
            yield from _risky_parts(child)


class AggregateWriter:
    """Generated code has the key's entry in `state`, and the event's group in `group` under the name `name`.

    All that can fail is computed before any aggregate changes, as a row enters and again as it leaves. So a row that
    fails is in no aggregate.
    """

    def __init__(self, shop: Workshop, owner: str, selector: Selector, removes: bool, ttl_ms: int | None) -> None:
        self._shop = shop
        self._selector = selector
        self._ttl_ms = ttl_ms
        arguments = (argument for call in selector.aggregates for argument in call.arguments)
        risky = (part for value in selector.values for part in _risky_parts(value))
        prepared = dict.fromkeys(expr for expr in (*arguments, *risky) if not isinstance(expr, Constant))
        self.prepared = {expr: f"value{number}" for number, expr in enumerate(prepared)}

        blank: list[object] = [0]
        self._places: list[int] = []
        self._called: dict[int, Aggregator] = {}
        for number, call in enumerate(selector.aggregates):
            self._places.append(len(blank))
            if call.name in TOTALLED:
                blank += 0, 0 if call.bound.returns is Type.LONG else 0.0
            elif call.name != "count":
                context = shop.fit(owner, f"aggregate{number}", removes=removes).context
                self._called[len(blank)] = call.bound.build(context)
                blank.append(None)
        self._outlives_rows = any(aggregator.outlives_rows for aggregator in self._called.values())
        # As upstream, where a RESET drops whole groups and instances but only clears a query's own aggregators.
        at_top = any(node.name == owner for node in shop.topology.nodes)
        self.survives_reset = self._outlives_rows and at_top and not selector.group_by
        fitting = shop.fit(owner, "selector")
        self.groups = Groups(fitting.context, blank, self._called, ttl_ms)
        shop.owners[owner].operators.append(self.groups)
        if ttl_ms is not None:
            shop.tick_silently(fitting, self.groups)
        self._names = {
            method: shop.module.bind(getattr(self.groups, method), method)
            for method in ("find", "drop", "reset", "touch", "new_group", "new_state", "reset_but_lasting")
        }

    @property
    def can_raise(self) -> bool:
        return bool(self._called) or can_raise(*self.prepared)

    def load(self, code: Code) -> None:
        code.line(f"state = {self._shop.module.bind(self.groups.space.edit, 'groups')}[key]")

    def begin_afresh(self, code: Code) -> None:
        """For aggregates that end with the chunk, and so are never stored."""
        code.line(f"state = {self._names['new_state']}()")

    def end_afresh(self, code: Code) -> None:
        with code.block("if state[0]" if self._called else "if state[1]"):
            self.reset(code)

    def reset(self, code: Code) -> None:
        code.line(f"{self._names['reset_but_lasting' if self.survives_reset else 'reset']}(key, state)")

    def prepare(self, code: Code, scope: Scope) -> None:
        for expr, name in self.prepared.items():
            code.line(f"{name} = {self._shop.expressions.value(expr, scope)}")

    def step(self, code: Code, kind: int) -> None:
        sign = "+" if kind == CURRENT else "-"
        code.line(f"group = state[0].get(name) or {self._names['find']}(key, state, name)", f"group[0] {sign}= 1")
        if self._ttl_ms is not None:
            code.line(f"{self._names['touch']}(key, state, name, group, now)")
        calls = []
        for call, place in zip(self._selector.aggregates, self._places, strict=True):
            arguments = self._arguments(call.arguments)
            if call.name in TOTALLED:
                constant = call.arguments[0].value if isinstance(call.arguments[0], Constant) else ...
                with code.block(f"if {arguments[0]} is not None" if constant is ... else f"if {constant is not None}"):
                    code.line(f"group[{place}] {sign}= 1", f"group[{place + 1}] {sign}= {arguments[0]}")
            elif call.name != "count":
                calls.append(
                    f"group[{place}] = {self._method(place, 'add' if kind == CURRENT else 'remove', arguments)}"
                )
        _each_regardless(code, calls)

    def drop_if_empty(self, code: Code, counts_drift: bool, before: Callable[[], None]) -> None:
        """`counts_drift` is for joins, where a row may leave with other matches than it came with."""
        if self._outlives_rows:
            return
        test = f"not group[0] and group == {self._names['new_group']}()" if counts_drift else "not group[0]"
        with code.block(f"if {test}"):
            before()
            if self._called:
                code.line(f"{self._names['drop']}(key, state, name)")
            else:
                with code.block("if state[0].pop(name, None) is None"):
                    code.line(f"{self._names['drop']}(key, state, name)")

    def in_scope(self, scope: Scope) -> Scope:
        """The scope, with the prepared values and the aggregates of `group`."""
        known = dict(self.prepared)
        for number, (call, place) in enumerate(zip(self._selector.aggregates, self._places, strict=True)):
            total = f"group[{place + 1}]"
            if call.name == "count":
                text = "group[0]"
            elif call.name == "avg":
                text = f"({total} / group[{place}] if group[{place}] else None)"
            elif call.name == "sum":
                total = self._shop.expressions.wrapped(total, Type.LONG) if call.bound.returns is Type.LONG else total
                text = f"({total} if group[{place}] else None)"
            else:
                text = self._method(place, "value", self._arguments(call.arguments))
            known[AggregateValue(number, type=call.bound.returns)] = text
        return replace(scope, known=known)

    def _arguments(self, arguments: tuple[Expr, ...]) -> list[str]:
        return [self.prepared.get(argument) or self._shop.expressions.value(argument) for argument in arguments]

    def _method(self, place: int, method: str, arguments: list[str]) -> str:
        function = self._shop.module.bind(getattr(self._called[place], method), method)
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
