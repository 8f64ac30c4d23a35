"""`EMIT FINAL` and `retention`: a view equals DuckDB on the events that it did not refuse, and frees its state."""

import os
from datetime import timedelta
from random import Random

import pytest

from headrace.errors import ProgramError, RowError
from headrace.load import load_text
from headrace.plan.physical.timing import timed_streams
from headrace.testing import TopologyTest
from tests.views.changes import EPOCH, History, random_row
from tests.views.queries import STREAMS, hop, session
from tests.views.rig import Rig, as_bag, ours, theirs

SOURCES = "".join(f"CREATE SOURCE {name} WITH (time='t') ({columns});" for name, columns in STREAMS.items())
TOTALS = "count(*), sum(v), max(v), count(DISTINCT v), median(v)"
WITHIN = "T.t BETWEEN S.t - INTERVAL 1 SECOND AND S.t + INTERVAL 3 SECOND"
COUNTS = f"(SELECT window_start, k, count(*) AS n FROM {hop('S', 2, 4)} GROUP BY window_start, k)"
BOTH = "(SELECT t FROM S UNION ALL SELECT t FROM T)"
QUERIES = {
    "tumble": f"SELECT window_start, k, {TOTALS} FROM {hop('S', 4, 4)} GROUP BY window_start, k",
    "hop": f"SELECT window_end, {TOTALS} FROM {hop('S', 2, 5)} WHERE k > 0 GROUP BY window_end HAVING count(*) > 1",
    "slices": f"SELECT k, window_start, count(v), avg(v + 1), min(s) FROM {hop('S', 2, 6)} GROUP BY k, window_start",
    "share of slices": "SELECT k, sum(v) * 1.0 / sum(sum(v)) OVER (PARTITION BY window_start) "
    f"FROM {hop('S', 2, 6)} GROUP BY k, window_start",
    "no window shown": f"SELECT count(*) FROM {hop('S', 2, 2)} GROUP BY window_start, window_end, k",
    "session": f"SELECT k, window_start, window_end, count(*), max(v) FROM {session('S', 3, ['k'])} GROUP BY ALL",
    "session with distinct": f"SELECT k, window_end, {TOTALS} FROM {session('S', 2, ['k'])} GROUP BY k, window_end",
    "session rows": f"SELECT v, window_start, window_end FROM {session('S', 2, [])}",
    "session by another key": f"SELECT s, window_end, count(*) FROM {session('S', 2, ['k'])} GROUP BY s, window_end",
    "top of a window": f"SELECT * FROM {COUNTS} QUALIFY rank() OVER (PARTITION BY window_start ORDER BY n DESC) <= 2",
    "first of a window": f"SELECT v, window_end FROM {hop('S', 4, 4)} "
    "QUALIFY row_number() OVER (PARTITION BY window_end ORDER BY v) = 1",
    "running in a window": f"SELECT t, sum(v) OVER (PARTITION BY window_start ORDER BY t) FROM {hop('S', 4, 4)}",
    "most of a window": f"WITH c AS {COUNTS} SELECT c.* FROM c JOIN (SELECT window_start AS w, max(n) AS most FROM c "
    "GROUP BY w) m ON c.window_start = m.w AND c.n >= m.most",
    "window join": f"SELECT a.v, b.v, a.window_end FROM {hop('S', 4, 4)} a LEFT JOIN {hop('T', 4, 4)} b "
    "ON a.k = b.k AND a.window_start = b.window_start",
    "highest rows": f"SELECT S.* FROM S JOIN (SELECT window_end AS e, max(v) AS most FROM {hop('S', 4, 4)} "
    "GROUP BY e) m ON S.v = m.most AND S.t >= m.e - INTERVAL 4 SECOND AND S.t < m.e",
    "inner join": f"SELECT S.v, T.x FROM S, T WHERE S.k = T.k AND {WITHIN}",
    "left join": f"SELECT S.v, T.x FROM S LEFT JOIN T ON S.k = T.k AND {WITHIN}",
    "right join": f"SELECT S.v, T.x FROM S RIGHT JOIN T ON S.k = T.k AND {WITHIN}",
    "full join": f"SELECT S.v, T.x FROM S FULL JOIN T ON S.k = T.k AND {WITHIN}",
    "full window join": f"SELECT a.v, b.x FROM {hop('S', 4, 4)} a FULL JOIN {hop('T', 4, 4)} b USING (k, window_end)",
    "difference": "SELECT S.v FROM S LEFT JOIN T ON S.k = T.k AND T.t >= S.t AND T.t - S.t < INTERVAL 2 SECOND",
    "not exists": f"SELECT * FROM S WHERE NOT EXISTS (SELECT 1 FROM T WHERE S.k = T.k AND {WITHIN})",
    "matches": f"SELECT S.t, S.k, count(T.k) FROM S LEFT JOIN T ON S.k = T.k AND {WITHIN} GROUP BY S.t, S.k",
    "union": f"SELECT window_start, count(*) FROM «TUMBLE({BOTH}, t, INTERVAL 4 SECOND)"
    f"¦(SELECT time_bucket(INTERVAL 4 SECOND, t) AS window_start FROM {BOTH})» GROUP BY 1",
}  # fmt: skip
# One row of the right side stays for each key.
ASOF = "SELECT S.v, S.t, T.t FROM S ASOF LEFT JOIN T ON S.k = T.k AND S.t {} T.t"


