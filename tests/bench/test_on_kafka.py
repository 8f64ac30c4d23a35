"""A timed run on real services stands only if its output is the oracle's."""

import os
from dataclasses import replace
from uuid import uuid4

import pytest

from bench.dataset import fill
from bench.errors import BenchError, Disagreement
from bench.processor import Headrace, launched
from bench.rig import Rig
from bench.sections.latency import latencies_ms
from bench.timing import time_run
from bench.workloads.logins import KEYED, PROTOBUF, UNKEYED
from bench.workloads.orders import DEBEZIUM


@pytest.mark.soak
def test_a_right_program_passes_and_a_wrong_one_fails(brokers, redis_url, tmp_path):
    rig = Rig(brokers, redis_url, tmp_path, max(os.sched_getaffinity(0)))
    dataset = fill(rig, replace(KEYED, name=uuid4().hex), 15_000)
    assert dataset.expected.rows > 50
    time_run(rig, Headrace(), dataset)

    wrong = tmp_path / "wrong.sql"
    wrong.write_text(KEYED.topology.read_text().replace("failures FROM", "failures + 1 AS failures FROM"))
    with pytest.raises(Disagreement, match="as many rows as the oracle"):
        time_run(rig, Headrace(), replace(dataset, workload=replace(dataset.workload, topology=wrong)))
    rig.forget(dataset.prefix)


@pytest.mark.parametrize("workload", [PROTOBUF, DEBEZIUM], ids=lambda workload: workload.name)
@pytest.mark.soak
def test_the_records_of_a_format_give_the_oracles_rows(workload, brokers, redis_url, tmp_path):
    rig = Rig(brokers, redis_url, tmp_path, max(os.sched_getaffinity(0)))
    dataset = fill(rig, replace(workload, name=uuid4().hex), 12_000)
    assert dataset.expected.rows > 50
    time_run(rig, Headrace(), dataset)
    rig.forget(dataset.prefix)


def test_every_partition_of_a_new_topic_has_its_leader(brokers, redis_url, tmp_path):
    """Until then the broker refuses to tell the partition's end, as it would refuse a producer's first batch."""
    rig, topic = Rig(brokers, redis_url, tmp_path, 0), uuid4().hex
    rig.create_topics([topic], partitions=100)
    assert rig.end_offset_sum([topic], 100) == 0
    rig.forget(topic)


def test_a_wait_for_alerts_that_is_in_vain_says_how_far_the_logins_came(brokers, redis_url, tmp_path, monkeypatch):
    class Sleeper:
        name = "sleeper"

        def running(self, rig, job):
            return launched(rig, self.name, ["sleep", "60"])

    monkeypatch.setattr("bench.process.PATIENCE_S", 5)
    rig = Rig(brokers, redis_url, tmp_path, max(os.sched_getaffinity(0)))
    counts = "300 logins were sent, Kafka holds 300, and 0 are committed as read. 0 of 100 alerts came"
    with pytest.raises(BenchError, match=counts):
        latencies_ms(rig, Sleeper(), 1, 1000, UNKEYED, 12)
