"""While its leader changes, a replicated partition's end can lag for a while. Nothing is lost by that."""

from collections import Counter
from dataclasses import replace

import pytest

from headrace.connectors.kafka import ends
from headrace.errors import HeadraceError
from tests.simulation.cluster import Cluster
from tests.simulation.memory_log import MemoryLog
from tests.simulation.test_wide import Totals

COUNTS = "CREATE STREAM A (k string); INSERT INTO Out SELECT k, count() AS n FROM A GROUP BY k;"


def count_again(cluster, times):
    before = len(cluster.rows("Out"))
    for _ in range(times):
        cluster.produce("A", 0, {"k": "a"}, cluster.now_ms)
    cluster.run_until(lambda: len(cluster.rows("Out")) >= before + times)


def restarted_with_lag(monkeypatch, part, pauses):
    """The ends of the topics with this part in their dotted names lag, until the worker has paused so often."""
    cluster, seen = Cluster(COUNTS, slots=2), Counter()
    cluster.broker.create("A", 1)
    workers = [cluster.add_worker(), cluster.add_worker()]
    count_again(cluster, 3)
    for worker in workers:
        worker.stop()
    end_offsets, describe_topics = MemoryLog.end_offsets, MemoryLog.describe_topics

    def lagging(log, partitions):
        lags = seen["pauses"] < pauses
        return {
            one: 0 if lags and part in one[0].split(".") else end for one, end in end_offsets(log, partitions).items()
        }

    def replicated(log, names):
        return {name: replace(one, replicas=3) for name, one in describe_topics(log, names).items()}

    monkeypatch.setattr(MemoryLog, "end_offsets", lagging)
    monkeypatch.setattr(MemoryLog, "describe_topics", replicated)
    monkeypatch.setattr(ends.time, "sleep", lambda _: seen.update(["pauses"]))
    if part == "changelog":
        cluster.hashes = type(cluster.hashes)()
    cluster.add_worker()
    return cluster, seen


@pytest.mark.parametrize("part", ["A", "shuffle", "changelog"])
def test_a_worker_waits_for_an_end_that_lags(monkeypatch, part):
    cluster, seen = restarted_with_lag(monkeypatch, part, pauses=3)

    count_again(cluster, 2)
    assert [row["n"] for row in cluster.rows("Out")] == [1, 2, 3, 4, 5]
    assert seen["pauses"] == 3


@pytest.mark.parametrize(
    ("part", "complaint"), [("A", "was read up to"), ("shuffle", "lost rows"), ("changelog", "lost")]
)
def test_an_end_that_stays_short_stops_the_worker(monkeypatch, part, complaint):
    cluster, _ = restarted_with_lag(monkeypatch, part, pauses=10**6)

    with pytest.raises(HeadraceError, match=complaint):
        count_again(cluster, 2)


def test_rows_are_not_handed_over_past_those_in_a_shuffle_whose_end_lags(monkeypatch):
    end_offsets, lags = MemoryLog.end_offsets, False

    def lagging(log, partitions):
        return {one: 0 if lags and ".shuffle." in one[0] else end for one, end in end_offsets(log, partitions).items()}

    monkeypatch.setattr(MemoryLog, "end_offsets", lagging)
    app = Totals(4, 2, 4)
    cluster = app.cluster
    app.send(100)
    app.check_answer()
    cluster.fetch_size = lambda partition, at_most: 0 if ".shuffle." in partition[0] else at_most
    cluster.living[1].stop()
    cluster.run(1000)

    lags = True
    for _ in range(6):
        app.send(100)
        cluster.run(1500)
    del cluster.fetch_size

    app.check_answer()


def test_a_shuffle_that_is_read_keeps_only_its_last_offset():
    app = Totals(4, 2, 4)
    app.send(100)
    app.check_answer()
    app.cluster.run(30_000)

    [shuffle] = (topic for name, topic in app.own_topics().items() if ".shuffle." in name)
    assert [log.end - log.start for log in shuffle.partitions] == [1] * 4
