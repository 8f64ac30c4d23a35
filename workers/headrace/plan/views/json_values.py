"""Which text is JSON. No type says so, but a document takes such text as it is, and a cast reads the value in it."""

from collections.abc import Callable, Iterable
from typing import Final

from headrace.plan.expressions import Call, Choice, Column, Constant, Expr, Type

_MARK: Final = "known json"
_MAKERS: Final = (_MARK, "json", "try_json", "json_query", "to_json", "json_array", "json_object")

OfColumn = Callable[[Column], bool]


def is_json(value: Expr, of_column: OfColumn = lambda _: False) -> bool:
    match value:
        case _ if value.type is not Type.STRING:
            return False
        case Column():
            return of_column(value)
        case Choice():
            return are_json([value.then, value.otherwise], of_column)
        case Call(name="coalesce"):
            return are_json(value.arguments, of_column)
        case Call(name="only row"):
            return is_json(value.arguments[1], of_column)
    return isinstance(value, Call) and value.name in _MAKERS


def are_json(values: Iterable[Expr], of_column: OfColumn) -> bool:
    """Of the values that one result is chosen from. A null takes after the others."""
    present = [value for value in values if not (isinstance(value, Constant) and value.value is None)]
    return bool(present) and all(is_json(value, of_column) for value in present)


def marked(value: Expr) -> Expr:
    """JSON text that says so itself, for a function that can't see where a column comes from."""
    return value if is_json(value) else Call(_MARK, (value,), lambda text: text, inline="{0}", type=Type.STRING)
