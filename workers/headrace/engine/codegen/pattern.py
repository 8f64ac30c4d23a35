"""A query over a pattern or sequence."""

from headrace.engine.codegen.expressions import Scope
from headrace.engine.codegen.failures import MATCH, Failures
from headrace.engine.codegen.module import Code
from headrace.engine.codegen.query import QueryWriter
from headrace.engine.codegen.routes import Routes
from headrace.engine.codegen.selector import Origin
from headrace.engine.codegen.shared import Shared
from headrace.engine.codegen.workshop import Form, Workshop
from headrace.engine.rows import CURRENT
from headrace.plan.model import Pattern, Query

MATCHED = Scope(rows=(), time="steps[-1]")


class PatternWriter(QueryWriter):
    def __init__(
        self, shop: Workshop, routes: Routes, failures: Failures, shared: Shared, query: Query, pattern: Pattern
    ) -> None:
        from headrace.engine.patterns import build_matcher

        super().__init__(shop, routes, failures, shared, query, [step.input for step in pattern.steps])
        fitting = shop.fit(self.name, "pattern", self.reject)
        matcher = build_matcher(pattern, fitting.context)
        shop.owners[self.name].operators.append(matcher)
        self._push = shop.module.bind(matcher.push, "push")
        self._matched = shop.module.name("matched")
        with shop.on_timer(fitting, matcher) as (code, tick):
            code.line(f"{self._matched}(key, {tick})")
        self.select()
        shop.later(self._write_matched)

    def process(self, code: Code, number: int, form: Form) -> None:
        rows = {
            Form.ONE: "(row,)",
            Form.MANY: "rows",
            Form.EVENTS: f"[row for kind, row in events if kind == {CURRENT}]",
        }[form]
        stream = self.shop.module.literal(self.inputs[number].name)
        code.line(f"{self._matched}(key, {self._push}(key, {stream}, {rows}, now))")

    def _write_matched(self) -> None:
        with (
            self.shop.module.function(self._matched, "key, chunks") as code,
            code.block("for matches in [*chunks]"),
            self.selector.output(code),
            self.selector.chunk(code, MATCHED),
            code.block("for steps in matches"),
        ):
            self.selector.event(code, CURRENT, MATCHED, Origin("steps", str(MATCH)))
