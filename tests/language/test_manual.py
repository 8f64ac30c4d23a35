"""Every program in the pages of the language loads, and gives exactly the rows in the table under it."""

import json
import re
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from headrace.functions.instants import from_datetime, timestamp_text
from headrace.load import load_on_demand, load_text
from headrace.plan.distribute import split
from headrace.testing import TopologyTest

DOCS = Path(__file__).parents[2] / "docs"
PAGE = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("language.md", "types.md", "recipes.md"))
EXAMPLE = re.compile(r"```sql\n([^`]*)```\n\n(?:\| At \(ms\) .*\n.*\n((?:\|.*\n)+))?")
EXAMPLES = list(EXAMPLE.finditer(PAGE))


def rows_in(cell):
    return [(stream, json.loads(row)) for stream, row in re.findall(r"`(\w+) ([^`]*)`", cell)]


def as_printed(row):
    return json.loads(msgspec.json.Encoder(decimal_format="number").encode(list(map(time_as_text, row.values()))))


def time_as_text(value):
    return timestamp_text(from_datetime(value)) if isinstance(value, datetime) else value


def line_of(match):
    return "line " + str(PAGE.count("\n", 0, match.start()) + 1)


def test_no_example_is_overlooked():
    assert len(EXAMPLES) == PAGE.count("```sql")
    assert sum(bool(example[2]) for example in EXAMPLES) == PAGE.count("| At (ms) |")


@pytest.mark.parametrize("example", EXAMPLES, ids=line_of)
def test_example(example):
    topology = load_text(example[1], environment={})
    assert split(topology).stages
    assert topology.warnings == ()
    sinks = [name for name, stream in topology.streams.items() if stream.sinks]
    with TopologyTest(topology) as test:
        for line in (example[2] or "").splitlines():
            _, at, sent, expected, _ = line.split("|")
            for stream, row in rows_in(sent):
                test.send(stream, row, time=int(at))
            test.advance_to(int(at))
            assert [(sink, as_printed(row)) for sink in sinks for row in test.rows(sink)] == rows_in(expected), line


def test_the_on_demand_statement_fits_the_program_before_it():
    command = re.search(r'headrace query \S+ "(.*)"', PAGE)
    program = [example for example in EXAMPLES if example.start() < command.start()][-1]
    statement = load_on_demand(command[1], load_text(program[1]))
    assert [field.name for field in statement.selector.fields] == ["zone", "total"]
