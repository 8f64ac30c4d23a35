"""A query that joins two inputs."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from headrace.codegen.context import Form, StageContext, guarded
from headrace.codegen.expressions import Scope, can_raise
from headrace.codegen.failures import Failures
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.lookups import of_side
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.codegen.reader import JOIN_MISSES
from headrace.codegen.routes import Routes
from headrace.codegen.selector import Origin
from headrace.codegen.shared import Shared, WindowIndex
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
        self._join = join
        topology = context.topology
        # A side that is neither windowed nor shared holds nothing to match.
        self._bare = [
            not side.window and side.name not in (*topology.tables, *topology.windows, *topology.aggregations)
            for side in join.sides
        ]
        self._probes = [join.triggers[side] and (join.preserved[side] or not self._bare[1 - side]) for side in SIDES]
        if join.sides[0].name == join.sides[1].name and join.sides[0].name in topology.windows and all(self._probes):
            # One window holds both sides, so probing from each would give every pair twice.
            self._probes[1] = False
        self._apart_by = [
            (self.keys[side] or partition_keys[side]) if join.sides[side].window else None for side in SIDES
        ]
        self._indexes = [WindowIndex(join, side, self._apart_by[side]) for side in SIDES]
        self._chains = [self._chain(side) for side in SIDES]
        # A windowless trigger clears the aggregates after each event, so if there is no other they are never stored.
        afresh = all(self._bare[side] for side in SIDES if self._probes[side]) and not self.wants_expired
        self._afresh = afresh
        self.select(removes=not afresh, afresh=afresh, is_join=True)

    def _chain(self, side: int) -> HandlerChain:
        input = self._join.sides[side]
        searched = self._probes[1 - side] and input.window is not None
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
            wants_expired=self.wants_expired,
            punctual=notices_expiry,
            apart_by=self._apart_by[side],
            finish_one=None if notices_expiry else partial(self._finish_one, side),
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
        if self._probes[number] or self._chains[number].window:
            self._chains[number].write(code, form)

    def _finish(self, side: int, code: Code, flow: Flow) -> None:
        if not self._probes[side]:
            if flow.from_window:
                # A window does its work as its chunks are read.
                with flow.chunks(code), code.block("for _ in events"):
                    pass
            return
        with self.selector.output(code), flow.chunks(code):
            kinds = [CURRENT, *[EXPIRED] * self.selector.notices(EXPIRED), RESET]
            flow.each(code, partial(self._event, side, flow), kinds)

    def _finish_one(self, side: int, code: Code) -> None:
        if self._probes[side]:
            with self.selector.output(code):
                self._probe(code, side, CURRENT, "row", "row[-1]", self._join.sides[side].name)

    def _event(self, side: int, flow: Flow, code: Code, kind: int, scope: Scope) -> None:
        if kind == RESET:
            self._reset(code)
            return
        row = scope.rows[0]
        foreseen = kind == CURRENT and flow.form is Form.ONE and row == "row" and not flow.from_window
        self._probe(code, side, kind, row, "row[-1]", self._join.sides[side].name if foreseen else None)
        if self._bare[side] and not self._afresh:
            if self.wants_expired:
                self._probe(code, side, EXPIRED, row, "now", None)
            self._reset(code)

    def _reset(self, code: Code) -> None:
        if self.query.selector.aggregates or self.query.rate:
            with self.selector.chunk(code, Scope(rows=("left", "right"))):
                self.selector.reset(code)

    def _probe(self, code: Code, side: int, kind: int, row: str, time: str, foreseen_in: str | None) -> None:
        """All the matches of one event are one chunk for the selector."""
        join, other = self._join, self._join.sides[1 - side]
        scope = Scope(rows=(row, "match") if side == 0 else ("match", row), time=time)
        report = f"{self.reject_name}(key, row, error, {side})" if kind == CURRENT else "ignore(error)"
        code.line("matches = []")
        risky = can_raise(join.on) or other.name in self.context.topology.aggregations or not other.window
        with guarded(code, risky and not self._bare[1 - side], report, "matches = None"):
            if not self._bare[1 - side]:
                self._gather(code, 1 - side, scope, foreseen_in)
        with code.block("if matches == []"):
            if kind == CURRENT:
                self.count(code, JOIN_MISSES)
            if join.preserved[side]:
                code.line(f"matches.append({self.context.module.bind((None,) * (len(other.fields) + 1), 'nulls')})")
        loop, origin = "for match in matches", Origin("row", str(side))
        with code.block("if matches"):
            if self.selector.can_total:
                self.selector.total(code, loop, scope, origin)
            else:
                with self.selector.chunk(code, scope), code.block(loop):
                    self.selector.event(code, kind, scope, origin)

    def _gather(self, code: Code, side: int, scope: Scope, foreseen_in: str | None) -> None:
        join, input, context = self._join, self._join.sides[side], self.context
        if window := self._chains[side].window:
            rows = self._indexes[side].candidates(context, window, "key", scope)
        elif input.name in context.topology.windows:
            window, key = self.shared.window(input.name), context.shared_key(input.name)
            rows = self._indexes[side].candidates(context, window, key, scope)
        elif input.name in context.topology.tables:
            rows = self.shared.tables.candidates(input.name, join.on, of_side(side), scope, foreseen_in)
        else:
            rows = self.shared.buckets(input.name, join.on, of_side(side), join.within, join.per, scope)
        with ExitStack() as blocks:
            blocks.enter_context(code.block(f"for match in {rows}"))
            # Shared rows have not passed this side's filters, as those in a window of its own have.
            for handler in () if input.window else input.handlers:
                if isinstance(handler, Filter):
                    test = context.expressions.value(handler.condition, Scope(rows=("match",), time="match[-1]"))
                    blocks.enter_context(code.block(f"if {test}"))
            if join.on:
                blocks.enter_context(code.block(f"if {context.expressions.value(join.on, scope)}"))
            code.line("matches.append(match)")
