"""Headrace on each Nexmark query as an event query, with its output held to the oracle's."""

from typing import Final

from bench.nexmark import QUERIES, Query, generator
from bench.nexmark.topics import Topics, filled
from bench.processor import Job, opened
from bench.session import Session
from bench.timing import check_output, seconds_to_settle
from bench.workload import Event

EVENTS: Final = 1_000_000
# The input is history, whose last rows would otherwise wait 10 s for stragglers. That wait is no work.
IMPATIENT: Final = ("--history-wait", "0.2")


def measure(session: Session) -> None:
    events = list(generator.events(session.size(EVENTS)))
    with filled(session.rig, events) as topics:
        for query in QUERIES:
            if session.wants(query.name):
                with session.attempt():
                    _measure_query(session, query, events, topics)


def _measure_query(session: Session, query: Query, events: list[Event], topics: Topics) -> None:
    rig, name, worker = session.rig, f"nexmark.{query.name}.", session.headrace(*IMPATIENT)
    session.discard(name)
    dataset = topics.dataset(query.workload)
    dataset.expected.add(query.oracle(events))
    with opened(rig, Job(dataset, sink=query.sink)) as job:
        with worker.running(rig, job) as process:
            elapsed_s = seconds_to_settle(rig, job, process)
        check_output(rig, job, dataset.expected, worker)
    session.record(name + "events", [dataset.events])
    session.record(name + "kafka_s", [elapsed_s])
