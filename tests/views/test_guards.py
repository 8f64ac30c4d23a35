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


LOGICAL_FORMS = [
    "SELECT id FROM A a WHERE {guard} AND {query} = 7",
    "SELECT id FROM A a WHERE NOT (NOT {guard} OR {query} <> 7)",
    "SELECT id FROM A a WHERE id > 0 AND ({guard} AND (id < 0 OR {query} = 7))",
    "SELECT max(id) FROM A a GROUP BY a.s HAVING {guard} AND {query} = 7",
    "SELECT a.id FROM A a JOIN B o ON o.id = a.id AND {guard} AND {query} = 7",
    "SELECT a.id FROM A a, B o WHERE o.id = a.id AND {guard} AND {query} = 7",
    "SELECT min(id) FILTER ({guard} AND {query} = 7) FROM A a HAVING count(*) FILTER (NOT {guard} OR {query} = 7) = 2",
]
# `B` has two rows with an `n` of 8, which only the text `x` or `y` leads to.
SEVERAL = "(SELECT id + 6 FROM B WHERE B.n = CASE a.s WHEN '1' THEN 7 ELSE 8 END)"


@pytest.mark.parametrize("form", LOGICAL_FORMS)
@pytest.mark.parametrize("query", [*SUBQUERIES, SEVERAL])
def test_a_subquery_fails_no_row_that_and_or_or_has_decided(form, query):
    rig = Rig(f"{TABLES} CREATE VIEW V AS {form.format(guard=IS_NUMBER, query=query)};")
    rig.send([rig.row("B", row) for row in ([1, 7], [2, 8], [3, 8])] + [rig.row("A", [1, "1"]), rig.row("A", [2, "x"])])
    assert (rig.contents["V"], rig.failures) == (as_bag([(1,)]), [])
    rig.send([rig.row("A", [1, "y"]), rig.row("A", [2, "1"])])
    assert (rig.contents["V"], rig.failures) == (as_bag([(2,)]), [])


def test_a_subquery_of_several_rows_fails_just_the_rows_that_come_to_it():
    rig = Rig(f"{TABLES} CREATE VIEW V AS SELECT id FROM A WHERE s = 'go' AND id = (SELECT n FROM B);")
    rig.send([rig.row("B", [1, 7]), rig.row("B", [2, 8]), rig.row("A", [7, "stop"]), rig.row("A", [8, None])])
    assert rig.failures == []
    rig.send([rig.row("A", [7, "go"])])
    assert len(rig.failures) == 1
    rig.send([rig.row("B", [2, 8], deleted=True)])
    assert rig.contents["V"] == as_bag([(7,)])


@pytest.mark.parametrize("test", ["id = 1 OR m > 0", "CASE WHEN id = 1 THEN true ELSE m > 0 END"])
def test_a_guard_of_one_use_of_an_alias_does_not_hold_for_another(test):
    rig = Rig(f"{TABLES} CREATE VIEW V AS SELECT id, {SUBQUERIES[0]} AS m FROM A a WHERE {test};")
    rig.send([rig.row("B", [1, 7]), rig.row("A", [1, "1"]), rig.row("A", [2, "1"])])
    assert rig.contents["V"] == as_bag([(1, 7), (2, 7)])


@pytest.mark.parametrize("given", ["struct<a long, b long, c array<long>>", "object"])
def test_a_cast_checks_the_small_integers_in_a_struct(given):
    type = "struct<a int, b smallint, c array<tinyint>>"
    rows = [[{"a": 2**15, "b": b, "c": [c, None]}] for b, c in [(2**15 - 1, 127), (2**15, 0), (0, -129)]]
    wanted = [rows[0], [{"a": 2**15, "b": None, "c": [0, None]}], [{"a": 2**15, "b": 0, "c": [None, None]}]]
    lenient = f"SELECT TRY_CAST(x AS {type}) AS x FROM S"
    assert results(lenient, rows, f"x {given}") == wanted
    strict = f"SELECT CAST(x AS {type}) FROM S"
    rig = Rig(f"CREATE STREAM S (x {given}); CREATE VIEW V AS {strict}; CREATE VIEW Lenient AS {lenient};")
    rig.send([rig.row("S", row) for row in rows])
    assert (rig.contents["V"], len(rig.failures)) == (as_bag(rows[:1]), 2)
    assert rig.contents["Lenient"] == as_bag(wanted)
