"""The examples and the stated limits in the pages on formats and testing."""

import json
import re

import pytest

from headrace.cli.dead_letters import CAUSES
from headrace.formats.codec import check_formats, decoder, encoder
from headrace.formats.protocol import PACKAGES
from headrace.formats.records import MAX_EVENTS_PER_RECORD, MAX_NESTING, MAX_RECORD_BYTES
from headrace.functions.limits import MAX_SCATTER_ROWS
from headrace.functions.typed import to_object
from headrace.load import load_text
from tests.formats.records import read
from tests.harness import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def block(name, language):
    (text,) = re.findall(rf"```{language}\n(.*?)```", page(name), re.S)
    return text


EXAMPLE = re.compile(r"```sql\n([^`]*)```\n(?:\n(\| (?:Record|Rows|Key) \|.*)\n.*\n((?:\|.*\n)+))?")
PAGES = ["formats", "security", *(f"formats/{path.stem}" for path in sorted(ROOT.glob("docs/formats/*.md")))]
EXAMPLES = [example for name in PAGES for example in EXAMPLE.findall(page(name))]


def test_no_example_or_format_is_overlooked():
    text = "".join(map(page, PAGES))
    assert len(EXAMPLES) == text.count("```sql")
    assert sum(bool(table) for _, _, table in EXAMPLES) == len(re.findall(r"\| (Record|Rows) \|\n", text))
    assert [name for name in PACKAGES if f"formats/{name}" not in PAGES] == []


def as_bytes(cell):
    return cell and (bytes.fromhex(cell[2:]) if cell.startswith("0x") else cell.encode())


@pytest.mark.parametrize(("program", "headings", "table"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_a_mapping_does_what_its_table_says(program, headings, table):
    topology = load_text(program, environment={"REGISTRY_LOGIN": "user:password"})
    check_formats(topology.streams.values())
    assert topology.warnings == ()
    stream = next(iter(topology.streams.values()))
    for line in table.splitlines():
        cells = dict(zip(re.findall(r"\w+", headings), re.findall(r"`([^`]*)`", line), strict=True))
        key, value = as_bytes(cells.get("Key")), as_bytes(cells["Record"])
        if stream.sinks:
            written = encoder(stream, stream.sinks[0]).encode([(*row, 0) for row in json.loads(cells["Rows"])])
            assert [(one.key, one.value) for one in written] == [(key, value)]
        elif isinstance(found := read(decoder(stream, stream.sources[0]), value, key=key), str):
            assert found == cells["Rows"]
        else:
            shown = [[to_object(v, field.type) for v, field in zip(row, stream.fields, strict=True)] for row in found]
            assert shown == json.loads(cells["Rows"])


def test_every_cause_and_limit_is_stated():
    text = page("dead-letters")
    assert [cause for cause in CAUSES if f"`{cause}`" not in text] == []
    stated = [int(number.replace(",", "")) for number in re.findall(r"\| ([0-9,]+) \|", text)]
    assert stated == [MAX_RECORD_BYTES, MAX_EVENTS_PER_RECORD, MAX_NESTING, MAX_SCATTER_ROWS]


def test_the_python_example_passes():
    names = {}
    exec(block("testing", "python"), names)
    names["test_revenue_outlives_a_restart"]()
