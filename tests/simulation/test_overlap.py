"""Under a backlog a worker reads and runs while the broker answers a commit. That work is the next commit's."""

from collections import Counter

import pytest

from headrace.runtime import session, worker
from headrace.runtime.dataflow.intake import Intake
from tests.simulation.cluster import EPOCH_MS, Cluster
from tests.simulation.memory_log import MemoryLog
from tests.simulation.soak import scenario_of

TOTALS = "define stream A (v long); from A select sum(v) as total insert into Out;"
EVENTS = 300


@pytest.fixture
def overlaps(monkeypatch):
    """Makes every turn short and commits after it. Counts the steps that were taken inside commits."""
    counts, next_turn = Counter(), worker.Worker._next_turn

    def counted(*arguments):
        for more in next_turn(*arguments):
            counts["steps"] += 1
            yield more

    monkeypatch.setattr(worker.Worker, "_next_turn", counted)
    monkeypatch.setattr(worker, "_MOST_BATCHES_A_TURN", 2)
    monkeypatch.setattr(session, "_BACKLOG_BATCHES", 0)
    return counts


def with_backlog():
    cluster = Cluster(TOTALS, slots=1, batch_records=2, commit_ms=0)
    cluster.broker.create("A", 1)
    for _ in range(EVENTS):
        cluster.produce("A", 0, {"v": 1}, EPOCH_MS)
    return cluster


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_random_programs_give_one_answer_through_accidents(overlaps, first):
    for seed in range(first, first + 10):
        scenario = scenario_of(seed)
        scenario.is_live = False
        scenario.settings |= {"batch_records": 2, "commit_ms": 0}
        scenario.run()
    assert overlaps["steps"] > 10


def test_counts_and_lag_show_only_what_is_committed(overlaps, monkeypatch):
    cluster = with_backlog()
    offsets, commit = [0], MemoryLog.commit

    def noted(log, committed, *rest):
        commit(log, committed, *rest)
        offsets.append(committed["A", 0])

    monkeypatch.setattr(MemoryLog, "commit", noted)
    process = cluster.add_worker()
    while offsets[-1] < EVENTS:
        assert cluster.now_ms < EPOCH_MS + 60_000
        cluster.run(1)
        assert cluster.total("events_out")["Out"] == len(cluster.rows("Out"))
        sources = [one for one in process.worker._session.inputs if one.stream] if process.worker._session else []
        assert all(one.done == offsets[-1] for one in sources)
    assert [row["total"] for row in cluster.rows("Out")] == list(range(1, EVENTS + 1))
    assert overlaps["steps"] > 10


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_commit_is_finished_and_counted_though_the_work_inside_it_fails(overlaps, monkeypatch, is_committed):
    cluster, rows_before, read = with_backlog(), [], Intake.read
    process = cluster.add_worker()

    def read_or_fail(*arguments):
        if process.log._is_committing and (process.log.transaction is None) == is_committed and not rows_before:
            rows_before.append(len(cluster.rows("Out")))
            process.fail("in a read")
        return read(*arguments)

    monkeypatch.setattr(Intake, "read", read_or_fail)
    while not process.meter.recoveries:
        assert cluster.now_ms < EPOCH_MS + 60_000
        cluster.run(1)
    assert is_committed or len(cluster.rows("Out")) > rows_before[0]
    assert cluster.run_until(lambda: len(cluster.rows("Out")) == EVENTS)
    assert [row["total"] for row in cluster.rows("Out")] == list(range(1, EVENTS + 1))
    assert cluster.total("events_in")["A"] == cluster.total("events_out")["Out"] == EVENTS
