import json
import os
import pty
import subprocess

import pytest

from headrace.cli import progress
from tests.cli.commands import headrace
from tests.harness import HEADRACE

COPY = "CREATE STREAM In (n int); INSERT INTO Out SELECT * FROM In;"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(program, events, *flags):
        (tmp_path / "t.sql").write_text(program)
        lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
        (tmp_path / "e.jsonl").write_text("\n".join(lines), errors="surrogateescape")
        return headrace("run", "t.sql", "--input", "e.jsonl", *flags)

    return run


def at(time, *data, stream="In"):
    return {"stream": stream, "time": time, "data": data}


def test_data_is_an_object_or_a_list_and_time_is_ms_or_iso(run):
    outcome = run(COPY, [at(5, 1), {"stream": "In", "time": "1970-01-01T01:00:02+01:00", "data": {"x": 0, "n": 2}}])
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.events == [
        {"stream": "Out", "time": 5, "data": {"n": 1}},
        {"stream": "Out", "time": 2000, "data": {"n": 2}},
    ]


def test_the_last_batch_closes_unless_the_last_line_sets_the_clock(run):
    program = "CREATE STREAM In (n int); INSERT INTO Out SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 sec);"
    assert run(program, [at(0, 1), at(999, 2)]).rows == [[999, 3]]
    assert run(program, [at(0, 1), at(999, 2), {"time": 999}]).rows == []
    assert run(program, [at(0, 1), at(999, 2), {"time": 1000}]).rows == [[999, 3]]


def test_a_list_of_rows_is_one_chunk(run):
    program = "CREATE STREAM In (n int); INSERT INTO Out SELECT sum(n) AS s FROM In WINDOW batch();"
    assert run(program, [at(0, [1], {"n": 2}), at(1, 4)]).rows == [[0, 3], [1, 4]]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{oops", "invalid JSON"),
        ('{"stream": "Én", "data": [oops]}', "at character 26"),
        ('"\udcff"', "not valid UTF-8"),
        (at(1, "one"), '`n` must be int, not "one"'),
        (at(1, 1, 2), "has 1 fields, and the data has 2"),
        (at(1, 1, stream="Inn"), "did you mean `In`?"),
        (at("soon", 1), '"soon" is not a time'),
        ({"stream": "In", "timestamp": 1, "data": [1]}, "has no `time`"),
        ({"stream": "In", "time": 1}, "needs `stream` and `data`"),
    ],
)
def test_a_bad_line_is_reported_by_number_and_the_rest_go_on(run, line, words):
    outcome = run(COPY, [at(0, 1), "", line, at(2, 2)])
    assert (outcome.status, outcome.rows) == (3, [[0, 1], [2, 2]])
    assert outcome.err.startswith("e.jsonl, line 3: ")
    assert words in outcome.err


def test_a_row_that_fails_in_a_query_is_reported_by_line(run):
    program = "CREATE STREAM In (j string); @info(name='q') INSERT INTO Out SELECT json:getInt(j, 'n') AS n FROM In;"
    outcome = run(program, [at(0, "{"), at(1, '{"n": 1}')])
    assert (outcome.status, outcome.rows) == (3, [[1, 1]])
    assert outcome.err.startswith("e.jsonl, line 1: query `q` failed")


def test_a_failure_does_not_show_a_variables_value(run, monkeypatch):
    monkeypatch.setenv("SALT", "s3cret-salt")
    function = "CREATE FUNCTION fail[python] RETURN int { return int(data[0]) };"
    outcome = run(
        f"{function} CREATE STREAM In (n int); INSERT INTO Out SELECT fail('${{SALT}}') AS x FROM In;", [at(0, 1)]
    )
    assert outcome.status == 3
    assert "${SALT}" in outcome.err
    assert "s3cret" not in outcome.err


def test_show_takes_sources_inner_streams_and_fault_streams(run):
    program = """
        @OnError(action='stream') define stream In (j string);
        from In select json:getInt(j, 'n') as n insert into Mid;
        partition with (n of Mid) begin
            from Mid select count() as seen insert into #Counts;
            from #Counts[seen > 5] insert into Out;
        end;"""
    outcome = run(program, [at(0, '{"n": 1}'), at(1, "{")], "--show", "#Counts", "--show", "!In", "--show", "Mid")
    assert outcome.status == 0
    assert sorted((event["stream"], event["time"]) for event in outcome.events) == [
        ("!In", 1),
        ("#Counts", 0),
        ("Mid", 0),
    ]
    assert "did you mean `Mid`" in run(program, [], "--show", "Mdi").err


