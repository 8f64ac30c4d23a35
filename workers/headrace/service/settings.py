"""How a worker is served."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ServiceSettings:
    name: str
    # For the console's queries.
    redis_url: str = field(repr=False)
    http_host: str = "127.0.0.1"
    # 0 serves nothing.
    http_port: int = 8080
    http_token: str | None = field(default=None, repr=False)
    processes: int = 1
    topic_prefix: str = ""
