"""Rows that earlier ones keep out of a top list are dropped where they are read, and nothing else shows it."""

from random import Random

import pytest

from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.physical import source_top
from headrace.runtime.layout import Layout
from headrace.runtime.names import MAX_INTERNAL_RECORD_BYTES, Names
from tests.simulation.cluster import APP, Cluster
from tests.simulation.test_source_filters import SOURCE, run
from tests.simulation.views import latest

BEST = "CREATE VIEW V AS SELECT k, v FROM A ORDER BY v DESC, k LIMIT 3;"
TIMED = "CREATE SOURCE A WITH (time='at', lateness='0') (k int, v int, s text, at timestamp);"
HOURLY = """CREATE VIEW V AS SELECT k, v FROM TUMBLE(A, at, INTERVAL 1 HOUR)
    QUALIFY row_number() OVER (PARTITION BY window_end ORDER BY v DESC) = 1 EMIT FINAL;"""


def random_rows(seed):
    random = Random(seed)
    values = [None, *range(40)]
    return [{"k": k, "v": random.choice(values), "s": str(random.randrange(3))} for k in range(90)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", ["v", "v DESC", "v DESC NULLS FIRST"])
@pytest.mark.parametrize("ranking", ["row_number() OVER (ORDER BY {}, k)", "rank() OVER (PARTITION BY s ORDER BY {})"])
def test_the_list_is_the_same_with_fewer_rows_shuffled(ranking, order, seed):
    text = f"CREATE VIEW V AS SELECT k, v, s FROM A QUALIFY {ranking.format(order)} <= 2;"
    cluster, unsieved = run(text, random_rows(seed)), run(text, random_rows(seed), off=["top-at-source"])

    assert latest(cluster, "V") == latest(unsieved, "V") != {}
    assert cluster.total("shuffled_chunks").total() < 70 < unsieved.total("shuffled_chunks").total()
    assert cluster.total("query_rows_in") == {"V": 90}


def test_a_row_that_fails_is_a_dead_letter_and_keeps_no_other_out():
    rows = [{"v": v, "s": s} for v, s in [(9, "x"), (0, "0"), (5, "5"), (0, "0"), (1, "y")]]
    cluster = run("CREATE VIEW V AS SELECT CAST(s AS int) AS n FROM A ORDER BY v + CAST(s AS int) DESC LIMIT 1;", rows)

    assert set(latest(cluster, "V")) == {(5,)}
    assert len(cluster.records(f"{APP}.dead-letters")) == 2


def test_a_row_that_is_too_large_for_the_shuffle_keeps_no_other_out():
    rows = [{"v": 9, "s": "x" * MAX_INTERNAL_RECORD_BYTES}, {"v": 0}, {"v": 5, "s": "small"}]
    cluster = run("CREATE VIEW V AS SELECT s FROM A ORDER BY v DESC LIMIT 1;", rows)

    assert set(latest(cluster, "V")) == {("small",)}


def test_every_late_row_is_a_dead_letter():
    cluster = Cluster(TIMED + HOURLY, slots=2)
    cluster.broker.create("A", 1)
    cluster.add_worker()
    for hours_ago, values in ((5, [1]), (0, [2]), (5, [9, 8, 7])):
        for v in values:
            at = cluster.now_ms - hours_ago * 3_600_000
            cluster.produce("A", 0, {"k": 1, "v": v, "s": "", "at": at}, cluster.now_ms)
        cluster.run(30_000)

    assert set(latest(cluster, "V")) == {(1, 1)}
    assert len(cluster.records(f"{APP}.dead-letters")) == 3


@pytest.mark.parametrize(
    ("text", "is_sieved"),
    [
        (SOURCE + BEST, True),
        (TIMED + HOURLY, True),
        (TIMED.replace("time=", "on.late='run', time=") + HOURLY, False),
        (SOURCE + BEST + "CREATE VIEW W AS SELECT count(*) AS n FROM A;", False),
        (SOURCE + BEST + "INSERT INTO Out SELECT k FROM A;", False),
        (SOURCE + "CREATE VIEW V AS SELECT k FROM A QUALIFY dense_rank() OVER (ORDER BY v) <= 2;", False),
    ],
)
def test_nothing_is_dropped_that_may_be_needed(text, is_sieved):
    plan = split(load_text(text))

    assert (source_top(plan, plan.topology.streams["A"]) is not None) == is_sieved


def test_rows_that_passed_another_sieve_are_in_another_shuffle():
    layouts = [Layout(split(load_text(SOURCE + BEST.replace("3", n))), Names(APP), 2) for n in "34"]

    assert layouts[0].shuffles[0].topic != layouts[1].shuffles[0].topic
