"""What Compose and Helm make of the project's files."""

import json
import os
import subprocess

import yaml

from stack.programs import find
from tests.harness import ROOT


def compose():
    """The services, with every anchor and variable resolved."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
    command = [find("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=clean))["services"]


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Never with the kubeconfig, or the settings for Helm, of whoever runs the tests."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBE"))}
    command = [find("helm"), *arguments, "--kubeconfig", kubeconfig, *(["--values", "-"] if values else [])]
    return subprocess.run(command, cwd=ROOT, env=clean, input=json.dumps(values), capture_output=True, text=True)


def chart(*arguments, values=None):
    """The resources of a release called `plant`, by kind and name."""
    done = helm("template", "plant", "helm", "--namespace", "factory", *arguments, values=values)
    assert done.returncode == 0, done.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout) if each}


def dockerfile():
    """Each stage's instructions, as (verb, rest)."""
    stages = []
    for line in (ROOT / "workers/Dockerfile").read_text().splitlines():
        if line and not line.startswith("#"):
            verb, _, rest = line.partition(" ")
            if verb == "FROM":
                stages.append([])
            stages[-1].append((verb, rest))
    return stages


def image_environment():
    return dict(pair.split("=", 1) for verb, rest in dockerfile()[-1] if verb == "ENV" for pair in rest.split())


def assert_it_serves(worker, token):
    """The worker is ready, and its API asks for the token."""
    worker.wait_ready()
    assert [worker.get(path)[0] for path in ("/healthz", "/metrics", "/", "/api/status")] == [200, 200, 401, 401]
    for path in ("/", "/console/main.js", "/api/status"):
        assert worker.get(path, {"Authorization": f"Bearer {token}"})[0] == 200
