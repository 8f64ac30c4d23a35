"""What a changed entry costs Redis in CPU time, with and without a miss of the cache, and a stored one in memory."""

from typing import Any, Final

from redis import Redis

from bench.dataset import Dataset, fill
from bench.processor import Job, opened
from bench.session import Session
from bench.timing import check_output, follow
from bench.workloads import logins

_USERS: Final = 100_000
_EVENTS: Final = 200_000
# The second holds about a tenth of the users.
_CACHES_MB: Final = {"cached": 4096, "overflowing": 4}


def measure(session: Session) -> None:
    session.discard("redis.")
    users = session.scaled(_USERS)
    workload = logins.with_users(users, session.size(_EVENTS))
    dataset = fill(session.rig, workload, workload.events)
    with Redis.from_url(session.rig.redis_url) as redis:
        for case, cache_mb in _CACHES_MB.items():
            costs = [_costs(session, redis, dataset, cache_mb) for _ in range(session.runs)]
            session.record(f"redis.{case}.cpu_us_per_change", [cpu_us for cpu_us, _, _ in costs])
    session.record("redis.bytes_per_entry", [size_bytes / entries for _, size_bytes, entries in costs])
    session.record("redis.bytes_per_user", [size_bytes / users for _, size_bytes, _ in costs])


def _costs(session: Session, redis: Any, dataset: Dataset, cache_mb: int) -> tuple[float, int, int]:
    """Microseconds for each change, then the bytes and the entries that Redis holds at the end.

    Not for each event: how many events share a change depends on how many the worker gets through between commits.
    """
    rig, headrace = session.rig, session.headrace("--cache-mb", str(cache_mb))
    with opened(rig, Job(dataset)) as job:
        before_s = _cpu_s(redis)
        with headrace.running(rig, job) as process:
            follow(rig, job, process)
        cpu_s = _cpu_s(redis) - before_s
        check_output(rig, job, dataset.expected, headrace)
        changes = rig.end_offset_sum([f"{dataset.prefix}{job.name}.changelog"])
        slots = redis.keys(f"{job.name}:slot:*")
        size_bytes = sum(redis.memory_usage(slot, samples=0) for slot in slots)
        return cpu_s / changes * 1e6, size_bytes, sum(map(redis.hlen, slots))


def _cpu_s(redis: Any) -> float:
    used = redis.info("cpu")
    return float(used["used_cpu_user"] + used["used_cpu_sys"])
