"""A worker's loop, one turn at a time. It starts no thread, and reads only the clock that it is handed."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Final, Protocol

from headrace.connectors.kafka.log import Aborted, OutOfRange, Partition, Regrouped
from headrace.errors import HeadraceError, Outage
from headrace.runtime.checkpoint.pace import CommitPace
from headrace.runtime.dataflow.codecs import Codecs
from headrace.runtime.dataflow.order import AFTER_ALL
from headrace.runtime.dataflow.peers import Heartbeat, Peers
from headrace.runtime.layout import Layout
from headrace.runtime.meter import Meter
from headrace.runtime.report import Reporter
from headrace.runtime.session import Session
from headrace.runtime.settings import Services, Settings
from headrace.runtime.speculation import Misspeculated, Speculation
from headrace.runtime.stalls.causes import cause_of
from headrace.runtime.stalls.finder import StallFinder
from headrace.runtime.status import Status
from headrace.runtime.topics import Topics
from headrace.state.cache import Cache
from headrace.state.errors import StaleState

_log = logging.getLogger(__name__)

# What dropping the uncommitted work and recovering can mend. Recovery stops on a gap behind an `OutOfRange`.
_PASSING: Final = (Outage, Aborted, StaleState, OutOfRange)

_LONGEST_WAIT_MS: Final = 100
# While a commit is coming anyway, a few records at a time cost less than one at a time.
_GATHER_MS: Final = 5
_MOST_BATCHES_A_TURN: Final = 24
# Of the memory for rows that wait. Inputs are paused only when slots run.
_HELD_SHARE_A_TURN: Final = 1 / 4
_LONGEST_TURN_MS: Final = 50
_GROUP_MS: Final = 100
_PROBE_MS: Final = 500
_EAGER_PROBE_MS: Final = 40
_EAGER_PROBE_UNDER_BACKLOG_MS: Final = 100
_ANNOUNCE_MS: Final = 20
_STATUS_MS: Final = 200
# For what nobody waits for: positions behind markers, and a clock that has only drifted.
_LAZY_COMMIT_MS: Final = 5000
_HOUSEKEEPING_MS: Final = 5000
_REJOIN_MS: Final = 30_000
_FIRST_PAUSE_MS: Final = 50
_LONGEST_PAUSE_MS: Final = 2000


class _Since:
    """The time since something was last done."""

    def __init__(self, last_ms: int = 0) -> None:
        self.last_ms = last_ms

    def left_ms(self, period_ms: int, now_ms: int) -> int:
        # A wall clock that was set back must not hold everything up.
        return max(0, self.last_ms + period_ms - now_ms) if now_ms >= self.last_ms else 0

    def is_due(self, period_ms: int, now_ms: int) -> bool:
        """If so, it counts as done."""
        if self.left_ms(period_ms, now_ms):
            return False
        self.last_ms = now_ms
        return True


class Admission(Protocol):
    """Decides whether a worker's plan may run as the app."""

    def admit(self) -> Layout:
        """Returns once the plan is the app's and its topics exist."""

    def check_still_current(self, layout: Layout) -> None:
        """Raises if the app has changed to another plan."""

    def watch(self, layout: Layout) -> Callable[[], tuple[Partition, ...]]:
        """What to call every few seconds. It checks the app's topics, and returns the partitions that are stuck."""


