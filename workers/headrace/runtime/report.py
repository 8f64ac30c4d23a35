"""Takes a worker's `Status`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final, NamedTuple

from headrace.connectors.kafka.log import Log, Partition
from headrace.errors import HeadraceError
from headrace.runtime.backfill import Backfill, BackfillTracker
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.dataflow.sources import SourceInput
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.restores import Restore
from headrace.runtime.session import Session
from headrace.runtime.settings import Settings
from headrace.runtime.status import InputStatus, Phase, SlotStatus, Status
from headrace.state.cache import Cache

_MEASURE_STATE_MS: Final = 2000
# How long a worker with no slot takes to be sure that the group has none for it.
_SPARE_AFTER_MS: Final = 5000
_ASK_ENDS_MS: Final = 2000
_IDLE_FRESH_MS: Final = 1000
# Asking a broker that is down holds the loop for seconds.
_ASK_ENDS_AGAIN_MS: Final = 15_000


class _LastRead(NamedTuple):
    """An input as it was when its slot last worked."""

    partition: Partition
    stream: str | None
    lag_records: int
    end: int
    rows_an_offset: float

    def until(self, end: int) -> "_LastRead":
        grown = int((end - self.end) * self.rows_an_offset)
        return self._replace(lag_records=self.lag_records + grown, end=end) if grown > 0 else self


class Reporter:
    def __init__(
        self,
        settings: Settings,
        slot_count: int,
        log: Log,
        clock_ms: Callable[[], int],
        meter: Meter,
        cache: Cache,
        peers: Peers,
    ) -> None:
        self._app, self._worker, self._slot_count = settings.name, settings.worker_id, slot_count
        self._log, self._clock_ms, self._meter, self._cache, self._peers = log, clock_ms, meter, cache, peers
        # By slot: when it was measured, at which checkpoint, and its entries and bytes.
        self._sizes: dict[int, tuple[int, bytes | None, int, int | None]] = {}
        self._last_read: dict[int, list[_LastRead]] = {}
        self._ask_ends_ms = 0
        self._backfill = BackfillTracker()
        self._outside_ms = self._clock_ms()

    def status(
        self, session: Session | None, grants: Mapping[int, int], problem: str | None, stuck: tuple[Partition, ...] = ()
    ) -> Status:
        meter = self._meter
        now_ms = self._clock_ms()
        restores = session.restores if session else {}
        working = session.slots if session else {}
        # What a restore waits for now comes before what ended the last session.
        problem = next((restore.problem for restore in restores.values() if restore.problem), problem)
        if not self._log.has_joined():
            self._outside_ms = now_ms
        spare = now_ms - self._outside_ms > _SPARE_AFTER_MS
        phase: Phase = "running" if session and (working or spare) and not session.new_slots else "starting"
        phase = "paused" if problem else "restoring" if restores else phase
        self._follow_inputs(working, grants, now_ms)
        slots = [
            self._working(session, working[number], now_ms)
            if session and number in working
            else _restoring(number, restores.get(number), self._last_read.get(number, ()))
            for number in sorted(grants)
        ]
        totals: dict[str, Any] = {field: dict(counts) for field, counts in meter.totals.items()}
        return Status(
            app=self._app,
            worker=self._worker,
            phase=phase,
            heartbeat_ms=now_ms,
            ready=phase == "running" and not stuck,
            stuck=stuck,
            problem=problem,
            slot_count=self._slot_count,
            slots=tuple(slots),
            backfill=self._backfill_of(working, now_ms),
            owners=self._peers.owners(now_ms),
            samples=meter.samples.latest,
            commits=meter.commits,
            rebalances=meter.rebalances,
            recoveries=meter.recoveries,
            rebuilds=meter.rebuilds,
            cache_hits=self._cache.counters.hits,
            cache_misses=self._cache.counters.misses,
            cache_bytes=self._cache.resident_bytes(),
            commit_latency=meter.commit_latency,
            end_to_end_latency=meter.end_to_end_latency,
            redis_latency=meter.redis_latency,
            **totals,
        )

    def stopped(self) -> Status:
        return replace(self.status(None, {}, None), phase="stopped")

    def _backfill_of(self, working: Mapping[int, OwnedSlot], now_ms: int) -> Backfill | None:
        counts = [slot.source_progress() for slot in working.values()]
        return self._backfill.note(
            set(working), sum(read for read, _ in counts), sum(left for _, left in counts), now_ms
        )

    def _follow_inputs(self, working: Mapping[int, OwnedSlot], grants: Mapping[int, int], now_ms: int) -> None:
        """A slot that is paused or restoring falls behind, and an autoscaler must not read that as no lag."""
        last = self._last_read = {number: read for number, read in self._last_read.items() if number in grants}
        for number, slot in working.items():
            last[number] = [
                _LastRead(one.partition, one.stream, one.lag_records, max(one.end, one.position), one.rows_an_offset)
                for one in slot.inputs
            ]
        if not (halted := last.keys() - working.keys()):
            self._ask_ends_ms = now_ms + _ASK_ENDS_MS
        elif not 0 < self._ask_ends_ms - now_ms <= _ASK_ENDS_AGAIN_MS:
            try:
                ends = self._log.end_offsets({one.partition for number in halted for one in last[number]})
            except HeadraceError:
                self._ask_ends_ms = self._clock_ms() + _ASK_ENDS_AGAIN_MS
                return
            self._ask_ends_ms = self._clock_ms() + _ASK_ENDS_MS
            for number in halted:
                last[number] = [one.until(ends[one.partition]) for one in last[number]]

    def _working(self, session: Session, slot: OwnedSlot, now_ms: int) -> SlotStatus:
        held_rows = slot.held_rows
        is_waiting = held_rows > 0 or bool(slot.clock and slot.clock.is_behind(now_ms))
        inputs = tuple(
            InputStatus(
                *one.partition,
                stream=one.stream,
                lag_records=one.lag_records,
                paused=one.partition in session.intake.paused,
                holds_time=(holds_time := is_waiting and one.is_awaited and not self._is_caught_up(one, now_ms)),
                waits_for=one.awaited_senders() if holds_time else (),
                unread_records=max(0, one.end - one.position) if one.stream else 0,
                latest_ms=one.time.latest[0] if isinstance(one, SourceInput) else 0,
            )
            for one in slot.inputs
        )
        entries, size_bytes = self._size(slot, now_ms)
        return SlotStatus(
            slot.number,
            checkpoint=slot.checkpoint.number if slot.checkpoint else 0,
            event_time_ms=slot.event_time_ms,
            held_rows=held_rows,
            state_entries=entries,
            state_bytes=size_bytes,
            inputs=inputs,
            held_back_by=slot.held_back_by,
        )

    def _is_caught_up(self, one: Input, now_ms: int) -> bool:
        """A source that is empty, or has the latest event, waits with the rest and is not the cause."""
        if not isinstance(one, SourceInput):
            return False
        return now_ms - one.idle_ms < _IDLE_FRESH_MS or one.time.latest >= self._peers.places.latest

    def _size(self, slot: OwnedSlot, now_ms: int) -> tuple[int, int | None]:
        measured_ms, stored, entries, size_bytes = self._sizes.get(slot.number, (0, None, 0, 0))
        if stored != slot.stored and abs(now_ms - measured_ms) >= _MEASURE_STATE_MS:
            try:
                stored, entries, size_bytes = slot.stored, slot.hash.record_count(), slot.hash.size_bytes()
            except HeadraceError:
                size_bytes = None
            self._sizes[slot.number] = now_ms, stored, entries, size_bytes
        return entries, size_bytes


def _restoring(number: int, restore: Restore | None, last_read: Sequence[_LastRead]) -> SlotStatus:
    inputs = tuple(
        InputStatus(*one.partition, one.stream, one.lag_records, paused=False, holds_time=False) for one in last_read
    )
    if restore and (progress := restore.progress):
        return SlotStatus(number, True, progress.done_records, progress.total_records, state_bytes=None, inputs=inputs)
    return SlotStatus(number, restoring=True, state_bytes=None, inputs=inputs)
