"""Views with a shuffle inside publish only the answers for prefixes of their input."""

import json
from collections import Counter, defaultdict
from functools import partial
from random import Random

import pytest

from headrace.load import load_text
from headrace.plan.distribute import split
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import Cluster
from tests.simulation.views import latest

STOCK = """
    CREATE TABLE Stock WITH (type='kafka', primary.key='place') (place int, product int, units bigint);
    CREATE VIEW Products AS SELECT product, sum(units) AS units, max(units) AS most FROM Stock GROUP BY product;
    CREATE VIEW Whole AS SELECT 0 AS product, sum(units) AS units, count(*) AS most FROM Stock HAVING count(*) > 0;
"""
# Each account's balance is split by the bank, and the total is not.
BANKS = """
    CREATE SOURCE Transfers (bank int, payer int, payee int, amount bigint);
    CREATE VIEW Balances WITH (type='kafka') AS
    SELECT bank, account, sum(amount) AS balance
    FROM (SELECT bank, payee AS account, amount FROM Transfers UNION ALL SELECT bank, payer, -amount FROM Transfers)
    GROUP BY bank, account;
    CREATE VIEW Total AS SELECT coalesce(sum(balance), 0) AS total, sum(abs(balance)) AS turnover FROM Balances;
"""
SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(3, 60))]


def cluster_of(text, topic, random):
    settings = {"batch_records": random.choice([5, 40]), "cache_bytes": random.choice([1, 2**26])}
    cluster = Cluster(text, random, slots=random.choice([2, 3, 5]), commit_ms=20, **settings)
    cluster.broker.create(topic, 3)
    return cluster


def answers(stock):
    """For each view, its rows."""
    by_product = defaultdict(list)
    for product, units in stock.values():
        by_product[product].append(units)
    whole = (0, sum(units for _, units in stock.values()), len(stock))
    return {"Products": {(product, sum(own), max(own)) for product, own in by_product.items()}, "Whole": {whole}}


@pytest.mark.parametrize("seed", SEEDS)
def test_each_published_row_is_the_answer_for_a_prefix_of_a_backlog(seed):
    random = Random(seed)
    cluster, stock, ever = cluster_of(STOCK, "Stock", random), {}, defaultdict(set)
    time_ms = cluster.now_ms - 10**7
    for _ in range(600):
        row = {"place": random.randrange(30), "product": random.randrange(3), "units": random.randrange(10**6)}
        stock[row["place"]], time_ms = (row["product"], row["units"]), time_ms + random.choice([1, 2, 50, 3000])
        cluster.broker.partition(("Stock", row["place"] % 3)).append(
            None, json.dumps(row).encode(), time_ms, None, None
        )
        for view, rows in answers(stock).items():
            ever[view] |= rows
    Accidents(cluster, 500)
    # So that the backlog takes several commits, even if it is all read once the accidents are over.
    fetch_size = cluster.fetch_size
    cluster.fetch_size = lambda partition, at_most: min(
        fetch_size(partition, at_most), 1 if partition[0] == "Stock" else at_most
    )
    cluster.add_worker()
    cluster.add_worker()

    assert cluster.run_until(lambda: {view: set(latest(cluster, view)) for view in ever} == answers(stock))
    assert [stage.mode for stage in cluster.plan.stages] == ["keyed", "keyed", "single"]
    for view, rows in ever.items():
        published = {tuple(json.loads(one.value).values()) for one in cluster.records(view) if one.value}
        assert published <= rows
        assert published > answers(stock)[view]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_total_over_a_split_view_is_never_half_done_however_late_the_events(seed):
    random = Random(seed)
    cluster, balances = cluster_of(BANKS, "Transfers", random), Counter()
    for due_ms in range(cluster.now_ms, cluster.now_ms + 4000, 10):
        bank, (payer, payee), amount = random.randrange(6), random.sample(range(4), 2), random.randint(1, 99)
        balances.update({(bank, payer): -amount, (bank, payee): amount})
        row = {"bank": bank, "payer": payer, "payee": payee, "amount": amount}
        time_ms = due_ms - random.choice([0, 0, 700, 10**6])
        cluster.at(due_ms, partial(cluster.produce, "Transfers", random.randrange(3), row, time_ms))
    Accidents(cluster, 2000)
    cluster.add_worker()
    cluster.add_worker()

    cluster.run(4000)
    assert cluster.run_until(lambda: set(latest(cluster, "Total")) == {(0, sum(map(abs, balances.values())))})
    assert [stage.mode for stage in cluster.plan.stages] == ["keyed", "single"]
    assert {row["total"] for row in cluster.rows("Total")} == {0}
    assert len(cluster.rows("Total")) > 3


def test_a_step_larger_than_a_record_arrives_whole():
    view = (
        "CREATE VIEW V AS SELECT k || '' AS k, sum(length(text)) AS n, count(DISTINCT text) AS kinds FROM S GROUP BY 1;"
    )
    cluster = Cluster(f"CREATE SOURCE S (k text, text text); {view}", slots=2)
    cluster.broker.create("S", 1)
    for number in range(12):
        cluster.produce("S", 0, {"k": "a", "text": chr(ord("a") + number) * 200_000}, cluster.now_ms)
    cluster.add_worker()

    assert cluster.run_until(lambda: set(latest(cluster, "V")) == {("a", 2_400_000, 12)})


@pytest.mark.parametrize(
    ("select", "modes"),
    [
        ("SELECT count(*) AS n, max(v) AS most FROM A", "free single"),
        ("SELECT median(v) AS middle FROM A", "single"),
        ("SELECT b.v, count(*) AS n FROM A a JOIN B b USING (k) GROUP BY b.v", "keyed keyed"),
        ("SELECT k, sum(v) AS total FROM A GROUP BY k ORDER BY total LIMIT 3", "keyed single"),
        ("SELECT count(*) AS n FROM TUMBLE(A, at, INTERVAL 1 DAY) GROUP BY window_end EMIT FINAL", "single"),
    ],
)
def test_a_view_is_cut_where_that_spreads_its_work(select, modes):
    sources = "".join(f"CREATE SOURCE {name} (k text, v int, at timestamp);" for name in "AB" if name in select.split())
    sources = sources or "CREATE SOURCE A (k text, v int, at timestamp);"
    plan = split(load_text(f"{sources} CREATE VIEW V AS {select};"))
    assert [stage.mode for stage in plan.stages] == modes.split()
