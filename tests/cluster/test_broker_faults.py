"""The broker goes away under load."""

from stack.kafka import Kafka
from tests.cluster import faults
from tests.cluster.rig import rigged


def test_workers_outlive_a_killed_broker_and_can_be_stopped_without_one(redis_url, tmp_path):
    with Kafka() as broker, rigged(broker.address, redis_url, tmp_path) as rig:
        with rig.under_load():
            broker.kill()
            faults.wait_until_paused(rig, f"Kafka at {broker.address}")
            broker.start()
        broker.kill()
        assert rig.workers[0].stop() == 0
