"""The 22 TPC-H queries, as DuckDB ships them, equal its answers: when loaded, and after deletes and updates."""

from functools import cache
from random import Random

import pytest

from tests.views.rig import Rig, as_bag, oracle

KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey,ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey,l_linenumber",
}
UPDATES = {
    "supplier": "s_nationkey = (s_nationkey + 1) % 25",
    "customer": "c_acctbal = c_acctbal + 2000, c_mktsegment = 'BUILDING'",
    "part": "p_size = 15, p_brand = 'Brand#23', p_container = 'MED BOX'",
    "partsupp": "ps_supplycost = ps_supplycost + 1, ps_availqty = ps_availqty + 500",
    "orders": "o_orderdate = o_orderdate - 200, o_orderstatus = 'F'",
    "lineitem": "l_quantity = l_quantity + 20, l_discount = 0.06, l_shipdate = l_shipdate + 90",
}
BATCH = 1000


@cache
def databases(scale):
    """The generated data, and the same with about a tenth of each larger table deleted and a tenth updated."""
    before, after = oracle(), oracle()
    for database in before, after:
        database.execute(f"CALL dbgen(sf = {scale})")
        # With so few suppliers, the generator repeats some keys.
        firsts = f"SELECT min(rowid) FROM partsupp GROUP BY {KEYS['partsupp']}"
        database.execute(f"DELETE FROM partsupp WHERE rowid NOT IN ({firsts})")
    for table, assignments in UPDATES.items():
        after.execute(f"DELETE FROM {table} WHERE hash({KEYS[table]}) % 10 = 0")
        after.execute(f"UPDATE {table} SET {assignments} WHERE hash({KEYS[table]}) % 10 = 1")
    return before, after


@cache
def rows_of(scale, table):
    """Its rows at first, those that are deleted, and those that are updated."""
    before, after = (database.execute(f"FROM {table}").fetchall() for database in databases(scale))
    deleted = databases(scale)[0].execute(f"FROM {table} WHERE hash({KEYS[table]}) % 10 = 0").fetchall()
    return before, deleted * (table in UPDATES), sorted(set(after) - set(before))


def check(scale, numbers):
    before, after = databases(scale)
    queries = {f"Q{n}": text for n, text in before.execute("FROM tpch_queries()").fetchall() if n in numbers}
    program = [f"CREATE VIEW {name} AS {text}" for name, text in queries.items()]
    for table, key in KEYS.items():
        columns = ", ".join(f"{name} {type}" for name, type, *_ in before.execute(f"DESCRIBE {table}").fetchall())
        program.append(f"CREATE TABLE {table} WITH (type='kafka', primary.key='{key}') ({columns});")
    rig = Rig("\n".join(program))
    tables = {
        table: rows_of(scale, table) for table in KEYS if any(table in v.inputs for v in rig.topology.views.values())
    }
    loads = [rig.row(table, row) for table, (rows, _, _) in tables.items() for row in rows]
    edits = [rig.row(table, row, deleted=True) for table, (_, rows, _) in tables.items() for row in rows]
    edits += [rig.row(table, row) for table, (_, _, rows) in tables.items() for row in rows]
    for events, database in (loads, before), (edits, after):
        Random(1).shuffle(events)
        for start in range(0, len(events), BATCH):
            rig.send(events[start : start + BATCH])
        assert rig.failures == []
        for name, text in queries.items():
            assert rig.contents[name] == as_bag(database.execute(text).fetchall()), name


def test_all_the_queries_at_a_small_scale():
    check(0.001, range(1, 23))


@pytest.mark.soak
@pytest.mark.parametrize("number", range(1, 23))
def test_each_query(number):
    check(0.005, [number])
