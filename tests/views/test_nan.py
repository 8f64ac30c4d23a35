"""NaN and the infinities, which Avro, Protobuf and Debezium can bring, against DuckDB under random changes."""

from math import inf, isnan, nan
from random import Random

import pytest
import sqlalchemy as sa

from headrace.connectors.sql.columns import BoundColumn
from headrace.errors import RowError
from headrace.plan.expressions import Field, Type
from headrace.state.nan import NAN
from tests.formats.avro_records import avro
from tests.simulation.cluster import Cluster
from tests.views.rig import Rig, as_bag, oracle, ours, theirs

COLUMNS = "id int, k int, x double, y double"
PROGRAM = f"CREATE TABLE A WITH (type='kafka', primary.key='id') ({COLUMNS}); CREATE STREAM S ({COLUMNS});"
# DuckDB 1.2's quantiles do not sort NaN, so its answer is picked from a sorted list.
QUERIES = """
SELECT * FROM {T}
SELECT x, count(*) FROM {T} GROUP BY x
SELECT DISTINCT x, y FROM {T}
SELECT [x, y] AS pair, count(*) FROM {T} GROUP BY pair
SELECT k, sum(x), avg(x), min(x), max(x), count(x), count(DISTINCT x), sum(DISTINCT y) FROM {T} GROUP BY k
SELECT id, sum(x), sum(x * k + y), round(avg(y), 1), max(x) - min(y), sqrt(abs(max(x))) IS NULL FROM {T} WHERE NOT isinf(x) GROUP BY id
SELECT id, sum(x), -max(y), abs(min(x)), floor(max(x)), sum(x * y) FROM {T} GROUP BY id
SELECT k, «quantile_disc(x, 0.5)¦list_sort(list(x))[(count(x) + 1) / 2]», array_agg(y ORDER BY x DESC, y), first(x ORDER BY x DESC) FROM {T} GROUP BY k
SELECT a.id, b.id, a.x FROM {T} a JOIN A b ON a.x = b.y
SELECT a.id, b.id FROM {T} a FULL JOIN A b ON a.x = b.y AND a.k = b.k
SELECT a.id, b.id FROM {T} a JOIN {T} b ON a.k = b.k AND a.x < b.y
SELECT a.id, b.id FROM {T} a LEFT JOIN A b ON a.x >= b.y
SELECT id FROM {T} WHERE x >= (SELECT max(y) FROM A WHERE k = 1)
SELECT id, x IN (SELECT y FROM A), (SELECT count(*) FROM A b WHERE b.x > a.y OR b.k = a.k) FROM {T} a
SELECT x FROM {T} EXCEPT ALL SELECT y FROM A
SELECT x = y, x <> y, x < y, x <= y, x > y, x >= y, x > 1, x >= k, 1 < x, k <= x, x < 1, 1 >= x, x <> 1 FROM {T}
SELECT id FROM {T} WHERE x = y OR (x > 1 AND NOT y <= 1)
SELECT x IS DISTINCT FROM y, nullif(x, y), greatest(x, y), least(x, y), [x] = [y], isnan(x), x::text FROM {T}
SELECT list_contains([x, 1], y), list_sort([x, y, 1]), list_max([y, x]) FROM {T}
SELECT id, x FROM {T} ORDER BY x DESC, id LIMIT 3
SELECT k, x FROM {T} QUALIFY row_number() OVER (PARTITION BY k ORDER BY x) <= 2
SELECT id, rank() OVER (ORDER BY x DESC), count(*) OVER (PARTITION BY x), max(y) OVER (ORDER BY x) FROM {T}
SELECT id, sum(x) OVER (PARTITION BY k ORDER BY id), count(*) OVER (ORDER BY x RANGE 1 PRECEDING) FROM {T}
""".strip().splitlines()  # noqa: E501


def event(rig, name, row, deleted=False):
    """Python's values can't be NaN, so the row is given as a source gives it."""
    stream, blank = rig.row(name, [None] * len(row), deleted=deleted)
    return stream, (*row, *blank[len(row) :])


