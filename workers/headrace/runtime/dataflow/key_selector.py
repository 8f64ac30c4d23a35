"""Turns the rows bound for one inlet into items: each with its key, and a chunk cut as the plan says."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from headrace.codegen import compile_key
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.stages import Inlet
from headrace.rows import WHOLE, Key, Row
from headrace.runtime.dataflow.order import CHUNK, KINDS, ROW, Item

# Port, key and payload.
Piece = tuple[int, Key, tuple[Any, ...]]


class KeySelector:
    def __init__(self, inlet: Inlet, position: int) -> None:
        self.inlet = inlet
        self._port = position * KINDS
        self._key_of = None if inlet.key is None else _key_reader(inlet.key)

    def items(self, times_ms: Iterable[int], lane: int, offsets: Iterable[int], rows: Sequence[Row]) -> list[Item]:
        """For records of one row each."""
        keys = repeat(WHOLE) if self._key_of is None else map(self._key_of, rows)
        return list(zip(times_ms, repeat(lane), offsets, repeat(()), repeat(self._port + ROW), keys, rows))

    def pieces(self, rows: Sequence[Row]) -> list[Piece]:
        key_of = self._key_of
        if key_of is None or len(rows) == 1:
            return [self._piece(key_of(rows[0]) if key_of else WHOLE, rows)]
        if self.inlet.rejects_null:
            rows = sorted(rows, key=lambda row: key_of(row) is not None)
        if self.inlet.cut != "groups":
            # A record under a declared key is one run, unless its producer has mixed keys.
            return [self._piece(key, list(run)) for key, run in groupby(rows, key_of)]
        groups: dict[Key, list[Row]] = {}
        for row in rows:
            groups.setdefault(key_of(row), []).append(row)
        return [self._piece(key, group) for key, group in groups.items()]

    def _piece(self, key: Key, rows: Sequence[Row]) -> Piece:
        return (self._port + ROW, key, rows[0]) if len(rows) == 1 else (self._port + CHUNK, key, tuple(rows))


def _key_reader(key: Expr) -> Callable[[Row], Key]:
    # Text is its own key, and fetching it in C saves a call for each event.
    return itemgetter(key.index) if isinstance(key, Column) and key.type is Type.STRING else compile_key(key)
