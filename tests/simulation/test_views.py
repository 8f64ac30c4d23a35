"""What views publish, and that accidents change none of it."""

import json
from functools import partial
from random import Random

import pytest

from headrace.errors import HeadraceError
from headrace.state.records import EntryLoader
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import Cluster
from tests.simulation.scenario import Scenario
from tests.simulation.seeds import seeds
from tests.simulation.views import SELECTS, ProgramWithViews, ViewScenario, ask, latest

BALANCES = """
    CREATE SOURCE Transfers (payer int, payee int, amount bigint);
    CREATE VIEW Balances WITH (type='kafka') AS
    SELECT coalesce(c.account, d.account) AS account, coalesce(c.total, 0) - coalesce(d.total, 0) AS balance
    FROM (SELECT payee AS account, sum(amount) AS total FROM Transfers GROUP BY payee) c
    FULL JOIN (SELECT payer AS account, sum(amount) AS total FROM Transfers GROUP BY payer) d ON c.account = d.account;
    CREATE VIEW Total AS SELECT coalesce(sum(balance), 0) AS total, sum(abs(balance)) AS turnover FROM Balances;
"""


@pytest.mark.parametrize("seed", seeds(len(SELECTS), always=range(0, len(SELECTS), 2)))
def test_a_view_equals_its_query_after_any_accidents(seed):
    ViewScenario(seed, [SELECTS[seed]]).run()


@pytest.mark.parametrize("seed", seeds(500, always=range(8)))
def test_event_queries_among_views_give_the_rows_of_one_process(seed):
    random = Random(seed)
    texts = iter(lambda: ProgramWithViews(random, playback=seed % 3 == 0).text, None)
    Scenario(seed, next(text for text in texts if "CREATE VIEW" in text)).run()


@pytest.mark.soak
@pytest.mark.parametrize("first", range(1000, 3000, 100))
def test_several_views_equal_their_queries_for_many_more_seeds(first):
    for seed in range(first, first + 100):
        ViewScenario(seed).run()


@pytest.mark.parametrize("seed", seeds(4, always=[0]))
def test_every_total_of_the_balances_that_is_ever_published_is_zero(seed):
    random = Random(seed)
    cluster = Cluster(BALANCES, random, slots=4, batch_records=3, commit_ms=20, cache_bytes=3000)
    cluster.broker.create("Transfers", 4)
    balances = dict.fromkeys(range(8), 0)
    for due_ms in range(cluster.now_ms, cluster.now_ms + 3000, 30):
        (payer, payee), amount = random.sample(range(8), 2), random.randint(1, 99)
        balances[payer] -= amount
        balances[payee] += amount
        row = {"payer": payer, "payee": payee, "amount": amount}
        cluster.at(due_ms, partial(cluster.produce, "Transfers", payer % 4, row, due_ms))
    Accidents(cluster, 3000)
    cluster.add_worker()
    cluster.add_worker()

    assert cluster.run_until(lambda: set(latest(cluster, "Balances")) == set(balances.items()))
    totals = cluster.rows("Total")
    assert {row["total"] for row in totals} == {0}
    assert len(totals) > 3
    assert totals[-1]["turnover"] == sum(map(abs, balances.values()))


def started(text, *sources, **settings):
    cluster = Cluster(text, **{"slots": 2} | settings)
    for name in sources:
        cluster.broker.create(name, 2)
    cluster.add_worker()
    return cluster


def send(cluster, topic, *rows):
    for row in rows:
        cluster.produce(topic, 0, row, cluster.now_ms)
    cluster.run(2000)


def written(cluster, topic):
    return [(json.loads(one.key), one.value and json.loads(one.value)) for one in cluster.records(topic)]


def test_a_key_has_one_record_a_commit_and_a_tombstone_when_its_row_goes():
    view = "CREATE VIEW V AS SELECT sum(v) AS total, k FROM S GROUP BY k HAVING sum(v) > 0;"
    cluster = started(f"CREATE SOURCE S (k text, v int); {view}", "S", slots=1)
    send(cluster, "S", {"k": "a", "v": 1}, {"k": "a", "v": 2}, {"k": "a", "v": 3})
    send(cluster, "S", {"k": "a", "v": -6})

    assert written(cluster, "V") == [({"k": "a"}, {"total": 6, "k": "a"}), ({"k": "a"}, None)]
    assert cluster.broker.topics["V"].config["cleanup.policy"] == "compact"


