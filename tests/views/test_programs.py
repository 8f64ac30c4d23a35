"""Views as their users meet them: in a program, on the command line and in the test kit."""

import json
import random
import re
import subprocess
import sys
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from headrace.catalog import builtin_catalog
from headrace.errors import ProgramError
from headrace.load import load_text
from headrace.plan.views.sql import aggregates
from headrace.testing import TopologyTest
from tests.cli.commands import headrace
from tests.harness import ROOT
from tests.views.changes import PROGRAM
from tests.views.rig import Rig, as_bag, comparable

REFUSALS = yaml.safe_load(Path(__file__).with_name("refusals.yaml").read_text())
EXAMPLES = re.findall(
    r"(?s)```sql\n([^`]*)```\s*```jsonl\n(.*?)```.*?```final\n(.*?)```",
    "".join(page.read_text() for page in sorted(ROOT.glob("docs/*.md"))),
)


@pytest.mark.parametrize(("query", "place", "cause", "cure"), REFUSALS, ids=[case[0] for case in REFUSALS])
def test_a_refusal_names_the_place_the_cause_and_the_cure(query, place, cause, cure):
    with pytest.raises(ProgramError) as raised:
        load_text(f"{PROGRAM}CREATE VIEW V AS {query}")
    error = raised.value
    assert (cause in error.message, cure in (error.hint or "")) == (True, True), error.render()
    assert error.span.text[error.span.start :].startswith(place), error.render()


def files(folder, program, events):
    (folder / "topology.sql").write_text(program)
    (folder / "events.jsonl").write_text(events)
    return folder / "topology.sql", "--input", folder / "events.jsonl"


