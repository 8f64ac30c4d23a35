"""Which slot a key belongs to. It is where Java's producer would put the key, on a topic with a partition a slot."""

from collections.abc import Sequence
from typing import Any, Final

from murmurhash2 import murmurhash2

from headrace.rows import Key
from headrace.runtime.dataflow.columns import for_distinct

_SEED: Final = 0x9747B28C
_MOST_REMEMBERED: Final = 150_000
_LONGEST_REMEMBERED: Final = 100


def key_bytes(key: Key) -> bytes | None:
    """The Kafka key. There is none for null, nor where nothing is kept apart."""
    return key.encode("utf-8", "surrogatepass") if isinstance(key, str) else None


def slot_of(key: Key, slot_count: int) -> int:
    data = key_bytes(key)
    return 0 if data is None else (murmurhash2(data, _SEED) & 0x7FFFFFFF) % slot_count


class SlotsByKey:
    """`slot_of` for one number of slots, and for many keys at once."""

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count
        # The keys that have been found in their own slots. One slot's are few enough to stay in the CPU's cache.
        self._in_slot: list[set[Key]] = [set() for _ in range(slot_count)]

    def __getitem__(self, key: Key) -> int:
        return slot_of(key, self._slot_count)

    def of_each(self, keys: Sequence[Key]) -> list[int]:
        """A table of all keys met would not stay in the CPU's cache, and a look-up there costs more than the hash."""
        return for_distinct(self._hashed, keys)

    def are_all_in(self, keys: Sequence[Key], slot: int) -> bool:
        known = self._in_slot[slot]
        if known.issuperset(keys):
            return True
        new = list(set(keys) - known)
        if self._hashed(new).count(slot) < len(new):
            return False
        if len(known) > _MOST_REMEMBERED // self._slot_count:
            known.clear()
        known.update([key for key in new if not isinstance(key, str) or len(key) <= _LONGEST_REMEMBERED])
        return True

    def _hashed(self, keys: Sequence[Any]) -> list[int]:
        count = self._slot_count
        try:
            return [(murmurhash2(key.encode(), _SEED) & 0x7FFFFFFF) % count for key in keys]
        except (AttributeError, UnicodeEncodeError):
            return [slot_of(key, count) for key in keys]
