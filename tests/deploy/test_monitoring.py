import re
import subprocess

import pytest
import yaml

from monitoring.generate import generated_files
from stack.programs import find
from tests.harness import ROOT

PROMETHEUS = ROOT / "monitoring/prometheus"
(GROUP,) = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"]


def test_the_dashboards_and_the_metrics_page_are_up_to_date():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run `make generate`"


@pytest.mark.parametrize("arguments", [["check", "config", "prometheus.yml"], ["test", "rules", "alerts_test.yml"]])
def test_promtool_passes(arguments):
    done = subprocess.run([find("promtool"), *arguments], cwd=PROMETHEUS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_is_tested_both_firing_and_quiet():
    cases = yaml.safe_load((PROMETHEUS / "alerts_test.yml").read_text())["tests"]
    seen = {(check["alertname"], bool(check["exp_alerts"])) for case in cases for check in case["alert_rule_test"]}
    assert seen == {(rule["alert"], firing) for rule in GROUP["rules"] for firing in (True, False)}


def test_every_alert_links_to_its_section_of_the_runbook():
    sections = re.findall(r"^## (Headrace\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    links = {rule["alert"]: rule["annotations"]["runbook_url"] for rule in GROUP["rules"]}
    assert links == {section: f"docs/runbook.md#{section.lower()}" for section in sections}
