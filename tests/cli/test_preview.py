"""`preview` over the broker in memory."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from headrace.load import load_text
from headrace.plan.model import Source
from tests.cli.commands import headrace
from tests.harness import ROOT
from tests.simulation.broker import Broker
from tests.simulation.memory_log import MemoryLog, Network
from tests.test_cases import CASES

AT_MS = 1_700_000_000_000
# Counted from AT_MS, a later time in a case could be ahead of the wall clock.
_LATEST_MS = 365 * 86_400_000


class Waiting(Network):
    def wait(self, timeout_ms):
        time.sleep(timeout_ms / 1000)


class Kafka:
    def __init__(self, folder):
        self.broker, self.file = Broker(), folder / "topology.sql"

    def send(self, topic, value, time_ms=AT_MS, partition=0):
        self.broker.create(topic, 3)
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.broker.partition((topic, partition)).append(None, data, time_ms)

    def preview(self, program, *flags):
        self.file.write_text(program)
        return headrace("preview", self.file, "--brokers", "memory", *flags)


@pytest.fixture
def kafka(tmp_path, monkeypatch):
    kafka = Kafka(tmp_path)
    monkeypatch.setattr("headrace.cli.preview.Browser", lambda _: MemoryLog(kafka.broker, Waiting()))
    return kafka


def test_it_prints_what_run_does_for_the_same_events(kafka, tmp_path):
    program = """
    CREATE STREAM Sales (shop string, units int);
    INSERT INTO Large SELECT shop FROM Sales WHERE units > 5;
    INSERT INTO Totals SELECT shop, sum(units) AS units FROM Sales WINDOW TUMBLING_TIME(10 sec) GROUP BY shop;
    INSERT INTO Best SELECT max(units) AS most FROM Totals WINDOW TUMBLING_TIME(1 min);
    PARTITION WITH (shop OF Sales) BEGIN INSERT INTO #Own SELECT count() AS n FROM Sales; END;
    """
    events = [{"time": AT_MS + 700 * (n ^ 1), "data": {"shop": "abc"[n % 3], "units": n % 8}} for n in range(2500)]
    for number, event in enumerate(events):
        kafka.send("Sales", event["data"], event["time"], partition=number % 2)
    (file := tmp_path / "events.jsonl").write_text("".join(f"{json.dumps(e | {'stream': 'Sales'})}\n" for e in events))

    for shown in ([], ["--show", "#Own", "--show", "Sales"]):
        previewed = kafka.preview(program, "--no-follow", *shown)

        assert (previewed.status, previewed.err) == (0, "")
        assert previewed.out == headrace("run", kafka.file, "--input", file, *shown).out != ""
    assert list(kafka.broker.topics) == ["Sales"] and not kafka.broker.group.offsets


def _is_sent_to_plain_sources(case):
    """Only then are a case's rows the same as JSON records."""
    streams = load_text(case["sql"]).streams
    sources = [
        streams[name].sources if name in streams else () for step in case["steps"] for name in step.get("send", ())
    ]
    times = [0, *(step["at"] for step in case["steps"] if "at" in step), _LATEST_MS]
    are_plain = sources and all(len(own) == 1 and own[0] == Source(own[0].topics) for own in sources)
    # With no sink, a preview shows the sources and `run` shows nothing.
    return are_plain and times == sorted(times) and any(stream.sinks for stream in streams.values())


