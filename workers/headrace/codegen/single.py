"""A query with one input."""

from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.failures import Failures
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.codegen.routes import Routes
from headrace.codegen.selector import Origin
from headrace.codegen.shared import Shared
from headrace.codegen.short_window import can_be_short
from headrace.plan.expressions import Constant, Expr
from headrace.plan.model import Input, Query
from headrace.rows import CURRENT, EXPIRED, RESET

LEAVING = Scope(rows=("oldest",), time="now")


class SingleWriter(QueryWriter):
    def __init__(
        self,
        context: StageContext,
        routes: Routes,
        failures: Failures,
        shared: Shared,
        query: Query,
        input: Input,
        partition_key: Expr | None,
    ) -> None:
        super().__init__(context, routes, failures, shared, query, [input])
        window, handlers = input.window, input.handlers
        apart_by = self.keys[0] or partition_key
        short: int | None = None
        afresh = False
        if window and window is handlers[-1] and not self.wants_expired:
            match window.name, window.arguments:
                case "length", (Constant(value=length),) if can_be_short(length, query.selector, apart_by):
                    short, handlers = length, handlers[:-1]
                case "batch", ():
                    # All that it does here is to clear the aggregates before each chunk.
                    afresh, handlers = True, handlers[:-1]
        self._chain = HandlerChain(
            context,
            self.name,
            0,
            handlers,
            self.reject,
            self._finish,
            wants_expired=self.wants_expired,
            punctual=self.wants_expired,
            apart_by=apart_by,
        )
        removes = input.name in context.topology.windows or (
            window is not None and not afresh and (self.wants_expired or not _only_resets(window.name))
        )
        self.select(apart_by=apart_by, length=short, removes=removes, afresh=afresh)
        if self.selector.can_go_direct and not self.wants_expired:
            self._chain.finish_one = self._finish_one

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _finish(self, code: Code, flow: Flow) -> None:
        selector = self.selector
        if flow.is_one_row and selector.can_go_direct and CURRENT in self.wanted:
            selector.load(code)
            selector.enter_directly(code, Scope())
            return
        kinds = [CURRENT, *[EXPIRED] * selector.notices(EXPIRED), RESET]
        with selector.output(code), flow.chunks(code), selector.chunk(code, Scope()):
            flow.each(code, self._event, kinds)

    def _finish_one(self, code: Code) -> None:
        self.selector.load(code)
        if self.query.selector.aggregates:
            with code.block("for oldest in leaving"):
                self.selector.leave_directly(code, LEAVING)
        self.selector.enter_directly(code, Scope())

    def _event(self, code: Code, kind: int, scope: Scope) -> None:
        if kind == RESET:
            self.selector.reset(code)
        else:
            self.selector.event(code, kind, scope, Origin())


def _only_resets(window: str) -> bool:
    """Whether the window emits EXPIRED events only to a query that outputs them."""
    return window in ("batch", "lengthBatch", "timeBatch", "externalTimeBatch")
