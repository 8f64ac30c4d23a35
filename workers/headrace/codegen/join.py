"""A query that joins two inputs."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from headrace.codegen import coverage
from headrace.codegen.context import Form, StageContext, guarded
from headrace.codegen.expressions import Scope, can_raise
from headrace.codegen.failures import Failures
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.lookups import of_side
from headrace.codegen.module import Code
from headrace.codegen.pairs import BothSidesTracked, Tracking, TriggerTracked, Untracked, pair_scope
from headrace.codegen.query import QueryWriter
from headrace.codegen.reader import JOIN_MISSES
from headrace.codegen.routes import Routes
from headrace.codegen.shared import Shared, WindowIndex
from headrace.operators.contracts import Window
from headrace.operators.windows.same_period import SamePeriod
from headrace.plan.expressions import Expr
from headrace.plan.model import Filter, Join, Query
from headrace.rows import CURRENT, EXPIRED, RESET

SIDES = (0, 1)


class JoinWriter(QueryWriter):
    def __init__(
        self,
        context: StageContext,
        routes: Routes,
        failures: Failures,
        shared: Shared,
        query: Query,
        join: Join,
        partition_keys: Sequence[Expr | None],
    ) -> None:
        super().__init__(context, routes, failures, shared, query, join.sides)
        self.join = join
        topology = context.topology
        # A side that is neither windowed nor shared holds nothing to match.
        self.bare = [
            not side.window and side.name not in (*topology.tables, *topology.windows, *topology.aggregations)
            for side in join.sides
        ]
        self.probes = [join.triggers[side] and (join.preserved[side] or not self.bare[1 - side]) for side in SIDES]
        if join.sides[0].name == join.sides[1].name and join.sides[0].name in topology.windows and all(self.probes):
            # One window holds both sides, so probing from each would give every pair twice.
            self.probes[1] = False
        self._apart_by = [
            (self.keys[side] or partition_keys[side]) if join.sides[side].window else None for side in SIDES
        ]
        self._indexes = [WindowIndex(join, side, self._apart_by[side]) for side in SIDES]
        periods = [coverage.tumbling_period(coverage.window_of(topology, side)) for side in join.sides]
        self.same_period = periods[0] is not None and periods[0] == periods[1]
        # A windowless trigger clears the aggregates after each event, so if there is no other they are never stored.
        self.afresh = afresh = all(self.bare[side] for side in SIDES if self.probes[side]) and not self.wants_expired
        tracking = self._choose_tracking()
        self._needs_expired = self.wants_expired or tracking is BothSidesTracked
        self.chains = [self._chain(side) for side in SIDES]
        self._tracking: Tracking = tracking(self)
        self.select(removes=not afresh, afresh=afresh, overflow_fails_result=afresh, restore=self._tracking.restore)

    def _choose_tracking(self) -> type[Tracking]:
        """It depends only on what a state name depends on."""
        topology, join, aggregates = self.context.topology, self.join, bool(self.query.selector.aggregates)
        probing = [side for side in SIDES if self.probes[side]]
        if self.afresh or not (aggregates or self.wants_expired):
            return Untracked
        if all(self.bare[side] for side in probing):
            return TriggerTracked
        if not (aggregates or any(side.window for side in join.sides)):
            # Such a query stores nothing.
            return Untracked
        if len(probing) == 1:
            return (
                TriggerTracked
                if coverage.rows_leave(topology, join.sides[probing[0]], self.wants_expired)
                else Untracked
            )
        finds_pairs_again = not (self.same_period or self.query.rate or any(self.bare))
        is_steady = join.on is None or coverage.is_steady(join.on)
        return Untracked if finds_pairs_again and is_steady and not aggregates else BothSidesTracked

    def _chain(self, side: int) -> HandlerChain:
        input = self.join.sides[side]
        searched = self.probes[1 - side] and input.window is not None
        indexes = self._indexes[side].definitions(self.context) if searched else {}
        # Only then does an expiring row probe the other side.
        notices_expiry = self.wants_expired or bool(self.query.selector.aggregates)
        return HandlerChain(
            self.context,
            self.name,
            side,
            input.handlers,
            self.reject,
            partial(self._finish, side),
            wants_expired=self._needs_expired,
            feeds_aggregates=bool(self.query.selector.aggregates),
            punctual=notices_expiry,
            apart_by=self._apart_by[side],
            finish_one=None if notices_expiry else partial(self._finish_one, side),
            before_window=lambda code: self._tracking.before_change(code),
            searched=searched,
            indexes=indexes,
        )

    def take(self, code: Code, numbers: list[int], form: Form) -> None:
        if len(numbers) == 1:
            self.take_by_key(code, numbers[0], form)
            return
        # A self-join takes a chunk one event at a time, first on the left and then on the right.
        single = Form.EVENTS if form is Form.EVENTS else Form.ONE
        names = [self.context.module.name("side") for _ in numbers]
        for side, name in enumerate(names):
            with self.context.module.function(name, f"key, {single.value}") as inner:
                self.take_by_key(inner, side, single)
        with code.block(f"for item in {'(row,)' if form is Form.ONE else form.value}"):
            code.line(*(f"{name}(key, {'(item,)' if form is Form.EVENTS else 'item'})" for name in names))

    def process(self, code: Code, number: int, form: Form) -> None:
        if self.probes[number] and not self.chains[number].window:
            self._tracking.before_change(code)
        if self.probes[number] or self.chains[number].window:
            self.chains[number].write(code, form)

    def _finish(self, side: int, code: Code, flow: Flow) -> None:
        if not self.probes[side]:
            if flow.from_window:
                # A window does its work as its chunks are read.
                with flow.chunks(code), code.block("for _ in events"):
                    pass
            return
        with self.selector.output(code), flow.chunks(code):
            kinds = [CURRENT, RESET, *self._tracking.other_kinds(code, side)]
            replace(flow, pending=()).each(
                code, lambda code, kind, _: self._tracking.event(code, side, kind, flow), kinds
            )

    def _finish_one(self, side: int, code: Code) -> None:
        if self.probes[side]:
            with self.selector.output(code):
                self._tracking.event(code, side, CURRENT, Flow(self.context, Form.ONE, (), "raise"))

    def reset(self, code: Code) -> None:
        if self.query.selector.aggregates or self.query.rate:
            with self.selector.chunk(code, Scope(rows=("left", "right"))):
                self.selector.reset(code)

    def nulls(self, side: int) -> str:
        """Text for the row that stands for a missing one of that side."""
        return self.context.module.bind((None,) * (len(self.join.sides[side].fields) + 1), "nulls")

    def probe(self, code: Code, side: int, kind: int, row: str, foreseen: bool = False, quietly: bool = False) -> Scope:
        """Fill `matches` with the other side's rows, or the padding. Gives the scope of the row and a `match`."""
        join, other = self.join, self.join.sides[1 - side]
        scope, is_news = pair_scope(side, row), kind != EXPIRED and not quietly
        report = f"{self.reject_name}(key, row, error, {side})" if is_news else "ignore(error)"
        window = self._searched_window(1 - side)
        if window and self.same_period and is_news:
            window = SamePeriod(window, lambda: self.context.clock.now_ms)
        code.line("matches = []")
        risky = can_raise(join.on) or other.name in self.context.topology.aggregations or not other.window
        with guarded(code, risky and not self.bare[1 - side], report, "matches = None"):
            if not self.bare[1 - side]:
                self._gather(code, 1 - side, window, scope, join.sides[side].name if foreseen else None)
        with code.block("if matches == []"):
            if is_news:
                self.count(code, JOIN_MISSES)
            if join.preserved[side]:
                code.line(f"matches.append({self.nulls(1 - side)})")
        if isinstance(window, SamePeriod) and self.probes[1 - side]:
            # The window that closes second gives the period's pairs.
            is_first = (
                f"{self.context.module.bind(window.is_about_to_close, 'is_about_to_close')}({self._key(1 - side)})"
            )
            with code.block(f"elif {is_first}"):
                code.line("matches = None")
        return scope

    def _searched_window(self, side: int) -> Window | None:
        name = self.join.sides[side].name
        return self.shared.window(name) if name in self.context.topology.windows else self.chains[side].window

    def _key(self, side: int) -> str:
        return "key" if self.chains[side].window else self.context.shared_key(self.join.sides[side].name)

    def _gather(self, code: Code, side: int, window: Window | None, scope: Scope, foreseen_in: str | None) -> None:
        join, input, context = self.join, self.join.sides[side], self.context
        if window:
            rows = self._indexes[side].candidates(context, window, self._key(side), scope)
        elif input.name in context.topology.tables:
            rows = self.shared.tables.candidates(input.name, join.on, of_side(side), scope, foreseen_in)
        else:
            rows = self.shared.buckets(input.name, join.on, of_side(side), join.within, join.per, scope)
        with ExitStack() as blocks:
            blocks.enter_context(code.block(f"for match in {rows}"))
            # Shared rows have not passed this side's filters, as those in a window of its own have.
            for handler in () if input.window else input.handlers:
                if isinstance(handler, Filter):
                    test = context.expressions.test(handler.condition, Scope(rows=("match",), time="match[-1]"))
                    blocks.enter_context(code.block(f"if {test}"))
            if join.on:
                blocks.enter_context(code.block(f"if {context.expressions.test(join.on, scope)}"))
            code.line("matches.append(match)")
