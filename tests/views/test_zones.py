"""`AT TIME ZONE` takes a wall-clock time back to its instant, by whatever way that time came."""

from datetime import UTC, datetime

import pytest

from headrace.errors import ProgramError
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


def test_a_date_is_never_put_in_the_window_of_the_day_before():
    query = "SELECT window_start FROM TUMBLE((SELECT ts::date AS d FROM X), d, INTERVAL 1 DAY, '{}')"
    assert rows_of(query.format("Asia/Tokyo")) == as_bag([(datetime(2024, 6, 30, 15),)])
    with pytest.raises(ProgramError, match="on the day before"):
        rows_of(query.format("America/New_York"))
