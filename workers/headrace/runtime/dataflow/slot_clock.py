"""A slot's event time: the least watermark of its source partitions, moved on by silence."""

from collections.abc import Sequence

from msgspec.structs import replace

from headrace.rows import NEVER
from headrace.runtime.checkpoint.checkpoint import Progress
from headrace.runtime.dataflow.detour_wait import DetourWait
from headrace.runtime.dataflow.detours import DetourWriter
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, Place, after_timers
from headrace.runtime.dataflow.peers import Peers, RecentPlaces, SlotReport
from headrace.runtime.dataflow.silence import Silence
from headrace.runtime.dataflow.sources import SourceInput
from headrace.runtime.dataflow.watermark import Others, before, less_lateness
from headrace.runtime.time_rules import TimeRules, first_event_ms


class SlotClock:
    def __init__(
        self,
        slot: int,
        sources: Sequence[SourceInput],
        saved: Progress,
        rules: TimeRules,
        peers: Peers,
        silence: Silence,
        idle_wait_ms: int,
    ) -> None:
        # The time of the app's first event, and the first time at which this slot has something to do.
        self.start_ms = saved.start_ms
        self.wake_ms = NEVER
        # Where its own sources stood at the last `watermark`, once its time has begun.
        self.own_watermark = BEFORE_ALL
        self._slot, self._sources, self._rules, self._peers, self._silence = slot, sources, rules, peers, silence
        self._places = RecentPlaces(idle_wait_ms)
        self._reached_ms = saved.sources_frontier[0]
        # These stand in for the sources of a slot that has none.
        self._idle_ms = 0
        self._followed = self._least_latest = BEFORE_ALL
        self._detour_wait: DetourWait | None = None
        self._detour_writer: DetourWriter | None = None

    def wait_for_detour(self, detour: Input, writer: DetourWriter) -> None:
        self._detour_wait, self._detour_writer = DetourWait(self._slot, detour, self._peers), writer

    @property
    def waits_for_reports(self) -> bool:
        """Whether it moves only as far as the slots last reported that they had read."""
        return self._detour_wait is not None

    def start_at(self, now_ms: int) -> None:
        """For an app with no source, which has no first event."""
        self.start_ms = self.start_ms or now_ms
        self._least_latest = after_timers(self.start_ms)

    def report(self, now_ms: int) -> SlotReport:
        sources = self._sources
        latest = max([self._least_latest, *(one.time.latest_due(now_ms) for one in sources)])
        self._places.note(latest, now_ms)
        idle_ms = min([one.idle_ms for one in sources], default=self._idle_ms)
        surveyed, first_ms = True, self.start_ms
        if not self._has_begun:
            surveyed = first_ms is not None or all(one.idle_ms or one.first_ms is not None for one in sources)
            first_ms = first_event_ms([first_ms, *(one.first_ms for one in sources)])
        report = SlotReport(self._slot, latest, idle_ms, surveyed, first_ms, self.wake_ms, self._look_ahead_ms())
        if (writer := self._detour_writer) is None:
            return report
        read = min([one.read_through for one in sources if one.may_detour], default=AFTER_ALL)
        routed = min(read, before(writer.uncommitted_ms))
        return replace(report, routed_through=routed)

    def note_probe(self, asked_ms: int) -> Others:
        """The broker has told the ends as of this time. Returns what a partition that is at its end may follow."""
        rules, peers = self._rules, self._peers
        own = min(less_lateness(self._places.delayed(asked_ms), rules), before(self._look_ahead_ms()))
        anyone = min(less_lateness(peers.places.delayed(asked_ms), rules), before(peers.summary.look_ahead_ms))
        watermark = min(max(own, anyone), before(rules.limit_ms(asked_ms)))
        self._idle_ms, self._followed = asked_ms, max(self._followed, watermark)
        patience_ms = rules.patience_ms(watermark[0] + rules.lateness_ms, asked_ms)
        return Others(watermark, patience_ms, less_lateness(peers.places.latest, rules))

    def is_behind(self, now_ms: int) -> bool:
        """Whether others are ahead of it, or of one of its partitions."""
        return self._lags(self._peers.places.latest, now_ms, NEVER)

    def may_soon_follow(self, now_ms: int, most_unread: int) -> bool:
        """Whether a partition with at most so many records unread has been behind for half as long as is waited."""
        return self._lags(max(self._places.halfway(now_ms), self._peers.places.halfway(now_ms)), now_ms, most_unread)

    def holds_peers(self, most_unread: int) -> bool:
        """Whether other slots wait for word that one of its partitions, with at most so many unread, is empty."""
        if self._detour_wait is None:
            return False
        wanted = less_lateness(self._peers.places.latest, self._rules)
        sources = (one for one in self._sources if one.may_detour and one.end - one.position <= most_unread)
        return any(one.read_through < wanted for one in sources)

    def watermark(self, now_ms: int) -> Place:
        if not self._has_begun and (first_ms := self._peers.summary.first_ms) is not None:
            self.start_ms = first_ms
        if self.start_ms is None:
            return BEFORE_ALL
        if not self._sources and not self._rules.waits:
            # No event can come late here, and the receivers of its shuffles wait for it.
            self._followed = max(self._followed, self._peers.places.latest)
        read = min([one.watermark for one in self._sources], default=self._followed)
        silence = self._silence.watermark(now_ms, self._reached_ms, self._look_ahead_ms())
        watermark = self._detour_wait.limit(read, silence) if self._detour_wait else max(read, silence)
        self._reached_ms = max(self._reached_ms, watermark[0])
        self.own_watermark = read if self._has_begun else BEFORE_ALL
        return watermark

    @property
    def _has_begun(self) -> bool:
        """Until time reaches the first event seen, an earlier one can still come and not be late."""
        return self.start_ms is not None and self._reached_ms >= self.start_ms

    def _lags(self, others: Place, now_ms: int, most_unread: int) -> bool:
        sources = [one for one in self._sources if one.end - one.position <= most_unread]
        reached = [one.time.unhindered(now_ms) for one in sources] if self._sources else [self._followed]
        return bool(reached) and min(reached) < less_lateness(others, self._rules)

    def _look_ahead_ms(self) -> int:
        return min([one.time.look_ahead_ms for one in self._sources], default=NEVER)
