"""The cache in front of Redis: a store for each slot that a worker owns, and one memory budget for them all."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice
from math import ceil
from typing import Any, Final, cast

from headrace.state.cached_space import CachedSpace
from headrace.state.records import Changes, EntryLoader, View, Writer, keys_of, space_prefix
from headrace.state.slot import Slot
from headrace.state.store import Space

_MB: Final = 2**20
# A larger commit would hold Redis up, and come near the transaction's time-out.
_MOST_DIRTY_BYTES: Final = 64 * _MB
# Evicting a little extra keeps it from happening at every miss.
_LOW_WATER: Final = 0.85
# A slot this small is read whole when it is opened, after which no look-up goes to Redis. The limits keep a
# takeover quick.
_SMALL_SLOT_RECORDS: Final = 10_000
_SMALL_SLOT_BYTES: Final = 2 * _MB


@dataclass
class Counters:
    """Running totals, in entries. A look-up that finds its entry is a bare dict access, so hits are counted in bulk."""

    # At hand when a batch asked for them ahead, or when they were changed while all their neighbours were cached.
    hits: int = 0
    # Fetched from Redis, ahead or not.
    misses: int = 0
    # The misses that took a round trip of their own, in the middle of an event.
    blocking_misses: int = 0
    evictions: int = 0
    written: int = 0
    deleted: int = 0


class Cache:
    """For one thread. Changed entries are never evicted, so the driver must commit when `needs_commit` says so."""

    def __init__(self, budget_bytes: int) -> None:
        self.budget_bytes = budget_bytes
        self.counters = Counters()
        self._stores: list[CachedStore] = []
        self._loaded_since_trim_bytes = 0.0

    def open(self, slot: Slot, checkpoint: bytes | None) -> "SlotStore":
        """The store of a slot that Redis holds at `checkpoint`. None is for a slot that has never committed."""
        store = SlotStore(self, slot, checkpoint)
        self._stores.append(store)
        return store

    def open_view(self, view: View) -> "CachedStore":
        """A store for reading: its changes go nowhere."""
        store = CachedStore(self, view, None)
        self._stores.append(store)
        return store

    def release(self, store: "CachedStore") -> None:
        if store in self._stores:
            self._stores.remove(store)

    @property
    def awaits_redis(self) -> bool:
        return any(store.awaits_redis for store in self._stores)

    def needs_commit(self) -> bool:
        """Whether changed entries take up their share of the budget. Ask once for each batch of events."""
        return self._dirty_bytes() > min(self.budget_bytes / 2, _MOST_DIRTY_BYTES)

    def resident_bytes(self) -> int:
        """An estimate of the memory that cached entries take."""
        return int(self._clean_bytes() + self._dirty_bytes())

    def entry_count(self) -> int:
        return sum(len(space.read) for space in self._spaces())

    def note_loaded(self, resident_bytes: float) -> None:
        self._loaded_since_trim_bytes += resident_bytes

    def make_room(self) -> None:
        """Before a load. Adding up the spaces takes too long to do at every miss."""
        if self._loaded_since_trim_bytes > self.budget_bytes / 32:
            self.trim()

    def trim(self) -> None:
        """Evict the same share of every space, until the cache is within its budget."""
        self._loaded_since_trim_bytes = 0
        allowed_bytes = max(self.budget_bytes - self._dirty_bytes(), self.budget_bytes / 2)
        spaces = [space for store in self._stores if not store.awaits_redis for space in store.spaces.values()]
        # Rounding down spares the small spaces, which tend to be hot. They only give way if that is not enough.
        for rounded in (int, int, ceil, ceil, ceil):
            held_bytes = self._clean_bytes()
            if held_bytes <= allowed_bytes:
                return
            share = 1 - _LOW_WATER * allowed_bytes / held_bytes
            self.counters.evictions += sum(space.evict(rounded(len(space.read) * share)) for space in spaces)

    def _spaces(self) -> Iterator[CachedSpace]:
        return (space for store in self._stores for space in store.spaces.values())

    def _clean_bytes(self) -> float:
        return sum(space.resident_bytes() for space in self._spaces())

    def _dirty_bytes(self) -> float:
        return sum(space.dirty_bytes() for space in self._spaces())


class CachedStore:
    """The engine's `Store` over a view. `whole` is every record of the view, if they are known."""

    def __init__(self, cache: Cache, view: View, whole: dict[bytes, bytes] | None) -> None:
        self.spaces: dict[str, CachedSpace] = {}
        # Changes were collected that Redis does not have yet, so a fetch would bring back old values.
        self.awaits_redis = False
        self._cache = cache
        self._reader = EntryLoader(view)
        self._whole = whole

    def space(self, name: str, empty: Callable[[], Any]) -> CachedSpace:
        if name not in self.spaces:
            space = self.spaces[name] = CachedSpace(name, empty, self, complete=self._whole is not None)
            if self._whole:
                prefix = space_prefix(name)
                for key in [key for key in self._whole if key.startswith(prefix)]:
                    value = self._whole.pop(key)
                    space.admit(self._reader.address(key, value)[1], *self._reader.entry(key, value))
        return self.spaces[name]

    @property
    def all_cached(self) -> bool:
        return self._whole is not None and all(space.complete for space in self.spaces.values())

    def prefetch(self, wanted: Iterable[tuple[Space, Iterable[Hashable]]]) -> None:
        self._cache.make_room()
        # Listed first, since working out an address may itself load entries.
        incomplete = [
            (space, dict.fromkeys(addresses))
            for space, addresses in cast(Iterable[tuple[CachedSpace, Iterable[Hashable]]], wanted)
            if not space.complete
        ]
        # More than this would be evicted before its turn came.
        room_bytes = max(self._cache.budget_bytes / 2, 16 * _MB)
        missing: dict[CachedSpace, dict[Hashable, None]] = {}
        for space, distinct in incomplete:
            absent = list(filterfalse(space.read.__contains__, distinct))
            self._cache.counters.hits += len(distinct) - len(absent)
            each_bytes = space.footprint.typical_bytes()
            if taken := dict.fromkeys(islice(absent, max(0, int(room_bytes / each_bytes)))):
                room_bytes -= len(taken) * each_bytes
                missing.setdefault(space, {}).update(taken)
        if missing:
            self._fetch(missing)

    def load(self, space: CachedSpace, address: Hashable) -> None:
        self._cache.make_room()
        self._cache.counters.blocking_misses += 1
        self._fetch({space: {address: None}})

    def stored_addresses(self, space: str) -> Iterator[Any]:
        return (self._reader.address(key, value)[1] for key, value in self._reader.records(space))

    def close(self) -> None:
        """Drop everything, uncommitted changes too."""
        self._cache.release(self)
        for space in self.spaces.values():
            space.clear()

    def _fetch(self, missing: dict[CachedSpace, dict[Hashable, None]]) -> None:
        keys = [key for space, addresses in missing.items() for key in keys_of(space.name, addresses)]
        records = zip(keys, self._reader.view.get(keys), strict=True)
        self._cache.counters.misses += len(keys)
        for space, addresses in missing.items():
            before_bytes = space.resident_bytes()
            for address, (key, value) in zip(addresses, records, strict=False):
                if value is None:
                    space.admit(address, space.blank, 0)
                else:
                    space.admit(address, *self._reader.entry(key, value))
            self._cache.note_loaded(max(0, space.resident_bytes() - before_bytes))


