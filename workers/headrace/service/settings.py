"""How a worker is served."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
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
    # The modules whose functions the console's queries may call.
    imports: Sequence[str] = ()
