"""How much memory a space's entries take, estimated from their stored sizes and a few samples.

Measuring a Python object means walking it, which is too slow to do for each. Its stored size is free, but is from
one to sixty times smaller. So each space learns its own ratio.
"""

from collections.abc import Hashable
from sys import getsizeof
from typing import Any, Final

from headrace.state.packing import pack, unpacked

# An entry's place in two dicts, which keep room to grow, and its size as an int.
_BOOKKEEPING_BYTES: Final = 220
# On its way to Kafka and Redis, a changed entry is held this many more times in its stored form, beside its key.
_COMMIT_COPIES: Final = 4
_COMMIT_BYTES: Final = 600
_LONGEST_GAP: Final = 1024
_DECAY: Final = 0.9
# Python's allocator rounds sizes up to 16 bytes.
_ROUNDING_BYTES: Final = 8


class Footprint:
    def __init__(self) -> None:
        self.next_sample = 1
        self._samples = self._address_bytes = self._resident_bytes = self._stored_bytes = 0.0
        self._fixed_bytes = float(_BOOKKEEPING_BYTES)
        self._inflation = 1.0
        self.typical_stored_bytes = 0.0

    def sample(self, address: Hashable, entry: Any, entries_seen: int) -> None:
        """Learn from one entry. Samples come often at first, and then once in about a thousand entries."""
        # A packed entry may be unpacked at any time, so there must be room for that.
        entry = unpacked(entry)
        self.next_sample = entries_seen + min(entries_seen, _LONGEST_GAP)
        self._samples = self._samples * _DECAY + 1
        self._address_bytes = self._address_bytes * _DECAY + _deep_size(address)
        self._resident_bytes = self._resident_bytes * _DECAY + _deep_size(entry)
        self._stored_bytes = self._stored_bytes * _DECAY + len(pack(entry)) + 1
        self._fixed_bytes = _BOOKKEEPING_BYTES + self._address_bytes / self._samples
        self._inflation = self._resident_bytes / self._stored_bytes
        self.typical_stored_bytes = self._stored_bytes / self._samples

    def resident_bytes(self, entries: int, stored_bytes: float) -> float:
        return entries * self._fixed_bytes + stored_bytes * self._inflation

    def typical_bytes(self) -> float:
        """What an entry of unknown size takes."""
        return self.resident_bytes(1, self.typical_stored_bytes)

    def dirty_bytes(self, entries: int) -> float:
        """What this many changed entries take, until and while they are committed."""
        return entries * (self.typical_bytes() + _COMMIT_BYTES + self.typical_stored_bytes * _COMMIT_COPIES)


def _deep_size(value: Any) -> int:
    total = 0
    pending = [value]
    while pending:
        value = pending.pop()
        if value is None or (isinstance(value, int) and -5 <= value <= 256):
            # Python keeps one of each of these.
            continue
        total += getsizeof(value) + _ROUNDING_BYTES
        if isinstance(value, list | tuple | dict):
            pending += value
        if isinstance(value, dict):
            pending += value.values()
    return total
