"""Turns the parse tree of an expression into the syntax tree. A method builds the grammar's rule of its name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isinf
from typing import Any

from lark import Token, Tree

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.language.durations import UNITS, UNITS_HINT
from headrace.language.lexer import Lexer
from headrace.language.tree import Expression, Name

_LARGEST_INT = 2**31 - 1
_LARGEST_LONG = 2**63 - 1
_LARGEST_FLOAT = 3.4028235e38
_NOT = re.compile(r"(?i)not\b")
_Row = tuple[Expression, ...]
_SQL_OPERATORS = {"=": "==", "<>": "!=", "//": "/"}

Builder = Callable[[Expression], Expression]
Slice = tuple[Expression, Expression]


class ExpressionBuilder:
    def __init__(self, lexer: Lexer) -> None:
        self._lexer = lexer
        # By its `id`, each `x IS ...`, with `x` and what builds it around another operand.
        self._postfixes: dict[int, tuple[Expression, Expression, Builder]] = {}

    def build(self, root: Tree[Token]) -> Any:
        """Build from the leaves up, with no recursion: the depth has not been checked yet."""
        built: dict[int, Any] = {}
        for node in root.iter_subtrees():
            children = [built.pop(id(child)) if isinstance(child, Tree) else child for child in node.children]
            span = self._lexer.span(*((0, 0) if node.meta.empty else (node.meta.start_pos, node.meta.end_pos)))
            built[id(node)] = getattr(self, node.data)(span, *children)
        return built[id(root)]

    def _words(self, span: Span, *words: Token) -> str:
        return " ".join(words).lower()

    negation = equality_operator = comparison_operator = bit_operator = sum_operator = product_operator = _words

    def name(self, span: Span, word: Token) -> Name:
        if word.startswith(("#", "!")):
            raise ProgramError(f"a name can't start with `{word[0]}`", "put the sign before the backticks", span)
        return Name(span, str(word))

    def inner_stream(self, span: Span, word: Token) -> Name:
        return Name(span, f"#{word}")

    def fault_stream(self, span: Span, word: Token) -> Name:
        return Name(span, f"!{word}")

    def function_name(self, span: Span, *words: Token) -> Name:
        return Name(span, ":".join(words))

    # Literals

    def string(self, span: Span, text: Token) -> tree.Constant:
        return tree.Constant(span, str(text), "string")

    def true(self, span: Span) -> tree.Constant:
        return tree.Constant(span, True, "bool")

    def false(self, span: Span) -> tree.Constant:
        return tree.Constant(span, False, "bool")

    def null(self, span: Span) -> tree.Constant:
        return tree.Constant(span, None, "null")

    def number(self, span: Span, token: Token) -> tree.Constant:
        text = token.lower()
        if token.type == "INTEGER" or text.endswith("l"):
            # The magnitude of the smallest long is one more than the largest. `negative` or the checker settles it.
            whole = self.whole(span, text.rstrip("l"), largest=_LARGEST_LONG + 1)
            return tree.Constant(span, whole, "long" if text.endswith("l") or whole > _LARGEST_INT else "int")
        real, type_name = float(text.rstrip("fd")), "float" if text.endswith("f") else "double"
        if isinf(real) or (type_name == "float" and real > _LARGEST_FLOAT):
            raise ProgramError(f"this number is too large for a {type_name}", "use a smaller one", span)
        return tree.Constant(span, real, type_name)

    def whole(self, span: Span, digits: str, largest: int = _LARGEST_LONG) -> int:
        digits = digits.lstrip("0") or "0"
        if len(digits) > len(str(largest)) or int(digits) > largest:
            raise ProgramError("this number is too large for a long", "write it as a double, with `.0`", span)
        return int(digits)

    def duration(self, span: Span, *parts: Token) -> tree.Constant:
        units_ms = [UNITS[unit.lower()][1] for unit in parts[1::2]]
        if units_ms != sorted(set(units_ms), reverse=True):
            raise ProgramError("the units of a duration go from largest to smallest, each once", UNITS_HINT, span)
        total = sum(self.whole(span, count) * unit_ms for count, unit_ms in zip(parts[::2], units_ms, strict=True))
        if total > _LARGEST_LONG:
            raise ProgramError("this duration is too long", "it must fit a long, in milliseconds", span)
        return tree.Constant(span, total, "long")

    # Fields and calls

    def bare_field(self, span: Span, name: Name) -> tree.Field:
        return tree.Field(span, name.text)

    def path(self, span: Span, owner: Name, *parts: Name | Expression) -> Expression:
        first, rest = parts[0], parts[1:]
        start: Expression = tree.Field(owner.span, owner.text)
        if isinstance(first, Name):
            start = tree.Field(replace(span, end=first.span.end), first.text, owner.text)
        elif (pick := _pick(first)) is None:
            rest = parts
        elif rest and isinstance(name := rest[0], Name):
            start, rest = tree.Field(replace(span, end=name.span.end), name.text, owner.text, pick), rest[1:]
        else:
            start = tree.PickedEvent(span, owner.text, pick)
        return self.accessed(span, start, *rest)

    def accessed(self, span: Span, value: Expression, *parts: Name | Expression | Slice) -> Expression:
        for part in parts:
            if isinstance(part, tuple):
                value = tree.Call(span, Name(span, "array_slice"), (value, *part))
                continue
            is_from_end = not isinstance(part, Name) and (_pick(part) or 0) < 0
            value = tree.Access(span, value, tree.Constant(part.span, _pick(part), "int") if is_from_end else part)
        return value

    def slice(self, span: Span, first: Token | None, last: Expression | None) -> Slice:
        return self.number(span, first or Token("INTEGER", "1")), last or tree.Constant(span, -1, "int")

    def call(self, span: Span, name: Name, *arguments: Expression) -> tree.Call:
        return tree.Call(span, name, arguments)

    def call_on_all(self, span: Span, name: Name) -> tree.Call:
        return tree.Call(span, name, (), on_all=True)

    # Operators

    def condition(self, span: Span, expression: Expression) -> Expression:
        return expression

    def expression(self, span: Span, *operands: Expression) -> Expression:
        return balanced("or", operands)

    def conjunction(self, span: Span, *operands: Expression) -> Expression:
        return balanced("and", operands)

    def binary(self, span: Span, left: Expression, operator: str, right: Expression) -> Expression:
        operator = _SQL_OPERATORS.get(operator, operator)
        if operator in ("==", "!=") and not self._tests_a_literal(right):
            return tree.Binary(span, operator, left, right)
        return self.operation(span, left, right, lambda span, *sides: tree.Binary(span, operator, *sides))

    def _tests_a_literal(self, right: Expression) -> bool:
        """In `n = 1 IS NOT TRUE`, nobody asks whether 1 is true."""
        operand = self._postfixes[id(right)][1] if id(right) in self._postfixes else None
        return isinstance(operand, tree.Constant) and operand.type not in ("bool", "null")

    # Siddhi's `not` and `is null` bind tighter than any operator, and SQL's looser. These operators take no bool, so
    # only SQL's reading of them has a type.

    def operation(
        self, span: Span, left: Expression, right: Expression, build: Callable[..., Expression]
    ) -> Expression:
        if id(right) in self._postfixes and right.span.end == span.end:
            _, operand, around = self._postfixes[id(right)]
            return self.postfix(self.operation(replace(span, end=operand.span.end), left, operand, build), around, span)
        return self.under_not(span, left, lambda operand: build(span, operand, right))

    def under_not(self, span: Span, operand: Expression, build: Builder) -> Expression:
        if isinstance(operand, tree.Unary) and starts_with_not(span, operand):
            return tree.Unary(span, "not", build(operand.operand))
        return build(operand)

    def postfix(self, operand: Expression, build: Builder, span: Span | None = None) -> Expression:
        built = replace(build(operand), span=span) if span else build(operand)
        self._postfixes[id(built)] = built, operand, build
        return built

    def not_(self, span: Span, operand: Expression) -> Expression:
        return tree.Unary(span, "not", operand)

    def positive(self, span: Span, operand: Expression) -> Expression:
        if isinstance(operand, tree.Constant) and type(operand.value) in (int, float):
            return operand
        return tree.Binary(span, "*", operand, tree.Constant(span, 1, "int"))

    def negative(self, span: Span, operand: Expression) -> Expression:
        if isinstance(operand, tree.Constant) and isinstance(operand.value, int | float) and operand.type != "bool":
            is_smallest_int = operand.value == _LARGEST_INT + 1 and span.text[operand.span.end - 1].isdigit()
            return tree.Constant(span, -operand.value, "int" if is_smallest_int else operand.type)
        return tree.Unary(span, "-", operand)

    def is_null(self, span: Span, operand: Expression, negation: str | None) -> Expression:
        return self.postfix(operand, lambda value: negated(tree.Unary(span, "is null", value), negation))

    def in_table(self, span: Span, condition: Expression, negation: str | None, table: Name) -> Expression:
        return negated(tree.InTable(span, condition, table), negation)

    def in_list(self, span: Span, operand: Expression, negation: str | None, *values: Expression) -> Expression:
        def build(operand: Expression) -> Expression:
            return negated(balanced("or", [tree.Binary(span, "==", operand, value) for value in values]), negation)

        return self.under_not(span, operand, build)

    def row(self, span: Span, *values: Expression) -> tuple[Expression, ...]:
        return values

    def row_comparison(self, span: Span, left: _Row, operator: str, right: _Row) -> Expression:
        return self.row_in_list(span, left, "not" if _SQL_OPERATORS.get(operator, operator) == "!=" else None, right)

    def row_in_list(self, span: Span, row: _Row, negation: str | None, *others: _Row) -> Expression:
        if any(len(other) != len(row) for other in others):
            raise ProgramError("these rows differ in length", f"give each {len(row)} values", span)
        pairs = (zip(row, other, strict=True) for other in others)
        tests = [balanced("and", [tree.Binary(span, "==", *pair) for pair in own]) for own in pairs]
        return negated(balanced("or", tests), negation)

    def between(
        self, span: Span, operand: Expression, negation: str | None, low: Expression, high: Expression
    ) -> Expression:
        def build(operand: Expression) -> Expression:
            bounds = tree.Binary(span, ">=", operand, low), tree.Binary(span, "<=", operand, high)
            return negated(tree.Binary(span, "and", *bounds), negation)

        return self.under_not(span, operand, build)

    def when(self, span: Span, condition: Expression, then: Expression) -> tree.Choice:
        return tree.Choice(span, condition, then, self.null(span))

    def case(self, span: Span, subject: Expression | None, *parts: Any) -> Expression:
        *whens, otherwise = parts
        result: Expression = otherwise or self.null(span)
        for when in reversed(whens):
            condition = tree.Binary(when.condition.span, "==", subject, when.condition) if subject else when.condition
            result = tree.Choice(span, condition, when.then, result)
        return result


def _pick(index: Name | Expression) -> int | None:
    """`[2]` is 2, `[last]` is -1 and `[last - 1]` is -2."""
    match index:
        case tree.Constant(value=int(place), type="int" | "long") if place >= 0:
            return place
        case tree.Field(name=name, owner=None) if name.lower() == "last":
            return -1
        case tree.Binary(operator="-", left=tree.Field() as last, right=tree.Constant() as back) if _pick(last):
            return None if (count := _pick(back)) is None else -1 - count
    return None


def starts_with_not(span: Span, first: tree.Unary) -> bool:
    """Whether an expression starts with this `not`, which no brackets close."""
    return first.operator == "not" and _NOT.match(span.text, span.start) is not None


def negated(condition: Expression, negation: str | None) -> Expression:
    return tree.Unary(condition.span, "not", condition) if negation else condition


def balanced(operator: str, operands: Sequence[Expression]) -> Expression:
    """Join with `and` or `or`, in order. Being balanced, a list of any length stays within the nesting limit."""
    if len(operands) == 1:
        return operands[0]
    middle = (len(operands) + 1) // 2
    span = replace(operands[0].span, end=operands[-1].span.end)
    return tree.Binary(span, operator, balanced(operator, operands[:middle]), balanced(operator, operands[middle:]))
