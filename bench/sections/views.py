"""Nexmark as views, beside Flink SQL. The two must end with the same rows."""

import time
from contextlib import closing
from typing import Final

from bench.agreement import Digest, latest_by_key
from bench.errors import BenchError
from bench.nexmark import generator
from bench.nexmark.topics import Topics, filled
from bench.nexmark.views import COMPARED_VIEWS, View, comparable, is_time
from bench.peers.flink_sql import Flink
from bench.processor import Job, opened
from bench.rig import Rig
from bench.sections.nexmark import EVENTS, IMPATIENT
from bench.session import Session
from bench.timing import committed_output, seconds_to_settle

_COLD_JVM_WARM_UP_S: Final = 30
_SHORT_INPUT_SHARE: Final = 0.1


def measure(session: Session) -> None:
    rig, count = session.rig, session.size(EVENTS)
    with (
        filled(rig, generator.events(count)) as topics,
        filled(rig, generator.events(round(count * _SHORT_INPUT_SHARE))) as short,
        closing(Flink()) as flink,
    ):
        for view in COMPARED_VIEWS:
            if session.wants(view.name):
                with session.attempt():
                    _compare(session, flink, view, topics, short, generator.end_ms(count))


def _compare(session: Session, flink: Flink, view: View, topics: Topics, short: Topics, end_ms: int) -> None:
    rig, name = session.rig, f"views.{view.query.name}."
    dataset, short_dataset = topics.dataset(view.workload), short.dataset(view.workload)
    digests, rates = [], {}

    def flink_short_s() -> float:
        with opened(rig, Job(short_dataset)) as job:
            return flink.run(rig, job, view)

    if session.runs_processor(flink.name):
        session.discard(name + flink.name)
        until_s = time.monotonic() + _COLD_JVM_WARM_UP_S * session.scale * flink.is_cold
        while time.monotonic() < until_s:
            flink_short_s()
        # Taking off a short run's time leaves out the planning, the cluster's start and most of the compiling.
        short_s = flink_short_s()
        with opened(rig, Job(dataset)) as job:
            if (extra_s := flink.run(rig, job, view) - short_s) <= 0:
                raise BenchError(f"on {view.name}, the input is too short to time Flink")
            rates[flink.name] = (dataset.events - short_dataset.events) / extra_s
            digests.append(_final_rows(rig, job, view, end_ms))
    if session.runs_processor("headrace"):
        session.discard(name + "headrace")
        with opened(rig, Job(dataset, sink=view.query.sink), compacted=bool(view.key)) as job:
            with session.headrace(*IMPATIENT).running(rig, job) as process:
                rates["headrace"] = dataset.events / seconds_to_settle(rig, job, process)
            digests.append(_final_rows(rig, job, view, end_ms))
    if not digests[0].rows:
        raise BenchError(f"{view.name} gave no rows")
    digests[-1].require(digests[0], f"on {view.name}, Headrace", "Flink")
    session.record(name + "events", [dataset.events])
    for processor, rate in rates.items():
        session.record(name + processor, [rate])


def _final_rows(rig: Rig, job: Job, view: View, end_ms: int) -> Digest:
    """The closing events are left out: Flink closes their windows at the end of its input, and a worker has no end."""
    output, digest = committed_output(rig, job), Digest(with_key_and_time=False)
    rows = (comparable(data) for _, _, data in (latest_by_key(output) if view.key else output))
    limit_ms = end_ms + generator.CLOSING_AFTER_MS // 2
    if "EMIT FINAL" in view.select:
        rows = (row for row in rows if all(value < limit_ms for name, value in row.items() if is_time(name)))
    digest.add(("", 0, row) for row in rows)
    return digest
