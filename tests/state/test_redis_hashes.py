"""What only a real Redis can show."""

import signal

import pytest
import redis

from headrace.connectors.redis.failures import RedisRefusal
from headrace.connectors.redis.hashes import RedisHashes
from headrace.errors import HeadraceError, Outage
from headrace.state.errors import RedisFull, StaleState
from headrace.state.records import Changes
from headrace.state.slot import Slot
from stack.redis import Redis
from stack.server import free_port
from tests.redis_builds import make_tls

pytestmark = pytest.mark.services

ONE = Changes([b"a"], [b"x"], [])


def test_an_unreachable_server_is_one_line_with_the_address_and_no_password():
    port = free_port()
    with pytest.raises(Outage) as raised:
        RedisHashes(f"redis://:hunter2@127.0.0.1:{port}").check()
    assert f"127.0.0.1:{port}" in raised.value.render()
    assert "\n" not in raised.value.render()
    assert "hunter2" not in raised.value.render()


@pytest.mark.parametrize(
    "url",
    [
        *("localhost:6379", "redis://:hunter2/x@host", "redis://:hunter2@host?colour=red", "redis://:hunter2@a,"),
        *("redis://:hunter2@a:1,b:x", "redis+sentinel://:hunter2@host", "unix://"),
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(HeadraceError, match="URL is not valid") as raised:
        RedisHashes(url)
    assert "hunter2" not in raised.value.render()


def test_a_password_is_used_and_never_shown():
    with Redis(password="p@ss/word") as server:
        RedisHashes(server.url).check()
        for login in ("", ":hunter2@"):
            with pytest.raises(RedisRefusal, match="password") as raised:
                RedisHashes(f"redis://{login}127.0.0.1:{server.port}").check()
            assert "hunter2" not in raised.value.render()


def test_tls_verifies_the_server(tmp_path):
    with Redis(tls=make_tls(tmp_path)) as server:
        slot = Slot(RedisHashes(server.url), "app", 0, 1)
        slot.apply(None, b"1", ONE)
        assert slot.checkpoint() == b"1"
        with pytest.raises(Outage, match="certificate"):
            RedisHashes(f"rediss://{server.address}").check()


def test_a_socket_and_a_database_are_used(tmp_path_factory):
    with Redis(settings={"unixsocket": str(path := tmp_path_factory.mktemp("r") / "s")}) as server:
        Slot(RedisHashes(f"unix://{path}?db=3"), "app", 0, 1).apply(None, b"1", ONE)
        assert Slot(RedisHashes(f"{server.url}/3"), "app", 0, 1).checkpoint() == b"1"
        assert server.call("DBSIZE") == 0


def test_a_single_server_is_not_taken_for_a_cluster_or_a_sentinel():
    with Redis() as server:
        with pytest.raises(RedisRefusal, match="neither in a cluster nor a Sentinel"):
            RedisHashes(f"{server.url},{server.address}").check()
        with pytest.raises(RedisRefusal, match="is not a Sentinel"):
            RedisHashes(f"redis+sentinel://{server.address}/state").check()


def test_a_policy_that_evicts_or_is_hidden_is_refused_unless_overridden():
    with Redis(settings={"maxmemory-policy": "allkeys-lru"}) as server:
        with pytest.raises(RedisRefusal, match="allkeys-lru"):
            RedisHashes(server.url).check()
        redis.from_url(server.url).execute_command("ACL", "SETUSER", "default", "-info", "-config")
        with pytest.raises(RedisRefusal, match="does not tell"):
            RedisHashes(server.url).check()
        RedisHashes(server.url, allow_eviction=True).check()


def test_a_full_server_refuses_a_commit_whole_and_takes_it_once_there_is_room():
    with Redis() as server:
        slot, client = Slot(RedisHashes(server.url), "app", 0, 1), redis.from_url(server.url)
        slot.apply(None, b"1", ONE)
        client.config_set("maxmemory", 1)
        following = Changes([b"b"], [b"y"], [b"a"])
        with pytest.raises(RedisFull, match="is full"):
            slot.apply(b"1", b"2", following)
        assert slot.at(b"1").get([b"a", b"b"]) == [b"x", None]
        client.config_set("maxmemory", 0)
        slot.apply(b"1", b"2", following)
        assert slot.at(b"2").get([b"a", b"b"]) == [None, b"y"]


def test_a_script_that_fails_midway_leaves_no_checkpoint():
    with Redis() as server:
        slot = Slot(RedisHashes(server.url), "app", 0, 1)
        slot.apply(None, b"1", ONE)
        redis.from_url(server.url).execute_command("ACL", "SETUSER", "default", "-hdel")
        with pytest.raises(RedisRefusal):
            slot.apply(b"1", b"2", Changes([b"b"], [b"y"], [b"a"]))
        assert slot.checkpoint() is None


def test_a_commit_that_timed_out_is_safe_to_make_again():
    with Redis() as server:
        slot = Slot(RedisHashes(f"{server.url}?socket_timeout=0.3"), "app", 0, 1)
        slot.apply(None, b"1", ONE)
        server.signal(signal.SIGSTOP)
        with pytest.raises(Outage):
            slot.apply(b"1", b"2", Changes([b"b"], [b"y"], []))
        server.signal(signal.SIGCONT)
        slot.apply(b"1", b"2", Changes([b"b"], [b"y"], []))
        assert slot.at(b"2").get([b"a", b"b"]) == [b"x", b"y"]


def test_a_replica_is_an_outage_and_a_restart_needs_no_new_client():
    with Redis() as server:
        slot = Slot(RedisHashes(server.url), "app", 0, 1)
        redis.from_url(server.url).replicaof("127.0.0.1", free_port())
        with pytest.raises(Outage, match="takes no writes"):
            slot.apply(None, b"1", ONE)
        assert slot.checkpoint() is None
        server.restart()
        slot.apply(None, b"1", ONE)
        assert slot.checkpoint() == b"1"


def test_a_commit_may_be_larger_than_the_longest_argument_that_the_server_takes():
    with Redis(settings={"proto-max-bulk-len": "1mb"}) as server:
        slot, keys = Slot(RedisHashes(server.url), "app", 0, 1), [b"%d" % n for n in range(9001)]
        values = [key * (50_000 if key.endswith(b"77") else 1) for key in keys]
        slot.apply(None, b"1", Changes(keys, values, []))
        assert slot.at(b"1").get(keys) == values
        slot.apply(b"1", b"2", Changes([], [], keys[1:]))
        assert slot.record_count() == 1


def test_a_rebuilt_hash_does_not_expire():
    with Redis() as server:
        Slot(RedisHashes(server.url), "app", 0, 1).rebuild("me").finish(b"1")
        client = redis.from_url(server.url)
        assert client.keys() == [b"app:slot:0"]
        assert client.ttl("app:slot:0") == -1


def test_a_server_that_refuses_memory_usage_tells_no_size():
    with Redis() as server, redis.Redis.from_url(server.url) as client:
        slot = Slot(RedisHashes(server.url), "app", 0, 1)
        slot.apply(None, b"1", ONE)
        assert slot.size_bytes()
        client.execute_command("ACL", "SETUSER", "default", "-memory")
        assert (slot.record_count(), slot.size_bytes()) == (1, None)


def test_a_scan_sees_every_record_though_the_server_restarts_between_two_pages():
    with Redis() as server:
        slot, keys = Slot(RedisHashes(server.url), "app", 0, 1), [b"%d" % n for n in range(9000)]
        slot.apply(None, b"1", Changes(keys, keys, []))
        pages = slot.at(b"1").scan(b"")
        seen = next(pages) | next(pages)
        server.call("SAVE")
        server.restart()
        assert set(keys) <= {*seen, *(key for page in pages for key in page)}


def test_a_page_of_large_records_is_short():
    with Redis() as server:
        slot, keys = Slot(RedisHashes(server.url), "app", 0, 1), [b"%d" % n for n in range(400)]
        slot.apply(None, b"1", Changes(keys, [bytes(2**16)] * len(keys), []))
        first, *later = map(len, slot.at(b"1").scan(b""))
        assert first + sum(later) > len(keys)
        assert first < 150
        assert max(later) < 50


def test_a_rebuild_ends_if_redis_has_lost_its_last_writes():
    with Redis() as server:
        rebuild = Slot(RedisHashes(server.url), "app", 0, 1).rebuild("me")
        server.call("SAVE")
        rebuild.write(ONE)
        server.restart()
        with pytest.raises(StaleState):
            rebuild.write(Changes([b"b"], [b"y"], []))
        with pytest.raises(StaleState):
            rebuild.finish(b"1")


def test_a_snapshot_ends_if_redis_has_lost_commits_that_it_has_read_past():
    with Redis() as server:
        slot = Slot(RedisHashes(server.url), "app", 0, 1)
        slot.apply(None, b"1", ONE)
        with slot.snapshot() as (_, view):
            server.call("SAVE")
            slot.apply(b"1", b"2", Changes([], [], [b"a"]))
            assert view.get([b"a"]) == [b"x"]
            server.restart()
            with pytest.raises(StaleState):
                view.get([b"a"])


def test_a_commit_forgets_the_snapshot_of_a_reader_that_died():
    with Redis() as server:
        slot = Slot(RedisHashes(server.url), "app", 0, 1)
        slot.apply(None, b"1", ONE)
        slot.hashes.begin_snapshot(slot.name, "app:slot:0:snapshot:dead")
        server.call("DEL", "app:slot:0:snapshot:dead")
        slot.apply(b"1", b"2", ONE)
        assert (server.call("DBSIZE"), slot.record_count()) == (1, 1)


def test_variables_give_the_password_and_the_certificates_that_the_url_leaves_out(tmp_path, monkeypatch):
    with Redis(password="p@ss/ #", tls=(tls := make_tls(tmp_path))) as server:
        server.call("CONFIG", "SET", "tls-auth-clients", "yes")
        monkeypatch.setenv("HEADRACE_REDIS_PASSWORD", "p@ss/ #\n")
        monkeypatch.setenv("HEADRACE_REDIS_SSL_CA_CERTS", str(tls.certificate))
        with pytest.raises(Outage):
            RedisHashes(f"rediss://{server.address}").check()
        monkeypatch.setenv("HEADRACE_REDIS_SSL_CERTFILE", str(tls.certificate))
        monkeypatch.setenv("HEADRACE_REDIS_SSL_KEYFILE", str(tls.key))
        RedisHashes(f"rediss://{server.address}").check()
        with pytest.raises(RedisRefusal, match="password"):
            RedisHashes(f"rediss://:another@{server.address}").check()
        with pytest.raises(HeadraceError, match="asks for no TLS"):
            RedisHashes(f"redis://{server.address}")
