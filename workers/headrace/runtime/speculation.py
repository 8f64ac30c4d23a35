"""Under a backlog, lets a slot run its rows before the worker's other slots have read as far.

A slot would wait, since any unread record may have a null key and belong before its rows. Most topics have no such
record, and rows that wait push state out of the CPU's cache. So the rows run at once, and the commit waits in their
place. If the guess was wrong, the uncommitted work is dropped and done again with the wait.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Final, NamedTuple, NoReturn

from headrace.connectors.kafka.log import Aborted
from headrace.plan.model import StreamCall
from headrace.plan.parts import parts_of
from headrace.runtime.dataflow.order import BEFORE_ALL, PRELOAD_MS, Place, after_timers
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.dataflow.sources import SourceInput
from headrace.runtime.layout import Layout
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.session import Session
from headrace.runtime.turn_pace import pace_ceiling

# How long slots wait for each other again after a guess has failed, or would have.
_WARY_MS: Final = 600_000
# With the time that a transaction may have been open, well within its time-out.
_PATIENCE_MS: Final = 2000
_READ_MS: Final = 10
_PROBE_MS: Final = 40
# Catching up may add this share to a commit's records.
_CATCH_UP_SHARE: Final = 1 / 2
# How many records of a partition show how dense it is.
_MEASURED_RECORDS: Final = 2000


class Misspeculated(Aborted):
    """Rows have run that should have waited."""


class _Density(NamedTuple):
    """Of a partition, as measured up to this position and watermark."""

    position: int
    time_ms: int
    ms_a_record: float = 0


def can_be_undone(layout: Layout) -> bool:
    """Whether dropping the transaction takes back all that a row has done."""
    topology = layout.plan.topology
    logs = any(sink.type != "kafka" for stream in topology.streams.values() for sink in stream.sinks)
    logs |= any(isinstance(one, StreamCall) and one.bound.has_effect for one in parts_of(topology))
    has_databases = any(table.external is not None for table in topology.tables.values())
    return not (logs or has_databases) and pace_ceiling(topology) is None


class Speculation:
    """`plan` begins each turn, and `verify` must come before each commit."""

    def __init__(self, layout: Layout, peers: Peers, held_bytes: int, clock_ms: Callable[[], int]) -> None:
        # Behind a shuffle, rows wait for the slowest partition anyway.
        self._is_possible = bool(layout.detour_topic) and not layout.shuffles and can_be_undone(layout)
        self._peers, self._held_bytes, self._clock_ms = peers, held_bytes, clock_ms
        self._wary_until_ms = 0
        self.forget()

    @property
    def is_on(self) -> bool:
        return self._horizon > BEFORE_ALL

    def forget(self) -> None:
        """The session has ended."""
        # How far slots may run ahead; and how far they have, until all partitions are known to be read so far.
        self._horizon = self._unverified = BEFORE_ALL
        self._densities: dict[SourceInput, _Density] = {}
        self._last_commit_records, self._was_full = 0, True

    def plan(self, session: Session, *, has_backlog: bool) -> None:
        if not self._is_possible:
            return
        self._note_reads(session)
        self._horizon = BEFORE_ALL
        if has_backlog and self._clock_ms() >= self._wary_until_ms and (sources := _keyed_sources(session)):
            # A commit must not wait for another worker.
            self._horizon = min(self._within_reach(sources), self._peers.routed_through_without(session.slots))

    def run(self, session: Session, slots: Iterable[OwnedSlot] | None = None) -> bool:
        """As `Session.run`."""
        if not self.is_on:
            return session.run(slots=slots)
        self._check_order(session)
        return session.run(partial(self._time_of, self._clock_ms()), slots)

    def verify(self, session: Session) -> None:
        """Bring the partitions that are behind up to what has run."""
        if not self._is_possible:
            return
        began_ms = probed_ms = self._clock_ms()
        most_bytes, self._horizon = session.held_bytes + self._held_bytes, self._unverified
        while behind := self._note_reads(session):
            if abs(self._clock_ms() - began_ms) > _PATIENCE_MS or session.held_bytes > most_bytes:
                self._give_up(f"{behind[0].partition[0]} partition {behind[0].partition[1]} has not caught up")
            session.intake.resume(behind)
            if session.intake.read(_READ_MS) and not session.is_full:
                self.run(session, session.fed_slots(may_run_ahead=True))
            # One that has nothing more catches up only once the broker has confirmed that.
            if abs(self._clock_ms() - probed_ms) >= _PROBE_MS and any(one.position >= one.end for one in behind):
                session.heartbeat()
                session.probe(everything=False)
                probed_ms = self._clock_ms()
        self._last_commit_records, self._was_full = _uncommitted_records(_keyed_sources(session)), session.is_full

    def _time_of(self, now_ms: int, slot: OwnedSlot) -> tuple[Place, int | None]:
        watermark, start_ms = slot.time(now_ms)
        ahead = min(slot.clock.own_watermark, self._horizon) if slot.clock else BEFORE_ALL
        # What the checkpoint has passed was verified when it was committed.
        if ahead > max(watermark, slot.saved.sources_frontier):
            self._unverified = max(self._unverified, ahead)
            return ahead, start_ms
        return watermark, start_ms

    def _note_reads(self, session: Session) -> list[SourceInput]:
        """Returns the partitions that may still hold a record which should have run already."""
        self._check_order(session)
        if self._unverified == BEFORE_ALL:
            return []
        if not (behind := [one for one in _keyed_sources(session) if one.read_through < self._unverified]):
            self._unverified = BEFORE_ALL
        return behind

    def _check_order(self, session: Session) -> None:
        """A row that is behind its partition's watermark might have been in time, had the slot waited."""
        disordered = [one for slot in session.slots.values() for one in slot.sources if one.has_seen_disorder]
        for one in disordered:
            one.has_seen_disorder = False
        if disordered or session.has_detoured:
            if self._unverified > BEFORE_ALL:
                self._give_up("a record is out of order" if disordered else "a record has a null key")
            self._become_wary()

    def _give_up(self, reason: str) -> NoReturn:
        self._become_wary()
        raise Misspeculated(f"slots have run ahead of each other, and {reason}")

    def _become_wary(self) -> None:
        self._horizon, self._wary_until_ms = BEFORE_ALL, self._clock_ms() + _WARY_MS

    def _within_reach(self, sources: Sequence[SourceInput]) -> Place:
        """Where all of them are likely to be once a commit has waited for them."""
        commit_records = max(self._last_commit_records, _uncommitted_records(sources))
        records = commit_records * _CATCH_UP_SHARE / len(sources)
        if self._was_full:
            # A full commit can run no more, so the rows that catch up must fit in memory.
            records = min(records, self._held_bytes / 2 / sum([one.row_bytes for one in sources]))
        enough = max(1, min(records, _MEASURED_RECORDS))
        self._densities = {one: _measured(one, self._densities.get(one), enough) for one in sources}
        reaches_ms = [one.read_through[0] + density.ms_a_record * records for one, density in self._densities.items()]
        return after_timers(reach_ms) if (reach_ms := int(min(reaches_ms))) > PRELOAD_MS else BEFORE_ALL


def _measured(source: SourceInput, last: _Density | None, enough_records: float) -> _Density:
    now = _Density(source.position, source.read_through[0])
    # A watermark that has not begun tells no time.
    if last is None or last.time_ms <= PRELOAD_MS:
        return now
    if (count := now.position - last.position) < enough_records:
        return last
    return now._replace(ms_a_record=max(0, now.time_ms - last.time_ms) / count)


def _uncommitted_records(sources: Iterable[SourceInput]) -> int:
    return sum([one.read_to - one.checked_to for one in sources])


def _keyed_sources(session: Session) -> list[SourceInput]:
    return [one for slot in session.slots.values() for one in slot.sources if one.may_detour]
