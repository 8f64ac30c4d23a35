"""Several Redis servers that act as one: a cluster, or a primary and its replica under Sentinels."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, ClassVar, Self
from urllib.parse import quote

from redis import RedisError

from stack.redis import Redis
from stack.server import HOST, StartFailed, free_port, port_is_free

HASH_SLOTS = 16384
_BUS_PORT_OFFSET = 10_000
_SETTLE_TIMEOUT_S = 120
_DOWN_AFTER_MS = 2000
_PRIMARY = "state"
_REPLICATION = {"repl-diskless-sync-delay": "0", "repl-ping-replica-period": "1"}


def _wait(condition: Callable[[], Any], what: str) -> None:
    deadline = time.monotonic() + _SETTLE_TIMEOUT_S
    while True:
        with suppress(RedisError):
            if condition():
                return
        if time.monotonic() > deadline:
            raise StartFailed(f"Redis gave up waiting for {what}")
        time.sleep(0.1)


class RedisGroup(ABC):
    """Use it in a `with` block. `nodes` hold the data, and take the keywords of `Redis`. Their roles may change."""

    url: str

    def __init__(self, settings: Mapping[str, str] | None = None, **options: Any) -> None:
        self.nodes: list[Redis] = []
        self._servers, self._options = ExitStack(), options
        self._settings = {**_REPLICATION, "masterauth": options.get("password") or "", **(settings or {})}

    @abstractmethod
    def _form(self) -> None: ...

    @abstractmethod
    def _is_settled(self) -> bool: ...

    @abstractmethod
    def primary_of(self, key: str) -> Redis: ...

    @abstractmethod
    def promote(self, replica: Redis) -> None:
        """Asks for a planned failover."""

    def replica_of(self, primary: Redis) -> Redis:
        running = (node for node in self.nodes if node.running)
        return next(node for node in running if node.call("INFO", "replication").get("master_port") == primary.port)

    def cut_off(self, replica: Redis, primary: Redis) -> None:
        """The replica gets no more writes until `mend`, though it may still be promoted."""
        replica.call("CONFIG", "SET", "masterauth", "not the password")
        primary.call("CLIENT", "KILL", "TYPE", "replica")

    def mend(self) -> None:
        """Starts the nodes that were killed, and waits until each primary has its replica again."""
        for node in self.nodes:
            if not node.running:
                node.start()
            node.call("CONFIG", "SET", "masterauth", self._settings["masterauth"])
        _wait(self._is_settled, "its nodes to agree")

    def wait_until_primary(self, node: Redis, key: str) -> None:
        _wait(lambda: self.primary_of(key) is node, "a failover")

    def _add_node(self, port: int | None, settings: Mapping[str, str]) -> Redis:
        node = Redis(port, settings={**settings, **self._settings}, **self._options)
        self.nodes.append(self._servers.enter_context(node))
        return node

    def _node_at(self, port: Any) -> Redis:
        return next(node for node in self.nodes if node.port == int(port))

    def _replicas_in_step(self) -> int:
        return sum(node.call("INFO", "replication").get("master_link_status") == "up" for node in self.nodes)

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self._servers)
            self._form()
            _wait(self._is_settled, "its nodes to agree")
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._servers.close()


class RedisCluster(RedisGroup):
    """The shards own equal ranges of hash slots, as after `redis-cli --cluster create`. `url` names the first node."""

    _SETTINGS: ClassVar = {
        "cluster-enabled": "yes",
        "cluster-node-timeout": str(_DOWN_AFTER_MS),
        "cluster-replica-validity-factor": "0",
        "cluster-allow-replica-migration": "no",
    }

    def __init__(self, shards: int = 3, *, replicas: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self._shards, self._replicas = shards, shards if replicas else 0

    def primary_of(self, key: str) -> Redis:
        witness = next(node for node in self.nodes if node.running)
        hash_slot = witness.call("CLUSTER", "KEYSLOT", key)
        ranges = witness.call("CLUSTER", "SLOTS")
        return self._node_at(next(primary[1] for first, last, primary, *_ in ranges if first <= hash_slot <= last))

    def primaries(self) -> list[Redis]:
        return [node for node in self.nodes if node.call("ROLE")[0] == "master"]

    def promote(self, replica: Redis) -> None:
        replica.call("CLUSTER", "FAILOVER")

    def add_shard(self) -> Redis:
        """A primary with no hash slots and no replica."""
        node = self._add_cluster_node()
        node.call("CLUSTER", "MEET", HOST, self.nodes[0].port)
        _wait(self._is_settled, "its nodes to meet")
        return node

    def begin_move(self, key: str, target: Redis) -> Callable[[], None]:
        """Moves the keys of this key's hash slot, as `redis-cli --cluster reshard` does. Call the result to end it."""
        source = self.primary_of(key)
        hash_slot, target_id = source.call("CLUSTER", "KEYSLOT", key), target.call("CLUSTER", "MYID")
        target.call("CLUSTER", "SETSLOT", hash_slot, "IMPORTING", source.call("CLUSTER", "MYID"))
        source.call("CLUSTER", "SETSLOT", hash_slot, "MIGRATING", target_id)
        login = ["AUTH", password] if (password := self._options.get("password")) else []
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", hash_slot, 100):
            source.call("MIGRATE", HOST, target.port, "", 0, 60_000, *login, "KEYS", *keys)

        def finish() -> None:
            for node in dict.fromkeys([target, source, *self.primaries()]):
                node.call("CLUSTER", "SETSLOT", hash_slot, "NODE", target_id)
            _wait(self._is_settled, "its nodes to agree")

        return finish

    def _form(self) -> None:
        nodes = [self._add_cluster_node() for _ in range(self._shards + self._replicas)]
        self.url = nodes[0].url
        for number, node in enumerate(nodes):
            if number < self._shards:
                first, end = (round(edge * HASH_SLOTS / self._shards) for edge in (number, number + 1))
                node.call("CLUSTER", "ADDSLOTS", *range(first, end))
            node.call("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(nodes):
            for earlier in nodes[:number]:
                node.call("CLUSTER", "MEET", HOST, earlier.port)
        for primary, replica in zip(nodes, nodes[self._shards :], strict=False):
            _follow(replica, primary.call("CLUSTER", "MYID"))

    def _add_cluster_node(self) -> Redis:
        # Before Redis 7 the bus has no setting of its own.
        while not port_is_free(port := free_port() - _BUS_PORT_OFFSET):
            pass
        return self._add_node(port, self._SETTINGS | ({"tls-cluster": "yes"} if self._options.get("tls") else {}))

    def _is_settled(self) -> bool:
        views = set()
        for node in self.nodes:
            lines = [line.split() for line in node.call("CLUSTER", "NODES").splitlines()]
            if "cluster_state:ok" not in node.call("CLUSTER", "INFO") or len(lines) != len(self.nodes):
                return False
            # Each node's id, flags, primary and hash slots.
            views.add(frozenset((one[0], one[2].removeprefix("myself,"), one[3], *one[8:]) for one in lines))
        is_healthy = all(flags in ("master", "slave") for view in views for _, flags, *_ in view)
        return len(views) == 1 and is_healthy and self._replicas_in_step() == self._replicas


def _follow(replica: Redis, primary_id: str) -> None:
    _wait(lambda: replica.call("CLUSTER", "REPLICATE", primary_id), "a replica to hear of its primary")


class Sentinel(Redis):
    name = "sentinel"
    ready_line = "+monitor master"
    defaults: Mapping[str, str] = {}

    def __init__(self, primary: Redis, **options: Any) -> None:
        super().__init__(**options)
        self._directives = [
            f"sentinel monitor {_PRIMARY} {HOST} {primary.port} 2",
            f"sentinel down-after-milliseconds {_PRIMARY} {_DOWN_AFTER_MS}",
            f"sentinel failover-timeout {_PRIMARY} {2 * _DOWN_AFTER_MS}",
        ]
        if password := primary.settings.get("requirepass"):
            self._directives.append(f'sentinel auth-pass {_PRIMARY} "{password}"')

    def prepare(self) -> list[str]:
        # A Sentinel keeps what it learns in this file.
        if not (config := self.folder / "sentinel.conf").exists():
            settings = (f'{name} "{value}"' for name, value in self.settings.items())
            config.write_text("\n".join([*settings, *self._directives, ""]))
        return [self.program, str(config), "--sentinel"]


class RedisSentinel(RedisGroup):
    """A primary called `state`, its replica, and three Sentinels."""

    def __init__(self, *, sentinel_password: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.sentinels: list[Redis] = []
        self._sentinel_password = sentinel_password

    def primary_of(self, key: str) -> Redis:
        witness = next(sentinel for sentinel in self.sentinels if sentinel.running)
        return self._node_at(witness.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", _PRIMARY)[1])

    def promote(self, replica: Redis) -> None:
        _wait(lambda: self.sentinels[0].call("SENTINEL", "FAILOVER", _PRIMARY), "a Sentinel to begin a failover")

    def mend(self) -> None:
        # The Sentinels would tell a former primary to follow the new one too, but only after about ten seconds.
        primary = self.primary_of("")
        for node in self.nodes:
            if not node.running:
                node.start()
                node.call("REPLICAOF", *(("NO", "ONE") if node is primary else (HOST, primary.port)))
        super().mend()

    def _form(self) -> None:
        primary, replica = self._add_node(None, {}), self._add_node(None, {})
        replica.call("REPLICAOF", HOST, primary.port)
        _wait(self._replicas_in_step, "the replica")
        for _ in range(3):
            sentinel = Sentinel(primary, **self._options | {"password": self._sentinel_password})
            self.sentinels.append(self._servers.enter_context(sentinel))
        place = f"{','.join(sentinel.address for sentinel in self.sentinels)}/{_PRIMARY}"
        self.url = primary.url.replace("://", "+sentinel://").replace(primary.address, place)
        if self._sentinel_password:
            self.url += f"{'&' if '?' in self.url else '?'}sentinel_password={quote(self._sentinel_password, safe='')}"

    def _is_settled(self) -> bool:
        ports = set()
        for sentinel in self.sentinels:
            primary = sentinel.call("SENTINEL", "MASTER", _PRIMARY)
            states = [primary, *sentinel.call("SENTINEL", "REPLICAS", _PRIMARY)]
            primary, *replicas = (dict(zip(state[::2], state[1::2], strict=True)) for state in states)
            followers = [(one["flags"], one["master-port"]) for one in replicas]
            if (primary["flags"], primary["num-other-sentinels"]) != ("master", "2"):
                return False
            if followers != [("slave", primary["port"])]:
                return False
            ports.add(primary["port"])
        return len(ports) == 1 and self._replicas_in_step() == 1
