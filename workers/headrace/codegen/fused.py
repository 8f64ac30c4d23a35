"""Code for a `Fused` operator: one row through several queries, in local variables."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from headrace.codegen.columns import ColumnsWriter
from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import Scope, row_time
from headrace.codegen.reader import ROWS_IN, ROWS_OUT, NodeWriter
from headrace.codegen.statements import Code
from headrace.functions import json_shapes
from headrace.plan.expressions import Column, Expr, walk
from headrace.plan.physical.json_paths import decoded_documents
from headrace.plan.physical.operators import Filter
from headrace.plan.physical.steps import Fused, JsonMember, Let, NextQuery, Parse, Scatter, ScatterElements, Step
from headrace.rows import WHOLE


class FusedWriter:
    """The first query's own code still takes every chunk of several rows, and each row that raises."""

    def __init__(self, context: StageContext, fused: Fused, queries: Sequence[NodeWriter]) -> None:
        self._context, self._fused, self._queries = context, fused, queries
        self._scope = Scope(time=row_time(len(fused.inputs)), known=_variables(fused))
        # For each query after the first, the variable that counts the rows that enter it.
        self._entered: list[str] = []
        self._counter: str | None = None
        self._columns = ColumnsWriter(context, fused.queries[-1], fused.aggregates)

    def write(self, name: str, stream: str) -> None:
        first, last, fused = self._queries[0], self._queries[-1], self._fused
        gives_one = bool(fused.aggregates) or not fused.scatters
        with self._context.module.function(name, "key, row", "; ".join(query.about for query in self._queries)) as code:
            steps = Code()
            self._write_steps(steps)
            with code.block("try"):
                if (sampler := self._context.host.sampler) and len(self._queries) > 1:
                    sampler.write_diversion(self._context.module, code)
                code.line("out = None" if gives_one else "output = []")
                code.line(*(f"{counter} = 0" for counter in dict.fromkeys(self._entered)))
                self._columns.begin(code)
                code.line(*steps.body)
            with code.block("except Exception as error"):
                code.line("ignore(error)")
                code.hand_over(first.own_entry(stream, Form.ONE), self._plain_row())
                code.line("return")
            first.count(code, ROWS_IN)
            for earlier, later, counter in zip(self._queries, self._queries[1:], self._entered, strict=False):
                earlier.count(code, ROWS_OUT, counter)
                later.count(code, ROWS_IN, counter)
            if last.is_whole:
                code.line(f"key = {WHOLE}")
            with code.block("if out" if gives_one else "if output"):
                last.act(code, *((Form.ONE, "out") if gives_one else (Form.MANY, "output")))

    def _write_steps(self, code: Code) -> None:
        fused = self._fused
        with ExitStack() as blocks:
            for step in fused.steps:
                self._write_step(code, step, blocks)
            if not fused.aggregates:
                code.line(
                    f"output.append({self._row(self._scope)})" if fused.scatters else f"out = {self._row(self._scope)}"
                )
                return
            size = self._count_rows(code)
            self._columns.add(code, self._value)
        scope = replace(self._scope, known={**self._scope.known, **self._columns.results(size)})
        with code.block(f"if {size}"):
            code.line(f"out = {self._row(scope)}")
            if fused.having:
                with code.block(f"if not {self._context.expressions.value(fused.having, scope)}"):
                    code.line("out = None")

    def _write_step(self, code: Code, step: Step, blocks: ExitStack) -> None:
        module, header = self._context.module, None
        match step:
            case Filter():
                header = f"if {self._context.expressions.test(step.condition, self._scope)}"
            case Scatter():
                arguments = ", ".join(map(self._value, step.call.arguments))
                variables = "".join(f"{self._value(variable)}, " for variable in step.variables)
                header = f"for ({variables}) in {module.bind(step.call.bound.expand, 'expand')}({arguments})"
            case ScatterElements():
                header = f"for document{step.document} in {self._value(step.array)}"
            case Let():
                code.line(f"{self._value(step.variable)} = {self._value(step.value)}")
            case Parse():
                document, shaped = (
                    f"document{step.variable.index}",
                    module.bind(json_shapes.python_type(step.shape), "Shape"),
                )
                code.line(f"{document} = {self._value(step.variable)}")
                with code.block(f"if type({document}) is not {shaped}"):
                    code.line(f"{document} = {module.bind(json_shapes.parser(step.shape), 'parse')}({document})")
            case NextQuery():
                self._count_rows(code)
        if header:
            blocks.enter_context(code.block(header))
            self._counter = None

    def _count_rows(self, code: Code) -> str:
        """The variable that counts the rows that get here."""
        if self._counter is None:
            self._counter = f"passed{len(self._entered)}"
            code.line(f"{self._counter} += 1")
        self._entered.append(self._counter)
        return self._counter

    def _value(self, expr: Expr) -> str:
        return self._context.expressions.value(expr, self._scope)

    def _row(self, scope: Scope) -> str:
        values = [self._context.expressions.value(value, scope) for value in self._fused.values]
        return f"({', '.join([*values, scope.time])},)"

    def _plain_row(self) -> str:
        if not decoded_documents(self._fused):
            return "row"
        return f"tuple(map({self._context.module.helper(json_shapes.unshaped)}, row))"


def _variables(fused: Fused) -> dict[Expr, str]:
    """The text for each variable that is not a field of `row`, and for each member of a document."""
    made = [step.variable for step in fused.steps if isinstance(step, Let)]
    made += [variable for step in fused.steps if isinstance(step, Scatter) for variable in step.variables]
    parts: list[Expr] = [*made, *(part for expr in fused.expressions if expr for part in walk(expr))]
    known: dict[Expr, str] = {}
    for part in parts:
        if isinstance(part, JsonMember):
            known[part] = f"document{part.document}" + "".join(f".m{place}" for place in part.places)
        elif isinstance(part, Column) and part.index >= len(fused.inputs):
            known[part] = f"field{part.index}"
    return known
