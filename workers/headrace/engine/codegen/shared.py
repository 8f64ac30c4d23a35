"""The state that queries share: tables, named windows and aggregations."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from zlib import crc32

from headrace.engine.codegen.expressions import Scope, can_raise
from headrace.engine.codegen.failures import Failures, ignore
from headrace.engine.codegen.lookups import Searched, equalities, of_side, on_one_row
from headrace.engine.codegen.module import Code
from headrace.engine.codegen.routes import Routes
from headrace.engine.codegen.tables import Tables
from headrace.engine.codegen.workshop import Form, Workshop, about
from headrace.engine.operators import Compiled, Window
from headrace.engine.rollups import Rollup
from headrace.engine.rows import CURRENT, EXPIRED, Key
from headrace.plan.expressions import Column, Expr
from headrace.plan.model import Join, NamedWindow

OUTPUT_TESTS = {
    "current": f"event[0] == {CURRENT}",
    "expired": f"event[0] == {EXPIRED}",
    "all": f"event[0] <= {EXPIRED}",
}


class WindowIndex:
    """The hash index that a join's equalities allow on one of its sides."""

    def __init__(self, join: Join, side: int, key: Expr | None) -> None:
        """`key` is what that side's rows are kept apart by already."""
        pairs = {on_one_row(own): given for own, given in equalities(join.on, of_side(side)).items()}
        self._pairs = {own: given for own, given in pairs.items() if own != key}
        # An index whose name changes is merely built again.
        self.name = format(crc32(repr(list(self._pairs)).encode()), "x")

    def definitions(self, shop: Workshop) -> dict[str, Compiled]:
        if not self._pairs:
            return {}
        compute = shop.expressions.compiled(shop.expressions.name(list(self._pairs)))
        return {self.name: _null_on_error(compute) if can_raise(*self._pairs) else compute}

    def candidates(self, shop: Workshop, window: Window, key: str, scope: Scope) -> str:
        if not self._pairs:
            return f"{shop.module.bind(window.contents, 'contents')}({key})"
        value, found = shop.expressions.name(list(self._pairs.values()), scope), shop.module.name("t")
        matching = f"{shop.module.bind(window.matching, 'matching')}({key}, {shop.module.literal(self.name)}, {found})"
        return f"(() if ({found} := {value}) is None else {matching})"


def _null_on_error(compute: Compiled) -> Compiled:
    def compute_or_null(key: Key, row: Any, steps: Any = (), aggregates: Any = (), /) -> Any:
        try:
            return compute(key, row)
        except Exception as error:
            ignore(error)
            return None

    return compute_or_null


class Shared:
    """Each is built when it is first asked for."""

    def __init__(self, shop: Workshop, routes: Routes, failures: Failures, read_only: bool = False) -> None:
        self._shop = shop
        self._routes = routes
        self._failures = failures
        self.tables = Tables(shop, read_only)
        self._windows: dict[str, tuple[Window, str]] = {}
        self._rollups: dict[str, Rollup] = {}

    def window(self, name: str) -> Window:
        if name not in self._windows:
            self._windows[name] = self._build_window(self._shop.topology.windows[name])
        return self._windows[name][0]

    def insert_into_window(self, code: Code, name: str, rows: str) -> None:
        push, key = self._shop.module.bind(self.window(name).push, "push"), self._shop.shared_key(name)
        code.line(f"{self._windows[name][1]}({key}, {push}({key}, {rows}, now))")

    def rollup(self, name: str) -> Rollup:
        if name not in self._rollups:
            shop, aggregation = self._shop, self._shop.topology.aggregations[name]
            source = aggregation.input.name
            reject = self._failures.rejecter(name, [(source, self._routes.stream(source))])
            fitting = shop.fit(name, "rollup", reject, removes=False)
            self._rollups[name] = Rollup(aggregation, fitting.context)
            shop.tick_silently(fitting, self._rollups[name])
        return self._rollups[name]

    def buckets(
        self, name: str, on: Expr | None, searched: Searched, within: Sequence[Expr], per: Expr | None, scope: Scope
    ) -> str:
        """Text for an aggregation's rows: those of one group, if the condition pins it."""
        shop, write = self._shop, self._shop.expressions
        selector = shop.topology.aggregations[name].selector
        pinned = {
            selector.values[own.index - 1]: given
            for own, given in equalities(on, searched).items()
            if isinstance(own, Column) and own.index and own.type is given.type
        }

        def values(exprs: Sequence[Expr]) -> str:
            return f"({''.join(f'{write.value(expr, scope)}, ' for expr in exprs)})"

        group = values([pinned[by] for by in selector.group_by]) if pinned.keys() >= set(selector.group_by) else None
        arguments = f"{shop.shared_key(name)}, {values(within)}, {write.value(per, scope) if per else None}, {group}"
        return f"{shop.module.bind(self.rollup(name).rows, 'buckets')}({arguments}, now)"

    def _build_window(self, named: NamedWindow) -> tuple[Window, str]:
        shop = self._shop
        indexes: dict[str, Compiled] = {}
        for join, side in self._joins_to(named.name):
            indexes |= WindowIndex(join, side, None).definitions(shop)
        reject: Callable[..., None] = self._failures.rejecter(named.name, [(named.name, None)])
        fitting = shop.fit(
            named.name,
            "window",
            reject,
            wants_expired=named.outputs != "current",
            apart_by=shop.stage.shared_keys.get(named.name),
            searched=True,
            indexes=indexes,
        )
        window: Window = named.window.bound.build(fitting.context)
        shop.owners[named.name].operators.append(window)
        publish = shop.module.name("named_window")
        with shop.on_timer(fitting, window) as (code, tick):
            code.line(f"{publish}(key, {tick})")

        def write_publish() -> None:
            with shop.module.function(publish, "key, chunks", about("window", named.name, named)) as code:
                code.line(f"events = [event for chunk in chunks for event in chunk if {OUTPUT_TESTS[named.outputs]}]")
                with code.block("if events"):
                    self._routes.deliver(code, named.name, Form.EVENTS, "events")

        shop.later(write_publish)
        return window, publish

    def _joins_to(self, name: str) -> Iterator[tuple[Join, int]]:
        for query in self._shop.queries:
            if isinstance(join := query.input, Join):
                yield from ((join, side) for side in (0, 1) if join.sides[side].name == name)
