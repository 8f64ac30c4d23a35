"""The commit order. docs/guarantees.md says what a crash after each step means."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from headrace.connectors.kafka.log import Log, Outgoing, Partition
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Checkpoint
from headrace.state.records import CHECKPOINT, Changes
from headrace.state.slot import Slot


@dataclass(frozen=True)
class SlotCommit:
    slot: int
    checkpoint: Checkpoint
    changes: Changes

    @property
    def encoded(self) -> bytes:
        return CHECKPOINT_FORMAT.encode(self.checkpoint)


def send_changes(log: Log, changelog: str, slot: int, changes: Changes, now_ms: int) -> None:
    if changes:
        values = [*changes.values, *[None] * len(changes.deleted)]
        log.send(changelog, Outgoing.to_partition(slot, changes.keys + changes.deleted, values, now_ms))


def commit_to_log(
    log: Log,
    changelog: str,
    slots: Sequence[SlotCommit],
    outputs: Iterable[tuple[str, Outgoing]],
    offsets: Mapping[Partition, int],
    meanwhile: Iterable[object] = (),
) -> None:
    """Steps 1 to 3. Only when this has returned may the caller take step 4, and apply the changes to Redis."""
    # 1. Results, shuffled rows and dead letters.
    for topic, records in outputs:
        log.send(topic, records)
    # 2. Changed entries, and after them the checkpoint: a replay that has met it has met them all.
    for commit in slots:
        slot, at_ms = commit.slot, commit.checkpoint.written_ms
        send_changes(log, changelog, slot, commit.changes, at_ms)
        log.send(changelog, Outgoing.to_partition(slot, [CHECKPOINT], [commit.encoded], at_ms))
    # 3. The offsets, with a marker for each slot even if it has read nothing. They are what keeps an ex-owner out.
    markers = {(changelog, commit.slot): commit.checkpoint.replay_from for commit in slots}
    log.commit({**offsets, **markers}, {commit.slot: commit.checkpoint.number for commit in slots}, meanwhile)


def commit_alone(
    log: Log, changelog: str, slot: Slot, stored: bytes, last: Checkpoint, changes: Changes, now_ms: int
) -> bytes:
    """All four steps, for changes that no input has caused. Redis is at `stored`. Returns the new checkpoint."""
    commit = SlotCommit(slot.number, replace(last, number=last.number + 1, written_ms=now_ms), changes)
    commit_to_log(log, changelog, [commit], (), {})
    slot.apply(stored, commit.encoded, changes)
    return commit.encoded
