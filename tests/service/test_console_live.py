"""The console in a real browser, on one app of two real workers. The last two tests stop parts of it."""

import json
import re
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest
from playwright.sync_api import Page, expect

from stack.redis import Redis
from tests.harness import Deployment, eventually
from tests.service.browser import box, open_tab, opened, tile

PROGRAM = """
CREATE STREAM Sales (shop string, item string, units string);
CREATE STREAM Offers (item string);
CREATE STREAM Slow (n int);
CREATE STREAM Broken (n int);
CREATE TRIGGER Tick WITH (interval = 1 sec);
CREATE TABLE Offered WITH (replicated='true', primary.key='item') (item string);
CREATE STORE Shops WITH (type='sql', url='sqlite:///DATABASE') (shop string, town string);
CREATE WINDOW Latest (item string) length(3);

@info(name='parse') INSERT INTO Parsed SELECT shop, item, cast(units, 'long') AS units FROM Sales;
@info(name='offer') UPDATE OR INSERT INTO Offered ON Offered.item == item SELECT item FROM Offers;
@info(name='match') INSERT INTO Matched SELECT p.item FROM Parsed AS p LEFT JOIN Offered AS o ON o.item == p.item;
@info(name='keep') INSERT INTO Latest SELECT item FROM Parsed;
@info(name='recent') INSERT INTO Recent SELECT count() AS n FROM Latest;
INSERT INTO Towns SELECT t.town FROM Slow AS s LEFT JOIN Shops AS t ON t.shop == 'quay';
INSERT INTO Whole SELECT n FROM Broken;
INSERT INTO Ticks SELECT triggered_time FROM Tick;
CREATE AGGREGATION Hourly SELECT shop, count() AS sales FROM Parsed GROUP BY shop AGGREGATE EVERY min ... hour;
CREATE VIEW Takings AS SELECT shop, sum(units) AS units FROM Parsed GROUP BY shop;
"""
SALES_A_SECOND, SLOW_PERIOD_S = 12, 3
BAD_RECORDS = 60


@dataclass
class Live:
    deployment: Deployment
    redis: Redis
    page: Page
    stop_sending: threading.Event


@contextmanager
def sending(deployment):
    """By the clock, so that a pause is made up for."""
    stop, start = threading.Event(), time.monotonic()

    def send():
        number = 0
        while not stop.wait(max(0, start + number / SALES_A_SECOND - time.monotonic())):
            sale = {"shop": ("quay", "mill")[number % 2], "item": f"item-{number % 5}", "units": "2"}
            deployment.send("Sales", sale, partition=number % 2, flush=False)
            deployment.send("Offers", {"item": sale["item"]}, flush=False)
            if number % (SALES_A_SECOND * SLOW_PERIOD_S) == 0:
                deployment.send("Slow", {"n": number}, flush=False)
            number += 1

    (thread := threading.Thread(target=send)).start()
    try:
        yield stop
    finally:
        stop.set()
        thread.join()


