"""From sending a login to reading its committed alert, at a steady 1,000 events a second."""

import time
from collections import defaultdict
from contextlib import closing
from statistics import quantiles
from typing import Final

from bench.agreement import OutputReader
from bench.dataset import fill, new_producer, scratch
from bench.process import Pinned
from bench.processor import Job, Processor, opened
from bench.rig import Rig
from bench.sections.throughput import warm_up_jvm
from bench.session import Session
from bench.timing import check_output
from bench.workload import PARTITIONS, Event, Workload
from bench.workloads.logins import KEYED

_EVENTS_A_SECOND: Final = 1000
# Every login fails, so after each user's first two, every event gives an alert.
_USERS: Final = 100
SPAN_MS: Final = 5000


def measure(session: Session) -> None:
    for processor in (session.headrace(), session.kafka_streams):
        if not session.runs_processor(processor.name):
            continue
        session.discard(f"latency.{processor.name}.")
        if processor is session.kafka_streams:
            warm_up_jvm(session, fill(session.rig, KEYED, session.size(KEYED.events // 4)))
        spans = latencies_ms(session.rig, processor, 1 + session.runs, max(1000, session.scaled(SPAN_MS)))
        percentiles = [quantiles(span, n=100) for span in spans[1:]]
        session.record(f"latency.{processor.name}.p50_ms", [cuts[49] for cuts in percentiles])
        session.record(f"latency.{processor.name}.p99_ms", [cuts[98] for cuts in percentiles])


def latencies_ms(
    rig: Rig,
    processor: Processor,
    span_count: int,
    span_ms: int,
    workload: Workload = KEYED,
    partitions: int = PARTITIONS,
) -> list[list[float]]:
    """Grouped by the span in which the event was sent. The processor keeps its default commit interval."""
    with scratch(rig, workload, partitions) as dataset, opened(rig, Job(dataset, commit_ms=None)) as job:
        with processor.running(rig, job) as process, closing(OutputReader(rig.brokers, job.output)) as reader:
            feed = _Feed(rig, job, reader, process, partitions if workload.repartitions else None)
            feed.run(3 * _USERS)
            start_ms = int(time.time() * 1000)
            delays = feed.run(span_count * span_ms * _EVENTS_A_SECOND // 1000)
        dataset.expected.add(KEYED.oracle(feed.sent))
        check_output(rig, job, dataset.expected, processor)
    spans = defaultdict(list)
    for sent_ms, delay_ms in delays:
        spans[min((sent_ms - start_ms) // span_ms, span_count - 1)].append(delay_ms)
    return [spans[number] for number in range(span_count)]


class _Feed:
    def __init__(self, rig: Rig, job: Job, reader: OutputReader, process: Pinned, partitions: int | None) -> None:
        """With `partitions`, the events have no key and take so many partitions in turn."""
        self._rig, self._job, self._partitions = rig, job, partitions
        self.sent: list[Event] = []
        self._producer, self._topic = new_producer(rig, linger_ms=0), job.dataset.topics[0]
        self._reader, self._process = reader, process
        self._received = 0

    def run(self, count: int) -> list[tuple[int, float]]:
        """Sends `count` events and waits for their alerts. Returns when each was due, and the delay since then."""
        delays: list[tuple[int, float]] = []
        first, start_ms = len(self.sent), time.time() * 1000

        def turn() -> bool:
            due = min(count, int((time.time() * 1000 - start_ms) * _EVENTS_A_SECOND / 1000))
            for number in range(len(self.sent) - first, due):
                self._send(round(start_ms + (number + 1) * 1000 / _EVENTS_A_SECOND))
            alerts = self._reader.take(0.001)
            now_ms = time.time() * 1000
            delays.extend((sent_ms, now_ms - sent_ms) for _, sent_ms, _ in alerts)
            self._received += len(alerts)
            return self._received >= first + count - 2 * _USERS

        self._process.wait_until(turn, "answer every login", pause_s=0, detail=self._progress)
        self._producer.flush()
        return delays

    def _progress(self) -> str:
        """Counts along the way, so that the first one to fall short places the fault."""
        rig, job, partitions = self._rig, self._job, self._partitions or PARTITIONS
        stored = rig.end_offset_sum([self._topic], partitions)
        committed = rig.committed_events(job.name, [self._topic], partitions)
        return (
            f"{len(self.sent):,} logins were sent, Kafka holds {stored:,}, and {committed:,} are committed as read. "
            f"{self._received:,} of {len(self.sent) - 2 * _USERS:,} alerts came, "
            f"from an output of {rig.end_offset_sum([job.output]):,} offsets with its commit markers"
        )

    def _send(self, time_ms: int) -> None:
        user = f"user-{len(self.sent) % _USERS}"
        data = {"userID": user, "succeeded": False}
        if self._partitions:
            partition = len(self.sent) % self._partitions
            self._producer.produce(self._topic, KEYED.encode(data), partition=partition, timestamp=time_ms)
        else:
            self._producer.produce(self._topic, KEYED.encode(data), user, timestamp=time_ms)
        self.sent.append(("Logins", time_ms, user, data))
