"""Nexmark's input on Kafka, shared by all queries."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from bench.agreement import Digest
from bench.dataset import Dataset, produced, scratch
from bench.nexmark import QUERIES, generator
from bench.rig import Rig
from bench.workload import Event, Workload


@dataclass(frozen=True)
class Topics:
    prefix: str
    events_by_stream: Mapping[str, int]

    def dataset(self, workload: Workload) -> Dataset:
        """The topics that a query reads. It expects no rows yet."""
        events = sum(self.events_by_stream[stream] for stream in workload.streams)
        return Dataset(workload, events, self.prefix, Digest(with_key_and_time=False))


@contextmanager
def filled(rig: Rig, events: Iterable[Event]) -> Iterator[Topics]:
    with scratch(rig, replace(QUERIES[0].workload, streams=generator.STREAMS)) as dataset:
        yield Topics(dataset.prefix, Counter(event[0] for event in produced(rig, dataset, events)))