@pytest.mark.parametrize("options", ["", ", on.late='run'", ", lateness='1 sec', on.late='dead-letter'"])
def test_no_event_of_a_file_is_late(run, options):
    program = f"CREATE SOURCE In WITH (type='kafka', time='at'{options}) (at long); INSERT INTO Out SELECT * FROM In;"
    outcome = run(program, [{"stream": "In", "data": [ms]} for ms in (6000, 1000, 9000, 2000, 5000)])
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.rows == [[ms, ms] for ms in (1000, 2000, 5000, 6000, 9000)]


def test_control_characters_do_not_reach_the_terminal(run):
    text = "a\x9b2J\x1b[0m\x7f"
    outcome = run(COPY.replace("int", "string"), [at(0, text), at(1, 1, stream=text)])
    assert outcome.rows == [[0, text]]
    assert "\\u009b" in outcome.err
    shown = outcome.out + outcome.err + run(f"SELEC '{text}'", []).err
    assert shown.replace("\n", "").isprintable()


def test_a_null_deletes_from_a_table_and_is_skipped_on_a_stream(run):
    program = """
        CREATE TABLE T WITH (type='kafka') (id int, v string); CREATE UNIQUE INDEX k ON TABLE T (id);
        CREATE STREAM In (id int);
        INSERT INTO Out SELECT T.v FROM In LEFT OUTER JOIN T ON In.id == T.id;"""
    nulls = [{"stream": name, "time": 2, "key": "7", "data": None} for name in ("T", "In")]
    outcome = run(program, [at(0, 7, "a", stream="T"), at(1, 7), at(1, None), *nulls, at(3, 7)])
    assert (outcome.status, outcome.rows) == (0, [[1, "a"], [1, None], [3, None]])
    assert "1 of the events had null" in outcome.err


def test_files_are_merged_by_time_and_one_without_times_comes_first(run, tmp_path):
    (tmp_path / "a.csv").write_text("time,n\n10,1\n30,3\n")
    (tmp_path / "b.jsonl").write_text('{"time": 25, "n": 25}\n')
    (tmp_path / "c.csv").write_text("n\n0\n")
    outcome = run(COPY, [at(20, 2)], "-i", "In=a.csv", "-i", "In=b.jsonl", "-i", "In=c.csv")
    assert outcome.rows == [[10, 0], [10, 1], [20, 2], [25, 25], [30, 3]]
    assert "c.csv has no `time` column" in outcome.err


