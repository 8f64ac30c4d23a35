"""Deals the entries of a drained app out to another number of slots."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, Final, NamedTuple

from headrace.deployment.moved_timers import Entry, GrowingQueue
from headrace.deployment.view_keys import ViewKeys, view_keys
from headrace.errors import HeadraceError
from headrace.operators.last_changes import SINCE_PART
from headrace.operators.timers import TIMER_PARTS, TimerQueue
from headrace.plan.stages import Stage
from headrace.rows import WHOLE, Key
from headrace.runtime.checkpoint.pruning import owners_in
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.layout import Layout
from headrace.state.cache import Cache
from headrace.state.packing import hashable
from headrace.state.records import EntryLoader, View

_CACHE_BYTES: Final = 16 * 2**20
# As stored. A page of a scan may stand for far more, since a large entry is in parts.
_BYTES_A_STEP: Final = 2 * 2**20
_TIMERS_A_STEP: Final = 20_000


class Moved(NamedTuple):
    slot: int
    space: str
    entries: dict[Any, Any]
    # Of the entries' layout.
    revision: int = 0


class _Owner(NamedTuple):
    name: str
    stage: Stage
    # Its state is not kept apart by key, so each of its new tasks gets all of it.
    is_whole: bool
    # For a view, whose addresses hold plain values.
    view_keys: ViewKeys | None = None


def moved_entries(old: Layout, new: Layout, views: Sequence[View]) -> Iterator[Moved]:
    """`views` has each old slot. An entry may come twice."""
    return _Dealer(old, new, views).deal()


def _entries_in(view: View) -> Iterator[tuple[tuple[str, int], dict[Any, Any]]]:
    """A few at a time, by their space and the revision of their layout."""
    reader, size_bytes = EntryLoader(view), 0
    for page in reader.pages():
        spaces: dict[tuple[str, int], dict[Any, Any]] = defaultdict(dict)
        for key, value in page.items():
            space, address = reader.address(key, value)
            entry, stored_bytes, revision = reader.entry(key, value)
            spaces[space, revision][address] = entry
            if (size_bytes := size_bytes + stored_bytes) >= _BYTES_A_STEP:
                yield from spaces.items()
                spaces, size_bytes = defaultdict(dict), 0
        yield from spaces.items()


def _by_slot(shares: Iterable[Iterable[Entry]]) -> Iterator[Moved]:
    for slot, share in enumerate(shares):
        yield from (Moved(slot, space, {address: entry}) for space, address, entry in share)


class _Dealer:
    def __init__(self, old: Layout, new: Layout, views: Sequence[View]) -> None:
        self._old, self._new, self._views = old, new, views
        self._slots = SlotsByKey(new.slot_count)
        plan = old.plan
        replicated = {name for name, table in plan.topology.tables.items() if table.replicated}
        self._owners = {
            f"{plan.state_names.get(name, name)}/": _Owner(name, stage, stage.mode == "single" or name in replicated)
            for stage in plan.stages
            for name in owners_in(plan, stage)
        }
        for name, stage, keys in view_keys(plan):
            self._owners[keys.prefix] = _Owner(name, stage, stage.mode == "single", keys)
        # The timer queues met so far, by their spaces' names up to the last slash.
        self._queues: dict[str, _Owner] = {}
        # By space: the latest time at which any slot began to store its keys' last changes.
        self._since_ms: dict[str, int] = {}

    def deal(self) -> Iterator[Moved]:
        for number, view in enumerate(self._views):
            for (space, revision), entries in _entries_in(view):
                yield from (moved._replace(revision=revision) for moved in self._move(number, space, entries))
        for queue, owner in self._queues.items():
            yield from self._move_timers(queue, owner)
        for space, since_ms in self._since_ms.items():
            yield from (Moved(slot, space, {WHOLE: [since_ms]}) for slot in range(self._new.slot_count))

    def _move(self, number: int, space: str, entries: dict[Any, Any]) -> Iterator[Moved]:
        owner = self._owners[max(filter(space.startswith, self._owners), key=len)]
        queue, _, part = space.rpartition("/")
        if owner.is_whole:
            if number == self._old.slots_of(owner.stage)[0]:
                yield from (Moved(slot, space, entries) for slot in self._new.slots_of(owner.stage))
        elif owner.view_keys and (own := queue.removeprefix(owner.view_keys.prefix)) in ("begun", "wake"):
            # Every task of a view has begun alike, and each sets its own timer again at its first step.
            yield from (Moved(slot, space, entries) for slot in range(self._new.slot_count) if own == "begun")
        elif part == SINCE_PART:
            [since_ms] = entries[WHOLE]
            self._since_ms[space] = max(since_ms, self._since_ms.get(space, since_ms))
        elif part in TIMER_PARTS:
            self._queues[queue] = owner
        else:
            shares: dict[int, dict[Any, Any]] = defaultdict(dict)
            for address, entry in entries.items():
                shares[self._slot_for(address, queue, number, owner)][address] = entry
            yield from (Moved(slot, space, share) for slot, share in shares.items())

    def _move_timers(self, queue: str, owner: _Owner) -> Iterator[Moved]:
        cache = Cache(_CACHE_BYTES)

        def pending(number: int, view: View) -> Iterator[tuple[int, Key, int]]:
            store = cache.open_view(view)
            for key, due_ms in TimerQueue(store, queue).pending():
                yield due_ms, key, self._slot_for(hashable(key), queue, number, owner)

        queues = [GrowingQueue(queue) for _ in range(self._new.slot_count)]
        old_queues = [pending(number, view) for number, view in enumerate(self._views)]
        for count, (due_ms, key, slot) in enumerate(heapq.merge(*old_queues, key=itemgetter(0)), 1):
            queues[slot].add(key, due_ms)
            if not count % _TIMERS_A_STEP:
                yield from _by_slot(one.take_finished() for one in queues)
        yield from _by_slot(one.take_rest() for one in queues)

    def _slot_for(self, address: Any, name: str, number: int, owner: _Owner) -> int:
        """`name` is that of the address's space, up to the last slash."""
        if owner.view_keys:
            return self._slots[owner.view_keys.key(name.removeprefix(owner.view_keys.prefix), address)]
        key = address[0] if isinstance(address, tuple) else address
        if key is not None:
            assert isinstance(key, str), f"{owner.name} runs by key, and has an entry that belongs to none"
            return self._slots[key]
        # Under a declared key, release 0.1.0 ran a null key's rows where they were read, so each slot may have its own.
        if number >= self._new.slot_count:
            raise HeadraceError(
                f"`{owner.name}` has state for rows with a null key in slot {number}, which can't be merged",
                hint=f"keep more than {number} slots, or run `headrace reset --query {owner.name!r}` first",
            )
        return number
