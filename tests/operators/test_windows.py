import re
from pathlib import Path

import pytest

from headrace.catalog import builtin_catalog
from headrace.errors import ProgramError
from headrace.load import load_text
from headrace.reference.windows import reference

ROOT = Path(__file__).parents[2]
CATALOG = builtin_catalog()
ENTRIES = {entry.name: entry for entry in (*CATALOG.windows.values(), *CATALOG.buffers.values())}


def test_the_reference_is_current():
    written = (ROOT / "docs" / "windows.md").read_text(encoding="utf-8")
    assert written == reference(), "run: python -m headrace.reference.windows > docs/windows.md"


def test_every_window_is_in_the_reference_and_has_a_case():
    cases = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests/cases/windows").iterdir())
    called, page = set(re.findall(r"([\w:]+)\(", cases)), reference()
    assert [name for name, entry in ENTRIES.items() if called.isdisjoint([name, *entry.aliases])] == []
    assert [name for name in ENTRIES if f"| `{name}(" not in page] == []


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ("length()", "is missing its length"),
        ("length(v)", "must be a constant int"),
        ("length(-1)", "must be at least 0"),
        ("length(2, 3)", "too many arguments"),
        ("time(2.5)", "must be a constant time"),
        ("timeBatch(0)", "must be at least 1 ms"),
        ("timeBatch(1 sec, 0, 1)", "must be `true` or `false`"),
        ("externalTime(v, 1 sec)", "must be a field of type long"),
        ("externalTimeBatch(t, 1 sec, v)", "a constant time or a field of type long"),
        ("session(1 sec, v)", "must be a field of type string"),
        ("session(1 sec, k, 2 sec)", "no longer than the gap"),
        ("sort(2)", "is missing its sort key"),
        ("sort(2, v, 'up')", "must be 'asc' or 'desc'"),
        ("cron('often')", "cannot use the cron expression"),
        ("expression(k)", "must be a constant string"),
        ("lossyFrequent(1.5)", "above 0 and below 1"),
        ("unique:ever(o)", "must be a string, number, time or bool"),
        ("unique:length(k, 0)", "must be at least 1"),
    ],
)
def test_a_faulty_argument_is_refused_by_its_role(window, message):
    with pytest.raises(ProgramError, match=message):
        load_text(f"create stream In (k string, v int, t long, o object); insert into Out from In#window.{window};")