class SlotStore(CachedStore):
    """The store of a slot's owner. A commit is `collect`, then the Kafka transaction, then `apply`."""

    def __init__(self, cache: Cache, slot: Slot, checkpoint: bytes | None) -> None:
        self._slot = slot
        self._view = slot.at(checkpoint)
        limit_bytes = min(_SMALL_SLOT_BYTES, cache.budget_bytes // 256)
        super().__init__(cache, self._view, {} if checkpoint is None else _read_if_small(self._view, limit_bytes))
        self._writer = Writer({} if checkpoint is None else self._reader.large())

    @property
    def has_changes(self) -> bool:
        return any(space.edit for space in self.spaces.values())

    def collect(self) -> Changes:
        """What changed since the last commit. Nothing is evicted until it is applied. If it never is, `close`."""
        assert not self.awaits_redis, "the changes before these were never applied"
        counters = self._cache.counters
        for space in self.spaces.values():
            if space.edit:
                counters.hits += len(space.edit) if space.complete else 0
                space.collect(self._writer)
        changes = self._writer.take()
        self.awaits_redis = bool(changes)
        return changes

    def apply(self, checkpoint: bytes, changes: Changes) -> None:
        """Bring Redis up to a commit that Kafka has. After an `Outage`, the same call is safe to make again."""
        self._slot.apply(self._view.checkpoint, checkpoint, changes)
        self._view.checkpoint = checkpoint
        self.awaits_redis = False
        self._cache.counters.written += len(changes.keys)
        self._cache.counters.deleted += len(changes.deleted)
        # With other slots of this commit still to apply, this one would bear all the evictions.
        if not self._cache.awaits_redis:
            self._cache.trim()


def _read_if_small(view: View, limit_bytes: int) -> dict[bytes, bytes] | None:
    if view.count() > _SMALL_SLOT_RECORDS:
        return None
    records: dict[bytes, bytes] = {}
    for page in view.scan(b""):
        records |= page
        limit_bytes -= sum(map(len, page.values()))
        if limit_bytes < 0:
            return None
    return records
