"""All that Headrace asks of Redis. `RedisHashes` is the real thing and `MemoryHashes` its twin for simulation."""

from collections.abc import Iterator, Sequence
from hashlib import sha1
from typing import Final, Protocol

from headrace.state.records import Changes

# In a hash that is being rebuilt: the token of whoever may write to it.
OWNER: Final = b"owner"
# In a snapshot: the record did not exist at the time. No stored value is empty.
ABSENT: Final = b""
# After a slot's name: the hash of the held rows that the worker's memory has no room for, and that of a rebuild.
HELD: Final = ":held"
REBUILD: Final = ":rebuild"
SCRATCH_SUFFIXES: Final = (HELD, REBUILD)


def plain_slot_name(app: str, number: int) -> str:
    return f"{app}:slot:{number}"


def seen_key(checkpoint: bytes) -> bytes:
    """In a snapshot, with the value `ABSENT`: it has saved what every commit up to this checkpoint replaced."""
    return b"seen:" + sha1(checkpoint, usedforsecurity=False).hexdigest().encode()


class Write(Protocol):
    """An `apply` that is under way."""

    def done(self) -> bool: ...

    def result(self) -> bool:
        """Wait for it, and return or raise what `apply` does."""


class Hashes(Protocol):
    """Each call is atomic, and may raise `Outage` whether or not it took effect.

    A hash keeps its checkpoint under `CHECKPOINT`. A checkpoint of None stands for a hash that does not exist.
    """

    def check(self) -> None:
        """Raise an error that says why, unless the server answers and is safe to keep state in."""

    def slot_name(self, app: str, number: int, slot_count: int) -> str:
        """The name of a slot's hash. Names that begin with it are on the same shard."""

    def slot_names(self, app: str, most_slots: int) -> list[str]:
        """The names of the app's slots that have a hash or scratch, under any number of slots."""

    def shard_of(self, name: str) -> str | None:
        """The address of the primary that holds the hash. None unless Redis is a cluster."""

    def get(self, name: str, keys: Sequence[bytes]) -> list[bytes | None]: ...

    def scan(self, name: str, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        """Pages of records, each from one call. A record that stays throughout is seen, maybe more than once."""

    def count(self, name: str) -> int: ...

    def size_bytes(self, name: str) -> int | None:
        """An estimate of the server's memory that the hash takes. None if the server refuses to tell."""

    def drop(self, name: str) -> None: ...

    def post(self, name: str, key: bytes, value: bytes | None, ttl_ms: int) -> None:
        """Set a field of a hash that is no state, or with None delete it. The hash expires after `ttl_ms`."""

    def apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> bool:
        """Go from `previous` to `checkpoint`. True, and no change, if already there; False if at neither."""

    def begin_apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> Write:
        """`apply`, while the caller goes on. Other calls may be made meanwhile, and may overtake it."""

    def begin_rebuild(self, name: str, temporary: str, token: bytes, stale: bytes | None) -> None:
        """Start `temporary` afresh for `token`. To make room, drop the hash if it is still at checkpoint `stale`."""

    def extend_rebuild(self, temporary: str, previous: bytes, token: bytes, changes: Changes) -> bool:
        """Pass `temporary` on to `token`. False, and no change, unless it is still `previous`'s."""

    def finish_rebuild(self, name: str, temporary: str, token: bytes, checkpoint: bytes) -> bool:
        """Put `temporary` in the hash's place, which ends its snapshots. False unless it is still `token`'s."""

    def begin_snapshot(self, name: str, snapshot: str) -> bytes | None:
        """Returns the checkpoint. From now on, `apply` saves in the hash `snapshot` the first value that it replaces.

        `snapshot` also gets the `seen_key` of this checkpoint and of each later one.
        """

    def end_snapshot(self, name: str, snapshot: str) -> None: ...

    def close(self) -> None: ...
