"""Which slot a key belongs to. It is where Java's producer would put the key, on a topic with a partition a slot."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from headrace.connectors.kafka.partitioner import partition_of
from headrace.rows import Key
from headrace.runtime.dataflow.columns import for_distinct, has_repeats


def key_bytes(key: Key) -> bytes | None:
    """The Kafka key. There is none for null, nor where nothing is kept apart."""
    return key.encode("utf-8", "surrogatepass") if isinstance(key, str) else None


def slot_of(key: Key, slot_count: int) -> int:
    data = key_bytes(key)
    return 0 if data is None else partition_of(data, slot_count)


class SlotsByKey:
    """`slot_of` for one number of slots, and for many keys at once."""

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count

    def __getitem__(self, key: Key) -> int:
        return slot_of(key, self._slot_count)

    def of_each(self, keys: Sequence[Key]) -> list[int]:
        """A table of all keys met would not stay in the CPU's cache, and a look-up there costs more than the hash."""
        return for_distinct(self._hashed, keys)

    def are_all_in(self, keys: Sequence[Key], slot: int) -> bool:
        slots = self._hashed(list(set(keys)) if has_repeats(keys) else keys)
        return slots.count(slot) == len(slots)

    def _hashed(self, keys: Sequence[Any]) -> list[int]:
        count = self._slot_count
        try:
            return list(map(partition_of, map(str.encode, keys), repeat(count)))
        except (TypeError, UnicodeEncodeError):
            return [slot_of(key, count) for key in keys]