@pytest.mark.parametrize(("program", "events", "rows"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_run(program, events, rows, tmp_path):
    outcome = headrace("run", *files(tmp_path, program, events), "--final")
    assert (outcome.status, outcome.err, outcome.events) == (0, "", list(map(json.loads, rows.splitlines())))
    (tmp_path / "expected.jsonl").write_text("".join(reversed(rows.splitlines(keepends=True))))
    assert headrace("test", tmp_path).status == 0


def test_run_prints_the_changes_of_each_event(tmp_path):
    [example] = [example for example in EXAMPLES if "CREATE VIEW Revenue" in example[0]]
    events = headrace("run", *files(tmp_path, *example[:2])).events
    changes = [(event["time"], event["weight"], event["data"]["revenue"]) for event in events]
    assert changes == [(2, 1, 20), (3, -1, 20), (3, 1, 25.5), (4, -1, 25.5), (4, 1, 5.5)]


def test_final_prints_every_view_in_its_order_and_names_the_line_of_a_row_that_fails(tmp_path):
    program = """CREATE STREAM S (v int); CREATE STREAM Silent (v int);
        CREATE VIEW Doubled AS SELECT v * 2 AS v FROM S;
        CREATE VIEW Best AS SELECT v FROM Doubled ORDER BY v DESC NULLS FIRST LIMIT 3;
        CREATE VIEW Nothing AS SELECT count(*) FROM Silent;"""
    events = "".join(f'{{"stream": "S", "data": [{v}]}}\n' for v in (1, 2**30, "null", 3))
    outcome = headrace("run", *files(tmp_path, program, events), "--final")
    rows = [(event["stream"], *event["data"].values()) for event in outcome.events]
    assert rows[3:] == [("Best", None), ("Best", 6), ("Best", 2), ("Nothing", 0)]
    assert (outcome.status, "line 2" in outcome.err, "view `Doubled`" in outcome.err) == (3, True, True)


def test_explain_says_what_grows(tmp_path):
    windows = "SELECT count(*) FROM TUMBLE(S, t, INTERVAL 1 DAY) GROUP BY window_end"
    views = f"""CREATE VIEW Open AS {windows}; CREATE VIEW Closed AS {windows} EMIT FINAL;
        CREATE VIEW Tables AS SELECT count(*) FROM A JOIN B USING (k); CREATE VIEW Mixed AS FROM A JOIN T USING (k);"""
    stages = json.loads(headrace("explain", files(tmp_path, PROGRAM + views, "")[0], "--json").out)["stages"]
    grows = {one["name"]: one["cause"] for stage in stages for one in stage["unbounded"] if one["name"] not in "AB"}
    assert grows.keys() == {"Open", "Mixed"}
    assert "every row of T" in grows["Mixed"]


def test_a_view_follows_a_table_that_event_queries_write_and_time_empties():
    test = TopologyTest.from_text("""CREATE STREAM Seen (id int, n decimal(4,1));
        @PrimaryKey('id') @ttl('1 min') CREATE TABLE Latest (id int, n decimal(4,1));
        UPDATE OR INSERT INTO Latest ON Latest.id == id SELECT id, n FROM Seen;
        CREATE OR REPLACE MATERIALIZED VIEW Total (n) AS select SUM(N) from LATEST -- a comment; with 'a quote
    """)
    assert test.view("Total") == [{"n": None}]
    for row, time in ([1, 1], 0), ([2, 2], 30_000), ([2, "2.5"], 40_000):
        test.send("Seen", row, time=time)
    assert test.view("Total") == [{"n": Decimal("3.5")}]
    test.restart()
    test.advance_to(70_000)
    assert test.view("Total") == [{"n": Decimal("2.5")}]


def test_nested_values_and_python_functions():
    test = TopologyTest.from_text("""
        CREATE TABLE Carts WITH (type='kafka', primary.key='id')
            (id int, shop struct<town text>, lines array<struct<sku text, n int>>, tags text);
        CREATE FUNCTION shout[python] return string { return data[0].upper() };
        CREATE VIEW Sold AS SELECT shout(c.shop.town) AS town, line.sku, sum(line.n) AS n, any_value(place) AS place
            FROM Carts c LEFT JOIN UNNEST(c.lines) WITH ORDINALITY AS u(line, place) ON true GROUP BY ALL;
        CREATE VIEW Tags AS SELECT str:upper(token) AS tag, shop FROM Carts, str:tokenize(tags, ';');""")
    lines = [{"sku": "a", "n": 1}, {"sku": "a", "n": 2}]
    test.send("Carts", {"id": 1, "shop": {"town": "oslo"}, "lines": lines, "tags": "x;y"})
    assert test.view("Sold") == [{"town": "OSLO", "sku": "a", "n": 3, "place": 1}]
    test.restart()
    test.send("Carts", {"id": 1, "shop": {"town": "rome"}, "lines": [], "tags": "z"})
    assert test.view("Sold") == [{"town": "ROME", "sku": None, "n": None, "place": None}]
    assert test.view("Tags") == [{"tag": "Z", "shop": {"town": "rome"}}]


FICKLE = """
    CREATE TABLE T WITH (type='kafka', primary.key='id') (id int, v int);
    CREATE FUNCTION fickle[python] return long {
        import random
        return data[0] + random.choice([100, 200, 300, None])
    };
"""


@pytest.mark.parametrize(
    "select",
    [
        "SELECT fickle(v) AS x FROM T",
        "SELECT max(fickle(v)) AS x FROM T GROUP BY id % 2",
        "SELECT id FROM T WHERE fickle(v) > 200",
        "SELECT fickle(sum(v)) AS x, fickle(count(*)) AS y FROM T GROUP BY v",
        "SELECT x FROM T, UNNEST([fickle(v), 1]) AS u(x)",
        "SELECT a.id FROM T a JOIN T b ON a.v = b.v AND fickle(a.id + b.id) > 200",
    ],
)
def test_a_row_is_taken_back_as_it_was_added_whatever_a_function_answers_or_raises_later(select):
    random.seed(1)
    rig = Rig(f"{FICKLE} CREATE VIEW V AS {select};")
    for step in range(40):
        rig.send([rig.row("T", [key, (key + step) % 5]) for key in range(step % 3, 10)])
    assert rig.contents["V"]
    rig.restart()
    rig.send([rig.row("T", [key, 0], deleted=True) for key in range(10)])

    assert rig.task.counts()["V"].rows_out
    assert not rig.contents["V"]
    assert not [space for space in rig.store.contents() if space.endswith("/results")]


def test_a_function_that_an_outer_join_would_call_again_is_refused():
    with pytest.raises(ProgramError, match="your own function"):
        load_text(f"{FICKLE} CREATE VIEW V AS SELECT b.id FROM T a LEFT JOIN T b ON fickle(a.id + b.id) > 200")


def test_a_functions_stored_results_go_with_the_retention():
    rig = Rig("""
        CREATE SOURCE S WITH (type='kafka', time='at') (at timestamp);
        CREATE FUNCTION twice[python] return long { return data[0] * 2 };
        CREATE VIEW V WITH (retention='1 sec') AS
        SELECT twice(count(*)) AS n FROM TUMBLE(S, at, INTERVAL '1' SECOND) GROUP BY window_start;""")
    rig.send([rig.row("S", [datetime(1970, 1, 1)])] * 2)
    assert [space for space in rig.store.contents() if space.endswith("/results")]
    rig.advance(5000)

    assert list(rig.contents["V"]) == [comparable([4])]
    assert not [space for space in rig.store.contents() if space.endswith("/results")]


def test_a_python_aggregator_takes_rows_back(tmp_path):
    (tmp_path / "own.py").write_text("""
from headrace.extend import aggregator, function

@aggregator("squares(x int) -> long")
class Squares:
    empty = lambda self: 0
    add = lambda self, state, x: state + x * x
    remove = lambda self, state, x: state - x * x
    value = lambda self, state: state

roll = function("roll(x int) -> int", repeatable=False)(lambda x: x)
""")
    imports = [str(tmp_path / "own.py")]
    test = TopologyTest.from_text(f"{PROGRAM} CREATE VIEW V AS SELECT squares(v) AS n FROM A", imports=imports)
    for key, value in (1, 2), (2, 3), (1, 4):
        test.send("A", [key, 0, value, "", 0])
    assert test.view("V") == [{"n": 25}]
    with pytest.raises(ProgramError, match="no one answer"):
        load_text(f"{PROGRAM} CREATE VIEW V AS SELECT roll(v) FROM A", imports=imports)


def test_sums_of_reals_are_exact_whatever_came_and_went():
    test = TopologyTest.from_text(f"{PROGRAM} CREATE VIEW V AS SELECT sum(x) AS x, stddev(x) AS spread FROM B")
    for key, x in enumerate([0.1, 1e17, 0.1]):
        test.send("B", [key, 0, 0, x, None])
    test.delete("B", 1)
    assert test.view("V") == [{"x": 0.2, "spread": 0.0}]


def test_a_row_whose_subquery_has_several_values_fails_until_it_has_one():
    view = "SELECT id, (SELECT v FROM B WHERE B.k = A.k) AS v FROM A"
    test = TopologyTest.from_text(f"{PROGRAM} CREATE VIEW V AS {view}", allow_failures=True)
    test.send("A", [1, 7, 0, "", 0])
    test.send("B", [1, 7, 10, 0, None])
    test.send("B", [2, 7, 20, 0, None])
    assert (test.view("V"), ["several rows" in cause for cause in test.failures]) == ([], [True])
    test.delete("B", 1)
    assert test.view("V") == [{"id": 1, "v": 20}]


def test_a_variable_stays_text_and_out_of_errors():
    program = "CREATE STREAM S (s text); CREATE VIEW V AS SELECT 'it''s ${X};' AS \"a;b\", ${N} FROM S"
    test = TopologyTest(load_text(program, environment={"X": "'); --", "N": "7"}))
    test.send("S", ["a"])
    assert test.view("V") == [{"a;b": "it's '); --;", "column2": 7}]
    with pytest.raises(ProgramError) as raised:
        load_text(program, environment={"X": "", "N": "hunter2hunter2"})
    assert "hunter2" not in raised.value.render()


def test_a_program_with_no_view_does_not_import_sqlglot():
    script = (
        "import sys, headrace.testing as t; t.TopologyTest.from_text('CREATE STREAM S (a int)'); print(*sys.modules)"
    )
    assert "sqlglot" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_every_built_in_aggregator_is_either_planned_or_refused():
    """Any other would run as a user's does, and its result could depend on the order of events."""
    for name in builtin_catalog().aggregators:
        assert name.lower() in aggregates.NAMES or name.lower() in aggregates._INSTEAD, name


def test_at_time_zone_turns_an_instant_into_a_wall_clock_and_back():
    test = TopologyTest.from_text("""CREATE STREAM S (at timestamp); CREATE VIEW V AS
        SELECT extract(hour FROM at AT TIME ZONE 'Asia/Tokyo') AS hour
        FROM S WHERE at >= TIMESTAMP '2026-03-01 09:00:00' AT TIME ZONE 'Asia/Tokyo'""")
    for time in "2026-02-28T23:59:59Z", "2026-03-01T01:00:00Z":
        test.send("S", [time])
    assert test.view("V") == [{"hour": 10}]


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        ("LEFT JOIN X b ON a.k = 0 AND a.s::int = b.id + 4", [(1, 1), (2, None)]),
        ("LEFT JOIN X b ON a.s::int = b.id + 4 AND a.k = 0", [(1, 1), (2, None)]),
        ("LEFT JOIN X b ON a.s ~ '[0-9]' AND a.s::int < b.id + 4", [(1, 2), (2, None)]),
        ("FULL JOIN X b ON b.k = 0 AND a.id + 4 = b.s::int", [(1, 1), (2, None), (None, 2)]),
    ],
)
def test_a_join_does_not_compute_what_its_condition_guards(join, expected):
    rig = Rig(f"""CREATE TABLE X WITH (type='kafka', primary.key='id') (id int, k int, s text);
        CREATE VIEW V AS SELECT a.id, b.id FROM X a {join}""")
    rig.send([rig.row("X", [1, 0, "5"]), rig.row("X", [2, 1, "x"])])
    assert (rig.contents["V"], rig.failures) == (as_bag(expected), [])


@pytest.mark.parametrize(("type", "nest"), [("array<double>", lambda x: [x]), ("struct<x double>", lambda x: {"x": x})])
def test_a_zero_inside_a_group_key_has_no_sign(type, nest):
    program = f"CREATE STREAM S (place {type}); CREATE VIEW V AS SELECT count(*) AS n FROM S GROUP BY place;"
    with TopologyTest.from_text(program) as test:
        for zero in (0.0, -0.0):
            test.send("S", {"place": nest(zero)})
        assert test.view("V") == [{"n": 2}]


def test_explain_names_the_columns_of_a_computed_key(tmp_path):
    view = "CREATE VIEW V AS SELECT S.v, T.x FROM S JOIN T ON S.k + S.v = T.k;"
    sources = "".join(f"CREATE SOURCE {name} WITH (type='kafka') (k int, v int, x double);" for name in ("S", "T"))
    assert "by an expression of k, v" in headrace("explain", files(tmp_path, sources + view, "")[0]).out
