"""A backlog whose batches are larger than a fetch first asks for."""

import time
from contextlib import closing

import pytest
from confluent_kafka import Producer

from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.fetch_size import FetchSize
from headrace.connectors.kafka.reader import KafkaReader

pytestmark = pytest.mark.services

PARTITIONS, BATCHES, RECORDS_A_BATCH = 3, 80, 1000
RECORDS = BATCHES * RECORDS_A_BATCH


def filled(brokers, deployment, compression):
    deployment.create_topic("Large", PARTITIONS)
    topic, settings = f"{deployment.prefix}Large", {"linger.ms": 10_000, "compression.type": compression}
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True, **settings})
    for _ in range(BATCHES):
        for partition in range(PARTITIONS):
            for _ in range(RECORDS_A_BATCH):
                producer.produce(topic, b"x" * 500, partition=partition)
        assert producer.flush(30) == 0
    return topic


def read_slowly(brokers, topic):
    """Checks that each record comes once, in order. Gives the greatest lead of a partition, and the fetch's limits."""
    offsets, leads = {(topic, number): [] for number in range(PARTITIONS)}, []

    with closing(KafkaReader(Connection(brokers, {"client.id": 'a "b'}), "fetching")) as reader:
        reader.assign(dict.fromkeys(offsets, 0))
        while min(counts := list(map(len, offsets.values()))) < RECORDS:
            leads.append(max(counts) - min(counts))
            for batch in reader.read(1000, 100):
                offsets[batch.partition] += [record.offset() for record in batch.records]
            # Slower than the broker, as a worker is, so that the client's queue fills.
            time.sleep(0.02)
    assert list(offsets.values()) == [list(range(RECORDS))] * PARTITIONS
    return max(leads), reader._fetch_size.limits


def test_no_partition_starves(brokers, deployment):
    assert read_slowly(brokers, filled(brokers, deployment, "none"))[0] < RECORDS / 4


def test_a_fetch_does_not_grow_where_it_would_decompress_to_many_times_its_size(brokers, deployment):
    assert read_slowly(brokers, filled(brokers, deployment, "lz4"))[1] == FetchSize().limits
