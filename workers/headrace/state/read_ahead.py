"""A view for readers that may go on to ask for most of a slot, one entry at a time."""

from collections.abc import Iterator, Sequence
from typing import Final

from headrace.state.records import View

# A round trip costs about as much as scanning this many records.
_RECORDS_A_TRIP: Final = 30
_LEAST_TRIPS: Final = 20
# A record's two objects and its place in a dict.
_OVERHEAD_BYTES: Final = 150


class ReadAhead:
    """Once its round trips have cost what a scan would, it scans, and keeps as many records as the budget allows."""

    def __init__(self, view: View, budget_bytes: int) -> None:
        self._view, self._budget_bytes = view, budget_bytes
        self._trips_left = max(_LEAST_TRIPS, view.count() // _RECORDS_A_TRIP)
        self._kept: dict[bytes, bytes] = {}
        self._has_all = False

    def scan(self, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        return self._view.scan(prefix)

    def count(self) -> int:
        return self._view.count()

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        if self._has_all or all(key in self._kept for key in keys):
            return list(map(self._kept.get, keys))
        self._trips_left -= 1
        if not self._trips_left:
            self._has_all = self._keep(self._view.scan(b""))
        return self._view.get(keys)

    def _keep(self, pages: Iterator[dict[bytes, bytes]]) -> bool:
        left_bytes = self._budget_bytes
        for page in pages:
            left_bytes -= sum(map(len, [*page, *page.values()])) + _OVERHEAD_BYTES * len(page)
            if left_bytes < 0:
                return False
            self._kept |= page
        return True
