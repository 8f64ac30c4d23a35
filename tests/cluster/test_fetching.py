"""A backlog whose batches are larger than a fetch first asks for."""

import time
from contextlib import closing

import pytest
from confluent_kafka import Producer

from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.reader import KafkaReader

pytestmark = pytest.mark.services

PARTITIONS, BATCHES, RECORDS_A_BATCH = 3, 40, 1000
RECORDS = BATCHES * RECORDS_A_BATCH


def fill(brokers, topic):
    producer = Producer({"bootstrap.servers": brokers, "linger.ms": 10_000, "enable.idempotence": True})
    for _ in range(BATCHES):
        for partition in range(PARTITIONS):
            for _ in range(RECORDS_A_BATCH):
                producer.produce(topic, b"x" * 500, partition=partition)
        assert producer.flush(30) == 0


def test_no_partition_starves_and_each_record_comes_once_in_order(brokers, deployment):
    deployment.create_topic("Large", PARTITIONS)
    fill(brokers, topic := f"{deployment.prefix}Large")
    offsets, leads = {(topic, number): [] for number in range(PARTITIONS)}, []

    with closing(KafkaReader(Connection(brokers), "fetching")) as reader:
        reader.assign(dict.fromkeys(offsets, 0))
        while min(counts := list(map(len, offsets.values()))) < RECORDS:
            leads.append(max(counts) - min(counts))
            for batch in reader.read(1000, 100):
                offsets[batch.partition] += [record.offset() for record in batch.records]
            # Slower than the broker, as a worker is, so that the client's queue fills.
            time.sleep(0.02)

    assert list(offsets.values()) == [list(range(RECORDS))] * PARTITIONS
    assert max(leads) < RECORDS / 4
