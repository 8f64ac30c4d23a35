"""A `timeBatch` whose rows only feed aggregates. They are totalled as they come, so a group costs one row of state."""

from headrace.codegen.context import Form, guarded
from headrace.codegen.expressions import Scope
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.operators.structures import Pages
from headrace.operators.windows.early_rows import EarlyRows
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
        # While a batch is open, the tail of the aggregates' entry holds its end, and then any early rows.
        self._tail, start = self.selector.tail
        self._is_open, self._open_until = f"len({self._tail}) > {start}", f"{self._tail}[{start}]"
        period = self.pipeline.one(PeriodTotals)
        periods = Periods(binding.context, boundaries(period.period_ms, period.start))
        self._end_of = context.module.bind(periods.end_ms, "end_of_period")
        self._is_closing = context.module.bind(periods.is_closing, "is_closing")
        early = EarlyRows(Pages(binding.context.space), start + 1)
        self._has_early = f"len({self._tail}) > {early.usual_length}"
        self._hold = context.module.bind(early.hold, "hold_early")
        self._take = context.module.bind(early.take, "take_early")
        self._schedule = context.module.bind(binding.context.schedule_exactly, "schedule")
        binding.alarm.closing_ms = binding.alarm.last_due_ms
        self._close = context.module.name("close_batch")
        context.call_on_timer(binding, self._close)
        context.later(self._write_close)

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _finish(self, code: Code, flow: Flow) -> None:
        flow.each(code, self._arrive, [CURRENT])

    def _arrive(self, code: Code, kind: int, scope: Scope) -> None:
        self.selector.load(code)
        code.line("end_ms = 0")
        with code.block(f"if not ({self._is_open} and {self._open_until} > now <= row[-1])"):
            code.line(f"end_ms = {self._end_of}(key, row, now)")
            with code.block("if end_ms is not None"):
                with code.block(f"if end_ms > now and {self._is_closing}(now)"):
                    self._hold_early(code, scope)
                    code.line("end_ms = None")
                with code.block("else"):
                    # A row can come round a cycle from another key's timer, before this key's has fired.
                    with code.block(f"if end_ms > now and {self._is_open}"):
                        code.line(f"{self._close}(key)")
                    self._open(code, "end_ms")
        with code.block("if end_ms is not None"):
            self.selector.gather(code, scope)

    def _open(self, code: Code, end_ms: str) -> None:
        with code.block(f"if not {self._is_open}"):
            code.line(f"{self._tail}.append({end_ms})", f"{self._schedule}(key, {end_ms})")

    def _hold_early(self, code: Code, scope: Scope) -> None:
        self._open(code, "now")
        # A row that is bound to fail does so as it comes, as in any window of batches.
        with guarded(code, self.selector.can_check, f"{self.reject_name}(key, row, error)"):
            if self.selector.can_check:
                self.selector.check(code, scope)
            code.line(f"{self._hold}(key, {self._tail}, {scope.rows[0]})")

    def _write_close(self) -> None:
        with self.context.module.function(self._close, "key") as code:
            self.selector.load(code)
            with code.block(f"if {self._is_open} and {self._open_until} <= now"):
                code.line(f"early = {self._take}(key, {self._tail}) if {self._has_early} else ()")
                code.line(f"{self._tail}.pop()")
                self.selector.flush(code)
                with code.block("for rows in early"), code.block("for row in rows"):
                    self.selector.load(code)
                    code.line(f"end_ms = {self._end_of}(key, row, now)")
                    self._open(code, "end_ms")
                    self.selector.gather(code, Scope())
