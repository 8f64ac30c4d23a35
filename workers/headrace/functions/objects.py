"""The values that an `object` field holds: lists and maps of plain data."""

from collections.abc import Hashable, Iterable
from typing import Any

from headrace.errors import RowError
from headrace.functions.limits import MAX_NESTING
from headrace.functions.values import LONG_MAX, LONG_MIN, to_text

_NAMES = {type(None): "null", str: "a string", bool: "a bool", int: "an integer", float: "a real", dict: "a map"}


def describe(value: Any) -> str:
    """What a value is, without its content, which may be private."""
    return _NAMES.get(type(value), f"a {type(value).__name__}")


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    if isinstance(value, tuple):
        return list(value)
    raise RowError(f"expected a list, but got {describe(value)}")


def as_map(value: Any) -> dict[Any, Any]:
    if isinstance(value, dict):
        return value
    raise RowError(f"expected a map, but got {describe(value)}")


def as_key(value: Any) -> Any:
    """A map's key. A bool becomes text: JSON can't write it as a key, and Python takes true for 1."""
    if isinstance(value, bool):
        return to_text(value)
    if isinstance(value, str | int | float):
        return value
    raise RowError(f"a map's key must be a string, a number or a bool, but this is {describe(value)}")


def identity(value: Any) -> Hashable:
    """Equal for values that are the same: numbers compare across types, but a bool is no number."""
    if isinstance(value, bool):
        return (bool, value)
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    same: Hashable = value
    return same


def without_repeats(values: Iterable[Any]) -> list[Any]:
    """The first of each value, in order."""
    firsts: dict[Hashable, Any] = {}
    for value in values:
        firsts.setdefault(identity(value), value)
    return list(firsts.values())


def storable(value: Any, depth: int = 0) -> Any:
    """A copy that state and every format can hold. An integer too large for a long becomes a double."""
    if value is None or isinstance(value, bool | bytes):
        return value
    if isinstance(value, str):
        # A lone surrogate raises here, while it can still be blamed on its row.
        return value.encode().decode()
    if isinstance(value, int):
        return int(value) if LONG_MIN <= value <= LONG_MAX else float(value)
    if isinstance(value, float):
        return float(value)
    if depth >= MAX_NESTING:
        raise RowError(f"lists and maps are nested more than {MAX_NESTING} deep")
    if isinstance(value, list | tuple):
        return [storable(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {as_key(storable(key)): storable(item, depth + 1) for key, item in value.items()}
    raise RowError(
        f"{describe(value)} can't be stored", "use None, bool, int, float, str, bytes, and lists and dicts of those"
    )


def address_part(value: Any) -> Any:
    """A scalar to store under. Addresses are compared as bytes, so equal numbers must become one value."""
    if type(value) is float:
        return "NaN" if value != value else int(value) if value.is_integer() and abs(value) <= LONG_MAX else value
    return repr(value) if isinstance(value, list | dict) else value
