import json
import subprocess
from dataclasses import asdict

import pytest

from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.explain import as_mermaid, as_text, explain
from tests.harness import HEADRACE

ORDERS = """\
@App:name('shop')
@source(type='kafka', topic='orders') define stream Orders (item string, amount long);
define stream Stock (item string, left long);
@PrimaryKey('item') define table Shelf (item string, left long);
@info(name='large') from Orders[amount > 10] select * insert into Large;
@info(name='restock') from Stock select * update or insert into Shelf on Shelf.item == item;
@info(name='short') from Large join Shelf on Large.item == Shelf.item and amount > left
select Large.item, sum(amount) as wanted insert into Short;
"""


def explained(sql):
    return explain(split(load_text(sql)), "eu.")


def headrace_explain(tmp_path, sql, *flags, env=None):
    (file := tmp_path / "app.sql").write_text(sql)
    return subprocess.run([HEADRACE, "explain", file, *flags], capture_output=True, text=True, env=env)


def test_the_text_gives_each_stage_its_key_topics_and_timing():
    assert as_text(explained(ORDERS)).splitlines() == [
        "shop: 2 stages, 2 shuffles",
        "",
        "stage large: needs no key",
        "  why    its queries keep nothing between chunks",
        "  reads  Orders from topic eu.orders",
        "           no shuffle",
        "  runs   large (line 5) into Large",
        "           emits at once",
        "           plan scan Orders > filter > project > sink",
        "  writes Large to stage Shelf",
        "  rules  fuse-queries",
        "",
        "stage Shelf: split by item",
        "  why    every access to table `Shelf` matches on it",
        "  reads  Stock from topic eu.Stock",
        "           shuffled by item",
        "         Large from stage large",
        "           shuffled by item",
        "  runs   restock (line 6) into Shelf",
        "           emits at once",
        "           plan scan Stock > project > table-write",
        "           rules use-primary-key",
        "         short (line 7) into Short",
        "           emits for an event of `Large` if it matches `Shelf`; one row for each trigger",
        "           plan (scan Large, lookup Shelf) > join > result-set-aggregate > project > sink",
        "           rules inline-aggregates, one-group, aggregate-by-column, use-primary-key, "
        "skip-key-equality, single-result",
        "  writes Short to topic eu.Short",
        "  rules  fuse-queries, one-row-table",
        "  grows  Shelf: keeps each row until a query deletes it; give the table `WITH (ttl='7 days')`",
    ]


def test_the_graph_marks_shuffles_and_searches():
    graph = explained(ORDERS)
    names = {vertex.id: vertex.name for vertex in graph.vertices}

    assert [(names[edge.start], names[edge.end], edge.shuffle or edge.kind) for edge in graph.edges] == [
        ("Orders", "large", "rows"),
        ("large", "Large", "rows"),
        ("Stock", "restock", "by item"),
        ("restock", "Shelf", "rows"),
        ("Large", "short", "by item"),
        ("Shelf", "short", "search"),
        ("short", "Short", "rows"),
    ]
    assert [vertex.name for vertex in graph.vertices if vertex.stage == "Shelf"] == ["restock", "Shelf", "short"]


@pytest.mark.parametrize(
    ("sql", "cure"),
    [
        ("from A select k, count() as n group by k insert into Out;", "add a window or @ttl('1 day')"),
        ("@ttl('1 day') from A select k, count() as n group by k insert into Out;", None),
        ("from A#window.time(1 min) select k, count() as n group by k insert into Out;", None),
        ("from A select count() as n insert into Out;", None),
        ("from A select distinctCount(k) as n insert into Out;", "add a window"),
        ("from A#window.unique:ever(k) select k insert into Out;", "use a window with a time"),
        ("from every a=A -> b=A[k == a.k] select a.k insert into Out;", "add `within`"),
        ("from every a=A -> b=A[k == a.k] within 1 min select a.k insert into Out;", None),
        ("from every a=A -> not A[k == a.k] for 1 min select a.k insert into Out;", None),
        (
            "partition with (k of A) begin from A#window.length(2) select k insert into Out; end;",
            "add @purge(enable='true', idle.period='1 day')",
        ),
        ("partition with (k of A) begin from A#window.time(1 min) select count() as n insert into Out; end;", None),
        (
            "define aggregation R from A select count() as n aggregate every day ... year;",
            "set a retention, as in `WITH (purge.retentionPeriod.day='2 years')`",
        ),
        ("CREATE TABLE T WITH (ttl='1 day') (k string); from A insert into T;", None),
    ],
)
def test_state_that_nothing_bounds_is_named_with_its_cure(sql, cure):
    [stage] = explained("define stream A (k string);" + sql).stages

    assert [growth.cause.rpartition("; ")[2] for growth in stage.unbounded] == ([cure] if cure else [])


