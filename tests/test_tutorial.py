"""Types the tutorial's commands, on real Kafka and Redis, and compares what they print with the page."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from stack.server import free_port
from tests.cli.commands import headrace
from tests.harness import HEADRACE, ROOT, eventually

PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
# A command, with its here-document if it has one.
_COMMAND = r"[^\n]*<<'END'\n.*?\nEND|[^\n]+"
# Times, and a topic's rate in the last minute.
_CHANGING = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d{13}\b|(?<=KB) +[\d.]+")


def steps():
    """Each command, and what the page shows of its output."""
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", PAGE):
        if language == "console":
            yield from re.findall(r"(?ms)^\$ ([^\n]+)\n(.*?)(?=^\$ |\Z)", block)
        else:
            yield from ((command, "") for command in re.findall(_COMMAND, block, re.DOTALL))


def run(command):
    if command.startswith("headrace ") and not re.search("[<>|]", command):
        outcome = headrace(*shlex.split(command)[1:], at_terminal=True)
        assert outcome.status == 0, outcome.err
        return outcome.out
    return subprocess.check_output(["bash", "-c", command], text=True)


def steady(output):
    """A topic's records have no order across partitions, and a table's rule is as wide as its times."""
    lines = [" ".join(line.split()) for line in _CHANGING.sub("", output).splitlines() if not line.startswith("--")]
    return sorted(lines) if output.startswith("{") else lines


def test_the_tutorial_prints_what_it_shows(deployment, tmp_path, monkeypatch):
    ours = {"BROKERS": deployment.brokers, "REDIS": deployment.redis_url, "TOPIC_PREFIX": deployment.prefix}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(HEADRACE).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HEADRACE_NAME", deployment.name)
    venv, install, *commands = steps()
    # tests/deploy/test_install.py installs the package.
    assert "venv" in venv[0] and install[0].startswith("pip install")

    for command, shown in commands:
        if variable := re.match(r"export HEADRACE_(\w+)=", command):
            monkeypatch.setenv(f"HEADRACE_{variable[1]}", ours[variable[1]])
        elif command.startswith("headrace worker"):
            port = free_port()
            settings = {f"HEADRACE_{name}": value for name, value in ours.items()}
            settings |= {"HEADRACE_NAME": deployment.name, "HEADRACE_HTTP_PORT": str(port)}
            worker = deployment.launch(shlex.split(command)[1:], port, settings).wait_ready(120)
        elif command.startswith("headrace reset"):
            assert worker.get("/")[0] == 200 and worker.stop() == 0
            run(command)
        elif shown and deployment.workers:
            eventually(lambda command=command, shown=shown: steady(run(command)) == steady(shown), what=command)
        else:
            printed = run(command)
            assert not shown or steady(printed) == steady(shown)

    topics = {row["topic"] for row in headrace("topics", "--all").events}
    assert topics == {"orders", "LargeOrders", "Revenue", deployment.dead_letters}
