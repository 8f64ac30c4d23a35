"""Joins a scatter, the queries after it and its gather into one `Fused` operator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final

from headrace.plan import model
from headrace.plan.distribute.traits import is_repeatable
from headrace.plan.expressions import AggregateValue, Column, Constant, Expr, Field, OutputColumn, Type, walk
from headrace.plan.physical import operators as op
from headrace.plan.physical.conditions import rewrite
from headrace.plan.physical.pipelines import Pipeline
from headrace.plan.physical.steps import Fused, Let, NextQuery, Scatter, Step

# Python limits the nesting of blocks, and each filter or scatter opens one.
_MOST_BLOCKS: Final = 14


def can_fuse(pipeline: Pipeline) -> bool:
    """Whether it leaves no trace but its result, so that a row may go through it a second time."""
    if pipeline.wants_expired:
        return False
    return all(map(_can_fuse, pipeline)) and all(
        is_repeatable(expr) for operator in pipeline for expr in operator.expressions if expr
    )


def _can_fuse(operator: op.Operator) -> bool:
    match operator:
        case op.Scan():
            return operator.fields is not None and operator.key is None
        case op.Expand():
            return not operator.call.bound.takes_row
        case op.LocalAggregate():
            return operator.by_column
        case op.Project(selector=selector):
            return not (selector.group_by or operator.arranges)
    return type(operator) in (op.Filter, op.Sink)


def chain_from(head: Pipeline, only_readers: Mapping[str, Pipeline]) -> Iterator[Pipeline]:
    """`only_readers` has the streams whose rows go to one query and nowhere else."""
    pipeline: Pipeline | None = head
    blocks = 0
    while pipeline and can_fuse(pipeline) and (blocks := blocks + len(pipeline.inputs[0])) <= _MOST_BLOCKS:
        yield pipeline
        gathers = pipeline.find(op.Aggregate) is not None
        pipeline = None if gathers else only_readers.get(pipeline.one(op.Sink).action.target or "")


def fuse(chain: Sequence[Pipeline]) -> Fused:
    builder = _Builder(chain[0].one(op.Scan).fields or ())
    inputs = tuple(builder.row)
    for pipeline in chain[:-1]:
        builder.handle(pipeline)
        builder.project(pipeline.one(op.Project).selector)
        builder.steps.append(NextQuery())
    builder.handle(chain[-1])
    selector, names = chain[-1].one(op.Project).selector, tuple(pipeline.name for pipeline in chain)
    if not selector.aggregates:
        builder.project(selector)
        return Fused(names, inputs, tuple(builder.steps), tuple(builder.row))
    aggregates = tuple(
        replace(call, arguments=(*map(builder.let, map(builder.resolved, call.arguments[:1])), *call.arguments[1:]))
        for call in selector.aggregates
    )
    values = tuple(map(builder.of_last_row, selector.values))
    having = selector.having and builder.of_last_row(selector.having)
    return Fused(names, inputs, tuple(builder.steps), values, having, aggregates)


class _Builder:
    def __init__(self, fields: Sequence[Field]) -> None:
        self.steps: list[Step] = []
        self._count = 0
        # The variable that holds each field of the row at hand.
        self.row = [self._variable(field.type) for field in fields]

    def handle(self, pipeline: Pipeline) -> None:
        for operator in pipeline.inputs[0]:
            if isinstance(operator, op.Filter):
                self.steps.append(op.Filter(self.resolved(operator.condition)))
            elif isinstance(operator, op.Expand):
                added = tuple(self._variable(field.type) for field in operator.call.bound.adds)
                arguments = tuple(map(self.resolved, operator.call.arguments))
                self.steps.append(Scatter(added, replace(operator.call, arguments=arguments)))
                self.row += added

    def project(self, selector: model.Selector) -> None:
        selected = [self.let(self.resolved(value)) for value in selector.values]
        if selector.having:
            having = self.resolved(selector.having)
            having = rewrite(having, lambda part: selected[part.index] if isinstance(part, OutputColumn) else None)
            self.steps.append(op.Filter(having))
        self.row = selected

    def resolved(self, expr: Expr) -> Expr:
        """The expression, with each field replaced by the variable that holds it."""
        return rewrite(
            expr, lambda part: replace(part, index=self.row[part.index].index) if isinstance(part, Column) else None
        )

    def let(self, value: Expr) -> Column:
        return value if isinstance(value, Column) else self._copy(value)

    def of_last_row(self, expr: Expr) -> Expr:
        """An expression for after the gather. Its parts that need no aggregate are computed for each row."""

        def kept(part: Expr) -> Expr | None:
            if any(isinstance(inner, AggregateValue | OutputColumn) for inner in walk(part)):
                return None
            if isinstance(part, Constant) or (isinstance(part, Column) and part.index < self._scattered_from):
                return part
            # A copy, since a later row that a filter drops overwrites the variable itself.
            return self._copy(part)

        return rewrite(self.resolved(expr), kept)

    @property
    def _scattered_from(self) -> int:
        """The number of the first variable that may differ among the rows of one scatter."""
        scatters = (step for step in self.steps if isinstance(step, Scatter))
        return next((step.variables[0].index if step.variables else 0 for step in scatters), self._count)

    def _copy(self, value: Expr) -> Column:
        self.steps.append(Let(variable := self._variable(value.type), value))
        return variable

    def _variable(self, type: Type) -> Column:
        self._count += 1
        return Column(0, self._count - 1, type=type)
