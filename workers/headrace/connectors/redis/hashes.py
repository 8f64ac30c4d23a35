"""The only module that talks to Redis."""

import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, Final

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.connection import HiredisRespSerializer
from redis.retry import Retry

from headrace.connectors.redis import scripts
from headrace.errors import HeadraceError, Interruption, Outage
from headrace.state.hashes import Write
from headrace.state.packing import pack
from headrace.state.records import Changes

# `socket_timeout` and `socket_connect_timeout` in the URL override this.
_TIMEOUT_SECONDS: Final = 5
_SCAN_PAGE: Final = 2000
# Lua's `unpack` fails on more than about 8000 values.
_ITEMS_A_RUN: Final = 4000
# Below the least that proto-max-bulk-len can be set to.
_BYTES_A_RUN: Final = 512 * 1024
# Replies of a server that is busy or failing over, and may well take the command later.
_PASSING: Final = re.compile(r"\b(BUSY|MISCONF|NOREPLICAS|MASTERDOWN|READONLY|LOADING)\b")


class RedisRefusal(Interruption):
    """Redis answers, but its settings or ours must change before it is of use."""


class RedisHashes:
    """Implements `Hashes`. Threads may share one. `observe` gets each call's kind and its duration in seconds."""

    def __init__(
        self, url: str, allow_eviction: bool = False, observe: Callable[[str, float], None] | None = None
    ) -> None:
        try:
            self._client = redis.Redis.from_url(
                url,
                protocol=2,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                # The worker tries again by itself, and says why it waits.
                retry=Retry(NoBackoff(), 0),
                # The default one passes each of a prefetch's thousands of keys through an encoder in Python.
                command_packer=HiredisRespSerializer(),  # type: ignore[no-untyped-call]
            )
            self._pool = self._client.connection_pool
            # An unknown option in the URL only shows when a connection is made.
            self._pool.connection_class(**self._pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            # The library's message may quote a piece of the password.
            raise HeadraceError(
                "the Redis URL is not valid",
                hint="write redis://HOST:PORT, or rediss://:PASSWORD@HOST:PORT/DB for TLS and a password. "
                "Percent-encode any of @ / ? # in the password",
            ) from None
        options = self._pool.connection_kwargs
        self.address: str = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
        self._allow_eviction = allow_eviction
        self._observe = observe
        self._writer = ThreadPoolExecutor(1, "redis-writer")

    def check(self) -> None:
        self._call("check", self._client.ping)
        if self._allow_eviction:
            return
        # Hosted servers that turn CONFIG off mostly still tell this in INFO.
        try:
            policy = self._call("check", self._client.info, "memory").get("maxmemory_policy")
        except RedisRefusal:
            policy = None
        if not policy:
            raise RedisRefusal(
                f"Redis at {self.address} does not tell its maxmemory-policy",
                hint="make sure that it is noeviction, then pass --allow-redis-eviction",
            )
        if policy != "noeviction":
            raise RedisRefusal(
                f"Redis at {self.address} has maxmemory-policy {policy}, so it may evict keys",
                hint="set maxmemory-policy to noeviction. With --allow-redis-eviction, "
                "each eviction costs a rebuild from the changelog",
            )

    def get(self, name: str, keys: Sequence[bytes]) -> list[bytes | None]:
        return list(self._call("read", self._client.hmget, name, keys))

    def scan(self, name: str, prefix: bytes, cursor: int) -> tuple[int, dict[bytes, bytes]]:
        pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", prefix) + b"*"
        following, page = self._call("scan", self._client.hscan, name, cursor, pattern, _SCAN_PAGE)
        return following, page

    def count(self, name: str) -> int:
        return int(self._call("measure", self._client.hlen, name))

    def size_bytes(self, name: str) -> int | None:
        try:
            return int(self._call("measure", self._client.memory_usage, name, 200) or 0)
        except RedisRefusal:
            # ACLs and hosted servers often turn MEMORY off.
            return None

    def drop(self, name: str) -> None:
        self._call("drop", self._client.unlink, name)

    def apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> bool:
        names = [name, _snapshots_of(name)]
        return bool(self._run("apply", scripts.APPLY, names, [previous or b"", checkpoint, *_arguments(changes)]))

    def begin_apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> Write:
        return self._writer.submit(self.apply, name, previous, checkpoint, changes)

    def begin_rebuild(self, name: str, temporary: str, token: bytes, stale: bytes | None) -> None:
        self._run("rebuild", scripts.BEGIN_REBUILD, [name, temporary], [token, stale or b""])

    def extend_rebuild(self, temporary: str, token: bytes, changes: Changes) -> bool:
        return bool(self._run("rebuild", scripts.EXTEND_REBUILD, [temporary], [token, b"", *_arguments(changes)]))

    def finish_rebuild(self, name: str, temporary: str, token: bytes, checkpoint: bytes) -> bool:
        names = [name, _snapshots_of(name), temporary]
        return bool(self._run("rebuild", scripts.FINISH_REBUILD, names, [token, checkpoint]))

    def begin_snapshot(self, name: str, snapshot: str) -> bytes | None:
        names = [name, _snapshots_of(name), snapshot]
        checkpoint: bytes | None = self._run("snapshot", scripts.BEGIN_SNAPSHOT, names, [])
        return checkpoint

    def close(self) -> None:
        self._writer.shutdown()
        self._client.close()

    def _run(self, kind: str, script: str, names: list[str], arguments: list[bytes]) -> Any:
        # EVAL and not EVALSHA: the scripts are short, and a server that restarts forgets them.
        return self._call(kind, self._client.eval, script, len(names), *names, *arguments)

    def _call(self, kind: str, command: Callable[..., Any], *arguments: Any) -> Any:
        started = time.perf_counter()
        try:
            reply = command(*arguments)
        except redis.RedisError as error:
            raise self._explained(error) from None
        if self._observe:
            self._observe(kind, time.perf_counter() - started)
        return reply

    def _explained(self, error: redis.RedisError) -> Interruption:
        server = f"Redis at {self.address}"
        # An unknown command is answered with its arguments, which may be a password or users' data.
        cause = str(error).partition(", with args")[0].partition("\n")[0]
        if isinstance(error, exceptions.AuthenticationError):
            return RedisRefusal(
                f"{server} did not accept the user name and password",
                hint="give them in the URL: redis://:PASSWORD@HOST:PORT or redis://USER:PASSWORD@HOST:PORT",
            )
        if isinstance(error, exceptions.OutOfMemoryError) or "OOM command" in cause:
            return Outage(f"{server} is full", hint="raise its maxmemory, or bound state with @purge or a time-to-live")
        if isinstance(error, exceptions.ConnectionError | exceptions.TimeoutError):
            return Outage(f"can't reach {server}: {cause}")
        if isinstance(error, exceptions.ReadOnlyError | exceptions.MasterDownError) or _PASSING.search(cause):
            # After a failover, the same address leads to the new primary only on a new connection.
            self._pool.disconnect(inuse_connections=False)
            return Outage(f"{server} takes no writes for now: {cause}")
        return RedisRefusal(f"{server} refused a command: {cause}")


def _snapshots_of(name: str) -> str:
    return f"{name}:snapshots"


def _arguments(changes: Changes) -> list[bytes]:
    items = [b""] * (2 * len(changes.keys))
    items[::2] = changes.keys
    items[1::2] = changes.values
    return [*_runs(b"HDEL", changes.deleted), *_runs(b"HSET", items)]


def _runs(command: bytes, items: list[bytes]) -> Iterator[bytes]:
    """The items as `scripts` takes them. A run is never cut between a key and its value."""
    start = 0
    while run := items[start : start + _ITEMS_A_RUN]:
        lengths = list(map(len, run))
        if sum(lengths) > _BYTES_A_RUN:
            count = max(2, bisect_right(list(accumulate(lengths)), _BYTES_A_RUN) // 2 * 2)
            run, lengths = run[:count], lengths[:count]
        yield from (command, pack(lengths), b"".join(run))
        start += len(run)
