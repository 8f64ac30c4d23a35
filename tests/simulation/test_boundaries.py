"""Rows of two periods that timers bring to a time batch on its boundary."""

import pytest

from tests.simulation.cluster import EPOCH_MS, Cluster
from tests.simulation.programs import FIELDS
from tests.simulation.scenario import Scenario

SOURCE = f"@App:name('sim') @source(type='kafka') define stream A {FIELDS};"
# On a boundary it gives expired rows, which have the time of the next period, and then rows of the closing one.
BOTH = "from A#window.timeBatch(100) select k, g, v, ts insert all events into S;"
SUMS = "select k, sum(v) as v group by k"
WINDOWS = ["timeBatch(200)", "unique:timeBatch(k, 200)", "unique:firstTimeBatch(k, 200)"]


def cluster_with(window, rows):
    sql = f"{SOURCE} {BOTH} from S#window.{window} {SUMS} insert into Out;"
    cluster = Cluster(sql, slots=2, batch_timers=1, commit_ms=20)
    cluster.broker.create("A", 1)
    for at_ms, k, v in rows:
        cluster.produce("A", 0, {"k": k, "g": 0, "v": v, "ts": 0}, EPOCH_MS + at_ms)
    assert [stage.mode for stage in cluster.plan.stages] == ["keyed"]
    return cluster


def sums(cluster):
    """By key, in order."""
    rows = cluster.rows("Out")
    return {k: [row["v"] for row in rows if row["k"] == k] for k in {row["k"] for row in rows}}


def test_a_result_counts_in_its_own_period():
    cluster = cluster_with("timeBatch(200)", [(50, "a", 1), (150, "a", 10), (150, "b", 100)])
    cluster.add_worker()

    cluster.run(6000)
    assert sums(cluster) == {"a": [11, 11], "b": [100, 100]}


def test_rows_that_wait_for_the_boundary_outlast_a_restart():
    keys = list(map(str, range(30)))
    # The first key's rows fill several pages.
    cluster = cluster_with("timeBatch(200)", [(at, k, at) for at in (50, 150) for k in ["0"] * 199 + keys])
    first = cluster.add_worker()
    while cluster.total("query_rows_in")["S-to-Out"] <= 229:
        cluster.run(1)
    first.stop()
    assert cluster.total("query_rows_in")["S-to-Out"] < 3 * 229
    cluster.add_worker()

    cluster.run(8000)
    assert sums(cluster) == {k: [200, 200] for k in keys} | {"0": [40_000, 40_000]}


@pytest.mark.parametrize("window", WINDOWS)
def test_one_key_closes_no_batch_for_another(window):
    Scenario(0, f"{SOURCE} {BOTH} from S#window.{window} {SUMS} insert into Out;", slots=2).run()


def test_a_reader_that_stands_earlier_in_the_file_gets_all_keys_at_one_point():
    sql = f"""{SOURCE} define stream M (k string, v long);
    from A#window.unique:timeBatch(g, 100) select k, g, v, ts insert into S;
    from M#window.timeBatch(400) {SUMS} insert into Out;
    from S#window.timeBatch(200) {SUMS} insert into M;"""
    Scenario(0, sql, slots=2).run()
