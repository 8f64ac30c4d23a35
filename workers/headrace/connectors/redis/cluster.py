"""A Redis Cluster. A slot's keys share a hash tag, so they live on one shard and move together."""

import re
import threading
from binascii import crc_hqx
from collections.abc import Hashable
from functools import cache
from typing import Any, Final

from redis.cluster import PRIMARY, ClusterNode, RedisCluster

from headrace.connectors.redis.failures import RedisRefusal
from headrace.connectors.redis.server import NO_RETRY, Server, new_pool
from headrace.connectors.redis.url import RedisUrl

HASH_SLOTS: Final = 16384
_KEYS_A_SCAN: Final = 1000


def tagged_slot_name(app: str, number: int, slot_count: int) -> str:
    """Cuts the hash slots into as many equal ranges as the app has slots, and puts each slot in the middle of one.

    Shards own equal ranges too, so each gets its share. Tags that were left to chance would often put four of six
    slots on one shard of three. Each app starts at a range of its own, or all the small ones would share a shard.
    """
    place = (number + crc_hqx(app.encode(), 0)) % slot_count
    return f"{app}:{{{_tags()[(2 * place + 1) * HASH_SLOTS // (2 * slot_count)]}}}:slot:{number}"


@cache
def _tags() -> dict[int, int]:
    """For each hash slot, the least number that hashes to it."""
    tags: dict[int, int] = {}
    number = 0
    while len(tags) < HASH_SLOTS:
        tags.setdefault(crc_hqx(b"%d" % number, 0) % HASH_SLOTS, number)
        number += 1
    return tags


class _Client(RedisCluster):
    def __init__(self, **options: Any) -> None:
        # Its `node` is where the thread's last command went, after any redirection.
        self.asked = threading.local()
        self._newcomers: dict[tuple[str, int], ClusterNode] = {}
        super().__init__(**options)

    def get_redis_connection(self, node: ClusterNode) -> Any:
        self.asked.node = node.host, node.port
        return super().get_redis_connection(node)

    def get_node(self, host: Any = None, port: Any = None, node_name: Any = None) -> Any:
        """redis-py knows only the nodes that own hash slots, and fails on an ASK for one that is getting its first."""
        if (node := super().get_node(host, port, node_name)) or not host:  # type: ignore[no-untyped-call]
            return node
        return self._newcomers.setdefault((host, port), ClusterNode(host, port, PRIMARY))  # type: ignore[no-untyped-call]


class Cluster(Server):
    def __init__(self, url: RedisUrl) -> None:
        super().__init__()
        self._url, options = url, dict(url.options)
        if options.pop("db", 0) or "path" in url.nodes[0]:
            raise RedisRefusal(
                f"Redis at {url.address} is a cluster, which is reached by TCP and has only database 0",
                hint="write redis://HOST:PORT, with no database",
            )
        self.client = _Client(
            startup_nodes=[ClusterNode(**node) for node in url.nodes],  # type: ignore[no-untyped-call]
            # The URL's names may lead to the cluster after all its addresses have changed.
            dynamic_startup_nodes=False,
            require_full_coverage=False,
            retry=NO_RETRY,
            connection_pool_class=new_pool,
            redis_connect_func=self._greet,
            **options,
        )

    @property
    def node(self) -> Hashable:
        return getattr(self.client.asked, "node", None)

    @property
    def address(self) -> str:
        return "{}:{}".format(*node) if isinstance(node := self.node, tuple) else self._url.address

    def slot_name(self, app: str, number: int, slot_count: int) -> str:
        return tagged_slot_name(app, number, slot_count)

    def slot_names(self, app: str, most_slots: int) -> list[str]:
        # The names depend on the number of slots, which the caller may not know.
        keys = self.client.scan_iter(f"{literally(app.encode()).decode()}:{{*}}:slot:*", _KEYS_A_SCAN)
        slot_name = re.compile(re.escape(app.encode()) + rb":\{\d+\}:slot:\d+")
        return sorted({found[0].decode() for key in keys if (found := slot_name.match(key))})

    def primaries(self) -> list[Any]:
        return [{"target_nodes": node} for node in self.client.get_primaries()]

    def shard_of(self, name: str) -> str:
        return str(self.client.get_node_from_key(name).name)

    def reconnect(self) -> None:
        """The client looks for the new primary by itself."""

    def _greet(self, connection: Any) -> None:
        self.connections_made[connection.host, connection.port] += 1


def literally(text: bytes) -> bytes:
    """As a pattern for SCAN."""
    return re.sub(rb"[][*?\\]", rb"\\\g<0>", text)
