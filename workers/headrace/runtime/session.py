"""A worker's slots from one failure to the next. Everything uncommitted is in here, and is dropped with it."""

import logging
from collections.abc import Generator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.errors import HeadraceError, Outage
from headrace.runtime.checkpoint.commit import commit_to_log
from headrace.runtime.checkpoint.pruning import recover_for
from headrace.runtime.checkpoint.recovery import Restoring
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.intake import Intake
from headrace.runtime.dataflow.peers import MARKS_FORMAT, Marks
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.wiring import Wiring
from headrace.state.errors import StaleState
from headrace.state.slot import Slot

_log = logging.getLogger(__name__)

_RETRY_RESTORE_MS: Final = 250
_LOG_RESTORE_MS: Final = 5000
_MOST_OUTPUT_BYTES: Final = 16 * 2**20
# About how many rows a shuffle record stands for, when there is a backlog.
_ROWS_A_PARCEL: Final = 100
_BACKLOG_BATCHES: Final = 5
# Well within the transaction's time-out.
_LONGEST_OPEN_MS: Final = 1000
_QUICK_TURN_MS: Final = 100


@dataclass
class Restore:
    hash: Slot
    steps: Generator[Restoring, None, bytes | None] | None = None
    progress: Restoring | None = None
    problem: str | None = None
    retry_ms: int = 0
    logged_ms: int = 0


