"""Writes a workload's input to Kafka, and works out the expected output in the same pass."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from confluent_kafka import Producer

from bench.agreement import Digest
from bench.errors import BenchError
from bench.rig import Rig
from bench.workload import PARTITIONS, Event, Workload


@dataclass(frozen=True)
class Dataset:
    workload: Workload
    events: int
    # Before each stream's name, it gives the topic's.
    prefix: str
    expected: Digest

    @property
    def topics(self) -> list[str]:
        return [self.prefix + stream for stream in self.workload.streams]


@contextmanager
def scratch(rig: Rig, workload: Workload, partitions: int = PARTITIONS) -> Iterator[Dataset]:
    """Empty topics, for a measurement that sends its own events."""
    prefix = f"bench.{workload.name}.{uuid4().hex[:8]}."
    dataset = Dataset(workload, 0, prefix, Digest(workload.compares_key_and_time))
    rig.create_topics(dataset.topics, partitions=partitions)
    try:
        yield dataset
    finally:
        rig.forget(prefix)


def new_producer(rig: Rig, linger_ms: int) -> Producer:
    return Producer(
        {
            "bootstrap.servers": rig.brokers,
            "partitioner": "murmur2_random",
            "enable.idempotence": True,
            "delivery.report.only.error": True,
            # A new broker makes it retry for its id, with a warning.
            "log_level": 3,
            "linger.ms": linger_ms,
            "queue.buffering.max.messages": 0,
        }
    )


def fill(rig: Rig, workload: Workload, events: int) -> Dataset:
    """Topics that an earlier call has filled are used again."""
    prefix = f"bench.{workload.name}.{events}."
    dataset = Dataset(workload, events, prefix, Digest(workload.compares_key_and_time))
    generated = workload.generate(events)
    if missing := set(dataset.topics) - rig.topics():
        rig.create_topics(missing)
        generated = produced(rig, dataset, generated)
    dataset.expected.add(workload.oracle(generated))
    if (found := rig.end_offset_sum(dataset.topics)) != events:
        raise BenchError(f"the topics {prefix}* hold {found:,} events and not {events:,}: delete them")
    return dataset


def produced(rig: Rig, dataset: Dataset, events: Iterable[Event]) -> Iterator[Event]:
    """Sends each event as it passes."""
    producer, encode = new_producer(rig, linger_ms=50), dataset.workload.encode
    topics = dict(zip(dataset.workload.streams, dataset.topics, strict=True))
    for topic in dataset.topics:
        producer.list_topics(topic)
    for number, event in enumerate(events):
        stream, time_ms, key, data = event
        if isinstance(key, int):
            producer.produce(topics[stream], encode(data), partition=key, timestamp=time_ms)
        else:
            producer.produce(topics[stream], encode(data), key, timestamp=time_ms)
        if number % 10_000 == 0:
            # Frees the records that have been delivered.
            producer.poll(0)
        yield event
    producer.flush()
