"""The contract that Redis and its twin in memory both keep."""

import pytest

from headrace.state.errors import StaleState
from headrace.state.records import CHECKPOINT, Changes
from headrace.state.slot import Slot


def changes(**records):
    return Changes.of((key.encode(), value and value.encode()) for key, value in records.items())


def scanned(view, prefix=b""):
    return {key: value for page in view.scan(prefix) for key, value in page.items() if key != CHECKPOINT}


def test_a_commit_writes_deletes_and_moves_the_checkpoint(slot):
    assert slot.checkpoint() is None
    slot.apply(None, b"1", changes(a="x", b="y"))
    slot.apply(b"1", b"2", changes(a=None, c="z"))
    assert slot.checkpoint() == b"2"
    assert slot.at(b"2").get([b"a", b"b", b"c"]) == [None, b"y", b"z"]
    assert slot.record_count() == 2
    assert slot.size_bytes() > 0


@pytest.mark.parametrize("previous", [None, b"0", b"2"])
def test_a_commit_applies_only_on_top_of_the_one_before(slot, previous):
    slot.apply(None, b"1", changes(a="x"))
    with pytest.raises(StaleState):
        slot.apply(previous, b"3", changes(a="wrong"))
    assert slot.at(b"1").get([b"a"]) == [b"x"]


def test_a_commit_whose_reply_was_lost_can_be_made_again(slot):
    for _ in range(2):
        slot.apply(None, b"1", changes(a="x"))
    assert slot.at(b"1").get([b"a"]) == [b"x"]


def test_a_flush_is_never_read_as_missing_entries(slot):
    slot.apply(None, b"1", changes(a="x"))
    slot.drop()
    with pytest.raises(StaleState):
        slot.at(b"1").get([b"a"])
    with pytest.raises(StaleState):
        scanned(slot.at(b"1"))
    with pytest.raises(StaleState):
        slot.apply(b"1", b"2", changes(b="y"))
    assert slot.checkpoint() is None


def test_a_commit_may_be_larger_than_lua_can_unpack(slot):
    keys = [b"%d" % n for n in range(20_001)]
    slot.apply(None, b"1", Changes(keys, keys, []))
    slot.apply(b"1", b"2", Changes([b"new"], [b"v"], keys[:10_001]))
    assert scanned(slot.at(b"2")) == {b"new": b"v"} | {key: key for key in keys[10_001:]}


@pytest.mark.parametrize("prefix", [b"a*", b"a?", b"a[b]", b"a\\", b"\x92\x00"])
def test_a_scan_takes_its_prefix_literally(slot, prefix):
    slot.apply(None, b"1", Changes([prefix + b"1", b"ab1"], [b"yes", b"no"], []))
    assert scanned(slot.at(b"1"), prefix) == {prefix + b"1": b"yes"}


def test_a_rebuild_replaces_everything_and_shows_only_when_finished(slot):
    slot.apply(None, b"old", changes(leftover="x"))
    slot.checkpoint()
    rebuild = slot.rebuild("me")
    rebuild.write(changes(a="1", b="2"))
    rebuild.write(changes(a=None))
    assert slot.checkpoint() is None
    for _ in range(2):
        rebuild.finish(b"new")
    assert scanned(slot.at(b"new")) == {b"b": b"2"}


def test_a_later_rebuild_ends_an_earlier_one(slot):
    earlier = slot.rebuild("zombie")
    earlier.write(changes(a="stale"))
    later = slot.rebuild("owner")
    with pytest.raises(StaleState):
        earlier.write(changes(b="stale"))
    with pytest.raises(StaleState):
        earlier.finish(b"1")
    later.finish(b"2")
    assert scanned(slot.at(b"2")) == {}


def test_a_rebuild_may_be_given_more_at_once_than_one_write_takes(slot):
    keys = [b"%d" % n for n in range(41)]
    values = [key.ljust(2**17) for key in keys]
    rebuild = slot.rebuild("me")
    rebuild.write(changes(gone="x"))
    rebuild.write(Changes(keys, values, [b"gone"]))
    rebuild.finish(b"1")
    assert scanned(slot.at(b"1")) == dict(zip(keys, values, strict=True))


def test_a_slot_is_found_by_its_app_until_all_its_hashes_are_dropped(slot):
    app = slot.name.partition(":")[0]
    assert slot.hashes.slot_names(app, 8) == []
    slot.rebuild("me")
    assert slot.hashes.slot_names(app, 8) == [slot.name]
    assert slot.hashes.slot_names(app[:-1] + "*", 8) == slot.hashes.slot_names(app[:-1], 8) == []
    slot.drop()
    assert slot.hashes.slot_names(app, 8) == []


def test_posts_set_and_delete_fields(slot):
    for key, value in (b"a", b"1"), (b"b", b"2"), (b"a", None):
        slot.hashes.post(slot.held_rows_name, key, value, 600_000)
    assert list(slot.hashes.scan(slot.held_rows_name, b"")) == [{b"b": b"2"}]


def test_starting_a_rebuild_spares_state_that_moved_on_since_it_was_seen(slot):
    zombie = Slot(slot.hashes, slot.name.partition(":")[0], 0, 1)
    assert zombie.checkpoint() is None
    slot.apply(None, b"1", changes(a="x"))
    zombie.rebuild("zombie")
    assert slot.checkpoint() == b"1"


def test_a_snapshot_stays_put_while_commits_go_on(slot):
    slot.apply(None, b"1", changes(kept="k", changed="c", deleted="d"))
    with slot.snapshot() as (checkpoint, view):
        slot.apply(b"1", b"2", changes(changed="c2", deleted=None, added="a"))
        slot.apply(b"2", b"3", changes(changed="c3"))
        assert checkpoint == b"1"
        assert view.get([b"changed", b"deleted", b"added"]) == [b"c", b"d", None]
        assert scanned(view) == {b"kept": b"k", b"changed": b"c", b"deleted": b"d"}
    assert scanned(slot.at(b"3")) == {b"kept": b"k", b"changed": b"c3", b"added": b"a"}


def test_snapshots_overlap_and_leave_nothing_behind(slot):
    slot.apply(None, b"1", changes(a="1"))
    with slot.snapshot() as (_, first):
        slot.apply(b"1", b"2", changes(a="2"))
        with slot.snapshot() as (_, second):
            slot.apply(b"2", b"3", changes(a="3"))
            assert [scanned(view) for view in (first, second, slot.at(b"3"))] == [{b"a": b"%d" % n} for n in (1, 2, 3)]
        slot.apply(b"3", b"4", changes(b="4"))
        assert scanned(first) == {b"a": b"1"}
    assert slot.record_count() == 2


@pytest.mark.parametrize("upset", [Slot.drop, lambda slot: slot.rebuild("me").finish(b"2")])
def test_a_snapshot_ends_when_its_hash_is_lost_or_replaced(slot, upset):
    slot.apply(None, b"1", changes(a="x"))
    with slot.snapshot() as (_, view):
        upset(slot)
        with pytest.raises(StaleState):
            view.get([b"a"])
