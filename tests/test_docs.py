"""The README's example runs, and the links between pages lead somewhere."""

import json
import re
import subprocess

import pytest

from headrace.testing import TopologyTest
from tests.harness import HEADRACE, ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("topologies/**/*.md")),
]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_the_readmes_topology_gives_the_alerts_of_the_shipped_one(tmp_path):
    file, logins = tmp_path / "alerts.sql", ROOT / "topologies/logins"
    file.write_text(re.search(r"(?s)```sql\n(.*?)```", PAGES[0].read_text(encoding="utf-8"))[1])

    printed = subprocess.check_output([HEADRACE, "run", file, "--input", logins / "events.jsonl"], text=True)

    expected = (logins / "expected.jsonl").read_text().splitlines()
    assert list(map(json.loads, printed.splitlines())) == list(map(json.loads, expected))


def test_the_readmes_view_follows_an_edit():
    with TopologyTest.from_text(re.findall(r"(?s)```sql\n(.*?)```", PAGES[0].read_text(encoding="utf-8"))[1]) as test:
        for number, amount, status in [(1, 20, "paid"), (2, 5, "paid"), (1, 20, "cancelled")]:
            test.send("Orders", {"id": number, "region": "north", "amount": amount, "status": status})
        assert test.view("Revenue") == [{"region": "north", "revenue": 5}]
