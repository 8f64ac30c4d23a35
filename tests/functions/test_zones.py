"""`AT TIME ZONE` gives DuckDB's answers, and all that goes by a zone's days agrees on them."""

from collections import Counter
from datetime import UTC, datetime

import duckdb
import pytest

from headrace.errors import ProgramError
from headrace.functions.instants import from_datetime
from headrace.load import load_text
from headrace.operators.rollups.periods import period_end, period_start
from headrace.operators.views.calendar import calendar_windows
from headrace.operators.windows.periods import DAY_MS, boundaries
from headrace.plan.views.circuit import Grid
from headrace.testing import TopologyTest

COLUMNS = "id int, t timestamptz, plain timestamp, d date, s text"
# In summer, in Paris's skipped hour, and in and around its repeated one.
TIMES = ["2024-07-01 23:30:00", "2024-03-31 02:30:00", *(f"2024-10-27 0{hour}:30:00" for hour in range(3))]
ROWS = [[number, time, time, time[:10], time] for number, time in enumerate(TIMES)]
PARIS, TOKYO = "AT TIME ZONE 'Europe/Paris'", "AT TIME ZONE 'Asia/Tokyo'"


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(f"SET TimeZone = 'UTC'; CREATE TABLE S ({COLUMNS})")
        connection.executemany("INSERT INTO S VALUES (?, ?, ?, ?, ?)", ROWS)
        yield connection


def theirs(database, query):
    return Counter(database.execute(f"SELECT COLUMNS(*)::timestamp FROM ({query})").fetchall())


def ours(query, *, as_view):
    test = TopologyTest.from_text(
        f"CREATE STREAM S ({COLUMNS}); {'CREATE VIEW V AS' if as_view else 'INSERT INTO V'} {query};"
    )
    for row in ROWS:
        test.send("S", row)
    rows = test.view("V") if as_view else test.rows("V")
    return Counter(tuple(time and time.replace(tzinfo=None) for time in row.values()) for row in rows)


@pytest.mark.parametrize("as_view", [False, True])
@pytest.mark.parametrize(
    "time",
    [
        "t",
        "t::timestamp",
        "plain::timestamp",
        "CAST(t AS timestamp without time zone)",
        "s::timestamp",
        "s::timestamptz",
        "TRY_CAST(s AS timestamp)",
        "(d::text || ' 09:00:00')::timestamp",
        "d",
        "d::timestamp",
        "d::timestamptz",
        "CAST(d AS timestamp with time zone)",
        "DATE '2024-03-01'",
        "DATE '2024-03-01'::timestamp",
        "(DATE '2024-03-01' + INTERVAL 9 HOUR)",
        "(TIMESTAMP '2024-03-01 10:00:00' + INTERVAL 9 HOUR)",
        "TIMESTAMP '2024-03-01 10:00:00+02'",
        "TIMESTAMP WITHOUT TIME ZONE '2024-03-01 10:00:00'",
        "TIMESTAMPTZ '2024-03-01 10:00:00'",
        "CAST('2024-03-01 10:00:00' AS timestamp)",
        "t AT TIME ZONE 'UTC'",
        "plain AT TIME ZONE 'UTC'",
        "plain AT TIME ZONE 'Etc/UTC'",
        "to_timestamp(id) AT TIME ZONE 'UTC'",
        "epoch_ms(id) AT TIME ZONE 'UTC'",
        "date_trunc('day', t AT TIME ZONE 'UTC')",
        f"(t {TOKYO})::timestamptz",
        f"coalesce(t {TOKYO}, '2020-01-01')",
        f"coalesce(t {TOKYO}, t)",
        f"list_value(t {TOKYO})[1]",
    ],
)
def test_a_time_is_an_instant_or_a_wall_clock_time_as_in_duckdb(database, time, as_view):
    query = f"SELECT {time} {PARIS} AS v FROM S"
    assert ours(query, as_view=as_view) == theirs(database, query)


