"""One run of `make up`: real workers under the generator's load, with Prometheus and Chromium looking on."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml
from confluent_kafka import Producer
from playwright.sync_api import expect

from stack.programs import find
from stack.server import port_is_free
from tests.harness import HEADRACE, ROOT, eventually, http
from tests.service.browser import box, launched, open_tab, opened

pytestmark = pytest.mark.services

TOPOLOGIES = {"rooms", "logins", "purchases", "stock", "revenue"}
DASHBOARDS = [json.loads(path.read_text()) for path in sorted(ROOT.glob("monitoring/grafana/dashboards/*.json"))]
PANELS = [panel for dashboard in DASHBOARDS for panel in dashboard["panels"] if panel["type"] != "row"]
(ALERTS,) = [
    group["rules"] for group in yaml.safe_load((ROOT / "monitoring/prometheus/alerts.yml").read_text())["groups"]
]
# What Grafana would put in.
VARIABLES = {"$topology": f"({'|'.join(TOPOLOGIES)})", "$__rate_interval": "1m", "$__range": "15m"}


@dataclass
class Up:
    process: subprocess.Popen
    addresses: dict
    scratch: Path

    def prometheus(self, path, **parameters):
        status, text = http(f"{self.addresses['prometheus'][0]}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, text
        return json.loads(text)["data"]

    def query(self, expression):
        return self.prometheus("query", query=expression)["result"]

    def send(self, topic, value):
        producer = Producer({"bootstrap.servers": self.addresses["kafka"][0]})
        producer.produce(topic, value)
        assert producer.flush(60) == 0


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    for program in ("java", "redis-server", "prometheus"):
        find(program)
    scratch = tmp_path_factory.mktemp("up")
    command = [sys.executable, "-m", "stack", "up", "--any-ports", "--slots", "2"]
    environment = {**os.environ, "TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            addresses = defaultdict(list)
            for line in process.stdout:
                if line.startswith("Events are flowing"):
                    break
                name, address = line.split()
                addresses[name].append(address)
            assert set(addresses) == {"kafka", "redis", "prometheus", *TOPOLOGIES}
            yield Up(process, addresses, scratch)
        finally:
            process.terminate()


def test_the_console_shows_live_figures_dead_letters_and_stored_rows_as_text(up):
    markup = "<img src=x><b>bold</b>"
    up.send("StockCounts", json.dumps({"product": "pole", "depot": markup, "units": 7}))
    up.send("StockCounts", markup)
    (url,) = up.addresses["stock"]
    eventually(lambda: ask(url, "select * from Stock on product == 'pole'")["rows"], what="the row to be stored")
    eventually(lambda: "bold" in http(f"{url}/api/dead-letters?text=bold")[1], what="the dead letter")
    with launched() as browser, opened(browser, url) as page:
        expect(page.locator("#phase")).to_have_text("running")
        for name in ("StockCounts", "Enquiries", "availability", "Availability"):
            expect(box(page, name).locator(".figure")).to_contain_text(re.compile(r"[1-9][\d.,]*/s"))
        expect(page.locator(".vertex.source").first).to_contain_text(re.compile(r"lag \d"))
        expect(page.locator(".shuffle").first).to_have_text("by product")
        expect(page.locator("#share")).to_have_text("Whole app · 2 workers · 2 slots")
        open_tab(page, "Dead letters")
        page.get_by_label("Text", exact=True).fill(markup)
        expect(page.locator("#dead-letters li", has_text=markup)).to_contain_text("StockCounts · partition")

        open_tab(page, "Data")
        page.get_by_label("A read-only query").fill("select depot, units from Stock on product == 'pole'")
        page.get_by_role("button", name="Run").click()
        expect(page.locator("#answer td")).to_have_text([markup, "7"])
        assert page.locator("main img, b:text-is('bold')").count() == 0
        page.get_by_label("A read-only query").fill("select * from Stok")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#answer .error")).to_contain_text("did you mean `Stock`")


def ask(url, statement):
    body = json.dumps({"query": statement}).encode()
    status, text = http(f"{url}/api/query", body, {"Content-Type": "application/json"})
    assert status == 200, text
    return json.loads(text)


def test_the_commands_of_the_operations_page_print_what_it_shows(up):
    page = (ROOT / "docs/operations.md").read_text()
    (setting, _), *steps = re.findall(r"^\$ (.*)\n({.*\n)?", page, re.MULTILINE)
    environment = {"HEADRACE_BROKERS": up.addresses["kafka"][0], "HEADRACE_REDIS": up.addresses["redis"][0]}
    environment["PATH"] = f"{Path(HEADRACE).parent}{os.pathsep}{os.environ['PATH']}"

    def run(command):
        return subprocess.run(f"{setting}; {command}", shell=True, cwd=ROOT, env=environment, stdout=subprocess.PIPE)

    def timeless(text):
        return re.sub(r'"time":\d+', "", text)

    assert len(steps) == 5
    for command, shown in steps:
        if shown:
            printed = eventually(lambda command=command: run(command).stdout, what=command)
            assert timeless(printed.decode()) == timeless(shown)
        else:
            assert run(command).returncode == 0
    (url,) = up.addresses["stock"]
    eventually(lambda: "seven oars" in http(f"{url}/api/dead-letters?text=seven")[1], what="the dead letter")

    body, shown = re.search(r"-d '(.*)'\n(.*)", (ROOT / "docs/console.md").read_text()).groups()
    assert ask(url, json.loads(body)["query"]) == json.loads(shown)


def test_prometheus_finds_every_worker_and_every_topology_gives_results(up):
    workers = sum(len(up.addresses[name]) for name in TOPOLOGIES)
    eventually(lambda: len(up.query('up{job="headrace"} == 1')) == workers, what="every worker to be scraped")
    giving = "sum by (topology) (rate(headrace_events_out_total[1m])) > 0"
    eventually(lambda: {each["metric"]["topology"] for each in up.query(giving)} == TOPOLOGIES, 120, "results")
    assert set(up.prometheus("label/topology/values", **{"match[]": 'up{job="headrace"}'})) == TOPOLOGIES


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_panel_gets_data(up, panel):
    def labels_of_numbers(target):
        expression = re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], target["expr"])
        if target.get("instant"):
            return [each["metric"] for each in up.query(expression) if each["value"][1] != "NaN"]
        now = time.time()
        lines = up.prometheus("query_range", query=expression, start=now - 900, end=now, step=5)["result"]
        return [line["metric"] for line in lines if any(value != "NaN" for _, value in line["values"])]

    assert panel["targets"]
    for target in panel["targets"]:
        found = eventually(lambda target=target: labels_of_numbers(target), 30, target["expr"])
        in_legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(in_legend <= set(labels) for labels in found)


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert["alert"])
def test_every_alert_runs_on_series_that_exist(up, alert):
    up.query(alert["expr"])
    selectors = re.findall(r"\b(?:headrace_\w+|up)\b(?:{[^}]*})?", alert["expr"])
    assert selectors
    assert [selector for selector in selectors if not up.query(selector)] == []


def test_a_bad_record_sets_off_its_alert_and_nothing_critical_holds(up):
    up.send("Purchases", "not JSON")

    def firing():
        alerts = up.prometheus("alerts")["alerts"]
        return {
            (each["labels"]["alertname"], each["labels"]["topology"]) for each in alerts if each["state"] == "firing"
        }

    eventually(lambda: ("HeadraceDeadLetters", "purchases") in firing(), 90, "the alert")
    for alert in ALERTS:
        if alert["labels"]["severity"] == "critical":
            eventually(lambda alert=alert: not up.query(alert["expr"]), what=f"{alert['alert']} to be quiet")


def test_ctrl_c_stops_everything_and_deletes_its_data(up):
    """Last, since it ends the stack that the others share."""
    assert list(up.scratch.glob("headrace-*"))
    up.process.send_signal(signal.SIGINT)
    # Every worker and the generator inherit standard output, so it ends only when they all have.
    up.process.communicate(timeout=120)
    assert up.process.returncode == 0
    ports = [urlsplit("//" + address.split("//")[-1]).port for each in up.addresses.values() for address in each]
    assert [port for port in ports if not port_is_free(port)] == []
    assert list(up.scratch.glob("headrace-*")) == []
