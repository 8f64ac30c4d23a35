"""What a SELECT means at the shell's prompt, over the broker in memory. SQLite gives the right answers."""

import io
import json
import sqlite3
from contextlib import closing

import pytest

from tests.cli.commands import headrace
from tests.cli.test_preview import AT_MS, Kafka, Waiting
from tests.simulation.memory_log import MemoryLog

TOPOLOGY = """
CREATE SOURCE trips WITH (type='kafka', topic='trips', time='at') (id long, driver long, fare long, at long);

CREATE STREAM hired (id long, tier string);
CREATE TABLE drivers WITH (primary.key='id') (id long, tier string);
INSERT INTO drivers SELECT * FROM hired;
"""
DRIVERS = [(0, "gold"), (1, "gold"), (2, "basic")]
# Enough that a preview needs many turns for them.
TRIPS = [(n, n % 4, n * 7919 % 10007, AT_MS + n * 20) for n in range(6000)]


class Browser(MemoryLog):
    def partition_counts(self):
        return dict.fromkeys(["trips", "hired", "fleet.trips-v2", "gateway_log"], 3)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    kafka = Kafka(tmp_path)
    kafka.file.write_text(TOPOLOGY)
    for driver in DRIVERS:
        kafka.send("hired", dict(zip(["id", "tier"], driver, strict=True)), AT_MS - 1)
    for trip in TRIPS:
        kafka.send("trips", dict(zip(["id", "driver", "fare", "at"], trip, strict=True)), trip[-1])
    monkeypatch.setattr("headrace.cli.shell.Browser", lambda _: Browser(kafka.broker, Waiting()))

    def run(text):
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return headrace("shell", kafka.file, "--brokers", "memory")

    return run


def rows(outcome):
    assert outcome.status == 0, outcome.err
    return [tuple(line.get("data", line).values()) for line in map(json.loads, outcome.out.splitlines())]


def in_sqlite(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE trips (id, driver, fare, at); CREATE TABLE drivers (id, tier)")
        database.executemany("INSERT INTO trips VALUES (?, ?, ?, ?)", TRIPS)
        database.executemany("INSERT INTO drivers VALUES (?, ?)", DRIVERS)
        return database.execute(query).fetchall()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT d.tier, count(*) n, sum(t.fare) total FROM trips t JOIN drivers d ON t.driver = d.id GROUP BY d.tier",
        "SELECT count(*) n, count(DISTINCT driver) d FROM trips",
        "SELECT DISTINCT d.tier FROM trips t JOIN drivers d ON t.driver = d.id",
        "SELECT driver FROM trips GROUP BY driver",
        "SELECT t.id, d.tier FROM trips t, drivers d WHERE t.driver = d.id AND t.id < 9",
        "SELECT id, fare FROM trips ORDER BY fare DESC LIMIT 2",
        "SELECT id FROM trips ORDER BY fare DESC LIMIT 5",
        "SELECT id FROM trips WHERE id < 20 ORDER BY driver DESC, -fare",
        "SELECT driver FROM trips GROUP BY driver ORDER BY sum(fare)",
        "SELECT DISTINCT tier FROM drivers",
    ],
)
def test_standard_sql_means_what_it_does_in_sql(shell, query):
    arranged = list if "ORDER BY" in query else sorted

    assert arranged(rows(shell(f"SET FOLLOW off\n{query};"))) == arranged(in_sqlite(query))


@pytest.mark.parametrize(("follow", "ending"), [("off", ""), ("on", ""), ("on", "EMIT CHANGES")])
def test_a_limit_never_cuts_a_total_short(shell, follow, ending):
    query = "SELECT sum(fare) AS total FROM TUMBLE(trips, at, INTERVAL '1' MINUTE) GROUP BY window_start"

    found = rows(shell(f"SET FOLLOW {follow}\n{query} {ending} LIMIT 2;"))

    assert len(found) == 2 and set(found) < set(in_sqlite("SELECT sum(fare) FROM trips GROUP BY at / 60000"))


@pytest.mark.parametrize(
    ("query", "way", "expected"),
    [
        ("SELECT id FROM trips", "a view", [(0,), (1,)]),
        ("SELECT count(*) AS n FROM trips WINDOW TUMBLING_LENGTH(5)", "an event query", [(5,), (5,)]),
        ("SELECT sum(id) AS n FROM trips[id > 3]", "an event query", [(4,), (9,)]),
        ("SELECT b.id FROM every a=trips -> b=trips", "an event query", [(1,), (2,)]),
        ("SELECT id FROM trips WHERE at < currentTimeMillis()", "an event query", [(0,), (1,)]),
    ],
)
def test_it_says_which_way_a_query_runs(shell, query, way, expected):
    outcome = shell(f"SET FOLLOW off\n{query} LIMIT 2;")

    assert rows(outcome) == expected and f"running as {way}" in outcome.err


def test_a_total_that_no_view_can_keep_is_refused(shell):
    outcome = shell("SELECT count(*) FROM trips t JOIN drivers d ON t.driver = d.id WHERE at < currentTimeMillis();")

    assert outcome.status == 1 and not outcome.out and "view" in outcome.err


def test_weight_is_explained_once(shell, monkeypatch):
    monkeypatch.setattr("headrace.cli.shell.queries.watch", lambda *_, **__: None)

    assert shell("SELECT count(*) FROM trips;" * 2).err.count("`weight` 1 adds a row") == 1


@pytest.mark.parametrize(
    ("statement", "column", "advice"),
    [
        ('SELECT * FROM "fleet.trips-v2" LIMIT 2;', 15, "`INFER fleet.trips-v2`"),
        ("SELECT * FROM fleet.trips-v2 LIMIT 2;", 26, "`INFER fleet.trips-v2`"),
        ("SELECT * FROM gateway_log LIMIT 3;", 15, "`INFER gateway_log`"),
        ("from gateway_log select *;", 6, "`INFER gateway_log`"),
        ("INSERT INTO Copy SELECT * FROM gateway_log;", 32, "`INFER gateway_log`"),
        ("SELECT * FROM gatewaylog;", 15, "the topic `gateway_log`? INFER"),
        ("SELECT * FROM tirps;", 15, "did you mean `trips`?"),
        ("SELECT fair FROM trips LIMIT 1;", 8, "did you mean `fare`?"),
        ("SELECT count(*) FROM trips WINDOW TUMBLING (SIZE 1 MINUTE);", 50, "FROM TUMBLE(T, at,"),
    ],
)
def test_an_error_shows_what_was_typed_and_its_cure(shell, statement, column, advice):
    error = shell(statement).err

    assert f"<prompt>:1:{column}\n 1 | {statement}\n" in error and advice in error


def test_a_total_over_a_join_by_key_is_warned_of_where_it_was_typed(shell):
    outcome = shell("INSERT INTO Totals SELECT\nsum(fare) AS total FROM trips t JOIN drivers d ON t.driver = d.id;")

    assert "warning: <prompt>:2: `sum` covers one event's matches" in outcome.err
