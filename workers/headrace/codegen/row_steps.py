"""Code for what a selector does with one row before it has a result: `where`, the group's name and the aggregates."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from headrace.codegen.aggregates import AggregateWriter
from headrace.codegen.context import StageContext, guarded
from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.codegen.project import Origin
from headrace.plan.model import Selector
from headrace.plan.physical.risks import Risks


class RowSteps:
    def __init__(
        self, context: StageContext, selector: Selector, aggregates: AggregateWriter | None, reject: str
    ) -> None:
        self._write, self._selector, self._reject = context.expressions, selector, reject
        self.aggregates = aggregates
        self._prepared = aggregates.prepared if aggregates else {}
        self.risks = Risks(selector, self._prepared)

    @property
    def can_fail(self) -> bool:
        return self.risks.anywhere or bool(self.aggregates and self.aggregates.can_raise)

    def guarded(self, code: Code, blamed: Origin | None, *then: str) -> AbstractContextManager[None]:
        """If the block fails, that row is rejected, if there is one to blame, and the statements of `then` run."""
        report = f"{self._reject}(key, {blamed.row}, error, {blamed.number})" if blamed else "ignore(error)"
        return guarded(code, self.can_fail, report, *then)

    def where(self, code: Code, scope: Scope) -> AbstractContextManager[None]:
        where = self._selector.where
        return code.block(f"if {self._write.test(where, scope)}") if where else nullcontext()

    def prepare(self, code: Code, scope: Scope, with_risks: bool = False) -> None:
        """Compute the aggregates' arguments and, `with_risks`, the parts of the result that could fail."""
        if self.aggregates:
            self.aggregates.prepare(code, scope)
        if with_risks:
            code.line(*(self._write.value(part, replace(scope, known=self._prepared)) for part in self.risks.certain))

    def name_group(self, code: Code, scope: Scope) -> None:
        group_by = self._selector.group_by
        code.line(f"name = {self._write.name(group_by, replace(scope, known=self._prepared)) if group_by else 0}")

    def added(self, code: Code, must_fit: bool, block_can_raise: bool) -> AbstractContextManager[None]:
        """The block runs with the row in the aggregates."""
        return self.aggregates.added(code, must_fit, block_can_raise) if self.aggregates else nullcontext()

    def try_conditional_risks(self, code: Code, scope: Scope) -> None:
        scope = self.with_aggregates(scope)
        code.line(*(self._write.value(part, scope) for part in self.risks.conditional))

    def with_aggregates(self, scope: Scope) -> Scope:
        return self.aggregates.in_scope(scope) if self.aggregates else scope
