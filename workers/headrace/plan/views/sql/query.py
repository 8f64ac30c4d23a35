"""Binds a whole query: its `WITH`, and the set operations between its selects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.expressions import Call, Column, Constant, Expr, Type, children
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.sql import select, sources, typing
from headrace.plan.views.sql.parsing import only_with, unsupported
from headrace.plan.views.sql.scope import Binding, Block, Result


def bind_query(binding: Binding, node: Any, outer: Block | None) -> Result:
    with binding.at(node):
        binding = _with_ctes(binding, node.args.get("with_"), outer)
        block = Block(binding, outer)
        if isinstance(node, exp.Select):
            return select.bind_select(block, node)
        if isinstance(node, exp.Subquery | exp.Paren):
            only_with(node, (*select.MODIFIERS, "this", "alias", "joins"))
            result = bind_query(binding, node.this, outer)
        elif isinstance(node, exp.SetOperation):
            only_with(node, (*select.MODIFIERS, "this", "expression", "distinct"))
            result = _set_operation(block, node)
        elif isinstance(node, exp.Values):
            only_with(node, (*select.MODIFIERS, "expressions", "alias", "joins"))
            result = _values(block, node.expressions)
        else:
            raise unsupported(f"`{node.key.upper()}`", "write a `SELECT`")
        if node.args.get("order"):
            block.relation, block.names = sources.of_result(result)
            names, columns = result.names, result.columns
            order = select.order_of(
                block, node, columns, lambda k: select.selected(k, names, columns) or block.value(k)
            )
            result = replace(result, relation=block.relation, order=order)
        return select.limited(block, node, result)


def _with_ctes(binding: Binding, clause: Any, outer: Block | None) -> Binding:
    """Each use binds the query anew. The operators that come out equal are shared."""
    for cte in clause.expressions if clause else ():
        if clause.args.get("recursive") and any(t.name.lower() == cte.alias.lower() for t in cte.find_all(exp.Table)):
            with binding.at(cte):
                raise unsupported("recursion (`WITH RECURSIVE`)", "join the table to itself once for each level")
        bind: Callable[[], Result] = partial(_bind_cte, binding, cte, outer)
        others = {name: other for name, other in binding.ctes.items() if name.lower() != cte.alias.lower()}
        binding = replace(binding, ctes={**others, cte.alias: bind})
    return binding


def _bind_cte(binding: Binding, cte: Any, outer: Block | None) -> Result:
    result = bind_query(binding, cte.this, outer)
    return replace(result, names=tuple(named.name for named in sources.aliased(sources.of_result(result), cte)[1]))


def _values(block: Block, rows: list[Any]) -> Result:
    branches: list[tuple[rel.Relation, list[Expr]]] = []
    for row in rows:
        block.relation = rel.OneRow()
        values = [block.value(part) for part in (row.expressions if isinstance(row, exp.Tuple) else [row])]
        branches.append((block.relation, values))
    union = _union(block, branches, "the rows of `VALUES`")
    return Result(union, tuple(f"col{at}" for at in range(len(union.outputs))), union.outputs)


def _union(block: Block, branches: list[tuple[rel.Relation, list[Expr]]], what: str) -> rel.Union:
    if len({len(values) for _, values in branches}) > 1:
        raise ProgramError(f"{what} have different numbers of columns", "select as many in each")
    by_column = zip(*(values for _, values in branches), strict=True)
    unified = [typing.unified(list(values), f"column {at} of {what}") for at, values in enumerate(by_column, 1)]
    rows = zip(branches, zip(*unified, strict=True), strict=True)
    parts = [rel.with_columns(relation, values, block.variables) for (relation, _), values in rows]
    outputs = tuple(block.variables.new(values[0].type) for values in unified)
    return rel.Union(tuple(relation for relation, _ in parts), tuple(tuple(own) for _, own in parts), outputs)


def _literals(result: Result) -> list[Expr]:
    """Its columns, but a literal as itself, so that it can take the other side's type."""
    computed: dict[Any, Expr] = dict(result.relation.values) if isinstance(result.relation, rel.Map) else {}
    return [value if _is_literal(value := computed.get(own, own)) else own for own in sources.values_of(result)]


def _is_literal(value: Expr) -> bool:
    is_array = isinstance(value, Call) and value.name == "list_value"
    return isinstance(value, Constant) or (is_array and all(map(_is_literal, children(value))))


def _by_precedence(node: Any) -> Any:
    """`INTERSECT` binds more tightly than the others, but SQLGlot reads from left to right."""
    if not isinstance(node, exp.Intersect) or not isinstance(node.this, exp.SetOperation):
        return node
    if isinstance(first := _by_precedence(node.this), exp.Intersect):
        return node
    inner = exp.Intersect(this=first.expression, expression=node.expression, distinct=node.args.get("distinct"))
    return type(first)(**{**first.args, "expression": inner})


def _set_operation(block: Block, node: Any) -> Result:
    node = _by_precedence(node)
    left, right = (bind_query(block.binding, side, block.outer) for side in (node.this, node.expression))
    is_all, what = not node.args.get("distinct"), f"the sides of `{node.key.upper()}`"
    if isinstance(node, exp.Union):
        union = _union(block, [(side.relation, _literals(side)) for side in (left, right)], what)
        return Result(union if is_all else rel.Aggregate(union, union.outputs), left.names, union.outputs)
    sides = zip((left, right), ([terms.TRUE, terms.FALSE], [terms.FALSE, terms.TRUE]), strict=True)
    union = _union(block, [(side.relation, [*_literals(side), *flags]) for side, flags in sides], what)
    columns, counts = union.outputs[:-2], tuple(rel.count_of_rows(block.variables, f) for f in union.outputs[-2:])
    name = f"{node.key} all" if is_all else node.key
    copies: Column = block.variables.new(Type.LONG)
    value = Call(name, tuple(column for column, _ in counts), _COPIES[name], type=Type.LONG)
    relation: rel.Relation = rel.Map(rel.Aggregate(union, columns, measures=counts), ((copies, value),))
    relation = rel.Filter(relation, terms.compare(">", copies, terms.whole(0)))
    return Result(rel.Repeat(relation, copies) if is_all else relation, left.names, columns)


_COPIES: dict[str, Callable[[int, int], int]] = {
    "except": lambda left, right: int(not right),
    "except all": lambda left, right: left - right,
    "intersect": lambda left, right: min(left, right, 1),
    "intersect all": min,
}
