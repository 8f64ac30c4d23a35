"""Results as a table and as CSV."""

import csv
import io
import json

import pytest

from tests.cli.commands import headrace

NOTES = """
CREATE STREAM Notes (`=text` string, time decimal(9,2));
INSERT INTO Copies SELECT * FROM Notes;
CREATE VIEW Count AS SELECT count(*) AS n FROM Notes;
"""


@pytest.fixture
def run(tmp_path):
    def running(rows, *flags):
        (tmp_path / "t.sql").write_text(NOTES)
        events = ({"stream": "Notes", "time": 1_800_000_000_000 + at, "data": row} for at, row in enumerate(rows))
        (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))
        outcome = headrace("run", tmp_path / "t.sql", "--input", tmp_path / "in.jsonl", *flags)
        assert outcome.status == 0, outcome.err
        return outcome.out

    return running


def test_a_table_keeps_each_row_on_its_line_and_in_its_columns(run):
    printed = run([["東京", -1.5], ["a\nb\x1b[2J", None]], "--format", "table", "--show", "Copies")

    assert printed.splitlines() == [
        "_time                     =text           time",
        "------------------------  -------------  -----",
        "2027-01-15T08:00:00Z      東京           -1.50",
        "2027-01-15T08:00:00.001Z  a\\nb\\u001b[2J   null",
    ]


def test_each_stream_has_a_table_of_its_own(run):
    printed = run([["a", 1]], "--format", "table", "--final")

    tables = {table[0]: table[1:] for table in map(str.splitlines, printed.split("\n\n"))}
    assert tables["Count"] == ["n", "-", "1"] and len(tables["Copies"]) == 3


def test_csv_holds_text_as_it_is_but_for_a_quote_before_a_formula(run):
    texts = ['a,"b"\r\nc', "=1+1", "\t@SUM(A1)", "-5", "\x1b"]

    printed = run([[text, -1] for text in texts], "--format", "csv", "--show", "Copies")

    header, *rows = csv.reader(io.StringIO(printed, newline=""))
    assert header == ["_time", "'=text", "time"]
    assert [row[1:] for row in rows] == [[text, "-1.00"] for text in (texts[0], "'=1+1", "'\t@SUM(A1)", "-5", "\x1b")]


def test_several_streams_share_one_csv_header_which_comes_even_with_no_row(run):
    rows = list(csv.DictReader(io.StringIO(run([["a", 1]], "--format", "csv", "--show", "Copies", "--show", "Count"))))

    found = [(row["stream"], row["weight"], row["'=text"], row["n"]) for row in rows]
    assert ("Copies", "", "a", "") in found and found[-1] == ("Count", "1", "", "1")
    assert run([], "--format", "csv", "--show", "Copies") == "_time,'=text,time\n"


def test_bytes_whose_base64_spells_null_are_read_back_from_csv(tmp_path):
    topology, events, saved = tmp_path / "t.sql", tmp_path / "in.jsonl", tmp_path / "out.csv"
    topology.write_text("CREATE STREAM A (n int, b bytes); INSERT INTO B SELECT n, b, b IS NULL AS missing FROM A;")
    events.write_text('{"n": 1, "b": "null"}\n{"n": 2, "b": null}\n')
    saved.write_text(headrace("run", topology, "--input", f"A={events}", "--format", "csv").out + "0,3,NULL,\n")

    rows = csv.DictReader(io.StringIO(headrace("run", topology, "--input", f"A={saved}", "--format", "csv").out))

    assert [(row["b"], row["missing"]) for row in rows] == [("null", "false"), ("", "true"), ("", "true")]
