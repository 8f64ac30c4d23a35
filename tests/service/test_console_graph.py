"""The console's graph, in real browsers."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.harness import ROOT
from tests.service.browser import box, is_inside, opened, places
from tests.service.programs import LARGE, LONG_NAME, READ_TWICE, TANGLED
from tests.service.served import alone, app_for, serving

pytestmark = pytest.mark.services

EXAMPLES = {path.parent.name: path.read_text() for path in sorted(ROOT.glob("topologies/*/topology.sql"))}
PROGRAMS = {name: text for name, text in EXAMPLES.items() if "${" not in text}
PROGRAMS |= {"tangled": TANGLED, "read-twice": READ_TWICE, **LARGE}
IN_CI = {"tangled", "read-twice", "departments"}
# For each line: the least step to the right between points along it.
LEAST_STEPS = """all => all.map(line => {
    const xs = [...Array(41).keys()].map(i => line.getPointAtLength(line.getTotalLength() * i / 40).x);
    return Math.min(...xs.slice(1).map((x, i) => x - xs[i]));
})"""


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def in_view(page):
    [canvas] = places(page, "#canvas")
    return [is_inside(each, canvas) for each in places(page, ".vertex")]


@pytest.mark.parametrize("name", [pytest.param(n, marks=() if n in IN_CI else pytest.mark.soak) for n in PROGRAMS])
def test_every_box_is_in_view_legible_and_in_its_own_stage_and_rows_flow_one_way(browser, name):
    app = app_for([alone()], PROGRAMS[name])
    topology = app.test_client().get("/api/topology").json
    with serving(app) as url, opened(browser, url) as page:
        assert all(in_view(page))
        boxes, frames = places(page, ".vertex"), places(page, ".stage")
        sizes = page.eval_on_selector_all(".name", "all => all.map(one => parseFloat(getComputedStyle(one).fontSize))")
        steps = page.eval_on_selector_all(".edge", LEAST_STEPS)
    assert min(sizes) >= 11
    assert len(steps) == len(topology["edges"])
    # Only a stream that feeds itself, and a query that searches the table that it writes, lead back.
    assert sum(step < 0 for step in steps) == (2 if name == "tangled" else 0)
    assert not any(overlap(a, b) for a, b in [*combinations(boxes, 2), *combinations(frames, 2)])
    for vertex, place in zip(topology["vertices"], boxes, strict=True):
        stages = zip(topology["stages"], frames, strict=True)
        assert [stage["name"] for stage, frame in stages if overlap(place, frame)] == [*filter(None, [vertex["stage"]])]
    if name == "read-twice":
        assert next(vertex["stage"] for vertex in topology["vertices"] if vertex["name"] == "Totals")


def test_a_large_topology_is_zoomed_panned_fitted_and_searched_and_a_query_is_shown_whole(browser):
    with serving(app_for([alone()], LARGE["fan"])) as url, opened(browser, url) as page:
        page.get_by_role("button", name="Zoom in").click()
        page.mouse.move(100, 480)
        page.mouse.wheel(0, -300)
        page.wait_for_function("() => document.querySelector('.vertex').offsetHeight > 25")
        assert not all(in_view(page))
        before = places(page, ".vertex")[0]["top"]
        page.mouse.down()
        page.mouse.move(100, 380, steps=3)
        page.mouse.up()
        assert places(page, ".vertex")[0]["top"] == pytest.approx(before - 100, abs=1)
        page.get_by_role("button", name="Fit").click()
        assert all(in_view(page))

        page.get_by_label("Find a node").fill("CAME-BACK")
        expect(page.locator(".vertex.match")).to_have_count(1)
        page.keyboard.press("Enter")
        expect(box(page, LONG_NAME)).to_be_in_viewport(ratio=0.99)
        sql = "INSERT INTO Totals24 SELECT a, sum(amount) AS total FROM Orders[amount > 24] GROUP BY a"
        for selector, text in {"#detail-name": LONG_NAME, "#detail-kind": "aggregate query", ".sql": sql}.items():
            expect(page.locator(selector)).to_have_text(text)
            expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
            assert page.locator(selector).evaluate("one => one.scrollWidth <= one.clientWidth")
