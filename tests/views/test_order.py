"""Where rows tie or have no order, SQL allows several answers. A view gives one of those, and no mixture."""

import pytest

from headrace.errors import ProgramError
from tests.views.rig import Rig, as_bag

TABLE = "CREATE TABLE X WITH (type='kafka', primary.key='id') (id int, k int, a int, b int);"
ROWS = [(1, 0, 1, 20), (2, 0, 2, 10)]


def rows_of(query, views=""):
    rig = Rig(f"{TABLE} {views} CREATE VIEW V AS {query};")
    for row in (3, 0, 0, 0), *ROWS:
        rig.send([rig.row("X", row)])
    rig.send([rig.row("X", (3, 0, 0, 0), deleted=True)])
    assert rig.failures == []
    return rig.contents["V"]


@pytest.mark.parametrize(
    ("measures", "expected"),
    [
        ("arg_max(a, k), arg_max(b, k)", (1, 20)),
        ("arg_min([a], k), arg_min([b], k)", ([1], [20])),
        ("array_agg(a), array_agg(b)", ([1, 2], [20, 10])),
        ("array_agg(a ORDER BY k), string_agg(b, '' ORDER BY k), array_agg(DISTINCT b)", ([1, 2], "2010", [10, 20])),
        ("first(a ORDER BY k), first(b ORDER BY k), last(a ORDER BY k), last(b ORDER BY k)", (1, 20, 2, 10)),
        ("any_value(a), any_value(b), any_value(nullif(a, 1)), min(b)", (1, 20, 2, 10)),
        ("any_value(a ORDER BY b)", (2,)),
        ("DISTINCT array_agg(a) OVER (), array_agg(b) OVER (), last_value(b) OVER ()", ([1, 2], [20, 10], 10)),
    ],
)
def test_aggregates_break_ties_alike(measures, expected):
    assert rows_of(f"SELECT {measures} FROM X") == as_bag([expected])


@pytest.mark.parametrize(
    "first",
    [
        "SELECT * FROM X ORDER BY k LIMIT 1",
        "SELECT * FROM X LIMIT 1 OFFSET 1",
        "SELECT DISTINCT ON (k) * FROM X",
        "SELECT * FROM X QUALIFY row_number() OVER (ORDER BY k) = 1",
        "SELECT * FROM X QUALIFY lag(k) OVER (ORDER BY k) IS NULL",
        "SELECT * FROM (SELECT * FROM X ORDER BY k LIMIT 2) ORDER BY k LIMIT 1",
        "SELECT DISTINCT first_value(a) OVER w AS a, first_value(b) OVER w AS b FROM X WINDOW w AS (ORDER BY k)",
    ],
)
def test_each_use_of_a_with_query_sees_the_same_rows(first):
    rows = rows_of(f"WITH q AS ({first}) SELECT (SELECT a FROM q), (SELECT b FROM q)")
    assert rows in (as_bag([(1, 20)]), as_bag([(2, 10)]))


@pytest.mark.parametrize(
    "test",
    [
        "(row_number() OVER (ORDER BY k) = 1) = (sum(b) OVER (ORDER BY X.k ASC ROWS UNBOUNDED PRECEDING) = b)",
        "(row_number() OVER (ORDER BY k) = 1) = (first_value(b) OVER (ORDER BY k) = b)",
        "(row_number() OVER () = 2) = (last_value(b) OVER () = b)",
        "(lag(a) OVER (PARTITION BY k, id / 9) IS NULL) = (lead(b) OVER (PARTITION BY id / 9, k) IS NOT NULL)",
    ],
)
def test_windows_with_one_order_break_ties_alike(test):
    assert rows_of(f"SELECT a, {test} FROM X") == as_bag([(1, True), (2, True)])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT id FROM Ranked LIMIT 1", [(2,)]),
        ("SELECT array_agg(id) FROM Ranked", [([2, 1],)]),
        ("SELECT DISTINCT ON (k) id FROM Ranked ORDER BY k", [(2,)]),
        ("SELECT id, row_number() OVER (PARTITION BY k) FROM Ranked", [(2, 1), (1, 2)]),
        ("SELECT X.b FROM Ranked JOIN X USING (id) LIMIT 1", [(10,)]),
        ("SELECT id FROM Ranked ORDER BY id LIMIT 1", [(1,)]),
        (
            "SELECT array_agg(i) FROM X, LATERAL (SELECT id i FROM X y WHERE y.a <= X.a ORDER BY b) GROUP BY id",
            [([1],), ([2, 1],)],
        ),
    ],
)
def test_a_query_inherits_the_order_of_what_it_reads(query, expected):
    assert rows_of(query, "CREATE VIEW Ranked AS SELECT id, k, a FROM X ORDER BY a DESC;") == as_bag(expected)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM (FROM Hidden) LIMIT 1",
        "SELECT array_agg(id) FROM Hidden",
        "SELECT row_number() OVER () FROM Hidden",
        "SELECT DISTINCT ON (k) id FROM Hidden",
    ],
)
def test_an_order_that_a_view_does_not_show_is_refused_only_where_it_counts(query):
    view = "CREATE VIEW Hidden AS SELECT id, k FROM X ORDER BY b;"
    assert rows_of("SELECT id FROM Hidden", view) == as_bag([(1,), (2,)])
    with pytest.raises(ProgramError) as raised:
        rows_of(query, view)
    assert "move the `ORDER BY`" in raised.value.hint
