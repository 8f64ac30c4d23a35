"""What ten times the keys, the window's length or the table's size costs, while it all fits in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from bench.dataset import fill
from bench.session import Session
from bench.timing import time_run
from bench.workload import Workload
from bench.workloads import logins, stock


@dataclass(frozen=True)
class Growth:
    name: str
    title: str
    workload: Callable[[int, int], Workload]
    small: int
    timed_events: int
    # The target: how many times the small size's cost the large one may have.
    most_cost: float = 1.5

    def pair(self, timed_events: int = 0) -> tuple[Workload, Workload]:
        return self.workload(self.small, timed_events), self.workload(10 * self.small, timed_events)


GROWTHS: Final = (
    Growth("keys", "100,000 keys against 10,000", logins.with_users, 10_000, 3_000_000, 1.3),
    Growth("window", "A window of 1,000 rows against 100", logins.with_window, 100, 1_200_000),
    Growth("table", "A table of 100,000 rows against 10,000", stock.with_rows, 10_000, 1_200_000),
)


def measure(session: Session) -> None:
    for growth in GROWTHS:
        if not session.wants(growth.name):
            continue
        pair = growth.pair(session.size(growth.timed_events))
        datasets = [fill(session.rig, workload, workload.events) for workload in pair]
        for dataset in datasets:
            session.start_series(dataset.workload.name, "headrace", dataset.events)
        for dataset in datasets * session.runs:
            session.record_run(dataset.workload.name, "headrace", time_run(session.rig, session.headrace(), dataset))
