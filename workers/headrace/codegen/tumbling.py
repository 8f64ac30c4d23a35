"""A `timeBatch` whose rows only feed aggregates. They are totalled as they come, so a group costs one row of state."""

from headrace.codegen.context import Form
from headrace.codegen.expressions import Scope
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.operators.windows.periods import Periods, boundaries
from headrace.plan.model import Input, Query
from headrace.plan.physical.operators import PeriodTotals
from headrace.rows import CURRENT


class TumblingWriter(QueryWriter):
    def __init__(self, within: QueryContext, query: Query, input: Input) -> None:
        super().__init__(within, query, [input])
        context = self.context
        self._chain = HandlerChain(context, self.name, 0, self.pipeline.inputs[0][1:-1], self.reject, self._finish)
        binding = context.bind_operator(self.name, "window0", self.reject)
        self.select()
        # While a batch is open, the tail of the aggregates' entry holds the time at which it ends.
        self._tail, start = self.selector.tail
        self._is_open, self._open_until = f"len({self._tail}) > {start}", f"{self._tail}[{start}]"
        period = self.pipeline.one(PeriodTotals)
        periods = Periods(binding.context, boundaries(period.period_ms, period.start))
        self._end_of = context.module.bind(periods.end_ms, "end_of_period")
        self._schedule = context.module.bind(binding.context.schedule_exactly, "schedule")
        binding.alarm.closing_ms = binding.alarm.last_due_ms
        self._close = context.module.name("close_batch")
        context.call_on_timer(binding, self._close)
        context.later(self._write_close)

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _finish(self, code: Code, flow: Flow) -> None:
        flow.each(code, self._gather, [CURRENT])

    def _gather(self, code: Code, kind: int, scope: Scope) -> None:
        self.selector.load(code)
        code.line("end_ms = 0")
        with code.block(f"if not ({self._is_open} and {self._open_until} > now <= row[-1])"):
            code.line(f"end_ms = {self._end_of}(key, row, now)")
            with code.block("if end_ms is not None"):
                # An earlier query's timer can deliver rows of the next period before this one's has fired.
                with code.block(f"if end_ms > now and {self._is_open}"):
                    code.line(f"{self._close}(key)")
                with code.block(f"if not {self._is_open}"):
                    code.line(f"{self._tail}.append(end_ms)", f"{self._schedule}(key, end_ms)")
        with code.block("if end_ms is not None"):
            self.selector.gather(code, scope)

    def _write_close(self) -> None:
        with self.context.module.function(self._close, "key") as code:
            self.selector.load(code)
            with code.block(f"if {self._is_open} and {self._open_until} <= now"):
                code.line(f"{self._tail}.pop()")
                self.selector.flush(code)