@pytest.mark.parametrize("as_view", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        f"SELECT max(t {TOKYO}) {PARIS} AS a, min(t::timestamp) {PARIS} AS b, min(t) {PARIS} AS c FROM S GROUP BY id",
        f"SELECT t {PARIS} AS v FROM S WHERE v {PARIS} = t",
        f"SELECT max(t {PARIS}) AS v FROM S GROUP BY t HAVING v {PARIS} = t",
        f"SELECT t::timestamp {PARIS} AS a, t {PARIS} AS b FROM S GROUP BY t",
    ],
)
def test_it_stays_so_through_aliases_and_aggregates(database, query, as_view):
    assert ours(query, as_view=as_view) == theirs(database, query)


@pytest.mark.parametrize(
    "rows",
    [
        "SELECT t::timestamp AS x, t AS y FROM S",
        "SELECT t::timestamp AS x, t AS y FROM S GROUP BY t",
        "SELECT t AT TIME ZONE 'UTC' AS x, s::timestamp AS y FROM S",
        "SELECT TIMESTAMP '2024-01-01' AS x, TIMESTAMPTZ '2024-01-01' AS y",
        "SELECT lag(t::timestamp) OVER (ORDER BY id) AS x, lag(t) OVER (ORDER BY id) AS y FROM S",
        "SELECT x, x AS y FROM generate_series(DATE '2024-01-01', DATE '2024-01-03', INTERVAL 1 DAY) AS g(x)",
        f"SELECT x, x AS y FROM (SELECT array_agg(t {TOKYO}) AS a FROM S), unnest(a) AS u(x)",
        f"SELECT a.x AS x, b.y AS y FROM (SELECT {{'x': t {TOKYO}}} AS a, {{'y': t, 'on': d}} AS b FROM S)",
    ],
)
def test_it_stays_so_through_a_subquery(database, rows):
    query = f"SELECT x {PARIS} AS x, y {PARIS} AS y FROM ({rows})"
    assert ours(query, as_view=True) == theirs(database, query)


def test_it_stays_so_through_unnest(database):
    got = ours(f"SELECT value {PARIS} AS v FROM S#unnest([t {TOKYO}])", as_view=False)
    assert got == theirs(database, f"SELECT t {TOKYO} {PARIS} FROM S")


def test_a_member_of_a_struct_with_both_kinds_needs_a_cast(database):
    query = f"SELECT a.x{{}} {PARIS} FROM (SELECT {{{{'x': t {TOKYO}, 'y': t}}}} AS a FROM S)"
    with pytest.raises(ProgramError, match="both instants and wall-clock times"):
        ours(query.format(""), as_view=True)
    assert ours(query.format("::timestamp"), as_view=True) == theirs(database, query.format(""))


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("America/St_Johns", datetime(2010, 11, 7, 2, 31)),
        ("America/St_Johns", datetime(2009, 11, 1, 2, 31)),
        ("America/Havana", datetime(2024, 11, 3, 5)),
        ("America/Havana", datetime(2024, 3, 10, 5)),
        ("America/Sao_Paulo", datetime(2018, 2, 18, 2)),
        ("America/Sao_Paulo", datetime(2018, 11, 4, 3)),
        ("America/Toronto", datetime(1919, 3, 31, 4, 30)),
        ("Pacific/Apia", datetime(2011, 12, 30, 10)),
    ],
)
def test_windows_and_aggregations_agree_on_days_where_clocks_change_at_midnight(zone, change):
    change_ms = from_datetime(change.replace(tzinfo=UTC)) // 1000
    for time_ms in range(change_ms - 7_200_000, change_ms + 7_200_000, 30_000):
        for unit in ("month", "day"):
            start_ms = period_start(time_ms, unit, zone)
            end_ms = period_end(start_ms, unit, zone)
            assert start_ms <= time_ms < end_ms
            assert calendar_windows(Grid(1, 1, unit, zone))(time_ms * 1000) == [(start_ms * 1000, end_ms * 1000)]
        assert boundaries(DAY_MS, zone)(time_ms) == end_ms


def test_a_bound_of_within_that_is_cast_from_text_is_warned_of_beside_a_zone():
    (warning,) = load_text("""
        CREATE STREAM S (since text);
        CREATE AGGREGATION A WITH (time.zone='Asia/Tokyo') SELECT count() AS n FROM S AGGREGATE EVERY day;
        INSERT INTO Out SELECT n FROM S JOIN A WITHIN since::timestamp, now() PER 'days';
    """).warnings
    assert "read in UTC" in warning
    assert "AT TIME ZONE 'Asia/Tokyo'" in warning
