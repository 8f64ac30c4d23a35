"""Two workers give every row once while the primaries of a Redis Cluster, or of Sentinels, change under them."""

import subprocess
from pathlib import Path

import pytest

from stack.redis_groups import HASH_SLOTS, RedisCluster, RedisSentinel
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


@pytest.mark.soak
@pytest.mark.parametrize("kind", [RedisCluster, RedisSentinel])
def test_workers_go_on_when_the_only_node_that_they_were_given_dies_or_a_primary_freezes(brokers, tmp_path, kind):
    with kind() as group:
        given = group.nodes[0] if kind is RedisCluster else group.sentinels[0]
        with rigged(brokers, given.url, tmp_path, size=2) as rig, rig.under_load():
            # The rig was given only that node too, and learns of the others here.
            rig.wait_for_commits(1)
            given.kill()
            rig.wait_for_commits()
            given.start()
            group.mend()
            failovers.freeze_a_primary(rig, group)


@pytest.mark.soak
def test_every_row_comes_once_while_redis_cli_moves_a_whole_shard_to_a_new_one(brokers, tmp_path):
    with (
        RedisCluster(replicas=False, settings={"cluster-node-timeout": "60000"}) as cluster,
        rigged(brokers, cluster.url, tmp_path, size=2) as rig,
        rig.under_load(),
    ):
        old, new = cluster.nodes[1], cluster.add_shard()
        command = [Path(old.program).with_name("redis-cli"), "--cluster", "reshard", old.address, "--cluster-yes"]
        command += ["--cluster-from", old.call("CLUSTER", "MYID"), "--cluster-to", new.call("CLUSTER", "MYID")]
        subprocess.run([*command, "--cluster-slots", str(HASH_SLOTS // 3)], check=True, stdout=subprocess.DEVNULL)
        assert len(new.call("KEYS", "*:slot:?")) == 1
        old.kill()
        rig.wait_for_commits()
