"""A query that joins two inputs."""

from dataclasses import replace
from functools import partial

from headrace.codegen.context import Form, guarded
from headrace.codegen.expressions import Scope, can_raise
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.indexes import candidates, index_definitions
from headrace.codegen.module import Code
from headrace.codegen.one_result import OneResultWriter
from headrace.codegen.only_row import has_row_text
from headrace.codegen.pairs import BothSidesTracked, Tracking, TriggerTracked, Untracked, pair_scope
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.codegen.reader import JOIN_MISSES
from headrace.errors import LateRow
from headrace.operators.contracts import Window
from headrace.operators.windows.only_row import OnlyRow
from headrace.operators.windows.same_period import SamePeriod
from headrace.plan.model import Join, Query
from headrace.plan.periods import joined_period, written_period
from headrace.plan.physical import operators as op
from headrace.plan.physical.conditions import of_side
from headrace.plan.physical.coverage import window_of
from headrace.rows import CURRENT, EXPIRED, RESET

SIDES = (0, 1)
TRACKINGS: dict[op.Tracking, type[Tracking]] = {
    "none": Untracked,
    "trigger": TriggerTracked,
    "both sides": BothSidesTracked,
}


class JoinWriter(QueryWriter):
    def __init__(self, within: QueryContext, query: Query, join: Join) -> None:
        super().__init__(within, query, join.sides)
        self.join, self._operator = join, self.pipeline.one(op.Join)
        self.bare, self.probes = self._operator.bare, self._operator.probes
        self.same_period, self.fleeting = self._operator.same_period, self._operator.fleeting
        self._padding = [(None,) * (len(side.fields) + 1) for side in join.sides]
        self.chains = [self._chain(side) for side in SIDES]
        self._tracking = TRACKINGS[self._operator.tracking](self)
        self.select(self._tracking.restore)

    def _chain(self, side: int) -> HandlerChain:
        return HandlerChain(
            self.context,
            self.name,
            side,
            self.pipeline.inputs[side][1:],
            self.reject,
            partial(self._finish, side),
            partial(self._finish_one, side),
            before_window=self._before_change,
            indexes=index_definitions(self.context, self.pipeline.access(side)) if self.pipeline.window(side) else {},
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
            self._before_change(code)
        if self.probes[number] or self.chains[number].window:
            self.chains[number].write(code, form)

    def _before_change(self, code: Code) -> None:
        windows = [window_of(self.context.topology, side) for side in self.join.sides]
        period = joined_period(windows)
        for side in SIDES:
            if period and written_period(windows[side]) != period:
                code.line(f"{self.context.module.bind(self._period_of(side).reopen, 'reopen')}(key)")
        self._tracking.before_change(code)

    def _finish(self, side: int, code: Code, flow: Flow) -> None:
        if not self.probes[side]:
            if flow.from_window:
                # A window does its work as its chunks are read.
                with flow.chunks(code), code.block("for _ in events"):
                    pass
            return
        if flow.is_one_row and side in self._operator.gives_one:
            self._finish_one(side, code)
            return
        with self.selector.output(code), flow.chunks(code):
            kinds = [CURRENT, RESET, *self._tracking.other_kinds(code, side)]
            replace(flow, pending=()).each(
                code, lambda code, kind, _: self._tracking.event(code, side, kind, flow), kinds
            )

    def _finish_one(self, side: int, code: Code) -> None:
        if side in self._operator.gives_one:
            result = OneResultWriter(self, side, self.nulls(1 - side) if self.join.preserved[side] else None)
            if window := self._one_row_window(1 - side):
                self._pair_with_only_row(code, side, window, result)
                return
            result.if_remembered(code)
            self.probe(code, side, CURRENT, "row", prefetches=True)
            with code.block("if matches"):
                if self.query.selector.aggregates:
                    result.of_totals(code)
                else:
                    code.line("match = matches[0]")
                    result.of_pair(code)
        elif self.probes[side]:
            with self.selector.output(code):
                self._tracking.event(code, side, CURRENT, Flow(self.context, Form.ONE, (), "raise"))

    def _one_row_window(self, side: int) -> OnlyRow | None:
        """The side's own window, if the row that it holds is the one match, with nothing to test or total."""
        window, join = self.chains[side].window, self._operator
        if join.condition or self.query.selector.aggregates or self.bare[side] or 1 - side in join.refuses_late:
            return None
        return window if isinstance(window, OnlyRow) else None

    def _pair_with_only_row(self, code: Code, side: int, window: OnlyRow, result: OneResultWriter) -> None:
        has_row = has_row_text(self.context.module, window, "key", "match")
        with code.block(f"if not ({'key is not None and ' * self._operator.needs_key}{has_row})"):
            self.count(code, JOIN_MISSES)
            code.line(f"match = {self.nulls(1 - side)}" if self.join.preserved[side] else "return")
        result.of_pair(code)

    def reset(self, code: Code) -> None:
        if self.query.selector.aggregates or self.query.rate:
            with self.selector.chunk(code, Scope(rows=("left", "right"))):
                self.selector.reset(code)

    def nulls(self, side: int) -> str:
        """Text for the row that stands for a missing one of that side."""
        return self.context.module.bind(self._padding[side], "nulls")

    def probe(
        self, code: Code, side: int, kind: int, row: str, prefetches: bool = False, quietly: bool = False
    ) -> Scope:
        """Fill `matches` with the other side's rows, or the padding. Gives the scope of the row and a `match`."""
        join, other = self.join, self.join.sides[1 - side]
        scope, is_news = pair_scope(side, row), kind != EXPIRED and not quietly
        report = f"{self.reject_name}(key, row, error, {side})" if is_news else "ignore(error)"
        window = self._searched_window(1 - side)
        if window and self.same_period and is_news:
            window = self._period_of(1 - side)
        may_be_late = is_news and side in self._operator.refuses_late
        risky = (
            may_be_late or can_raise(join.on) or other.name in self.context.topology.aggregations or not other.window
        )
        with guarded(code, risky and not self.bare[1 - side], report, "matches = None"):
            if may_be_late:
                with code.block("if row[-1] < now"):
                    code.line(f"raise {self.context.module.helper(LateRow)}(now - row[-1])")
            if self.bare[1 - side]:
                code.line("matches = []")
            else:
                self._gather(code, 1 - side, window, scope, join.sides[side].name if prefetches else None)
        with code.block("if not matches and matches is not None" if risky else "if not matches"):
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

    def outgoing_rows(self, side: int) -> str:
        """Text for the batch that the side's tumbling window is about to expire."""
        return f"{self.context.module.bind(self._period_of(side).outgoing, 'outgoing')}({self._key(side)})"

    def _period_of(self, side: int) -> SamePeriod:
        window = self._searched_window(side)
        assert window
        return SamePeriod(window, lambda: self.context.clock.now_ms)

    def _searched_window(self, side: int) -> Window | None:
        name = self.join.sides[side].name
        return self.shared.window(name) if name in self.context.topology.windows else self.chains[side].window

    def _key(self, side: int) -> str:
        return "key" if self.chains[side].window else self.context.shared_key(self.join.sides[side].name)

    def _gather(self, code: Code, side: int, window: Window | None, scope: Scope, prefetched_for: str | None) -> None:
        join, input, context = self.join, self.join.sides[side], self.context
        if window:
            rows = candidates(context, self.pipeline.access(side), window, self._key(side), scope)
        elif input.name in context.topology.tables:
            rows = self.shared.tables.candidates(input.name, join.on, of_side(side), scope, prefetched_for)
        else:
            rows = self.shared.buckets(input.name, join.on, of_side(side), join.within, join.per, scope)
        # Shared rows have not passed this side's filters, as those in a window of its own have.
        filters = [] if input.window else [one for one in self.pipeline.inputs[side] if isinstance(one, op.Filter)]
        tests = [context.expressions.test(one.condition, Scope(rows=("match",), time="match[-1]")) for one in filters]
        if condition := self._operator.condition:
            tests.append(context.expressions.test(condition, scope))
        if self._operator.needs_key:
            rows = f"(() if key is None else {rows})"
        code.line("matches = []" if tests else f"matches = [*{rows}]")
        if tests:
            with code.block(f"for match in {rows}"), code.block(f"if {' and '.join(tests)}"):
                code.line("matches.append(match)")