def disordered(rig, history, random):
    """Sends a batch at a time, and notes the events that were not refused."""
    names, second = sorted(rig.topology.views["V"].inputs), 0
    for _ in range(12):
        events = []
        for _ in range(random.choice([1, 3, 9])):
            second += random.choice([0, 0, 1, 1, 2])
            row = random_row(random, name := random.choice(names))
            row[-1] = EPOCH + timedelta(seconds=max(0, second - random.choice([0, 0, 0, 1, 2, 5, 9])))
            events.append((name, row, rig.row(name, row, (row[-1] - EPOCH) // timedelta(milliseconds=1))))
        rig.send([event for _, _, event in events])
        refused = [(failure.stream, failure.row) for failure in rig.failures if failure.is_late]
        assert len(refused) == len(rig.failures)
        rig.failures.clear()
        # Of equal events, it is the later that are late.
        for name, row, event in reversed(events):
            refused.remove(event) if event in refused else history.rows[name].setdefault(len(history.rows[name]), row)
        if random.random() < 0.1:
            rig.restart()
        yield


@pytest.fixture(params=["small_pages", "small_parts"])
def small_limits(request):
    request.getfixturevalue(request.param)


@pytest.mark.parametrize("name", [*QUERIES, "asof"])
def test_final_rows_are_those_of_the_whole_input(name, database, small_limits):
    query = QUERIES.get(name) or ASOF.format(">=")
    for seed in range(int(os.environ.get("VIEW_HISTORIES", 1))):
        rig, history = Rig(f"{SOURCES} CREATE VIEW V AS {ours(query)} EMIT FINAL"), History(STREAMS)
        assert rig.topology.views["V"].adds_only
        for _ in disordered(rig, history, Random(seed)):
            pass
        assert rig.contents["V"], "rows are given as time passes"
        rig.advance(200_000)
        history.load(database)
        assert rig.contents["V"] == as_bag(database.execute(theirs(query)).fetchall())
        assert rig.store.entry_count() == 0 or (name == "asof" and rig.store.entry_count() <= 3)


@pytest.mark.parametrize("name", [*QUERIES, "asof"])
def test_late_events_correct_rows_within_the_retention(name, database, small_limits):
    query = QUERIES.get(name) or ASOF.format(">")
    rig, history = Rig(f"{SOURCES} CREATE VIEW V WITH (retention='4 sec') AS {ours(query)}"), History(STREAMS)
    at_first = rig.store.entry_count()
    for step, _ in enumerate(disordered(rig, history, Random(name))):
        if step % 4 == 3:
            history.load(database)
            assert rig.contents["V"] == as_bag(database.execute(theirs(query)).fetchall())
    rows = rig.contents["V"].copy()
    rig.advance(200_000)
    assert rig.contents["V"] == rows
    left = rig.store.entry_count() - at_first
    assert left == 0 or (name == "asof" and left <= 3)


def clicks(view, time="time='at'"):
    return TopologyTest.from_text(
        f"CREATE SOURCE C WITH (type='kafka'{time and ','} {time}) (u int, at timestamp); {view}"
    )


MINUTES = "SELECT count(*) AS n FROM TUMBLE(C, at, INTERVAL '1' MINUTE) GROUP BY window_start"


@pytest.mark.parametrize("time", ["time='at'", ""])
def test_a_window_takes_late_events_until_it_closes_and_is_given_then(time):
    test = clicks(f"CREATE VIEW V AS {MINUTES} EMIT FINAL;", time)
    test.send("C", [1, "2026-03-01T09:00:50Z"])
    test.send("C", [2, "2026-03-01T09:00:10Z"])
    test.advance_to("2026-03-01T09:00:59.999Z")
    assert test.rows("V") == []

    test.advance(ms=1)
    assert [(result.time_ms, result.data) for result in test.results("V")] == [(test.now_ms, {"n": 2})]
    with pytest.raises(RowError, match="late"):
        test.send("C", [3, "2026-03-01T09:00:59Z"])


def test_a_final_view_reads_a_table_as_it_stands_when_the_window_closes():
    test = clicks("""
        CREATE TABLE U WITH (type='kafka', primary.key='u') (u int, town text);
        CREATE VIEW V AS SELECT town, count(*) AS n FROM TUMBLE(C, at, INTERVAL '1' MINUTE) JOIN U USING (u)
        GROUP BY town, window_end EMIT FINAL;""")
    test.send("C", [1, "2026-03-01T09:00:10Z"])
    test.send("U", [1, "Oslo"], time="2026-03-01T09:00:20Z")
    test.send("U", [1, "Rome"], time="2026-03-01T09:00:30Z")
    test.send("U", [1, "Bern"], time="2026-03-01T09:01:00Z")
    test.advance(hours=1)
    assert test.rows("V") == [{"town": "Rome", "n": 1}]


@pytest.mark.parametrize(("options", "ending"), [("", "EMIT FINAL"), ("WITH (retention='1 hour')", "")])
def test_a_final_view_does_not_take_a_windowed_view_for_a_table(options, ending):
    counts = "SELECT k, count(*) AS n FROM TUMBLE(S, t, INTERVAL 4 SECOND) GROUP BY k, window_start"
    with pytest.raises(ProgramError, match="needs a time after which a row can't change"):
        load_text(f"""{SOURCES} CREATE VIEW U {options} AS {counts} {ending};
            CREATE VIEW V AS SELECT T.k, U.n FROM T JOIN U USING (k) EMIT FINAL;""")


def test_final_views_build_on_other_views_and_feed_event_queries():
    test = clicks("""
        CREATE VIEW Real AS SELECT * FROM C WHERE u > 0;
        CREATE VIEW Minutes AS SELECT window_start AS minute, count(*) AS n
            FROM TUMBLE(Real, at, INTERVAL '1' MINUTE) GROUP BY 1 EMIT FINAL;
        CREATE VIEW Hours AS SELECT max(n) AS most FROM TUMBLE(Minutes, minute, INTERVAL '1' HOUR)
            GROUP BY window_start EMIT FINAL;
        INSERT INTO Rises SELECT b.n FROM every a=Minutes -> b=Minutes[n > a.n];""")
    for user, time in (1, "00:10"), (0, "00:20"), (1, "59:10"), (1, "59:20"):
        test.send("C", [user, f"2026-03-01T09:{time}Z"])
    test.advance_to("2026-03-01T10:01:00Z")
    assert (test.rows("Hours"), test.rows("Rises")) == ([{"most": 2}], [{"n": 2}])


def test_days_follow_their_zone_when_the_clocks_change():
    test = clicks("""
        CREATE VIEW V AS SELECT count(*) AS n, extract(epoch FROM window_end - window_start) / 3600 AS hours
        FROM TUMBLE(C, at, INTERVAL '1' DAY, 'Europe/Paris') GROUP BY window_start, window_end EMIT FINAL;""")
    for time in "28T22:59:59", "28T23:00:00", "29T21:59:59", "29T22:00:00":
        test.send("C", [1, f"2026-03-{time}Z"])
    assert test.rows("V") == [{"n": 1, "hours": 24}, {"n": 2, "hours": 23}]


@pytest.mark.parametrize(
    ("column", "times"),
    [
        ("time.unit='seconds') (at long", [1_772_355_610, 1_772_355_650, 1_772_355_670]),
        ("type='kafka') (at text", ["2026-03-01T09:00:10Z", "2026-03-01T10:00:50+01:00", "2026-03-01T09:01:10Z"]),
    ],
)
def test_a_window_goes_by_the_time_as_its_source_reads_it(column, times):
    test = TopologyTest.from_text(f"CREATE SOURCE C WITH (time='at', {column}); CREATE VIEW V AS {MINUTES} EMIT FINAL")
    for time in times:
        test.send("C", [time])
    assert test.rows("V") == [{"n": 2}]


def test_a_join_can_be_bounded_by_milliseconds():
    test = TopologyTest.from_text("""CREATE SOURCE C WITH (time='at') (u int, at long);
        CREATE VIEW V AS SELECT a.u, b.u AS next FROM C a
        LEFT JOIN C b ON b.at > a.at AND b.at <= a.at + 500 EMIT FINAL""")
    for user, time in enumerate([0, 500, 1001]):
        test.send("C", [user, 1_772_355_600_000 + time])
    assert test.rows("V") == [{"u": 0, "next": 1}, {"u": 1, "next": None}]


def test_a_stream_that_reaches_a_timed_window_through_a_view_needs_its_times():
    view = "CREATE STREAM S (k int); CREATE STREAM Other (k int); CREATE VIEW V AS SELECT k FROM S;"
    window = "INSERT INTO Out SELECT count() AS n FROM V WINDOW timeBatch(1 min);"
    assert timed_streams(load_text(view + window)) == {"S", "V"}
