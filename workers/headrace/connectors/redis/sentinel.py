"""A primary that Sentinels watch. Each new connection asks them where it is."""

from contextlib import suppress
from typing import Any

import redis
from redis.sentinel import Sentinel

from headrace.connectors.redis.failures import RedisRefusal
from headrace.connectors.redis.server import NO_RETRY, PACKER, Server
from headrace.connectors.redis.url import Options, RedisUrl


class WatchedServer(Server):
    def __init__(self, url: RedisUrl, sentinel: Any, login: Options) -> None:
        """`sentinel` is a client of one that has answered, with `login`."""
        super().__init__()
        self._name, self._url = _primary_name(url, sentinel), url
        addresses = [(node["host"], node["port"]) for node in url.nodes]
        # The URL may name only one, which may be the next to fail.
        with suppress(redis.ResponseError):
            others = sentinel.sentinel_sentinels(self._name)
            addresses += [(other["ip"], other["port"]) for other in others]
        self._sentinels = Sentinel(dict.fromkeys(addresses), sentinel_kwargs=_with_ssl_flag(url.transport | login))
        options: Options = _with_ssl_flag(url.options) | {"retry": NO_RETRY, "command_packer": PACKER}
        self.client = self._sentinels.master_for(self._name, **options, redis_connect_func=self._greet)

    @property
    def address(self) -> str:
        host, port = self.client.connection_pool.master_address or (None, None)
        return f"{host}:{port}" if host else self._url.address

    def close(self) -> None:
        super().close()
        self._sentinels.close()


def _primary_name(url: RedisUrl, sentinel: Any) -> str:
    watched: list[str] = sorted(sentinel.sentinel_masters())
    if url.primary_name in watched or (url.primary_name is None and len(watched) == 1):
        return url.primary_name or watched[0]
    wrong = f"no primary called `{url.primary_name}`" if url.primary_name else f"{len(watched)} primaries"
    raise RedisRefusal(
        f"the Sentinel at {url.address} watches {wrong}",
        hint=f"write redis+sentinel://HOST:PORT/PRIMARY, with one of these: {', '.join(watched) or 'none yet'}",
    )


def _with_ssl_flag(options: Options) -> Options:
    """redis-py's Sentinel chooses the class of its connections by itself."""
    rest = {name: value for name, value in options.items() if name != "connection_class"}
    return rest | {"ssl": "connection_class" in options}