def test_a_view_that_reads_nothing_gives_its_rows_beside_another():
    views = "CREATE VIEW Fixed AS SELECT 1 AS x UNION ALL SELECT 2; CREATE VIEW Total AS SELECT count(*) AS n FROM S;"
    cluster = started("CREATE SOURCE S (v int);" + views, "S")
    send(cluster, "S", {"v": 1})

    assert sorted(row["x"] for row in cluster.rows("Fixed")) == [1, 2]


@pytest.mark.parametrize(
    "other",
    [
        "CREATE VIEW W WITH (topic='V') AS SELECT v, max(v) AS n FROM S GROUP BY v;",
        "CREATE SINK W WITH (type='kafka', topic='V') (v int); INSERT INTO W SELECT v FROM S;",
    ],
)
def test_nothing_else_may_write_the_topic_of_a_view_whose_rows_change(other):
    with pytest.raises(HeadraceError, match="both write the topic 'V'"):
        Cluster(f"CREATE SOURCE S (v int); CREATE VIEW V AS SELECT v, count(*) AS n FROM S GROUP BY v; {other}")


def test_equal_rows_are_numbered_in_their_keys():
    table = "CREATE TABLE T WITH (type='kafka', primary.key='id') (id int, k text);"
    cluster = started(f"{table} CREATE VIEW V AS SELECT k FROM T WHERE k = 'a';", "T")
    send(cluster, "T", {"id": 1, "k": "a"}, {"id": 2, "k": "a"})
    send(cluster, "T", {"id": 1, "k": "b"})

    by_copy = sorted(written(cluster, "V"), key=lambda record: record[0]["_copy"])
    first, second = {"k": "a", "_copy": 1}, {"k": "a", "_copy": 2}
    assert by_copy == [(first, {"k": "a"}), (second, {"k": "a"}), (second, None)]


def test_the_number_of_a_copy_gives_way_to_a_column_of_its_name():
    cluster = started(
        """
        CREATE TABLE T WITH (type='kafka', primary.key='id') (id int, g int);
        CREATE VIEW V AS SELECT g AS _copy FROM T;
        """,
        "T",
    )
    send(cluster, "T", {"id": 1, "g": 7}, {"id": 2, "g": 7})
    assert sorted(record.key for record in cluster.records("V")) == [b'{"_copy":7,"__copy":%d}' % n for n in (1, 2)]


def test_an_event_query_joins_to_a_view_that_reads_another_event_query():
    cluster = started(
        """
        CREATE SOURCE S (k text, v int);
        CREATE SOURCE Asked (k text);
        INSERT INTO Doubled SELECT k, v * 2 AS v FROM S;
        CREATE VIEW Totals AS SELECT k, sum(v) AS total FROM Doubled GROUP BY k;
        INSERT INTO Answers SELECT a.k, Totals.total FROM Asked AS a JOIN Totals ON Totals.k = a.k;
        """,
        "S",
        "Asked",
    )
    for _ in range(2):
        send(cluster, "S", {"k": "a", "v": 1}, {"k": "b", "v": 5}, {"k": "a", "v": 2})
        send(cluster, "Asked", {"k": "a"}, {"k": "c"})

    assert cluster.rows("Answers") == [{"k": "a", "total": 6}, {"k": "a", "total": 12}]
    assert ask(cluster, "select k from Totals where total > 12") == [("b",)]


def test_in_searches_a_view_as_it_stood_before_each_event():
    cluster = started(
        """
        INSERT INTO Firsts SELECT k, v FROM S[(Heavy.k == k) NOT IN Heavy];
        CREATE SOURCE S (k text, v int);
        CREATE VIEW Heavy AS SELECT k FROM S GROUP BY k HAVING sum(v) > 2;
        """,
        "S",
    )
    send(cluster, "S", *({"k": "a", "v": v} for v in (1, 2, 3, -5, 0)))

    assert [row["v"] for row in cluster.rows("Firsts")] == [1, 2, 0]


