"""Binds an expression of a view."""

from collections.abc import Iterable
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.plan.check import operators
from headrace.plan.expressions import Constant, Expr, Type
from headrace.plan.views import terms
from headrace.plan.views.sql import calls, comparisons, documents, intervals, subqueries, typing
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block, matching

_OPERATORS: Final = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.IntDiv: "/", exp.Mod: "%"}
SIGNS: Final = {exp.EQ: "==", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}


def bind_value(block: Block, node: Any) -> Expr:
    if known := block.known.get(id(node)):
        return known
    try:
        return _value(block, node)
    except ProgramError as error:
        error.span = error.span or block.binding.text.span(node)
        raise


def _value(block: Block, node: Any) -> Expr:
    bind = block.raw_value
    match node:
        case exp.Paren() | exp.Alias():
            return bind(node.this)
        case exp.Column() if not isinstance(node.this, exp.Star):
            return _column(block, node)
        case exp.Literal():
            return Constant(node.name, type=Type.STRING) if node.is_string else typing.number(node.name)
        case exp.ByteString() | exp.RawString():
            return Constant(node.name, type=Type.STRING)
        case exp.Boolean():
            return Constant(bool(node.this), type=Type.BOOL)
        case exp.Null():
            return terms.null(Type.OBJECT)
        case exp.And() | exp.Or():
            return _logical(block, node)
        case exp.Not():
            return terms.negation(_condition(block, node.this, "`NOT`"))
        case exp.Interval():
            return intervals.written(block, node)
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.IntDiv() | exp.Mod():
            return intervals.arithmetic(block, _OPERATORS[type(node)], bind(node.this), bind(node.expression))
        case exp.Neg():
            return _negative(block, bind(node.this))
        case exp.EQ() | exp.NEQ() | exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
            return comparisons.comparison(block, SIGNS[type(node)], node.this, node.expression)
        case exp.NullSafeEQ() | exp.NullSafeNEQ():
            equal = comparisons.same(block, node.this, node.expression)
            return equal if isinstance(node, exp.NullSafeEQ) else terms.negation(equal)
        case exp.Is():
            return _negated_if(node, _is(block, node))
        case exp.Between():
            return comparisons.between(block, node)
        case exp.In():
            return comparisons.membership(block, node)
        case exp.Exists():
            return subqueries.exists(block, node.this, node)
        case exp.Subquery() | exp.Select():
            return subqueries.scalar(block, node)
        case exp.Case():
            return _case(block, node)
        case exp.If():
            test, otherwise = _condition(block, node.this, "`if`"), node.args.get("false")
            results = [block.value_where([test], node.args["true"])]
            results.append(block.value_where([_is_untrue(test)], otherwise) if otherwise else terms.null(Type.OBJECT))
            results = typing.unified(documents.json_text(block).alike(results), "the branches")
            return terms.choose(test, *results)
        case exp.Dot() if isinstance(node.expression, exp.Identifier):
            return _member(bind(node.this), node.expression.name)
        case exp.Bracket() if len(node.expressions) == 1 and not isinstance(node.expressions[0], exp.Slice):
            return operators.subscript(bind(node.this), bind(node.expressions[0]))
    return _negated_if(node, calls.bind_call(block, node))


def _negated_if(node: Any, value: Expr) -> Expr:
    like = node.this if isinstance(node, exp.Escape) else node
    return terms.negation(value) if node.args.get("negate") or like.args.get("negate") else value


def _condition(block: Block, node: Any, place: str, guards: Iterable[Expr] = ()) -> Expr:
    with block.binding.at(node):
        return typing.as_condition(block.value_where(guards, node), place)


def _logical(block: Block, node: Any) -> Expr:
    """A subquery counts only for the rows that the parts before it leave undecided."""
    is_and, place = isinstance(node, exp.And), f"`{node.key.upper()}`"
    needs_truth = is_and and subqueries.is_filter(node)
    parts: list[Expr] = []
    for part in node.flatten(unnest=False):
        before = parts if part.find(exp.Query, exp.Values) else []
        guards = (one if needs_truth else _is_untrue(terms.negation(one) if is_and else one) for one in before)
        parts.append(_condition(block, part, place, guards))
    return terms.all_of(parts) if is_and else terms.any_of(parts)


def _negative(block: Block, value: Expr) -> Expr:
    if value.type.kind == "interval":
        return intervals.arithmetic(block, "*", value, terms.whole(-1))
    result = operators.negative(value)
    return Constant(-value.value, type=value.type) if isinstance(value, Constant) and value.value else result


def _column(block: Block, node: Any) -> Expr:
    first, *rest = [part.name for part in node.parts]
    scope: Block | None = block
    while scope:
        if rest and (named := scope.find(first, rest[0])):
            value, members = named.value, rest[1:]
        elif (named := scope.find(None, first)) and not (rest and terms.is_scalar(named.value.type)):
            value, members = named.value, rest
        elif scope is block and not rest and (aliased := matching(first, block.aliases)):
            return _aliased(block, aliased)
        else:
            scope = scope.outer
            continue
        # After grouping, a name that is both a column and an alias can only mean the alias.
        if not rest and value in block.ungrouped and value not in block.group_keys:
            aliased = matching(first, block.aliases)
            if aliased and not node.find_ancestor(exp.Alias) and not terms.used(*block.group_keys) & {value}:
                return _aliased(block, aliased)
        for name in members:
            value = _member(value, name)
        # An enclosing query's key need not be the column that it was made from.
        return value if scope is block else terms.substituted(value, scope.group_keys)
    raise block.unknown(first, rest[0]) if rest else block.unknown(None, first)


def _aliased(block: Block, node: Any) -> Expr:
    aliases, block.aliases = block.aliases, {name: other for name, other in block.aliases.items() if other is not node}
    # Its subqueries are bound once for all its uses, so the guards of one use must not hold for them.
    guards, block.guards = block.guards, ()
    try:
        return block.raw_value(node)
    finally:
        block.aliases, block.guards = aliases, guards


def _member(value: Expr, name: str) -> Expr:
    return operators.member(value, matching(name, {member: member for member, _ in value.type.members}) or name)


def _is(block: Block, node: Any) -> Expr:
    if isinstance(node.expression, exp.Null):
        return terms.is_absent(block.raw_value(node.this))
    if not isinstance(node.expression, exp.Boolean):
        raise unsupported("this form of `IS`", "write `IS NULL`, `IS TRUE` or `IS DISTINCT FROM`")
    condition = _condition(block, node.this, "`IS`")
    return terms.choose(condition if node.expression.this else terms.negation(condition), terms.TRUE, terms.FALSE)


def _is_untrue(test: Expr) -> Expr:
    return terms.choose(test, terms.FALSE, terms.TRUE)


def _case(block: Block, node: Any) -> Expr:
    subject, branches, default = node.this and block.raw_value(node.this), node.args["ifs"], node.args.get("default")
    tests, given = [], []
    passed: list[Expr] = []
    for when in branches:
        if subject:
            tests.append(typing.comparison("==", subject, block.value_where(passed, when.this)))
        else:
            tests.append(_condition(block, when.this, "`WHEN`", passed))
        given.append(block.value_where([*passed, tests[-1]], when.args["true"]))
        passed.append(_is_untrue(tests[-1]))
    given.append(block.value_where(passed, default) if default else terms.null(Type.OBJECT))
    *results, value = typing.unified(documents.json_text(block).alike(given), "the branches of `CASE`")
    for test, result in zip(reversed(tests), reversed(results), strict=True):
        value = terms.choose(test, result, value)
    return value
