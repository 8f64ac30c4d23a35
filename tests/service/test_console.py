"""The console in real browsers, over statuses that the tests write."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from headrace.runtime.backfill import Backfill
from headrace.runtime.samples import Sample
from headrace.runtime.status import HotKey, InputStatus, SlotStatus, Stall
from tests.service.browser import PHONE, box, open_tab, opened, places
from tests.service.served import add_letter, alone, app_for, serving

pytestmark = pytest.mark.services

MARKUP = "<img src=x><b>bold</b>"
SHOP = """
CREATE STREAM Clicks (page string);
CREATE TABLE Pages (page string);
@info(name = 'tally') INSERT INTO Counts SELECT page, count() AS n FROM Clicks GROUP BY page;
@info(name = 'keep') INSERT INTO Pages SELECT page FROM Clicks;
"""


def shop():
    samples = {"tally": (Sample(0, b'["home",9007199254740993]'),)}
    app = app_for([alone(samples=samples)], SHOP)
    for number in range(30):
        add_letter(app, f"record {number} " + "x" * 200)
    return app


@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_the_keyboard_alone_reaches_a_node_its_rows_and_every_panel(browser):
    with serving(shop()) as url, opened(browser, url) as page:

        def tab_to(locator):
            for _ in range(30):
                page.keyboard.press("Tab")
                if locator.evaluate("one => one === document.activeElement"):
                    assert locator.evaluate("one => getComputedStyle(one).outlineStyle") == "solid"
                    return
            raise AssertionError(f"Tab never reached {locator}")

        tab_to(box(page, "Clicks"))
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(page.locator("#detail-kind")).to_contain_text("query")
        page.keyboard.press("Escape")
        expect(page.locator("#detail")).to_be_hidden()
        page.keyboard.type("/tally")
        page.keyboard.press("Enter")
        expect(page.locator(".samples td").nth(1)).to_have_text("9007199254740993")
        expect(page.locator(".fields li")).to_have_text(["page string", "n long"])

        page.keyboard.press("Shift+Tab")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#workers")).to_contain_text("serves this page")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#dead-letters li")).to_have_count(25)
        tab_to(page.get_by_role("button", name="Older"))
        page.keyboard.press("Enter")
        expect(page.locator("#dead-letters li")).to_have_count(5)


def test_at_a_phones_width_nothing_overflows_and_a_picked_node_is_in_view(browser):
    with serving(shop()) as url, opened(browser, url, PHONE) as page:
        assert all(0 <= each["left"] < each["right"] <= PHONE["width"] for each in places(page, ".vertex, .tile"))
        box(page, "tally").click()
        expect(page.locator(".sql")).to_be_in_viewport(ratio=0.99)
        page.get_by_role("button", name="Close").click()
        for name, ready in {"Dead letters": "#dead-letters time", "Slots": "#slot-table td", "Data": "#ask"}.items():
            open_tab(page, name)
            expect(page.locator(ready).first).to_be_in_viewport()
            controls = places(page, "button, input, select, textarea, #dead-letters li")
            assert max(each["right"] for each in controls) <= PHONE["width"]
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_names_records_and_rows_are_shown_as_text(browser):
    program = f"""@App:description('{MARKUP}') CREATE STREAM constructor (a string);
        @info(name = '{MARKUP}') INSERT INTO Out SELECT a, count() AS n FROM constructor[a != '{MARKUP}'] GROUP BY a;"""
    samples = {MARKUP: (Sample(0, f'["{MARKUP}",1]'.encode()),)}
    status = alone(
        worker=MARKUP, phase="paused", problem=MARKUP, samples=samples, hot_keys=(HotKey("s", 0, MARKUP, 1),)
    )
    app = app_for([status], program)
    add_letter(app, MARKUP, error=MARKUP, stream=MARKUP, query=MARKUP, cause=MARKUP)
    with serving(app) as url, opened(browser, url) as page:
        page.locator(".vertex.query").click()
        for selector in ("#description", "#problems .bad", "#detail-name", ".sql", ".samples"):
            expect(page.locator(selector)).to_contain_text(MARKUP)
        expect(page.locator(".vertex.source")).to_have_text(re.compile(r"^constructor0/s · lag 0$"))
        page.get_by_role("button", name="See its 1 dead letter").click()
        for selector in ("#dead-letters code", "#dead-letters .cause", ".owner >> nth=0", ".hot", ".vertex.query"):
            expect(page.locator(selector)).to_contain_text(MARKUP)
        assert page.locator("body img:not(header img), b:text-is('bold')").count() == 0


def test_it_follows_a_restore_a_backfill_a_wait_and_a_stall_and_says_when_the_worker_is_gone(browser):
    restoring = SlotStatus(0, restoring=True, restored_records=1, restore_total_records=4)
    statuses = [alone(phase="restoring", ready=False, slots=(restoring,))]
    with serving(app_for(statuses)) as url, opened(browser, f"{url}/#slots") as page:
        expect(page.locator("#phase")).to_have_text("restoring")
        expect(page.locator("#slot-table progress")).to_have_js_property("position", 0.25)

        ahead = InputStatus("Clicks", 0, "Clicks", 7, paused=True, holds_time=False)
        slot = SlotStatus(0, state_entries=1234, inputs=(ahead,))
        statuses[0] = alone(slots=(slot,), backfill=Backfill(30_000, 90_000, 1000, 500))
        expect(page.locator("#backfill")).to_contain_text(re.compile("25%.*about 3 min left"))
        expect(page.locator("#backfill progress")).to_have_js_property("position", 0.25)
        expect(page.locator("#slot-table tbody")).to_contain_text(re.compile("1,234.*Clicks is ahead in event time"))
        expect(page.locator(".vertex.source .badge")).to_have_text("waits")
        open_tab(page, "Topology")
        box(page, "Clicks").click()
        expect(page.locator("#detail .note")).to_contain_text("not read until the other inputs have caught up")

        statuses[0] = replace(statuses[0], stalls=(Stall("function", "score", "`score` has not returned", 0),))
        expect(page.locator("#phase")).to_have_text("stalled")
        expect(page.locator("#problems")).to_contain_text("score has not returned")
        page.route("**/api/figures", lambda route: route.abort())
        expect(page.locator("#phase")).to_have_text("unreachable")


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_the_token_opens_it_as_a_password(browser):
    login = {"username": "anyone", "password": "s3same"}
    with serving(app_for([alone()], token="s3same")) as url, opened(browser, url, http_credentials=login) as page:
        expect(page.locator("#phase")).to_have_text("running")


def test_rows_say_what_they_answer_while_another_statement_is_typed(browser):
    with serving(shop()) as url, opened(browser, url) as page:
        open_tab(page, "Data")
        expect(page.get_by_role("button", name="Run")).to_contain_text("Ctrl+Enter")
        page.get_by_label("A read-only query").fill("select count() as n from Pages")
        expect(page.locator("#answered")).to_have_text(re.compile(r"Not run yet.* answer to select \* from Pages"))
        page.keyboard.press("Control+Enter")
        expect(page.locator("#answered")).to_have_text("Below: the answer to select count() as n from Pages")
        (label,), (answer,) = places(page, "#answered"), places(page, "#answer")
        assert (answer["left"], answer["top"]) == pytest.approx((label["left"], label["bottom"]), abs=1)