@pytest.mark.parametrize(
    ("select", "condition", "rows"),
    [
        ("SELECT sum(v) AS v, n, k FROM S GROUP BY k, n", "k = 'b' and n = 1", [(4, 1, "b")]),
        ("SELECT n, sum(v) AS v FROM S GROUP BY n HAVING sum(v) > 5", "n = 1", []),
        ("SELECT v, k FROM S QUALIFY row_number() OVER (PARTITION BY k ORDER BY v) = 1", "k = 'a'", [(1, "a")]),
        ("SELECT v, k FROM S QUALIFY row_number() OVER (PARTITION BY k ORDER BY v) = 1", "k = 'z'", []),
        ("SELECT a.k, b.v FROM S a LEFT JOIN S b ON a.k = b.k AND b.v > 3", "k = 'b' and v = 4", [("b", 4)]),
        ("SELECT k, rank() OVER (ORDER BY sum(v)) AS place FROM S GROUP BY k", "'b' = k", [("b", 2)]),
    ],
)
def test_a_query_by_a_views_key_lists_no_addresses(select, condition, rows, monkeypatch):
    cluster = started(f"CREATE SOURCE S (k text, n bigint, v int); CREATE VIEW V AS {select};", "S")
    send(cluster, "S", {"k": "a", "n": 1, "v": 1}, {"k": "a", "n": 2, "v": 2}, {"k": "b", "n": 1, "v": 4})
    monkeypatch.delattr(EntryLoader, "address")

    assert ask(cluster, f"select * from V where {condition}") == rows
    with pytest.raises(HeadraceError, match="address"):
        ask(cluster, "select * from V")


def test_windows_close_in_every_task_and_a_retention_frees_the_stored_rows():
    counts = "SELECT k, window_start, count(*) AS n FROM TUMBLE(S, at, INTERVAL '1' SECOND) GROUP BY k, window_start"
    cluster = started(
        f"""
        CREATE SOURCE S WITH (type='kafka', time='at') (k text, at timestamp);
        CREATE VIEW Closed AS {counts} EMIT FINAL;
        CREATE VIEW Counted AS {counts} EMIT FINAL;
        CREATE VIEW Recent WITH (retention='1 min') AS {counts};
        INSERT INTO Twice SELECT k, n FROM Counted WHERE n = 2;
        """,
        "S",
    )
    send(cluster, "S", *({"k": k, "at": "2027-01-15T08:00:00Z"} for k in "aab"))
    cluster.run(6000)

    for name in "Closed", "Recent":
        assert sorted((k, n) for k, _, n in latest(cluster, name)) == [("a", 2), ("b", 1)]
    assert cluster.rows("Twice") == [{"k": "a", "n": 2}]
    assert ask(cluster, "select k, n from Recent") == [("a", 2), ("b", 1)]
    cluster.run(70_000)
    assert ask(cluster, "select k, n from Recent") == []
    modes = {name: stage.mode for stage in cluster.plan.stages for name in stage.views}
    assert modes == {"Closed": "keyed", "Counted": "single", "Recent": "keyed"}


def test_an_event_query_sees_a_view_as_it_stood_before_all_that_one_event_caused():
    text = """
        @source(type='kafka') define stream A (k string, g int, v long, ts long);
        from A select k, g, v, ts insert into Loop;
        from Loop[v > 4] select k, g, v - 2 as v, ts insert into Loop;
        from Loop select k, g, v, ts insert into Turns;
        CREATE VIEW Totals AS SELECT k, CAST(sum(v) AS bigint) AS v FROM Turns GROUP BY k;
        from Turns as l join Totals as r on l.k == r.k select l.k as k, l.g as g, r.v as v, l.ts as ts insert into Out;
    """

    assert Scenario(1, text, slots=3, harms=(), upsets=()).run().row_count
