"""One slot's committed state: a hash that holds its entries and the checkpoint that they belong to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from uuid import uuid4

from headrace.errors import Outage
from headrace.state.errors import StaleState
from headrace.state.hashes import Hashes, Write
from headrace.state.records import CHECKPOINT, Changes, View


class Slot:
    """A checkpoint is any bytes, as long as they are not empty and no two commits have the same."""

    def __init__(self, hashes: Hashes, app: str, number: int) -> None:
        self.hashes = hashes
        self.number = number
        self.name = f"{app}:slot:{number}"
        # Of the scratch hash for held rows that the worker's memory has no room for.
        self.held_rows_name = f"{self.name}:held"
        self._last_seen: bytes | None = None
        # A write that is under way, and the checkpoints before and after it.
        self._write: tuple[Write, bytes | None, bytes] | None = None

    def checkpoint(self) -> bytes | None:
        """None if Redis holds nothing, or a hash that was left half written."""
        self.settle()
        self._last_seen = self.hashes.get(self.name, [CHECKPOINT])[0] or None
        return self._last_seen

    def apply(self, previous: bytes | None, checkpoint: bytes, changes: Changes) -> None:
        """Move from one checkpoint to the next. After an `Outage`, the same call is safe to make again."""
        self.settle()
        if not self.hashes.apply(self.name, previous, checkpoint, changes):
            raise _stale(self.name)

    def begin_apply(self, previous: bytes | None, checkpoint: bytes, changes: Changes) -> None:
        """`apply`, while the caller goes on. It must not read the changed keys until the write has settled."""
        self.settle()
        self._write = self.hashes.begin_apply(self.name, previous, checkpoint, changes), previous, checkpoint

    def settle(self, *, wait: bool = True) -> bool:
        """Returns whether no write is under way any more. Raises what made one fail."""
        if self._write and (wait or self._write[0].done()):
            if not self._write[0].result():
                raise _stale(self.name)
            self._write = None
        return self._write is None

    def get(self, keys: Sequence[bytes], checkpoint: bytes | None) -> list[bytes | None]:
        """Raises unless the hash is at this checkpoint, or on its way to it."""
        self.settle(wait=False)
        values = self.hashes.get(self.name, [*keys, CHECKPOINT])
        if (found := values.pop()) != checkpoint and not (self._write and self._write[1:] == (found, checkpoint)):
            raise _stale(self.name)
        return values

    def rebuild(self, token: str | bytes) -> "Rebuild":
        """Replace the state that `checkpoint` last saw. A later rebuild, under another token, ends this one."""
        rebuild = Rebuild(self, token.encode() if isinstance(token, str) else token)
        self.hashes.begin_rebuild(self.name, rebuild.temporary, rebuild.token, self._last_seen)
        return rebuild

    def drop(self) -> None:
        self.hashes.drop(self.name)
        self.hashes.drop(self.held_rows_name)

    def record_count(self) -> int:
        return max(0, self.hashes.count(self.name) - 1)

    def size_bytes(self) -> int | None:
        return self.hashes.size_bytes(self.name)

    def at(self, checkpoint: bytes | None) -> "LiveView":
        return LiveView(self, checkpoint)

    @contextmanager
    def snapshot(self) -> Iterator[tuple[bytes, View]]:
        """The present checkpoint, and a view that stays at it while the slot's owner goes on committing."""
        saved = f"{self.name}:snapshot:{uuid4().hex}"
        checkpoint = self.hashes.begin_snapshot(self.name, saved)
        if checkpoint is None:
            raise _stale(self.name)
        try:
            yield checkpoint, _SnapshotView(self, saved)
        finally:
            # It expires by itself otherwise.
            with suppress(Outage):
                self.hashes.drop(saved)


class Rebuild:
    """A whole changelog on its way into a temporary hash."""

    def __init__(self, slot: Slot, token: bytes) -> None:
        self._slot = slot
        self.token = token
        self.temporary = f"{slot.name}:rebuild"

    def write(self, changes: Changes) -> None:
        if not self._slot.hashes.extend_rebuild(self.temporary, self.token, changes):
            raise self._lost()

    def finish(self, checkpoint: bytes) -> None:
        slot = self._slot
        finished = slot.hashes.finish_rebuild(slot.name, self.temporary, self.token, checkpoint)
        # The second test is for a call that is made again because its reply was lost.
        if not finished and slot.checkpoint() != checkpoint:
            raise self._lost()

    def _lost(self) -> StaleState:
        return StaleState(f"the rebuild of {self._slot.name} was taken over, or Redis lost it")


class LiveView:
    """Every read also fetches the checkpoint, so that a flush or a rollback is never taken for missing entries."""

    def __init__(self, slot: Slot, checkpoint: bytes | None) -> None:
        self._slot = slot
        self.checkpoint = checkpoint

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._slot.get(keys, self.checkpoint)

    def scan(self, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        self._slot.settle()
        for page in _pages(self._slot.hashes, self._slot.name, prefix):
            self.get([])
            yield page

    def count(self) -> int:
        return self._slot.record_count()


class _SnapshotView:
    """Reads the live hash first and the saved values second, so whatever changed in between is among the saved."""

    def __init__(self, slot: Slot, saved: str) -> None:
        self._slot = slot
        self._saved = saved

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        *live, live_checkpoint = self._slot.hashes.get(self._slot.name, [*keys, CHECKPOINT])
        *saved, saved_checkpoint = self._slot.hashes.get(self._saved, [*keys, CHECKPOINT])
        if not live_checkpoint or not saved_checkpoint:
            raise _stale(self._slot.name)
        return [now if then is None else then or None for now, then in zip(live, saved, strict=True)]

    def scan(self, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        # What was deleted since is only among the saved.
        for name in (self._slot.name, self._saved):
            for page in _pages(self._slot.hashes, name, prefix):
                yield {key: value for key, value in zip(page, self.get(list(page)), strict=True) if value}

    def count(self) -> int:
        return self._slot.record_count()


def _pages(hashes: Hashes, name: str, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
    cursor = 0
    while True:
        cursor, page = hashes.scan(name, prefix, cursor)
        yield page
        if not cursor:
            return


def _stale(name: str) -> StaleState:
    return StaleState(f"{name} in Redis is not at the expected checkpoint: it was lost, rolled back or moved on")
