"""A `timeBatch` whose rows only feed aggregates. They are totalled as they come, so a group costs one row of state."""

from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.failures import Failures
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.lookups import is_repeatable
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.codegen.routes import Routes
from headrace.codegen.shared import Shared
from headrace.operators.windows.base import next_boundary
from headrace.plan.expressions import Constant, Expr, Type
from headrace.plan.model import Input, Query
from headrace.rows import CURRENT, Key


def can_total_on_arrival(query: Query) -> bool:
    selector = query.selector
    computed = [*selector.group_by, *(argument for call in selector.aggregates for argument in call.arguments)]
    return (
        isinstance(query.input, Input)
        and _period_and_start(query.input) is not None
        and bool(selector.aggregates)
        and query.action.kinds == "current"
        and not (query.rate and query.rate.keep == "snapshot")
        and query.ttl_ms is None
        # These must give on arrival what they would give at the batch's end.
        and all(map(is_repeatable, computed))
    )


def _period_and_start(input: Input) -> tuple[int, int] | None:
    if (window := input.window) and window is input.handlers[-1] and window.name == "timeBatch":
        match window.arguments:
            case (Constant(value=period_ms),):
                return period_ms, 0
            case Constant(value=period_ms), Constant(value=start_ms, type=Type.INT | Type.LONG):
                return period_ms, start_ms
    return None


class TumblingWriter(QueryWriter):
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
        self._chain = HandlerChain(context, self.name, 0, input.handlers[:-1], self.reject, self._finish)
        binding = context.bind_operator(self.name, "window0")
        self.select(apart_by=self.keys[0] or partition_key, gathers=True)
        # While a batch is open, the tail of the aggregates' entry holds the time at which it ends.
        self._tail, start = self.selector.tail
        self._is_open = f"len({self._tail}) > {start}"
        period_and_start = _period_and_start(input)
        assert period_and_start

        def open_batch(key: Key, now: int) -> int:
            end_ms = next_boundary(now, *period_and_start)
            binding.context.schedule(key, end_ms)
            return end_ms

        self._open = context.module.bind(open_batch, "open_batch")
        self._close = context.module.name("close_batch")
        context.call_on_timer(binding, self._close)
        context.later(self._write_close)

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _finish(self, code: Code, flow: Flow) -> None:
        flow.each(code, self._gather, [CURRENT])

    def _gather(self, code: Code, kind: int, scope: Scope) -> None:
        self.selector.load(code)
        # An earlier query's timer can deliver rows on the boundary before this one's has fired.
        with code.block(f"if not ({self._is_open} and {self._tail}[-1] > now)"):
            code.line(f"{self._close}(key)")
            with code.block(f"if not {self._is_open}"):
                code.line(f"{self._tail}.append({self._open}(key, now))")
        self.selector.gather(code, scope)

    def _write_close(self) -> None:
        with self.context.module.function(self._close, "key") as code:
            self.selector.load(code)
            with code.block(f"if {self._is_open} and {self._tail}[-1] <= now"):
                code.line(f"{self._tail}.pop()")
                self.selector.flush(code)
