"""The examples and the stated limits in the pages on formats, files and testing."""

import json
import re

import pytest

from headrace.cli.dead_letters import CAUSES
from headrace.formats.codec import check_formats, decoder, encoder
from headrace.formats.records import MAX_EVENTS_PER_RECORD, MAX_NESTING, MAX_RECORD_BYTES
from headrace.functions.limits import MAX_SCATTER_ROWS
from headrace.load import load_text
from tests.cli.commands import headrace
from tests.formats.records import read, write
from tests.harness import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def block(name, language):
    (text,) = re.findall(rf"```{language}\n(.*?)```", page(name), re.S)
    return text


EXAMPLE = re.compile(r"```sql\n([^`]*)```\n(?:\n\| (Record|Rows) \|.*\n.*\n((?:\|.*\n)+))?")
EXAMPLES = [example for name in ("formats", "avro", "security") for example in EXAMPLE.findall(page(name))]


def test_no_example_is_overlooked():
    assert len(EXAMPLES) == sum(page(name).count("```sql") for name in ("formats", "avro", "security"))
    assert sum(bool(table) for _, _, table in EXAMPLES) == len(re.findall(r"\| (Record|Rows) \|\n", page("formats")))


@pytest.mark.parametrize(("program", "given", "table"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_a_mapping_does_what_its_table_says(program, given, table):
    topology = load_text(program, environment={"REGISTRY_LOGIN": "user:password"})
    check_formats(topology.streams.values())
    assert topology.warnings == ()
    stream = next(iter(topology.streams.values()))
    for left, right in (re.findall(r"`([^`]*)`", line) for line in table.splitlines()):
        if given == "Rows":
            assert write(encoder(stream, stream.sinks[0]), *json.loads(left)) == [right.encode()]
        else:
            expected = list(map(tuple, json.loads(right))) if right.startswith("[") else right
            assert read(decoder(stream, stream.sources[0]), left) == expected


def test_every_cause_and_limit_is_stated():
    text = page("dead-letters")
    assert [cause for cause in CAUSES if f"`{cause}`" not in text] == []
    stated = [int(number.replace(",", "")) for number in re.findall(r"\| ([0-9,]+) \|", text)]
    assert stated == [MAX_RECORD_BYTES, MAX_EVENTS_PER_RECORD, MAX_NESTING, MAX_SCATTER_ROWS]


def test_the_sample_files_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.sql").write_text(
        "CREATE STREAM Orders (shop string, amount double);"
        "CREATE TABLE Shops WITH (type='kafka', key='shop') (shop string);"
        "INSERT INTO Out SELECT * FROM Orders;"
    )
    (tmp_path / "e.jsonl").write_text(block("files", "json"))
    (tmp_path / "o.csv").write_text(block("files", "csv"))
    outcome = headrace("run", "t.sql", "--input", "e.jsonl")
    assert (outcome.status, outcome.err, [row[2] for row in outcome.rows]) == (0, "", [12.5, 4, 1, 2])
    assert headrace("run", "t.sql", "--input", "Orders=o.csv").rows == [[1773480600000, "quay", 1234.5]]


def test_the_python_example_passes():
    names = {}
    exec(block("testing", "python"), names)
    names["test_revenue_outlives_a_restart"]()
