"""Sizes a turn by the state that it changes, since changed entries stay in memory until they are committed."""

from typing import Final

from headrace.state.cache import Cache

_FIRST_CHUNKS: Final = 32
# A key that comes several times in one run has its entries in the CPU's cache after the first.
_MOST_BATCHES: Final = 4
# The entries of a turn's rows are loaded together, and a small cache has no room for those of several batches.
_CACHE_BYTES_A_BATCH: Final = 16 * 2**20
_TURNS_A_BUDGET: Final = 8
# A tiny cache must not make every turn tiny.
_LEAST_TURN_BYTES: Final = 4 * 2**20


class StatePace:
    """A row's size says nothing of the state that it makes, so turns start small and grow while they change little."""

    def __init__(self, cache: Cache, batch_records: int) -> None:
        self.about_chunks = min(_FIRST_CHUNKS, batch_records)
        batches = min(_MOST_BATCHES, max(1, cache.budget_bytes // _CACHE_BYTES_A_BATCH))
        self._cache, self._most_chunks = cache, batch_records * batches
        self._turn_bytes = max(cache.budget_bytes / _TURNS_A_BUDGET, _LEAST_TURN_BYTES)
        self._dirty_bytes = 0.0

    def note_turn(self, *, stopped_short: bool) -> None:
        before_bytes, self._dirty_bytes = self._dirty_bytes, self._cache.dirty_bytes()
        share = (self._dirty_bytes - before_bytes) / self._turn_bytes
        if share > 1:
            self.about_chunks = max(1, int(self.about_chunks / share))
        elif stopped_short and share < 1 / 2:
            self.about_chunks = min(2 * self.about_chunks, self._most_chunks)

    def note_commit(self) -> None:
        self._dirty_bytes = 0
