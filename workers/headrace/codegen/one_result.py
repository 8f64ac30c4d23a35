"""Code for a join whose row gives one result at most, which is passed on with no chunk around it."""

from contextlib import nullcontext
from dataclasses import replace

from headrace.codegen.columns import ColumnsWriter
from headrace.codegen.context import Form
from headrace.codegen.expressions import row_time
from headrace.codegen.module import Code
from headrace.codegen.pairs import pair_scope
from headrace.codegen.project import Origin
from headrace.codegen.query import QueryWriter
from headrace.operators.tables.memo import Memo
from headrace.plan.expressions import AggregateValue, Expr
from headrace.plan.physical.operators import Lookup


class OneResultWriter:
    def __init__(self, query: QueryWriter, side: int, padding: str | None) -> None:
        """For the `row` of that side. `padding` is the text for the match that an outer join makes up."""
        self._query, self._padding = query, padding
        self._scope = pair_scope(side, "row", time=row_time(len(query.inputs[side].fields)))
        self._origin = Origin("row", str(side))
        self._selector, self._select = query.selector, query.query.selector
        self._memo: Memo | None = None
        searched = query.pipeline.inputs[1 - side][0]
        if isinstance(searched, Lookup) and searched.remembers_totals:
            self._memo, self._key = query.shared.tables.memo(searched.name), query.context.shared_key(searched.name)

    def if_remembered(self, code: Code) -> None:
        """Give the result and leave the function, if the totals are known. A result that raises goes the long way."""
        if self._memo is None:
            return
        with code.block(f"if totals := {self._query.context.module.bind(self._memo.by_key, 'memo')}.get({self._key})"):
            with code.block("try"):
                self._select_totals(code)
            with code.block("except Exception as failure"):
                code.line("ignore(failure)")
            with code.block("else"):
                self._send(code)
                code.line("return")

    def of_pair(self, code: Code) -> None:
        """The `match`, in a query with no aggregates."""
        row = self._selector.row
        code.line(*["out = None"] * bool(self._select.where))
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
                columns.add(code, self._value)
            code.line("size = len(matches)")
            totals = columns.results("size")
            if self._memo:
                kept = [*totals.values(), "size", *columns.counters]
                code.line(f"totals = ({', '.join(kept)})")
                if columns.can_subtract:
                    self._write_revise(self._memo, columns, kept)
                with code.block(f"if match is not {self._padding}") if self._padding else nullcontext():
                    code.line(f"{context.module.bind(self._memo.keep, 'remember')}({self._key}, totals)")
                self._select_totals(code)
            else:
                selector.projection.select_or_none(code, replace(scope, known=totals), self._origin)
        with code.block("except Exception as failure"):
            code.line("ignore(failure)")
            with selector.output(code), selector.chunk(code, scope), code.block("for match in matches"):
                selector.enter(code, scope, self._origin)
        with code.block("else"):
            self._send(code)

    def _write_revise(self, memo: Memo, columns: ColumnsWriter, kept: list[str]) -> None:
        """Writes `Memo.revise`, so that a change of one row does not cost a pass over the others."""
        module, count = self._query.context.module, len(self._select.aggregates)
        name = module.name("revise")
        with module.function(name, "totals, old, new") as code:
            code.line(f"{', '.join(kept[count:])}, = totals[{count}:]")
            for row, sign in ("old", "-"), ("new", "+"):
                with code.block(f"if match := {row}"):
                    code.line(f"size {sign}= 1")
                    columns.add(code, self._value, sign)
            code.line(f"return ({', '.join(kept)}) if size else None")
        module.link()
        memo.revise = module.namespace[name]

    def _value(self, argument: Expr) -> str:
        return self._query.context.expressions.value(argument, self._scope)

    def _select_totals(self, code: Code) -> None:
        calls = enumerate(self._select.aggregates)
        known: dict[Expr, str] = {AggregateValue(at, type=call.bound.returns): f"totals[{at}]" for at, call in calls}
        self._selector.projection.select_or_none(code, replace(self._scope, known=known), self._origin)

    def _send(self, code: Code, may_be_none: bool = False) -> None:
        with code.block("if out is not None") if may_be_none or self._select.having else nullcontext():
            self._selector.send(code, Form.ONE, "out")
