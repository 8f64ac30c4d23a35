"""Every processor on each workload."""

from bench.dataset import fill
from bench.session import Session
from bench.timing import time_run
from bench.workloads import COMPARED


def measure(session: Session) -> None:
    for workload in COMPARED.values():
        if session.wants(workload.name):
            dataset = fill(session.rig, workload, session.size(workload.events))
            session.start_series(workload.name, "headrace", dataset.events)
            for _ in range(session.runs):
                session.record_run(workload.name, "headrace", time_run(session.rig, session.headrace(), dataset))
