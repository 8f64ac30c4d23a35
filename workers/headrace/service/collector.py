"""Keeps Python's garbage collector from walking state, which holds no garbage."""

import gc
from types import TracebackType
from typing import Any, Final, Self

# Rows and entries make no cycles, so looking for them at the default rate only costs time.
_AFTER_OBJECTS: Final = 500_000
# About what the cache grows by with each list or tuple that it keeps.
_BYTES_AN_OBJECT: Final = 150


class Collector:
    """Python collects once enough objects have been added. Those that the cache's growth accounts for don't count."""

    def __init__(self) -> None:
        self._cached_bytes = self._collected_at_bytes = 0
        self._thresholds = gc.get_threshold()

    def __enter__(self) -> Self:
        gc.set_threshold(_AFTER_OBJECTS)
        gc.callbacks.append(self._note_collection)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        gc.callbacks.remove(self._note_collection)
        gc.set_threshold(*self._thresholds)

    def note_cache(self, cached_bytes: int) -> None:
        self._cached_bytes = cached_bytes
        gc.set_threshold(_AFTER_OBJECTS + max(0, cached_bytes - self._collected_at_bytes) // _BYTES_AN_OBJECT)

    def _note_collection(self, phase: str, counts: dict[str, Any]) -> None:
        self._collected_at_bytes = self._cached_bytes
        self.note_cache(self._cached_bytes)
