"""The README's examples run, every page's programs and commands are valid, and links lead somewhere."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from functools import cache

import pytest
import typer.main

from headrace.cli.app import app_with
from headrace.cli.main import COMMANDS
from headrace.load import load_text
from headrace.plan.distribute import split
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


def programs(page):
    return re.findall(r"(?s)```sql\n(.*?)```", page.read_text(encoding="utf-8"))


@cache
def flags_of(command):
    parser = typer.main.get_command(app_with([command], command)).commands[command]
    return {"--help", *(flag for parameter in parser.params for flag in (*parameter.opts, *parameter.secondary_opts))}


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@each_page
def test_commands_and_their_flags_exist(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for command, rest in re.findall(r"(?m)(?:`|^|^\$ )headrace ([a-z][\w-]*)([^`#|\n]*)", text):
        assert command in COMMANDS
        assert set(re.findall(r" (--[\w-]+)", rest)) <= flags_of(command), rest


def test_every_program_can_be_planned():
    """Those of extending.md need its modules, and tests/test_extend.py runs them."""
    variables = {"DB_URL": "sqlite:///shop.db", "REGISTRY_LOGIN": "user:password"}
    for program in (program for page in PAGES if page.name != "extending.md" for program in programs(page)):
        topology = load_text(program, environment=variables)
        split(topology)
        assert topology.warnings == (), program


def test_the_look_up_of_the_page_on_sql_tables_finds_its_rows(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE tariffs (zone text, carrier text, maxGrams int, cents int)")
        rows = [("north", "post", 500, 90), ("north", "van", 9000, 700), ("north", "bike", 2000, 400)]
        database.executemany("INSERT INTO tariffs VALUES (?, ?, ?, ?)", rows)
    monkeypatch.setenv("DB_URL", f"sqlite:///{tmp_path / 'shop.db'}")

    with TopologyTest.from_text(programs(ROOT / "docs/sql-tables.md")[0]) as test:
        test.send("Parcels", ["p1", "north", 1200])
        assert test.rows("Quotes") == [{"parcelID": "p1", "offers": 2, "cheapestCents": 400}]


def test_the_readme_links_to_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in prose(PAGES[0])] == []


def test_the_readmes_topology_gives_the_alerts_of_the_shipped_one(tmp_path):
    file, logins = tmp_path / "alerts.sql", ROOT / "topologies/logins"
    file.write_text(programs(PAGES[0])[0])

    printed = subprocess.check_output([HEADRACE, "run", file, "--input", logins / "events.jsonl"], text=True)

    expected = (logins / "expected.jsonl").read_text().splitlines()
    assert list(map(json.loads, printed.splitlines())) == list(map(json.loads, expected))


def test_the_readmes_view_follows_an_edit():
    with TopologyTest.from_text(programs(PAGES[0])[1]) as test:
        for number, amount, status in [(1, 20, "paid"), (2, 5, "paid"), (1, 20, "cancelled")]:
            order = {"id": number, "region": "north", "amount": amount, "status": status}
            test.send("Orders", order | {"placed": f"2026-03-01T09:30:0{number}Z"})
        assert [row["orders"] for row in test.view("PerMinute")] == [2]
        assert test.view("Revenue") == [{"region": "north", "revenue": 5}]
