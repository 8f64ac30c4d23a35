"""Drives a worker's session over the whole topology, and hands its results to the caller."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Final
from uuid import uuid4

from headrace.connectors.kafka.log import Outgoing
from headrace.connectors.sql import SqlTables
from headrace.errors import HeadraceError, Outage
from headrace.plan.distribute import split
from headrace.plan.model import Stream, Topology
from headrace.plan.stages import Plan, whole
from headrace.rows import Row
from headrace.runtime.backfill import Backfill, BackfillTracker
from headrace.runtime.dataflow.codecs import Codecs
from headrace.runtime.dataflow.order import BEFORE_ALL, Place, after_timers
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.dataflow.results import Results, rows_in
from headrace.runtime.layout import Layout
from headrace.runtime.local.runner import closing_steps
from headrace.runtime.local.taps import outlet_name, with_taps
from headrace.runtime.meter import Meter
from headrace.runtime.names import Names
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.preview.log import PreviewLog, ReadOnlyKafka
from headrace.runtime.preview.tables import ShadowedTable
from headrace.runtime.session import Session
from headrace.runtime.settings import Services, Settings
from headrace.runtime.stage_runner import StageRunner
from headrace.runtime.starts import find_starts
from headrace.runtime.topics import Topics
from headrace.state.cache import Cache
from headrace.state.memory_hashes import MemoryHashes

_READ_WAIT_MS: Final = 50
_PROBE_MS: Final = 100
_COMMIT_MS: Final = 500
_HOUSEKEEPING_MS: Final = 5000


@dataclass(frozen=True)
class Watcher:
    # Asked once for each stream that is shown, what to do with its chunks.
    output: Callable[[Stream], Callable[[Sequence[Row]], Any]]
    # Takes the headers of what would be a dead letter.
    reject: Callable[[dict[str, str]], None]
    warn: Callable[[str], None]


class _Tap:
    """A sink that notes each chunk with its serial, so that the chunks of all streams can be shown in order."""

    def __init__(self, show: Callable[[Sequence[Row]], Any], taken: list[tuple[int, Any, Any]]) -> None:
        self._show, self._taken = show, taken

    def write(self, results: Results, slot: int | None) -> None:
        self._taken += [
            (serial, self._show, chunk) for serial, chunk in zip(results.serials, results.chunks, strict=True)
        ]


class Preview(ExitStack):
    """Unless it `follows`, it reads what the topics hold now, and ends as the file runner does."""

    def __init__(
        self,
        topology: Topology,
        show: Sequence[str],
        kafka: ReadOnlyKafka,
        settings: Settings,
        watcher: Watcher,
        *,
        follows: bool,
    ) -> None:
        super().__init__()
        tapped = with_taps(topology, show)
        outlets = tuple(dict.fromkeys(outlet_name(tapped, name) for name in show))
        self.plan, self.hashes = _plan(tapped, outlets, _read_by_a_worker(topology)), MemoryHashes()
        self.backfill: Backfill | None = None
        self._kafka, self._watcher, self._follows = kafka, watcher, follows
        # No source may bear the name of one of the app's own topics.
        self.settings = replace(settings, name=f"preview-{uuid4().hex}")
        self._layout = Layout(self.plan, Names(self.settings.name, settings.topic_prefix), 1)
        self.topics = list(dict.fromkeys(source.topic for source in self._layout.sources))
        self._taken: list[tuple[int, Any, Any]] = []
        self._outputs = {name: watcher.output(tapped.streams[name]) for name in outlets}
        self._problem: str | None = None

    def turns(self) -> Iterator[None]:
        """Does the work, and yields whenever it has shown all that is ready."""
        session = self._session
        slot, clock_ms, tracker = session.slots[0], self._services.clock_ms, BackfillTracker()
        probed_ms = committed_ms = kept_house_ms = 0
        more = True
        while self._follows or any(one.position < one.end for one in slot.sources):
            session.intake.read(0 if more else _READ_WAIT_MS)
            if abs((now_ms := clock_ms()) - probed_ms) >= _PROBE_MS:
                probed_ms = now_ms
                self._probe(session)
                self.backfill = tracker.note(len(slot.sources), *slot.source_progress(), now_ms)
            session.heartbeat()
            more = self._run(session, None if self._follows else self._time_while_unread)
            if session.is_full or abs(now_ms - committed_ms) >= _COMMIT_MS:
                committed_ms = now_ms
                self.commit()
            if abs(now_ms - kept_house_ms) >= _HOUSEKEEPING_MS:
                kept_house_ms = now_ms
                session.keep_house()
            yield
        yield from self._finish(session, slot)

    def open(self) -> None:
        """Connect, and settle where each source begins."""
        layout, topology, topics = self._layout, self.plan.topology, self.topics
        log = PreviewLog(self._kafka, topics, self._sent, follows=self._follows)
        if topics and log.missing == topics:
            raise HeadraceError(f"there is no topic {topics[0]}", "check --topic-prefix, or see `headrace topics`")
        for topic in log.missing:
            self._watcher.warn(f"there is no topic {topic}, so it counts as empty")
        databases = SqlTables(topology)
        self.callback(databases.close)
        tables = {
            name: ShadowedTable(*databases.open_unchanged(table))
            for name, table in topology.tables.items()
            if table.external is not None
        }
        self._services = services = Services(
            log, self.hashes, external=lambda table, _: tables[table.name], end_batch=databases.flush
        )
        layout.starts |= find_starts(layout.sources, self.settings.start, log, services.clock_ms())
        self._session = session = Session(
            layout,
            self.settings,
            services,
            topics=Topics(layout, log, self._services.clock_ms),
            codecs=Codecs(layout),
            cache=Cache(self.settings.cache_bytes),
            peers=Peers(1, self.settings.idle_wait_ms),
            meter=Meter(),
        )
        self.callback(session.close)
        session.regroup({0: 1})
        while session.restores:
            session.restore_some()
            if problem := next((one.problem for one in session.restores.values() if one.problem), None):
                raise Outage(problem)
        for name, show in self._outputs.items():
            _runner(session.slots[0]).add_sink(name, _Tap(show, self._taken))

    def _probe(self, session: Session) -> None:
        try:
            session.probe(everything=True)
            self._problem = None
        except Outage as error:
            if not self._follows:
                raise
            if self._problem is None:
                self._watcher.warn(f"waiting: {error.message}")
            self._problem = error.message

    def _time_while_unread(self, slot: OwnedSlot) -> tuple[Place, int | None]:
        """A partition that is read to its end holds nothing back, and silence moves nothing."""
        unread = [one.watermark for one in slot.sources if one.position < one.end]
        return min(unread, default=BEFORE_ALL), slot.time(self._services.clock_ms())[1]

    def _finish(self, session: Session, slot: OwnedSlot) -> Iterator[None]:
        """Run the rows that still wait, and close the time batches and sessions that hold some."""
        self.backfill = None
        self._probe(session)
        session.heartbeat()
        runner, start_ms = _runner(slot), slot.time(self._services.clock_ms())[1]
        if start_ms is None and self.plan.topology.views:
            # A total has a row even with no input.
            start_ms = 0
        until = max([after_timers(start_ms or 0), *(one.time.latest for one in slot.sources)])
        for _ in range(1 + closing_steps(self.plan.topology)):
            while self._run(session, lambda _: (until, start_ms)):  # noqa: B023
                if session.is_full:
                    self.commit()
                yield
            if runner.clock_ms is None or runner.closing_ms <= runner.clock_ms:
                break
            until = after_timers(runner.closing_ms)
        self.commit()
        yield

    def _run(self, session: Session, time_of: Callable[[OwnedSlot], tuple[Place, int | None]] | None) -> bool:
        more = session.run(time_of)
        for _, show, chunk in sorted(self._taken, key=itemgetter(0)):
            show(rows_in(chunk))
        self._taken.clear()
        return more

    def commit(self) -> None:
        """Report the dead letters so far, and bring `hashes` up to date."""
        self._session.commit()
        self.hashes.finish_writes()

    def _sent(self, topic: str, records: Outgoing) -> None:
        if topic == self._layout.names.dead_letters:
            for headers in records.headers or ():
                self._watcher.reject({name: (data or b"").decode(errors="replace") for name, data in headers or ()})


def _read_by_a_worker(topology: Topology) -> set[str]:
    return {inlet.stream for stage in split(topology).stages for inlet in stage.inlets if inlet.from_source}


def _plan(topology: Topology, outlets: tuple[str, ...], read: set[str]) -> Plan:
    """One task, with no source that is neither read nor shown, and no sink, whose encoder might register a schema."""
    streams = {
        name: replace(stream, name=name, sinks=(), sources=stream.sources if name in read or name in outlets else ())
        for name, stream in topology.streams.items()
    }
    return whole(replace(topology, streams=streams), outlets)


def _runner(slot: OwnedSlot) -> StageRunner:
    [stage] = slot.flow.stages.values()
    return stage.runner
