"""A file's `date` and `timestamp` fields, as spreadsheets and people write them."""

import json

import pytest

from tests.cli.commands import headrace

OSLO = ("--zone", "Europe/Oslo")


@pytest.fixture(params=["csv", "jsonl"])
def run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(type, text, *flags, options=""):
        (tmp_path / "t.sql").write_text(f"CREATE SOURCE In {options} (x {type}); INSERT INTO Out SELECT * FROM In;")
        content = f'time,x\n1,"{text}"' if request.param == "csv" else json.dumps({"time": 1, "x": text})
        (tmp_path / f"in.{request.param}").write_text(content)
        return headrace("run", "t.sql", "--input", f"In=in.{request.param}", *flags)

    return run


@pytest.mark.parametrize(
    ("type", "text", "flags", "expected"),
    [
        *(("date", text, (), "2026-03-14") for text in ("14.03.2026", "3/14/2026", "2026/03/14", "14 Mar 2026")),
        ("date", "2026-03-14 00:00:00", OSLO, "2026-03-14"),
        ("date", "02.03.1931", ("--date-order", "dmy"), "1931-03-02"),
        ("timestamp", "14.03.2026 09:30:00.000001", (), "2026-03-14T09:30:00.000001Z"),
        ("timestamp", "March 14, 2026 9:30 PM", OSLO, "2026-03-14T20:30:00Z"),
        ("timestamp", "2026-03-14 09:30:00", OSLO, "2026-03-14T08:30:00Z"),
        ("timestamp", "1970-01-01 01:00:00", OSLO, "1970-01-01T00:00:00Z"),
        ("date", "2026-03-14+01:00", OSLO, "2026-03-14"),
        ("timestamp", "2026-03-14T09:30-05:00", (), "2026-03-14T14:30:00Z"),
        ("timestamp", "09:30 14-03-2026", (), "2026-03-14T09:30:00Z"),
        ("timestamp", "2026-03-14T09:30:00Z", OSLO, "2026-03-14T09:30:00Z"),
        ("timestamp", "2026-03-14 09:30:00 UTC", OSLO, "2026-03-14T09:30:00Z"),
        ("timestamp", "2026-03-14T09:30[Asia/Tokyo]", OSLO, "2026-03-14T00:30:00Z"),
    ],
)
def test_a_field_takes_the_spellings_of_an_events_time(run, type, text, flags, expected):
    outcome = run(type, text, *flags)
    assert (outcome.err, outcome.rows) == ("", [[1, expected]])


@pytest.mark.parametrize(
    ("type", "text", "flags", "status", "words"),
    [
        ("date", "02.03.2026", (), 1, "--date-order"),
        ("date", "14.03.31", ("--date-order", "dmy"), 3, "no century"),
        ("date", "14.03.2026 09:30", (), 3, "does not fit date"),
        ("date", "March 2026", (), 3, "does not fit date"),
        ("date", "46095", (), 3, "does not fit date"),
        ("timestamp", "14.03.2026 09:30:00.0000001", (), 3, "does not fit timestamp"),
        ("timestamp", "2026-03-14T09:30:00.0000001Z", OSLO, 3, "finer than a microsecond"),
        ("timestamp", "2026-10-25 02:30:00", OSLO, 3, "twice or never"),
        ("timestamp", "2026-03-14+01:00", (), 3, "an offset or a time of day"),
        ("timestamp", "2026-03-14-05:00", (), 3, "an offset or a time of day"),
        ("timestamp", "2026-03-14 09-30-00", (), 3, "an offset or minutes"),
        ("timestamp", "2026-03-14T09-05", (), 3, "an offset or minutes"),
        ("timestamp", "14.03.2026 09-15-30", (), 3, "an offset or minutes"),
        ("timestamp", "2026-03-14 09:30.15", (), 3, "seconds or a fraction"),
    ],
)
def test_what_is_in_doubt_or_would_be_cut_is_refused_by_the_fields_name(run, type, text, flags, status, words):
    outcome = run(type, text, *flags)
    assert (outcome.status, outcome.rows) == (status, [])
    assert "`x`" in outcome.err
    assert words in outcome.err


def test_a_timestamp_that_is_the_events_time_is_in_the_zone(run):
    outcome = run("timestamp", "2026-03-14 10:30:00", *OSLO, options="WITH (type='kafka', time='x')")
    assert outcome.rows == [[1773480600000, "2026-03-14T09:30:00Z"]]


def test_an_array_over_many_lines_is_refused_once_with_the_cure(tmp_path):
    (tmp_path / "t.sql").write_text("CREATE STREAM In (x int); INSERT INTO Out SELECT * FROM In;")
    (tmp_path / "in.json").write_text(json.dumps([{"x": 1}, {"x": 2}], indent=2))
    outcome = headrace("run", str(tmp_path / "t.sql"), "--input", f"In={tmp_path / 'in.json'}")
    assert outcome.status == 1
    assert "jq -c" in outcome.err
