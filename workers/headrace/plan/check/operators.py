"""Types an operator's result from its typed operands, and converts the operands to suit."""

from dataclasses import replace
from typing import Any

from headrace.errors import ProgramError, Span
from headrace.plan.check.hints import a, choices
from headrace.plan.coercion import adopted, at_scale, common_type, decimal_arithmetic, is_null, is_number, widened
from headrace.plan.expressions import NUMERIC, Arithmetic, Call, Comparison, Constant, Expr, Member, Type

_ORDERED = (Type.STRING, Type.TIMESTAMP, Type.DATE, Type.BYTES, Type.INTERVAL)


def arithmetic(operator: Any, left: Expr, right: Expr, span: Span | None = None) -> Expr:
    left, right = adopted(left, right.type), adopted(right, left.type)
    if not (is_number(left.type) and is_number(right.type)):
        joins_text = operator == "+" and Type.STRING in (left.type, right.type)
        hint = "join text with `a || b` or `str:concat(a, b)`" if joins_text else how_to_convert(left.type, right.type)
        raise ProgramError(f"`{operator}` needs numbers, not {a(left.type)} and {a(right.type)}", hint, span)
    type = common_type(left.type, right.type)
    assert type
    if type.is_decimal:
        return decimal_arithmetic(operator, left, right, type, span)
    left, right = (_to(side, type) if side.type.is_decimal else side for side in (left, right))
    result = Arithmetic(operator, left, right, type=type, span=span)
    # As a literal too large for an int is a long, so is `30 * 24 * 60 * 60 * 1000`.
    if type is Type.INT and not -(2**31) <= (_whole_constant(result) or 0) < 2**31:
        return replace(result, type=Type.LONG)
    return result


def _whole_constant(value: Expr) -> int | None:
    if isinstance(value, Arithmetic):
        if (right := _whole_constant(value.right)) is None or (left := _whole_constant(value.left)) is None:
            return None
        quotient = int(left / right) if right else 0
        results = {"+": left + right, "-": left - right, "*": left * right, "/": quotient}
        return results.get(value.operator, left - quotient * right)
    return value.value if isinstance(value, Constant) else None


def _to(value: Expr, type: Type) -> Expr:
    result = widened(value, type)
    assert result
    return result


def negative(operand: Expr, span: Span | None = None) -> Expr:
    if not is_number(operand.type):
        raise ProgramError(f"`-` needs a number, not {a(operand.type)}", how_to_convert(operand.type), span)
    zero = Constant(0, type=operand.type if operand.type.is_decimal else Type.INT)
    return Arithmetic("-", zero, operand, type=operand.type, span=span)


def comparison(operator: Any, left: Expr, right: Expr, span: Span | None = None) -> Expr:
    if is_null(left) or is_null(right):
        raise ProgramError(
            "a comparison with `null` has one answer for every row", "write `is null` or `is not null`", span
        )
    left, right = adopted(left, right.type), adopted(right, left.type)
    type = common_type(left.type, right.type)
    if type is None or type in (Type.OBJECT, Type.CALENDAR_INTERVAL):
        message = f"can't compare {a(left.type)} with {a(right.type)}"
        raise ProgramError(message, how_to_convert(left.type, right.type), span)
    if operator not in ("==", "!=") and not is_ordered(type):
        raise ProgramError(f"`{operator}` does not apply to {type.kind}s", "use `==` or `!=`", span)
    if type.is_decimal:
        left, right = at_scale(left, type), at_scale(right, type)
    elif left.type not in NUMERIC or right.type not in NUMERIC:
        left, right = _to(left, type), _to(right, type)
    return Comparison(operator, left, right, type=Type.BOOL, span=span)


def is_ordered(type: Type) -> bool:
    return is_number(type) or type in _ORDERED


def member(value: Expr, name: str, span: Span | None = None) -> Expr:
    """`value.name`: a struct's member, or a map's value."""
    if value.type.kind == "map":
        return subscript(value, Constant(name, type=Type.STRING), span)
    if value.type.kind != "struct":
        hint = f"to look inside JSON, write `json:getString(x, '$.{name}')`"
        if value.type.kind == "array":
            hint = f"pick an item first, as in `x[1].{name}`, or make a row of each with `#unnest(x)`"
        raise ProgramError(f"this is {a(value.type)}, which has no members", hint, span)
    members = dict(value.type.members)
    if name not in members:
        raise ProgramError(f"this struct has no member `{name}`", choices(name, members, "members"), span)
    return Member(value, list(members).index(name), type=members[name], span=span)


def subscript(value: Expr, index: Expr, span: Span | None = None) -> Expr:
    """`value[index]`. As in SQL, an array's first item is 1, and what is not there is null."""
    kind = value.type.kind
    if kind == "struct" and isinstance(index, Constant) and isinstance(index.value, str):
        return member(value, index.value, span)
    if kind not in ("array", "map"):
        hint = "to look inside an object, use `list:get` or `map:get`"
        raise ProgramError(f"`[...]` needs an array or a map, but this is {a(value.type)}", hint, span)
    if index.type not in ((Type.STRING,) if kind == "map" else (Type.INT, Type.LONG)):
        hint = "write `x['key']`" if kind == "map" else "write `x[1]`"
        raise ProgramError(f"{a(index.type)} can't pick from {a(value.type)}", hint, span)
    if kind == "array" and isinstance(index, Constant) and index.value == 0:
        raise ProgramError("an array's first item is `[1]`", "count from 1, or from -1 for the last item", span)
    return Call("[]", (value, index), _entry if kind == "map" else _item, type=value.type.element, span=span)


def _entry(entries: dict[str, Any] | None, key: str | None) -> Any:
    return None if entries is None or key is None else entries.get(key)


def _item(items: list[Any] | None, place: int | None) -> Any:
    return items[place - (place > 0)] if items and place and abs(place) <= len(items) else None


def how_to_convert(*types: Type) -> str:
    if Type.OBJECT in types:
        return "state what the object holds, as in `cast(x, 'double')`"
    return "change the type with `convert`, as in `convert(x, 'double')`"
