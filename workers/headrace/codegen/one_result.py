"""Code for a join whose row gives one result at most, which is passed on with no chunk around it."""

from contextlib import nullcontext
from dataclasses import replace

from headrace.codegen.columns import ColumnsWriter
from headrace.codegen.context import Form
from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.codegen.project import Origin
from headrace.codegen.query import QueryWriter


class OneResultWriter:
    """For the `row` of one side. `scope` has it beside a `match`."""

    def __init__(self, query: QueryWriter, scope: Scope, origin: Origin) -> None:
        self._query, self._scope, self._origin = query, scope, origin
        self._selector, self._select = query.selector, query.query.selector

    def of_pair(self, code: Code) -> None:
        """The only one of `matches`, in a query with no aggregates."""
        row = self._selector.row
        code.line("match = matches[0]", *["out = None"] * bool(self._select.where))
        with row.guarded(code, self._origin, "out = None"), row.where(code, self._scope):
            self._selector.projection.select_or_none(code, self._scope, self._origin)
        self._send(code, may_be_none=row.can_fail or bool(self._select.where))

    def of_totals(self, code: Code) -> None:
        """The aggregates of all `matches`. If that raises, they are added one by one, which finds what fails."""
        selector, scope, context = self._selector, self._scope, self._query.context
        columns = ColumnsWriter(context, self._query.name, self._select.aggregates)
        with code.block("try"):
            columns.begin(code)
            # This leaves the last in `match`, for the fields that are selected beside the aggregates.
            with code.block("for match in matches"):
                columns.add(code, lambda argument: context.expressions.value(argument, scope))
            code.line("size = len(matches)")
            selector.projection.select_or_none(code, replace(scope, known=columns.results("size")), self._origin)
        with code.block("except Exception as failure"):
            code.line("ignore(failure)")
            with selector.output(code), selector.chunk(code, scope), code.block("for match in matches"):
                selector.enter(code, scope, self._origin)
        with code.block("else"):
            self._send(code)

    def _send(self, code: Code, may_be_none: bool = False) -> None:
        with code.block("if out is not None") if may_be_none or self._select.having else nullcontext():
            self._selector.send(code, Form.ONE, "out")
