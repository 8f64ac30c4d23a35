"""Refuses calls that would compare decimals or times by their text, which is what an object holds of them."""

from collections.abc import Sequence
from typing import Final

from headrace.errors import ProgramError
from headrace.plan.expressions import Call, Constant, Expr, Type

AS_TEXT: Final = ("decimal", "timestamp", "date", "bytes")
# For each function, whether its second argument is a list too, and what to write instead.
_SEARCHES: Final = {
    "list:contains": (False, "use `list_contains`"),
    "list:indexOf": (False, "use `list_position`, which counts from 1"),
    "list:lastIndexOf": (False, "cast the value to the items' type"),
    "list:remove": (False, "cast the value to the items' type"),
    "map:containsValue": (False, "write `list_contains(map_values(m), x)`"),
    **dict.fromkeys(
        ["list:containsAll", "list:containsAny", "list:removeAll", "list:retainAll"], (True, "cast both to one type")
    ),
}


def refuse_comparing_texts(name: str, arguments: Sequence[Expr], types: Sequence[Type]) -> None:
    """`types` are the arguments' own, or for a list that is gathered in place, an array of what it gathers."""
    items = _items(types[0]) if types else Type.OBJECT
    if name == "list:sort" and items.kind in ("decimal", "timestamp", "bytes") and not _only_reverses(arguments):
        message = f"`list:sort` would order these values of type {items.value} by their text"
        raise ProgramError(message, "use `list_sort` on an array, or `array_agg(x ORDER BY x)`")
    if name in _SEARCHES and len(types) == 2:
        takes_list, hint = _SEARCHES[name]
        if _never_alike(items, wanted := _items(types[1]) if takes_list else types[1]):
            message = f"`{name}` compares a decimal or a time as text, so {wanted.value} never matches {items.value}"
            raise ProgramError(message, hint)


def own_type(value: Expr) -> Type:
    """The type that it had before it was made an object."""
    return value.arguments[0].type if isinstance(value, Call) and value.name == "object" else value.type


def _items(type: Type) -> Type:
    return type.element if type.kind in ("array", "map") else Type.OBJECT


def _only_reverses(arguments: Sequence[Expr]) -> bool:
    return isinstance(order := arguments[-1], Constant) and str(order.value).upper() == "REV"


def _never_alike(one: Type, other: Type) -> bool:
    if one.kind == other.kind and one.kind in ("array", "map"):
        return _never_alike(one.element, other.element)
    if {one, other} & {Type.STRING, Type.OBJECT} or not {one.kind, other.kind} & {"decimal", "timestamp", "date"}:
        return False
    return (one.kind, one.scale) != (other.kind, other.scale)
