"""Code for a `Project` operator: the selected row, `having`, and the order and limits of a chunk."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.statements import Code
from headrace.operators import chunks
from headrace.operators.rates.snapshot import HIDDEN
from headrace.plan.check.where import uses_aggregate
from headrace.plan.physical.operators import Project, RateLimit, TableWrite
from headrace.plan.physical.pipelines import Pipeline


@dataclass(frozen=True)
class Origin:
    """Text for the row to blame for a failure, and for the number of its input."""

    row: str = "row"
    number: str = "0"


class ProjectWriter:
    def __init__(self, context: StageContext, pipeline: Pipeline) -> None:
        project = pipeline.one(Project)
        self._context, self._selector, self.arranges = context, project.selector, project.arranges
        # A rate limiter takes (kind, row, group).
        rate, having = pipeline.find(RateLimit), self._selector.having
        self._gives_tags = rate is not None
        # A snapshot must follow the rows of a group that fails `having` too, since the group may pass it later.
        self._hides = bool(rate and rate.rate.keep == "snapshot" and having and uses_aggregate(having, self._selector))
        self._tags = self._gives_tags or bool(self._selector.order_by and len(pipeline.wanted) > 1)
        # A row can still fail in a table, so its origin's number and row stand before its timestamp.
        self._keeps_origin = pipeline.find(TableWrite) is not None
        # The variable that a chunk's items are added to.
        self.list = "selected" if self.arranges else "output"

    @contextmanager
    def selected(self, code: Code, scope: Scope, origin: Origin) -> Iterator[None]:
        """The block runs for a row in `out` that passes `having`, or that a snapshot hides."""
        self._select(code, scope, origin)
        having = self._selector.having
        test = self._context.expressions.test(having, scope) if having else None
        code.line(*[f"hidden = 0 if {test} else {HIDDEN}"] * self._hides)
        with code.block(f"if {test}") if test and not self._hides else nullcontext():
            yield

    def select_or_none(self, code: Code, scope: Scope, origin: Origin) -> None:
        """Leave the row in `out`, or None if it does not pass `having`."""
        self._select(code, scope, origin)
        if having := self._selector.having:
            with code.block(f"if not {self._context.expressions.test(having, scope)}"):
                code.line("out = None")

    def item(self, kind: str) -> str:
        kind = f"{kind} | hidden" if self._hides else kind
        return f"({kind}, out, {'name' if self._selector.group_by else None})" if self._tags else "out"

    def arranged(self) -> str:
        selector, kept = self._selector, "out"
        arranger = chunks.Arranger(selector.order_by, selector.offset, selector.limit)
        arranged = f"{self._context.module.bind(arranger.tagged if self._tags else arranger.rows, 'arrange')}(selected)"
        if selector.sort_values:
            width = len(selector.values)
            kept = f"out and out[:{width}] + out[{width + len(selector.sort_values)}:]"
        elif self._tags == self._gives_tags:
            return arranged
        kept = f"(kind, {kept}, name)" if self._gives_tags else kept
        return f"[{kept} for {'kind, out, name' if self._tags else 'out'} in {arranged}]"

    def _select(self, code: Code, scope: Scope, origin: Origin) -> None:
        selected = (*self._selector.values, *self._selector.sort_values)
        values = [self._context.expressions.value(value, scope) for value in selected]
        blame = [origin.number, origin.row] if self._keeps_origin else []
        code.line(f"out = ({', '.join([*values, *blame, scope.time])},)")
