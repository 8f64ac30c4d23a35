"""Headrace as users install it, into an empty environment and away from the checkout."""

import json
import shutil
import subprocess
import sys
import venv

import pytest

from tests.harness import ROOT

pytestmark = [pytest.mark.soak, pytest.mark.timeout(600)]

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    (built,) = folder.glob("*.whl")
    return built


def git_url(_folder):
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def dependencies(tmp_path_factory):
    """An environment that starts empty. The second install finds the dependencies of the first."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture
def environment(dependencies):
    yield dependencies
    subprocess.run([*PIP, "--python", dependencies / "bin/python", "uninstall", "--yes", "headrace"], check=True)


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_runs_a_topology_and_holds_the_console(package, environment, tmp_path):
    programs = environment / "bin"
    assert not (programs / "headrace").exists()
    options = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([*PIP, "--python", programs / "python", "install", *options, package(tmp_path)], check=True)
    rooms = shutil.copytree(ROOT / "topologies/rooms", tmp_path / "rooms")

    printed = subprocess.check_output(
        [programs / "headrace", "run", "topology.sql", "--input", "events.jsonl"], cwd=rooms
    )
    expected = (rooms / "expected.jsonl").read_text()
    assert list(map(json.loads, printed.splitlines())) == list(map(json.loads, expected.splitlines()))
    # Help imports every command, so a dependency that is not declared fails here.
    subprocess.run([programs / "headrace", "--help"], check=True, cwd=rooms)
    subprocess.run([programs / "python", "-c", "import headrace.service.api, waitress"], check=True, cwd=rooms)
    assert list(environment.glob("lib/*/site-packages/headrace/service/console/index.html"))
