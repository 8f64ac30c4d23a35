"""Code for a short `length` window that only feeds aggregates.

It lies flat in the aggregates' entry, and keeps of each row only the values that they will subtract. An event then
costs one look-up, and no row outlives its batch to scatter the heap.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from headrace.codegen.context import guarded
from headrace.codegen.groups import Tail
from headrace.codegen.module import Code


class ShortWindow:
    def __init__(self, length: int, tail: Tail, values: Sequence[str]) -> None:
        """`values` are the variables to keep."""
        self._length, self._tail = length, tail
        self._taken, self._given = values or ["nothing"], values or ["None"]
        # The statements that give a row its place, when it has been counted and when it has failed.
        self.keep = [f"{tail.items}.append({value})" for value in self._given]
        self.keep_failed = [f"{tail.items}.append([])"] * len(self._given)

    @contextmanager
    def making_room(self, code: Code, otherwise: str | None = None) -> Iterator[None]:
        """The block runs with the values of the row that leaves, if one does. If none does, `otherwise` runs."""
        items, start = self._tail
        with code.block(f"if len({items}) >= {start + self._length * len(self._taken)}"):
            code.line(*(f"{value} = {items}.pop({start})" for value in self._taken))
            with code.block(f"if type({self._taken[0]}) is not list"):
                yield
            _write_else(code, otherwise)
        _write_else(code, otherwise)

    @contextmanager
    def each(self, code: Code) -> Iterator[None]:
        """The block runs with the values of each row that is counted. A row for which it raises has failed."""
        (items, start), width = self._tail, len(self._taken)
        with code.block(f"for at in range({start}, len({items}), {width})"):
            code.line(f"{', '.join(self._taken)}, = {items}[at : at + {width}]")
            with (
                code.block(f"if type({self._taken[0]}) is not list"),
                guarded(code, True, "ignore(error)", f"{items}[at : at + {width}] = [[] for _ in range({width})]"),
            ):
                yield


def _write_else(code: Code, statement: str | None) -> None:
    if statement:
        with code.block("else"):
            code.line(statement)
