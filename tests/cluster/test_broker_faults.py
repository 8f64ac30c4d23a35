"""The broker goes away under load."""

import signal
from contextlib import closing

import pytest

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.log import TopicSpec
from headrace.errors import Outage
from stack.kafka import Kafka
from tests.cluster import faults
from tests.cluster.rig import rigged


@pytest.mark.soak
def test_workers_outlive_a_killed_broker_and_can_be_stopped_without_one(redis_url, tmp_path):
    with Kafka() as broker, rigged(broker.address, redis_url, tmp_path) as rig:
        with rig.under_load():
            broker.kill()
            faults.wait_until_paused(rig, f"Kafka at {broker.address}")
            broker.start()
        broker.kill()
        assert rig.workers[0].stop() == 0


@pytest.mark.services
def test_a_frozen_broker_is_an_outage_and_not_an_empty_partition():
    with Kafka() as broker, closing(KafkaAdmin(Connection(broker.address), "app")) as admin:
        admin.create_topics([TopicSpec("events", 1)])
        admin.announce("events", b"one", wait=True)
        assert admin.end_offsets([("events", 0)]) == {("events", 0): 1}
        broker.signal(signal.SIGSTOP)

        with pytest.raises(Outage, match="could not tell the offsets of events"):
            admin.end_offsets([("events", 0)])
