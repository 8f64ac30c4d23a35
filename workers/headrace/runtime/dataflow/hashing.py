"""Which slot a key belongs to. It is where Java's producer would put the key, on a topic with a partition a slot."""

from collections.abc import Sequence
from typing import Final

from murmurhash2 import murmurhash2

from headrace.rows import Key

_SEED: Final = 0x9747B28C
_MOST_REMEMBERED: Final = 150_000
_LONGEST_REMEMBERED: Final = 100


def key_bytes(key: Key) -> bytes | None:
    """The Kafka key. There is none for null, nor where nothing is kept apart."""
    return key.encode("utf-8", "surrogatepass") if isinstance(key, str) else None


def slot_of(key: Key, slot_count: int) -> int:
    data = key_bytes(key)
    return 0 if data is None else (murmurhash2(data, _SEED) & 0x7FFFFFFF) % slot_count


class SlotsByKey(dict[Key, int]):
    """`slot_of` at the cost of a look-up, for keys that recur."""

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count
        # The keys that have been found in their own slots. One slot's are few enough to stay in the CPU's cache.
        self._in_slot: list[set[Key]] = [set() for _ in range(slot_count)]

    def __missing__(self, key: Key) -> int:
        slot = slot_of(key, self._slot_count)
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        if not isinstance(key, str) or len(key) <= _LONGEST_REMEMBERED:
            self[key] = slot
        return slot

    def of_each(self, keys: Sequence[Key]) -> list[int]:
        return list(map(self.__getitem__, keys))

    def are_all_in(self, keys: Sequence[Key], slot: int) -> bool:
        known = self._in_slot[slot]
        if known.issuperset(keys):
            return True
        new = set(keys) - known
        if any(slot_of(key, self._slot_count) != slot for key in new):
            return False
        if len(known) > _MOST_REMEMBERED // self._slot_count:
            known.clear()
        known.update([key for key in new if not isinstance(key, str) or len(key) <= _LONGEST_REMEMBERED])
        return True
