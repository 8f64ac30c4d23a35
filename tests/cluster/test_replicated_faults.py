"""Three brokers with replication: leaders are lost under load, and workers and Redis fail too."""

import pytest

from stack.kafka_cluster import KafkaCluster
from stack.redis import Redis
from tests.cluster import broker_faults, faults
from tests.cluster.rig import rigged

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
