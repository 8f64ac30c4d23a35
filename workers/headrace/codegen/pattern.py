"""A query over a pattern or sequence."""

from headrace.codegen.context import Form
from headrace.codegen.expressions import Scope
from headrace.codegen.failures import MATCH
from headrace.codegen.module import Code
from headrace.codegen.project import Origin
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.plan.model import Pattern, Query
from headrace.plan.physical.operators import Match
from headrace.rows import CURRENT

MATCHED = Scope(rows=(), time="steps[-1]")


class PatternWriter(QueryWriter):
    def __init__(self, within: QueryContext, query: Query, pattern: Pattern) -> None:
        from headrace.operators.patterns import build_matcher

        super().__init__(within, query, [step.input for step in pattern.steps])
        context = self.context
        binding = context.bind_operator(self.name, "pattern", self.reject)
        matcher = build_matcher(pattern, self.pipeline.one(Match).ties, binding.context)
        context.owners[self.name].operators.append(matcher)
        self._push = context.module.bind(matcher.push, "push")
        self._matched = context.module.name("matched")
        with context.on_timer(binding, matcher) as (code, tick):
            code.line(f"{self._matched}(key, {tick})")
        self.select()
        context.later(self._write_matched)

    def process(self, code: Code, number: int, form: Form) -> None:
        rows = {
            Form.ONE: "(row,)",
            Form.MANY: "rows",
            Form.EVENTS: f"[row for kind, row in events if kind == {CURRENT}]",
        }[form]
        stream = self.context.module.literal(self.inputs[number].name)
        code.line(f"{self._matched}(key, {self._push}(key, {stream}, {rows}, now))")

    def _write_matched(self) -> None:
        with (
            self.context.module.function(self._matched, "key, chunks") as code,
            code.block("for matches in [*chunks]"),
            self.selector.output(code),
            self.selector.chunk(code, MATCHED),
            code.block("for steps in matches"),
        ):
            self.selector.enter(code, MATCHED, Origin("steps", str(MATCH)))
