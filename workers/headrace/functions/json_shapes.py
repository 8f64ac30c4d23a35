"""JSON read straight into the shape that a query's constant paths give it. Other members are skipped."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, TypedDict

import msgspec

from headrace.functions.limits import MAX_SCATTER_ROWS
from headrace.functions.values import INT_MAX, INT_MIN, LONG_MAX, LONG_MIN
from headrace.plan.expressions import Type
from headrace.plan.physical.steps import ArrayShape, ObjectShape, Shape

_SCALARS: dict[Type, Any] = {
    Type.STRING: str,
    Type.INT: Annotated[int, msgspec.Meta(ge=INT_MIN, le=INT_MAX)],
    Type.LONG: Annotated[int, msgspec.Meta(ge=LONG_MIN, le=LONG_MAX)],
    Type.DOUBLE: float,
    Type.BOOL: bool,
}


class Shaped(msgspec.Struct, frozen=True, gc=False):
    """An object in its shape. Its members are `m0`, `m1` and so on, so that no user's name enters generated code."""


@lru_cache(maxsize=256)
def python_type(shape: Shape) -> Any:
    if isinstance(shape, Type):
        return _SCALARS[shape] | None
    if isinstance(shape, ArrayShape):
        return Annotated[tuple[python_type(shape.element), ...], msgspec.Meta(max_length=MAX_SCATTER_ROWS)]  # type: ignore[misc]
    members = [(f"m{place}", python_type(own), _absent(own)) for place, (_, own) in enumerate(shape.members)]
    names = {f"m{place}": name for place, (name, _) in enumerate(shape.members)}
    return msgspec.defstruct("Shaped", members, bases=(Shaped,), rename=names)


def dict_type(shape: Shape) -> Any:
    """Objects as dicts of just the members in the shape, which the `json:` functions read as they would the text."""
    if not isinstance(shape, ObjectShape):
        return python_type(shape)
    return TypedDict("Members", {name: dict_type(own) for name, own in shape.members}, total=False)  # type: ignore[operator]


def _absent(shape: Shape) -> Any:
    return None if isinstance(shape, Type) else () if isinstance(shape, ArrayShape) else python_type(shape)()


def parser(shape: Shape) -> Callable[[Any], Any]:
    """Takes JSON text or its value, and raises for any that does not fit."""
    wanted = python_type(shape)
    decode = msgspec.json.Decoder(wanted).decode
    return lambda document: decode(document) if type(document) is str else msgspec.convert(document, wanted)


def unshaped(document: Any) -> Any:
    """What a source decoded to a shape as text again, in which every path of the shape reads the same."""
    return msgspec.json.encode(document).decode() if isinstance(document, Shaped) else document
