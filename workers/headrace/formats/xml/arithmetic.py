"""The arithmetic of an XPath, done exactly. XPath's own numbers are doubles, in which 0.10 and 0.20 do not sum to 0.30.

Only the operators and functions around the paths are done here. The paths, with their predicates, go to the library.
"""

import math
import operator
import re
from collections.abc import Callable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, Final

from lxml import etree

Compile = Callable[[str], Callable[[Any], Any]]
Calculation = Callable[[Any], Fraction]

# A quotient that never ends keeps this many places, or this many digits if it is small.
_QUOTIENT_DIGITS: Final = 16
_TOKEN: Final = re.compile(
    r"""\s*("[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[^\W\d][\w.-]*(?::\*)?|\.\.|\S)"""
)
# Bounded, so that `1e999999999` costs nothing.
_NUMBER: Final = re.compile(r"\s*-?([0-9]{1,200}(\.[0-9]{0,200})?|\.[0-9]{1,200})([eE][+-]?[0-9]{1,3})?\s*")
_Level = dict[str, Callable[[Fraction, Fraction], Fraction]]
_SUMS: Final[_Level] = {"+": operator.add, "-": operator.sub}
_PRODUCTS: Final[_Level] = {"*": operator.mul, "div": operator.truediv, "mod": lambda a, b: a - b * math.trunc(a / b)}
_TESTS: Final = ("or", "and", "=", "!", "<", ">")
_OPERATORS: Final = (*_SUMS, *_PRODUCTS, *_TESTS)
_BEFORE_AN_OPERAND: Final = (*_OPERATORS, *"([,@:/|$")
_FUNCTIONS: Final[dict[str, Callable[[Fraction], Fraction | int]]] = {
    "": operator.pos,
    "number": operator.pos,
    "floor": math.floor,
    "ceiling": math.ceil,
    "round": lambda x: math.floor(x + Fraction(1, 2)),
}


class NotANumberError(ValueError):
    pass


def exact_calculation(path: str, compile: Compile) -> Callable[[Any], str]:
    """For a path that gives a number. The result may raise `NotANumberError` or `ZeroDivisionError`."""
    calculate = _calculation(path.strip(), compile)
    return lambda element: _text(calculate(element))


def _calculation(path: str, compile: Compile) -> Calculation:
    if _NUMBER.fullmatch(path):
        constant = _number(path)
        return lambda _: constant
    outer = _outer_tokens(path)
    operators = [token for token, is_operator in outer if is_operator]
    if any(token[1] in _TESTS for token in operators):
        return _operand(path, compile)
    for level in (_SUMS, _PRODUCTS):
        if last := next((token for token in reversed(operators) if token[1] in level), None):
            apply = level[last[1]]
            left = _calculation(path[: last.start()].strip(), compile)
            right = _calculation(path[last.end() :].strip(), compile)
            return lambda element: apply(left(element), right(element))
    if path.startswith("-"):
        negated = _calculation(path[1:].strip(), compile)
        return lambda element: -negated(element)
    *before, opening, closing = ["", "", *(token[1] for token, _ in outer)]
    name, argument = "".join(before), path.partition("(")[2][:-1].strip()
    if (opening, closing) == ("(", ")") and argument:
        if name == "sum":
            select = compile(argument)
            return lambda element: _sum(select(element))
        if name in _FUNCTIONS:
            function, inner = _FUNCTIONS[name], _calculation(argument, compile)
            return lambda element: Fraction(function(inner(element)))
    return _operand(path, compile)


def _outer_tokens(path: str) -> list[tuple[re.Match[str], bool]]:
    """Those that no brackets enclose, and whether each is a binary operator. Only one that follows an operand is."""
    outer, depth, follows_operand = [], 0, False
    for token in _TOKEN.finditer(path):
        word = token[1]
        is_operator = follows_operand and word in _OPERATORS
        depth -= word in (")", "]")
        if not depth:
            outer.append((token, is_operator))
        depth += word in ("(", "[")
        # Where an operand is due, `*` and `div` are steps of a path.
        is_step = not is_operator and (word == "*" or word.isalpha())
        follows_operand = is_step or word not in _BEFORE_AN_OPERAND
    return outer


def _operand(path: str, compile: Compile) -> Calculation:
    is_truth = isinstance(compile(path)(etree.Element("trial")), bool)
    text = compile(f"string(number({path}))" if is_truth else f"string({path})")
    return lambda element: _number(text(element))


def _sum(nodes: Sequence[Any]) -> Fraction:
    return sum((_number(node if isinstance(node, str) else "".join(node.itertext())) for node in nodes), Fraction())


def _number(text: str) -> Fraction:
    if not _NUMBER.fullmatch(text):
        raise NotANumberError
    return Fraction(Decimal(text))


def _text(number: Fraction) -> str:
    top, bottom = Decimal(number.numerator), Decimal(number.denominator)
    # A fraction that ends has no more places than its denominator has bits.
    places = number.denominator.bit_length()
    if pow(10, places, number.denominator):
        whole = abs(math.trunc(number))
        digits = _QUOTIENT_DIGITS + (Decimal(whole).adjusted() + 1 if whole else 0)
    else:
        digits = top.adjusted() + 1 + places
    return f"{Context(prec=digits).divide(top, bottom):f}"
