"""A view's expressions, where NaN equals itself and is larger than every other number.

A NaN or an infinity can only come from a source. It passes through arithmetic, but none is made of finite numbers.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, Final

from headrace.canonical import canonical
from headrace.codegen.expressions import ROW, ExpressionWriter, Scope
from headrace.codegen.module import Module
from headrace.functions.values import REALS
from headrace.plan.expressions import Arithmetic, Call, Comparison, Constant, Expr, Type
from headrace.state.nan import ordered, unordered

# Python's answer stands unless the side that could make it wrong is NaN.
_OF_TWO: Final = {
    "==": "({0} == {1} or ({0} != {0} and {1} != {1}))",
    "!=": "({0} != {1} and ({0} == {0} or {1} == {1}))",
    "<": "(not {0} >= {1} and {0} == {0})",
    ">": "(not {0} <= {1} and {1} == {1})",
    "<=": "({0} <= {1} or {1} != {1})",
    ">=": "({0} >= {1} or {0} != {0})",
}
_OPPOSITES: Final = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
# These give a NaN or an infinity back as it is, or without its sign.
_KEEPING: Final = {**dict.fromkeys(["round", "trunc", "floor", "ceil"], "{0}"), "abs": "abs({0})"}
_GIVING_NAN: Final = ("sqrt", "cbrt", "exp", "ln", "log", "log2", "log10", "power", "sin", "cos", "tan")
_COMPARING: Final = (
    *("is not distinct from", "is_distinct", "greatest", "least"),
    *("list_contains", "list_position", "list_min", "list_max", "list_sort", "list_distinct"),
    *("list_has_any", "list_has_all", "list_intersect", "array_remove", *(f"{sign} any" for sign in _OF_TWO)),
)


class ViewExpressions(ExpressionWriter):
    def __init__(self, module: Module, function_of: Callable[[Call], Any] = attrgetter("function")) -> None:
        super().__init__(module, None, function_of)

    def value(self, expr: Expr, scope: Scope = ROW) -> str:
        if isinstance(expr, Call) and expr not in scope.known and not (expr.module_digest or expr.body):
            expr = _taking_nan(expr)
        return super().value(expr, scope)

    def _is_plain(self, value: Expr) -> bool:
        return isinstance(value, Constant) or not _holds_reals(value.type)

    def _compare(self, expr: Comparison, left: str, right: str) -> str:
        sign, plain = expr.operator, [self._is_plain(expr.left), self._is_plain(expr.right)]
        if not any(plain) and expr.left.type.is_nested:
            form = self._module.helper(_comparable)
            return f"{form}({left}) {sign} {form}({right})"
        if not any(plain):
            return _OF_TWO[sign].format(left, right)
        # Python's answer for NaN is false, which is wrong where NaN stands on the larger side.
        if sign in _OPPOSITES and not plain[sign.startswith("<")]:
            return f"(not {left} {_OPPOSITES[sign]} {right})"
        return super()._compare(expr, left, right)

    def _not_finite(self, expr: Arithmetic, result: str, operands: list[str]) -> str:
        is_finite = self._module.bind(math.isfinite, "isfinite")
        return f"({self._failure(expr)} if all(map({is_finite}, [{', '.join(operands)}])) else {result})"


def _holds_reals(type: Type) -> bool:
    if type.is_nested:
        return any(map(_holds_reals, dict(type.members).values() or [type.element]))
    return type in REALS


def _comparable(nested: Any) -> Any:
    """Inside a list or a dict, Python takes an object to equal itself."""
    return canonical(nested, sorts_maps=False)


def _taking_nan(call: Call) -> Call:
    reals = [at for at, value in enumerate(call.arguments) if _holds_reals(value.type)]
    if not reals:
        return call
    if call.name in _COMPARING:
        return replace(call, function=partial(_in_order, call.function), inline="")
    if call.name in _KEEPING and call.type in REALS:
        return replace(call, inline=f"{_KEEPING[call.name]} if {{0}} - {{0}} else {{call}}")
    if call.name in _GIVING_NAN:
        return replace(call, inline="".join(f"{{{at}}} if {{{at}}} != {{{at}}} else " for at in reals) + "{call}")
    return call


def _in_order(function: Callable[..., Any], *values: Any) -> Any:
    for one in values:
        if one != one or type(one) is list:
            break
    else:
        return function(*values)
    result = function(*[list(map(_ordered_item, one)) if type(one) is list else ordered(one) for one in values])
    return list(map(unordered, result)) if type(result) is list else unordered(result)


def _ordered_item(item: Any) -> Any:
    return ordered(item) if type(item) is float else _comparable(item)
