"""Times one run from outside, by what the broker says has been committed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Final

from bench.agreement import Digest, OutputReader
from bench.dataset import Dataset
from bench.process import PATIENCE_S, Pinned
from bench.processor import Job, Processor, opened
from bench.results import Run
from bench.rig import Rig
from bench.workload import Result

_SAMPLE_S: Final = 0.02
_SETTLE_SAMPLE_S: Final = 0.05
# Longer than a worker can be silent between its last input and the results of a later stage.
_IDLE_S: Final = 2.0
# More than the look-aheads of all partitions, whose rows wait for stragglers at the end of the input.
_TAIL_EVENTS: Final = 30_000


@dataclass(frozen=True)
class Sample:
    """Taken when a commit is seen. `read` events are committed as input, and `done` are through the whole pipeline."""

    time_s: float
    cpu_s: float
    read: int
    done: float


def steady_span(samples: Sequence[Sample], warm_events: int, events: int) -> tuple[Sample, Sample] | None:
    """From the first commit after warm-up to the last before the input's end, where a processor waits for more."""
    end = events - min(_TAIL_EVENTS, events // 10)
    steady = [sample for sample in samples if sample.read > warm_events and sample.done <= end]
    return (steady[0], steady[-1]) if steady and steady[-1].done > steady[0].done else None


def time_run(rig: Rig, processor: Processor, dataset: Dataset, at_end: Callable[[], None] = lambda: None) -> Run:
    """Raises `Disagreement` unless the committed output is the oracle's. `at_end` is called before the stop."""
    with opened(rig, Job(dataset)) as job:
        with processor.running(rig, job) as process:
            samples = follow(rig, job, process)
            peak_mb = process.peak_resident_mb()
            at_end()
        check_output(rig, job, dataset.expected, processor)
    if not (span := steady_span(samples, dataset.workload.warm_events, dataset.events)):
        return Run(None, None, 0, peak_mb)
    first, last = span
    events, seconds = last.done - first.done, last.time_s - first.time_s
    return Run(round(events / seconds), round((last.cpu_s - first.cpu_s) / events * 1e6, 3), round(seconds, 2), peak_mb)


def drain(rig: Rig, processor: Processor, dataset: Dataset) -> None:
    """A run that is neither timed nor checked."""
    with opened(rig, Job(dataset)) as job, processor.running(rig, job) as process:
        follow(rig, job, process)


def follow(rig: Rig, job: Job, process: Pinned) -> list[Sample]:
    """Until the whole input is through."""
    dataset = job.dataset
    if not dataset.workload.repartitions:
        return _sample(rig, job, process, lambda read: read)
    with closing(OutputReader(rig.brokers, job.output)) as reader:
        rows = 0

        def done(read: int) -> float:
            nonlocal rows
            rows += len(reader.take(0))
            return min(read, dataset.events * rows / dataset.expected.rows)

        return _whole_commits(_sample(rig, job, process, done))


def _sample(rig: Rig, job: Job, process: Pinned, done_of: Callable[[int], float]) -> list[Sample]:
    samples = [Sample(time.monotonic(), 0, 0, 0)]
    while samples[-1].done < job.dataset.events:
        time.sleep(_SAMPLE_S)
        process.require_alive()
        read = rig.committed_events(job.name, job.dataset.topics)
        now_s, done, last = time.monotonic(), done_of(read), samples[-1]
        if (read, done) != (last.read, last.done):
            samples.append(Sample(now_s, process.cpu_s(), read, done))
        elif now_s - last.time_s > PATIENCE_S:
            raise process.failure(f"stalled with {read:,} events read and {done:,.0f} of {job.dataset.events:,} done")
    return samples


def _whole_commits(samples: Sequence[Sample]) -> list[Sample]:
    """A commit reaches the offsets and each output partition at slightly different times: join its sightings."""
    whole = [samples[0]]
    for sample in samples[1:]:
        if sample.time_s - whole[-1].time_s < 5 * _SAMPLE_S:
            whole[-1] = Sample(whole[-1].time_s, whole[-1].cpu_s, sample.read, sample.done)
        else:
            whole.append(sample)
    return whole


def seconds_to_settle(rig: Rig, job: Job, process: Pinned) -> float:
    """From the grant of a worker's slots to its last commit of input or output, which is known once it has gone idle.

    Unlike a rate between commits, this covers the work behind shuffles where the number of results is not known.
    """
    process.wait_until(lambda: rig.has_assigned(job.name), "join its group")
    start_s = changed_s = busy_s = time.monotonic()
    seen, cpu_s = (0, 0), process.cpu_s()
    while seen[0] < job.dataset.events or time.monotonic() - busy_s < _IDLE_S:
        time.sleep(_SETTLE_SAMPLE_S)
        process.require_alive()
        now = rig.committed_events(job.name, job.dataset.topics), rig.end_offset_sum([job.output])
        if now != seen:
            seen, changed_s = now, time.monotonic()
        elif time.monotonic() - changed_s > PATIENCE_S:
            raise process.failure(f"stalled with {seen[0]:,} of {job.dataset.events:,} events read")
        cpu_s, before_s = process.cpu_s(), cpu_s
        busy_s = time.monotonic() if cpu_s - before_s > _SETTLE_SAMPLE_S / 3 else max(busy_s, changed_s)
    return changed_s - start_s


def committed_output(rig: Rig, job: Job) -> Iterator[Result]:
    """Call it once the processor has stopped, so that a row too many is seen as well."""
    with closing(OutputReader(rig.brokers, job.output)) as reader:
        yield from reader.take_up_to(rig.end_offset_sum([job.output]))


def check_output(rig: Rig, job: Job, expected: Digest, processor: Processor) -> None:
    written = Digest(expected.with_key_and_time)
    written.add(committed_output(rig, job))
    written.require(expected, f"on {job.dataset.workload.name}, {processor.name}")
