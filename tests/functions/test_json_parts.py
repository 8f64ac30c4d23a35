"""In an event query, as in a view, a part of a JSON document is JSON."""

import pytest

from tests.functions.test_everyday_sql import results
from tests.views.rig import as_bag, oracle, ours, theirs
from tests.views.test_json import DOCUMENTS

QUERIES = """
SELECT n, (j -> 'a') IS NULL, (j ->> 'a') IS NULL, (j -> 0) IS NOT NULL, j::json IS NULL FROM S
SELECT n, j -> 'a', (j -> 'a')::text, json_extract(j, '$.a'), json_extract(j, 'a') IS NULL FROM S
SELECT n, coalesce(j -> 'a', '0'), coalesce(j -> 'a', j -> 0), nullif(j -> 'a', 'null') FROM S
SELECT DISTINCT j -> 'a' FROM S
SELECT n, j -> 'a' -> 'b', j -> 'a' ->> 0, j -> 'a' -> 'b' -> 0 ->> 'c', j::json -> 'a' -> -1, j -> 'a' ->> '$' FROM S
SELECT n, json_array_length(j -> 'a'), json_array_length(j, '$.a'), json_array_length(j) FROM S
SELECT n, (j -> 'a')::int, TRY_CAST(j -> 'a' AS double) FROM S WHERE n IN (0, 1, 2, 4, 12)
SELECT n, (j -> 'a')::int[] FROM S WHERE n IN (0, 7, 8)
SELECT n, (j -> 'a')::boolean FROM S WHERE n IN (0, 3)
SELECT n, json_object('x', j -> 'a', 'y', (j -> 'a')::text, 'z', coalesce(j -> 'a', '[]'), 'w', '[2]'::json) FROM S
SELECT n, json_array(CASE WHEN n < 5 THEN j -> 'a' ELSE '[]' END, if(n < 5, '{}', j -> 'a')) FROM S
SELECT n FROM S WHERE (j -> 'a') = 'null' OR (j -> 'a') = '"1"'
SELECT n, to_json([j -> 'a']), json_array(list_value(j -> 'a')[1]) FROM S
SELECT n, «list:size(j -> 'a')¦json_array_length(j, 'a')» FROM S WHERE n IN (7, 8)
SELECT n, «value::int FROM S[n == 7]#list:tokenize(j -> 'a')¦1 FROM S WHERE n = 7»
""".strip().splitlines()


@pytest.mark.parametrize("query", QUERIES)
def test_it_gives_what_duckdb_does(query):
    rows = list(map(list, enumerate(DOCUMENTS)))
    with oracle() as database:
        database.execute("CREATE TABLE S (n int, j text)")
        database.executemany("INSERT INTO S VALUES (?, ?)", rows)
        wanted = as_bag(database.execute(theirs(query)).fetchall())
    assert as_bag(results(ours(query), rows, "n int, j text")) == wanted


def test_an_object_keeps_its_nulls_and_its_lists_of_one():
    query = "SELECT j -> 'n' AS n, j -> 'x' AS x, j -> 'a' AS a, j -> 'a' ->> 0 AS item FROM S"
    assert results(query, [[{"a": [1], "n": None}]], "j object") == [["null", None, "[1]", "1"]]
