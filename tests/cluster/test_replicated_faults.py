"""Three brokers with replication: leaders are lost under load, and workers and Redis fail too."""

from contextlib import closing, suppress

import pytest

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.config import Connection
from headrace.errors import Outage
from stack.kafka_cluster import KafkaCluster
from stack.redis import Redis
from tests.cluster import broker_faults, faults
from tests.cluster.rig import rigged
from tests.harness import Deployment, eventually

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def cluster():
    with KafkaCluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def rig(cluster, tmp_path_factory):
    with (
        Redis(settings={"enable-debug-command": "local"}) as redis,
        rigged(cluster.address, redis.url, tmp_path_factory.mktemp("rig"), size=2, pause_s=1) as rig,
    ):
        yield rig


@pytest.mark.soak
@pytest.mark.parametrize(
    "fault",
    [
        broker_faults.kill_a_leader,
        broker_faults.kill_a_coordinator,
        broker_faults.freeze_a_leader,
        broker_faults.restart_each_broker,
        broker_faults.kill_every_broker,
    ],
)
def test_every_row_comes_once_when_brokers_fail(cluster, rig, fault):
    with rig.under_load():
        fault(cluster, [rig])


@pytest.mark.soak
@pytest.mark.parametrize(
    "fault", [faults.kill_a_worker, faults.freeze_a_worker, faults.flush_redis, faults.roll_redis_back]
)
def test_every_row_comes_once_when_a_worker_or_redis_fails(rig, fault):
    with rig.under_load():
        fault(rig)


@pytest.mark.soak
def test_no_end_moves_back_if_every_broker_is_killed_just_after_a_shuffle_was_trimmed(tmp_path):
    counts = "CREATE STREAM A (k int); INSERT INTO Out SELECT k, count() AS n FROM A GROUP BY k;"
    cluster = KafkaCluster()
    for broker in cluster.brokers.values():
        # Or the crash would have to come within 5 s of the last record.
        broker.settings["replica.high.watermark.checkpoint.interval.ms"] = "3600000"
    with (
        cluster,
        Redis() as redis,
        Deployment(cluster.address, redis.url, tmp_path) as deployment,
        closing(KafkaAdmin(Connection(cluster.address), deployment.name)) as admin,
    ):
        deployment.create_topic("A")
        file = deployment.topology(counts)
        worker = deployment.start_worker(file, "--session-timeout", 3).wait_ready()
        topics = deployment.admin.list_topics(timeout=30).topics
        [shuffle] = (name for name in topics if f"{deployment.name}.shuffle" in name)

        def total(offsets):
            def ask():
                with suppress(Outage):
                    return offsets([(shuffle, number) for number in range(6)])

            return sum(eventually(ask).values())

        # A second worker makes the rows go through the topic.
        second = deployment.start_worker(file, "--session-timeout", 3).wait_ready()
        for k in range(30):
            deployment.send("A", {"k": k})
        assert len(deployment.rows("Out", 30)) == 30
        assert second.stop() == 0
        eventually(lambda: total(admin.start_offsets) >= total(admin.end_offsets) - 6)
        ends = total(admin.end_offsets)

        broker_faults.kill_every_broker(cluster, [])

        assert total(admin.end_offsets) >= ends > 0
        worker.wait_ready()
