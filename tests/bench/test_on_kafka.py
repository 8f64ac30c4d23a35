"""A timed run on real services stands only if its output is the oracle's."""

import os
from dataclasses import replace
from uuid import uuid4

import pytest

from bench.dataset import fill
from bench.errors import Disagreement
from bench.processor import Headrace
from bench.rig import Rig
from bench.timing import time_run
from bench.workloads.logins import KEYED, PROTOBUF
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
