"""Nexmark as views, beside Flink SQL. The two must end with the same rows.

Each processor runs a query on a short input and on a long one, and the difference is timed. That leaves out start-up,
planning, the wait for the last commit and most of a JVM's compiling.

Each time is the fastest of several runs, which are minutes apart. A shared host can be three times slower for a minute,
and a difference of two times would magnify that.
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
                    comparisons = [_Comparison(session, flink, view, inputs) for view in own]
                    for step in [*[_Comparison.run_each] * session.runs, _Comparison.record]:
                        for comparison in comparisons:
                            with session.attempt():
                                step(comparison)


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


class _Comparison:
    def __init__(self, session: Session, flink: Flink, view: View, inputs: _Inputs) -> None:
        self._session, self._view, self._inputs, self._name = session, view, inputs, f"views.{view.query.name}."
        runs: dict[str, Callable[[Job], float]] = {
            flink.name: partial(flink.run, session.rig, view=view),
            "headrace": self._run_headrace,
        }
        self._runs = {processor: run for processor, run in runs.items() if session.runs_processor(processor)}
        # For each processor, the seconds of its runs on the short input and on the long one.
        self._times_s: dict[str, list[tuple[float, float]]] = {processor: [] for processor in self._runs}
        self._has_agreed = False
        for processor in self._runs:
            session.discard(self._name + processor)

    def run_each(self) -> None:
        """The outputs are compared until they have once agreed."""
        rig, view, digests = self._session.rig, self._view, []
        short, long = (topics.dataset(view.workload) for topics in (self._inputs.short, self._inputs.long))
        for processor, run in self._runs.items():
            sink = view.query.sink if processor == "headrace" else None
            with opened(rig, Job(short, sink=sink), compacted=bool(view.key)) as job:
                short_s = run(job)
            with opened(rig, Job(long, sink=sink), compacted=bool(view.key)) as job:
                long_s = run(job)
                digests += [] if self._has_agreed else [_final_rows(rig, job, view, self._inputs.end_ms)]
            print(f"{view.name:16} {processor:14} short {short_s:.2f} s, long {long_s:.2f} s", flush=True)
            self._times_s[processor].append((short_s, long_s))
        if digests and not digests[0].rows:
            raise BenchError(f"{view.name} gave no rows")
        if digests:
            digests[-1].require(digests[0], f"on {view.name}, Headrace", "Flink")
        self._has_agreed = True

    def record(self) -> None:
        if not self._has_agreed:
            return
        short, long = (topics.dataset(self._view.workload) for topics in (self._inputs.short, self._inputs.long))
        self._session.record(self._name + "events", [long.events])
        for processor, times_s in self._times_s.items():
            short_s, long_s = map(min, zip(*times_s, strict=True))
            if long_s <= short_s:
                raise BenchError(f"on {self._view.name}, the input is too short to time {processor}")
            self._session.record(self._name + processor, [(long.events - short.events) / (long_s - short_s)])

    def _run_headrace(self, job: Job) -> float:
        with self._session.headrace(*IMPATIENT).running(self._session.rig, job) as process:
            return seconds_to_settle(self._session.rig, job, process)


def _final_rows(rig: Rig, job: Job, view: View, end_ms: int) -> Digest:
    """The closing events are left out: Flink closes their windows at the end of its input, and a worker has no end."""
    output, digest = committed_output(rig, job), Digest(with_key_and_time=False)
    rows = (comparable(data) for _, _, data in (latest_by_key(output) if view.key else output))
    limit_ms = end_ms + generator.CLOSING_AFTER_MS // 2
    if "EMIT FINAL" in view.select:
        rows = (row for row in rows if all(value < limit_ms for name, value in row.items() if is_time(name)))
    digest.add(("", 0, row) for row in rows)
    return digest
