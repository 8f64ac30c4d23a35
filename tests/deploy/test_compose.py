import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from headrace.service.access import Access
from stack import containers, kafka, redis
from stack.server import free_port
from tests.deploy import rendered
from tests.harness import ROOT, Worker

WORKERS = ["logins", "purchases", "revenue", "rooms", "stock"]


@pytest.fixture(scope="module")
def services():
    return rendered.compose()


def test_ports_are_published_on_loopback_alone(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_no_default_is_a_known_secret(services):
    settings = [pair for service in services.values() for pair in service.get("environment", {}).items()]
    assert [name for name, value in settings if value and re.search("(TOKEN|PASSWORD|SECRET|KEY)$", name)] == []
    assert Access(rendered.image_environment()["HEADRACE_HTTP_HOST"], "").closed
    assert services["grafana"]["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_every_image_is_pinned(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    images += [stage[0][1].split()[0] for stage in rendered.dockerfile()]
    assert [image for image in images if not re.search(r":v?\d+\.\d+\.\d+", image)] == []
    assert (services["kafka"]["image"], services["redis"]["image"]) == (containers.KAFKA_IMAGE, containers.REDIS_IMAGE)


def test_services_start_once_those_they_need_are_healthy(services):
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["generator"]
    needs = {name: service.get("depends_on", {}) for name, service in services.items()}
    assert {need["condition"] for each in needs.values() for need in each.values()} == {"service_healthy"}
    assert all(sorted(needs[name]) == ["kafka", "redis"] for name in WORKERS)
    assert sorted(needs["generator"]) == WORKERS


def test_kafka_and_redis_are_set_up_as_the_native_ones_are(services):
    shared = {containers.kafka_variable(name): value for name, value in kafka.SETTINGS.items()}
    assert shared.items() <= services["kafka"]["environment"].items()
    flags = services["redis"]["command"][1:]
    assert dict(zip(flags[::2], flags[1::2], strict=True)) == {f"--{name}": v for name, v in redis.SETTINGS.items()}


def test_the_broker_advertises_one_address_to_the_host_and_one_to_containers(services):
    broker = services["kafka"]
    advertised = dict(each.split("://") for each in broker["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(","))
    listening = dict(each.split("://:") for each in broker["environment"]["KAFKA_LISTENERS"].split(","))
    (port,) = broker["ports"]
    assert (advertised["HOST"], listening["HOST"]) == (f"127.0.0.1:{port['published']}", str(port["target"]))
    assert advertised["INTERNAL"] == f"kafka:{listening['INTERNAL']}"
    clients = {services[name]["environment"]["HEADRACE_BROKERS"] for name in [*WORKERS, "generator"]}
    assert clients == {advertised["INTERNAL"]}


def test_workers_can_be_scaled_and_prometheus_finds_them(services):
    assert sorted(name for name, service in services.items() if (service["command"] or [""])[0] == "worker") == WORKERS
    assert not any("container_name" in services[name] or "published" in services[name]["ports"][0] for name in WORKERS)
    (job,) = yaml.safe_load((ROOT / "monitoring/prometheus/prometheus.yml").read_text())["scrape_configs"]
    (discovery,) = job["dns_sd_configs"]
    assert sorted(discovery["names"]) == WORKERS
    assert str(discovery["port"]) == rendered.image_environment()["HEADRACE_HTTP_PORT"]


def test_grafana_is_given_files_that_exist(services):
    mounts = {volume["target"]: Path(volume["source"]) for volume in services["grafana"]["volumes"]}
    provisioning = mounts["/etc/grafana/provisioning"]
    (provider,) = yaml.safe_load((provisioning / "dashboards/headrace.yml").read_text())["providers"]
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert provider["options"]["path"] == str(home.parent)
    assert (mounts[str(home.parent)] / home.name).exists()
    assert source["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"


def replay_dockerfile(root):
    """Does the COPY and RUN steps with `root` standing for `/`. Returns the final working directory."""
    allowed = [line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    quicker = {"PIP_COMPILE": "false"}
    for verb, rest in (step for stage in rendered.dockerfile() for step in stage):
        rest = re.sub(r"(?<!\S)/", f"{root}/", rest)
        if verb == "WORKDIR":
            folder = Path(rest)
            folder.mkdir(parents=True, exist_ok=True)
        elif verb == "RUN":
            subprocess.run(rest, shell=True, check=True, cwd=folder, env={**os.environ, "PATH": path, **quicker})
        elif verb == "COPY" and rest.startswith("--from"):
            _, source, target = rest.split()
            assert source == target, "a virtual environment can't be moved"
        elif verb == "COPY":
            *sources, target = rest.split()
            assert set(sources) <= set(allowed)
            for source in sources:
                (folder / target).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, folder / target)
    # The last stage has none of the first one's sources.
    shutil.rmtree(root / "src")
    return folder


@pytest.mark.timeout(600)
@pytest.mark.soak
def test_the_image_as_built_runs_the_commands_of_compose(services, deployment, tmp_path):
    final = dict(rendered.dockerfile()[-1])
    assert int(final["USER"].split(":")[0]) > 0
    folder = replay_dockerfile(tmp_path / "image")
    (entrypoint,) = json.loads(final["ENTRYPOINT"])
    rooms, generator, port = services["rooms"], services["generator"], free_port()
    # Only the addresses differ from a container's, and the name and the prefix keep this test's app apart.
    here = {"HEADRACE_BROKERS": deployment.brokers, "HEADRACE_REDIS": deployment.redis_url}
    here |= {"HEADRACE_HTTP_PORT": str(port), "HEADRACE_TOPIC_PREFIX": deployment.prefix, "PATH": str(folder / "bin")}
    environment = {**rendered.image_environment(), **rooms["environment"], **here, "HEADRACE_HTTP_TOKEN": "s3same"}

    command = [*rooms["command"], "--name", deployment.name]
    worker = Worker(command, port, tmp_path / "log", environment, program=entrypoint, folder=folder)
    deployment.workers.append(worker)
    rendered.assert_it_serves(worker, "s3same")
    check = [word.replace("8080", str(port)) for word in rooms["healthcheck"]["test"][1:]]
    subprocess.run(check, check=True, env=environment)
    subprocess.run([*generator["entrypoint"], "--help"], check=True, cwd=folder, env=environment)
    deployment.send("Temperatures", {"roomNo": "Z1", "celsius": 20.5})
    assert deployment.rows("TemperatureLog", 1) == [{"roomNo": "Z1", "celsius": 20.5, "percent": None}]
    assert worker.stop() == 0
