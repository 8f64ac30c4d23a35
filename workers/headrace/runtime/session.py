"""A worker's slots from one failure to the next. Everything uncommitted is in here, and is dropped with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.errors import Outage
from headrace.formats.records import Record
from headrace.rows import NEVER
from headrace.runtime.checkpoint.commit import SlotCommit, commit_to_log
from headrace.runtime.checkpoint.pruning import recover_for
from headrace.runtime.checkpoint.recovery import Changelog
from headrace.runtime.checkpoint.send_ahead import SendAhead
from headrace.runtime.dataflow.codecs import Codecs
from headrace.runtime.dataflow.handover import Handover
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.intake import Intake
from headrace.runtime.dataflow.merge import spill_over_budget
from headrace.runtime.dataflow.order import BEFORE_ALL, RecordId
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.peers import HEARTBEAT_FORMAT, Heartbeat, Peers, SlotReport
from headrace.runtime.dataflow.watermark import NO_OTHERS
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Layout
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.restores import Restore, Restores
from headrace.runtime.settings import Services, Settings
from headrace.runtime.slot_builder import SlotBuilder
from headrace.runtime.state_pace import StatePace
from headrace.runtime.topics import Topics
from headrace.runtime.turns import TimeOf, Turns
from headrace.state.cache import Cache
from headrace.state.slot import Slot

_MOST_OUTPUT_BYTES: Final = 16 * 2**20
_BACKLOG_BATCHES: Final = 5


def _until_error(steps: Iterable[object], errors: list[Exception]) -> Iterator[object]:
    try:
        yield from steps
    except Exception as error:
        errors.append(error)


class Session:
    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        services: Services,
        *,
        topics: Topics,
        codecs: Codecs,
        cache: Cache,
        peers: Peers,
        meter: Meter,
    ) -> None:
        self.slots: dict[int, OwnedSlot] = {}
        # How many entries the last commit wrote.
        self.committed_entries = 0
        self._layout, self._settings, self._services = layout, settings, services
        self._log, self._clock_ms = services.log, services.clock_ms
        self._topics, self._cache, self._peers, self._meter = topics, cache, peers, meter
        self._changelog = Changelog(layout.names.changelog, topics[layout.names.changelog].incarnation)
        self._outputs = outputs = Outputs()
        self._letters = DeadLetters(layout, self._log, topics, outputs, meter, self._clock_ms, self._record_at)
        self._builder = SlotBuilder(
            layout,
            settings,
            services,
            topics=topics,
            codecs=codecs,
            cache=cache,
            peers=peers,
            outputs=outputs,
            letters=self._letters,
            meter=meter,
        )
        self._writers = list(self._builder.shuffle_writers.values())
        self._handovers = [Handover(writer, self._log, self._clock_ms) for writer in self._writers]
        self._read_pace, self._stage_paces = self._builder.read_pace, list(self._builder.stage_paces.values())
        self._state_pace = StatePace(cache, settings.batch_records)
        self._turns = Turns(
            layout.plan.stages, self._handovers, self._stage_paces, self._state_pace, settings.batch_timers
        )
        recover = partial(recover_for, layout, services, self._changelog)
        self._restores = Restores(recover, self._builder.build, meter, self._clock_ms)
        self.restores = self._restores.by_slot
        self._grants: dict[int, int] = {}
        self._ahead = SendAhead(self._log, outputs, settings.send_ahead_bytes, self._clock_ms)
        self._deleted: tuple[dict[Partition, int], ...] = {}, {}
        self._log.begin_session(min(topics[name].max_record_bytes for name in layout.written_topics()))
        is_paced = not layout.is_ordered
        self.intake = Intake(self._log, layout.names.clock, self._hear, settings.batch_records, is_paced=is_paced)
        if self._read_pace:
            self.intake.pace(0, self._read_pace.most_chunks)

    @property
    def inputs(self) -> list[Input]:
        return [one for slot in self.slots.values() for one in slot.inputs]

    @property
    def has_work(self) -> bool:
        """Whether anyone could be waiting for a commit."""
        if self._outputs.size_bytes or self._meter.has_pending or self._letters.has_pending:
            return True
        if any(writer.has_news for writer in self._writers):
            return True
        return self._ahead.is_open or any(slot.has_work for slot in self.slots.values()) or bool(self.new_slots)

    @property
    def new_slots(self) -> list[OwnedSlot]:
        """Those with no checkpoint of this plan. Until they have one, a reader can't tell empty state from lost."""
        names = self._layout.plan.state_names
        return [slot for slot in self.slots.values() if not slot.checkpoint or slot.checkpoint.state_names != names]

    @property
    def is_full(self) -> bool:
        return self._ahead.is_overdue or self._outputs.size_bytes > _MOST_OUTPUT_BYTES or self._cache.needs_commit()

    @property
    def held_bytes(self) -> int:
        return sum([merge.held_bytes for slot in self.slots.values() for merge in slot.flow.merges.values()])

    @property
    def has_backlog(self) -> bool:
        return sum([one.unread_rows for one in self.inputs]) > _BACKLOG_BATCHES * self._settings.batch_records

    @property
    def has_detoured(self) -> bool:
        """Whether any of the app's records is known to have taken the detour, ever."""
        if (detour := self._builder.sources.detour) is None:
            return False
        has_read = any(slot.flow.detour and slot.flow.detour.position for slot in self.slots.values())
        return has_read or detour.uncommitted_ms < NEVER or any(detour.ends) or any(self._peers.detour_ends)

    @property
    def awaits_own_commit(self) -> bool:
        """Whether reading has paused for rows that this worker has shuffled, which only a commit delivers."""
        awaited = {slot.held_back_by for slot in self.slots.values()} - {None}
        uses_topics = not all(one.is_on for one in self._handovers)
        return bool(uses_topics and self.intake.paused) and awaited <= self.slots.keys()

    @property
    def is_slowed(self) -> bool:
        """Whether users' Python holds the reads back, so that the worker may be far behind on the clock topic."""
        return bool(self._read_pace or self._stage_paces) and self.intake.is_full

    @property
    def awaits_idleness(self) -> bool:
        """Whether rows, here or in another slot, wait for word that a source of this worker is empty."""
        now_ms, most_unread = self._clock_ms(), self._settings.batch_records
        if any(slot.clock and slot.clock.holds_peers(most_unread) for slot in self.slots.values()):
            return True
        waiting = (slot for slot in self.slots.values() if self._layout.shuffles or slot.held_rows)
        return any(slot.clock and slot.clock.may_soon_follow(now_ms, most_unread) for slot in waiting)

    def leaving(self, grants: Mapping[int, int]) -> list[int]:
        return [number for number, grant in self._grants.items() if grants.get(number) != grant]

    def regroup(self, grants: Mapping[int, int]) -> None:
        """The slots that leave have nothing uncommitted."""
        for number in self.leaving(grants):
            self._restores.abandon(number)
            if slot := self.slots.pop(number, None):
                slot.close()
                self.intake.remove(slot.inputs)
                for handover in self._handovers:
                    handover.end(number)
        for number in sorted(grants):
            if number not in self.slots and number not in self.restores:
                stored = Slot(self._services.hashes, self._settings.name, number, self._layout.slot_count)
                self.restores[number] = Restore(stored)
        self._grants = dict(grants)

    def restore_some(self) -> bool:
        """Take a step with one slot, while the others go on working. Returns whether there was one to take."""
        # A restore may commit, and would take the results that were sent ahead with it.
        restore = None if self._ahead.is_open else self._restores.next()
        if restore and (slot := self._restores.step(restore)):
            self.slots[slot.number] = slot
            self.intake.add(slot.inputs)
            # Not in the restore, which is tried again by itself: a failure here must drop the results with the session.
            slot.start_additions(self._layout.plan.state_names)
        return restore is not None

    def probe(self, *, everything: bool) -> None:
        """Ask where the sources end; and with `everything`, the shuffles and the changelog."""
        changelog = self._changelog.topic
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
            others = slot.clock.note_probe(asked_ms) if slot.clock else NO_OTHERS
            for source in slot.sources:
                source.note_end(ends[source.partition], asked_ms, others)
            if everything:
                slot.changelog_end = ends[changelog, slot.number]
                for one in slot.inputs:
                    one.end = ends[one.partition]

    def heartbeat(self) -> Heartbeat:
        """What this worker's slots have to tell. They hear it from each other at once."""
        now_ms = self._clock_ms()
        reports = [
            slot.clock.report(now_ms) if slot.clock else SlotReport(number, BEFORE_ALL, 0, False, None)
            for number, slot in self.slots.items()
        ]
        slowest = {writer.shuffle.topic: one for writer in self._writers if (one := writer.slowest())}
        detour = self._builder.sources.detour
        detoured = (detour.ends, detour.uncommitted_ms < NEVER) if detour else ((), False)
        self._peers.hear(heartbeat := Heartbeat(self._settings.worker_id, reports, slowest, *detoured), now_ms)
        return heartbeat

    def announce(self, heartbeat: Heartbeat) -> None:
        if 0 < len(heartbeat.reports) < self._layout.slot_count:
            self._log.announce(self._layout.names.clock, HEARTBEAT_FORMAT.encode(heartbeat), wait=False)

    def run(self, time_of: TimeOf | None = None, slots: Iterable[OwnedSlot] | None = None) -> bool:
        """Returns whether there is more to do at once. `time_of` gives a slot's watermark and start, for its clock."""
        settings, now_ms = self._settings, self._clock_ms()
        before_bytes = self._outputs.size_bytes
        # The offsets of the detour that slots wait for lie beyond commit markers.
        if detours := [one for slot in self.slots.values() if (one := slot.flow.detour) and one.position]:
            self.intake.pass_markers(detours)
        for handover in self._handovers:
            handover.begin_if_drained(self.intake.pass_markers)
        if slots is None or any(one.is_on for one in self._handovers):
            slots = self.slots.values()
        if self._read_pace:
            self._read_pace.begin_turn()
            self._read_pace.begin_run()
        more = self._turns.run(list(slots), time_of or (lambda slot: slot.time(now_ms)))
        for handover in self._handovers:
            budget_bytes = settings.held_bytes // 2 // len(self._writers)
            more |= handover.writer.align(self._peers, handover.slowest_receiver(), budget_bytes)
        self._services.end_batch()
        if self._read_pace:
            self._read_pace.end_run(self.intake.input_count)
            self.intake.input_count = 0
        most_records = self._read_pace.most_chunks if self._read_pace else NEVER
        self.intake.pace(self._outputs.size_bytes - before_bytes, most_records)
        self.intake.pause_those_ahead(settings.held_bytes)
        if self._layout.may_spill or self._writers:
            merges = [merge for slot in self.slots.values() for merge in slot.flow.merges.values()]
            # Pausing begins at the budget, and needs some room to take effect. Senders that hold back bound a
            # shuffle's rows, unless most of them are for one worker.
            spill_over_budget(merges, int(settings.held_bytes * (1.25 if self._layout.may_spill else 2)))
        self._ahead.note_run(now_ms)
        if not self.restores:
            self._ahead.send()
        return more

    def fed_slots(self, *, may_run_ahead: bool) -> list[OwnedSlot]:
        """The slots that the last read has brought late rows, or lets go on by themselves.

        Slots that wait for each other run once a turn, since each run has a cost for all of them.
        """
        hands_over = any(one.is_on for one in self._handovers)

        def can_go_on(slot: OwnedSlot) -> bool:
            is_free = not (hands_over or (slot.clock and slot.clock.waits_for_reports and not may_run_ahead))
            return slot.is_overdue or (is_free and not self.intake.relieved.isdisjoint(slot.inputs))

        return list(filter(can_go_on, self.slots.values()))

    def commit(self, *, is_hurried: bool = False, meanwhile: Iterable[object] = ()) -> None:
        """If it `is_hurried`, slots that have only waited may be left for a later commit.

        `meanwhile` reads and runs for the next commit while the broker answers this one, unless a sequel forbids that.
        Its error waits for the commit's end: Kafka may have the commit already, and then Redis and the meter need it.
        """
        sequels = self._sequels()
        errors: list[Exception] = []
        steps = _until_error(meanwhile, errors) if self._ahead.is_quick and not sequels else ()
        self._commit(is_hurried and not self._builder.rules.goes_by_clock, steps)
        if errors:
            raise errors.pop()
        for sequel in sequels:
            sequel()

    def note_done(self) -> None:
        """Nothing that has been read needs a commit."""
        for one in self.inputs:
            one.done = one.resume

    def keep_house(self) -> None:
        """Notice new partitions and a Redis that has lost its data, and delete what the shuffles have delivered."""
        with suppress(Outage):
            self._topics.refresh()
        consumed: dict[Partition, int] = {}
        for slot in self.slots.values():
            if added := self._builder.sources.add_new_partitions(slot):
                self.intake.add(added)
            slot.hash.at(slot.stored).get([])
            positions = slot.checkpoint.progress.positions if slot.checkpoint else {}
            own = (one for one in slot.inputs if one.stream is None and one.name in positions)
            # The last offset stays: Kafka can move the end of an emptied partition back after a crash.
            consumed.update((one.partition, last) for one in own if (last := positions[one.name].resume - 1) > 0)
            if finished := slot.drop_finished_leftovers():
                self.intake.remove(finished)
        # Each is asked for twice, since a request may be lost.
        self._log.delete_before(dict(consumed.items() - self._deleted[0].items()))
        self._deleted = self._deleted[1], consumed

    def close(self) -> None:
        for number in list(self.restores):
            self._restores.abandon(number)
        for slot in self.slots.values():
            slot.close()
        self.intake.close()
        self._meter.discard()
        self._services.end_batch()

    def _sequels(self) -> list[Callable[[], None]]:
        """What must follow the next commit, while nothing is uncommitted."""
        sequels = [action for slot in self.slots.values() for action in slot.flow.after_commit]
        if (detour := self._builder.sources.detour) and detour.uncommitted_ms < NEVER:
            sequels.append(detour.note_commit)
        # What release 0.1.0 left in a shuffle comes first.
        flows = {number: slot.flow for number, slot in self.slots.items() if not slot.flow.leftovers}
        for handover in self._handovers:
            topic = handover.shuffle.topic
            inputs = {number: flow.shuffles[topic] for number, flow in flows.items() if topic in flow.shuffles}
            if handover.is_worth_attempting(inputs):
                sequels.append(partial(handover.attempt, inputs))
        return sequels

    def _commit(self, leaves_out_waiting: bool, meanwhile: Iterable[object]) -> None:
        layout, started_ms, new_slots = self._layout, self._clock_ms(), self.new_slots
        about = layout.plan.state_names, self._changelog.incarnation, self._settings.worker_id, layout.slot_count
        for handover in self._handovers:
            handover.flush()
        self._cache.notice_writes(wait=True)
        slots = list(self.slots.values())
        if leaves_out_waiting:
            # Each slot in a commit costs a request, a marker and a call to Redis.
            slots = [slot for slot in slots if not slot.has_only_waited(layout.plan.state_names)] or slots
        commits = [commit for slot in slots if (commit := slot.prepare(*about, started_ms))]
        self.committed_entries = sum(len(commit.changes) for commit in commits)
        for sink in self._builder.compacted_sinks:
            sink.release()
        self._letters.flush()
        self._state_pace.note_commit()
        if not commits:
            assert not self._outputs.size_bytes and not self._ahead.is_open, "there are outputs, yet no slot has moved"
            return
        self._topics.check_unchanged({one.partition[0] for one in self.inputs if one.read_to > one.checked_to})
        counts, positions = self._meter.take_pending(), [(one, one.resume, one.read_to) for one in self.inputs]
        self._ahead.begin_commit()
        commit_to_log(
            self._log, self._changelog.topic, commits, self._outputs.take(), self._offsets(commits), meanwhile
        )
        self._ahead.end_commit()
        try:
            # 4. Kafka first: the other way round, Redis could hold state whose results were aborted.
            for commit in commits:
                self.slots[commit.slot].apply(commit)
            for slot in new_slots:
                slot.store.settle()
        finally:
            self._meter.commit(counts, started_ms, self._clock_ms())
        for one, resume, read_to in positions:
            one.done, one.checked_to = resume, read_to

    def _hear(self, heartbeat: Heartbeat) -> None:
        if heartbeat.worker != self._settings.worker_id:
            self._peers.hear(heartbeat, self._clock_ms())

    def _record_at(self, wanted: RecordId) -> Record | None:
        sources = (one for slot in self.slots.values() for one in slot.sources if one.lane == wanted.lane)
        return next((one.records.at(wanted.offset) for one in sources), None)

    def _offsets(self, commits: list[SlotCommit]) -> dict[Partition, int]:
        """Recovery goes by the checkpoints. These are for tools that show a group's lag."""
        offsets: dict[Partition, int] = {}
        for one in (one for commit in commits for one in self.slots[commit.slot].inputs):
            offsets[one.partition] = min(one.resume, offsets.get(one.partition, one.resume))
        return offsets
