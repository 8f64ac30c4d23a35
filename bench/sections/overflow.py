"""State ten times the size of the cache, with uniform keys, against the same input with all of it cached."""

from typing import Final
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from bench.dataset import fill
from bench.errors import BenchError
from bench.session import Session
from bench.timing import time_run
from bench.workloads import logins
from stack.server import HOST

_USERS: Final = 200_000
_TIMED_EVENTS: Final = 2_500_000
_AMPLE_CACHE_MB: Final = 4096


def measure(session: Session) -> None:
    session.discard("overflow.")
    workload = logins.with_users(session.scaled(_USERS), session.size(_TIMED_EVENTS))
    dataset = fill(session.rig, workload, workload.events)
    cached = session.headrace("--cache-mb", str(_AMPLE_CACHE_MB))
    state_mb: list[float] = []
    session.start_series("cached", "headrace", dataset.events)
    session.start_series("overflowing", "headrace", dataset.events)
    for _ in range(session.runs):
        run = time_run(session.rig, cached, dataset, lambda: state_mb.append(_cache_mb(cached.http_port)))
        session.record_run("cached", "headrace", run)
        cache_mb = max(1, int(state_mb[0] / 10))
        run = time_run(session.rig, session.headrace("--cache-mb", str(cache_mb)), dataset)
        session.record_run("overflowing", "headrace", run)
    session.record("overflow.state_mb", state_mb)
    session.record("overflow.cache_mb", [cache_mb])


def _cache_mb(port: int) -> float:
    with urlopen(f"http://{HOST}:{port}/metrics", timeout=30) as response:
        for family in text_string_to_metric_families(response.read().decode()):
            if family.name == "headrace_cache_bytes":
                return sum(sample.value for sample in family.samples) / 2**20
    raise BenchError("the worker does not report headrace_cache_bytes")
