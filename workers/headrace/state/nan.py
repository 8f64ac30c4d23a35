"""NaN as a view's state holds it: equal to itself and larger than every other number, as in SQL.

Python asks a subclass first, on whichever side it stands, so dicts, sorts and searches need no test for it.
"""

import math
from typing import Any, Final


class OrderedNan(float):
    """There are just two, `NAN` and its negation, which a descending order sorts by."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return 0

    def __lt__(self, other: float) -> bool:
        return self is not other and (self is MINUS_NAN or other is NAN)

    def __gt__(self, other: float) -> bool:
        return self is not other and not self < other

    def __le__(self, other: float) -> bool:
        return not self > other

    def __ge__(self, other: float) -> bool:
        return not self < other

    def __neg__(self) -> float:
        return MINUS_NAN if self is NAN else NAN

    def __add__(self, _: float) -> float:
        """So that the ends of a `RANGE` frame keep their place in the order."""
        return self

    __sub__ = __add__

    def __reduce__(self) -> str:
        return "NAN" if self is NAN else "MINUS_NAN"


NAN: Final = OrderedNan(math.nan)
MINUS_NAN: Final = OrderedNan(math.nan)


def ordered(value: Any) -> Any:
    """With `NAN` for Python's own."""
    return value if value == value else NAN


def unordered(value: Any) -> Any:
    """With Python's own for `NAN`, which neither functions nor formats know."""
    return math.nan if value is NAN else value
