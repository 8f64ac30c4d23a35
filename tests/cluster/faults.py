"""What can go wrong with a `Rig`'s workers and its Redis. Each fault waits until it was felt, and is then mended.

They hold while brokers fail at the same time.
"""

import signal
import time

from confluent_kafka import KafkaException, Producer

from tests.cluster.rig import status_of

_STRIKE_AGAIN_S = 10


def kill_a_worker(rig):
    _kill_the_oldest(rig)
    rig.wait_until_shared(rig.workers)
    rig.wait_for_commits(1)
    rig.scale_to(rig.size)


def kill_a_worker_as_redis_is_flushed(rig):
    """Rebuilds are under way when the group changes."""
    rig.redis.flushall()
    _kill_the_oldest(rig)
    rig.scale_to(rig.size)


def kill_every_worker(rig):
    while rig.workers:
        _kill_the_oldest(rig)
    rig.scale_to(rig.size)


def freeze_a_worker(rig):
    """Until the others have taken its slots and gone on."""
    victim, *others = rig.workers
    rebalances = status_of(victim)["rebalances"]
    victim.freeze()
    try:
        rig.wait_until_shared(others)
        rig.wait_for_commits(1)
    finally:
        victim.thaw()
    rig.workers.append(rig.workers.pop(0))
    rig.wait_for(lambda: status_of(victim)["rebalances"] > rebalances, "the victim to learn of its loss")
    rig.wait_until_shared(rig.workers)


def replace_a_worker(rig):
    """As a rolling upgrade does."""
    rig.scale_to(rig.size + 1 if rig.size < len(rig.slots) else rig.size - 1)
    rig.scale_to(rig.size)


def fence_a_producer(rig):
    """The broker aborts a worker's open transaction and refuses its next, as after a time-out."""
    deployment = rig.deployment
    rig.workers.append(rig.workers.pop(0))
    worker = status_of(rig.workers[0])["workers"][0]["worker"]
    settings = {"transactional.id": f"{deployment.name}-{worker}", "retry.backoff.ms": 20, "log_level": 0}

    def fence():
        try:
            Producer({**deployment.client, **settings}).init_transactions(_STRIKE_AGAIN_S)
        except KafkaException:
            return False
        return True

    until_work_is_dropped(rig, fence)


def restart_redis(rig, server):
    server.kill()
    (server.folder / "dump.rdb").unlink(missing_ok=True)
    wait_until_paused(rig, "can't reach Redis")
    server.start()


def freeze_redis(rig, server):
    """For longer than the workers wait. It then runs the writes that they have given up on."""
    server.signal(signal.SIGSTOP)
    try:
        wait_until_paused(rig, "can't reach Redis")
    finally:
        server.signal(signal.SIGCONT)


def flush_redis(rig):
    rig.wait_for(lambda: all(rig.checkpoints()), "Redis to hold every slot")
    rig.redis.flushall()
    rig.wait_for(lambda: all(rig.checkpoints()), "every slot to be rebuilt")


def evict_a_slot(rig):
    slot = rig.slots[sum(rig.checkpoints()) % len(rig.slots)]
    rig.wait_for(slot.checkpoint, "Redis to hold the slot")
    slot.drop()
    rig.wait_for(slot.checkpoint, "the slot to be rebuilt")


def roll_redis_back(rig):
    """On open connections, as behind a proxy that fails over to a stale replica: only the checkpoint tells."""

    def roll_back():
        rig.redis.save()
        rig.wait_for_commits(2)
        return rig.redis.execute_command("DEBUG", "RELOAD", "NOSAVE")

    until_work_is_dropped(rig, roll_back)


def fill_redis(rig):
    rig.redis.config_set("maxmemory", 1)
    try:
        wait_until_paused(rig, "is full")
    finally:
        rig.redis.config_set("maxmemory", 0)


def lose_a_reply(rig, proxy, *, hang_up):
    def lose():
        lost = proxy.lost
        proxy.lose_a_reply(hang_up=hang_up)
        return rig.wait_for(lambda: proxy.lost > lost, "a commit to Redis")

    until_work_is_dropped(rig, lose)


def until_work_is_dropped(rig, strike):
    """A blow misses a worker that is between two sessions for another reason, and is then dealt again."""
    recoveries, again_s = rig.recoveries(), 0

    def felt():
        nonlocal again_s
        if time.monotonic() > again_s:
            if not strike():
                return False
            again_s = time.monotonic() + _STRIKE_AGAIN_S
        return rig.recoveries() > recoveries

    rig.wait_for(felt, "a worker to drop its uncommitted work")


def wait_until_paused(rig, cause, how_many=all):
    """A restart would not help, so the workers stay healthy."""

    def paused(worker):
        [shown] = status_of(worker)["workers"]
        return shown["phase"] == "paused" and cause in shown["problem"]

    rig.wait_for(lambda: how_many(map(paused, rig.workers)), f"workers to pause with `{cause}`")
    assert [worker.get("/healthz")[0] for worker in rig.workers] == [200] * len(rig.workers)


def _kill_the_oldest(rig):
    victim = rig.workers.pop(0)
    victim.kill()
    assert victim.wait() == -signal.SIGKILL
