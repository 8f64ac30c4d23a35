"""`make up`: the services of docker-compose.yml as plain processes, but for Grafana and the Schema Registry."""

import os
import shlex
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from stack.kafka import Kafka
from stack.prometheus import Prometheus
from stack.redis import Redis
from stack.server import HOST, StartFailed, free_port, port_is_free

_ROOT = Path(__file__).parent.parent
_READY_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 60
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Workers listen on loopback here, so their consoles need no token.
_COMPOSE_ONLY = ("HEADRACE_HTTP_TOKEN", "HEADRACE_SCHEMA_REGISTRY")

Service = Mapping[str, Any]


@dataclass(frozen=True)
class Changes:
    """Where to depart from the Compose file."""

    any_ports: bool = False
    rate_per_s: float | None = None
    slots: int | None = None


class Stack:
    def __init__(self, running: ExitStack, changes: Changes) -> None:
        self._running = running
        self._changes = changes
        self._services: Mapping[str, Service] = yaml.safe_load((_ROOT / "docker-compose.yml").read_text())["services"]
        self._clients: dict[subprocess.Popen[bytes], list[str]] = {}
        self._addresses: dict[str, str] = {}

    def start(self) -> list[tuple[str, str]]:
        """Returns each part's name and address."""
        kafka = self._running.enter_context(Kafka(self._port("kafka")))
        redis = self._running.enter_context(Redis(self._port("redis")))
        self._addresses = {"HEADRACE_BROKERS": kafka.address, "HEADRACE_REDIS": redis.url}
        self._running.callback(self._stop_clients)
        workers = {
            name: [self._start_worker(service) for _ in range(service.get("deploy", {}).get("replicas", 1))]
            for name, service in self._services.items()
            if service.get("command", [""])[0] == "worker"
        }
        prometheus = self._running.enter_context(Prometheus(self._port("prometheus"), targets=workers))
        consoles = [(name, f"http://{address}") for name, addresses in workers.items() for address in addresses]
        for _, url in consoles:
            self._wait_until_ready(url)
        generator = self._services["generator"]
        if self._changes.rate_per_s is not None:
            generator = {**generator, "command": ["--rate", str(self._changes.rate_per_s)]}
        self._launch([sys.executable, *generator["entrypoint"][1:]], generator, {})
        return [("kafka", kafka.address), ("redis", redis.url), ("prometheus", prometheus.url), *consoles]

    def check(self) -> None:
        for client, command in self._clients.items():
            if client.poll() is not None:
                raise StartFailed(f"`{shlex.join(command)}` ended with status {client.returncode}")

    def _port(self, name: str) -> int:
        """The port that Compose publishes, unless it is taken."""
        usual = int(self._services[name]["ports"][0].split(":")[1])
        return usual if not self._changes.any_ports and port_is_free(usual) else free_port()

    def _start_worker(self, service: Service) -> str:
        port = free_port()
        own = {"HEADRACE_HTTP_PORT": str(port)}
        if self._changes.slots:
            own["HEADRACE_PARTITIONS"] = str(self._changes.slots)
        self._launch([str(Path(sys.executable).with_name("headrace"))], service, own)
        return f"{HOST}:{port}"

    def _launch(self, program: Sequence[str], service: Service, own: Mapping[str, str]) -> None:
        # A variable that was exported for some other cluster must not reach this one's workers.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
        composed = {name: value for name, value in service["environment"].items() if name not in _COMPOSE_ONLY}
        environment = {**inherited, **composed, **self._addresses, **own}
        command = [*program, *service["command"]]
        self._clients[subprocess.Popen(command, cwd=_ROOT, env=environment, start_new_session=True)] = command

    def _wait_until_ready(self, url: str) -> None:
        deadline = time.monotonic() + _READY_TIMEOUT_S
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while time.monotonic() < deadline:
            self.check()
            try:
                with direct.open(f"{url}/readyz", timeout=5):
                    return
            except OSError:
                time.sleep(0.2)
        raise StartFailed(f"the worker at {url} was not ready after {_READY_TIMEOUT_S} s")

    def _stop_clients(self) -> None:
        for client in self._clients:
            client.terminate()
        for client in self._clients:
            try:
                client.wait(_STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                client.kill()


def _interrupt(*_: object) -> None:
    # A second Ctrl-C would cut the clean-up short and leave servers behind.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def up(changes: Changes) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with ExitStack() as running:
        stack = Stack(running, changes)
        try:
            for name, address in stack.start():
                print(f"{name:12}{address}")
            print("Events are flowing. Ctrl-C stops everything and deletes its data.", flush=True)
            while True:
                stack.check()
                time.sleep(0.5)
        except KeyboardInterrupt:
            print("Stopping.", file=sys.stderr)
