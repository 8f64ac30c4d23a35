"""Installs the peers under the cache folder, once for each version."""

import platform
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from typing import Final

from bench.workload import TOPOLOGIES
from stack.programs import CACHE, find

HERE: Final = Path(__file__).parent
_QUIX_REQUIREMENT: Final = (HERE / "quix-requirements.txt").read_text().strip()
QUIX_VERSION: Final = _QUIX_REQUIREMENT.partition("==")[2]
STREAMS_VERSION: Final = "4.4.0"
FLINK_VERSION: Final = "2.2.1"
# That of protobuf-java in streams/pom.xml.
_PROTOC_VERSION: Final = "4.36.2"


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
    """Compiles the Kafka Streams peer into `classes`, with the classes of its Protobuf messages."""
    classes.mkdir(exist_ok=True)
    subprocess.run([_protoc(), f"-I{TOPOLOGIES}", f"--java_out={classes}", *TOPOLOGIES.glob("*.proto")], check=True)
    return _compile("streams", STREAMS_VERSION, classes)


def flink_class_path(classes: Path) -> str:
    """Compiles the Flink peer into `classes`."""
    return _compile("flink", FLINK_VERSION, classes)


def _compile(peer: str, version: str, classes: Path) -> str:
    pom = HERE / peer / "pom.xml"
    jars = CACHE / f"{peer}-{version}-{sha256(pom.read_bytes()).hexdigest()[:8]}"
    if not (jars / "done").exists():
        _maven("--file", pom, "dependency:copy-dependencies", f"-Dpeer.version={version}", f"-DoutputDirectory={jars}")
        (jars / "done").touch()
    sources = [*(HERE / peer).glob("*.java"), *classes.glob("*.java")]
    subprocess.run([find("javac"), "-proc:none", "-cp", jars / "*", "-d", classes, *sources], check=True)
    return f"{classes}:{jars / '*'}"


def _protoc() -> Path:
    system = f"linux-{platform.machine().replace('aarch64', 'aarch_64')}"
    protoc = CACHE / f"protoc-{_PROTOC_VERSION}-{system}.exe"
    if not protoc.exists():
        artifact = f"com.google.protobuf:protoc:{_PROTOC_VERSION}:exe:{system}"
        _maven("dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={CACHE}")
        protoc.chmod(0o755)
    return protoc


def _maven(*arguments: str | Path) -> None:
    subprocess.run([find("mvn"), "--quiet", "--batch-mode", *arguments], check=True)
