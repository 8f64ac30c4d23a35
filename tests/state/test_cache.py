import random
import tracemalloc
from itertools import count

import pytest

from headrace.state.cache import Cache
from headrace.state.errors import CorruptState, StaleState
from headrace.state.memory import MemoryStore
from headrace.state.memory_hashes import MemoryHashes
from headrace.state.records import CHECKPOINT, PART_BYTES
from headrace.state.slot import Slot
from headrace.state.store import Revised

MB = 2**20
_checkpoints = count()


def commit(store, *, wait=True):
    changes = store.collect()
    store.apply(b"%d" % next(_checkpoints), changes)
    store.settle(wait=wait)
    return changes


def reopen(slot, budget_bytes=0):
    """A new owner. With no budget its cache starts cold and keeps nothing across a commit."""
    cache = Cache(budget_bytes)
    return cache, cache.open(slot, slot.checkpoint())


@pytest.mark.parametrize("budget_bytes", [0, 6000, 64 * MB])
@pytest.mark.parametrize("seed", range(3))
def test_it_behaves_like_memory_and_its_changelog_rebuilds_redis(slot, seed, budget_bytes):
    rng, model, changelog = random.Random(seed), MemoryStore(), {}
    addresses = [None, 0, "", "é", "x" * 2000, ("x" * 2000, 1), 2**70, "\ud800", *((f"k{n}", n) for n in range(20))]
    cache, store = reopen(slot, budget_bytes)
    collected = None
    for step in range(1500):
        name, address, dice = rng.choice(["q/a", "q/ab"]), rng.choice(addresses), rng.random()
        real, expected = store.space(name, list), model.space(name, list)
        if dice < 0.35:
            real.edit[address].append(step)
            expected.edit[address].append(step)
        elif dice < 0.45:
            real.edit[address].clear()
            expected.edit[address].clear()
        elif dice < 0.55:
            real.delete(address)
            expected.delete(address)
        elif dice < 0.6:
            store.prefetch([(real, rng.choices(addresses, k=8))])
        elif dice < 0.63:
            assert sorted(map(ascii, real.addresses())) == sorted(map(ascii, expected.addresses()))
        elif dice < 0.66 and collected is None:
            collected = store.collect()
            changelog.update(collected.records())
        elif dice < 0.7:
            if collected is not None:
                store.apply(b"%d" % next(_checkpoints), collected)
                collected = None
            changelog.update(commit(store, wait=False).records())
            cache.trim()
            if rng.random() < 0.3:
                cache, store = reopen(slot, budget_bytes)
        else:
            assert real.read[address] == expected.read[address]
    if collected is not None:
        store.apply(b"%d" % next(_checkpoints), collected)
    changelog.update(commit(store).records())
    in_redis = {key: value for page in slot.at(slot.checkpoint()).scan(b"") for key, value in page.items()}
    del in_redis[CHECKPOINT]
    assert in_redis == {key: value for key, value in changelog.items() if value is not None}
    assert len(in_redis) == model.entry_count()


def test_a_slot_that_started_empty_asks_redis_nothing_and_an_empty_key_costs_nothing(slot):
    cache, store = reopen(slot, 64 * MB)
    space = store.space("q/a", list)
    assert space.read["only read"] == []
    space.edit["came and went"].append(1)
    space.edit["came and went"].pop()
    space.delete("never there")
    assert len(commit(store)) == 0
    assert store.all_cached
    assert (cache.entry_count(), cache.counters.misses) == (0, 0)


def test_a_prefetch_spares_the_round_trips_also_for_entries_that_are_missing(slot):
    _, store = reopen(slot)
    store.space("q/a", list).edit["there"].append("x" * 5000)
    commit(store)
    cache, store = reopen(slot, MB)
    space = store.space("q/a", list)
    assert not store.all_cached
    store.prefetch([(space, ["there", "missing", "there"])])
    assert (len(space.read["there"]), space.read["missing"]) == (1, [])
    assert (cache.counters.misses, cache.counters.blocking_misses) == (2, 0)


def test_a_small_slot_is_all_cached_after_a_takeover(slot):
    _, store = reopen(slot)
    store.space("q/a", dict).edit["k", 1]["n"] = 1
    commit(store)
    cache, store = reopen(slot, 64 * MB)
    assert store.space("q/a", dict).read["k", 1] == {"n": 1}
    assert store.all_cached
    assert cache.counters.misses == 0


def test_changes_stay_cached_until_redis_has_them(slot):
    cache, store = reopen(slot)
    space = store.space("q/a", list)
    space.edit["k"].append(1)
    assert cache.needs_commit()
    cache.trim()
    changes = store.collect()
    cache.trim()
    assert space.read["k"] == [1]
    store.apply(b"1", changes)
    cache.trim()
    assert cache.entry_count() == 1
    cache.notice_writes(wait=True)
    assert (cache.entry_count(), store.all_cached, cache.needs_commit()) == (0, False, False)
    assert space.read["k"] == [1]


