"""Nexmark as views, beside Flink SQL. The two must end with the same rows.

Each processor runs a query on a short input and on a long one, and the difference is timed. That leaves out start-up,
planning, the wait for the last commit and most of a JVM's compiling.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle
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

_SHORT_INPUT_SHARE: Final = 0.1
_COLD_JVM_WARM_UP_S: Final = 40


@dataclass(frozen=True)
class _Inputs:
    short: Topics
    long: Topics
    # When the long one's ordinary events end.
    end_ms: int


def measure(session: Session) -> None:
    views = [view for view in COMPARED_VIEWS if session.wants(view.name)]
    with closing(Flink()) as flink:
        for with_bids in (True, False):
            if own := [view for view in views if ("Bids" in view.query.streams) == with_bids]:
                with _filled(session, with_bids) as inputs:
                    _warm_up(session, flink, own, inputs.short)
                    for view in own:
                        with session.attempt():
                            _compare(session, flink, view, inputs)


@contextmanager
def _filled(session: Session, with_bids: bool) -> Iterator[_Inputs]:
    """A query that reads no bids gets as many events as the others, over a longer time."""
    count = round(session.size(EVENTS) / (1 if with_bids else 1 - generator.BID_SHARE))
    with ExitStack() as held:
        short, long = (
            held.enter_context(filled(session.rig, generator.events(round(count * share), with_bids=with_bids)))
            for share in (_SHORT_INPUT_SHARE, 1)
        )
        yield _Inputs(short, long, generator.end_ms(count))


def _warm_up(session: Session, flink: Flink, views: list[View], topics: Topics) -> None:
    if flink.is_cold and session.runs_processor(flink.name):
        until_s = time.monotonic() + _COLD_JVM_WARM_UP_S * session.scale
        for view in cycle(views):
            with opened(session.rig, job := Job(topics.dataset(view.workload))):
                flink.run(session.rig, job, view)
            if time.monotonic() > until_s:
                return


def _compare(session: Session, flink: Flink, view: View, inputs: _Inputs) -> None:
    rig, name = session.rig, f"views.{view.query.name}."
    short, long = (topics.dataset(view.workload) for topics in (inputs.short, inputs.long))
    digests, extra_s = [], {}

    def run_headrace(job: Job) -> float:
        with session.headrace(*IMPATIENT).running(rig, job) as process:
            return seconds_to_settle(rig, job, process)

    runs: dict[str, Callable[[Job], float]] = {flink.name: partial(flink.run, rig, view=view), "headrace": run_headrace}
    for processor in filter(session.runs_processor, runs):
        session.discard(name + processor)
        sink = None if processor == flink.name else view.query.sink
        with opened(rig, Job(short, sink=sink), compacted=bool(view.key)) as job:
            short_s = runs[processor](job)
        with opened(rig, Job(long, sink=sink), compacted=bool(view.key)) as job:
            long_s = runs[processor](job)
            digests.append(_final_rows(rig, job, view, inputs.end_ms))
        print(f"{view.name:16} {processor:14} short {short_s:.2f} s, long {long_s:.2f} s", flush=True)
        extra_s[processor] = long_s - short_s
    if not digests[0].rows:
        raise BenchError(f"{view.name} gave no rows")
    digests[-1].require(digests[0], f"on {view.name}, Headrace", "Flink")
    session.record(name + "events", [long.events])
    for processor, seconds in extra_s.items():
        if seconds <= 0:
            raise BenchError(f"on {view.name}, the input is too short to time {processor}")
        session.record(name + processor, [(long.events - short.events) / seconds])


def _final_rows(rig: Rig, job: Job, view: View, end_ms: int) -> Digest:
    """The closing events are left out: Flink closes their windows at the end of its input, and a worker has no end."""
    output, digest = committed_output(rig, job), Digest(with_key_and_time=False)
    rows = (comparable(data) for _, _, data in (latest_by_key(output) if view.key else output))
    limit_ms = end_ms + generator.CLOSING_AFTER_MS // 2
    if "EMIT FINAL" in view.select:
        rows = (row for row in rows if all(value < limit_ms for name, value in row.items() if is_time(name)))
    digest.add(("", 0, row) for row in rows)
    return digest
