"""A row fails for what it comes to, and for nothing else."""

import pytest

from tests.functions.test_everyday_sql import results
from tests.views.rig import Rig, as_bag

TABLES = """
    CREATE TABLE A WITH (type='kafka', primary.key='id') (id int, s text);
    CREATE TABLE B WITH (type='kafka', primary.key='id') (id int, n int);
"""
IS_NUMBER = "a.s ~ '^[0-9]+$'"
# Each gives 7 for the text `1`.
SUBQUERIES = [
    "(SELECT n FROM B WHERE B.id = a.s::int)",
    "(SELECT id + 6 FROM B WHERE B.n = a.s::int + 6)",
    "(SELECT max(n) FROM B WHERE B.id = a.s::int)",
    "(SELECT max(n) FROM B WHERE B.id <= a.s::int)",
    "(SELECT max(n * a.s::int) FROM B WHERE B.id = 1)",
    "(SELECT n FROM B WHERE B.id >= a.s::int ORDER BY id LIMIT 1)",
    "(SELECT max((SELECT n FROM B c WHERE c.id = a.s::int)) FROM B)",
    "if(EXISTS (SELECT 1 FROM B WHERE B.id = a.s::int), 7, 0)",
    "if(a.s::int IN (SELECT id FROM B), 7, 0)",
]
FORMS = [
    "SELECT CASE WHEN {guard} THEN {query} ELSE -1 END FROM A a",
    "SELECT CASE WHEN NOT {guard} THEN -1 WHEN {query} = 7 THEN 7 END FROM A a",
    "SELECT if(NOT {guard}, -1, {query}) FROM A a GROUP BY a.s",
    "SELECT sum(coalesce(CASE WHEN NOT {guard} THEN -1 END, {query})) FROM A a GROUP BY id",
    "SELECT CASE WHEN count(*) FILTER ({guard}) > 0 THEN {query} ELSE -1 END FROM A a GROUP BY a.s",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("query", SUBQUERIES)
def test_a_subquery_in_a_branch_that_is_not_taken_fails_no_row(form, query):
    rig = Rig(f"{TABLES} CREATE VIEW V AS {form.format(guard=IS_NUMBER, query=query)};")
    rig.send([rig.row("B", [1, 7]), rig.row("B", [2, 8]), rig.row("A", [1, "1"]), rig.row("A", [2, "x"])])
    assert (rig.contents["V"], rig.failures) == (as_bag([(7,), (-1,)]), [])
    rig.send([rig.row("A", [1, "y"]), rig.row("A", [2, "1"])])
    assert (rig.contents["V"], rig.failures) == (as_bag([(7,), (-1,)]), [])


def test_it_fails_a_row_that_takes_the_branch():
    rig = Rig(f"{TABLES} CREATE VIEW V AS SELECT CASE WHEN id > 1 THEN {SUBQUERIES[0]} END FROM A a;")
    rig.send([rig.row("A", [1, "x"]), rig.row("A", [2, "x"])])
    assert (rig.contents["V"], len(rig.failures)) == (as_bag([(None,)]), 1)


@pytest.mark.parametrize(("type", "limit"), [("smallint", 2**15), ("int2", 2**15), ("tinyint", 2**7)])
def test_a_cast_to_a_small_integer_checks_its_own_range(type, limit):
    rows = [[-limit - 1], [-limit], [limit - 1], [limit]]
    lenient = f"SELECT TRY_CAST(n AS {type}) AS one, TRY_CAST([n] AS {type}[]) AS many FROM S"
    wanted = [[None, [None]], [-limit, [-limit]], [limit - 1, [limit - 1]], [None, [None]]]
    assert results(lenient, rows, "n int") == wanted
    rig = Rig(f"CREATE STREAM S (n int); CREATE VIEW V AS SELECT n::{type} FROM S; CREATE VIEW Lenient AS {lenient};")
    rig.send([rig.row("S", row) for row in rows])
    assert (rig.contents["V"], len(rig.failures)) == (as_bag(rows[1:3]), 2)
    assert rig.contents["Lenient"] == as_bag(wanted)


def test_a_subquery_in_a_branch_keeps_its_bounds_in_time():
    rig = Rig("""
        CREATE SOURCE O WITH (type='kafka', time='at') (id int, at timestamp);
        CREATE SOURCE P WITH (type='kafka', time='at') (id int, at timestamp);
        CREATE VIEW V AS SELECT id, CASE WHEN id > 0 THEN
            EXISTS (SELECT 1 FROM P WHERE P.id = O.id AND P.at BETWEEN O.at AND O.at + INTERVAL 1 MINUTE) END
        FROM O EMIT FINAL;
    """)
    assert rig.topology.views["V"].adds_only
