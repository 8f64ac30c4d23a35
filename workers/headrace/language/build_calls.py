"""Builds SQL's special forms, such as `CAST` and `EXTRACT`, as calls of the functions that they stand for."""

from dataclasses import replace
from typing import Any

from lark import Token

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.language.build_expressions import ExpressionBuilder, negated
from headrace.language.json_keys import json_path
from headrace.language.tree import Expression, Name

# The call that stands for `(a, b)`.
ROW = "(row)"
# Those for `x::json`, and for `->` and `->>` with the functions that they stand for.
AS_JSON = "(json)"
JSON_READERS = {"->": "json_query", "->>": "json:getString"}
_CASTS = {"cast": "cast_as", "try_cast": "try_cast", "safe_cast": "try_cast"}
_TRIMS = {"leading": "ltrim", "trailing": "rtrim", "both": "trim"}


def _call(span: Span, name: str, *arguments: Expression | None) -> tree.Call:
    return tree.Call(span, Name(span, name), tuple(filter(None, arguments)))


def _text(span: Span, text: str) -> tree.Constant:
    return tree.Constant(span, text, "string")


class CallBuilder(ExpressionBuilder):
    trim_side = match_operator = like_operator = json_operator = time_type = ExpressionBuilder._words

    # Casts and literals

    def cast_call(self, span: Span, name: Name, value: Expression, type: str) -> Expression:
        if name.text.lower() not in _CASTS:
            raise ProgramError(f"`{name.text}` takes no `as`", "a `)` may be missing before it", span)
        return _call(span, _CASTS[name.text.lower()], value, _text(span, type))

    def cast(self, span: Span, value: Expression, type: str) -> Expression:
        return _call(span, "cast_as", value, _text(span, type))

    def as_json(self, span: Span, value: Expression) -> Expression:
        return _call(span, AS_JSON, value)

    def time_literal(self, span: Span, type: str, text: Token) -> Expression:
        return self.cast(span, _text(span, str(text)), type)

    def interval(self, span: Span, amount: Token, unit: Token | None) -> Expression:
        return _call(span, "interval", _text(span, f"{amount} {unit or ''}"))

    def text_interval(self, span: Span, text: Expression) -> Expression:
        return _call(span, "interval" if isinstance(text, tree.Constant) else "cast_interval", text)

    def computed_interval(self, span: Span, amount: Expression, unit: Token) -> Expression:
        return tree.Binary(span, "*", _call(span, "interval", _text(span, f"1 {unit}")), amount)

    def array(self, span: Span, *items: Expression) -> Expression:
        return _call(span, "list_value", *items)

    # Functions with words between their arguments

    def from_call(self, span: Span, name: Name, first: Expression, second: Expression, third: Any) -> Expression:
        function = name.text.lower()
        if function == "substring":
            return _call(span, function, first, second, third)
        if function == "trim" and not third:
            return _call(span, function, second, first)
        if function == "extract" and not third and isinstance(first, tree.Field | tree.Constant):
            return _call(
                span, "date_part", _text(first.span, first.name) if isinstance(first, tree.Field) else first, second
            )
        raise ProgramError(f"`{name.text}` takes no `from`", "a `)` may be missing before it", span)

    def trim_call(self, span: Span, name: Name, side: str, characters: Any, text: Expression) -> Expression:
        if name.text.lower() != "trim":
            raise ProgramError(f"`{name.text}` takes no `{side}`", "write `trim(leading '0' from s)`", span)
        return _call(span, _TRIMS[side], text, characters)

    def position(self, span: Span, part: Expression, text: Expression) -> Expression:
        return _call(span, "strpos", text, part)

    # Aggregates

    def distinct_call(self, span: Span, name: Name, *arguments: Expression) -> tree.Call:
        return tree.Call(span, name, arguments, is_distinct=True)

    def distinct_row_call(self, span: Span, name: Name, row: tuple[Expression, ...]) -> tree.Call:
        if name.text.lower() != "count":
            raise ProgramError(f"`{name.text}` takes no row of values", "only `count(distinct (a, b))` does", span)
        return self.distinct_call(span, name, _call(span, ROW, *row))

    def orderings(self, span: Span, *orderings: tree.Ordering) -> tuple[tree.Ordering, ...]:
        return orderings

    def ordered_call(self, span: Span, name: Name, *parts: Any) -> tree.Call:
        return tree.Call(span, name, parts[:-1], order_by=parts[-1])

    def ordered_distinct_call(self, span: Span, *parts: Any) -> tree.Call:
        return replace(self.ordered_call(span, *parts), is_distinct=True)

    def within_group(self, span: Span, call: tree.Call, orderings: tuple[tree.Ordering, ...]) -> tree.Call:
        return replace(call, span=span, order_by=orderings)

    def filtered(self, span: Span, call: tree.Call, condition: Expression) -> tree.Call:
        return replace(call, span=span, filter=condition)

    # Operators

    def concatenation(self, span: Span, left: Expression, right: Expression) -> Expression:
        return self.operation(span, left, right, lambda span, *sides: _call(span, "||", *sides))

    def bitwise(self, span: Span, left: Expression, operator: str, right: Expression) -> Expression:
        return self.operation(span, left, right, lambda span, *sides: _call(span, operator, *sides))

    def power(self, span: Span, base: Expression, exponent: Expression) -> Expression:
        return _call(span, "power", base, exponent)

    def at_zone(self, span: Span, time: Expression, zone: Expression) -> Expression:
        return _call(span, "timezone", zone, time)

    def json_member(self, span: Span, document: Expression, operator: str, key: Token) -> Expression:
        path = json_path(str(key), is_position=key.type == "INTEGER", span=span)
        return _call(span, operator, document, _text(span, path))

    def json_item_from_end(self, span: Span, document: Expression, operator: str, count: Token) -> Expression:
        return _call(span, operator, document, _text(span, json_path(f"-{count}", is_position=True)))

    def like(self, span: Span, text: Expression, negation: Any, word: str, pattern: Any, escape: Any) -> Expression:
        def build(text: Expression) -> Expression:
            if word == "like" and escape is None:
                return negated(tree.Like(span, text, pattern), negation)
            return negated(_call(span, word + "_escape" * bool(escape), text, pattern, escape), negation)

        return self.under_not(span, text, build)

    def similar(self, span: Span, text: Expression, negation: str | None, pattern: Expression) -> Expression:
        return self.under_not(span, text, lambda s: negated(_call(span, "similar_to", s, pattern), negation))

    def matches(self, span: Span, text: Expression, operator: str, pattern: Expression) -> Expression:
        options, negation = _text(span, "i") if "*" in operator else None, "not" if "!" in operator else None
        return self.under_not(
            span, text, lambda s: negated(_call(span, "regexp_matches", s, pattern, options), negation)
        )

    def is_distinct(self, span: Span, operand: Expression, negation: str | None, other: Expression) -> Expression:
        return self.under_not(span, operand, lambda value: negated(_call(span, "is_distinct", value, other), negation))

    def is_truth(self, span: Span, operand: Expression, negation: str | None, truth: Expression) -> Expression:
        opposite = None if negation else "not"
        return self.postfix(operand, lambda value: negated(_call(span, "is_distinct", value, truth), opposite))
