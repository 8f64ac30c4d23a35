"""Headrace on each Nexmark query, once from a file and once on Kafka. Both outputs are checked."""

import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Final

import msgspec

from bench.agreement import Digest, OutputReader
from bench.dataset import Dataset, produced, scratch
from bench.nexmark import QUERIES, Query, generator
from bench.process import wall_time_s
from bench.processor import Job, opened
from bench.session import Session
from bench.workload import Event

_EVENTS: Final = 50_000


def measure(session: Session) -> None:
    queries = [query for query in QUERIES if session.wants(query.name)]
    events = list(generator.events(session.size(_EVENTS)))
    start_up_s = min(_run_file(session, QUERIES[0], [])[0] for _ in range(3))
    with scratch(session.rig, replace(QUERIES[0].workload, streams=generator.STREAMS)) as everything:
        deque(produced(session.rig, everything, events), maxlen=0)
        for query in queries:
            with session.attempt():
                _measure_query(session, query, query.own(events), everything.prefix, start_up_s)


def _measure_query(session: Session, query: Query, events: Sequence[Event], prefix: str, start_up_s: float) -> None:
    name, expected = f"nexmark.{query.name}.", Digest(with_key_and_time=False)
    session.discard(name)
    expected.add(query.oracle(events))
    session.record(name + "events", [len(events)])
    # A shorter time would be lost in the noise of the start-up.
    if (file_s := _file_s(session, query, events, expected) - start_up_s) > start_up_s / 2:
        session.record(name + "file_s", [file_s])
    session.record(name + "kafka_s", [_kafka_s(session, query, Dataset(query.workload, len(events), prefix, expected))])


def _run_file(session: Session, query: Query, events: Sequence[Event]) -> tuple[float, Path]:
    input, output = session.rig.folder / "events.jsonl", session.rig.folder / "rows.jsonl"
    lines = [{"stream": stream, "time": time_ms, "data": data} for stream, time_ms, _, data in events]
    input.write_bytes(msgspec.json.Encoder().encode_lines(lines))
    command = [sys.executable, "-m", "headrace", "run", str(query.workload.topology), "--input", str(input)]
    return wall_time_s(command, session.rig.core, output), output


def _file_s(session: Session, query: Query, events: Sequence[Event], expected: Digest) -> float:
    elapsed_s, output = _run_file(session, query, events)
    written = Digest(with_key_and_time=False)
    written.add(("", 0, line["data"]) for line in msgspec.json.Decoder().decode_lines(output.read_bytes()))
    written.require(expected, f"on {query.name}, `headrace run`")
    return elapsed_s


def _kafka_s(session: Session, query: Query, dataset: Dataset) -> float:
    """From the grant of the slots until all input and all results are committed."""
    rig, written = session.rig, Digest(with_key_and_time=False)
    with opened(rig, Job(dataset, sink=query.sink)) as job, closing(OutputReader(rig.brokers, job.output)) as reader:
        with session.headrace().running(rig, job) as process:
            process.wait_until(lambda: rig.has_assigned(job.name), "join its group")
            start_s = time.monotonic()
            results = []

            def is_through() -> bool:
                results.extend(reader.take(0))
                has_rows = len(results) >= dataset.expected.rows
                return has_rows and rig.committed_events(job.name, dataset.topics) == dataset.events

            process.wait_until(is_through, f"finish {query.name}")
            elapsed_s = time.monotonic() - start_s
        written.add([*results, *reader.take_up_to(rig.end_offset_sum([job.output]))])
    written.require(dataset.expected, f"on {query.name}, the worker")
    return elapsed_s
