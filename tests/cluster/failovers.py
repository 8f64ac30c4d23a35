"""What can go wrong in a group of Redis servers under a `Rig`. Each fault leaves the group whole again."""

import signal
from contextlib import closing
from itertools import count

from headrace.connectors.redis.hashes import RedisHashes
from headrace.deployment.description import MOST_SLOTS
from tests.cluster.faults import wait_until_paused

_turns = count()


def kill_a_primary(rig, group, *, behind=False):
    """With `behind`, the replica that takes over lacks the last commits."""
    key = _a_slot(rig, group)
    primary = group.primary_of(key)
    replica = group.replica_of(primary)
    if behind:
        group.cut_off(replica, primary)
        rig.wait_for_commits()
        assert replica.call("ROLE")[3] != "connected"
    recoveries = rig.recoveries()
    # Then the workers have sessions to lose, even if the brokers were away just now.
    rig.wait_for_commits(1)
    primary.kill()
    group.wait_until_primary(replica, key)
    rig.wait_for(lambda: rig.recoveries() > recoveries, "a recovery")
    rig.wait_for_commits()
    group.mend()


def freeze_a_primary(rig, group):
    """It answers nobody until it has been replaced, and then wakes in the belief that it is still the primary."""
    key = _a_slot(rig, group)
    primary = group.primary_of(key)
    replica = group.replica_of(primary)
    primary.signal(signal.SIGSTOP)
    try:
        rig.wait_for(lambda: replica.call("ROLE")[0] == "master", "a failover")
        rig.wait_for_commits()
    finally:
        primary.signal(signal.SIGCONT)
    group.mend()


def hand_over(rig, group):
    """A planned failover, after which the former primary still answers."""
    key = _a_slot(rig, group)
    replica = group.replica_of(group.primary_of(key))
    group.promote(replica)
    group.wait_until_primary(replica, key)
    group.mend()
    rig.wait_for_commits()


def reshard(rig, cluster):
    """A slot moves to another shard. Commits go on while the move is half done, and after it."""
    key = _a_slot(rig, cluster)
    source = cluster.primary_of(key)
    finish = cluster.begin_move(key, target := next(node for node in cluster.primaries() if node is not source))
    rig.wait_for_commits()
    finish()
    rig.wait_for_commits()
    assert target.call("EXISTS", key)


def flush_a_shard(rig, cluster):
    key = _a_slot(rig, cluster)
    primary = cluster.primary_of(key)
    rig.wait_for(lambda: primary.call("EXISTS", key), "the shard to hold the slot")
    primary.call("FLUSHALL")
    rig.wait_for(lambda: all(rig.checkpoints()), "its slots to be rebuilt")


def fill_a_shard(rig, cluster):
    primary = cluster.primary_of(_a_slot(rig, cluster))
    primary.call("CONFIG", "SET", "maxmemory", 1)
    try:
        wait_until_paused(rig, "is full", any)
    finally:
        primary.call("CONFIG", "SET", "maxmemory", 0)


def _a_slot(rig, group):
    """The name of one slot's hash, and of the next slot's at the next call."""
    with closing(RedisHashes(group.url)) as hashes:
        names = hashes.slot_names(rig.deployment.name, MOST_SLOTS)
    return names[next(_turns) % len(names)]
