"""One Redis server, and what a Redis Cluster and a primary under Sentinels have in common with it."""

from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import Any, Final

import redis
from redis.backoff import NoBackoff
from redis.connection import HiredisRespSerializer
from redis.retry import Retry

from headrace.connectors.redis.url import Options, address_of
from headrace.state.hashes import SCRATCH_SUFFIXES, plain_slot_name

# The worker tries again by itself, and says why it waits.
NO_RETRY: Final = Retry(NoBackoff(), 0)
# The default packer passes each of a prefetch's thousands of keys through an encoder in Python.
PACKER: Final = HiredisRespSerializer()  # type: ignore[no-untyped-call]

new_pool: Final = partial(redis.ConnectionPool, retry=NO_RETRY, command_packer=PACKER)


class Server:
    """A client, and where its keys are. Calls raise redis-py's errors."""

    client: Any

    def __init__(self) -> None:
        # How many connections were made to each node.
        self.connections_made: Counter[Hashable] = Counter()

    @property
    def node(self) -> Hashable:
        """Where this thread's last command went."""
        return None

    @property
    def address(self) -> str:
        """The same, for a message."""
        raise NotImplementedError

    def slot_name(self, app: str, number: int, slot_count: int) -> str:
        return plain_slot_name(app, number)

    def slot_names(self, app: str, most_slots: int) -> list[str]:
        # Not SCAN, since the server may hold millions of other programs' keys.
        names = [plain_slot_name(app, number) for number in range(most_slots)]
        pipeline = self.client.pipeline(transaction=False)
        for name in names:
            pipeline.exists(name, *(name + suffix for suffix in SCRATCH_SUFFIXES))
        return [name for name, found in zip(names, pipeline.execute(), strict=True) if found]

    def primaries(self) -> list[Any]:
        """For each shard, the arguments that send a command to it."""
        return [{}]

    def shard_of(self, name: str) -> str | None:
        return None

    def reconnect(self) -> None:
        """After a failover, the same address leads to the new primary only on a new connection."""
        self.client.connection_pool.disconnect(inuse_connections=False)

    def close(self) -> None:
        self.client.close()

    def _greet(self, connection: Any) -> None:
        self.connections_made[None] += 1
        connection.on_connect()


class SingleServer(Server):
    def __init__(self, node: Options, options: Options) -> None:
        super().__init__()
        self._address = address_of(node)
        self.client = redis.Redis.from_pool(new_pool(**node, **options, redis_connect_func=self._greet))

    @property
    def address(self) -> str:
        return self._address
