"""Binds a subquery in an expression, by joining it to the enclosing query's rows."""

from typing import Any

from sqlglot import exp

from headrace.errors import ProgramError, RowError
from headrace.plan.expressions import Call, Column, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import JoinKind, Measure
from headrace.plan.views.decorrelation import Decorrelation
from headrace.plan.views.lineage import is_untyped_null
from headrace.plan.views.sql import typing
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block, Result
from headrace.plan.views.uniqueness import equalities, is_unique_on


def joined(block: Block, kind: JoinKind, inner: rel.Relation, condition: Expr = terms.TRUE) -> rel.Join:
    outer = block.relation
    if block.guards:
        # A subquery may be run for each value that it reads, so leave out the rows that never come to it.
        outer = rel.filtered(outer, _reached(block))
    relation, ties = Decorrelation(outer, block.variables).apart(inner)
    ties = _guarded(block, [*ties, *terms.parts_of(condition)])
    mark = block.variables.new(Type.BOOL) if kind == "mark" else None
    return rel.Join(kind, block.relation, relation, terms.all_of(ties), mark)


def _reached(block: Block) -> Expr:
    """Whether a row comes to the subquery. Each guard is tested only where those before it hold."""
    reached: Expr = terms.TRUE
    for guard in reversed(block.guards):
        if terms.used(guard := terms.substituted(guard, block.group_keys)) <= block.relation.columns:
            reached = terms.choose(guard, reached, terms.FALSE)
    return reached


def _guarded(block: Block, ties: list[Expr]) -> list[Expr]:
    """A join computes its keys for every row, even for one that `CASE`, `AND` or `OR` keeps from the subquery."""
    outer = block.relation.columns

    def can_fail(tie: Expr) -> bool:
        return any(terms.can_fail(side) and terms.used(side) & outer for side in terms.equated(tie) or [tie])

    if not any(map(can_fail, ties)) or (test := _reached(block)) == terms.TRUE:
        return ties
    reached = block.column_for(test)

    def guard(value: Expr) -> Expr:
        # A bound in time must stay in sight, since it is what lets the join forget.
        if terms.time_source(value):
            return value
        if (columns := terms.used(value)) and columns <= outer:
            return terms.choose(reached, value, terms.null(value.type))
        return terms.with_children(value, guard)

    return [guard(tie) if can_fail(tie) else tie for tie in ties]


def _bound(block: Block, node: Any, width: int | None = None) -> Result:
    result = block.binding.bind_query(block.binding, node, block)
    block.check_grouped(result.relation.free, node)
    if width not in (None, len(result.columns)):
        wanted = "one column" if width == 1 else f"{width} columns"
        raise ProgramError(f"this subquery gives {len(result.columns)} columns", f"select {wanted}")
    return result


def _marked(block: Block, inner: rel.Relation, condition: Expr = terms.TRUE) -> Column:
    block.relation = join = joined(block, "mark", inner, condition)
    assert join.mark
    return join.mark


def exists(block: Block, query: Any, node: Any) -> Expr:
    return block.known.setdefault(id(node), _marked(block, _bound(block, query).relation))


def scalar(block: Block, node: Any) -> Expr:
    result = _bound(block, node, 1)
    if is_untyped_null(result.relation, result.columns[0]) and is_unique_on(result.relation, ()):
        return terms.null(Type.OBJECT)
    return block.known.setdefault(id(node), _one_value(block, result.relation, result.columns[0]))


def row(block: Block, node: Any, width: int) -> list[Expr]:
    """The columns of a subquery's one row."""
    # Only one join may read a relation's columns, so it is bound again for each.
    results = (_bound(block, node, width) for _ in range(width))
    return [_one_value(block, result.relation, result.columns[at]) for at, result in enumerate(results)]


def _one_value(block: Block, inner: rel.Relation, column: Column) -> Expr:
    below = inner
    expression: Expr = column
    while isinstance(below, rel.Map):
        expression = terms.substituted(expression, dict(below.values))
        below = below.input
    if isinstance(below, rel.Aggregate) and not below.keys and (total := _total(block, below, expression)):
        return total
    join = joined(block, "left", inner)
    if is_unique_on(join.right, (own for _, own in equalities(join))):
        block.relation = join
        return column
    count, first = rel.count_of_rows(block.variables), block.variables.new(column.type)
    aggregate = rel.Aggregate(inner, (), measures=(count, (first, Measure("first", (column,), column.type))))
    checked: Expr = Call("only row", (count[0], first), _only_row, type=column.type)
    if block.guards or inner.free:
        # No filter sees through a choice, so none moves the check below the join, to rows that nothing asks for.
        checked = terms.choose(terms.compare(">", count[0], terms.whole(1)), checked, first)
    if total := _total(block, aggregate, checked):
        return total
    # The check is made for each enclosing row, so that it is those which fail.
    block.relation = joined(block, "left", aggregate)
    return checked