@pytest.mark.parametrize(
    "cases", [CASES[::40], pytest.param(CASES, marks=[pytest.mark.soak, pytest.mark.timeout(900)])], ids=["some", "all"]
)
def test_it_prints_what_run_does_for_the_behaviour_cases(kafka, tmp_path, cases):
    for case in filter(_is_sent_to_plain_sources, (one.values[0] for one in cases)):
        kafka.broker.topics.clear()
        streams, events, at = load_text(case["sql"]).streams, [], 0
        for step in case["steps"]:
            at = step.get("at", at)
            for name, data in step.get("send", {}).items():
                rows = data if isinstance(data[0], list) else [data]
                records = [dict(zip((field.name for field in streams[name].fields), row, strict=True)) for row in rows]
                # A time of its own for each, since a file breaks ties by its lines, and Kafka by its topics.
                events.append({"stream": name, "time": AT_MS + at + len(events), "data": data})
                kafka.send(streams[name].sources[0].topics[0], records, events[-1]["time"])
        (file := tmp_path / "events.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))

        previewed, ran = kafka.preview(case["sql"], "--no-follow"), headrace("run", kafka.file, "--input", file)

        assert (previewed.status, previewed.out) == (ran.status, ran.out), case["name"]


def test_it_prints_the_readmes_alerts(kafka):
    logins = ROOT / "topologies/logins"
    for event in map(json.loads, (logins / "events.jsonl").read_text().splitlines()):
        if "stream" in event:
            kafka.send(event["stream"], event["data"], event["time"])

    previewed = kafka.preview((logins / "topology.sql").read_text(), "--no-follow")

    assert previewed.events == list(map(json.loads, (logins / "expected.jsonl").read_text().splitlines()))


def test_what_would_be_a_dead_letter_is_told_with_its_place(kafka):
    for value in ({"n": 0}, b"torn", {"n": 5}):
        kafka.send("In", value, partition=2)

    previewed = kafka.preview(
        "CREATE STREAM In (n int); INSERT INTO Out SELECT 2147483647 - 3 + n AS n FROM In;", "--no-follow"
    )

    assert (previewed.status, previewed.rows) == (3, [[AT_MS, 2147483644]])
    assert "In partition 2 offset 1: invalid JSON" in previewed.err and "offset 2: `In-to-Out` failed" in previewed.err


def test_silence_closes_a_window_while_it_follows(kafka):
    kafka.send("In", {"n": 1}, AT_MS + 990)
    program = "CREATE STREAM In (n int); INSERT INTO Out SELECT sum(n) AS n FROM In WINDOW TUMBLING_TIME(1 sec);"

    assert kafka.preview(program, "--count", 1, "--history-wait", 0.1).events[0]["data"] == {"n": 1}


def test_a_source_alone_shows_its_rows_from_where_it_is_told(kafka):
    for number in range(3):
        kafka.send("In", {"n": number}, AT_MS + 1000 * number)

    def rows(start):
        return [n for _, n in kafka.preview("CREATE STREAM In (n int);", "--no-follow", "--start", start).rows]

    assert [rows("earliest"), rows("2023-11-14T23:13:21+01:00"), rows("latest")] == [[0, 1, 2], [1, 2], []]


def test_a_missing_topic_is_empty_unless_all_are(kafka):
    program = "".join(f"CREATE STREAM {name} (n int); INSERT INTO C SELECT n FROM {name};" for name in "AB")
    assert kafka.preview(program, "--no-follow").status == 1
    kafka.send("A", {"n": 1})

    previewed = kafka.preview(program, "--no-follow")

    assert previewed.rows == [[AT_MS, 1]] and "there is no topic B" in previewed.err
    assert list(kafka.broker.topics) == ["A"]


def test_a_view_has_its_rows_even_with_no_input(kafka):
    kafka.broker.create("In", 1)
    program = "CREATE STREAM In (n int); CREATE VIEW Total AS SELECT count(*) AS n FROM In;"

    assert kafka.preview(program, "--no-follow", "--final").events == [{"stream": "Total", "data": {"n": 0}}]


STOCK = """
CREATE STREAM Sales (item string, units int);
CREATE TABLE Stock WITH (type='sql', url='sqlite:///{file}', writes='at-least-once') (item string, units int);
CREATE TABLE Seen WITH (type='sql', url='sqlite:///{new}', writes='at-least-once') (item string);
CREATE VIEW Sold WITH (type='sql', url='sqlite:///{file}')
AS SELECT item, sum(units) AS units FROM Sales GROUP BY item;
from Sales[units > 0] update Stock set Stock.units = Stock.units - units on Stock.item == item;
from Sales[units == 0] delete Stock on Stock.item == item;
from Sales left outer join Stock on Sales.item == Stock.item
select Stock.units, Seen.item == Sales.item in Seen as again insert into Left;
from Sales select item insert into Seen;
"""


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_it_reads_a_database_and_its_own_changes_and_writes_nothing(kafka, tmp_path, key):
    file, new = tmp_path / "shop.db", tmp_path / "new.db"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"CREATE TABLE Stock (item text {key}, units int)")
        database.execute("INSERT INTO Stock VALUES ('oar', 10), ('rope', 3)")
    before = file.read_bytes()
    for item, units in [("oar", 2), ("rope", 0), ("oar", 3), ("oar", 0), ("rope", 1)]:
        kafka.send("Sales", {"item": item, "units": units})

    previewed = kafka.preview(STOCK.format(file=file, new=new), "--no-follow", "--show", "Left")

    assert previewed.status == 0, previewed.err
    assert [row[1:] for row in previewed.rows] == [[8, False], [None, False], [5, True], [None, True], [None, True]]
    assert file.read_bytes() == before and not new.exists()
