"""Binds comparisons: of values, of rows, and with the items of a list, an array or a subquery."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.check.hints import a
from headrace.plan.expressions import Call, Constant, Expr, Type
from headrace.plan.views import terms
from headrace.plan.views.sql import intervals, subqueries, typing
from headrace.plan.views.sql.parsing import only_with, parts_of_row, unsupported
from headrace.plan.views.sql.scope import Block

_TESTS: Final = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPPOSITES: Final = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
# From this many constants on, a look-up in a set is quicker than comparing with each.
_LONG_LIST: Final = 4
_LONGEST_SCANNED_LIST: Final = 8


def comparison(block: Block, sign: str, left: Any, right: Any) -> Expr:
    # Before an array, SQLGlot takes `ALL` and `SOME` for functions.
    word = right.name.lower() if isinstance(right, exp.Anonymous) and len(right.expressions) == 1 else ""
    if isinstance(right, exp.Any) or word == "some":
        return _any(block, sign, left, right)
    if isinstance(right, exp.All) or word == "all":
        return terms.negation(_any(block, _OPPOSITES[sign], left, right))
    if isinstance(left, exp.Tuple) and isinstance(right, exp.Tuple):
        return _of_rows(partial(comparison, block), sign, left.expressions, right.expressions)
    if isinstance(left, exp.Tuple) and isinstance(right, exp.Subquery):
        if id(right) not in block.known:
            values = list(map(block.raw_value, left.expressions))
            others = subqueries.row(block, right, len(values))
            block.known[id(right)] = _of_rows(partial(intervals.comparison, block), sign, values, others)
        return block.known[id(right)]
    return intervals.comparison(block, sign, block.raw_value(left), block.raw_value(right))


def same(block: Block, left: Any, right: Any) -> Expr:
    """`IS NOT DISTINCT FROM`."""
    if len(ones := parts_of_row(left)) != len(others := parts_of_row(right)):
        raise ProgramError("these rows have different numbers of columns", "give both as many")
    pairs = (list(map(block.raw_value, pair)) for pair in zip(ones, others, strict=True))
    return terms.all_of(terms.same(*typing.unified(pair, "the two sides")) for pair in pairs)


def between(block: Block, node: Any) -> Expr:
    only_with(node, ("this", "low", "high", "symmetric"))
    value, low, high = (block.raw_value(node.args[part]) for part in ("this", "low", "high"))
    return terms.any_of(
        terms.all_of([intervals.comparison(block, ">=", value, one), intervals.comparison(block, "<=", value, other)])
        for one, other in [(low, high), (high, low)][: 1 + bool(node.args.get("symmetric"))]
    )


def membership(block: Block, node: Any) -> Expr:
    if node.args.get("field"):
        raise unsupported("`IN` with no parentheses", "for an array, write `x = ANY (items)`")
    only_with(node, ("this", "expressions", "query"))
    rows = next((one for one in node.expressions if isinstance(one, exp.Values)), None)
    if query := node.args.get("query") or rows:
        return subqueries.any_row(block, "==", node.this, query, node)
    if isinstance(node.this, exp.Tuple):
        return terms.any_of(comparison(block, "==", node.this, item) for item in node.expressions)
    value = block.raw_value(node.this)
    tests = [typing.comparison("==", value, block.raw_value(item)) for item in node.expressions]
    pairs = [terms.equated(test) for test in tests]
    items = [pair[1].value for pair in pairs if pair and pair[0] == value and isinstance(pair[1], Constant)]
    if len(items) < max(len(tests), _LONG_LIST) or value.type is Type.FLOAT or not terms.is_scalar(value.type):
        return terms.any_of(tests)
    wanted, listed = frozenset(items), Constant(tuple(items), type=Type.array(value.type))
    inline = "{0} in {1}" if len(items) <= _LONGEST_SCANNED_LIST else ""
    return Call(
        "in", (value, listed), lambda one, _: None if one is None else one in wanted, inline=inline, type=Type.BOOL
    )


def _of_rows(compare: Callable[[str, Any, Any], Expr], sign: str, left: list[Any], right: list[Any]) -> Expr:
    if len(left) != len(right) or not left:
        raise ProgramError("these rows have different numbers of columns", "give both as many")
    if sign in ("==", "!="):
        equal = terms.all_of(compare("==", *pair) for pair in zip(left, right, strict=True))
        return equal if sign == "==" else terms.negation(equal)
    # The first pair that differs decides.
    result = compare(sign, left[-1], right[-1])
    for one, other in zip(left[-2::-1], right[-2::-1], strict=True):
        tie = terms.all_of([compare("==", one, other), result])
        result = terms.any_of([compare(sign[0], one, other), tie])
    return result


def _any(block: Block, sign: str, left: Any, node: Any) -> Expr:
    """`left sign ANY (...)`: true if some item compares so, and else null if for some item that is unknown."""
    operand = node.expressions[0] if isinstance(node, exp.Anonymous) else node.this
    if isinstance(given := operand.unnest(), exp.Query | exp.Values):
        return subqueries.any_row(block, sign, left, operand, node)
    if isinstance(given, exp.Array) and not given.find(exp.Query):
        return terms.any_of(comparison(block, sign, left, item) for item in given.expressions)
    if (items := block.raw_value(given)).type.kind != "array":
        raise ProgramError(f"`ANY` and `ALL` need an array or a subquery, not {a(items.type)}", "write `ARRAY[1, 2]`")
    item = typing.sortable(terms.null(items.type.element), "`ANY` or `ALL`")
    value, _ = typing.unified(
        [block.raw_value(left), Call("item", (), list, type=item.type)], "the value and the items"
    )
    if value.type.scale != item.type.scale:
        raise ProgramError("the value and the items must have as many decimal places", "`CAST` the value")
    test = _TESTS[sign]

    def some(one: Any, others: list[Any] | None) -> bool | None:
        if not others:
            return None if others is None else False
        found = one is not None and any(other is not None and test(one, other) for other in others)
        return found or (None if one is None or None in others else False)

    return Call(f"{sign} any", (value, items), some, type=Type.BOOL)