@pytest.fixture(scope="module")
def live(brokers, browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with closing(sqlite3.connect(folder / "shops.db", isolation_level=None)) as database:
        database.executescript("create table Shops (shop text, town text); insert into Shops values ('quay', 'Ghent')")
    with Redis() as redis, Deployment(brokers, redis.url, folder) as deployment:
        for topic, partitions in {"Sales": 2, "Offers": 1, "Slow": 1, "Broken": 1}.items():
            deployment.create_topic(topic, partitions)
        deployment.send("Sales", {"shop": "quay", "item": "oar", "units": "a dozen"})
        for number in range(BAD_RECORDS):
            deployment.send("Broken", f"bad record {number}.".encode(), flush=False)
        file = deployment.topology(PROGRAM.replace("DATABASE", str(folder / "shops.db")))
        # The first writes the dead letters, and the second serves the page.
        first = deployment.start_worker(file, "--partitions", 2).wait_ready()
        with sending(deployment) as stop:
            eventually(lambda: first.metric("headrace_dead_letters_total") == BAD_RECORDS + 1)
            second = deployment.start_worker(file).wait_ready()
            eventually(lambda: second.metric("headrace_slot_owned") == 1)
            with opened(browser, second.url) as page:
                yield Live(deployment, redis, page, stop)


def run(page, statement):
    open_tab(page, "Data")
    page.get_by_label("A read-only query").fill(statement)
    page.keyboard.press("Control+Enter")


def test_a_source_that_gets_only_bad_records_is_marked_as_failing(live):
    expect(box(live.page, "Broken")).to_contain_text("failing")
    expect(live.page.locator("#problems")).to_contain_text(re.compile("Failing.*Broken"))
    expect(live.page.locator(".vertex.failing")).to_have_count(1)


def test_any_node_shows_its_fields_and_rows(live):
    page = live.page
    for name, fields, cells in [
        ("Sales", "shop stringitem stringunits string", r"(quay|mill)item-\d2"),
        ("Parsed", "shop stringitem stringunits long", "quay.*mill|mill.*quay"),
        ("Recent", "n long", r"^3\d\d:"),
        ("Latest", "item string", r"^(item-\d){3}$"),
        ("Broken", "n int", "JSON"),
    ]:
        box(page, name).click()
        expect(page.locator(".fields")).to_have_text(fields)
        expect(page.locator(".samples tbody")).to_have_text(re.compile(cells))
    page.keyboard.press("Escape")


def test_a_view_is_a_live_table_and_a_plot(live):
    page = live.page
    box(page, "Takings").click()
    page.get_by_role("button", name="Open as a live table or plot").click()
    expect(page.locator("#answer td:first-child")).to_have_text(["mill", "quay"])
    expect(page.locator("#answer td").last).not_to_have_text(page.locator("#answer td").last.inner_text())
    page.get_by_label("Plot", exact=True).check()
    expect(page.locator(".bars li")).to_have_count(2)
    run(page, "select sum(units) as units from Takings")
    expect(page.locator(".plot circle").nth(1)).to_be_visible()
    page.get_by_label("Table", exact=True).check()


@pytest.mark.parametrize(("name", "cell"), [("Hourly", "mill"), ("Shops", "Ghent")])
def test_the_suggested_statement_gives_rows(live, name, cell):
    open_tab(live.page, "Data")
    live.page.locator("#stores button", has_text=name).click()
    expect(live.page.get_by_label("A read-only query")).to_have_value(re.compile(f"from {name} "))
    expect(live.page.locator("#answer td", has_text=cell).first).to_be_visible()


def test_a_count_of_no_rows_is_zero(live):
    run(live.page, "select count() as n from Offered on item == 'none'")
    expect(live.page.locator("#answer td")).to_have_text(["0"])


def test_many_dead_letters_are_paged_filtered_and_dated_and_hold_still(live):
    page, letters = live.page, live.page.locator("#dead-letters li")
    open_tab(page, "Dead letters")
    expect(letters).to_have_count(25)
    expect(letters.first.locator("time")).to_have_text(re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$"))
    before = letters.all_inner_texts()
    live.deployment.send("Broken", b"the latest")
    expect(page.get_by_role("button", name="Show new letters")).to_be_visible()
    assert letters.all_inner_texts() == before

    for button, number in [("Older", 2), ("Older", 3), ("Newer", 2), ("Newer", 1)]:
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator("#letters-note")).to_have_text(f"Page {number} · {11 if number == 3 else 25} letters")
    assert letters.all_inner_texts() == before
    page.get_by_role("button", name="Show new letters").click()
    expect(letters.first).to_contain_text("the latest")

    page.get_by_label("Text", exact=True).fill("record 17.")
    expect(letters.locator("code")).to_have_text(["bad record 17."])
    page.get_by_label("Text", exact=True).fill("")
    page.get_by_label("Cause").select_option("query")
    expect(letters).to_have_text([re.compile("query parse on Sales.*a dozen")])
    page.get_by_label("To", exact=True).fill("2001-01-01T00:00")
    expect(letters).to_have_text(["No letter fits."])


def test_every_node_has_the_whole_apps_true_rate(live):
    page = live.page
    open_tab(page, "Topology")
    page.keyboard.press("Escape")
    expect(page.locator("#share")).to_have_text("Whole app · 2 workers · 2 slots")
    alike = ["Sales", "parse", "Parsed", "offer", "Offered", "Matched", "Latest", "recent", "Recent", "Hourly"]

    def is_true(name, per_s):
        figures = re.findall(r"([\d.]+)/s", box(page, name).locator(".figure").inner_text())
        return figures and all(float(figure) == pytest.approx(per_s, rel=0.25) for figure in figures)

    for name, per_s in {**dict.fromkeys(alike, SALES_A_SECOND), "Tick": 1}.items():
        eventually(lambda name=name, per_s=per_s: is_true(name, per_s), what=f"the rate of {name}")
    box(page, "recent").click()
    eventually(
        lambda: float(page.locator("#detail dd").first.inner_text()[:-2]) == pytest.approx(SALES_A_SECOND, rel=0.25)
    )


def test_a_slow_stream_has_its_rate_and_has_it_at_once_after_a_reload(live):
    page = live.page
    expect(box(page, "Slow")).to_contain_text(re.compile(r"0\.[34]\d?/s"))
    page.reload()
    figure = box(page, "Slow").locator(".figure")
    first = eventually(lambda: "/" in (text := figure.inner_text()) and text)
    assert not first.startswith("0/s")


def test_a_job_with_shuffles_that_has_caught_up_has_no_lag(live):
    """The trigger keeps progress and commit markers flowing through the shuffles."""
    live.stop_sending.set()
    assert live.page.locator(".shuffle").count()
    worker = live.deployment.workers[1]
    eventually(lambda: json.loads(worker.get("/api/figures")[1])["trends"]["lag_records"][-3:] == [0, 0, 0])
    expect(tile(live.page, "Lag").locator("strong")).to_have_text("0")


def test_the_dead_letters_outlast_the_worker_that_wrote_them(live):
    assert live.deployment.workers[0].stop() == 0
    live.page.reload()
    expect(live.page.locator("#share")).to_have_text("Whole app · 1 worker · 2 slots")
    open_tab(live.page, "Dead letters")
    live.page.get_by_label("Text", exact=True).fill("record 0.")
    expect(live.page.locator("#dead-letters code")).to_have_text(["bad record 0."])
    expect(tile(live.page, "Dead letters")).to_contain_text(re.compile(r"6[12]"))


def test_without_redis_the_size_of_state_is_unknown_and_the_page_says_why(live):
    state = tile(live.page, "State")
    expect(state.locator("strong")).to_have_text(re.compile(r"[1-9].*iB"))
    live.redis.stop()
    expect(state.locator("strong")).to_have_text("Unknown")
    expect(state).to_contain_text(f"can't reach Redis at {live.redis.address}")
    expect(live.page.locator("#problems")).to_contain_text("Redis")
