"""Gives the chunks bound for one inlet their keys, and cuts those of several rows as the plan says."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from headrace.codegen import compile_key
from headrace.codegen.task import Chunk
from headrace.plan.expressions import Column, Expr, Type
from headrace.plan.stages import Inlet
from headrace.rows import WHOLE, Key, Row
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.columns import are_all, for_distinct


class KeySelector:
    def __init__(self, inlet: Inlet, position: int) -> None:
        self.inlet = inlet
        self._position = position
        self._key_of = None if inlet.key is None else _key_reader(inlet.key)
        is_number = isinstance(inlet.key, Column) and inlet.key.type in (Type.INT, Type.LONG)
        self._number_of = itemgetter(inlet.key.index) if isinstance(inlet.key, Column) and is_number else None

    def select(self, batch: PlacedBatch) -> PlacedBatch:
        key_of = self._key_of
        chunks: list[Any] = batch.chunks
        if key_of is not None and not are_all(tuple, chunks):
            return self._cut(batch, key_of)
        keys: list[Key] = [WHOLE] * len(chunks) if key_of is None else self._keys(chunks, key_of)
        inlets = [self._position] * len(chunks)
        return PlacedBatch(
            batch.times_ms, batch.lanes, batch.offsets, batch.paths, inlets, keys, chunks, batch.chunk_bytes
        )

    def _keys(self, rows: list[Row], key_of: Callable[[Row], Key]) -> list[Key]:
        if self._number_of and are_all(int, numbers := list(map(self._number_of, rows))):
            return for_distinct(lambda some: list(map(repr, some)), numbers)
        return list(map(key_of, rows))

    def _cut(self, batch: PlacedBatch, key_of: Callable[[Row], Key]) -> PlacedBatch:
        positions, paths, keys = [], [], []
        chunks: list[Chunk] = []
        for position, chunk in enumerate(batch.chunks):
            for number, (key, rows) in enumerate(self._pieces(chunk if isinstance(chunk, list) else [chunk], key_of)):
                positions.append(position)
                paths.append((*batch.paths[position], number))
                keys.append(key)
                chunks.append(rows if len(rows) > 1 else rows[0])
        return replace(
            batch.select(positions), paths=paths, inlets=[self._position] * len(keys), keys=keys, chunks=chunks
        )

    def _pieces(self, rows: list[Row], key_of: Callable[[Row], Key]) -> list[tuple[Key, list[Row]]]:
        if self.inlet.rejects_null:
            rows = sorted(rows, key=lambda row: key_of(row) is not None)
        if self.inlet.cut != "groups":
            # A record under a declared key is one run, unless its producer has mixed keys.
            return [(key, list(run)) for key, run in groupby(rows, key_of)]
        groups: dict[Key, list[Row]] = {}
        for row in rows:
            groups.setdefault(key_of(row), []).append(row)
        return list(groups.items())


def _key_reader(key: Expr) -> Callable[[Row], Key]:
    # Text is its own key, and fetching it in C saves a call for each event.
    return itemgetter(key.index) if isinstance(key, Column) and key.type is Type.STRING else compile_key(key)
