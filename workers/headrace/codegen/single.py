"""A query with one input.

A row that leaves its window takes out what it put in, in one of three ways. A short `length` window keeps the values
themselves. A sliding window whose rows give the same values again keeps nothing, and marks the rows that failed. For
all else there is a ledger.
"""

from dataclasses import replace
from functools import partial

from headrace.codegen.context import Form, guarded
from headrace.codegen.expressions import Scope, can_raise, row_time
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.module import Code
from headrace.codegen.project import Origin
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.codegen.receipts import added_fields, each_covered, find_passing_rows, open_ledger
from headrace.operators.contracts import Window
from headrace.operators.ledger import Ledger, push_markable, unmarked
from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.model import Input, Query
from headrace.plan.physical import operators as op
from headrace.rows import CURRENT, EXPIRED, PASSING, RESET

LEAVING = Scope(rows=("oldest",), time="now")
MARK_FAILED = "row.insert(-1, None)"


class SingleWriter(QueryWriter):
    def __init__(self, within: QueryContext, query: Query, input: Input) -> None:
        super().__init__(within, query, [input])
        context = self.context
        pipeline, aggregate = self.pipeline, self.pipeline.find(op.Aggregate)
        handlers = [one for one in pipeline.inputs[0][1:] if not isinstance(one, op.ShortWindow)]
        self._chain = HandlerChain(context, self.name, 0, handlers, self.reject, self._finish, self._finish_one)
        for operator in context.owners[self.name].operators:
            if isinstance(operator, Window) and type(operator).wanted is not Window.wanted:
                context.prefetchers[input.name].append(operator.wanted)
        self._after = pipeline.after_window(0)
        added = sum(len(each.call.bound.adds) for each in self._after if isinstance(each, op.Expand))
        # The length of a row in the window, unless it is marked as failed.
        self._width = len(input.fields) - added + 1
        self._one_row = Scope(time=row_time(self._width - 1))
        self._subtracts = aggregate is not None and aggregate.subtracts
        self.select(self._restore if self._subtracts else None)
        self._ledger = open_ledger(self, Ledger) if pipeline.find(op.Ledger) else None
        self._marks = self._subtracts and not self._ledger and self.selector.can_fail
        self._checks = self._can_check_on_arrival()
        if self._subtracts:
            self._chain.before_window = self.selector.load
        if self._marks:
            self._chain.pushes_list = True
            self._chain.push_rows = lambda push, rows: (
                f"{context.module.helper(push_markable)}({push}, key, {rows}, now)"
            )
        if self._checks:
            check = context.module.name("checked")
            self._chain.push_rows = lambda push, rows: f"{push}(key, [*{check}(key, {rows})], now)"
            context.later(partial(self._write_check, check))

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _can_check_on_arrival(self) -> bool:
        """A row that fails only when its batch closes would be blamed on the record that closes it."""
        window = self.pipeline.window(0)
        filters = [handler.condition for handler in self._after if isinstance(handler, op.Filter)]
        can_test_early = len(filters) == len(self._after) and all(map(is_repeatable, filters))
        can_fail = self.selector.can_check or can_raise(*filters)
        return window is not None and window.holds_rows_back and can_test_early and can_fail

    def _write_check(self, name: str) -> None:
        failed = f"{self.reject_name}(key, row, error); row = (*row[:-1], None, row[-1])"
        with self.context.module.function(name, "key, rows") as code, code.block("for row in rows"):
            with guarded(code, True, failed):
                Flow(self.context, Form.ONE, self._after, "raise").through(code, CURRENT, self._check)
            code.line("yield row")

    def _check(self, code: Code, kind: int, scope: Scope) -> None:
        if self.selector.can_check:
            self.selector.check(code, scope)

    def _finish(self, code: Code, flow: Flow) -> None:
        selector = self.selector
        if flow.is_one_row and self.pipeline.gives_rows_at_once and CURRENT in self.pipeline.wanted:
            selector.load(code)
            selector.enter_directly(code, self._one_row)
            return
        leaves = self._subtracts or (self.wants_expired and not self.query.selector.aggregates)
        with selector.output(code), flow.chunks(code), selector.chunk(code, Scope()):
            if self._checks:
                code.line(f"events = {self.context.module.helper(unmarked)}(events, {self._width})")
            passing = find_passing_rows(code, self, 0, self._ledger) if self._ledger else []
            kinds = [CURRENT, *[EXPIRED] * leaves, RESET, *passing]
            replace(flow, pending=()).each(code, partial(self._event, flow), kinds)

    def _finish_one(self, code: Code) -> None:
        if self._subtracts:
            # `before_window` has loaded the aggregates.
            with code.block("for oldest in leaving"), code.block(f"if len(oldest) == {self._width}"):
                self.selector.leave(code, LEAVING, Origin(), by_receipt=False, quietly=True)
        else:
            self.selector.load(code)
        self.selector.enter_directly(code, self._one_row, [MARK_FAILED] * self._marks)

    def _event(self, flow: Flow, code: Code, kind: int, _: Scope) -> None:
        if kind == RESET:
            self.selector.reset(code)
            if self._ledger and self._subtracts:
                code.line(f"{self.context.module.bind(self._ledger.purge, 'purge')}(key)")
        elif kind == PASSING:
            flow.through(code, kind, lambda code, _, scope: self.selector.pass_through(code, scope, Origin()))
        elif kind == CURRENT:
            self._enter(code, flow, quietly=False)
        elif self._ledger:
            self._leave_by_receipts(code, flow, self._ledger)
        else:
            with code.block(f"if len(row) == {self._width}"):
                flow.through(code, kind, self._leave)

    def _enter(self, code: Code, flow: Flow, quietly: bool) -> None:
        def enter(code: Code, kind: int, scope: Scope) -> None:
            keep = [f"receipts.append(({added_fields(scope)}, {self.selector.receipt}))"] * bool(self._ledger)
            mark = [MARK_FAILED] * (self._marks and not quietly)
            self.selector.enter(code, scope, Origin(), then=keep, failed=mark, quietly=quietly)

        code.line(*["receipts = []"] * bool(self._ledger))
        flow.through(code, CURRENT, enter)
        if self._ledger:
            code.line(f"{self.context.module.bind(self._ledger.keep, 'keep')}(key, 0, row, receipts)")

    def _leave(self, code: Code, kind: int, scope: Scope) -> None:
        self.selector.leave(code, scope, Origin(), by_receipt=False)

    def _leave_by_receipts(self, code: Code, flow: Flow, ledger: Ledger) -> None:
        code.line(f"receipts = {self.context.module.bind(ledger.take, 'take')}(key, 0, row)")
        with code.block("for added, receipt in receipts or ()"):
            code.line("piece = (*row[:-1], *added, row[-1])")
            self.selector.leave(code, Scope(rows=("piece",)), Origin(), by_receipt=True)
        if not self._subtracts:
            # Release 0.1.0 put this row in the window.
            with code.block("if receipts is None"):
                flow.through(code, EXPIRED, self._leave)

    def _restore(self, code: Code) -> None:
        with each_covered(code, self, 0, self._chain) as flow:
            self._enter(code, flow, quietly=True)