def test_what_is_read_in_the_middle_of_a_commit_does_not_pile_up(slot):
    cache, store = reopen(slot, MB // 4)
    space, keys = store.space("q/a", list), range(2000)
    for key in keys:
        space.edit[key].append("x" * 1000)
    commit(store)
    cache, store = reopen(slot, MB // 4)
    space = store.space("q/a", list)
    space.edit[0].append("changed")
    space.delete(1)
    changes = store.collect()
    space.edit[2].append("later")
    for key in keys[3:]:
        assert space.read[key] == ["x" * 1000]
        assert cache.resident_bytes() < 2 * cache.budget_bytes
    assert [space.read[key][-1:] for key in keys[:3]] == [["changed"], [], ["later"]]
    store.apply(b"next", changes)
    assert len(commit(store)) == 1


def test_after_evictions_only_the_keys_that_left_are_looked_up(slot):
    cache, store = reopen(slot)
    space = store.space("q/a", list)
    for key in range(3):
        space.edit[key].append(key)
    commit(store)
    cache.trim()
    store.prefetch([(space, [0, 10])])
    space.edit[11].append(11)
    space.delete(12)
    space.delete(2)
    assert [space.read[key] for key in (0, 1, 2, 10, 11, 13)] == [[0], [1], [], [], [11], []]
    assert (cache.counters.misses, cache.counters.blocking_misses) == (2, 1)
    changes = commit(store)
    assert (len(changes.keys), len(changes.deleted)) == (1, 1)


def test_a_miss_after_a_flush_stops_the_task(slot):
    cache, store = reopen(slot)
    space = store.space("q/a", list)
    space.edit["k"].append(1)
    commit(store)
    cache.trim()
    slot.drop()
    with pytest.raises(StaleState):
        space.read["k"]


def test_reads_go_on_while_a_commit_is_on_its_way_and_still_check_the_checkpoint():
    slot = Slot(MemoryHashes(), "app", 0, 1)
    _, store = reopen(slot)
    for key in ("changed", "deleted", "cold", "colder"):
        store.space("q/a", list).edit[key].append("x" * 5000)
    commit(store)
    before = slot.checkpoint()
    _, store = reopen(slot, MB)
    space = store.space("q/a", list)
    space.edit["changed"][:] = [2]
    space.delete("deleted")
    commit(store, wait=False)
    assert (space.read["changed"], space.read["deleted"], len(space.read["cold"])) == ([2], [], 1)
    assert slot.hashes.hashes[slot.name][CHECKPOINT] == before
    slot.hashes.hashes.clear()
    with pytest.raises(StaleState):
        space.read["colder"]
    with pytest.raises(StaleState):
        store.collect()


@pytest.mark.parametrize("budget_bytes", [0, 64 * MB])
def test_an_entry_of_an_earlier_layout_is_upgraded_once(slot, budget_bytes):
    keys = ["changed", "read", "x" * 2000]
    _, store = reopen(slot)
    for key in keys:
        store.space("q/a", list).edit[key].append(5)
    commit(store)
    revised = Revised(list, [lambda old: [old[0] * 100]])
    for expected in (500, 501):
        _, store = reopen(slot, budget_bytes)
        space = store.space("q/a", revised)
        assert [space.read[key] for key in keys] == [[expected], [500], [expected]]
        for key in keys[::2]:
            space.edit[key][0] += 1
        commit(store)
    with pytest.raises(CorruptState, match="unknown revision 1"):
        reopen(slot, budget_bytes)[1].space("q/a", list).read["changed"]


def test_a_large_entry_travels_in_parts_and_leaves_none_behind(slot):
    for size in (3 * MB, MB, 10, 2 * MB):
        _, store = reopen(slot)
        store.space("q/a", list).edit["k"][:] = ["x" * size]
        changes = commit(store)
        assert max(map(len, changes.values)) <= PART_BYTES
        assert slot.record_count() == (1 if size < PART_BYTES else 3 + size // PART_BYTES)
        for budget_bytes in (0, 1024 * MB):
            assert reopen(slot, budget_bytes)[1].space("q/a", list).read["k"] == ["x" * size]
    cache, store = reopen(slot)
    store.space("q/a", list).delete("k")
    commit(store)
    assert (slot.record_count(), cache.counters.misses) == (0, 0)


@pytest.mark.parametrize(
    ("entry", "entries"),
    [
        pytest.param(lambda n: [n], 12_000, id="counters"),
        pytest.param(lambda n: [f"{n:02000}"], 4000, id="texts"),
        pytest.param(lambda n: [[n + 1000 + i, 0.5 + i, f"u{i}"] for i in range(100)], 300, id="pages"),
        pytest.param(lambda n: [[[] for _ in range(200)]], 500, id="tiny when stored"),
    ],
)
def test_the_budget_bounds_real_memory_across_slots(entry, entries):
    hashes = MemoryHashes()
    slots = [Slot(hashes, "app", number, 2) for number in range(2)]
    for slot in slots:
        _, store = reopen(slot)
        for n in range(entries):
            store.space("q/a", list).edit[f"key{n}"].extend(entry(n))
        commit(store)
    cache = Cache(MB)
    spaces = [cache.open(slot, slot.checkpoint()).space("q/a", list) for slot in slots]
    tracemalloc.start()
    try:
        assert all(space.read[f"key{n}"] for n in range(entries) for space in spaces)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.5 * MB < peak_bytes < 1.2 * MB
