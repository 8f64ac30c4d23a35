"""The console in real Chromium. tests/deploy/test_up.py opens it on real workers under load."""

from dataclasses import replace
from itertools import combinations

import pytest
from playwright.sync_api import expect

from headrace.runtime.status import SlotStatus
from tests.harness import ROOT
from tests.service.browser import chromium, opened
from tests.service.served import add_letter, app_for, running, serving

pytestmark = pytest.mark.services

MARKUP = "<img src=x><b>bold</b>"
TANGLED = """
CREATE STREAM Seeds (n int, who string);
CREATE STREAM Notes (who string);
CREATE TABLE Unused (a int);
CREATE TABLE Seen (who string);
CREATE TRIGGER Tick WITH (interval = 5 sec);
INSERT INTO Loop SELECT n, who FROM Seeds;
INSERT INTO Loop SELECT n - 1 AS n, who FROM Loop[n > 0];
INSERT INTO Seen SELECT who FROM Loop[not (Seen.who == who in Seen)];
INSERT INTO Totals SELECT who, count() AS n FROM Notes GROUP BY who;
INSERT INTO Spread SELECT n, count() AS users FROM Totals GROUP BY n;
INSERT INTO Ticks SELECT count() AS n FROM Tick;
"""
PROGRAMS = {path.parent.name: path.read_text() for path in sorted(ROOT.glob("topologies/*/topology.sql"))}
PROGRAMS = {name: text for name, text in PROGRAMS.items() if "${" not in text} | {"tangled": TANGLED}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_box_is_drawn_apart_and_inside_its_own_stage_alone(browser, name):
    app = app_for([running()], PROGRAMS[name])
    topology = app.test_client().get("/api/topology").json
    with serving(app) as url, opened(browser, url) as page:
        boxes, frames = (
            page.eval_on_selector_all(selector, "all => all.map(each => each.getBoundingClientRect().toJSON())")
            for selector in (".vertex rect", ".stage rect")
        )
        lengths = page.eval_on_selector_all(".edge", "all => all.map(each => each.getTotalLength())")
    assert len(lengths) == len(topology["edges"])
    assert min(lengths) > 0
    assert not any(overlap(a, b) for a, b in [*combinations(boxes, 2), *combinations(frames, 2)])
    for vertex, box in zip(topology["vertices"], boxes, strict=True):
        around = [stage["name"] for stage, frame in zip(topology["stages"], frames, strict=True) if overlap(box, frame)]
        assert around == ([vertex["stage"]] if vertex["stage"] else [])


def test_names_and_records_are_shown_as_text(browser):
    program = f"""@App:description('{MARKUP}') CREATE STREAM constructor (a int);
        @info(name = '{MARKUP}') INSERT INTO Out SELECT a, count() AS n FROM constructor GROUP BY a;"""
    app = app_for([running(owners={0: MARKUP}, phase="paused", problem=MARKUP)], program)
    add_letter(app, MARKUP, error=MARKUP, stream=MARKUP)
    with serving(app) as url, opened(browser, url) as page:
        page.locator(".vertex.query").hover()
        for selector in ("#description", "#problem", ".vertex.query", "#detail", "#slots", "#dead-letters code"):
            expect(page.locator(selector)).to_contain_text(MARKUP)
        expect(page.locator(".tile strong").first).to_have_text("0/s")
        expect(page.locator(".vertex.source")).to_contain_text("0/s")
        assert page.locator("main img, #description *, b:text-is('bold')").count() == 0


def test_it_follows_a_restore_and_says_when_the_worker_is_gone(browser):
    restoring = SlotStatus(0, restoring=True, restored_records=1, restore_total_records=4)
    statuses = [running(phase="restoring", ready=False, slots=(restoring,))]
    login = {"username": "anyone", "password": "s3same"}
    with serving(app_for(statuses, token="s3same")) as url, opened(browser, url, http_credentials=login) as page:
        expect(page.locator("#phase")).to_have_text("restoring")
        expect(page.locator("progress")).to_have_js_property("position", 0.25)
        statuses[0] = running(slots=(replace(restoring, restoring=False, state_entries=1234),))
        expect(page.locator("#slots tbody tr").first).to_contain_text("1,234")
        expect(page.locator("#phase")).to_have_text("running")
        page.context.set_offline(True)
        expect(page.locator("#phase")).to_have_text("unreachable")
