"""One slot's committed state: a hash that holds its entries and the checkpoint that they belong to."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Final
from uuid import uuid4

from headrace.errors import Outage
from headrace.state.errors import StaleState
from headrace.state.hashes import HELD, REBUILD, SCRATCH_SUFFIXES, Hashes, Write, seen_key
from headrace.state.records import CHECKPOINT, Changes, View

# Redis serves nobody else while it takes one write of a rebuild.
_BYTES_A_REBUILD_WRITE: Final = 2 * 2**20


class Slot:
    """A checkpoint is any bytes, as long as they are not empty and no two commits have the same."""

    def __init__(self, hashes: Hashes, app: str, number: int, slot_count: int) -> None:
        self.hashes = hashes
        self.number = number
        self._app, self._slot_count = app, slot_count
        self._last_seen: bytes | None = None
        # A write that is under way, and the checkpoints before and after it.
        self._write: tuple[Write, bytes | None, bytes] | None = None

    @cached_property
    def name(self) -> str:
        return self.hashes.slot_name(self._app, self.number, self._slot_count)

    @property
    def held_rows_name(self) -> str:
        return self.name + HELD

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
        drop_slot(self.hashes, self.name)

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
            yield checkpoint, _SnapshotView(self, saved, checkpoint)
        finally:
            # It expires by itself otherwise.
            with suppress(Outage):
                self.hashes.end_snapshot(self.name, saved)


def drop_slot(hashes: Hashes, name: str) -> None:
    for suffix in ("", *SCRATCH_SUFFIXES):
        hashes.drop(name + suffix)


class Rebuild:
    """A whole changelog on its way into a temporary hash.

    Each write leaves a new token there. Otherwise a replica that lacks the last writes could take the next one.
    """

    def __init__(self, slot: Slot, token: bytes) -> None:
        self._slot = slot
        self.token = self._first_token = token
        self.temporary = slot.name + REBUILD
        self._writes = 0

    def write(self, changes: Changes) -> None:
        for piece in _pieces(changes):
            token = b"%b:%d" % (self._first_token, self._writes)
            if not self._slot.hashes.extend_rebuild(self.temporary, self.token, token, piece):
                raise self._lost()
            self.token, self._writes = token, self._writes + 1

    def finish(self, checkpoint: bytes) -> None:
        slot = self._slot
        finished = slot.hashes.finish_rebuild(slot.name, self.temporary, self.token, checkpoint)
        # The second test is for a call that is made again because its reply was lost.
        if not finished and slot.checkpoint() != checkpoint:
            raise self._lost()

    def _lost(self) -> StaleState:
        return StaleState(f"the rebuild of {self._slot.name} was taken over, or Redis lost it")


def _pieces(changes: Changes) -> Iterator[Changes]:
    keys, values, half = changes.keys, changes.values, len(changes.keys) // 2
    if half and sum(map(len, values)) > _BYTES_A_REBUILD_WRITE:
        yield from _pieces(Changes(keys[:half], values[:half], changes.deleted))
        yield from _pieces(Changes(keys[half:], values[half:], []))
    else:
        yield changes


class LiveView:
    """Every read also fetches the checkpoint, so that a flush or a rollback is never taken for missing entries."""

    def __init__(self, slot: Slot, checkpoint: bytes | None) -> None:
        self._slot = slot
        self.checkpoint = checkpoint

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        return self._slot.get(keys, self.checkpoint)

    def scan(self, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        self._slot.settle()
        for page in self._slot.hashes.scan(self._slot.name, prefix):
            self.get([])
            yield page

    def count(self) -> int:
        return self._slot.record_count()


class _SnapshotView:
    """Reads the live hash first and the saved values second, so whatever changed in between is among the saved."""

    def __init__(self, slot: Slot, saved: str, checkpoint: bytes) -> None:
        self._slot = slot
        self._saved = saved
        self._last_seen = seen_key(checkpoint)

    def get(self, keys: Sequence[bytes]) -> list[bytes | None]:
        *live, live_checkpoint = self._slot.hashes.get(self._slot.name, [*keys, CHECKPOINT])
        latest = seen_key(live_checkpoint or b"")
        *saved, seen_before, seen_now = self._slot.hashes.get(self._saved, [*keys, self._last_seen, latest])
        # The snapshot has expired, the hash was replaced, or a replica that is behind has taken over.
        if seen_before is None or seen_now is None:
            raise _stale(self._slot.name)
        self._last_seen = latest
        return [now if then is None else then or None for now, then in zip(live, saved, strict=True)]

    def scan(self, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        # What was deleted since is only among the saved.
        for name in (self._slot.name, self._saved):
            for page in self._slot.hashes.scan(name, prefix):
                yield {key: value for key, value in zip(page, self.get(list(page)), strict=True) if value}

    def count(self) -> int:
        return self._slot.record_count()


def _stale(name: str) -> StaleState:
    return StaleState(f"{name} in Redis is not at the expected checkpoint: it was lost, rolled back or moved on")
