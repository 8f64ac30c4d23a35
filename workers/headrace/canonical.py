"""One form for all the nested values that are equal."""

import math
from typing import Any


def canonical(value: Any, *, sorts_maps: bool = True) -> Any:
    """A zero has no sign, every NaN is the same object, and a map has its keys in order."""
    if isinstance(value, list | tuple):
        return [canonical(item, sorts_maps=sorts_maps) for item in value]
    if isinstance(value, dict):
        names = sorted(value, key=str) if sorts_maps else value
        return {name: canonical(value[name], sorts_maps=sorts_maps) for name in names}
    if isinstance(value, float):
        return math.nan if math.isnan(value) else value + 0.0
    return value
