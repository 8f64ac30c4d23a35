"""Forms of SQL that the random queries do not write, each against DuckDB under random changes."""

from pathlib import Path
from random import Random

import pytest

from tests.views.changes import PROGRAM, History
from tests.views.queries import STREAMS, TABLES
from tests.views.rig import Rig, as_bag, ours, theirs

# DuckDB 1.2's inner ASOF JOIN can match a null, so its answers are filtered.
QUERIES = """
SELECT * FROM A JOIN B USING (k, v)
SELECT * FROM A NATURAL FULL JOIN B
SELECT k, A.k, b.* FROM A RIGHT JOIN B USING (k)
SELECT * EXCLUDE (s) REPLACE (v + 1 AS v) FROM a
SELECT A.id, B.id, S.v FROM A, B RIGHT JOIN S ON B.k = S.k WHERE A.v = S.v
SELECT A.id, j.id, S.v FROM A LEFT JOIN (B j JOIN S ON j.k = S.k) ON A.v = j.v
SELECT A.id, B.id FROM (A JOIN B ON A.k = B.k) LEFT JOIN S ON S.v = B.v
SELECT A.id FROM A SEMI JOIN B ON A.k = B.k AND A.v < B.v
SELECT A.id FROM A ANTI JOIN B USING (k)
SELECT A.id, B.id FROM A JOIN B ON A.k = B.k AND B.v IN (SELECT v FROM S WHERE S.k = A.k)
SELECT A.id, B.id FROM A LEFT JOIN B ON A.k = B.k AND B.v «IN (SELECT v FROM S)¦= ANY (SELECT v FROM S)»
SELECT A.id, m.* FROM A, LATERAL (SELECT v FROM B WHERE B.k = A.k ORDER BY v DESC LIMIT 2) m
SELECT A.id, n FROM A LEFT JOIN LATERAL (SELECT count(*) AS n FROM B WHERE B.v > A.v) m ON true
SELECT id, (SELECT x FROM B WHERE B.id = A.v) FROM A
SELECT id, (SELECT count(*) FROM (SELECT v FROM S WHERE S.k = A.k UNION SELECT v FROM T WHERE T.k > A.k)) FROM A
SELECT id FROM A WHERE EXISTS (FROM B WHERE B.k = A.k AND NOT EXISTS (SELECT 1 FROM S WHERE S.v = A.v AND S.k = B.v))
SELECT id FROM A WHERE «(k, v) IN (SELECT k, v FROM B)¦EXISTS (FROM B WHERE B.k = A.k AND B.v = A.v)»
SELECT id FROM A WHERE «(k, v) NOT IN (SELECT k, v FROM B)¦NOT EXISTS (FROM B WHERE (B.k = A.k AND B.v = A.v) IS NOT false)»
SELECT k, sum(v), (SELECT max(x) FROM B WHERE B.k = A.k) FROM A GROUP BY k HAVING sum(v) > (SELECT avg(v) FROM B)
SELECT k, sum((SELECT count(*) FROM B WHERE B.v = A.v)) FROM A GROUP BY 1
SELECT * FROM A WHERE d > (SELECT avg(d) FROM A AS o WHERE o.k = A.k)
SELECT S.v, T.t FROM S ASOF «¦LEFT» JOIN T ON S.k = T.k AND S.t >= T.t «¦WHERE S.k = T.k AND S.t >= T.t»
SELECT B.id, T.t FROM B ASOF LEFT JOIN T ON T.k = B.k AND T.t > B.t
SELECT S.v, B.t FROM S ASOF LEFT JOIN B ON S.t <= B.t
SELECT S.v, b.t FROM S ASOF JOIN (SELECT k, t FROM B) b ON S.k = b.k AND b.t < S.t «¦WHERE S.k + 0 = b.k AND b.t < S.t»
SELECT A.id, B.v FROM A ASOF LEFT JOIN B ON A.v > B.v
SELECT k % 2 AS parity, count(*) AS n, n + 1 AS more FROM A WHERE parity >= 0 GROUP BY parity HAVING n > 1
SELECT k, sum(v) AS v FROM A GROUP BY k ORDER BY v DESC, k LIMIT 2
SELECT k + 1, (k + 1) * 2, CASE WHEN sum(v) > 3 THEN 'many' ELSE 'few' END FROM A GROUP BY k + 1
SELECT k FROM A GROUP BY k ORDER BY count(*) DESC, k FETCH FIRST 1 ROW ONLY
SELECT k, s, sum(v) / sum(sum(v)) OVER (PARTITION BY k), rank() OVER (ORDER BY sum(v) DESC) FROM A GROUP BY k, s
SELECT id, v, sum(v) OVER w, lag(v IGNORE NULLS) OVER w, nth_value(v, 2) OVER w FROM A WINDOW w AS (ORDER BY id)
SELECT id, lead(v IGNORE NULLS) OVER (ORDER BY id), last_value(v IGNORE NULLS) OVER (ORDER BY id) FROM A
SELECT t, count(*) OVER (PARTITION BY k ORDER BY t RANGE BETWEEN INTERVAL 3 SECOND PRECEDING AND CURRENT ROW) FROM S
SELECT id, avg(d) OVER (ORDER BY id ROWS 2 PRECEDING), string_agg(s, '') OVER (ORDER BY id) FROM A
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY d DESC, id) AS n FROM A) WHERE n BETWEEN 2 AND 3
SELECT id, dense_rank() OVER (ORDER BY v) AS place FROM A QUALIFY place <= 2
SELECT DISTINCT ON (k) k, id FROM A ORDER BY k, v DESC, id
SELECT v FROM A «ORDER BY v FETCH FIRST 2 ROWS WITH TIES¦QUALIFY rank() OVER (ORDER BY v) <= 2»
SELECT id FROM A ORDER BY s DESC, id OFFSET 2
SELECT k, v FROM A ORDER BY ALL LIMIT 3
SELECT id FROM A LIMIT 0
(SELECT v FROM A ORDER BY v LIMIT 2) UNION ALL SELECT x FROM B UNION SELECT NULL ORDER BY 1 DESC LIMIT 4
SELECT v FROM A UNION SELECT v FROM B INTERSECT SELECT v FROM S INTERSECT SELECT k FROM T
SELECT name, count(id) FROM (VALUES (0, 'no'), (1, 'yes')) AS c(k, name) LEFT JOIN A USING (k) GROUP BY name
WITH c(n) AS (SELECT count(*) FROM A), B AS (SELECT n + 1 AS m FROM c) SELECT n, m, 'x' FROM c, B
SELECT (SELECT sum(v) FROM A) - (SELECT sum(v) FROM B) AS difference
SELECT k, percentile_cont(0.3) WITHIN GROUP (ORDER BY x DESC), percentile_disc(0.5) WITHIN GROUP (ORDER BY v) FROM B GROUP BY k
SELECT median(t), quantile_disc(t, 0.9), corr(v, id) FILTER (WHERE false), covar_pop(v, x), covar_samp(v, id) FROM B
SELECT k, bool_and(v > 0), bool_or(v > 3), «count_if(v > 2)¦count(*) FILTER (WHERE v > 2)», avg(DISTINCT v) FROM A GROUP BY k
SELECT k, arg_max(s, id), min_by(v, id), first(v ORDER BY id DESC), last(s ORDER BY id), count(DISTINCT (v, s)) FROM A GROUP BY k
SELECT k, array_agg(v ORDER BY id), string_agg(DISTINCT s, '-' ORDER BY s) FROM A GROUP BY k
SELECT item, count(*) FROM (SELECT array_agg(v ORDER BY id) AS items FROM A GROUP BY k), UNNEST(items) AS u(item) GROUP BY 1
SELECT id, unnest([k, v]) FROM A
SELECT [k, v] AS pair, count(*), pair[2] FROM A GROUP BY [k, v]
SELECT s || '-' || v, s LIKE 'a%', s NOT LIKE '_', v NOT BETWEEN 1 AND 2, v NOT IN (1, NULL), d * 1.5 - 0.25, d / 3 FROM A
SELECT t + INTERVAL '1 day 2 hours', t - INTERVAL 1 MONTH, t + v * INTERVAL '1' MINUTE, t::date + v FROM B
SELECT id FROM B WHERE t >= TIMESTAMP '1970-01-01 00:00:05' AND t < '1970-01-02' AND t > DATE '1970-01-01' AND x <> 0.25
SELECT A.id, B.id FROM A JOIN B ON A.d = B.x OR (A.k = B.k AND A.v = B.v)
SELECT A.id, B.id FROM A JOIN B ON A.d = B.x AND A.d * 4 = B.v
SELECT A.id, B.id FROM A FULL JOIN B ON A.v = B.x AND (A.k, A.id) <> (B.k, B.id)
SELECT extract(year FROM t), date_part('second', t), date_trunc('minute', t), extract(epoch FROM t - t::date) FROM B
SELECT k, epoch(max(t) - min(t)), round(«epoch(avg(t - t::date))¦avg(epoch(t))», 3) FROM B GROUP BY k
SELECT id FROM (SELECT id, t - lag(t) OVER (ORDER BY id) AS gap FROM B) WHERE gap > INTERVAL 2 SECOND OR -gap >= '3 sec'::interval
SELECT upper(s), substring(s FROM 2 FOR 1), trim(BOTH 'a' FROM s), position('b' IN s), s ILIKE 'A%', s ~ 'a.', s SIMILAR TO 'a' FROM A
SELECT s NOT ILIKE 'A!%' ESCAPE '!', nullif(v, 1), greatest(v, d), round(d, 1), abs(v), v ^ 2, length(s), if(v > 1, d, 0.5) FROM A
SELECT CAST(d AS int), TRY_CAST(s AS int), v::text, v::double / 3, d::decimal(5,1), v IN (0, 1, 2, 4), s IN ('a', 'b', 'c', '') FROM A
SELECT k, sum(CASE WHEN v > 1 THEN d ELSE 0 END) / nullif(sum(d), 0), round(100.0 * count(v) / count(*), 2) FROM A GROUP BY k
""".strip().splitlines()  # noqa: E501
AS_TYPED = Path(__file__).with_name("as_typed.sql").read_text().splitlines()[1:]


@pytest.mark.parametrize("queries", [QUERIES, AS_TYPED], ids=["forms", "as typed"])
def test_each_equals_duckdb(queries, database, small_pages):
    random, history = Random(0), History(TABLES | STREAMS)
    rig = Rig(PROGRAM + "".join(f"CREATE VIEW V{n} AS {ours(query)};\n" for n, query in enumerate(queries)))
    for size in 0, 12, 40, 5, 40:
        rig.send([history.change(random, rig) for _ in range(size)])
        history.load(database)
        expected = [as_bag(database.execute(theirs(query)).fetchall()) for query in queries]
        assert [query for n, query in enumerate(queries) if rig.contents[f"V{n}"] != expected[n]] == []
    assert rig.failures == []
