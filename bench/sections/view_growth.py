"""What ten times the rows under a view cost for each change, within the cache and beyond it."""

from typing import Final

from bench.agreement import Digest, latest_by_key
from bench.dataset import fill
from bench.processor import Job, opened
from bench.sections.nexmark import IMPATIENT
from bench.session import Session
from bench.timing import committed_output, seconds_to_settle
from bench.workloads import stock

_CHANGES: Final = 600_000
# The table's rows, and the worker's flags.
CASES: Final = {"small": (10_000, ()), "large": (100_000, ()), "overflowing": (100_000, ("--cache-mb", "8"))}


def measure(session: Session) -> None:
    rig, changes = session.rig, session.size(_CHANGES)
    session.discard("view-growth.")
    for name, (rows, flags) in CASES.items():
        dataset, rates = fill(rig, stock.view_over(session.scaled(rows)), changes), []
        for _ in range(session.runs):
            with opened(rig, Job(dataset), compacted=True) as job:
                with session.headrace(*IMPATIENT, *flags).running(rig, job) as process:
                    rates.append(changes / seconds_to_settle(rig, job, process))
                written = Digest(with_key_and_time=False)
                written.add(latest_by_key(committed_output(rig, job)))
            written.require(dataset.expected, f"on {dataset.workload.name}, the view")
        session.record(f"view-growth.{name}", rates)
