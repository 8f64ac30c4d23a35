"""A restore makes commits of its own, on the producer of the slots at work. Their results must not be in them."""

from itertools import count

import pytest

from headrace.errors import Outage
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.stage_runner import StageRunner
from tests.simulation.cluster import Cluster

COPIES = "define stream A (v long); from A select v insert into Out;"
EVENTS = 2000


@pytest.mark.parametrize("leaves_ms", [300, 333, 366])
@pytest.mark.parametrize("slots_left", [2, 1], ids=["first restore", "second restore"])
def test_a_crash_just_after_a_restore_has_committed_repeats_no_row(slots_left, leaves_ms):
    cluster = Cluster(COPIES, slots=4, send_ahead_bytes=0, quick_commit_ms=100)
    cluster.claims_databases = True
    cluster.broker.create("A", 4)
    leaving, staying = cluster.add_worker(), cluster.add_worker()
    cluster.run(1000)
    for v in range(EVENTS):
        cluster.at(cluster.now_ms + v // 4, lambda v=v: cluster.produce("A", v % 4, {"v": v}, cluster.now_ms))
    cluster.run(leaves_ms)

    def crash_after_a_restore_commits(process, point):
        session = staying.worker._session
        is_restoring = len(session.restores) == slots_left and not session._ahead.is_committing
        if process is staying and point == "after commit" and is_restoring:
            staying.kill()
            cluster.accident = lambda process, point: None
            cluster.add_worker()

    cluster.accident = crash_after_a_restore_commits
    leaving.stop()
    cluster.run(5000)

    assert staying.is_gone
    assert sorted(row["v"] for row in cluster.rows("Out")) == list(range(EVENTS))


@pytest.mark.parametrize("failing_start", range(2))
def test_a_slot_that_fails_as_it_fills_a_new_view_leaves_no_results_behind(failing_start, monkeypatch):
    sums = """
        CREATE TABLE T WITH (type='kafka', primary.key='k') (k int, v int);
        CREATE VIEW Sums WITH (type='kafka') AS SELECT k, sum(v) AS total FROM T GROUP BY k;
    """
    added = "CREATE VIEW Tops WITH (type='kafka') AS SELECT k, max(total) AS top FROM Sums GROUP BY k;"
    cluster, starts, start_additions = Cluster(sums, slots=2), count(), StageRunner.start_additions
    cluster.broker.create("T", 1)
    for k in range(8):
        cluster.produce("T", 0, {"k": k, "v": 1}, cluster.now_ms)
    worker = cluster.add_worker()
    assert cluster.run_until(lambda: len(cluster.rows("Sums")) == 8)
    worker.stop()

    def fail_once(runner):
        start_additions(runner)
        if next(starts) == failing_start:
            raise Outage("Redis is away for the next stage's start")

    monkeypatch.setattr(StageRunner, "start_additions", fail_once)
    cluster.plan = split(load_text(sums + added))
    cluster.add_worker()
    cluster.run(3000)

    assert next(starts) > failing_start
    assert len(cluster.rows("Tops")) == cluster.total("events_out")["Tops"] == 8
