"""Which text is JSON. No type says so, but a document takes such text as it is, and a cast reads the value in it."""

from collections.abc import Callable, Iterable
from typing import Final

from headrace.plan.expressions import Call, Choice, Column, Constant, Expr, Member, Type

# The ways from a value to the JSON in it. A step is a member's position, or 0 for an array's items.
Places = frozenset[tuple[int, ...]]
OfColumn = Callable[[Column], Places]

NOWHERE: Final[Places] = frozenset()
WHOLE: Final[Places] = frozenset([()])

_MARK: Final = "known json"
_MAKERS: Final = (_MARK, "json", "try_json", "json_query", "to_json", "json_array", "json_object")
_PASSING: Final = ("coalesce", "only row")
_REARRANGING: Final = (
    "||",
    "list_concat",
    "list_reverse",
    "list_distinct",
    "list_sort",
    "array_slice",
    "list_intersect",
    "array_remove",
)


def is_json(value: Expr) -> bool:
    return own_places(value) == WHOLE


def own_places(value: Expr) -> Places:
    """As far as the expression itself tells."""
    return places_in(value, lambda _: NOWHERE)


def places_in(value: Expr, of_column: OfColumn) -> Places:
    is_text = value.type is Type.STRING
    match value:
        case _ if not (is_text or value.type.is_nested):
            return NOWHERE
        case Column():
            return of_column(value)
        case Choice():
            return shared([value.then, value.otherwise], of_column)
        case Member():
            return inside(value.index, places_in(value.operand, of_column))
        case Call(name="[]"):
            return inside(0, places_in(value.arguments[0], of_column))
        case Call(name="list_value"):
            return under(0, shared(value.arguments, of_column))
        case Call(name="struct"):
            return NOWHERE.union(*(under(at, places_in(part, of_column)) for at, part in enumerate(value.arguments)))
        case Call(name=name) if name in _PASSING or (name in _REARRANGING and not is_text):
            return shared((part for part in value.arguments if part.type is value.type), of_column)
        case Call(name=name) if name in _MAKERS:
            return WHOLE
    return NOWHERE


def shared(values: Iterable[Expr], of_column: OfColumn) -> Places:
    """Of the values that one result is chosen from. A null and an empty array take after the others."""
    each = [places_in(value, of_column) for value in values if not _is_empty(value)]
    return frozenset.intersection(*each) if each else NOWHERE


def _is_empty(value: Expr) -> bool:
    if isinstance(value, Call) and value.name == "list_value":
        return all(map(_is_empty, value.arguments))
    return isinstance(value, Constant) and value.value is None


def under(step: int, places: Places) -> Places:
    return frozenset((step, *place) for place in places)


def inside(step: int, places: Places) -> Places:
    return frozenset(place[1:] for place in places if place[:1] == (step,))


def marked(value: Expr) -> Expr:
    """JSON text that says so itself, for a function that can't see where a column comes from."""
    return value if is_json(value) else Call(_MARK, (value,), lambda text: text, inline="{0}", type=Type.STRING)
