"""Shuffles: how they spread work, and orders of events that random seeds seldom reach."""

from headrace.load import load_text
from headrace.plan.distribute import split
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.memory_log import partition_of

SOURCE = "define stream A (k string, g int, v long);"


def test_a_null_key_ends_no_run_of_a_partition():
    sql = "partition with (k of A) begin from A select sum(v) as v insert into Out; end;"
    cluster = Cluster(SOURCE + sql, slots=3)
    cluster.broker.create("A", 1)
    cluster.produce("A", 0, [{"k": k, "g": 1, "v": 2} for k in ("a", None, "a")], EPOCH_MS)
    cluster.add_worker()

    cluster.run(2000)
    assert cluster.rows("Out") == [{"v": 4}]


def test_the_timers_of_one_instant_keep_their_order_across_a_restart():
    sql = """
    partition with (k of A) begin from A#window.delay(1 sec) select g, v insert into Delayed; end;
    partition with (g of Delayed) begin from Delayed select v insert into Out; end;"""
    cluster = Cluster(SOURCE + sql, slots=2, batch_timers=1, live_wait_ms=0, commit_ms=20)
    cluster.broker.create("A", 1)
    for v in range(100):
        cluster.produce("A", 0, {"k": str(v), "g": 1, "v": v}, EPOCH_MS)
    first = cluster.add_worker()
    while not cluster.total("query_rows_out"):
        cluster.run(1)
    first.stop()
    cluster.add_worker()

    assert 0 < cluster.total("query_rows_out").total() < 100
    cluster.run(5000)
    assert [row["v"] for row in cluster.rows("Out")] == list(range(100))


def test_a_row_that_every_copy_of_a_table_refuses_is_one_dead_letter():
    sql = """
    define stream B (k string);
    @PrimaryKey('k') CREATE TABLE T WITH (replicated='true') (k string, g int, v long);
    from A insert into T;
    from B join T on B.k == T.k select T.v insert into Out;"""
    cluster = Cluster(SOURCE + sql, slots=3)
    cluster.broker.create("A", 1)
    for _ in range(3):
        cluster.add_worker()
    cluster.run(2000)
    for v in (1, 2):
        cluster.produce("A", 0, {"k": "a", "g": 1, "v": v}, EPOCH_MS)

    cluster.run(2000)
    assert cluster.rows(f"{APP}.dead-letters") == [{"k": "a", "g": 1, "v": 2}]


def test_a_pattern_that_one_key_ties_runs_on_every_worker():
    sql = "@info(name='rise') from every a=A -> b=A[k == a.k and v > a.v] select a.k insert into Out;"
    cluster = Cluster(SOURCE + sql, slots=3)
    cluster.broker.create("A", 1)
    workers = [cluster.add_worker() for _ in range(3)]
    cluster.run(2000)
    for v in range(40):
        cluster.produce("A", 0, {"k": str(v % 20), "g": 1, "v": v}, EPOCH_MS + v)

    cluster.run(4000)
    matches = [process.meter.totals["query_rows_out"]["rise"] for process in workers]
    assert sum(matches) == 20
    assert all(matches)


BY_KEY = [
    f"@info(name='{name}') from A select k, {total} as n group by k insert into {name.title()};"
    for name, total in [("counts", "count()"), ("sums", "sum(v)"), ("peaks", "max(v)")]
]


def test_stages_with_one_source_and_key_share_a_shuffle_which_a_new_stage_joins():
    cluster = Cluster(SOURCE + "".join(BY_KEY[:2]), slots=2)
    cluster.broker.create("A", 1)
    for text, values in [(BY_KEY[:2], (5, 2)), (BY_KEY[::-1], (3, 4))]:
        cluster.plan = split(load_text(SOURCE + "".join(text)))
        for v in values:
            cluster.produce("A", 0, {"k": "a", "g": 1, "v": v}, cluster.now_ms)
        worker = cluster.add_worker()
        cluster.run(2000)
        worker.stop()

    assert len(cluster.plan.stages) == 3
    assert len([topic for topic in cluster.broker.topics if ".shuffle." in topic]) == 1
    assert cluster.total("shuffled_chunks").total() == 4
    found = {topic: [row["n"] for row in cluster.rows(topic)] for topic in ("Counts", "Sums", "Peaks")}
    assert found == {"Counts": [1, 2, 3, 4], "Sums": [5, 7, 10, 14], "Peaks": [3, 4]}


def test_a_backlog_that_waits_for_a_shuffle_does_not_wait_out_the_commit_interval():
    sql = """
    @source(type='kafka', key='k') define stream Local (k string);
    define stream Shuffled (k string);
    CREATE VIEW Out AS SELECT k FROM Local JOIN Shuffled USING (k);"""
    cluster = Cluster(sql, slots=2, batch_records=10, held_bytes=20_000, commit_ms=2000)
    cluster.broker.create("Local", 2)
    cluster.broker.create("Shuffled", 2)
    for number in range(500):
        row, time_ms = {"k": str(number)}, EPOCH_MS - 1000 + number
        cluster.produce("Local", partition_of(row["k"].encode(), 2), row, time_ms)
        cluster.produce("Shuffled", number % 2, row, time_ms)
    cluster.add_worker()

    assert cluster.run_until(lambda: len(cluster.rows("Out")) == 500, limit_ms=6000)
