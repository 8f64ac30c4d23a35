"""A real primary and its replica under three Sentinels, with passwords and TLS."""

import re
from contextlib import closing, suppress

import pytest

from headrace.connectors.redis.failures import RedisRefusal
from headrace.connectors.redis.hashes import RedisHashes
from headrace.errors import Outage
from headrace.state.errors import StaleState
from headrace.state.records import Changes
from headrace.state.slot import Slot
from stack.redis import Redis
from stack.redis_groups import RedisSentinel, Sentinel
from tests.harness import eventually
from tests.redis_builds import BUILDS, make_tls, program_of

pytestmark = pytest.mark.services

ONE = Changes([b"a"], [b"x"], [])


@pytest.fixture(scope="module", params=BUILDS)
def group(request, tmp_path_factory):
    passwords = {"password": "hunter2", "sentinel_password": "hunter@3"}
    tls = make_tls(tmp_path_factory.mktemp("tls"))
    with RedisSentinel(program=program_of(request.param), tls=tls, **passwords) as group:
        yield group


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("/state", "/stale", "watches no primary called `stale`.*\n.*one of these: state"),
        ("hunter2", "hunter4", "password"),
        ("hunter%403", "hunter4", "sentinel_password"),
    ],
)
def test_a_wrong_name_or_password_is_named(group, right, wrong, words):
    with pytest.raises(RedisRefusal) as raised:
        RedisHashes(group.url.replace(right, wrong)).check()
    assert re.search(words, raised.value.render())
    assert "hunter" not in raised.value.render()


@pytest.mark.parametrize("own_password", ["hunter2", None])
def test_a_plain_url_may_name_a_sentinel_that_has_the_password_of_its_primary_or_none(own_password):
    with (
        Redis(password="hunter2") as primary,
        Sentinel(primary, password=own_password) as sentinel,
        closing(RedisHashes(primary.url.replace(primary.address, f"{sentinel.address}/1"))) as hashes,
    ):
        hashes.check()
        Slot(hashes, "app", 0, 1).apply(None, b"1", ONE)
        assert list(primary.call("INFO", "keyspace")) == ["db1"]


def test_one_sentinel_leads_to_the_next_primary_which_refuses_a_commit_on_one_that_it_lacks(group):
    first, primary = group.sentinels[0], group.primary_of("")
    replica = group.replica_of(primary)
    url = group.url.replace(",".join(one.address for one in group.sentinels), first.address)
    with closing(RedisHashes(url)) as hashes:
        slot = Slot(hashes, "app", 0, 1)
        slot.apply(None, b"1", ONE)
        eventually(lambda: replica.call("EXISTS", "app:slot:0"))
        group.cut_off(replica, primary)
        slot.apply(b"1", b"2", ONE)
        first.kill()
        primary.kill()

        def checkpoint():
            with suppress(Outage):
                return slot.checkpoint()

        assert eventually(checkpoint, 120, "the failover") == b"1"
        with pytest.raises(StaleState):
            slot.apply(b"2", b"3", ONE)
        slot.apply(b"1", b"2", ONE)
