"""Loads in one round trip the state that a batch's rows and timers will need."""

from collections.abc import Hashable, Iterable
from itertools import compress

from headrace.codegen.context import StageContext
from headrace.codegen.task import Batch, Chunk
from headrace.rows import Row
from headrace.state.store import Space


def prefetch(context: StageContext, batch: Batch, start: int, end: int) -> None:
    store = context.host.store
    if store.all_cached and not context.asks_database:
        return
    wanted: list[tuple[Space, Iterable[Hashable]]] = []
    if not store.all_cached:
        wanted += context.clock.wanted(batch.times_ms[end - 1])
        if context.stage.mode == "keyed" and batch.keys is not None:
            keys = set(batch.keys[start:end])
            wanted += [(space, keys) for owner in context.owners.values() for space in owner.spaces]
    for number in [batch.inlets] if isinstance(batch.inlets, int) else sorted(set(batch.inlets[start:end])):
        stream = context.stage.inlets[number].stream
        if context.prefetchers[stream] and (stream in context.asks_database or not store.all_cached):
            chunks: Iterable[Chunk] = batch.chunks[start:end]
            if not isinstance(batch.inlets, int):
                chunks = compress(chunks, map(number.__eq__, batch.inlets[start:end]))
            rows = _rows(chunks)
            wanted += [entries for prefetcher in context.prefetchers[stream] for entries in prefetcher(rows)]
    store.prefetch(wanted)


def _rows(chunks: Iterable[Chunk]) -> list[Row]:
    return [row for chunk in chunks for row in (chunk if isinstance(chunk, list) else (chunk,))]
