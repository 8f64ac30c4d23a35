"""`headrace query` on a table that is kept in a SQL database."""

import json
import sqlite3
from contextlib import closing

import pytest

from stack.server import HOST, free_port
from tests.cli.commands import headrace


@pytest.fixture
def ask(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as database:
        database.execute("create table Prices (id integer primary key, name text)")
        database.executemany("insert into Prices values (?, ?)", [(n, f"item-{n}") for n in range(8)])
    options = f"type='sql', url='sqlite:///{tmp_path}/shop.db', max.rows='5'"
    (file := tmp_path / "shop.sql").write_text(f"""
        CREATE STORE Prices WITH ({options}) (id long, name string);
        CREATE STORE Absent WITH ({options}, primary.key='id') (id long);
        CREATE STREAM Ids (id long);
        INSERT INTO Absent SELECT id FROM Ids;
    """)
    return lambda statement: headrace("query", file, statement, "--redis", f"redis://{HOST}:{free_port()}")


@pytest.mark.parametrize(
    ("statement", "rows"),
    [
        ("select id from Prices limit 2 offset 1", [{"id": 1}, {"id": 2}]),
        ("select name from Prices on id > 4 and str:contains(name, '7') limit 1", [{"name": "item-7"}]),
        ("select id from Prices where id < 4 order by id desc limit 1", [{"id": 3}]),
        ("select count() as n from Prices on id > 100", [{"n": 0}]),
    ],
)
def test_its_rows_come_from_the_database(ask, statement, rows):
    outcome = ask(statement)
    assert [json.loads(line) for line in outcome.out.splitlines()] == rows, outcome.err


def test_an_answer_that_needs_more_than_max_rows_is_refused_and_not_cut(ask):
    assert "more than 5 rows" in ask("select count() as n from Prices").err


def test_reading_creates_no_table(ask):
    assert "has no table `Absent`" in ask("select * from Absent").err
