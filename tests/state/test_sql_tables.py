"""External tables below the engine, on SQLite and on a real PostgreSQL."""

from types import SimpleNamespace
from uuid import uuid4

import pytest
import sqlalchemy as sa

from headrace.connectors.sql import SqlTables, check_external_tables
from headrace.errors import Interruption, Outage, ProgramError, RowError
from headrace.plan import expressions as e
from headrace.plan.model import Action, Query, Table, Topology
from stack.postgres import Postgres

BOOL = e.Type.BOOL


class Database:
    """One table `t`, under a name of its own."""

    def __init__(self, url):
        self.url, self.name = url, f"t_{uuid4().hex}"
        self.engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        self.now_seconds = 0
        self.opened = []

    def run(self, *statements):
        with self.engine.connect() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement.replace("$t", self.name))
            return [tuple(row) for row in result] if result.returns_rows else None

    def table(self, fields, *, key=(), written=False, **options):
        self.fields = tuple(e.Field(name, e.Type(type)) for name, type in map(str.split, fields.split(",")))
        external = {"url": self.url, "table": self.name} | {k.replace("_", "."): v for k, v in options.items()}
        table = Table("T", self.fields, unique=(key,) if key else (), external=external)
        nodes = (Query("q", None, None, Action("insert", "T")),) if written else ()
        self.tables = SqlTables(Topology("app", {}, {"T": table}, {}, {}, {}, nodes), lambda: self.now_seconds)
        self.opened.append(self.tables)
        return self.tables.open(table)

    def column(self, index):
        return e.TableColumn("T", index, type=self.fields[index].type)

    def compare(self, index, sign="==", parameter=0):
        return e.Comparison(sign, self.column(index), e.Parameter(parameter, type=self.fields[index].type), type=BOOL)

    def close(self):
        for tables in self.opened:
            tables.close()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def db(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    database = Database(f"sqlite:///{tmp_path}/db" if is_sqlite else request.getfixturevalue("postgres_url"))
    yield database
    database.close()


@pytest.fixture
def pg(postgres_url):
    database = Database(postgres_url)
    yield database
    database.close()


@pytest.fixture
def statements():
    """The SQL of every look-up that reaches a database."""
    seen = []

    def note(connection, cursor, statement, *_):
        if "wanted" in statement:
            seen.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    yield seen
    sa.event.remove(sa.Engine, "before_cursor_execute", note)


def stock(db, **options):
    db.run(
        "create table $t (id int primary key, shopName text, price double precision)",
        "insert into $t values (3, 'a', 30), (1, 'a', 10), (2, 'b', 20), (4, null, null)",
    )
    return db.table("id int, shopName string, price double", **options)


def ids(rows):
    return [row[0] for row in rows]


def test_conditions_are_pushed_down_and_rows_come_in_key_order(db):
    table = stock(db)
    shop, dearer = db.compare(1), db.compare(2, ">", 1)
    assert table.lookup([shop]).find(("a",)) == [(1, "a", 10.0, 0), (3, "a", 30.0, 0)]
    assert ids(table.lookup([shop, dearer]).find(("a", 10.0))) == [3]
    assert ids(table.lookup([e.Logical("or", shop, dearer, type=BOOL)]).find(("b", 25.0))) == [2, 3]
    assert ids(table.lookup([e.Comparison("<", dearer.right, dearer.left, type=BOOL)]).find((None, 15.0))) == [2, 3]
    assert ids(table.lookup([e.IsNull(db.column(1), type=BOOL)]).find(())) == [4]
    assert ids(table.lookup([db.compare(2, "!=")]).find((20.0,))) == [1, 3]
    assert table.lookup([shop]).find((None,)) == []


def test_what_sql_might_judge_otherwise_is_left_to_the_engine(db):
    table = stock(db)
    unknown = e.Call("f", (db.column(1),), bool, type=BOOL)
    assert ids(table.lookup([e.Logical("or", db.compare(0), unknown, type=BOOL)]).find((1,))) == [1, 2, 3, 4]
    assert ids(table.lookup([e.Logical("and", db.compare(0), unknown, type=BOOL)]).find((1,))) == [1]


def test_text_is_only_ever_a_bound_value(db, statements):
    table, text = stock(db, written=True), "o'clock; -- 100% :x"
    table.insert((9, text, 1.0, 0))
    constant = e.Comparison("==", db.column(1), e.Constant(text, type=e.Type.STRING), type=BOOL)
    assert ids(table.lookup([constant, db.compare(1)]).find((text,))) == [9]
    assert "clock" not in statements[0]


def test_a_batch_takes_one_statement_and_is_forgotten_when_it_ends(db, statements):
    lookup = stock(db).lookup([db.compare(1), db.compare(2, ">=", 1)])
    batch = [("a", 0.0), ("a", 20.0), (None, None), *((f"shop {n}", 0.0) for n in range(300))]
    lookup.prefetch(batch)
    assert [ids(lookup.find(parameters)) for parameters in batch] == [[1, 3], [3]] + [[]] * 301
    assert len(statements) == 1
    db.run("delete from $t where id = 1")
    db.tables.flush()
    assert ids(lookup.find(("a", 0.0))) == [3]


def test_a_bad_row_fails_only_the_requests_that_find_it(db):
    db.run("create table $t (id int primary key, n bigint)", "insert into $t values (1, 5), (2, 5000000000)")
    lookup = db.table("id int, n int").lookup([db.compare(0)])
    lookup.prefetch([(1,), (2,)])
    assert lookup.find((1,)) == [(1, 5, 0)]
    with pytest.raises(RowError, match=r"column `n`.*5000000000.*no int"):
        lookup.find((2,))


def test_a_look_up_past_the_row_limit_is_refused(db):
    lookup = stock(db, max_rows="1").lookup([db.compare(1)])
    lookup.prefetch([("a",), ("b",)])
    assert ids(lookup.find(("b",))) == [2]
    with pytest.raises(RowError, match=r"max\.rows"):
        lookup.find(("a",))


def test_the_cache_answers_until_it_expires_or_the_table_is_written(db):
    table = stock(db, cache_ttl="30 sec")
    lookup = table.lookup([db.compare(1)])
    assert ids(lookup.find(("a",))) == [1, 3]
    db.run("delete from $t where id = 1")
    db.tables.flush()
    assert ids(lookup.find(("a",))) == [1, 3]
    db.now_seconds = 31
    lookup.prefetch([("a",)])
    assert ids(lookup.find(("a",))) == [3]
    table.insert((5, "a", 1.0, 0))
    assert ids(lookup.find(("a",))) == [3, 5]


def test_a_written_table_is_created_and_a_replayed_write_changes_nothing(db):
    table = db.table("k string, n long, f float, ok bool, o object", key=(0,), written=True)
    for _ in range(2):
        table.insert(("a", 1, 0.5, True, None, 7))
        table.insert(("b", 2**62, 0.10000000149011612, False, {"x": [1]}, 7))
        table.replace(("a", 1, 0.5, True, None, 0), ("a", 2, None, True, None, 7))
        table.insert(("c", 3, 0.5, True, None, 7))
        table.delete(("c", 3, 0.5, True, None, 0))
    rows = [("a", 2, None, True, None, 0), ("b", 2**62, 0.10000000149011612, False, {"x": [1]}, 0)]
    assert table.lookup([]).find(()) == rows
    assert table.lookup([db.compare(2)]).find((0.10000000149011612,)) == rows[1:]
    assert db.run("select k, f from $t where o is not null") == [("b", 0.1)]


def test_equal_rows_of_a_table_without_a_key_are_written_one_at_a_time(db):
    table = db.table("n int, note string", written=True)
    for n in (1, 1, 2):
        table.insert((n, None, 0))
    for row in table.lookup([]).find(()):
        table.replace(row, (row[0] + 1, None, 0))
    table.delete((2, None, 0))
    assert db.run("select n from $t order by n") == [(2,), (3,)]


@pytest.mark.parametrize("row", [(1, -1, "x", 0), (1, None, "x", 0), (1, 1, "\ud800", 0)], ids=ascii)
def test_a_row_that_the_database_refuses_fails_alone(db, row):
    db.run("create table $t (id int primary key, n int not null check (n > 0), s text)")
    table = db.table("id int, n int, s string")
    with pytest.raises(RowError):
        table.insert(row)
    table.insert((2, 2, "x", 0))
    assert db.run("select id from $t") == [(2,)]


def test_a_missing_table_or_column_is_named(db):
    db.table("id int")
    with pytest.raises(Interruption, match="has no table"):
        db.tables.check()
    stock(db)
    db.table("id int, prize double")
    with pytest.raises(Interruption, match="no column `prize`") as raised:
        db.tables.check()
    assert raised.value.hint == "did you mean `price`?"


def test_postgres_types_are_read_written_and_searched(pg):
    pg.run(
        "create type $t_mood as enum ('calm', 'busy')",
        "create table $t (id uuid primary key, at timestamptz, local timestamp, day date, cost numeric(9, 2), "
        "ratio real, mood $t_mood, code char(4), doc jsonb, tags text[])",
    )
    table = pg.table(
        "id string, at long, local long, day string, cost double, ratio double, mood string, code string, "
        "doc object, tags object"
    )
    row = (str(uuid4()), 1_700_000_000_123, -5, "2024-02-29", 19.99, 0.1, "calm", "ab", {"a": 1}, ["x"], 0)
    table.insert(row)
    pg.run("update $t set at = at + interval '900 microseconds'")
    others = ("no uuid", 1_700_000_000_126, 2**62, None, 19.98, 0.2, "no such mood", "abc")
    for index, other in enumerate(others):
        lookup = table.lookup([pg.compare(index)])
        assert lookup.find((row[index],)) == [row]
        assert other is None or lookup.find((other,)) == []


def test_text_that_postgres_cannot_hold_fails_only_its_request(pg):
    lookup = stock(pg).lookup([pg.compare(1)])
    lookup.prefetch([("b",), ("\0",)])
    assert ids(lookup.find(("b",))) == [2]
    with pytest.raises(RowError):
        lookup.find(("\0",))


@pytest.mark.services
def test_an_outage_names_the_address_hides_the_password_and_heals():
    with Postgres() as server:
        db = Database(server.url)
        url = f"jdbc:postgresql://127.0.0.1:{server.port}/postgres"
        lookup = stock(db, url=url, username="headrace", password="hunter2").lookup([db.compare(0)])
        assert ids(lookup.find((1,))) == [1]
        server.stop()
        for _ in range(2):
            with pytest.raises(Outage, match=f"127.0.0.1:{server.port}") as raised:
                lookup.find((1,))
            assert "hunter2" not in raised.value.render()
        server.start()
        assert ids(lookup.find((1,))) == [1]
        db.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "has no `url`"),
        ({"url": "sqlite://", "tabel": "x"}, "did you mean `table`"),
        ({"url": "user:hunter2@host"}, "is not valid"),
        ({"url": "sqlite://", "cache.size": "many"}, "number of rows"),
        ({"url": "sqlite://", "cache.ttl": "soon"}, "a time such as"),
        ({"url": "sqlite://", "cache.policy": "XYZ"}, "FIFO, LRU or LFU"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(options, message):
    with pytest.raises(ProgramError) as raised:
        check_external_tables(SimpleNamespace(tables={"T": Table("T", (), external=options)}))
    assert message in raised.value.render()
    assert "hunter2" not in raised.value.render()
