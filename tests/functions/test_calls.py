import json
import logging
import re
import time
from pathlib import Path

import pytest
import yaml

from headrace.errors import ProgramError, RowError
from headrace.functions import java_regex
from headrace.reference.functions import reference
from headrace.testing import TopologyTest

CALLS = yaml.safe_load(Path(__file__).with_name("calls.yaml").read_text(encoding="utf-8"))
RUNAWAY = r"(a|aa)+(?=c)\1"


def select(fields, handler=""):
    stream = "CREATE STREAM Input (s string, n int, f float, j string, o object);"
    test = TopologyTest.from_text(f"{stream} INSERT INTO Output SELECT {fields} FROM Input{handler};")
    test.send("Input", [None, None, 1.1, CALLS["json"], json.loads(CALLS["json"])], time=1000)
    return [list(row.values()) for row in test.rows("Output")]


@pytest.mark.parametrize(("call", "wanted"), CALLS["calls"], ids=[call for call, _ in CALLS["calls"]])
def test_call(call, wanted):
    for word, error in (("fails", RowError), ("refused", ProgramError)):
        if isinstance(wanted, dict) and word in wanted:
            with pytest.raises(error, match=re.escape(wanted[word])):
                select(f"{call} AS x")
            return
    # As text, so that 2 does not pass for 2.0, nor 1 for true.
    assert repr(select(f"{call} AS x")) == repr([[wanted]])


@pytest.mark.parametrize(
    ("handler", "fields", "rows"),
    [
        ("str:tokenize(',b,a,b,,', ',')", "token", [[""], ["b"], ["a"], ["b"]]),
        ("str:tokenize('b a  b', '\\s+', true)", "token", [["b"], ["a"]]),
        ("json:tokenize(j, 'tags')", "jsonElement", [['"a"'], ['"b"']]),
        ("json:tokenize(o, 'items[0]')", "jsonElement", [['{"n":1}']]),
        ("json:tokenize(j, 'name')", "jsonElement", [["ada"]]),
        ("json:tokenize(j, 'id', false)", "jsonElement", []),
        ("json:tokenize(j, 'absent')", "jsonElement", []),
        ("json:tokenize('[]', '$', false)", "jsonElement", [[None]]),
        ("json:tokenizeAsObject(j, 'items')", "jsonElement", [[{"n": 1}], [{"n": 5}]]),
        ("map:tokenize(map:create('a', 1), map:create('b', 2))", "key, value", [["a", [1, None]], ["b", [None, 2]]]),
        ("list:tokenize(list:create('a', 'b'))", "index, value", [[0, "a"], [1, "b"]]),
        ("list:tokenize(list:create(1), list:create(2, 3))", "value", [[[1, 2]], [[None, 3]]]),
        ("pol2Cart(0.0, 2.0, 5.0)", "x, y, z", [[2.0, 0.0, 5.0]]),
    ],
)
def test_stream_function(handler, fields, rows):
    assert select(fields, f"#{handler}") == rows


def test_scatter_is_limited():
    with pytest.raises(RowError, match="one row would become 100,001"):
        select("token", "#str:tokenize(str:repeat('a,', 100001), ',')")


def test_log_writes_the_row_and_passes_it_on(caplog):
    with caplog.at_level(logging.INFO, "headrace.log"):
        assert select("f", "#log('WARN', 'seen')#log('quietly', false)#log('DEBUG', 'hidden')") == [[1.1]]
    (loud, quiet) = caplog.records
    assert (loud.levelname, loud.message[:16], quiet.message) == ("WARNING", "seen [null, null", "quietly")


@pytest.mark.parametrize(
    "call",
    [
        "regex:find({re}, {s})",
        "str:split({s}, {re}, 0)",
        "str:replaceAll({s}, {re}, '')",
        "json:getString(list:create({s}), '$[?(@ =~ /{bare}/)]')",
        "json:getString(list:create({s}), \"$[?search(@, '(a|aa)+[^a]')]\")",
    ],
)
def test_a_runaway_expression_fails_its_row(call, monkeypatch):
    monkeypatch.setattr(java_regex, "MAX_REGEX_SECONDS", 0.02)
    with pytest.raises(RowError, match="regular expression took more than"):
        select(call.format(re=f"'{RUNAWAY}'", bare=RUNAWAY, s="str:repeat('a', 80)") + " AS x")


def test_dates_ignore_the_hosts_zone(monkeypatch):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            rows = select("time:dateFormat(0, 'HH z') AS a, time:timestampInMilliseconds('01', 'HH') AS b")
    finally:
        time.tzset()
    assert rows == [["00 UTC", 3_600_000]]


def test_the_reference_is_current():
    written = (Path(__file__).parents[2] / "docs" / "functions.md").read_text(encoding="utf-8")
    assert written == reference(), "run: python -m headrace.reference.functions > docs/functions.md"