class Worker:
    """`start`, then `step` until told otherwise, then `stop`. An error out of any of them ends the worker."""

    def __init__(
        self, admission: Admission, settings: Settings, services: Services, meter: Meter | None = None
    ) -> None:
        self.status = Status(settings.name, settings.worker_id, heartbeat_ms=services.clock_ms())
        # Whether someone has a console open, so that rows are worth sampling.
        self.is_watched = False
        self._admission, self._settings, self._services = admission, settings, services
        self._meter = meter or Meter()
        self._clock_ms = services.clock_ms
        self._session: Session | None = None
        self._grants: Mapping[int, int] = {}
        self._plans_end: int | None = None
        self._problem: str | None = None
        self._pause_ms = 0
        self._wait_ms = 0
        self._announced: object = None
        self._pace = CommitPace()
        self._stuck: tuple[Partition, ...] = ()
        self._rejoined = _Since()
        self._paused, self._grouped, self._probed, self._probed_all = _Since(), _Since(), _Since(), _Since()
        self._told, self._committed, self._kept_house, self._reported = _Since(), _Since(), _Since(), _Since()

    def start(self) -> None:
        self._services.hashes.check()
        settings, services = self._settings, self._services
        self._layout = layout = self._admission.admit()
        self._topics, self._codecs = Topics(layout, services.log, self._clock_ms), Codecs(layout)
        self._cache = Cache(settings.cache_bytes)
        # Without a shuffle nothing waits for a silent slot, so it can afford to give its own producers longer.
        self._peers = Peers(layout.slot_count, settings.idle_wait_ms if layout.shuffles else settings.live_wait_ms)
        self._reporter = Reporter(
            settings, layout.slot_count, services.log, self._clock_ms, self._meter, self._cache, self._peers
        )
        self._speculation = Speculation(layout, self._peers, settings.held_bytes, self._clock_ms)
        self._stalls = StallFinder(slots_wait_for_each_other=layout.is_ordered)
        self._find_stuck = self._admission.watch(layout)
        self._kept_house.last_ms = self._clock_ms()
        self._services.log.join(layout.names.changelog)
        _log.info(
            "worker %s joins %s, which has %d slots", self._settings.worker_id, layout.names.app, layout.slot_count
        )

    def step(self) -> None:
        try:
            if self._session:
                self._turn(self._session)
            else:
                self._wait_out()
        except _PASSING as error:
            self._fail(error)
        except Exception:
            self._leave()
            raise
        if self._reported.is_due(_STATUS_MS, self._clock_ms()):
            self._meter.samples.refresh(self._clock_ms(), is_watched=self.is_watched)
            status = self._reporter.status(self._session, self._grants, self._problem, self._stuck)
            stalls = self._stalls.find(status, self._session, has_joined=self._services.log.has_joined())
            hot_keys = self._meter.hot_keys.find(self._grants, status.heartbeat_ms)
            self.status = replace(status, stalls=stalls, hot_keys=hot_keys)
            self._rejoin_if_shut_out()

    def stop(self) -> None:
        """Commit and leave the group."""
        try:
            if self._session:
                self._follow_group(self._session)
                self._speculation.verify(self._session)
                self._session.commit()
        except _PASSING as error:
            _log.warning("the last work was not committed, and the next owner does it again: %s", error.message)
        finally:
            self._leave()

    def _turn(self, session: Session) -> None:
        settings = self._settings
        restoring = session.restore_some()
        count = session.intake.read(0 if restoring else self._wait_ms)
        backlog = session.has_backlog
        probe_ms = self._probe_period_ms(session, backlog)
        probed_all = self._probe(session, probe_ms)
        self._announce(session, session.heartbeat(), is_due=probed_all)
        self._speculation.plan(session, has_backlog=backlog)
        more = self._speculation.run(session)
        is_loaded = backlog and (more or count >= settings.batch_records)
        if is_loaded and not session.is_full:
            more = [more, *self._more_batches(session, more)][-1]

        has_work = session.has_work
        commit_ms = self._pace.period_ms(settings.commit_ms)
        is_busy = more or (backlog and (count or not session.awaits_own_commit))
        commit_ms = commit_ms if is_busy else min(commit_ms, self._pace.quick_period_ms(settings.quick_commit_ms))
        commit_ms = commit_ms if has_work else _LAZY_COMMIT_MS
        now_ms = self._clock_ms()
        commits = not self._committed.left_ms(commit_ms, now_ms) or (has_work and session.is_full)
        if self._grouped.is_due(_GROUP_MS, now_ms) or commits:
            self._follow_group(session)
        if commits:
            self._commit(session, is_hurried=has_work, meanwhile=self._next_turn(session) if is_loaded else ())
            more |= is_loaded
        elif not has_work:
            session.note_done()
            # With no next batch to notice it, the last commit's entries would stay cached beyond the budget.
            self._cache.notice_writes()
        if self._kept_house.is_due(_HOUSEKEEPING_MS, now_ms):
            with suppress(Outage):
                self._stuck = self._find_stuck()
            session.keep_house()

        now_ms = self._clock_ms()
        if count and not more:
            # What has just been read may wait for word that other partitions are empty.
            probe_ms = self._probe_period_ms(session, backlog)
        self._wait_ms = 0 if more else min(_LONGEST_WAIT_MS, self._probed.left_ms(probe_ms, now_ms))
        if has_work and not commits:
            self._wait_ms = min(self._wait_ms, self._committed.left_ms(commit_ms, now_ms))
            if self._wait_ms and not backlog and 0 < count < settings.batch_records // 2:
                self._services.sleep_ms(min(_GATHER_MS, self._wait_ms))
                self._wait_ms = 0

    def _next_turn(self, session: Session) -> Iterator[bool]:
        """The part of a turn that asks nothing of the broker or the group."""
        session.heartbeat()
        self._speculation.plan(session, has_backlog=True)
        yield (more := self._speculation.run(session))
        if not session.is_full:
            yield from self._more_batches(session, more)

    def _more_batches(self, session: Session, more: bool) -> Iterator[bool]:
        """Under a backlog, a turn's own upkeep is shared among some batches. After each, whether more is ready."""
        until_ms = self._clock_ms() + _LONGEST_TURN_MS
        until_bytes = session.held_bytes + self._settings.held_bytes * _HELD_SHARE_A_TURN
        for _ in range(_MOST_BATCHES_A_TURN):
            if self._clock_ms() > until_ms or session.held_bytes > until_bytes:
                break
            # What is ready goes first: reading on would only push it out of the CPU's cache, and then pause its input.
            if more:
                more = self._speculation.run(session)
            elif not session.intake.read(0):
                break
            elif fed := session.fed_slots(may_run_ahead=self._speculation.is_on):
                more = self._speculation.run(session, fed)
            else:
                yield False
                continue
            yield more
            if session.is_full:
                break

    def _probe_period_ms(self, session: Session, backlog: bool) -> int:
        if not session.awaits_idleness:
            return _PROBE_MS
        return _EAGER_PROBE_UNDER_BACKLOG_MS if backlog else _EAGER_PROBE_MS

    def _probe(self, session: Session, period_ms: int) -> bool:
        """Returns whether this was the periodic probe of everything."""
        now_ms = self._clock_ms()
        everything = self._probed_all.is_due(_PROBE_MS, now_ms)
        if everything or not self._probed.left_ms(period_ms, now_ms):
            try:
                session.probe(everything=everything)
            except Outage as error:
                # Nothing is confirmed as idle, and the inputs that can be read go on.
                self._note_problem(error)
            else:
                self._note_healthy(session)
            self._probed.last_ms = self._clock_ms()
        return everything

    def _announce(self, session: Session, heartbeat: Heartbeat, *, is_due: bool) -> None:
        # Only a shuffle or the detour makes one slot's rows wait for word of another's events.
        shuffles, detours = (
            bool(self._layout.shuffles),
            any(one.routed_through < AFTER_ALL for one in heartbeat.reports),
        )
        reports = [
            (
                (one.slot, one.surveyed, one.first_ms),
                shuffles and (one.latest, one.look_ahead_ms),
                detours and (one.latest, one.routed_through),
            )
            for one in heartbeat.reports
        ]
        news = reports, heartbeat.slowest, detours and (heartbeat.detour_ends, heartbeat.is_detouring)
        if is_due or (news != self._announced and self._told.is_due(_ANNOUNCE_MS, self._clock_ms())):
            self._announced = news
            session.announce(heartbeat)

    def _commit(self, session: Session, *, is_hurried: bool = False, meanwhile: Iterable[object] = ()) -> None:
        due_ms = self._clock_ms()
        self._speculation.verify(session)
        started_ms = self._clock_ms()
        try:
            session.commit(is_hurried=is_hurried, meanwhile=meanwhile)
        finally:
            duration_ms = self._clock_ms() - started_ms
            # Catching up is part of the period, so the next commit is due that much sooner.
            self._committed.last_ms = due_ms + duration_ms
            self._pace.note(duration_ms, session.committed_entries)
        if session.slots and not session.restores:
            self._pause_ms = 0

    def _follow_group(self, session: Session | None) -> None:
        outcomes: list[Exception | None] = []

        def before_revoke() -> None:
            try:
                if session and not any(outcomes):
                    self._commit(session)
                outcomes.append(None)
            except Exception as error:
                outcomes.append(error)

        grants = self._services.log.poll_group(before_revoke)
        if failure := next(filter(None, outcomes), None):
            raise failure
        if session and not outcomes and any(number in session.slots for number in session.leaving(grants)):
            raise Aborted("the group has given this worker's slots to others, since it was silent for too long")
        if grants != self._grants:
            self._check_plan()
            self._grants = grants
            self._meter.rebalances += 1
            _log.info("this worker now owns the slots %s", sorted(grants))
        if session:
            session.regroup(grants)

    def _rejoin_if_shut_out(self) -> None:
        """The client can stay out of its group for minutes, with no slots or with lost ones. A new member ends that."""
        causes = {stall.cause for stall in self.status.stalls}
        is_passed_over = not self._grants and not causes.isdisjoint(("sender", "unowned"))
        if (is_passed_over or "group" in causes) and self._rejoined.is_due(_REJOIN_MS, self._clock_ms()):
            _log.warning("the group does not let this worker work, so it joins anew")
            self._services.log.join_anew()

    def _check_plan(self) -> None:
        """The plan may have been changed while this worker was out of the group."""
        partition = (self._layout.names.plans, 0)
        if (end := self._services.log.end_offsets([partition])[partition]) != self._plans_end:
            self._admission.check_still_current(self._layout)
            self._plans_end = end

    def _wait_out(self) -> None:
        self._follow_group(None)
        if left_ms := self._paused.left_ms(self._pause_ms, self._clock_ms()):
            self._services.sleep_ms(min(left_ms, _LONGEST_WAIT_MS))
            return
        self._topics.refresh()
        self._session = Session(
            self._layout,
            self._settings,
            self._services,
            topics=self._topics,
            codecs=self._codecs,
            cache=self._cache,
            peers=self._peers,
            meter=self._meter,
        )
        self._wait_ms = 0
        self._follow_group(self._session)

    def _fail(self, error: HeadraceError) -> None:
        """The one failure path: drop all that is uncommitted. The next session recovers each slot."""
        self._note_problem(error)
        if self._session:
            # Nothing has failed where a guess was wrong, and many workers may find that at once.
            self._meter.recoveries += not isinstance(error, Misspeculated)
            self._end_session()
        self._pause_ms = min(max(2 * self._pause_ms, _FIRST_PAUSE_MS), _LONGEST_PAUSE_MS)
        self._paused.last_ms = self._clock_ms()

    def _note_problem(self, error: HeadraceError) -> None:
        if (problem := error.in_a_line) != self._problem:
            level = logging.INFO if isinstance(error, Regrouped | Misspeculated) else logging.WARNING
            _log.log(level, "pausing, to go on from the last commit: %s", problem)
        self._problem = problem
        self._stalls.note_failure(cause_of(error), problem, self._session, self._clock_ms())

    def _note_healthy(self, session: Session) -> None:
        if self._problem and not session.restores:
            _log.info("going on")
            self._problem = None

    def _end_session(self) -> None:
        session, self._session = self._session, None
        if session:
            self._speculation.forget()
            session.close()

    def _leave(self) -> None:
        self._end_session()
        with suppress(Outage):
            self._services.log.close()
        self.status = self._reporter.stopped()
