"""Decimals, times and nested values in a table of a real PostgreSQL."""

from decimal import Decimal
from uuid import uuid4

import pytest
import sqlalchemy as sa

from headrace.testing import TopologyTest
from tests.test_types import NOON, VALUES, WIDE

pytestmark = pytest.mark.services


def topology(url, table, type, condition="T.k == Ask.k"):
    program = f"""
        create stream Add (k {type}); create stream Ask (k {type});
        create store T with (type='sql', url='{url}', table='{table}') (k {type});
        insert into T from Add;
        insert into Out select T.k from Ask join T on {condition};"""
    return TopologyTest.from_text(program, allow_failures=True)


@pytest.mark.parametrize("database", ["postgres", "sqlite"])
@pytest.mark.parametrize("type", VALUES)
def test_a_value_comes_back_as_it_was_written(postgres_url, tmp_path, database, type):
    url = postgres_url if database == "postgres" else f"sqlite:///{tmp_path}/db"
    with topology(url, f"t_{uuid4().hex}", type) as test:
        for stream in ("Add", "Ask"):
            for value in VALUES[type]:
                test.send(stream, {"k": value})
        assert (test.rows("Out"), test.failures) == ([{"k": value} for value in VALUES[type]], [])


@pytest.mark.parametrize(
    ("column", "type", "fits", "would_be_cut"),
    [
        ("numeric(9,2)", "decimal(9,3)", Decimal("1.25"), Decimal("1.255")),
        ("bigint", "decimal(9,3)", Decimal(7), Decimal("7.5")),
        ("double precision", "decimal(38,2)", Decimal("0.10"), WIDE),
        ("timestamp(3)", "timestamp", NOON.replace(microsecond=5000), NOON),
        ("date", "timestamp", NOON.replace(hour=0, microsecond=0), NOON),
        ("integer", "double", 2.0, 2.5),
    ],
)
def test_what_the_column_would_round_fails_with_its_name(postgres_url, column, type, fits, would_be_cut):
    table = f"t_{uuid4().hex}"
    with sa.create_engine(postgres_url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(f"create table {table} (k {column})")
    with topology(postgres_url, table, type, "T.k >= Ask.k") as test:
        test.send("Add", [[would_be_cut], [fits]])
        test.send("Ask", [fits])
        assert test.rows("Out") == [{"k": fits}]
        assert ["column `k`" in failure for failure in test.failures] == [True]
