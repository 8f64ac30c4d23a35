"""A worker with nothing to do costs next to nothing."""

import os
import time
from pathlib import Path

import pytest

from headrace.runtime.dataflow.hashing import slot_of
from headrace.runtime.settings import DEFAULT_SLOTS
from tests.cluster.programs import COPY, COUNT_BY_DECLARED_KEY
from tests.harness import eventually

SHUFFLE_AND_TIMERS = """
    CREATE STREAM Visits (who string);
    INSERT INTO Counts SELECT who, count() AS n FROM Visits WINDOW sliding_time(1 hour) GROUP BY who;
"""
# Longer than the worker waits with a commit that nobody needs.
QUIET_S = 7


def test_an_idle_worker_writes_nothing_to_kafka_though_timers_are_set(deployment):
    worker = deployment.start_worker(deployment.topology(SHUFFLE_AND_TIMERS), "--partitions", 2)
    deployment.send("Visits", {"who": "ada"})
    deployment.records("Counts", 1, linger_s=0)
    eventually(lambda: deployment.stays_unwritten(QUIET_S), what="the worker to stop writing")
    assert worker.get("/readyz")[0] == 200


@pytest.mark.soak
def test_a_worker_with_no_slot_is_ready_and_takes_over(deployment):
    file = deployment.topology(COPY)
    owner = deployment.start_worker(file, "--partitions", 1).wait_ready()
    spare = deployment.start_worker(file).wait_ready()
    assert [worker.metric("headrace_slot_owned") for worker in (owner, spare)] == [1, 0]

    assert owner.stop() == 0
    deployment.send("Notes", {"text": "taken over"})
    assert deployment.rows("Copies", 1) == [{"text": "taken over"}]


@pytest.mark.soak
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("program", [COUNT_BY_DECLARED_KEY, SHUFFLE_AND_TIMERS], ids=["keyed", "shuffled"])
def test_an_idle_worker_takes_under_3_percent_of_a_core(deployment, program, workers):
    file = deployment.topology(program)
    worker, *_ = [deployment.start_worker(file).wait_ready() for _ in range(workers)]
    deployment.send("Visits", {"who": "ada"}, partition=slot_of("ada", DEFAULT_SLOTS))
    deployment.records("Counts", 1, linger_s=QUIET_S)

    def cpu_s():
        fields = Path(f"/proc/{worker.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before_s = cpu_s()
    time.sleep(20)
    share = (cpu_s() - before_s) / 20
    print(f"{share:.1%} of a core")
    assert share < 0.03
