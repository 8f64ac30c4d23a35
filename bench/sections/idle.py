"""The CPU that a worker uses once its topics have gone quiet."""

import time
from typing import Final

from bench.dataset import fill
from bench.processor import Job, opened
from bench.session import Session
from bench.timing import follow
from bench.workloads import logins, rooms

# One has a shuffle, and the other has timers.
WORKLOADS: Final = (logins.UNKEYED, rooms.JOIN)
_EVENTS: Final = 5000
_SETTLE_S: Final = 2
# The worker's slowest chores come round this often.
_SPAN_S: Final = 5


def measure(session: Session) -> None:
    session.discard("idle.")
    rig = session.rig
    for workload in WORKLOADS:
        shares = []
        with opened(rig, Job(fill(rig, workload, _EVENTS))) as job, session.headrace().running(rig, job) as process:
            follow(rig, job, process)
            time.sleep(_SETTLE_S)
            for _ in range(session.runs):
                cpu_s, start_s = process.cpu_s(), time.monotonic()
                time.sleep(_SPAN_S * session.scale)
                process.require_alive()
                shares.append(100 * (process.cpu_s() - cpu_s) / (time.monotonic() - start_s))
        session.record(f"idle.{workload.name}.percent", shares)
