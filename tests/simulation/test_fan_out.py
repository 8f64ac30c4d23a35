"""A backlog whose events each give many rows is committed a part at a time."""

from collections import Counter
from itertools import pairwise

from tests.simulation.cluster import APP, EPOCH_MS, Cluster

PAIRS = """
define stream A (v long);
from A[v < 0] select v insert into Kept;
from A[v >= 0] as a join Kept#window.length(100) as k select a.v as x, k.v as y insert into Out;
"""


def test_no_transaction_holds_the_results_of_a_whole_batch():
    cluster = Cluster(PAIRS, slots=1, batch_records=200, commit_ms=0)
    cluster.broker.create("A", 1)
    for v in range(-100, 200):
        cluster.produce("A", 0, {"v": v}, EPOCH_MS - 1000)
    committed = [0]
    cluster.accident = lambda _, point: point == "after commit" and committed.append(len(cluster.records("Out")))
    cluster.add_worker()

    assert cluster.run_until(lambda: committed[-1] >= 20_000)

    assert cluster.rows("Out") == [{"x": x, "y": y} for x in range(200) for y in range(-100, 0)]
    assert max(after - before for before, after in pairwise(committed)) < 2500


def test_small_events_that_make_much_state_are_run_and_committed_a_few_at_a_time():
    sql = """
    define stream A (k string);
    partition with (k of A) begin
        from A select lpad(k, 20000, '-') as note insert into #Padded;
        from #Padded#window.length(2) select length(firstval(note)) as size insert into Out;
    end;"""
    cluster = Cluster(sql, slots=1, cache_bytes=16 * 2**20)
    cluster.broker.create("A", 1)
    for number in range(1000):
        cluster.produce("A", 0, {"k": str(number)}, EPOCH_MS)
    cluster.add_worker()

    assert cluster.run_until(lambda: len(cluster.rows("Out")) == 1000)
    written = Counter()
    for record in cluster.records(f"{APP}.changelog"):
        written[record.transaction] += len(record.value or b"")
    assert written.total() > 40 * 10**6
    assert max(written.values()) < 8 * 10**6
