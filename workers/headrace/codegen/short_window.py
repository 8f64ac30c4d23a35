"""Code for a short `length` window that only feeds aggregates.

It lies flat in the aggregates' entry, and keeps of each row only the values that they will subtract. An event then
costs one look-up, and no row outlives its batch to scatter the heap.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from headrace.codegen.aggregates import stepped_by
from headrace.codegen.groups import Tail
from headrace.codegen.module import Code
from headrace.plan.expressions import Expr, Type
from headrace.plan.model import Selector

LONGEST = 64


def can_be_short(length: int, selector: Selector, apart_by: Expr | None) -> bool:
    # A list stands in the place of a row that failed, so no value may be one.
    return 0 < length <= LONGEST and all(expr.type is not Type.OBJECT for expr in stepped_by(selector, apart_by))


class ShortWindow:
    def __init__(self, length: int, tail: Tail, values: Sequence[str], can_fail: bool) -> None:
        """`values` are the variables to keep."""
        self._length, self._tail, self._can_fail = length, tail, can_fail
        self._taken, self._given = values or ["nothing"], values or ["None"]

    @contextmanager
    def making_room(self, code: Code) -> Iterator[None]:
        """The block runs with the values of the row that leaves, if one does."""
        items, start = self._tail
        with code.block(f"if len({items}) >= {start + self._length * len(self._taken)}"):
            code.line(*(f"{value} = {items}.pop({start})" for value in self._taken))
            with code.block(f"if type({self._taken[0]}) is not list"):
                yield
        if self._can_fail:
            code.line(*[f"{items}.append([])"] * len(self._taken))

    def keep(self, code: Code) -> None:
        for place, value in enumerate(self._given, -len(self._given)):
            code.line(
                f"{self._tail.items}[{place}] = {value}" if self._can_fail else f"{self._tail.items}.append({value})"
            )
