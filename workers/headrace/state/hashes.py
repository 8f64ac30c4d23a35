"""All that Headrace asks of Redis. `RedisHashes` is the real thing and `MemoryHashes` its twin for simulation."""

from collections.abc import Sequence
from typing import Final, Protocol

from headrace.state.records import Changes

# In a hash that is being rebuilt: the token of whoever may write to it.
OWNER: Final = b"owner"
# In a snapshot: the record did not exist at the time. No stored value is empty.
ABSENT: Final = b""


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

    def get(self, name: str, keys: Sequence[bytes]) -> list[bytes | None]: ...

    def scan(self, name: str, prefix: bytes, cursor: int) -> tuple[int, dict[bytes, bytes]]:
        """The next cursor and a page of records. Start at 0 and stop at 0. A record that stays throughout is seen."""

    def count(self, name: str) -> int: ...

    def size_bytes(self, name: str) -> int | None:
        """An estimate of the server's memory that the hash takes. None if the server refuses to tell."""

    def drop(self, name: str) -> None: ...

    def apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> bool:
        """Go from `previous` to `checkpoint`. True, and no change, if already there; False if at neither."""

    def begin_apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> Write:
        """`apply`, while the caller goes on. Other calls may be made meanwhile, and may overtake it."""

    def begin_rebuild(self, name: str, temporary: str, token: bytes, stale: bytes | None) -> None:
        """Start `temporary` afresh for `token`. To make room, drop the hash if it is still at checkpoint `stale`."""

    def extend_rebuild(self, temporary: str, token: bytes, changes: Changes) -> bool:
        """False, and no change, unless `temporary` is still `token`'s."""

    def finish_rebuild(self, name: str, temporary: str, token: bytes, checkpoint: bytes) -> bool:
        """Put `temporary` in the hash's place, and drop its snapshots. False unless it is still `token`'s."""

    def begin_snapshot(self, name: str, snapshot: str) -> bytes | None:
        """Returns the checkpoint. From now on, `apply` saves in the hash `snapshot` the first value that it replaces.

        `snapshot` holds the checkpoint too. Drop it when done.
        """

    def close(self) -> None: ...
