"""A real Redis Cluster of three shards, with a password and TLS. It keeps the contract of `test_slot` too."""

import re
from collections import Counter
from contextlib import closing
from uuid import uuid4

import pytest
from redis.crc import key_slot

from headrace.connectors.redis.cluster import tagged_slot_name
from headrace.connectors.redis.failures import RedisRefusal
from headrace.connectors.redis.hashes import RedisHashes
from headrace.deployment.stored_slots import drop_slots
from headrace.errors import Outage
from headrace.state.errors import RedisFull
from headrace.state.records import Changes
from headrace.state.slot import Slot
from stack.redis_groups import RedisCluster
from stack.server import free_port
from tests.harness import ROOT
from tests.redis_builds import BUILDS, make_tls, program_of
from tests.state.test_slot import *  # noqa: F403
from tests.state.test_slot import changes, scanned

pytestmark = pytest.mark.services

MANUAL = (ROOT / "docs/redis.md").read_text()


@pytest.fixture(scope="module", params=BUILDS)
def cluster(request, tmp_path_factory):
    options = {"password": "hunter2", "tls": make_tls(tmp_path_factory.mktemp("tls"))}
    # No node fails here, so none may be taken for dead on a busy machine.
    settings = {"cluster-node-timeout": "60000"}
    with RedisCluster(replicas=False, program=program_of(request.param), settings=settings, **options) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def hashes(cluster):
    """As a user with just the rights that the manual lists."""
    rights = re.search(r"(?s)```text\n~APP:\* (.*?)```", MANUAL)[1].split()
    for node in cluster.nodes:
        node.call("ACL", "SETUSER", "headrace", "on", ">hunter2", "~app-*", *rights)
    with closing(RedisHashes(cluster.url.replace("//:", "//headrace:"))) as hashes:
        yield hashes


@pytest.fixture
def slot(hashes):
    return Slot(hashes, f"app-{uuid4().hex}", 0, 1)


def another_primary(cluster, key):
    holder = cluster.primary_of(key)
    return next(node for node in cluster.nodes if node is not holder)


@pytest.mark.parametrize("shards", [2, 3, 4, 5, 6, 7, 8, 12, 16])
def test_no_shard_has_two_slots_more_than_another(shards):
    ends = [round(16384 * (shard + 1) / shards) for shard in range(shards)]
    for slot_count in [*range(1, 65), 96, 128, 255, 256]:
        names = (tagged_slot_name("shop", number, slot_count) for number in range(slot_count))
        held = Counter(sum(key_slot(name.encode()) >= end for end in ends) for name in names)
        assert {held[shard] for shard in range(shards)} <= {slot_count // shards, -(-slot_count // shards)}


def test_the_names_are_those_of_the_manual_and_small_apps_begin_on_different_shards():
    assert f"`{tagged_slot_name('shop', 0, 6)}`" in MANUAL
    assert {key_slot(tagged_slot_name(f"app{n}", 0, 3).encode()) * 3 // 16384 for n in range(20)} == {0, 1, 2}


def test_any_node_leads_to_six_slots_on_three_shards(cluster, hashes):
    for number in range(6):
        Slot(hashes, "app-six", number, 6).apply(None, b"%d" % number, changes(a="x"))
    assert [len(node.call("KEYS", "app-six:*")) for node in cluster.nodes[:3]] == [2, 2, 2]
    dead_first = cluster.url.replace("@", f"@127.0.0.1:{free_port()},")
    for url in (cluster.nodes[2].url, dead_first):
        with closing(RedisHashes(url)) as other:
            other.check()
            slots = [Slot(other, "app-six", number, 6) for number in range(6)]
            assert [slot.checkpoint() for slot in slots] == [b"%d" % number for number in range(6)]
            assert [other.shard_of(one.name) for one in slots] == [cluster.primary_of(s.name).address for s in slots]


def test_the_hashes_of_another_number_of_slots_are_dropped(hashes):
    slots = [Slot(hashes, "app-grown", number, count) for count in (2, 5) for number in range(count)]
    for slot in slots:
        slot.apply(None, b"1", changes(a="x"))
    drop_slots(hashes, "app-grown", 5)
    assert hashes.slot_names("app-grown", 256) == sorted(slot.name for slot in slots[2:])
    drop_slots(hashes, "app-grown")
    assert hashes.slot_names("app-grown", 256) == []


@pytest.mark.parametrize("name", ["app-*", "app-ke?t", "app-[k]ept", "app-\\kept", "app-kep"])
def test_a_name_is_never_taken_for_a_pattern(hashes, name):
    kept = Slot(hashes, "app-kept", 0, 1)
    kept.apply(None, b"1", changes(a="x"))
    assert hashes.slot_names(name, 256) == []
    drop_slots(hashes, name)
    assert kept.checkpoint() == b"1"


def test_a_wrong_password_certificate_or_database_is_named(cluster):
    with pytest.raises(RedisRefusal, match="password") as raised:
        RedisHashes(cluster.url.replace("hunter2", "hunter3")).check()
    assert "hunter3" not in raised.value.render()
    with pytest.raises(Outage, match="certificate"):
        RedisHashes(cluster.url.partition("?")[0]).check()
    with pytest.raises(RedisRefusal, match="only database 0"):
        RedisHashes(cluster.url.replace("?", "/2?")).check()


def test_the_shard_that_evicts_or_is_full_is_named(cluster, slot):
    shard = cluster.primary_of(slot.name)
    try:
        shard.call("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(RedisFull, match=f"{shard.address} is full"):
            slot.apply(None, b"1", changes(a="x"))
        shard.call("CONFIG", "SET", "maxmemory", 0)
        shard.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        with pytest.raises(RedisRefusal, match=f"{shard.address} has maxmemory-policy allkeys-lru"):
            slot.hashes.check()
    finally:
        shard.call("CONFIG", "SET", "maxmemory", 0)
        shard.call("CONFIG", "SET", "maxmemory-policy", "noeviction")


def test_a_scan_sees_every_record_though_its_hash_moves_between_two_pages(cluster, slot):
    keys = [b"%d" % n for n in range(9000)]
    slot.apply(None, b"1", Changes(keys, keys, []))
    pages = slot.at(b"1").scan(b"")
    seen = next(pages) | next(pages)
    finish = cluster.begin_move(slot.name, another_primary(cluster, slot.name))
    seen |= next(pages) | next(pages)
    finish()
    assert set(keys) <= {*seen, *(key for page in pages for key in page)}


def test_commits_and_snapshots_go_on_while_a_new_shard_gets_its_first_hash_slot(cluster):
    slot = Slot(RedisHashes(cluster.url), "newcomer", 0, 1)
    slot.apply(None, b"1", changes(a="1"))
    with slot.snapshot() as (_, view):
        finish = cluster.begin_move(slot.name, newcomer := cluster.add_shard())
        slot.apply(b"1", b"2", changes(a="2"))
        assert scanned(view) == {b"a": b"1"}
    slot.apply(b"2", b"3", changes(b="3"))
    assert scanned(slot.at(b"3")) == {b"a": b"2", b"b": b"3"}
    # A rebuild names a key that neither shard has.
    with pytest.raises(Outage, match="is moving a slot's keys"):
        slot.rebuild("me")
    finish()
    slot.apply(b"3", b"4", changes(a=None))
    assert scanned(slot.at(b"4")) == {b"b": b"3"}
    assert newcomer.call("EXISTS", slot.name)
