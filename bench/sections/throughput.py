"""Every processor on each workload, taking turns, so that a slow minute of the machine falls on all of them."""

import time
from functools import cache
from typing import Final

from bench.dataset import Dataset, fill
from bench.peers.launch import BareLoop, Quix
from bench.processor import Processor
from bench.session import Session
from bench.timing import drain, time_run
from bench.workload import Workload
from bench.workloads import COMPARED

# The compiler shares the one core, so a new JVM is slow for a long while. A further workload has less to compile.
_COLD_JVM_WARM_UP_S: Final = 90
_WARM_UP_S: Final = 8


def measure(session: Session) -> None:
    for workload in COMPARED.values():
        if session.wants(workload.name):
            with session.attempt():
                _compare(session, workload)


def warm_up_jvm(session: Session, dataset: Dataset) -> None:
    """Whole passes over the input that will be timed, each as a new application."""
    seconds = _COLD_JVM_WARM_UP_S if session.kafka_streams.is_cold else _WARM_UP_S
    until_s = time.monotonic() + seconds * session.scale
    drain(session.rig, session.kafka_streams, dataset)
    while time.monotonic() < until_s:
        drain(session.rig, session.kafka_streams, dataset)


def _compare(session: Session, workload: Workload) -> None:
    @cache
    def dataset(events: int) -> Dataset:
        return fill(session.rig, workload, events)

    events = session.size(workload.events)
    entrants: list[tuple[Processor, int]] = [
        (session.headrace(), events),
        (session.kafka_streams, events),
    ]
    if workload.short_events:
        entrants.append((Quix(), min(events, workload.short_events)))
    if workload.name in BareLoop.workloads:
        entrants.append((BareLoop(), events))
    chosen = [(processor, dataset(count)) for processor, count in entrants if session.runs_processor(processor.name)]
    for processor, input in chosen:
        session.start_series(workload.name, processor.name, input.events)
    for processor, input in chosen:
        if processor is session.kafka_streams:
            warm_up_jvm(session, input)
    for _ in range(session.runs):
        for processor, input in chosen:
            session.record_run(workload.name, processor.name, time_run(session.rig, processor, input))
