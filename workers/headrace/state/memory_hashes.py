"""Redis's twin in memory, for simulation. The same contract tests run on both."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from headrace.state.hashes import ABSENT, OWNER, SCRATCH_SUFFIXES, plain_slot_name, seen_key
from headrace.state.records import CHECKPOINT, Changes


class _Write:
    """Takes effect when it is waited for, so that a simulation decides when that is."""

    def __init__(self, apply: Callable[[], bool]) -> None:
        self._apply = apply
        self._outcome: bool | None = None

    def done(self) -> bool:
        return self._outcome is not None

    def result(self) -> bool:
        if self._outcome is None:
            self._outcome = self._apply()
        return self._outcome


class MemoryHashes:
    def __init__(self) -> None:
        # Clear these to act out a flush, or put back a deep copy for a rollback.
        self.hashes: dict[str, dict[bytes, bytes]] = {}
        self._snapshots: dict[str, set[str]] = {}
        self._writes: list[_Write] = []

    def check(self) -> None:
        """Always fit for use."""

    def slot_name(self, app: str, number: int, slot_count: int) -> str:
        return plain_slot_name(app, number)

    def slot_names(self, app: str, most_slots: int) -> list[str]:
        names = (plain_slot_name(app, number) for number in range(most_slots))
        return [name for name in names if any(name + suffix in self.hashes for suffix in ("", *SCRATCH_SUFFIXES))]

    def shard_of(self, name: str) -> None:
        return None

    def get(self, name: str, keys: Sequence[bytes]) -> list[bytes | None]:
        return list(map(self.hashes.get(name, {}).get, keys))

    def scan(self, name: str, prefix: bytes) -> Iterator[dict[bytes, bytes]]:
        yield {key: value for key, value in self.hashes.get(name, {}).items() if key.startswith(prefix)}

    def count(self, name: str) -> int:
        return len(self.hashes.get(name, {}))

    def size_bytes(self, name: str) -> int:
        return sum(len(key) + len(value) for key, value in self.hashes.get(name, {}).items())

    def drop(self, name: str) -> None:
        self.hashes.pop(name, None)
        self._snapshots.pop(name, None)

    def post(self, name: str, key: bytes, value: bytes | None, ttl_ms: int) -> None:
        """Nothing expires here."""
        _write(self.hashes.setdefault(name, {}), Changes.of([(key, value)]))

    def apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> bool:
        [current] = self.get(name, [CHECKPOINT])
        if current == checkpoint:
            return True
        if current != previous or (previous is None and name in self.hashes):
            return False
        records = self.hashes.setdefault(name, {})
        for snapshot in self._snapshots.get(name, set()) & self.hashes.keys():
            self.hashes[snapshot][seen_key(checkpoint)] = ABSENT
            for key in changes.keys + changes.deleted:
                self.hashes[snapshot].setdefault(key, records.get(key, ABSENT))
        _write(records, changes)
        records[CHECKPOINT] = checkpoint
        return True

    def begin_apply(self, name: str, previous: bytes | None, checkpoint: bytes, changes: Changes) -> _Write:
        self._writes.append(_Write(partial(self.apply, name, previous, checkpoint, changes)))
        return self._writes[-1]

    def finish_writes(self) -> None:
        """Act out the passing of time."""
        while self._writes:
            self._writes.pop(0).result()

    def begin_rebuild(self, name: str, temporary: str, token: bytes, stale: bytes | None) -> None:
        if self.get(name, [CHECKPOINT]) == [stale]:
            self.drop(name)
        self.hashes[temporary] = {OWNER: token}

    def extend_rebuild(self, temporary: str, previous: bytes, token: bytes, changes: Changes) -> bool:
        if self.get(temporary, [OWNER]) != [previous]:
            return False
        _write(self.hashes[temporary], changes)
        self.hashes[temporary][OWNER] = token
        return True

    def finish_rebuild(self, name: str, temporary: str, token: bytes, checkpoint: bytes) -> bool:
        if self.get(temporary, [OWNER]) != [token]:
            return False
        self.drop(name)
        records = self.hashes[name] = self.hashes.pop(temporary)
        del records[OWNER]
        records[CHECKPOINT] = checkpoint
        return True

    def begin_snapshot(self, name: str, snapshot: str) -> bytes | None:
        [checkpoint] = self.get(name, [CHECKPOINT])
        if checkpoint is not None:
            self.hashes[snapshot] = {seen_key(checkpoint): ABSENT}
            self._snapshots.setdefault(name, set()).add(snapshot)
        return checkpoint

    def end_snapshot(self, name: str, snapshot: str) -> None:
        self.drop(snapshot)
        self._snapshots.get(name, set()).discard(snapshot)

    def close(self) -> None:
        """Nothing is open."""


def _write(records: dict[bytes, bytes], changes: Changes) -> None:
    records.update(zip(changes.keys, changes.values, strict=True))
    for key in changes.deleted:
        records.pop(key, None)
