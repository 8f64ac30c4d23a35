"""`AT TIME ZONE` takes a wall-clock time back to its instant, by whatever way that time came."""

from datetime import UTC, date, datetime, time, timedelta

import pytest

from headrace.functions.zones import find_zone
from headrace.testing import TopologyTest
from tests.views.rig import Rig, as_bag

PARIS = "AT TIME ZONE 'Europe/Paris'"
DAY = f"date_trunc('day', ts {PARIS})"
DAYS = f"SELECT id, {DAY} AS d FROM X"
PROGRAM = f"CREATE TABLE X WITH (type='kafka', primary.key='id') (id int, ts timestamp); CREATE VIEW Days AS {DAYS};"


def rows_of(query):
    rig = Rig(f"{PROGRAM} CREATE VIEW V AS {query};")
    rig.send([rig.row("X", [1, datetime(2024, 7, 1, 12, tzinfo=UTC)])])
    return rig.contents["V"]


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT d {PARIS} FROM ({DAYS}) q",
        "SELECT timezone('Europe/Paris', d) FROM Days GROUP BY d",
        f"WITH q AS ({DAYS}) SELECT coalesce(d + INTERVAL 0 DAY, d) {PARIS} FROM q GROUP BY 1",
        f"SELECT max({DAY}) {PARIS} FROM X",
        f"SELECT {DAY} {PARIS} FROM X GROUP BY ROLLUP ({DAY}) HAVING grouping({DAY}) = 0",
        f"SELECT first_value(d) OVER (ORDER BY id) {PARIS} FROM Days",
        f"SELECT (SELECT min(d) FROM Days) {PARIS}",
        f"SELECT (SELECT d {PARIS}) FROM Days",
        f"SELECT d {PARIS} FROM (SELECT d FROM Days UNION SELECT {DAY} FROM X UNION SELECT NULL) WHERE d IS NOT NULL",
        f"SELECT window_start {PARIS} FROM TUMBLE((SELECT ts {PARIS} AS t FROM X), t, INTERVAL 1 DAY)",
        f"SELECT d {PARIS} FROM (SELECT TIMESTAMP '2024-07-01 00:00:00' AS d)",
    ],
)
def test_a_wall_clock_time_goes_back_to_its_instant(query):
    assert rows_of(query) == as_bag([(datetime(2024, 6, 30, 22),)])


def test_an_instant_stays_one():
    query = f"SELECT max(ts) {PARIS}, max(back) {PARIS} FROM (SELECT ts, ts {PARIS} {PARIS} AS back FROM X)"
    assert rows_of(query) == as_bag([(datetime(2024, 7, 1, 14),) * 2])


ZONES = [
    "Asia/Tokyo",
    "America/New_York",
    "Europe/London",
    "America/Sao_Paulo",
    "Pacific/Kiritimati",
    "Atlantic/Azores",
]
# Days on which clocks change, one with no midnight in São Paulo, and one when Kiritimati was behind UTC.
DATES = [date(2024, 3, 10), date(2024, 3, 31), date(2024, 11, 1), date(2017, 10, 15), date(1990, 1, 1)]


def midnight(day, zone):
    return datetime.combine(day, time(), find_zone(zone)).astimezone(UTC)


@pytest.mark.parametrize("zone", ZONES)
def test_a_date_is_a_local_day(zone):
    rig = Rig(f"""
        CREATE STREAM S (d date);
        CREATE VIEW Days AS SELECT d, window_start, window_end FROM TUMBLE(S, d, INTERVAL 1 DAY, '{zone}');
        CREATE VIEW Months AS SELECT window_start FROM TUMBLE(S, d, INTERVAL 1 MONTH, '{zone}');
        CREATE VIEW Truncated AS SELECT date_trunc('month', d, '{zone}') FROM S;
        CREATE VIEW Hops AS SELECT d, window_start FROM HOP(S, d, INTERVAL 1 DAY, INTERVAL 2 DAY, '{zone}');
        CREATE VIEW Back AS SELECT (window_start AT TIME ZONE '{zone}')::date FROM Days;
    """)
    rig.send([rig.row("S", [day]) for day in DATES])
    assert rig.contents["Days"] == as_bag((d, midnight(d, zone), midnight(d + timedelta(1), zone)) for d in DATES)
    months = as_bag((midnight(d.replace(day=1), zone),) for d in DATES)
    assert rig.contents["Months"] == rig.contents["Truncated"] == months
    assert rig.contents["Hops"] == as_bag((d, midnight(d - timedelta(n), zone)) for d in DATES for n in (0, 1))
    assert rig.contents["Back"] == as_bag(zip(DATES))


@pytest.mark.parametrize("zone", ZONES[:2])
@pytest.mark.parametrize("keys", ["window_start", "window_end", "window_start, window_end"])
def test_a_local_day_is_final_once_the_next_date_has_come(zone, keys):
    test = TopologyTest.from_text(f"""
        CREATE SOURCE S WITH (time='d', lateness='0') (d date);
        CREATE VIEW V AS SELECT count(*) AS n FROM TUMBLE(S, d, INTERVAL 1 DAY, '{zone}') GROUP BY {keys} EMIT FINAL;
    """)
    for day in 1, 1, 2, 2, 2:
        test.send("S", [date(2024, 7, day)])
    assert test.view("V") == [{"n": 2}]
    test.send("S", [date(2024, 7, 3)])
    assert test.view("V") == [{"n": 2}, {"n": 3}]


@pytest.mark.parametrize("zone", ZONES[:2])
def test_local_days_are_joined_and_then_freed(zone):
    days = f"TUMBLE(S, d, INTERVAL 1 DAY, '{zone}')"
    rig = Rig(f"""
        CREATE SOURCE S WITH (time='d') (d date, n int);
        CREATE VIEW V AS SELECT a.n, b.n FROM {days} a LEFT JOIN {days} b ON a.window_start = b.window_start
        AND a.n < b.n EMIT FINAL;
    """)
    for day, n in (1, 1), (1, 2), (2, 3):
        rig.send([rig.row("S", [date(1970, 1, 1 + day), n], day * 86_400_000)])
    rig.advance(9 * 86_400_000)
    assert rig.contents["V"] == as_bag([(1, 2), (2, None), (3, None)])
    assert rig.store.entry_count() == 0
