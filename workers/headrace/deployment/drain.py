"""Brings all slots of a stopped app to one place in its input, with nothing left in a shuffle.

Workers stop wherever they are, so one slot has run further than another. A new slot takes keys from several old
ones, and can only have one frontier. So the old plan first runs on, in this process, up to the furthest frontier.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import Final

from headrace.deployment.app import App
from headrace.errors import Outage
from headrace.runtime.checkpoint.checkpoint import Checkpoint, Progress
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.watermark import SlotClock
from headrace.runtime.layout import Layout
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.session import Session
from headrace.runtime.wiring import Wiring

_READ_WAIT_MS: Final = 20


class _ClockToCut(SlotClock):
    """Stops at the cut. A source that is read to where it ended at the outset counts as idle."""

    def __init__(self, slot: OwnedSlot, cut: Place, start_ms: int | None, wiring: Wiring) -> None:
        super().__init__(slot.number, slot.sources, Progress(), wiring)
        self.start_ms = start_ms
        self._cut = cut
        self._ends = [(source, source.end) for source in slot.sources]

    def bound(self, now_ms: int) -> Place:
        # The rows that were held must all be read again before any is passed.
        if any(source.position < source.read_to for source, _ in self._ends):
            return BEFORE_ALL
        return min([self._cut, *(source.bound for source, end in self._ends if source.position < end)])


def drain(app: App, layout: Layout, progresses: Sequence[Progress]) -> list[Checkpoint]:
    """Returns each slot's checkpoint, with Redis at it. Results are committed as a worker would commit them."""
    cut = max((place for one in progresses for place in one.frontiers.values()), default=BEFORE_ALL)
    start_ms = min((one.start_ms for one in progresses if one.start_ms is not None), default=None)
    if start_ms is None and cut > BEFORE_ALL:
        start_ms = cut[0]
    wiring = Wiring(layout, app.settings, app.services, Meter())
    with closing(Session(wiring)) as session:
        session.regroup(dict.fromkeys(range(layout.slot_count), 1))
        while session.restores:
            session.restore_some()
            if problem := next((one.problem for one in session.restores.values() if one.problem), None):
                raise Outage(problem)
        slots = [session.slots[number] for number in range(layout.slot_count)]
        for slot in slots:
            slot.clock = _ClockToCut(slot, cut, start_ms, wiring)
        if layout.needs_time and cut > BEFORE_ALL:
            _run_to(cut, app, session)
        session.commit()
        return [slot.checkpoint for slot in slots if slot.checkpoint]


def _run_to(cut: Place, app: App, session: Session) -> None:
    clock_ms, slots = app.services.clock_ms, list(session.slots.values())
    sources: list[Input] = [one for one in session.inputs if one.stream is not None]
    shuffled = [one for one in session.inputs if one.stream is None]
    committed_ms, more = clock_ms(), True
    while True:
        session.intake.read(0 if more else _READ_WAIT_MS)
        session.intake.pass_markers([*sources, *shuffled])
        more = session.run()
        if sources and all(slot.clock.bound(0) == cut for slot in slots):
            # Producers may still be sending, and a stream of late events would keep this going for ever.
            session.intake.remove(sources)
            sources = []
        resting = not more and not sources
        if resting or session.is_full or clock_ms() - committed_ms >= app.settings.commit_ms:
            session.commit()
            committed_ms = clock_ms()
        if resting and _is_drained(cut, app, slots, shuffled):
            return


def _is_drained(cut: Place, app: App, slots: Sequence[OwnedSlot], shuffled: Sequence[Input]) -> bool:
    frontiers = {place for slot in slots if slot.checkpoint for place in slot.checkpoint.progress.frontiers.values()}
    if frontiers != {cut}:
        return False
    ends = app.log.end_offsets([one.partition for one in shuffled])
    return all(one.resume >= ends[one.partition] for one in shuffled)
