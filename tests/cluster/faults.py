"""What can go wrong around a `Rig`. Each fault asserts that it was felt, and leaves three workers running."""

import signal

from tests.cluster.rig import SLOTS
from tests.harness import eventually


def kill_a_worker(rig):
    victim = rig.workers.pop(0)
    assert victim.metric("headrace_slot_owned")
    victim.kill()
    assert victim.wait() == -signal.SIGKILL
    rig.wait_until_shared(rig.workers)
    rig.wait_for_commits()
    rig.scale_to(3)


def freeze_a_worker(rig):
    victim, *others = rig.workers
    recoveries = victim.metric("headrace_recoveries_total")
    victim.freeze()
    try:
        rig.wait_until_shared(others)
        rig.wait_for_commits()
    finally:
        victim.thaw()
    eventually(lambda: victim.metric("headrace_recoveries_total") > recoveries, what="the victim to drop its work")
    rig.workers.append(rig.workers.pop(0))


def scale_down_and_up(rig):
    for count in (1, 3):
        rig.scale_to(count)
        rig.wait_for_commits()


def restart_the_broker(rig, broker, *, kill):
    """At any moment, the middle of a commit too."""
    broker.kill() if kill else broker.stop()
    _wait_until_paused(rig, f"Kafka at {broker.address}")
    broker.start()


def restart_redis(rig, server):
    rebuilds = rig.total("headrace_rebuilds_total")
    server.kill()
    (server.folder / "dump.rdb").unlink(missing_ok=True)
    _wait_until_paused(rig, "can't reach Redis")
    server.start()
    _wait_for_rebuilds(rig, rebuilds + SLOTS)


def flush_redis(rig):
    rebuilds = rig.total("headrace_rebuilds_total")
    rig.redis.flushall()
    _wait_for_rebuilds(rig, rebuilds + SLOTS)


def roll_redis_back(rig):
    """On open connections, as behind a proxy that fails over to a stale replica: only the checkpoint tells."""
    rig.redis.save()
    rig.wait_for_commits(10)
    recoveries = [worker.metric("headrace_recoveries_total") for worker in rig.workers]
    rig.redis.execute_command("DEBUG", "RELOAD", "NOSAVE")
    for worker, before in zip(rig.workers, recoveries, strict=True):
        eventually(lambda w=worker, n=before: w.metric("headrace_recoveries_total") > n, what="a recovery")
        assert "is not at the expected checkpoint" in worker.log


def fill_redis(rig):
    rig.redis.config_set("maxmemory", 1)
    try:
        _wait_until_paused(rig, "is full")
    finally:
        rig.redis.config_set("maxmemory", 0)


def lose_a_reply(rig, proxy, *, hang_up):
    lost, recoveries = proxy.lost, rig.total("headrace_recoveries_total")
    proxy.lose_a_reply(hang_up=hang_up)
    eventually(lambda: proxy.lost > lost, what="a commit to Redis")
    eventually(lambda: rig.total("headrace_recoveries_total") > recoveries, what="a recovery")


def _wait_until_paused(rig, cause):
    """A restart would not help, so the workers stay healthy."""

    def paused(worker):
        return worker.get("/readyz")[1].strip().endswith("paused") and cause in worker.log

    eventually(lambda: all(map(paused, rig.workers)), what=f"every worker to pause with `{cause}`")
    assert [worker.get("/healthz")[0] for worker in rig.workers] == [200] * len(rig.workers)


def _wait_for_rebuilds(rig, count):
    eventually(lambda: rig.total("headrace_rebuilds_total") >= count, what="every slot to be rebuilt")
