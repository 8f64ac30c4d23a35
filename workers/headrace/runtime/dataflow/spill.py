"""Held rows that a worker's memory has no room for, as pages in Redis.

The pages are scratch, and no part of a checkpoint: after any failure the rows are read again from Kafka.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Final, NamedTuple
from uuid import uuid4

from headrace.errors import Outage
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.sealed import SealedBatch, unseal
from headrace.state.errors import StaleState
from headrace.state.hashes import Hashes
from headrace.state.records import Changes

_PAGES_A_DELETION: Final = 64


class Page(NamedTuple):
    key: bytes
    chunks: int


class SpilledPages:
    """One slot's. Raises `StaleState` if Redis has lost them, or another owner has taken the hash."""

    def __init__(self, hashes: Hashes, name: str) -> None:
        self._hashes, self._name = hashes, name
        self._owner, self._serial = uuid4().hex, count()
        # What the hash holds in a checkpoint's place. It fences an ex-owner's writes.
        self._token: bytes | None = None
        self._unread = 0
        self._read: list[bytes] = []

    def clear(self) -> None:
        self._hashes.drop(self._name)
        self._token, self._read = None, []

    def write(self, batches: Sequence[SealedBatch]) -> list[Page]:
        pages = [Page(self._new_name(), len(batch)) for batch in batches]
        self._apply([page.key for page in pages], [batch.data for batch in batches])
        self._unread += len(pages)
        return pages

    def take(self, page: Page) -> PlacedBatch:
        [data] = self._hashes.get(self._name, [page.key])
        if data is None:
            raise self._lost()
        self._unread -= 1
        self._read.append(page.key)
        if not self._unread:
            self.clear()
        elif len(self._read) >= _PAGES_A_DELETION:
            self._apply([], [])
        return unseal(data)

    def close(self) -> None:
        if self._token:
            # The next owner clears it too.
            with suppress(Outage):
                self.clear()

    def _apply(self, keys: list[bytes], values: list[bytes]) -> None:
        token = self._new_name()
        if not self._hashes.apply(self._name, self._token, token, Changes(keys, values, self._read)):
            raise self._lost()
        self._token, self._read = token, []

    def _new_name(self) -> bytes:
        return f"{self._owner}:{next(self._serial)}".encode()

    def _lost(self) -> StaleState:
        return StaleState(f"{self._name} in Redis has lost rows that were waiting there")
