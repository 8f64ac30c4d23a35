"""Asks the first node of a URL that answers what kind of Redis it belongs to."""

import redis
from redis import exceptions

from headrace.connectors.redis.cluster import Cluster
from headrace.connectors.redis.failures import RedisRefusal, is_passing
from headrace.connectors.redis.sentinel import WatchedServer
from headrace.connectors.redis.server import Server, SingleServer, new_pool
from headrace.connectors.redis.url import Options, RedisUrl, address_of


def connect(url: RedisUrl) -> Server:
    """Raises redis-py's error for the last node, if none answers."""
    *others, last = url.nodes
    for node in others:
        try:
            return _through(url, node)
        except exceptions.AuthenticationError:
            raise
        except (exceptions.ConnectionError, exceptions.TimeoutError):
            continue
    return _through(url, last)


def _through(url: RedisUrl, node: Options) -> Server:
    login = url.sentinel_login or url.login
    try:
        mode = _mode(url, node, login)
    except exceptions.AuthenticationError:
        # Sentinels often ask for no password where their primary does, and then they refuse one.
        if url.sentinel_login or not login or _mode(url, node, login := {}) != b"sentinel":
            raise
        mode = b"sentinel"
    if mode == b"sentinel":
        with _client(url, node, login) as sentinel:
            return WatchedServer(url, sentinel, login)
    if url.primary_name:
        raise RedisRefusal(
            f"Redis at {address_of(node)} is not a Sentinel", hint="list the Sentinels, whose port is usually 26379"
        )
    if mode == b"cluster":
        return Cluster(url)
    if len(url.nodes) > 1:
        raise RedisRefusal(
            f"the URL lists several hosts, but Redis at {address_of(node)} is neither in a cluster nor a Sentinel",
            hint="name only the primary",
        )
    return SingleServer(node, url.options)


def _client(url: RedisUrl, node: Options, login: Options) -> redis.Redis:
    return redis.Redis.from_pool(new_pool(**node, **url.transport, **login))


def _mode(url: RedisUrl, node: Options, login: Options) -> bytes | None:
    """From HELLO, which no ACL can deny. None for a proxy that does not know the command."""
    with _client(url, node, login) as client:
        try:
            reply = client.execute_command("HELLO", 2)
        except exceptions.ResponseError as error:
            if is_passing(error):
                raise
            return None
    facts: dict[bytes, bytes] = reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))
    return facts.get(b"mode")
