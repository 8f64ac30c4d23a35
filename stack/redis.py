"""A Redis server. It saves nothing unless told to, so a restart wipes it."""

from collections.abc import Mapping
from urllib.parse import quote

from stack.programs import find
from stack.server import HOST, Server

# The changelog in Kafka is the durable copy of state. docker-compose.yml sets the same.
SETTINGS = {"maxmemory-policy": "noeviction", "save": ""}


class Redis(Server):
    """`settings` are redis.conf directives, such as `{"appendonly": "yes"}`."""

    name = "redis"
    ready_line = "Ready to accept connections"

    def __init__(
        self, port: int | None = None, *, password: str | None = None, settings: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(port)
        self.settings = {**SETTINGS, "bind": HOST, "port": str(self.port), **(settings or {})}
        login = ""
        if password:
            self.settings["requirepass"] = password
            login = f":{quote(password, safe='')}@"
        self.url = f"redis://{login}{HOST}:{self.port}"

    def prepare(self) -> list[str]:
        return [find("redis-server"), *(word for name, value in self.settings.items() for word in (f"--{name}", value))]
