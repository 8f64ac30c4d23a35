"""A restore makes commits of its own, on the producer of the slots at work. Their results must not be in them."""

import pytest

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