def test_a_topology_and_events_saved_on_windows_give_the_same_rows(run):
    outcome = run("\ufeff-- copy\r\n" + COPY, ["\ufeff" + json.dumps(at(0, 1)) + "\r", " \r", json.dumps(at(1, 2))])
    assert (outcome.status, outcome.rows) == (0, [[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("events", "flags", "status", "words"),
    [
        (["[", "]"], [], 1, "is not JSON Lines"),
        ([], ["-i", "gone.jsonl"], 1, "can't read gone.jsonl"),
        ([], ["-i", "rows.csv"], 1, "--input STREAM=rows.csv"),
        ([], ["--zone", "Mars"], 2, "not a zone"),
        ([], ["--shwo"], 2, "--show"),
    ],
)
def test_a_mistake_gets_a_message_and_its_exit_status(run, events, flags, status, words):
    outcome = run(COPY, events, *flags)
    assert (outcome.status, outcome.out) == (status, "")
    assert words in outcome.err


def test_standard_input_is_read_and_results_are_utf8_in_any_locale(tmp_path):
    (tmp_path / "t.sql").write_text(COPY.replace("int", "string"))
    command, line = [HEADRACE, "run", tmp_path / "t.sql", "-i", "-"], json.dumps(at(0, "Ω")).encode()
    done = subprocess.run(command, input=line, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert (done.returncode, json.loads(done.stdout)["data"]) == (0, {"n": "Ω"})


def test_a_long_run_shows_a_bar_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_S", -1)
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.with_progress(range(3), lambda: 0.5)) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", stderr)
        assert list(progress.with_progress(range(3), lambda: 0.5)) == [0, 1, 2]
        stderr.write("\a\n")
        drawn = b""
        while b"\a" not in drawn:
            drawn += shown.read(4096)
    assert b"50%" in drawn


@pytest.mark.parametrize(
    ("line", "flags", "words"),
    [
        ('{"n": 1, "Timestamp": 5}', [], None),
        ('{"n": 1, "sold": 5}', ["--time-column", "slod"], "b.jsonl, line 1 has no `slod`"),
        ('{"n": 1, "sold": 5}', ["--time-column", "sold"], None),
        ('{"n": 1}', [], None),
    ],
)
def test_bare_rows_whose_time_goes_unread_get_one_warning(run, tmp_path, line, flags, words):
    (tmp_path / "b.jsonl").write_text(f"{line}\n{line}\n")
    outcome = run(COPY, [at(20, 2)], "-i", "In=b.jsonl", *flags)
    assert (outcome.status, len(outcome.rows)) == (0, 3)
    assert outcome.err.count(words) == 1 if words else outcome.err == ""


@pytest.mark.parametrize(
    ("sides", "rows"),
    [
        ("R#window.length(5) join W#str:tokenize(tags, ',')", None),
        ("W#str:tokenize(tags, ',') join R unidirectional", None),
        ("W#str:tokenize(tags, ',') unidirectional join R#window.length(5)", [[2, "x"], [2, "y"]]),
    ],
)
def test_a_stream_function_runs_on_a_named_window_only_where_no_join_searches_it(run, sides, rows):
    program = (
        "define stream In (tags string); define stream R (n int); define window W (tags string) length(5);"
        f"from In insert into W; from {sides} select token insert into Out;"
    )
    outcome = run(program, [at(1, 7, stream="R"), at(2, "x,y"), at(3, 8, stream="R")])
    assert (outcome.status, outcome.rows) == ((0, rows) if rows else (1, []))
    assert rows or "a stream function can't run on it" in outcome.err


@pytest.mark.parametrize(
    ("input", "counts"),
    [("In#window.length(2){}", []), ("W{}", []), ("In{}#window.length(2)", [1, 2, 2])],
)
def test_a_buffer_stands_before_the_window(run, input, counts):
    program = (
        "define stream In (n long); define window W (n long) length(2); from In insert into W;"
        f"from {input.format('#reorder:kslack(n)')} select count() as c insert into Out;"
    )
    outcome = run(program, [at(n, n) for n in (1, 2, 3)])
    assert (outcome.status, [row[1] for row in outcome.rows]) == (0 if counts else 1, counts)
    assert counts or "can't follow a window" in outcome.err


DAILY = """CREATE STREAM In (n int); CREATE SINK Out WITH (type='kafka') (n long);
INSERT INTO Out SELECT sum(n) AS n FROM In WINDOW TUMBLING_TIME(1 day);"""


@pytest.mark.parametrize(
    "time", ['"timestamp": "{}T09:30:00Z"', '"Event_Time": "{} 09:30"', '"date": "{}", "time": "09:30"']
)
def test_bare_rows_take_their_time_from_the_members_that_csv_would(run, tmp_path, time):
    days = {1: "2026-03-02", 2: "2026-03-01", 4: "2026-03-02"}
    (tmp_path / "b.jsonl").write_text("".join(f'{{"n": {n}, {time.format(day)}}}\n' for n, day in days.items()))
    outcome = run(DAILY, [], "-i", "In=b.jsonl")
    assert [json.loads(line)["data"]["n"] for line in outcome.out.splitlines()] == [2, 5]


@pytest.mark.parametrize("untimed", [1, 2])
def test_a_bare_row_with_no_time_among_others_is_refused_where_time_is_measured(run, tmp_path, untimed):
    rows = ['{"n": 1}' if line == untimed else '{"n": 1, "time": 1772357400000}' for line in (1, 2)]
    (tmp_path / "b.jsonl").write_text("\n".join(rows))
    outcome = run(DAILY, [], "-i", "In=b.jsonl")
    assert outcome.status and not outcome.rows
    assert f"b.jsonl, line {untimed} has no time" in outcome.err
