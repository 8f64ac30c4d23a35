"""Installs the peers under the cache folder, once for each version."""

import subprocess
import sys
from pathlib import Path
from typing import Final

from stack.programs import CACHE, find

HERE: Final = Path(__file__).parent
_QUIX_REQUIREMENT: Final = (HERE / "quix-requirements.txt").read_text().strip()
QUIX_VERSION: Final = _QUIX_REQUIREMENT.partition("==")[2]
STREAMS_VERSION: Final = "4.4.0"


def quix_python() -> Path:
    """Quix Streams pins an older confluent-kafka than Headrace is tested with."""
    venv = CACHE / f"quix-{QUIX_VERSION}"
    if not (venv / "done").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        subprocess.run(
            [venv / "bin/pip", "install", "-q", "--disable-pip-version-check", _QUIX_REQUIREMENT], check=True
        )
        (venv / "done").touch()
    return venv / "bin/python"


def streams_class_path(classes: Path) -> str:
    """Compiles the peer into `classes`."""
    jars = CACHE / f"kafka-streams-{STREAMS_VERSION}"
    if not (jars / "done").exists():
        goal = ["dependency:copy-dependencies", f"-Dkafka.version={STREAMS_VERSION}", f"-DoutputDirectory={jars}"]
        subprocess.run([find("mvn"), "--quiet", "--batch-mode", "--file", HERE / "streams/pom.xml", *goal], check=True)
        (jars / "done").touch()
    sources = sorted(HERE.glob("streams/*.java"))
    subprocess.run([find("javac"), "-cp", jars / "*", "-d", classes, *sources], check=True)
    return f"{classes}:{jars / '*'}"