@pytest.mark.parametrize(
    ("query", "emits"),
    [
        ("A#window.time(1 min) insert", "on each arrival"),
        ("A#window.time(1 min) insert all events", "on each arrival, and by timer as rows expire; expired events too"),
        (
            "A#window.session(1 min) insert expired events",
            "when a session has been silent for 1 min; expired events only",
        ),
        ("A#window.timeBatch(90 sec) insert", "at the end of each period of 90 sec"),
        ("A output last every 2 hours insert", "at once; outputs the last row every 2 hour"),
    ],
)
def test_it_says_when_a_query_emits_the_events_that_it_asks_for(query, emits):
    [stage] = explained(f"define stream A (k string); from {query} into Out;").stages

    assert stage.queries[0].emits == emits


def test_a_name_can_not_break_out_of_a_mermaid_label():
    chart = as_mermaid(explained("""define stream A (k string); @info(name='"] <b>%%{x}') from A insert into a_b;"""))

    assert '["#34;#93; #60;b#62;#37;#37;#123;x#125;"]' in chart
    assert '[\\"a_b"\\]' in chart


def test_the_command_names_the_topics_that_a_worker_would_create(tmp_path):
    printed = json.loads(headrace_explain(tmp_path, ORDERS, "--json", "--topic-prefix", "eu.", "--name", "eu").stdout)
    topics = [topic for intake in printed["stages"][1]["inputs"] for topic in intake["shuffle_topics"]]

    assert printed["edges"] == asdict(explained(ORDERS))["edges"]
    assert len(set(topics)) == 2
    assert all(topic.startswith("eu.eu.shuffle.Shelf.") for topic in topics)


@pytest.mark.parametrize("flag", ["--json", "--code", "--mermaid", "--partitions=3"])
def test_no_form_shows_a_secret(tmp_path, flag):
    sql = """
    @store(type='rdbms', url='postgresql://app:hunter2@db.invalid/app') define table T (k string);
    define stream A (k string);
    partition with (str:concat(k, '${SALT}') of A) begin
      from A[k != '${SALT}'] join T on A.k == T.k select A.k insert into Out;
    end;"""
    result = headrace_explain(tmp_path, sql, flag, env={"SALT": "pepper-and-salt"})

    assert (result.returncode, result.stderr) == (0, "")
    assert "Out" in result.stdout or flag == "--code"
    assert "hunter2" not in result.stdout
    assert "pepper" not in result.stdout


def test_the_code_of_every_stage_is_python(tmp_path):
    code = headrace_explain(tmp_path, ORDERS, "--code").stdout

    compile(code, "stages", "exec")
    assert [line for line in code.splitlines() if line.startswith("# stage ")] == ["# stage large", "# stage Shelf"]


def test_two_forms_at_once_are_wrong_usage(tmp_path):
    assert headrace_explain(tmp_path, ORDERS, "--code", "--json").returncode == 2


def test_a_shuffle_inside_a_view_names_its_column():
    program = """
        CREATE STREAM Trips (driver long, fare long);
        CREATE TABLE Drivers WITH (type='kafka', topic='drivers', primary.key='id') (id long, tier string);
        CREATE VIEW Tiers AS SELECT tier, sum(fare) AS total FROM Trips JOIN Drivers ON driver = id GROUP BY tier;
    """

    text = as_text(explained(program))

    assert "split by tier" in text and "shuffled by tier" in text
