"""`Hashes` on a real Redis: one server, a primary under Sentinels, or a cluster."""

import os
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, Final, TypeVar

from headrace.connectors.redis import scripts
from headrace.connectors.redis.cluster import literally
from headrace.connectors.redis.discovery import connect
from headrace.connectors.redis.failures import CLIENT_ERRORS, RedisRefusal, explained, is_passing
from headrace.connectors.redis.server import Server
from headrace.connectors.redis.url import read_url
from headrace.state.hashes import Write
from headrace.state.packing import pack
from headrace.state.records import Changes

# A scan begins with a short page, since a record may have 256 KB, and then asks for as many as fit.
_FIRST_PAGE_RECORDS: Final = 100
_MOST_PAGE_RECORDS: Final = 2000
_PAGE_BYTES: Final = 2 * 2**20
# Lua's `unpack` fails on more than about 8000 values.
_ITEMS_A_RUN: Final = 4000
# Below the least that proto-max-bulk-len can be set to.
_BYTES_A_RUN: Final = 512 * 1024

_Reply = TypeVar("_Reply")


class RedisHashes:
    """Implements `Hashes`. Threads may share one. `observe` gets each call's kind and its duration in seconds."""

    def __init__(
        self, url: str, allow_eviction: bool = False, observe: Callable[[str, float], None] | None = None
    ) -> None:
        self._url = read_url(url, os.environ)
        # The first call connects.
        self._server: Server | None = None
        self._connecting = threading.Lock()
        self._allow_eviction = allow_eviction
        self._observe = observe
        self._writer = ThreadPoolExecutor(1, "redis-writer")

    def check(self) -> None:
        for primary in self._call(None, lambda server: server.primaries()):
            self._command("check", "PING", **primary)
            if not self._allow_eviction:
                self._check_policy(primary)

    def slot_name(self, app: str, number: int, slot_count: int) -> str:
        return self._call(None, lambda server: server.slot_name(app, number, slot_count))

    def slot_names(self, app: str, most_slots: int) -> list[str]:
        return self._call("scan", lambda server: server.slot_names(app, most_slots))

    def shard_of(self, name: str) -> str | None:
        return self._call(None, lambda server: server.shard_of(name))

    def get(self, name: str, keys: Sequence[bytes]) -> list[bytes | None]:
        return list(self._command("read", "HMGET", name, *keys))

    def scan(self, name: str, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        """Each server process orders a hash in its own way, so a cursor from another would skip records.

        After a failover, a restart or a move to another shard, the scan therefore starts again.
        """
        server, pattern = self._call(None, lambda server: server), literally(prefix) + b"*"
        cursor, count, cursor_source = 0, _FIRST_PAGE_RECORDS, None
        while True:
            connections_before = server.connections_made.copy()
            following, page = self._command("scan", "HSCAN", name, cursor, "MATCH", pattern, "COUNT", count)
            if cursor and cursor_source != (server.node, server.connections_made[server.node]):
                cursor = 0
                continue
            cursor, cursor_source = following, (server.node, connections_before[server.node])
            size_bytes = sum(map(len, page.values()))
            count = max(1, min(_MOST_PAGE_RECORDS, count * _PAGE_BYTES // (size_bytes + 1)))
            page.pop(scripts.SNAPSHOTS, None)
            yield page
            if not cursor:
                return

    def count(self, name: str) -> int:
        return int(self._command("measure", "HLEN", name))

    def size_bytes(self, name: str) -> int | None:
        try:
            return int(self._call("measure", lambda server: server.client.memory_usage(name, 200)) or 0)
        except RedisRefusal:
            # ACLs and hosted servers often turn MEMORY off.
            return None

    def drop(self, name: str) -> None:
        self._command("drop", "UNLINK", name)

    def post(self, name: str, key: bytes, value: bytes | None, ttl_ms: int) -> None:
        self._run("post", scripts.POST, [name], [b"%d" % ttl_ms, key, *([] if value is None else [value])])

    def apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> bool:
        arguments = [previous or b"", checkpoint, *_arguments(changes)]
        snapshots: list[bytes] = []
        while isinstance(reply := self._run("apply", scripts.APPLY, [name, *snapshots], arguments), list):
            snapshots = reply
        return bool(reply)

    def begin_apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> Write:
        return self._writer.submit(self.apply, name, previous, checkpoint, changes)

    def begin_rebuild(self, name: str, temporary: str, token: bytes, stale: bytes | None) -> None:
        self._run("rebuild", scripts.BEGIN_REBUILD, [name, temporary], [token, stale or b""])

    def extend_rebuild(self, temporary: str, previous: bytes, token: bytes, changes: Changes) -> bool:
        return bool(self._run("rebuild", scripts.EXTEND_REBUILD, [temporary], [previous, token, *_arguments(changes)]))

    def finish_rebuild(self, name: str, temporary: str, token: bytes, checkpoint: bytes) -> bool:
        return bool(self._run("rebuild", scripts.FINISH_REBUILD, [name, temporary], [token, checkpoint]))

    def begin_snapshot(self, name: str, snapshot: str) -> bytes | None:
        checkpoint: bytes | None = self._run("snapshot", scripts.BEGIN_SNAPSHOT, [name, snapshot], [])
        return checkpoint

    def end_snapshot(self, name: str, snapshot: str) -> None:
        self._run("snapshot", scripts.END_SNAPSHOT, [name, snapshot], [])

    def close(self) -> None:
        self._writer.shutdown()
        if self._server:
            self._server.close()

    def _check_policy(self, primary: dict[str, Any]) -> None:
        # Hosted servers that turn CONFIG off mostly still tell this in INFO.
        try:
            policy = self._command("check", "INFO", "memory", **primary).get("maxmemory_policy")
        except RedisRefusal:
            policy = None
        if not policy:
            raise RedisRefusal(
                f"Redis at {self._address} does not tell its maxmemory-policy",
                hint="make sure that it is noeviction, then pass --allow-redis-eviction",
            )
        if policy != "noeviction":
            raise RedisRefusal(
                f"Redis at {self._address} has maxmemory-policy {policy}, so it may evict keys",
                hint="set maxmemory-policy to noeviction. With --allow-redis-eviction, "
                "each eviction costs a rebuild from the changelog",
            )

    @property
    def _address(self) -> str:
        return (self._server or self._url).address

    def _run(self, kind: str, script: str, names: Sequence[str | bytes], arguments: list[bytes]) -> Any:
        # EVAL and not EVALSHA: the scripts are short, and a server that restarts forgets them.
        return self._command(kind, "EVAL", script, len(names), *names, *arguments)

    def _command(self, kind: str, *words: Any, **options: Any) -> Any:
        return self._call(kind, lambda server: server.client.execute_command(*words, **options))

    def _call(self, kind: str | None, action: Callable[[Server], _Reply]) -> _Reply:
        started = time.perf_counter()
        try:
            reply = action(self._server or self._connect())
        except CLIENT_ERRORS as error:
            if self._server and is_passing(error):
                self._server.reconnect()
            raise explained(error, self._address) from None
        if self._observe and kind:
            self._observe(kind, time.perf_counter() - started)
        return reply

    def _connect(self) -> Server:
        with self._connecting:
            self._server = self._server or connect(self._url)
            return self._server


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