def _computed(block: Block, relation: rel.Relation, value: Expr) -> tuple[rel.Relation, Column]:
    relation, (column,) = rel.with_columns(relation, [value], block.variables)
    return relation, column


def _total(block: Block, aggregate: rel.Aggregate, value: Expr) -> Expr | None:
    """An aggregate for each enclosing row, as a join to the groups. A row with no group has the value of no rows."""
    if aggregate.free.isdisjoint(block.relation.columns):
        return None
    if not (lifted := Decorrelation(block.relation, block.variables).lifted_into_keys(aggregate)):
        return None
    groups, ties = lifted
    counts = {column for column, measure in aggregate.measures if measure.function == "count"}
    is_own = terms.used(value) <= aggregate.columns and not (isinstance(value, Call) and value.function is _only_row)
    of_no_rows = terms.substituted(value, dict.fromkeys(counts, terms.whole(0)))
    if is_own and terms.is_null_without(of_no_rows, aggregate.columns):
        groups, value = _computed(block, groups, value)
        counts.clear()
    condition = terms.all_of(_guarded(block, ties))
    block.relation = rel.Join("left", block.relation, groups, condition)
    return terms.substituted(value, {column: terms.first_present(column, terms.whole(0)) for column in counts})


def _only_row(count: int | None, value: Any) -> Any:
    if count and count > 1:
        raise RowError("a subquery that stands for a value gave several rows", "aggregate them, or add `LIMIT 1`")
    return value


def any_row(block: Block, sign: str, left: Any, query: Any, node: Any) -> Expr:
    """`left sign ANY (query)`: true if some row compares so, and else null if for some row that is unknown."""
    return block.known.get(id(node)) or block.known.setdefault(id(node), _any_row(block, sign, left, query, node))


def _any_row(block: Block, sign: str, left: Any, query: Any, node: Any) -> Expr:
    values = [block.value(part) for part in (left.expressions if isinstance(left, exp.Tuple) else [left])]
    if len(values) > 1 and sign != "==":
        raise unsupported("this comparison of rows", "write it with `EXISTS`")
    result = _bound(block, query, len(values))
    if sign != "==":
        found = _beyond_extremes(block, sign, values[0], result)
    else:
        found = _marked(block, result.relation, _all_equal(values, result))
    if is_filter(node):
        return found
    again = _bound(block, query, len(values))
    if len(values) > 1:
        differs = terms.choose(terms.negation(_all_equal(values, again)), terms.TRUE, terms.FALSE)
        unknown: Expr = _marked(block, again.relation, terms.negation(differs))
    else:
        # 1 if the subquery has a null, 0 if it has only other rows, and null if it has none.
        is_null = terms.choose(terms.is_absent(again.columns[0]), terms.whole(1), terms.whole(0))
        nulls = _extreme(block, "max", *_computed(block, again.relation, is_null))
        has_null = terms.compare("==", nulls, terms.whole(1))
        unknown = terms.any_of([has_null, terms.all_of([terms.is_absent(values[0]), terms.is_present(nulls)])])
    return terms.choose(found, terms.TRUE, terms.choose(unknown, terms.null(Type.BOOL), terms.FALSE))


def _all_equal(values: list[Expr], result: Result) -> Expr:
    return terms.all_of(typing.comparison("==", *pair) for pair in zip(values, result.columns, strict=True))


def _beyond_extremes(block: Block, sign: str, value: Expr, result: Result) -> Expr:
    column = result.columns[0]
    typing.sortable(column, "`ANY` or `ALL`")
    if sign != "!=":
        return typing.comparison(sign, value, _extreme(block, "min" if ">" in sign else "max", result.relation, column))
    ends = (_extreme(block, function, result.relation, column) for function in ("min", "max"))
    return terms.any_of(typing.comparison(sign, value, end) for end in ends)


def _extreme(block: Block, function: str, relation: rel.Relation, column: Column) -> Expr:
    extreme = block.variables.new(column.type)
    aggregate = rel.Aggregate(relation, (), measures=((extreme, Measure(function, (column,), column.type)),))
    return _one_value(block, aggregate, extreme)


def is_filter(node: Any) -> bool:
    """Whether null is as good as false here."""
    if isinstance(node, exp.All):
        return False
    node = node.parent if isinstance(node, exp.Any) else node
    while isinstance(node.parent, exp.And | exp.Or | exp.Paren):
        node = node.parent
    return isinstance(node.parent, exp.Where | exp.Having | exp.Qualify)
