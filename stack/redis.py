"""A Redis server. It saves nothing unless told to, so a restart wipes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import redis

from stack.programs import find
from stack.server import HOST, Server

# The changelog in Kafka is the durable copy of state. docker-compose.yml sets the same.
SETTINGS = {"maxmemory-policy": "noeviction", "save": ""}


@dataclass(frozen=True)
class Tls:
    """A certificate for 127.0.0.1 that is its own authority."""

    certificate: Path
    key: Path


class Redis(Server):
    """`settings` are redis.conf directives, such as `{"appendonly": "yes"}`. `program` is another build, or Valkey."""

    name = "redis"
    ready_line = "Ready to accept connections"
    defaults: Mapping[str, str] = SETTINGS

    def __init__(
        self,
        port: int | None = None,
        *,
        password: str | None = None,
        settings: Mapping[str, str] | None = None,
        tls: Tls | None = None,
        program: Path | None = None,
    ) -> None:
        super().__init__(port)
        self._program = program
        self.settings = {**self.defaults, "bind": HOST, "port": str(self.port), **(settings or {})}
        if password:
            self.settings["requirepass"] = password
        if tls:
            files = {"tls-cert-file": tls.certificate, "tls-ca-cert-file": tls.certificate, "tls-key-file": tls.key}
            self.settings |= {"port": "0", "tls-port": str(self.port), "tls-auth-clients": "no"}
            self.settings |= {"tls-replication": "yes", **{name: str(path) for name, path in files.items()}}
        login = f":{quote(password, safe='')}@" if password else ""
        self.address = f"{HOST}:{self.port}"
        self.url = f"redis://{login}{self.address}"
        if tls:
            self.url = f"rediss://{login}{self.address}?ssl_ca_certs={quote(str(tls.certificate))}"

    @property
    def program(self) -> str:
        return str(self._program or find("redis-server"))

    def prepare(self) -> list[str]:
        return [self.program, *(word for name, value in self.settings.items() for word in (f"--{name}", value))]

    def call(self, *words: Any) -> Any:
        """One command, on a connection of its own. A subcommand in a word of its own leaves the reply unparsed."""
        with redis.Redis.from_url(self.url, protocol=2, decode_responses=True, socket_timeout=60) as client:
            return client.execute_command(*words)
