"""Reads `--redis`: redis-py's URL, which here may list several hosts or name a primary that Sentinels watch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Final
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url

from headrace.errors import HeadraceError

# `socket_timeout` and `socket_connect_timeout` in the URL override this.
_TIMEOUT_SECONDS: Final = 5
_DEFAULTS: Final = {"protocol": 2, "socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
_LOGIN: Final = ("username", "password")
# HEADRACE_REDIS_PASSWORD and so on give these, unless the URL does. A Secret can then hold a password as it is.
_FROM_VARIABLES: Final = (
    *_LOGIN,
    "sentinel_username",
    "sentinel_password",
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
)

Options = dict[str, Any]


@dataclass(frozen=True, repr=False)
class RedisUrl:
    # Each is a host and a port, or the path of a socket.
    nodes: list[Options]
    # For redis-py's connections.
    options: Options
    primary_name: str | None
    sentinel_login: Options

    @property
    def login(self) -> Options:
        return {name: self.options[name] for name in _LOGIN if name in self.options}

    @property
    def transport(self) -> Options:
        """The options that suit a server of any kind."""
        return {name: value for name, value in self.options.items() if name not in (*_LOGIN, "db")}

    @property
    def address(self) -> str:
        return ",".join(map(address_of, self.nodes))


def address_of(node: Options) -> str:
    return node.get("path") or f"{node['host']}:{node['port']}"


def read_url(text: str, environment: Mapping[str, str]) -> RedisUrl:
    # A value that came from a file ends with a line break.
    values = {name: environment.get(f"HEADRACE_REDIS_{name.upper()}", "").rstrip("\r\n") for name in _FROM_VARIABLES}
    try:
        url = _parsed(text.strip(), {name: value for name, value in values.items() if value})
        # An unknown option only shows when a connection is made.
        pool = redis.ConnectionPool(**url.options, **url.nodes[0])
        pool.connection_class(**pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError):
        # The library's message may quote a piece of the password.
        raise HeadraceError(
            "the Redis URL is not valid",
            hint="write redis://HOST:PORT, rediss://:PASSWORD@HOST:PORT/DB for TLS and a password, or "
            "redis+sentinel://HOST:PORT,HOST:PORT/PRIMARY. Percent-encode any of @ / ? # in the password",
        ) from None
    return url


def _parsed(text: str, from_variables: Options) -> RedisUrl:
    parts = urlsplit(text)
    scheme, path, primary_name = parts.scheme.removesuffix("+sentinel"), parts.path, None
    if scheme != parts.scheme:
        name, slash, database = path.removeprefix("/").partition("/")
        path, primary_name = slash + database, unquote(name)
        if not name or scheme == "unix":
            raise ValueError("Sentinels are reached by TCP, and asked for a primary by its name")
    login, at, listed = parts.netloc.rpartition("@")
    hosts = [host.strip() for host in listed.split(",")]
    if (len(hosts) > 1 and not all(hosts)) or (scheme == "unix" and not path):
        raise ValueError("a host in the list, or the socket's path, is empty")
    place = {"path": None} if scheme == "unix" else {"host": "localhost", "port": 26379 if primary_name else 6379}
    nodes = []
    for host in hosts:
        options: Options = parse_url(f"{scheme}://{login}{at}{host}{path}?{parts.query}")  # type: ignore[no-untyped-call]
        nodes.append({name: options.pop(name, default) for name, default in place.items()})
    options = from_variables | options
    if scheme != "rediss" and any(name.startswith("ssl_") for name in options):
        raise HeadraceError("the Redis URL asks for no TLS, yet TLS settings are given", hint="begin it with rediss://")
    sentinel_login = {name: value for name in _LOGIN if (value := options.pop(f"sentinel_{name}", None))}
    return RedisUrl(nodes, _DEFAULTS | options, primary_name, sentinel_login)
