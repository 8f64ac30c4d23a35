"""A file is finite: its events run in order of time, and its end closes what is open."""

import json
import random

import pytest

from headrace.runtime.local import sorting
from tests.cli.commands import headrace
from tests.cli.test_run import COPY, at, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("run")
NOW = 1_772_355_600_000
IN = "CREATE STREAM In (n long);"


@pytest.fixture
def values(request):
    def values(*arguments):
        outcome = request.getfixturevalue("run")(*arguments)
        assert (outcome.status, outcome.err) == (0, "")
        return [row[1] for row in outcome.rows]

    return values


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_file_larger_than_a_run_is_sorted_and_keeps_its_ties(values, monkeypatch, shuffled):
    monkeypatch.setattr(sorting, "RUN_EVENTS", 300)
    times = [number // 7 for number in range(1100)]
    if shuffled:
        random.Random(1).shuffle(times)
    assert values(COPY, [at(time, n) for n, time in enumerate(times)]) == sorted(range(1100), key=times.__getitem__)


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("INTO Out SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 min)", [3]),
        ("INTO Out FROM In WINDOW tumbling_time(1 min)", [1, 2]),
        ("ALL EVENTS INTO Out FROM In WINDOW tumbling_time(1 min)", [1, 2]),
        ("INTO Out FROM In WINDOW unique:timeBatch(n, 1 min)", [1, 2]),
        ("INTO Out FROM In WINDOW cron('0 0 * * * ?')", [1, 2]),
        ("INTO Out SELECT sum(n) AS s FROM In WINDOW externalTimeBatch(n, 1 min)", [3]),
        ("EXPIRED EVENTS INTO Out FROM In WINDOW session(1 min)", [1, 2]),
        ("EXPIRED EVENTS INTO Out FROM In WINDOW sliding_time(1 min)", []),
        ("INTO Out FROM In WINDOW tumbling_length(3)", []),
        ("INTO Out FROM In WINDOW delay(1 hour)", [1, 2]),
        ("INTO Out FROM In OUTPUT EVERY 1 min", [1, 2]),
        ("INTO Out SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 min) OUTPUT LAST EVERY 1 day", [3]),
        (
            "INTO Mid SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 min);"
            "INSERT INTO Out SELECT sum(s) AS t FROM Mid WINDOW tumbling_time(1 day)",
            [3],
        ),
    ],
)
def test_the_end_closes_time_batches_and_sessions(values, query, wanted):
    assert values(f"{IN} INSERT {query};", [at(NOW + 2, 2), at(NOW + 1, 1)]) == wanted


def test_the_end_empties_a_buffer_that_reorders(values):
    events = [at(NOW + number, n) for number, n in enumerate([10, 5, 21, 20])]
    assert values(f"{IN} INSERT INTO Out FROM In#reorder:kslack(n);", events) == [10, 5, 20, 21]


