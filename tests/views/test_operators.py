"""PostgreSQL's operators on JSON and arrays, and series of months, against DuckDB."""

import pytest

from headrace.errors import ProgramError
from headrace.testing import TopologyTest
from tests.views.rig import Rig, as_bag, oracle

COLUMNS = "n int, doc text, tags text[]"
ROWS = [
    [1, '{"a": 1, "b": {"c": [1, 2], "d e": "x"}}', ["a", "b", "c"]],
    [2, '{"a": "7"}', ["b", None]],
    [3, "[4, 5]", []],
    [None, None, None],
]


def rows_of(query):
    rig = Rig(f"CREATE STREAM S ({COLUMNS}); CREATE VIEW V AS {query};")
    rig.send([rig.row("S", row) for row in ROWS])
    assert not rig.failures
    return rig.contents["V"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT (doc ->> 'a')::int + 1, doc ->> 1, doc ->> '$.b.c[0]', doc::json -> 'b' -> 'c' ->> -1 FROM S",
        "SELECT coalesce(doc -> 'b' ->> 'd e', '-') AS e, count(*) FROM S GROUP BY 1",
        "SELECT n, (doc -> 'b')::text FROM S WHERE doc ->> 'a' = '1'",
        "SELECT tags[2:], tags[:n], tags[-2:-1], doc[n:4] FROM S",
        "SELECT tags @> ['b', 'a'], ['b'] <@ tags, tags && ['c', 'z'], doc ^@ '[' FROM S",
        "SELECT d FROM generate_series(DATE '2024-01-31', DATE '2024-06-29', INTERVAL '1 month') AS g(d)",
        "SELECT d FROM range(DATE '2024-01-01', DATE '2026-01-01', INTERVAL '1 year') AS g(d)",
        "SELECT n, d FROM S, generate_series(make_date(2024, n, 9), DATE '2024-05-08', INTERVAL 2 MONTH) AS g(d)",
    ],
)
def test_it_gives_what_duckdb_does(query):
    with oracle() as database:
        database.execute(f"CREATE TABLE S ({COLUMNS})")
        database.executemany("INSERT INTO S VALUES (?, ?, ?)", ROWS)
        assert rows_of(query) == as_bag(database.execute(query).fetchall())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("'x' || doc ->> 'a'", "joined text"),
        ("doc ->> doc", "computed key"),
        ("list_transform(tags, t -> upper(t))", "a lambda"),
        ("tags[1:3:2]", "STEP"),
    ],
)
def test_what_would_be_misread_is_refused(value, message):
    with pytest.raises(ProgramError, match=message):
        rows_of(f"SELECT {value} FROM S")


def test_the_operator_and_the_function_that_join_arrays_keep_their_own_nulls():
    query = "CREATE STREAM S (a int[], b int[]); CREATE VIEW V AS SELECT a || b AS x, list_concat(a, b) AS y FROM S;"
    test = TopologyTest.from_text(query)
    test.send("S", [None, [1]])
    assert test.view("V") == [{"x": None, "y": [1]}]


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("count(*) FROM S", [(3,)]),
        ("count(*), count(*) + 1 FROM S WHERE n > 1", [(2, 3)]),
        ("count(1), sum(2) FROM S", [(3, 6)]),
        ("n > 1, count(*) FROM S GROUP BY 1", [(False, 1), (True, 2)]),
    ],
)
def test_rows_of_a_stream_are_counted_where_no_column_is_read(select, expected):
    rig = Rig(f"CREATE STREAM S (n int); CREATE VIEW V AS SELECT {select}")
    rig.send([rig.row("S", [n]) for n in (1, 2, 3)])

    assert rig.contents["V"] == as_bag(expected)
