"""The state that queries share: tables, named windows and aggregations."""

from collections.abc import Callable, Sequence

from headrace.codegen.context import Form, StageContext, about
from headrace.codegen.expressions import Scope
from headrace.codegen.failures import Failures
from headrace.codegen.indexes import index_definitions
from headrace.codegen.module import Code
from headrace.codegen.routes import Routes
from headrace.codegen.tables import Tables
from headrace.operators.contracts import Compiled, Window
from headrace.operators.ledger import before_chunk
from headrace.operators.rollups import Rollup
from headrace.plan.expressions import Column, Expr
from headrace.plan.model import NamedWindow
from headrace.plan.physical.conditions import Searched, equalities
from headrace.plan.physical.operators import Scan
from headrace.plan.physical.operators import Window as WindowOperator
from headrace.rows import CURRENT, EXPIRED, Event

OUTPUT_TESTS = {
    "current": f"event[0] == {CURRENT}",
    "expired": f"event[0] == {EXPIRED}",
    "all": f"event[0] <= {EXPIRED}",
}


class Shared:
    """Each is built when it is first asked for."""

    def __init__(self, context: StageContext, routes: Routes, failures: Failures, read_only: bool = False) -> None:
        self._context = context
        self._routes = routes
        self._failures = failures
        self.tables = Tables(context, read_only)
        self._windows: dict[str, tuple[Window, str]] = {}
        self._rollups: dict[str, Rollup] = {}
        # A named window -> a list whose one item is the chunk that it is delivering.
        self._in_flight: dict[str, list[Sequence[Event]]] = {}

    def window(self, name: str) -> Window:
        if name not in self._windows:
            self._windows[name] = self._build_window(self._context.topology.windows[name])
        return self._windows[name][0]

    def covered(self, name: str) -> str:
        """Text for the rows that a named window's readers have seen enter and have yet to see leave."""
        module = self._context.module
        rows = f"{module.bind(self.window(name).covered, 'covered')}({self._context.shared_key(name)})"
        return f"{module.helper(before_chunk)}({rows}, {self.in_flight(name)})"

    def in_flight(self, name: str) -> str:
        """Text for the chunk that a named window is delivering, if any."""
        return f"{self._context.module.bind(self._in_flight.setdefault(name, [()]), 'in_flight')}[0]"

    def insert_into_window(self, code: Code, name: str, rows: str) -> None:
        push, key = self._context.module.bind(self.window(name).push, "push"), self._context.shared_key(name)
        code.line(f"{self._windows[name][1]}({key}, {push}({key}, {rows}, now))")

    def rollup(self, name: str) -> Rollup:
        if name not in self._rollups:
            context, aggregation = self._context, self._context.topology.aggregations[name]
            source = aggregation.input.name
            reject = self._failures.rejecter(name, [(source, self._routes.stream(source))])
            binding = context.bind_operator(name, "rollup", reject, removes=False)
            self._rollups[name] = Rollup(aggregation, binding.context)
            context.tick_silently(binding, self._rollups[name])
        return self._rollups[name]

    def buckets(
        self, name: str, on: Expr | None, searched: Searched, within: Sequence[Expr], per: Expr | None, scope: Scope
    ) -> str:
        """Text for an aggregation's rows: those of one group, if the condition pins it."""
        context, write = self._context, self._context.expressions
        selector = context.topology.aggregations[name].selector
        pinned = {
            selector.values[own.index - 1]: given
            for own, given in equalities(on, searched).items()
            if isinstance(own, Column) and own.index and own.type is given.type
        }

        def values(exprs: Sequence[Expr]) -> str:
            return f"({''.join(f'{write.value(expr, scope)}, ' for expr in exprs)})"

        group = values([pinned[by] for by in selector.group_by]) if pinned.keys() >= set(selector.group_by) else None
        arguments = f"{context.shared_key(name)}, {values(within)}, {write.value(per, scope) if per else None}, {group}"
        return f"{context.module.bind(self.rollup(name).rows, 'buckets')}({arguments}, now)"

    def _build_window(self, named: NamedWindow) -> tuple[Window, str]:
        context, operator = self._context, self._context.physical.shared.get(named.name)
        indexes: dict[str, Compiled] = {}
        for pipeline in context.physical.pipelines.values():
            for scan in pipeline.all(Scan):
                indexes |= index_definitions(context, scan.access if scan.stream == named.name else None)
        reject: Callable[..., None] = self._failures.rejecter(named.name, [(named.name, None)])
        binding = context.bind_operator(
            named.name,
            "window",
            reject,
            wants_expired=named.outputs != "current",
            apart_by=operator.only_row_of if isinstance(operator, WindowOperator) else None,
            searched=True,
            indexes=indexes,
        )
        window: Window = named.window.bound.build(binding.context)
        context.owners[named.name].operators.append(window)
        publish = context.module.name("named_window")
        in_flight = context.module.bind(self._in_flight.setdefault(named.name, [()]), "in_flight")
        with context.on_timer(binding, window) as (code, tick):
            code.line(f"{publish}(key, {tick})")

        def write_publish() -> None:
            with context.module.function(publish, "key, chunks", about("window", named.name, named)) as code:
                code.line(f"events = [event for chunk in chunks for event in chunk if {OUTPUT_TESTS[named.outputs]}]")
                with code.block("if events"):
                    code.line(f"{in_flight}[0] = events")
                    self._routes.deliver(code, named.name, Form.EVENTS, "events")
                    code.line(f"{in_flight}[0] = ()")

        context.later(write_publish)
        return window, publish
