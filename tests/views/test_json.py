"""A part of a JSON document is JSON, in which a null is a value."""

import pytest

from tests.views.rig import Rig, as_bag, oracle, ours, theirs

PARTS = ["null", "1", "1.0", "true", '"1"', '"null"', '"{\\"b\\":1}"', "[1]", "[]", '{"b":null}', '{"b":[{"c":2}]}']
DOCUMENTS = [*(f'{{"a": {part}}}' for part in [*PARTS, "null"]), "{}", "[null]", "null", None]
INNER = "SELECT n, j -> 'a' AS a FROM S"
QUERIES = """
SELECT n, (j -> 'a') IS NULL, (j ->> 'a') IS NULL, (j -> 0) IS NOT NULL, j::json IS NULL FROM S
SELECT n, j -> 'a', (j -> 'a')::text, json_extract(j, '$.a'), json_extract(j, 'a') IS NULL FROM S
SELECT count(j -> 'a'), count(DISTINCT j -> 'a'), count(j ->> 'a') FROM S
SELECT n, coalesce(j -> 'a', '0'), coalesce(j -> 'a', j -> 0), nullif(j -> 'a', 'null') FROM S
SELECT DISTINCT j -> 'a' FROM S
SELECT j -> 'a', j -> 'a' ->> 'b', count(*) FROM S GROUP BY j -> 'a'
SELECT j -> 'a', j -> 'a' ->> 'b', count(*) FROM S GROUP BY ROLLUP (j -> 'a', j -> 'a' ->> 'b')
SELECT n, j -> 'a' -> 'b', j -> 'a' ->> 0, j -> 'a' -> 'b' -> 0 ->> 'c', j::json -> 'a' -> -1 FROM S
SELECT n, a -> 'b', a ->> 'b', a IS NULL, a ->> '$' FROM Parts
SELECT n, json_array_length(j -> 'a'), json_array_length(j, '$.a'), json_array_length(j) FROM S
SELECT n, (j -> 'a')::int, (j -> 'a')::double, «(j -> 'a')¦(j ->> 'a')»::decimal(4,1) FROM S WHERE n IN (0, 1, 2, 4, 12)
SELECT n, a::int FROM Parts WHERE n IN (0, 1, 4)
SELECT n, (j -> 'a')::int[] FROM S WHERE n IN (0, 7, 8)
SELECT n, (j -> 'a')::boolean FROM S WHERE n IN (0, 3)
SELECT n, json_object('x', j -> 'a', 'y', (j -> 'a')::text, 'z', coalesce(j -> 'a', '[]')) FROM S
SELECT n, json_array(a, json_object('k', 1), '[2]'::json) FROM Parts
SELECT json_array(o) FROM (SELECT json_object('n', n) AS o FROM S UNION ALL SELECT j -> 'a' FROM S)
SELECT json_array((SELECT a FROM Parts WHERE Parts.n = S.n)) FROM S
SELECT n FROM S WHERE (j -> 'a') = 'null' OR (j -> 'a') = '"1"'
SELECT to_json(array_agg(a ORDER BY n)), json_object('all', array_agg({'n': n, 'a': a} ORDER BY n)) FROM Parts
SELECT n, to_json([a]), {'a': a, 's': a::text}::json, json_array([a][1], {'a': a}.a), [a] IS NULL FROM Parts
SELECT json_array(item), item IS NULL FROM (SELECT array_agg(a) AS items FROM Parts), unnest(items) AS u(item)
SELECT array_agg(a ORDER BY n)::int[] FROM Parts WHERE n IN (0, 1, 4)
SELECT n, json_array(lag(a) OVER (ORDER BY n), nth_value(a, 2) OVER (ORDER BY n)) FROM Parts
SELECT n, json_array(lag(a, 1, '7') OVER (ORDER BY n)) FROM Parts
SELECT json_array(a) FROM (SELECT a FROM Parts UNION SELECT NULL)
SELECT json_array(a), count(*) FROM Parts GROUP BY ROLLUP (a)
SELECT p.n, q.n FROM Parts p JOIN Parts q ON p.a = q.a
SELECT n, TRY_CAST(j || '}' AS json) ->> 'a', TRY_CAST(j AS json) ->> 'a' FROM S
SELECT n, «list:size(j -> 'a')¦json_array_length(j, 'a')» FROM S WHERE n IN (7, 8)
SELECT n, «value::int FROM S, list:tokenize(j -> 'a')¦1 FROM S» WHERE n = 7
""".strip().splitlines()


@pytest.mark.parametrize("query", QUERIES)
def test_it_gives_what_duckdb_does(query):
    rig = Rig(f"""
        CREATE TABLE S WITH (type='kafka', primary.key='n') (n int, j text);
        CREATE VIEW Parts AS {INNER}; CREATE VIEW V AS {ours(query)};
    """)
    rows = list(enumerate(DOCUMENTS))
    rig.send([rig.row("S", [n, '{"a": [7]}' if n in (7, 8) else "{}"]) for n, _ in rows])
    rig.send([rig.row("S", row) for row in rows])
    with oracle() as database:
        database.execute(f"CREATE TABLE S (n int, j text); CREATE VIEW Parts AS {INNER}")
        database.executemany("INSERT INTO S VALUES (?, ?)", rows)
        assert rig.contents["V"] == as_bag(database.execute(theirs(query)).fetchall())
    assert not rig.failures


def test_a_users_function_is_given_the_value():
    rig = Rig("""
        CREATE FUNCTION kind[python] RETURN string { return type(data[0]).__name__ };
        CREATE STREAM S (j text); CREATE VIEW V AS SELECT kind(j -> 'a'), kind(j ->> 'a') FROM S;
    """)
    rig.send([rig.row("S", ['{"a": [1]}'])])
    assert rig.contents["V"] == as_bag([("list", "str")])


def test_an_object_keeps_the_nulls_in_it():
    rig = Rig("CREATE STREAM S (j object); CREATE VIEW V AS SELECT j -> 'a', j -> 'b', j -> 'c' -> 0 FROM S;")
    rig.send([rig.row("S", [{"a": None, "c": ["x"]}])])
    assert rig.contents["V"] == as_bag([("null", None, '"x"')])