@pytest.mark.parametrize("window", ["externalTime", "externalTimeBatch"])
@pytest.mark.parametrize(("time", "unit"), [(NOW // 1000, "seconds"), (NOW * 1000, "microseconds")])
def test_a_windows_own_clock_in_another_unit_fails_its_row(request, window, time, unit):
    outcome = request.getfixturevalue("run")(f"{IN} INSERT INTO Out FROM In WINDOW {window}(n, 1 min);", [at(1, time)])
    assert (outcome.status, outcome.rows) == (3, [])
    assert f"is in {unit}" in outcome.err


def test_an_aggregations_time_in_seconds_fails_its_row(request):
    program = f"{IN} CREATE AGGREGATION A SELECT count() AS c FROM In AGGREGATE BY n EVERY hour;"
    outcome = request.getfixturevalue("run")(program, [at(1, NOW // 1000), at(2, NOW)])
    assert "line 1: query `A` failed: the time 1772355600 is in seconds" in outcome.err
    assert "1 event could not be used" in outcome.err


@pytest.mark.parametrize("text", ["NaN", "-Infinity", "inf"])
def test_a_cell_that_is_no_finite_number_fails_its_row(tmp_path, text):
    (tmp_path / "t.sql").write_text("CREATE STREAM In (v double); INSERT INTO Out FROM In;")
    (tmp_path / "a.csv").write_text(f"time,v\n5,{text}\n6,1.5\n")
    outcome = headrace("run", "t.sql", "-i", "In=a.csv")
    assert (outcome.status, outcome.rows) == (3, [[6, 1.5]])
    assert "not a finite number" in outcome.err


def test_a_window_that_is_read_and_never_written_is_refused(request):
    program = f"{IN} CREATE WINDOW W (n long) sliding_length(3); INSERT INTO Out SELECT W.n FROM In JOIN W;"
    assert "nothing writes to the window `W`" in request.getfixturevalue("run")(program, [at(1, 1)]).err


def test_the_end_invents_no_ticks_and_no_absences(values):
    program = f"""{IN} CREATE TRIGGER T WITH (interval = 1 sec);
        INSERT INTO Ticks FROM T;
        INSERT INTO Alerts SELECT a.n FROM every a=In -> not In[n < 0] for 5 sec;
        INSERT INTO Out SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 day);"""
    assert values(program, [at(NOW + 1, 7)]) == [7]


def test_a_stray_event_from_1970_starts_no_trigger(values):
    program = f"""{IN} CREATE TRIGGER T WITH (interval = 1 sec); CREATE TRIGGER S WITH (expression = 'start');
        INSERT INTO Out FROM T; INSERT INTO Out FROM S;
        INSERT INTO Out SELECT sum(n) AS triggered_time FROM In WINDOW tumbling_time(1 sec);"""
    assert values(program, [at(0, 5), at(NOW + 1, 1), {"time": NOW + 1500}]) == [5, NOW + 1, NOW + 1000, 1]


@pytest.mark.parametrize("other", ["", "CREATE STREAM Z (n int); INSERT INTO Chunks FROM Z WINDOW tumbling();"])
def test_the_rows_of_one_record_count_at_their_own_times(values, other):
    program = f"""{other} CREATE SOURCE In WITH (type='kafka', time='at') (at long, n int);
        INSERT INTO Out SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 min);"""
    events = [at(0, [NOW + 61_000, 10], [NOW + 59_000, 1]), at(0, NOW + 59_500, 100)]
    assert values(program, events) == [101, 10]


def test_ties_between_files_go_by_the_order_of_the_streams(tmp_path):
    (tmp_path / "t.sql").write_text(f"{COPY} CREATE STREAM Later (n int); INSERT INTO Out FROM Later;")
    for name, n in ("a", 1), ("b", 2):
        (tmp_path / f"{name}.csv").write_text(f"time,n\n5,{n}\n")
    assert headrace("run", "t.sql", "-i", "Later=b.csv", "-i", "In=a.csv").rows == [[5, 1], [5, 2]]


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "created,n\n2026-03-01,1\n"), ("a.jsonl", json.dumps({"created": 5, "n": 1}))]
)
def test_a_file_without_times_is_refused_where_time_is_measured(tmp_path, name, text):
    (tmp_path / "t.sql").write_text(f"{IN} INSERT INTO Mid FROM In; INSERT INTO Out FROM Mid WINDOW time(1 min);")
    (tmp_path / name).write_text(text)
    outcome = headrace("run", "t.sql", "-i", f"In={name}")
    assert (outcome.status, outcome.rows) == (1, [])
    assert "--time-column" in outcome.err
    assert len(headrace("run", "t.sql", "-i", f"In={name}", "--time-column", "created").rows) == 1


@pytest.mark.parametrize(
    ("field", "options", "value", "time_ms"),
    [
        ("long", "", NOW // 1000, NOW),
        ("double", "", NOW / 1000 + 0.123, NOW + 123),
        ("long", ", time.unit='seconds'", 900, 900_000),
        ("long", ", time.unit='milliseconds'", NOW // 1000, NOW // 1000),
        ("timestamp", "", "2026-03-01T09:00:00Z", NOW),
        ("date", "", "1970-01-13", 12 * 86_400_000),
    ],
)
def test_a_sources_time_is_read_in_its_unit(request, field, options, value, time_ms):
    program = f"CREATE SOURCE In WITH (type='kafka', time='at'{options}) (at {field}); INSERT INTO Out FROM In;"
    assert request.getfixturevalue("run")(program, [at(0, value)]).rows[0][0] == time_ms
