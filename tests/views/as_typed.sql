-- One query a line, as people type them for PostgreSQL or DuckDB. Where those differ, «ours¦DuckDB's».
SELECT k, s, sum(v) FROM A GROUP BY ROLLUP (k, s)
SELECT k, s, count(*), grouping(k), grouping(k, s) FROM A GROUP BY CUBE (k, s)
SELECT k, v, max(d) FROM A GROUP BY GROUPING SETS ((k), (v), ()) HAVING count(*) > 0
SELECT a.id, a.s, count(b.id) FROM A a LEFT JOIN B b ON b.k = a.k GROUP BY «a.id¦a.id, a.s»
SELECT a.*, count(*) FROM A a JOIN S ON S.k = a.k GROUP BY ALL
SELECT count(*) FROM A HAVING count(*) > 2
SELECT 1 FROM A HAVING max(v) > 2
SELECT count(DISTINCT k), count(DISTINCT v), sum(DISTINCT d) FROM A WHERE false
SELECT DISTINCT k, count(*) OVER (PARTITION BY k) FROM A
SELECT DISTINCT count(*) FROM A GROUP BY k
SELECT id, count(DISTINCT v) OVER (PARTITION BY k) FROM A
SELECT id, v - lag(v, 1, 0) OVER (PARTITION BY k ORDER BY id), lag(s, 1, s) OVER (ORDER BY id) FROM A
SELECT id, lag(v, -1) OVER (ORDER BY id), lead(v, 0) OVER (ORDER BY id) FROM A
SELECT id, sum(v) OVER w2 FROM A WINDOW w AS (PARTITION BY k), w2 AS (w ORDER BY id)
SELECT id, sum(v) OVER (w ORDER BY id ROWS UNBOUNDED PRECEDING) FROM A WINDOW w AS (PARTITION BY k)
SELECT id FROM A ORDER BY sum(v) OVER (PARTITION BY k) DESC, id LIMIT 3
SELECT k, min(id), max(id), count(*) FROM (SELECT *, id - row_number() OVER (PARTITION BY k ORDER BY id) AS run FROM A) x GROUP BY k, run
SELECT id, sum(d) OVER (ORDER BY d RANGE BETWEEN 0.5 PRECEDING AND 0.25 FOLLOWING) FROM A
SELECT id, 100.0 * v / sum(v) OVER () FROM A
SELECT count(*) FROM (SELECT row_number() OVER () AS n FROM A) x WHERE n <= 3
SELECT id, bool_or(v > 2) OVER (PARTITION BY k ORDER BY id), array_agg(v) OVER (ORDER BY id ROWS 1 PRECEDING) FROM A
SELECT id FROM A WHERE v = ANY (ARRAY[1, 2]) OR k <> ALL (ARRAY[0, 1])
SELECT id FROM A WHERE v = SOME (SELECT v FROM B)
SELECT id FROM A WHERE (k, v) IN ((1, 2), (0, 0), (2, 3))
SELECT id FROM A WHERE v IN (VALUES (1), (3))
SELECT id FROM A WHERE «(k, v) > (1, 2)¦k > 1 OR (k = 1 AND v > 2)»
SELECT id FROM A WHERE «v BETWEEN SYMMETRIC 3 AND 1¦v BETWEEN 1 AND 3»
SELECT id FROM A WHERE v NOTNULL AND s ISNULL
SELECT id, (v > 1) IS UNKNOWN, (v > 1) IS FALSE, NOT v > 1, (v > 1) = (k > 1) FROM A
SELECT id, coalesce((SELECT sum(x) FROM B WHERE B.k = A.k), 0) + (SELECT count(*) FROM S WHERE S.v <> A.v) FROM A
SELECT id, CASE WHEN EXISTS (SELECT 1 FROM B WHERE B.v = A.v) THEN (SELECT max(t) FROM B WHERE B.v = A.v) END FROM A
SELECT id FROM A WHERE 2 > (SELECT count(DISTINCT v) FROM A o WHERE o.k = A.k AND o.v > A.v)
SELECT id FROM A WHERE NOT EXISTS (SELECT k FROM B EXCEPT SELECT k FROM S WHERE S.v = A.v)
SELECT id, (SELECT v FROM B WHERE B.k = A.k ORDER BY id DESC LIMIT 1 OFFSET 1) FROM A
SELECT id, (SELECT A.v + 1) FROM A
SELECT id, (SELECT sum(B.v * A.v) FROM B) FROM A
SELECT id, (SELECT max(n) FROM (SELECT count(*) AS n FROM S WHERE S.k = A.k GROUP BY v) g) FROM A
SELECT id FROM A WHERE v IN (SELECT rank() OVER (ORDER BY x) FROM B WHERE B.k = A.k)
SELECT id FROM A WHERE EXISTS (SELECT 1 FROM B LEFT JOIN S ON S.k = B.k WHERE B.v = A.v AND S.k IS NULL)
SELECT id FROM A WHERE EXISTS (SELECT count(*) FROM B WHERE B.v = A.v)
SELECT id FROM A WHERE EXISTS (WITH m AS (SELECT * FROM B WHERE B.k = A.k) SELECT 1 FROM m WHERE m.v > 1)
SELECT id FROM A ORDER BY (SELECT count(*) FROM B WHERE B.k = A.k), id LIMIT 2
SELECT (SELECT max(v) FROM B WHERE B.k = A.k) AS m, count(*) FROM A GROUP BY 1
SELECT id, z FROM A CROSS JOIN LATERAL (VALUES (k), (v)) AS u(z)
SELECT id, w FROM A, LATERAL (SELECT v * 2 AS w) l WHERE w > 2
SELECT n, count(id) FROM generate_series(0, 4) AS g(n) LEFT JOIN A ON A.v = n GROUP BY n
SELECT id, n FROM A, «generate_series(1, v) AS g(n)¦unnest(generate_series(1, v)) AS g(n)»
SELECT i FROM range(3) r(i) WHERE i NOT IN (SELECT k FROM A WHERE k IS NOT NULL)
SELECT id, unnest(string_split(s || ',z', ',')) FROM A
SELECT id, w FROM A, unnest(string_to_array(s || ' z', ' ')) AS u(w)
WITH x AS MATERIALIZED (SELECT k, sum(v) AS v FROM A GROUP BY k) SELECT p.k, q.k FROM x p JOIN x q ON p.v > q.v
WITH RECURSIVE x AS (SELECT k FROM A) SELECT * FROM x
SELECT k FROM A UNION DISTINCT SELECT k FROM B EXCEPT ALL (SELECT v FROM S ORDER BY v LIMIT 2)
VALUES (1, 'a'), (2, NULL) UNION SELECT k, s FROM A
FROM A SELECT k, sum(v) GROUP BY ALL ORDER BY ALL
TABLE A
SELECT p, q FROM A AS z(p, q)
SELECT id FROM A ORDER BY id LIMIT ALL
SELECT id FROM A ORDER BY id LIMIT 1 + 1 OFFSET 1 ROWS
SELECT k, sum(v) FROM A GROUP BY (k, s)
SELECT count(*) FROM A GROUP BY ()
SELECT * FROM A FULL JOIN B USING (id) FULL JOIN (SELECT k AS id, count(*) AS n FROM S GROUP BY k) c USING (id)
SELECT a.id, b.id FROM A a LEFT JOIN B b ON a.k = 1 AND b.k = 2
SELECT a.id, b.id FROM A a FULL JOIN B b ON false
SELECT a.id, b.id FROM A a RIGHT OUTER JOIN B b ON coalesce(a.k, -1) = coalesce(b.k, -1) WHERE a.id IS NULL
SELECT a.id, b.id, S.v FROM A a LEFT JOIN B b JOIN S ON S.k = b.k ON a.v = b.v
SELECT a.id, coalesce(c.one, 0), c.tag FROM A a LEFT JOIN (SELECT k, 1 AS one, coalesce(v, 9) AS tag FROM B) c ON c.k = a.k
SELECT a.id, o.id FROM A a JOIN A o ON o.s LIKE a.s || '%' AND abs(a.v - o.v) <= 1
SELECT k, list(v ORDER BY v DESC), list_sort(list(DISTINCT s)), len(list(v)), (array_agg(id ORDER BY d DESC, id))[1] FROM A GROUP BY k
SELECT k, group_concat(s, ';' ORDER BY id), listagg(s ORDER BY id), string_agg(v::text, ',' ORDER BY v) FROM A GROUP BY k
SELECT k, sum(v > 1), sum((v > 1)::int), max(v > 1), min(s), count(*) FILTER (v > 1), countif(v > 1) > 0 IS TRUE, mean(v) FROM A GROUP BY k
SELECT date_trunc('day', t)::date AS day, extract(dow FROM t), year(t), dayname(t), count(*) FROM B GROUP BY ALL
SELECT time_bucket(INTERVAL '5 seconds', t), «date_bin('5 seconds', t, TIMESTAMP '1970-01-01')¦time_bucket(INTERVAL 5 SECOND, t)», count(*) FROM B GROUP BY 1, 2
SELECT date_diff('second', min(t), max(t)), datediff('day', min(t), max(t)), strftime(max(t), '%H:%M:%S'), epoch_ms(min(t)) FROM B
SELECT «to_char(t, 'YYYY-MM-DD HH24:MI:SS')¦strftime(t, '%Y-%m-%d %H:%M:%S')», make_date(2020, 1, id + 1), t::date - DATE '1969-12-01', last_day(t), date_add(t, INTERVAL 1 DAY) FROM B
SELECT concat(s, v, NULL), concat_ws('-', s, k), left(s, 1), right(s, -1), lpad(s, 3, '*'), repeat(s, 2), reverse(s), strpos(s, 'b'), md5(s) FROM A
SELECT ifnull(v, 0), least(v, k, 2), «nvl(s, 'x')¦ifnull(s, 'x')», v::boolean, true::int, '12'::int + v, v = '1', d::text, 1e1 * v, CAST(v AS float8), v::smallint, v::int8 FROM A
SELECT k, count(*) FROM A GROUP BY k HAVING k IN (SELECT k FROM B GROUP BY k HAVING count(*) >= ALL (SELECT count(*) FROM B GROUP BY k))
SELECT k, count(*) FILTER (WHERE v IN (SELECT v FROM B)), sum(CASE WHEN EXISTS (FROM B WHERE B.id = A.id) THEN 1 END) FROM A GROUP BY k
SELECT k AS v, v AS k FROM A WHERE v > 1 ORDER BY k, v, id LIMIT 3
SELECT v % 2 AS v, count(*) FROM A GROUP BY v
SELECT A.k, count(*) FROM A GROUP BY k ORDER BY A.k DESC NULLS LAST LIMIT 2
SELECT "k", 'it''s' AS "a b", E'x\ty', $$q$$, NULL AS nothing, NULL::int + 1 FROM "A" /* c */
SELECT DISTINCT ON (k, v > 1) k, id FROM A ORDER BY k, v > 1, id DESC
SELECT k, max(v) FROM A GROUP BY k QUALIFY max(v) = max(max(v)) OVER ()
SELECT DISTINCT k FROM A ORDER BY k DESC LIMIT 1
SELECT CASE k WHEN 0 THEN 'zero' WHEN NULL THEN 'null' ELSE s END, CASE WHEN v > 1 THEN v ELSE d END, CASE WHEN k = 0 THEN NULL END FROM A
SELECT min(t)::date, max(t)::text, min(x)::int, sum(x)::decimal(10,2), stddev_pop(x), var_samp(x), avg(x) FILTER (WHERE k = 1) FROM B
SELECT id FROM A WHERE v IN [1, 2] OR s IN ('a', NULL)
SELECT id FROM B WHERE t BETWEEN '1970-01-01 00:00:02' AND '1970-01-01 00:00:09' AND t >= (SELECT max(t) FROM B) - INTERVAL '5 seconds'
SELECT k, sum(v) total FROM A x GROUP BY x.k HAVING total > 1 AND NOT max(s) IS NULL
SELECT id, ntile(2) OVER (PARTITION BY k % 2 ORDER BY id), first_value(s) OVER (PARTITION BY k ORDER BY id DESC), max(d) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING) FROM A
SELECT id, sum(v) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), count(*) FILTER (WHERE v > 1) OVER (ORDER BY id) FROM A
SELECT id, arg_max(s, id) OVER (PARTITION BY k), first(v) OVER (ORDER BY id), last(v) OVER (ORDER BY id), string_agg(s, ',' ORDER BY id) OVER (PARTITION BY k) FROM A
SELECT k, sum(v) OVER (PARTITION BY k ORDER BY t), row_number() OVER (PARTITION BY k) > 0 FROM S
SELECT id FROM A WHERE v > ALL (SELECT x FROM B WHERE B.k = A.k) OR d IN (SELECT x FROM B)
SELECT s, count(*) FROM (SELECT s FROM A UNION ALL SELECT s FROM S UNION ALL SELECT 'z') GROUP BY s ORDER BY count(*) DESC, s LIMIT 2
SELECT k, v, max(d) FROM A GROUP BY GROUPING SETS ((k), (v), ()) HAVING count(*) > 0 AND (v > 1 OR grouping(v) = 1)
SELECT k + 1, s, sum(k), count(DISTINCT v) FROM A GROUP BY s, ROLLUP ((k + 1, v)) ORDER BY ALL LIMIT 9
SELECT * FROM (SELECT k, sum(v) AS n, rank() OVER (ORDER BY sum(v)) FROM A GROUP BY ROLLUP (k)) WHERE k IS NULL OR n > 3
SELECT id, (SELECT sum(n) FROM (SELECT count(*) AS n FROM B WHERE B.k = A.k GROUP BY ROLLUP (v))) FROM A
SELECT a.id, a.s, count(b.id), sum(a.v) + a.k FROM A a LEFT JOIN B b ON b.k = a.k GROUP BY «a.id¦a.id, a.s, a.k»
SELECT a.*, count(*) FROM S LEFT JOIN A a ON S.k = a.k GROUP BY «a.id¦ALL»
SELECT id, v = ANY (ARRAY[1, 2, NULL]), «k <> ALL (ARRAY[0, 1])¦k NOT IN (0, 1)» FROM A
SELECT id, A.v = ANY (vs), «A.v >= ALL (vs)¦A.v >= ALL (SELECT v FROM B WHERE B.k = A.k)» FROM A JOIN (SELECT k, array_agg(v) AS vs FROM B GROUP BY k) USING (k)
SELECT id, «(k, v) > (1, 2)¦k > 1 OR (k = 1 AND v > 2)», «(k, v, id) <= (1, 1, 4)¦k < 1 OR k = 1 AND (v < 1 OR v = 1 AND id <= 4)» FROM A
SELECT id FROM A WHERE «v BETWEEN SYMMETRIC 3 AND k¦v BETWEEN 3 AND k OR v BETWEEN k AND 3»
SELECT id, unnest(range(v, 0, -2)) FROM A
SELECT moment, count(t) FROM generate_series(TIMESTAMP '1970-01-01', TIMESTAMP '1970-01-01 00:00:12', INTERVAL 4 SECOND) g(moment) LEFT JOIN S ON t >= moment AND t < moment + INTERVAL 4 SECOND GROUP BY 1
SELECT k, sum(v > 1), sum((v > 1)::int), max(v > 1), min(s), count(*) FILTER (v > 1), mean(v) FROM A GROUP BY k
SELECT date_trunc('day', t)::date AS day, extract(dow FROM t), extract(doy FROM t), extract(isodow FROM t), extract(week FROM t), extract(quarter FROM t), year(t), dayname(t), count(*) FROM B GROUP BY ALL
SELECT mod(v, 3), v // 2, sign(v), power(v, 2), sqrt(abs(v)), ln(abs(v) + 1), trunc(d), v & 1, v | 2, -v % 2, d % 1, round(v, -1), exp(k) FROM A
SELECT ifnull(v, 0), least(v, k, 2), v::boolean, true::int, '12'::int + v, v = '1', k IN ('0', '2'), d::text, 1e1 * v, CAST(v AS float8), v::smallint, v::int8 FROM A
SELECT k, mode() WITHIN GROUP (ORDER BY v) IS NULL, «every¦bool_and»(v > 0) FROM A GROUP BY k
SELECT list_contains([k, v], 1), array_length([k]), [k, v] || [1] FROM A
SELECT {'a': k, 'b': s} AS o FROM A
SELECT k, max(v) - min(v), sum(d * v) / sum(v), avg(d)::numeric(10,4), round(avg(v)), ceil(avg(v)), floor(sum(d)) FROM A GROUP BY k
SELECT replace(s, 'a', 'x'), regexp_replace(s, '[ab]', 'z', 'g'), regexp_matches(s, 'b$'), starts_with(s, 'a'), contains(s, 'b'), «s !~ 'a', s ~* 'A', s SIMILAR TO 'a%'¦NOT contains(s, 'a'), contains(s, 'a'), s LIKE 'a%'» FROM A
SELECT time_bucket(INTERVAL 5 MONTH, t + INTERVAL 70 DAY * id), time_bucket(INTERVAL 1 YEAR, t), time_bucket(INTERVAL 1 WEEK, t) FROM B
SELECT TRY_CAST('2020-1-' || (id + 1) AS date), ('2020-10-2 ' || id || ':5:7.5')::timestamp, split_part(s || '/q/r', '/', v), split_part(s, '', 1) FROM A
SELECT id, v IN (SELECT v FROM B WHERE B.k = A.k), v NOT IN (SELECT v FROM B WHERE B.id > A.id), NULL IN (SELECT v FROM B) FROM A
SELECT id, v > ALL (VALUES (1), (2)), v > ALL ((SELECT k FROM B)), v = SOME ((SELECT k FROM B)) FROM A
SELECT id FROM A WHERE v > ALL ((SELECT k FROM B WHERE B.v = A.v)) OR k = SOME (VALUES (1), (NULL))
SELECT id, v FROM A ORDER BY (2) DESC, ((1)) LIMIT 2
SELECT id, -v AS v FROM A ORDER BY (v), id LIMIT 2
SELECT k, count(*) FROM A GROUP BY (1)
SELECT string_agg(t, ',' ORDER BY id), string_agg(x * 1e20, ',' ORDER BY id), string_agg(v > 1, ',' ORDER BY id) FROM B
SELECT (t + v * INTERVAL 250600 MICROSECOND)::timestamp(0), (t + v * INTERVAL 250600 MICROSECOND)::timestamp(3) FROM B
SELECT 1 FROM A GROUP BY ALL
SELECT (SELECT max(v) FROM B), count(*) FROM A WHERE k > 1 GROUP BY ALL
SELECT (SELECT max(v) FROM B WHERE B.k = A.k), (SELECT min(v) FROM B), count(*) FROM A GROUP BY ALL
SELECT * FROM (SELECT id, v FROM A ORDER BY v DESC, id) q WHERE id > 1 LIMIT 2
WITH q AS (SELECT s FROM A ORDER BY v DESC, id) SELECT * FROM (SELECT * FROM q) OFFSET 2
SELECT k, string_agg(s, ','), array_agg(v), first(v), last(v) FROM (SELECT * FROM A ORDER BY d DESC, id) GROUP BY k
SELECT id, row_number() OVER (), lag(v) OVER (), rank() OVER (), sum(v) OVER () FROM (FROM A ORDER BY v DESC, id)
SELECT DISTINCT ON (k) k, id FROM (SELECT * FROM A ORDER BY v DESC, id) q
SELECT A.id, B.id FROM A LEFT JOIN B ON A.v * 2 < B.id + 1 AND A.k - 1 >= B.k % 2
SELECT v + (SELECT max(v) FROM B), count(*) FROM A GROUP BY 1
SELECT CASE WHEN v IN (SELECT v FROM B) THEN 1 WHEN EXISTS (FROM B WHERE B.k = A.k) THEN 2 END AS c, count(*) FROM A GROUP BY c
SELECT v > ALL (SELECT k FROM B), coalesce((SELECT count(*) FROM B WHERE B.k = A.k), 0) + 1, count(*) FROM A GROUP BY 1, 2
SELECT DISTINCT k, NULL FROM A UNION ALL (SELECT id, NULL FROM A ORDER BY id LIMIT 1) UNION SELECT k, v FROM B
SELECT coalesce(z, v) FROM (SELECT DISTINCT v, NULL AS z FROM A ORDER BY z) q WHERE z IS NULL
SELECT row_number() OVER (ORDER BY (SELECT NULL)), count(*) OVER (ORDER BY (SELECT NULL)) FROM A
SELECT id, d > '2.5', v > '-1', (v > 1) = 'true', coalesce(d, '0'), coalesce(v, '-3'), d IN ('0.25', '1') FROM A
SELECT id, x <= '1.25', x > '-1e0', CASE WHEN v > 1 THEN v > 2 ELSE 'f' END FROM B
SELECT k, count(*), (SELECT max(v) FROM B WHERE B.k = «A.k) FROM A GROUP BY ROLLUP (k)¦q.k) FROM (SELECT k, 0 g FROM A UNION ALL SELECT NULL, 1 FROM A) q GROUP BY k, g UNION ALL SELECT NULL, 0, NULL WHERE NOT EXISTS (FROM A)»
SELECT A.id, count(*), (SELECT max(x) FROM B WHERE B.v = A.v) FROM A JOIN S USING (k) GROUP BY A.id«¦, A.v»
SELECT A.id, count(«B.*¦B.id»), count(«S.*¦S.k») FROM A LEFT JOIN B ON A.v = B.v LEFT JOIN S ON S.k = A.id GROUP BY A.id
SELECT A.id, b.id FROM A LEFT JOIN LATERAL (SELECT * FROM B WHERE EXISTS (FROM S WHERE S.k = A.k AND S.v = B.v)) AS b ON true
SELECT z FROM (SELECT NULL AS z FROM A) q GROUP BY ALL
SELECT (t - INTERVAL 1 DAY + v * INTERVAL 500 MILLISECOND)::timestamp(0) FROM B
SELECT id, nth_value(v, 2) OVER w, nth_value(v, 3 IGNORE NULLS) OVER w, last_value(v) OVER w FROM A WINDOW w AS (PARTITION BY k ORDER BY id DESC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
SELECT k, nth_value(v, 2) OVER (PARTITION BY k ORDER BY v RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING), nth_value(k, 3) OVER (PARTITION BY k) FROM S
SELECT id, rank() OVER (PARTITION BY (k, s) ORDER BY v), (k, v) IS DISTINCT FROM (1, NULL) FROM A
SELECT A.id, B.id FROM A JOIN B ON (A.k, A.v) IS NOT DISTINCT FROM (B.k, B.v)
SELECT k, arg_max(s, (v, id)), min_by(id, (s, id)), arg_min(id, v > 1 ORDER BY id DESC), arbitrary(v ORDER BY id) FROM A GROUP BY k
SELECT k, quantile_disc(v, 0.3 ORDER BY v DESC), quantile_cont(v, 0.3 ORDER BY v DESC) FROM A GROUP BY k
SELECT k, any_value([k, 1]), any_value({'k': k}) FROM A GROUP BY k
SELECT [k] FROM A UNION SELECT [] UNION SELECT NULL
SELECT id, n FROM A LEFT JOIN «unnest([k, v]) AS u(n) ON n > 1¦LATERAL (FROM unnest([k, v]) AS u(n) WHERE n > 1) ON true»
SELECT id, n FROM A RIGHT JOIN generate_series(0, 5) g(n) ON v = n
SELECT id, v FROM A FULL JOIN unnest([1, 2, 9]) g(v) USING (v)
SELECT id FROM A ANTI JOIN unnest([1, 2]) g(n) ON n = v
SELECT id FROM A SEMI JOIN unnest([1, 1, 2]) g(n) ON n = v
SELECT * FROM «generate_series(4, 5) WITH ORDINALITY¦(VALUES (4, 1), (5, 2))»
SELECT id, n, i FROM A, «LATERAL generate_series(2, v) WITH ORDINALITY g(n, i)¦(SELECT n, n - 1 AS i FROM range(2, 9) r(n)) WHERE n <= v»
SELECT A.id, B.id, S.v FROM A, B JOIN S USING (k)
SELECT * FROM (SELECT v FROM A) a, (SELECT k FROM B) b NATURAL JOIN (SELECT k, v FROM S) s
SELECT k, count(*) AS n, n + 1 AS m, m * 2 FROM A GROUP BY ALL
SELECT k, count(*) FROM A GROUP BY «ALL¦» k, v
SELECT k, count(*) FROM A GROUP BY «DISTINCT ROLLUP (k), ¦»ROLLUP (k)
SELECT t + (v || ' days')::interval, t + (v || ' months')::interval, t + INTERVAL '1.5 days', t + INTERVAL '1.5' SECOND, t + INTERVAL '1:30'« HOUR TO MINUTE¦» FROM B
SELECT lock + 1, install, force, «default¦coalesce»(lock, 0), xor(lock, 1) FROM (SELECT k AS lock, v AS install, id AS force FROM A) WHERE lock > 0
SELECT id FROM A ORDER BY (k, v) DESC, (s, id) LIMIT 4
SELECT id, row_number() OVER (ORDER BY (v, id) DESC) FROM A
SELECT id, «(k, v) = (SELECT k, v FROM B ORDER BY id LIMIT 1)¦k = (SELECT k FROM B ORDER BY id LIMIT 1) AND v = (SELECT v FROM B ORDER BY id LIMIT 1)» FROM A
SELECT id FROM A WHERE «(k, v) > (SELECT k, v FROM B WHERE B.id = A.id)¦EXISTS (FROM B WHERE B.id = A.id AND (A.k > B.k OR A.k = B.k AND A.v > B.v))»
SELECT t - t::date > INTERVAL 5 SECOND, count(*) FROM B GROUP BY t - t::date
SELECT k, regr_count(x, v), «regr_slope(x, v)¦nullif(regr_slope(x, v), 'NaN')», «regr_intercept(x, v)¦nullif(regr_intercept(x, v), 'NaN')», regr_r2(x, v) FROM B GROUP BY k
SELECT regr_count(d, id) FILTER (v > 0), regr_intercept(d, id) FILTER (v > 0), regr_r2(v, d) FROM A HAVING count(d) FILTER (v > 0) > 1
SELECT k, quantile_cont(x, [0.25, 0.5, 1]), percentile_disc(ARRAY[0.1, 0.95]) WITHIN GROUP (ORDER BY v) FROM B GROUP BY k
SELECT id, «s LIKE ANY (ARRAY['_b', 'b%'])¦s LIKE '_b' OR s LIKE 'b%'», «NOT s ILIKE ANY (ARRAY['A', NULL])¦NOT (s ILIKE 'A' OR NULL)» FROM A
SELECT id, k > 0 AND v IN (SELECT v FROM B WHERE B.id = A.k + 1), k > 0 OR (SELECT max(B.v * A.v) FROM B) > 2 FROM A
SELECT id FROM A WHERE (k > 0 AND (SELECT count(*) FROM B WHERE B.id > A.v + 1) = 0) IS NULL
SELECT list_sort([k, v, id], 'DESC'), list_avg([d, v]), list_count([k, v]), flatten([[k], NULL, [v, id]]) FROM A
SELECT list_sort(list_intersect([k, v], [id, v, 1])), «array_remove([k, v, 1], v)¦list_filter([k, v, 1], n -> n IS DISTINCT FROM v)» FROM A
SELECT json_keys(json_object('a', k, 'b', s)), json_keys(to_json([k])), «json_typeof(json_array(v) -> 0)¦if(v IS NULL, 'null', 'number')» FROM A
SELECT id, part FROM A, UNNEST((json_object('items', [s, 'z']) -> 'items')::text[]) AS u(part)
SELECT (json_object('n', [k, v]) -> 'n')::text[], json_object('a', k, 'b', v::text)::struct(a text, b int) FROM A
