"""The input of a named aggregation."""

from headrace.codegen.context import Form, guarded
from headrace.codegen.expressions import Scope, compile_key
from headrace.codegen.handlers import Flow, HandlerChain
from headrace.codegen.module import Code
from headrace.codegen.query_context import QueryContext
from headrace.codegen.reader import NodeWriter
from headrace.plan.model import Aggregation, Filter
from headrace.rows import CURRENT, WHOLE


class AggregationWriter(NodeWriter):
    def __init__(self, within: QueryContext, aggregation: Aggregation) -> None:
        super().__init__(within, aggregation, [aggregation.input])
        context, shared = self.context, within.shared
        self._chain = HandlerChain(context, self.name, 0, self.pipeline.inputs[0][1:], self.reject, self._finish)
        self._add = context.module.bind(shared.rollup(self.name).add, "add")
        # A stream function would add fields that the coming rows lack.
        if all(isinstance(handler, Filter) for handler in aggregation.input.handlers):
            wanted, [key] = shared.rollup(self.name).wanted, context.stage.keys.get(self.name, [None])
            key_of = compile_key(key) if key and context.stage.mode == "keyed" else lambda row: WHOLE
            context.prefetchers[aggregation.input.name].append(lambda rows: wanted((key_of(row), row) for row in rows))

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _finish(self, code: Code, flow: Flow) -> None:
        with flow.chunks(code):
            flow.each(code, self._event, [CURRENT])

    def _event(self, code: Code, kind: int, scope: Scope) -> None:
        with guarded(code, True, f"{self.reject_name}(key, row, error)"):
            code.line(f"{self._add}({self.context.shared_key(self.name)}, {scope.rows[0]}, now)")
