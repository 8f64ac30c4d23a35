"""Types the manual's commands, and compares what they print with the page."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from stack.server import free_port
from tests.cli.commands import headrace
from tests.harness import HEADRACE, ROOT, eventually

# A command, with its here-document if it has one.
_COMMAND = r"[^\n]*<<'END'\n.*?\nEND|[^\n]+"
# Times, and a topic's rate in the last minute.
_CHANGING = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{13}\b|(?<=KB) +[\d.]+")


def blocks(page, section=None):
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"(?s)```(\w+)\n(.*?)```", text)


def steps(page, section=None):
    """Each command, and what the page shows of its output."""
    found = []
    for language, block in blocks(page, section):
        if language == "console":
            found += re.findall(r"(?ms)^\$ ([^\n]+)\n(.*?)(?=^\$ |\Z)", block)
        elif language == "sh":
            found += [(command, "") for command in re.findall(_COMMAND, block, re.DOTALL)]
    assert found
    return found


def run(command):
    """What it prints. `headrace` runs in this process, at a terminal unless its output goes to a file."""
    if not command.startswith("headrace ") or "<<" in command:
        path = f"{Path(HEADRACE).parent}{os.pathsep}{os.environ['PATH']}"
        return subprocess.check_output(["bash", "-c", command], text=True, env=os.environ | {"PATH": path})
    line, _, file = command.partition(" > ")
    outcome = headrace(*shlex.split(line)[1:], at_terminal=not file)
    assert outcome.status == 0, f"{command}\n{outcome.err}"
    if file:
        Path(file).write_text(outcome.out)
    return outcome.out


def steady(output):
    """A topic's records have no order across partitions, and a table's rule is as wide as its times."""
    lines = [" ".join(line.split()) for line in _CHANGING.sub("", output).splitlines() if not line.startswith("--")]
    return sorted(lines) if output.startswith("{") else lines


def follow(page, section=None):
    for command, shown in steps(page, section):
        printed = run(command)
        assert not shown or steady(printed) == steady(shown), command


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_tutorial_and_the_pages_that_go_on_with_its_job(deployment, folder, monkeypatch):
    ours = {"BROKERS": deployment.brokers, "REDIS": deployment.redis_url, "TOPIC_PREFIX": deployment.prefix}
    variables = {f"HEADRACE_{name}": value for name, value in (ours | {"NAME": deployment.name}).items()}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # tests/deploy/test_install.py installs the package.
    (venv, _), (install, _), *commands, (reset, _) = steps("docs/tutorial.md")
    assert "venv" in venv and install.startswith("pip install")

    for command, shown in commands:
        if variable := re.match(r"export (\w+)=", command):
            assert variable[1] in variables
        elif command.startswith("headrace worker"):
            port = free_port()
            worker = deployment.launch(shlex.split(command)[1:], port, variables | {"HEADRACE_HTTP_PORT": str(port)})
            worker.wait_ready(120)
        elif shown and deployment.workers:
            eventually(lambda command=command, shown=shown: steady(run(command)) == steady(shown), what=command)
        else:
            printed = run(command)
            assert not shown or steady(printed) == steady(shown), command
    assert worker.get("/")[0] == 200

    follow("docs/testing.md", "On Kafka")
    follow("docs/state.md", "Querying")
    follow("docs/dead-letters.md")
    [(status, shown)] = steps("docs/state.md", "Sizing")
    assert steady(run(status))[0] == steady(shown)[0]
    assert worker.stop() == 0
    follow("docs/changing-a-topology.md", "Rescale")
    follow("docs/changing-a-topology.md", "Run a changed file")

    run(reset)
    topics = {row["topic"] for row in headrace("topics", "--all").events}
    assert topics - {f"{deployment.dead_letters}.resent"} == {
        "orders",
        "LargeOrders",
        "Revenue",
        deployment.dead_letters,
    }


def test_the_readmes_way_from_a_topic_to_a_job(deployment, folder, monkeypatch):
    for name, value in {
        "BROKERS": deployment.brokers,
        "TOPIC_PREFIX": deployment.prefix,
        "NAME": deployment.name,
    }.items():
        monkeypatch.setenv(f"HEADRACE_{name}", value)
    deployment.send("orders", {"id": 1, "total": 180})
    [block] = [text for _, text in blocks("README.md") if "headrace infer" in text]
    _, *first, preview, worker = (re.sub(r" +# .*", "", line) for line in block.splitlines())

    assert "orders" in "".join(map(run, first))
    assert run(f"{preview} --no-follow").split()[-2:] == ["1", "180"]
    run(re.sub(r"--redis \S+", f"--redis {deployment.redis_url} --dry-run", worker))


def test_a_new_project_passes_and_then_fails_as_shown(folder):
    follow("docs/testing.md", "Start a project")
    expected = folder / "shop/expected.jsonl"
    expected.write_text(expected.read_text().replace("4.0", "4.5"))

    assert blocks("docs/testing.md", "Expected output") == [("text", headrace("test", "shop").out)]


def test_the_sample_files_run(folder):
    samples = dict(blocks("docs/files.md"))
    (folder / "events.jsonl").write_text(samples["json"])
    (folder / "march.csv").write_text(samples["csv"])
    (folder / "topology.sql").write_text(
        "CREATE STREAM Orders (shop string, amount double);"
        "CREATE TABLE Shops WITH (type='kafka', key='shop') (shop string);"
        "INSERT INTO Out SELECT * FROM Orders;"
    )

    from_json, from_csv = (headrace(*shlex.split(command)[1:]) for command, _ in steps("docs/files.md"))

    assert (from_json.status, from_json.err, [row[2] for row in from_json.rows]) == (0, "", [12.5, 4, 1, 2])
    assert from_csv.rows == [[1773480600000, "quay", 1234.5]]


def test_the_security_pages_set_up_script_has_its_flags_values(folder):
    run("headrace init")

    follow("docs/security.md", "Kafka")

    script = (folder / "setup.sh").read_text()
    assert all(text in script for text in ("--partitions 12", "User:headrace", "--command-config admin.properties"))


@pytest.mark.parametrize("place", [("docs/planning.md", "Reading a plan"), ("topologies/README.md", "From files")])
def test_commands_on_the_shipped_topologies(place, monkeypatch):
    monkeypatch.chdir(ROOT)
    follow(*place)
