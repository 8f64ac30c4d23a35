"""Finds the programs that the stack and the tests run, and installs those that are missing."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrace"
_CONDA_PREFIX = CACHE / "tools"


class MissingProgram(Exception):
    """A program is not installed."""


@dataclass(frozen=True)
class Packages:
    debian: str | None
    conda: str | None


PROGRAMS = {
    "java": Packages("default-jre-headless", "openjdk"),
    "javac": Packages("default-jdk-headless", "openjdk"),
    "mvn": Packages("maven", "maven"),
    "redis-server": Packages("redis-server", "redis-server"),
    "postgres": Packages("postgresql", "postgresql"),
    "prometheus": Packages("prometheus", "prometheus"),
    "promtool": Packages("prometheus", "prometheus"),
    "chromium": Packages("chromium", None),
    "firefox": Packages("firefox-esr", "firefox"),
    "openssl": Packages("openssl", "openssl"),
    "helm": Packages(None, "kubernetes-helm"),
    "docker-compose": Packages(None, "docker-compose"),
}


def _which(program: str) -> str | None:
    # Debian keeps PostgreSQL's server programs off the PATH.
    folders = [*os.get_exec_path(), _CONDA_PREFIX / "bin", *Path("/usr/lib/postgresql").glob("*/bin")]
    return shutil.which(program, path=os.pathsep.join(map(str, folders)))


def find(program: str) -> str:
    if path := _which(program):
        return path
    raise MissingProgram(f"`{program}` is not installed: put it on the PATH, or run `python -m stack install`")


def _missing(programs: Iterable[str]) -> list[str]:
    return [program for program in programs if not _which(program)]


def install(programs: list[str]) -> list[str]:
    """Installs from Debian when run as root, and the rest from conda-forge. Returns what is still missing."""
    debian = {package for program in _missing(programs) if (package := PROGRAMS[program].debian)}
    if debian and os.geteuid() == 0 and shutil.which("apt-get"):
        unattended = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-qqy", "--no-install-recommends", *debian], check=True, env=unattended)

    conda = {package for program in _missing(programs) if (package := PROGRAMS[program].conda)}
    if conda:
        _from_conda_forge(_CONDA_PREFIX, conda)
    return _missing(programs)


def _from_conda_forge(prefix: Path, packages: Iterable[str]) -> None:
    if client := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda"):
        verb = "install" if (prefix / "conda-meta").exists() else "create"
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([client, verb, "-qy", "-p", str(prefix), *channel, *packages], check=True)


def conda_release(package: str, version: str, program: str | None = None) -> Path:
    """The program of one release, in a folder of its own. It is fetched once, when a soak test first asks."""
    path = CACHE / f"{package}-{version}" / "bin" / (program or package)
    if not path.exists():
        _from_conda_forge(path.parent.parent, [f"{package}={version}"])
    if not path.exists():
        raise MissingProgram(f"{package} {version} comes from conda-forge: install micromamba, mamba or conda")
    return path


def maven_jars(name: str, version: str) -> Path:
    """The folder with the jars that NAME-pom.xml lists. They are fetched once."""
    jars = CACHE / f"{name}-{version}"
    if not (jars / "done").exists():
        pom = Path(__file__).with_name(f"{name}-pom.xml")
        goal = ["dependency:copy-dependencies", f"-D{name}.version={version}", f"-DoutputDirectory={jars}"]
        subprocess.run([find("mvn"), "--quiet", "--batch-mode", "--file", str(pom), *goal], check=True)
        (jars / "done").touch()
    return jars
