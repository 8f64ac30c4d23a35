"""Redis loses data, room and replies under load, and the workers heal by themselves."""

import pytest

from stack.redis import Redis
from tests.cluster import faults
from tests.cluster.proxy import LossyProxy
from tests.cluster.rig import SLOTS, rigged


@pytest.fixture(scope="module")
def server():
    with Redis(settings={"enable-debug-command": "local"}) as server:
        yield server


@pytest.fixture(scope="module")
def proxy(server):
    with LossyProxy(server.port) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def rig(brokers, proxy, tmp_path_factory):
    with rigged(brokers, f"{proxy.url}?socket_timeout=2", tmp_path_factory.mktemp("rig")) as rig:
        yield rig


def test_a_restart_that_loses_everything(rig, server):
    with rig.under_load():
        rebuilds = rig.total("headrace_rebuilds_total")
        faults.restart_redis(rig, server)
    assert rig.total("headrace_rebuilds_total") >= rebuilds + SLOTS


def test_a_flush(rig):
    with rig.under_load():
        rebuilds = rig.total("headrace_rebuilds_total")
        faults.flush_redis(rig)
    assert rig.total("headrace_rebuilds_total") >= rebuilds + SLOTS


def test_a_rollback_to_an_older_snapshot_is_mended_from_the_tail_of_the_changelog(rig):
    with rig.under_load():
        rebuilds = rig.total("headrace_rebuilds_total")
        faults.roll_redis_back(rig)
    assert rig.total("headrace_rebuilds_total") == rebuilds
    assert all("is not at the expected checkpoint" in worker.log for worker in rig.workers)


def test_a_full_redis_pauses_the_workers_until_it_has_room(rig):
    with rig.under_load():
        faults.fill_redis(rig)
    assert all("raise its maxmemory" in worker.log for worker in rig.workers)


def test_a_commit_whose_reply_is_lost_counts_once(rig, proxy):
    with rig.under_load():
        faults.lose_a_reply(rig, proxy, hang_up=True)
        faults.lose_a_reply(rig, proxy, hang_up=False)
