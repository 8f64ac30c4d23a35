"""The oldest Kafka that the manual names keeps the promises, and the release before it is refused."""

from contextlib import contextmanager

import pytest

from stack.old_kafka import OLDEST_VERSION, OldKafka, ZooKeeper
from tests.cluster import faults
from tests.cluster.programs import COPY
from tests.cluster.rig import rigged
from tests.harness import Deployment

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]


@contextmanager
def kafka(version):
    with ZooKeeper(version) as zookeeper, OldKafka(version, zookeeper) as broker:
        yield broker


def test_every_row_comes_once_on_the_oldest_kafka(redis_url, tmp_path):
    with kafka(OLDEST_VERSION) as broker, rigged(broker.address, redis_url, tmp_path, size=2, pause_s=1) as rig:
        with rig.under_load():
            for fault in (faults.freeze_a_worker, faults.kill_a_worker, faults.fence_a_producer, faults.evict_a_slot):
                fault(rig)
                rig.wait_for_output()
            broker.restart()
        topic = f"{rig.deployment.prefix}Payments"
        rig.deployment.admin.delete_topics([topic])[topic].result(60)
        assert all("Payments was deleted" in worker.complaint() for worker in rig.workers)


def test_a_kafka_whose_topics_have_no_ids_is_refused(redis_url, tmp_path):
    with kafka("2.7.2") as broker, Deployment(broker.address, redis_url, tmp_path) as deployment:
        assert "Kafka 2.8 or later" in deployment.start_worker(deployment.topology(COPY)).complaint()
