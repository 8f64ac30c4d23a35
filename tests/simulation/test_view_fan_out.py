"""A worker whose join meets a hot key holds few of its matches at once, and publishes only whole answers."""

import pytest

from headrace.codegen.views import pace
from headrace.operators.views import changes
from headrace.operators.views.dataflow import Dataflow
from headrace.operators.views.links import Link
from tests.simulation.cluster import Cluster
from tests.simulation.views import latest

SOURCES = "CREATE SOURCE A (k int, v int); CREATE SOURCE B (k int, v int);"
A_ROWS, B_ROWS = 150, 200


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(changes, "PART_ROWS", 300)
    monkeypatch.setattr(pace, "_STEP_ROWS", 3000)


def turning_hot(select):
    """Calm rows first, so that turns are at their longest."""
    cluster = Cluster(f"{SOURCES} CREATE VIEW V AS {select};", slots=2)
    calm, hot = [("A", 2 + n, n) for n in range(1500)], [("A", 1, n) for n in range(A_ROWS)]
    rows = [*calm, *hot, *(("B", 1, n) for n in range(B_ROWS))]
    for topic in "AB":
        cluster.broker.create(topic, 1)
    for at, (topic, k, v) in enumerate(rows):
        cluster.produce(topic, 0, {"k": k, "v": v}, cluster.now_ms - 10**6 + (at >= len(rows) - B_ROWS))
    cluster.add_worker()
    return cluster


def lengths_of(monkeypatch, owner, method):
    """Of what the method returns, call by call."""
    lengths, original = [], getattr(owner, method)

    def noting(self, given):
        result = original(self, given)
        lengths.append(len(result))
        return result

    monkeypatch.setattr(owner, method, noting)
    return lengths


def test_a_first_stage_totals_its_matches_a_part_at_a_time(monkeypatch):
    lengths = lengths_of(monkeypatch, Link, "follow")
    cluster = turning_hot("SELECT count(*) AS n, count(DISTINCT A.v + 1000 * B.v) AS kinds FROM A JOIN B USING (k)")

    assert cluster.run_until(lambda: set(latest(cluster, "V")) == {(A_ROWS * B_ROWS,) * 2})
    assert [stage.mode for stage in cluster.plan.stages][-2:] == ["keyed", "single"]
    assert all(row["n"] == row["kinds"] and row["n"] % A_ROWS == 0 for row in cluster.rows("V"))
    assert max(lengths) < 2000


def test_a_join_publishes_its_matches_over_several_turns(monkeypatch):
    lengths = lengths_of(monkeypatch, Dataflow, "step")
    cluster = turning_hot("SELECT A.v AS a, B.v AS b FROM A JOIN B USING (k)")

    assert cluster.run_until(lambda: "V" in cluster.broker.topics and len(cluster.records("V")) >= A_ROWS * B_ROWS)
    pairs = sorted((row["a"], row["b"]) for row in cluster.rows("V"))
    assert pairs == [(a, b) for a in range(A_ROWS) for b in range(B_ROWS)]
    assert max(lengths) < A_ROWS * B_ROWS / 3
