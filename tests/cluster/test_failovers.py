"""Two workers give every row once while the primaries of a Redis Cluster, or of Sentinels, change under them."""

import pytest

from stack.redis_groups import RedisCluster, RedisSentinel
from tests.cluster import failovers
from tests.cluster.rig import rigged
from tests.redis_builds import BUILDS, make_tls, program_of


def test_two_workers_on_three_shards_give_every_row_once_while_a_primary_is_killed(brokers, tmp_path):
    """The workers are given a replica, and the one that takes over lacks the last commits."""
    with RedisCluster() as cluster, rigged(brokers, cluster.nodes[-1].url, tmp_path, size=2) as rig, rig.under_load():
        assert len({cluster.primary_of(slot.name) for slot in rig.slots}) == 3
        failovers.kill_a_primary(rig, cluster, behind=True)


@pytest.mark.soak
@pytest.mark.parametrize("kind", [RedisCluster, RedisSentinel])
@pytest.mark.parametrize("build", BUILDS)
def test_every_row_comes_once_through_each_kind_of_failover(brokers, tmp_path, kind, build):
    with (
        kind(program=program_of(build), password="hunter2", tls=make_tls(tmp_path)) as group,
        rigged(brokers, group.url, tmp_path, size=2) as rig,
        rig.under_load(),
    ):
        failovers.kill_a_primary(rig, group, behind=True)
        failovers.hand_over(rig, group)
        if kind is RedisCluster:
            failovers.reshard(rig, group)
    assert not any("hunter2" in worker.log for worker in rig.deployment.workers)
