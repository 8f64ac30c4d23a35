"""Code that collects a chunk's results. A group that gives only its last has that noted, and computed late."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from headrace.codegen.context import StageContext
from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.codegen.project import Origin, ProjectWriter
from headrace.codegen.row_steps import RowSteps
from headrace.operators import chunks
from headrace.plan.physical import operators as op
from headrace.plan.physical.pipelines import Pipeline
from headrace.rows import RESET


class ResultsWriter:
    def __init__(self, context: StageContext, pipeline: Pipeline, row: RowSteps) -> None:
        project, rate = pipeline.one(op.Project), pipeline.find(op.RateLimit)
        self._module, self._row = context.module, row
        self.projection = ProjectWriter(context, pipeline)
        # A snapshot sees every row, and each RESET.
        self._snapshot = rate is not None and rate.rate.keep == "snapshot"
        self._collapses = project.selector.collapses and not self._snapshot
        self.selects_at_once = not self._collapses or (project.is_running and row.risks.needs_each_result)
        self._project_name: str | None = None

    @contextmanager
    def chunk(self, code: Code, scope: Scope) -> Iterator[None]:
        if self._collapses:
            code.line("last = {}")
        if self.projection.arranges:
            code.line("selected = []")
        self._scope = scope
        yield
        if self._collapses:
            code.line(f"{self._module.helper(chunks.collapse)}(last, {self._project()}, {self.projection.list})")

    def show(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        if not self.selects_at_once:
            self.note(code, kind, scope, origin)
        else:
            self.show_now(code, kind, scope, origin)

    def show_now(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        with self.projection.selected(code, self._row.with_aggregates(scope), origin):
            item = self.projection.item(str(kind))
            code.line(f"last[name] = [{item}]" if self._collapses else f"{self.projection.list}.append({item})")

    def note(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        values = [*self._noted(scope), scope.time, origin.row, origin.number]
        code.line(f"last[name] = ({kind}, key, name, {', '.join(values)})")

    def settle(self, code: Code) -> None:
        """Compute the result that is noted for the group `name`, which is about to change."""
        if not self.selects_at_once:
            with code.block("if name in last"):
                code.line(f"{self._module.helper(chunks.settle)}(last, name, {self._project()})")

    def reset(self, code: Code) -> None:
        """Before the aggregates are cleared."""
        if self._row.aggregates and self._collapses:
            with code.block("if last"):
                code.line(f"{self._module.helper(chunks.settle_all)}(last, {self._project()})")
        if self._snapshot:
            code.line(f"{self.projection.list}.append(({RESET}, None, None))")

    def _noted(self, scope: Scope) -> list[str]:
        aggregates = self._row.aggregates
        return [*(scope.rows or [scope.steps]), *(["group", *aggregates.prepared.values()] if aggregates else [])]

    def _project(self) -> str:
        """The name of the function that gives a group's row from its note."""
        if self._project_name is None:
            self._project_name = self._module.name("project")
            scope = replace(self._scope, rows=("left", "right")[: len(self._scope.rows)], time="time", steps="steps")
            origin = Origin("origin", "number")
            parameters = ", ".join(["kind", "key", "name", *self._noted(scope), "time", "origin", "number"])
            with (
                self._module.function(self._project_name, parameters) as code,
                self._row.guarded(code, origin),
                self.projection.selected(code, self._row.with_aggregates(scope), origin),
            ):
                code.line(f"return {self.projection.item('kind')}")
        return self._project_name