class Session:
    def __init__(self, wiring: Wiring) -> None:
        self.slots: dict[int, OwnedSlot] = {}
        self.restores: dict[int, Restore] = {}
        self._wiring, self._log, self._clock_ms = wiring, wiring.services.log, wiring.services.clock_ms
        self._grants: dict[int, int] = {}
        self._expiring: set[str] = set()
        # When results were first sent ahead of the next commit.
        self._opened_ms: int | None = None
        self._has_committed = False
        self._deleted: tuple[dict[Partition, int], ...] = {}, {}
        self._log.begin_session(min(wiring.topics[name].max_record_bytes for name in wiring.layout.written_topics()))
        self.intake = Intake(wiring)

    @property
    def inputs(self) -> list[Input]:
        return [one for slot in self.slots.values() for one in slot.inputs]

    @property
    def has_work(self) -> bool:
        """Whether anyone could be waiting for a commit."""
        wiring = self._wiring
        if wiring.outputs.size_bytes or wiring.meter.has_pending or wiring.letters.has_pending:
            return True
        return self._opened_ms is not None or any(slot.has_work for slot in self.slots.values())

    @property
    def is_full(self) -> bool:
        if self._opened_ms is not None and abs(self._clock_ms() - self._opened_ms) > _LONGEST_OPEN_MS:
            return True
        return self._wiring.outputs.size_bytes > _MOST_OUTPUT_BYTES or self._wiring.cache.needs_commit()

    @property
    def has_backlog(self) -> bool:
        unread = [(one.end - one.position) * (1 if one.stream else _ROWS_A_PARCEL) for one in self.inputs]
        return sum([count for count in unread if count > 0]) > _BACKLOG_BATCHES * self._wiring.settings.batch_records

    @property
    def awaits_idleness(self) -> bool:
        """Whether rows, here or in another slot, wait for word that a source of this worker is empty."""
        layout = self._wiring.layout
        return layout.needs_time and any(
            slot.clock.is_behind and (layout.shuffles or any(one.held_bytes for one in slot.sources))
            for slot in self.slots.values()
        )

    def leaving(self, grants: Mapping[int, int]) -> list[int]:
        return [number for number, grant in self._grants.items() if grants.get(number) != grant]

    def regroup(self, grants: Mapping[int, int]) -> None:
        """The slots that leave have nothing uncommitted."""
        for number in self.leaving(grants):
            self._drop(number)
        for number in sorted(grants):
            if number not in self.slots and number not in self.restores:
                self.restores[number] = Restore(Slot(self._wiring.services.hashes, self._wiring.settings.name, number))
        self._grants = dict(grants)

    def restore_some(self) -> bool:
        """Take a step with one slot, while the others go on working. Returns whether there was one to take."""
        wiring, now_ms = self._wiring, self._clock_ms()
        ready = [restore for restore in self.restores.values() if restore.retry_ms <= now_ms]
        if not ready:
            return False
        restore = min(ready, key=lambda one: (one.steps is None, one.retry_ms))
        number = restore.hash.number
        try:
            restore.steps = restore.steps or recover_for(wiring.layout, wiring.services, wiring.changelog, restore.hash)
            try:
                restore.progress = next(restore.steps)
            except StopIteration as done:
                slot = OwnedSlot(restore.hash, done.value, wiring)
            else:
                self._report(restore, restore.progress, now_ms)
                return True
        except (Outage, StaleState) as error:
            problem, retry_ms = in_a_line(error), self._clock_ms() + _RETRY_RESTORE_MS
            if not any(other.problem == problem for other in self.restores.values()):
                _log.warning("slot %d waits: %s", number, problem, extra={"slot": number})
            self.restores[number] = Restore(restore.hash, problem=problem, retry_ms=retry_ms)
            return True
        if restore.progress and restore.progress.rebuilding:
            wiring.meter.rebuilds += 1
            _log.info("slot %d is rebuilt from the changelog", number, extra={"slot": number})
        self.slots[number] = slot
        del self.restores[number]
        self.intake.add(slot.inputs)
        return True

    def probe(self, *, everything: bool) -> None:
        """Ask where the sources end; and with `everything`, the shuffles and the changelog."""
        changelog = self._wiring.changelog.topic
        inputs: list[Input] = [
            one for slot in self.slots.values() for one in (slot.inputs if everything else slot.sources)
        ]
        partitions = {one.partition for one in inputs} | {(changelog, number) for number in self.slots if everything}
        if everything and not partitions:
            # A worker with no slot must notice an outage too.
            partitions = {(changelog, 0)}
        asked_ms = self._clock_ms()
        self.intake.pass_markers(inputs)
        ends = self._log.end_offsets(sorted(partitions))
        for slot in self.slots.values():
            waited_for = slot.clock.note_probe(asked_ms)
            for source in slot.sources:
                source.note_end(ends[source.partition], asked_ms, waited_for)
            if everything:
                slot.changelog_end = ends[changelog, slot.number]
                for one in slot.inputs:
                    one.end = ends[one.partition]

    def take_marks(self) -> Marks:
        now_ms = self._clock_ms()
        marks = Marks(self._wiring.settings.worker_id, [slot.clock.mark(now_ms) for slot in self.slots.values()])
        self._wiring.peers.hear(marks, now_ms)
        return marks

    def announce(self, marks: Marks) -> None:
        layout = self._wiring.layout
        if 0 < len(marks.marks) < layout.slot_count:
            self._log.announce(layout.names.clock, MARKS_FORMAT.encode(marks), wait=False)

    def run(self) -> bool:
        """Returns whether there is more to do at once."""
        now_ms, more = self._clock_ms(), False
        before_bytes = self._wiring.outputs.size_bytes
        for slot in self.slots.values():
            more |= slot.run(now_ms)
        self._wiring.services.end_batch()
        self.intake.pace(self._wiring.outputs.size_bytes - before_bytes)
        self.intake.balance()
        self._send_ahead(now_ms)
        return more

    def commit(self) -> None:
        wiring, started_ms = self._wiring, self._clock_ms()
        commits = [commit for slot in self.slots.values() if (commit := slot.prepare(started_ms))]
        wiring.letters.flush()
        if not commits:
            assert not wiring.outputs.size_bytes and self._opened_ms is None, "there are outputs, yet no slot has moved"
            return
        # Recovery goes by the checkpoints. These are for tools that show a group's lag.
        offsets: dict[Partition, int] = {}
        for one in (one for commit in commits for one in self.slots[commit.slot].inputs):
            offsets[one.partition] = min(one.resume, offsets.get(one.partition, one.resume))
        self._warn_of_retention(started_ms)
        commit_to_log(self._log, wiring.changelog.topic, commits, wiring.outputs.take(), offsets)
        self._opened_ms, self._has_committed = None, True
        try:
            # 4. Kafka first: the other way round, Redis could hold state whose results were aborted.
            for commit in commits:
                self.slots[commit.slot].apply(commit)
        finally:
            wiring.meter.commit(started_ms, self._clock_ms())
        self.note_done()

    def note_done(self) -> None:
        """Nothing that has been read needs a commit."""
        for one in self.inputs:
            one.done = one.resume

    def keep_house(self) -> None:
        """Notice new partitions and a Redis that has lost its data, and delete what the shuffles have delivered."""
        with suppress(Outage):
            self._wiring.refresh_topics()
        consumed: dict[Partition, int] = {}
        for slot in self.slots.values():
            if added := slot.add_new_partitions():
                self.intake.add(added)
            slot.hash.at(slot.stored).get([])
            positions = slot.checkpoint.progress.positions if slot.checkpoint else {}
            shuffled = (one for one in slot.inputs if one.stream is None and one.name in positions)
            consumed.update((one.partition, positions[one.name].resume) for one in shuffled)
        # Each is asked for twice, since a request may be lost.
        self._log.delete_before(dict(consumed.items() - self._deleted[0].items()))
        self._deleted = self._deleted[1], consumed

    def close(self) -> None:
        for restore in self.restores.values():
            _abandon(restore)
        for slot in self.slots.values():
            slot.close()
        self.intake.close()
        self._wiring.outputs.take()
        self._wiring.letters.discard()
        self._wiring.meter.discard()
        self._wiring.services.end_batch()

    def _send_ahead(self, turn_began_ms: int) -> None:
        """Under load, step 1 of the commit goes on as results come, so the broker works while the worker does.

        That opens the transaction, which a slow turn could make time out. So a session's first commit goes without,
        and work that fails for that reason succeeds when it is done again.
        """
        outputs, now_ms = self._wiring.outputs, self._clock_ms()
        if (
            outputs.size_bytes > self._wiring.settings.send_ahead_bytes
            and self._has_committed
            and now_ms - turn_began_ms < _QUICK_TURN_MS
        ):
            self._opened_ms = self._opened_ms or now_ms
            self._warn_of_retention(now_ms)
            for topic, records in outputs.take().items():
                self._log.send(topic, records)

    def _warn_of_retention(self, now_ms: int) -> None:
        for topic, records in self._wiring.outputs.by_topic.items():
            retention_ms = self._wiring.topics[topic].retention_ms
            if retention_ms is not None and records[0][3] < now_ms - retention_ms and topic not in self._expiring:
                self._expiring.add(topic)
                _log.warning(
                    "results for %s are older than its retention.ms, so Kafka may delete them within minutes: "
                    "raise it to replay history",
                    topic,
                )

    def _drop(self, number: int) -> None:
        if restore := self.restores.pop(number, None):
            _abandon(restore)
        if slot := self.slots.pop(number, None):
            slot.close()
            self.intake.remove(slot.inputs)

    def _report(self, restore: Restore, progress: Restoring, now_ms: int) -> None:
        if progress.rebuilding and now_ms - restore.logged_ms >= _LOG_RESTORE_MS:
            restore.logged_ms, number = now_ms, restore.hash.number
            counts = f"{progress.done_records:,} of {progress.total_records:,}"
            _log.info("rebuilding slot %d from the changelog: %s records", number, counts, extra={"slot": number})


def in_a_line(error: HeadraceError) -> str:
    return f"{error.message} ({error.hint})" if error.hint else error.message


def _abandon(restore: Restore) -> None:
    if restore.steps:
        with suppress(Outage):
            restore.steps.close()
