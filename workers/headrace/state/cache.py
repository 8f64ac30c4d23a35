"""The cache in front of Redis: a store for each slot that a worker owns, and one memory budget for them all."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from math import ceil
from typing import Any, Final, cast

from headrace.errors import Interruption
from headrace.state.cached_space import CachedSpace
from headrace.state.evictions import Evictions
from headrace.state.records import Changes, EntryLoader, View, Writer, keys_of, space_prefix
from headrace.state.slot import Slot
from headrace.state.store import Space

_MB: Final = 2**20
# A larger commit would hold Redis up, and come near the transaction's time-out.
_MOST_COMMIT_BYTES: Final = 16 * _MB
# Evicting a little extra keeps it from happening at every miss.
_LOW_WATER: Final = 0.85
# While Kafka has yet to take a commit, only the newest entries can be evicted, so that is put off until here.
_HIGH_WATER: Final = 1.5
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
        self.evictions = Evictions(budget_bytes)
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

    def notice_writes(self, *, wait: bool = False) -> None:
        """Once Redis has a commit, its entries may be evicted. Raises what made a write fail."""
        waiting = [store for store in self._stores if store.awaits_redis]
        # With other slots of this commit still to be written, the first would bear all the evictions.
        if waiting and sum(store.settle(wait=wait) for store in waiting) == len(waiting):
            self.trim()

    def needs_commit(self) -> bool:
        """Whether changed entries take up their share of the budget. Ask once for each batch of events."""
        self.notice_writes()
        if self.dirty_bytes() > self.budget_bytes / 2:
            return True
        return sum([space.commit_bytes() for space in self._spaces() if space.edit]) > _MOST_COMMIT_BYTES

    def resident_bytes(self) -> int:
        """An estimate of the memory that cached entries take."""
        return int(self._clean_bytes() + self.dirty_bytes())

    def dirty_bytes(self) -> float:
        """What the changed entries take, until and while they are committed."""
        return sum([space.dirty_bytes() for space in self._spaces() if space.edit])

    def entry_count(self) -> int:
        return sum(len(space.read) for space in self._spaces())

    def note_loaded(self, resident_bytes: float) -> None:
        self._loaded_since_trim_bytes += resident_bytes

    def make_room(self) -> None:
        """Before a load. Adding up the spaces takes too long to do at every miss."""
        if self._loaded_since_trim_bytes > self.budget_bytes / 32:
            self.notice_writes(wait=self._clean_bytes() > self.budget_bytes)
            self.trim()
            if self._clean_bytes() > _HIGH_WATER * self.budget_bytes:
                waiting = (space for store in self._stores if store.awaits_redis for space in store.spaces.values())
                self.counters.evictions += sum(space.evict_unpinned() for space in waiting)

    def trim(self) -> None:
        """Evict the same share of every space, until the cache is within its budget."""
        self._loaded_since_trim_bytes = 0
        allowed_bytes = max(self.budget_bytes - self.dirty_bytes(), self.budget_bytes / 2)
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
            evictions = None if self._whole is None else self._cache.evictions
            space = self.spaces[name] = CachedSpace(name, empty, self, evictions)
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
            absent = space.uncached(distinct)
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

    def settle(self, *, wait: bool = True) -> bool:
        """Returns whether Redis has all the changes that were collected."""
        return True

    def close(self) -> None:
        """Drop everything, uncommitted changes too."""
        self._cache.release(self)
        for space in self.spaces.values():
            space.clear()

    def _fetch(self, missing: dict[CachedSpace, dict[Hashable, None]]) -> None:
        keys = [keys_of(space.name, addresses) for space, addresses in missing.items()]
        values = iter(self._reader.view.get(list(chain.from_iterable(keys))))
        for (space, addresses), own_keys in zip(missing.items(), keys, strict=True):
            before_bytes = space.resident_bytes()
            space.admit_all(addresses, own_keys, list(islice(values, len(own_keys))), self._reader)
            self._cache.counters.misses += len(own_keys)
            self._cache.note_loaded(max(0, space.resident_bytes() - before_bytes))


class SlotStore(CachedStore):
    """The store of a slot's owner. A commit is `collect`, then the Kafka transaction, then `apply`.

    Changed entries stay cached until Redis has them, so a read meanwhile asks only for what the write leaves alone.
    """

    def __init__(self, cache: Cache, slot: Slot, checkpoint: bytes | None) -> None:
        self._slot = slot
        self._view = slot.at(checkpoint)
        self._is_collected = False
        limit_bytes = min(_SMALL_SLOT_BYTES, cache.budget_bytes // 256)
        super().__init__(cache, self._view, {} if checkpoint is None else _read_if_small(self._view, limit_bytes))
        self._writer = Writer({} if checkpoint is None else self._reader.large())

    @property
    def has_changes(self) -> bool:
        return any(space.edit for space in self.spaces.values())

    def collect(self) -> Changes:
        """What changed since the last commit. It stays cached until it is applied. If it never is, `close`."""
        assert not self._is_collected, "the changes before these were never applied"
        if self.awaits_redis:
            self._cache.notice_writes(wait=True)
        self._slot.settle()
        counters = self._cache.counters
        for space in self.spaces.values():
            if space.edit:
                counters.hits += len(space.edit) if space.complete else 0
                space.collect(self._writer)
            space.pin()
        changes = self._writer.take()
        self.awaits_redis = self._is_collected = bool(changes)
        return changes

    def apply(self, checkpoint: bytes, changes: Changes) -> None:
        """Start to bring Redis up to a commit that Kafka has. If that fails, a later call raises: then `close`."""
        self._slot.begin_apply(self._view.checkpoint, checkpoint, changes)
        self._view.checkpoint, self._is_collected = checkpoint, False
        self._cache.counters.written += len(changes.keys)
        self._cache.counters.deleted += len(changes.deleted)

    def settle(self, *, wait: bool = True) -> bool:
        if not self._is_collected and self._slot.settle(wait=wait):
            self.awaits_redis = False
        return not self.awaits_redis

    def close(self) -> None:
        # The next owner would replay the write, but a stopped app should leave Redis up to date.
        with suppress(Interruption):
            self._slot.settle()
        super().close()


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
