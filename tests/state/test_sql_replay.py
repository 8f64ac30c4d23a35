"""A worker refuses the writes to a database that would count twice after a crash, and gives up on a hopeless one."""

from contextlib import closing

import pytest

from headrace.connectors.sql import SqlTables
from headrace.connectors.sql.database import Database, DatabaseRefusal
from headrace.connectors.sql.options import read_options
from headrace.errors import Outage, ProgramError
from headrace.load import load_text

KEY = "CREATE UNIQUE INDEX one ON TABLE T (k);"
LOOKED_UP = "INSERT INTO Seen SELECT S.k, S.n, T.n AS stored FROM S JOIN T ON T.k == S.k;"
UPSERT = "UPDATE OR INSERT INTO T {} ON T.k == k SELECT {};"


def program(url, queries, options=""):
    store = f"CREATE STORE T WITH (type='sql', url='{url}'{options}) (k string, n int);"
    return load_text(f"CREATE STREAM S (k string, n int); {store} {queries}")


def check(folder, queries, options=""):
    with closing(SqlTables(program(f"sqlite:///{folder}/db", queries, options))) as tables:
        tables.check_writes()
        return True


@pytest.mark.parametrize(
    "queries",
    [
        "INSERT INTO T SELECT k, n FROM S;",
        KEY + UPSERT.format("SET T.n = T.n + n", "k, n FROM S"),
        KEY + UPSERT.format("", "S.k, T.n + S.n AS n FROM S JOIN T ON T.k == S.k"),
        KEY + LOOKED_UP + UPSERT.format("", "k, stored + n AS n FROM Seen"),
        KEY + LOOKED_UP + "INSERT INTO Sums SELECT k, stored + n AS n FROM Seen; INSERT INTO T FROM Sums;",
    ],
)
def test_a_write_that_would_count_twice_is_refused_unless_that_is_accepted(tmp_path, queries):
    with pytest.raises(ProgramError, match="twice"):
        check(tmp_path, queries)
    assert check(tmp_path, queries, ", writes='at-least-once'")


@pytest.mark.parametrize(
    "queries",
    [
        KEY + "INSERT INTO T SELECT k, n FROM S;",
        UPSERT.format("SET T.n = n", "k, n FROM S"),
        KEY + LOOKED_UP + UPSERT.format("", "k, n * 2 AS n FROM Seen[stored != n]"),
        "FROM S DELETE T ON T.k == k;",
    ],
)
def test_a_write_that_gives_the_same_row_again_is_taken(tmp_path, queries):
    assert check(tmp_path, queries)


def test_a_statement_that_always_runs_out_of_time_is_not_tried_for_ever(postgres_url):
    table = program(postgres_url, "INSERT INTO T SELECT k, n FROM S;").tables["T"]
    with closing(Database(table, read_options(table))) as database:
        for expected in [Outage] * 4 + [DatabaseRefusal]:
            with pytest.raises(expected), database.connection() as connection:
                connection.exec_driver_sql("SET statement_timeout = 20; SELECT pg_sleep(5)")