@pytest.mark.parametrize("name", ["A", "S"])
@pytest.mark.parametrize("seed", range(2))
def test_each_equals_duckdb(name, seed, small_pages):
    random, queries, rows = Random(seed), [query.format(T=name) for query in QUERIES], {"A": {}, "S": {}}
    rig = Rig(PROGRAM + "".join(f"CREATE VIEW V{n} AS {ours(query)};\n" for n, query in enumerate(queries)))

    def change():
        to, reals = random.choice("AAS"), [float("nan"), -nan, inf, -inf, None, 0.5, 1.0, 2.0, -3.0]
        if to == "A" and rows[to] and random.random() < 0.3:
            return event(rig, to, rows[to].pop(random.choice(list(rows[to]))), deleted=True)
        row = [random.randrange(12), random.randrange(3), random.choice(reals), random.choice(reals)]
        rows[to][row[0] if to == "A" else len(rows[to])] = row
        return event(rig, to, row)

    with oracle() as database:
        database.execute("PRAGMA disable_optimizer")
        for size in 6, 30, 3, 30, 10:
            rig.send([change() for _ in range(size)])
            rig.restart()
            for table, held in rows.items():
                database.execute(f"CREATE OR REPLACE TABLE {table} ({COLUMNS})")
                for row in held.values():
                    database.execute(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", [v and str(v) for v in row])
            for n, query in enumerate(queries):
                assert rig.contents[f"V{n}"] == as_bag(database.execute(theirs(query)).fetchall()), query
    assert rig.failures == []


@pytest.mark.parametrize("odd", [nan, inf])
def test_a_spread_is_nan_until_the_value_goes(odd):
    rig = Rig(f"{PROGRAM} CREATE VIEW V AS SELECT stddev(x), corr(x, y), quantile_cont(x, 0.75), median(x) FROM A;")
    rig.send([event(rig, "A", [id, 0, x, float(id)]) for id, x in enumerate([1.0, 3.0, odd])])
    assert rig.contents["V"] == as_bag([(nan, nan, odd, 3.0)])
    rig.send([event(rig, "A", [2, 0, 5.0, 2.0])])
    assert (rig.contents["V"], rig.failures) == (as_bag([(2.0, 1.0, 4.0, 3.0)]), [])


def test_finite_numbers_still_make_no_infinity():
    rig = Rig(f"{PROGRAM} CREATE VIEW V AS SELECT x * y FROM S;")
    rig.send([event(rig, "S", [0, 0, 1e200, 1e200])])
    assert (rig.contents["V"], len(rig.failures)) == (as_bag([]), 1)


def test_what_leaves_a_view_is_an_ordinary_nan():
    rig = Rig(f"{PROGRAM} CREATE VIEW V AS SELECT x, max(y), array_agg(x) FROM S GROUP BY x;")
    rig.gather = lambda: None
    rig.send([event(rig, "S", [0, 0, nan, nan])])
    (chunk,) = rig.task.take_output().chunks
    key, most, (item,), *_ = chunk[0] if type(chunk) is list else chunk
    assert all(isnan(value) and value is not NAN for value in (key, most, item))


@pytest.mark.parametrize("type", ["double", "float"])
@pytest.mark.parametrize("format", ["json", "avro"])
def test_nan_and_null_have_different_keys_in_a_topic(type, format):
    cluster = Cluster(
        f"""
        CREATE SOURCE S WITH (type='kafka', map.type='avro') (x {type}, n int);
        CREATE VIEW V WITH (type='kafka', map.type='{format}') AS SELECT x, sum(n) FROM S GROUP BY x HAVING sum(n) > 0;
    """,
        slots=2,
    )
    cluster.broker.create("S", 2)
    cluster.add_worker()
    written = {
        "type": "record",
        "name": "S",
        "fields": [{"name": "x", "type": ["null", type]}, {"name": "n", "type": ["null", "int"]}],
    }
    for rows in [(None, 1), (nan, 1), (-inf, 1), (nan, 1)], [(nan, -2)]:
        for at, (x, n) in enumerate(rows):
            cluster.produce("S", at % 2, avro(written, {"x": x, "n": n}), cluster.now_ms)
        cluster.run(3000)
    is_held = {record.key: record.value is not None for record in cluster.records("V")}
    assert is_held == {b'{"x":null}': True, b'{"x":"NaN"}': False, b'{"x":"-Infinity"}': format == "avro"}


def test_sqlite_is_not_given_a_nan_to_store_as_null():
    table = sa.Table("V", sa.MetaData(), sa.Column("x", sa.Double()))
    column = BoundColumn(field=Field("x", Type.DOUBLE), column=table.c.x, dialect="sqlite")
    assert column.written(inf) == inf
    with pytest.raises(RowError, match="can't hold 'NaN'"):
        column.written(nan)
