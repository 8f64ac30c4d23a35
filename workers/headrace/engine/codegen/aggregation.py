"""The input of a named aggregation."""

from headrace.engine.codegen.expressions import Scope, compile_key
from headrace.engine.codegen.failures import Failures
from headrace.engine.codegen.handlers import Flow, HandlerChain
from headrace.engine.codegen.module import Code
from headrace.engine.codegen.reader import NodeWriter
from headrace.engine.codegen.routes import Routes
from headrace.engine.codegen.shared import Shared
from headrace.engine.codegen.workshop import Form, Workshop, guarded
from headrace.engine.rows import CURRENT, WHOLE
from headrace.plan.model import Aggregation, Filter


class AggregationWriter(NodeWriter):
    def __init__(
        self, shop: Workshop, routes: Routes, failures: Failures, shared: Shared, aggregation: Aggregation
    ) -> None:
        super().__init__(shop, routes, failures, aggregation, [aggregation.input])
        self._chain = HandlerChain(shop, self.name, 0, aggregation.input.handlers, self.reject, self._finish)
        self._add = shop.module.bind(shared.rollup(self.name).add, "add")
        # A stream function would add fields that the coming rows lack.
        if all(isinstance(handler, Filter) for handler in aggregation.input.handlers):
            wanted, [key] = shared.rollup(self.name).wanted, shop.stage.keys.get(self.name, [None])
            key_of = compile_key(key) if key and shop.stage.mode == "keyed" else lambda row: WHOLE
            shop.lookaheads[aggregation.input.name].append(lambda rows: wanted((key_of(row), row) for row in rows))

    def process(self, code: Code, number: int, form: Form) -> None:
        self._chain.write(code, form)

    def _finish(self, code: Code, flow: Flow) -> None:
        with flow.chunks(code):
            flow.each(code, self._event, [CURRENT])

    def _event(self, code: Code, kind: int, scope: Scope) -> None:
        with guarded(code, True, f"{self.reject_name}(key, row, error)"):
            code.line(f"{self._add}({self.shop.shared_key(self.name)}, {scope.rows[0]}, now)")
