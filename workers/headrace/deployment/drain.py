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
from headrace.runtime.dataflow.codecs import Codecs
from headrace.runtime.dataflow.detours import DetourInput
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.peers import Peers
from headrace.runtime.layout import Layout
from headrace.runtime.meter import Meter
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.session import Session
from headrace.runtime.topics import Topics
from headrace.state.cache import Cache

_READ_WAIT_MS: Final = 20


def drain(app: App, layout: Layout, progresses: Sequence[Progress]) -> list[Checkpoint]:
    """Returns each slot's checkpoint, with Redis at it. Results are committed as a worker would commit them."""
    cut = max((place for one in progresses for place in one.frontiers.values()), default=BEFORE_ALL)
    start_ms = min((one.start_ms for one in progresses if one.start_ms is not None), default=None)
    if start_ms is None and cut > BEFORE_ALL:
        start_ms = cut[0]
    with closing(_session(app, layout)) as session:
        session.regroup(dict.fromkeys(range(layout.slot_count), 1))
        while session.restores:
            session.restore_some()
            if problem := next((one.problem for one in session.restores.values() if one.problem), None):
                raise Outage(problem)
        slots = [session.slots[number] for number in range(layout.slot_count)]
        for slot in slots:
            if slot.clock:
                slot.clock.start_ms = start_ms
        if layout.is_ordered and cut > BEFORE_ALL:
            _run_to(cut, start_ms, app, session)
        session.commit()
        return [slot.checkpoint for slot in slots if slot.checkpoint]


def _session(app: App, layout: Layout) -> Session:
    return Session(
        layout,
        app.settings,
        app.services,
        topics=Topics(layout, app.log, app.services.clock_ms),
        codecs=Codecs(layout),
        cache=Cache(app.settings.cache_bytes),
        peers=Peers(layout.slot_count, 0),
        meter=Meter(),
    )


def _watermark(slot: OwnedSlot, cut: Place) -> Place:
    """It stops at the cut. Nothing probes, so a source that is read to where it ended at the outset counts as idle."""
    # The rows that were held must all be read again before any is passed.
    if any(one and one.is_replaying for one in (*slot.sources, slot.flow.detour)):
        return BEFORE_ALL
    if (detour := slot.flow.detour) and detour.position < detour.end:
        return BEFORE_ALL
    return min([cut, *(source.watermark for source in slot.sources if source.position < source.end)])


def _run_to(cut: Place, start_ms: int | None, app: App, session: Session) -> None:
    clock_ms, slots = app.services.clock_ms, list(session.slots.values())
    sources: list[Input] = [one for one in session.inputs if one.stream is not None]
    own = [one for one in session.inputs if one.stream is None]
    committed_ms, more = clock_ms(), True
    while True:
        session.intake.read(0 if more else _READ_WAIT_MS)
        session.intake.pass_markers([*sources, *own])
        more = session.run(lambda slot: (_watermark(slot, cut), start_ms))
        if sources and all(_watermark(slot, cut) == cut for slot in slots):
            # Producers may still be sending, and a stream of late events would keep this going for ever.
            session.intake.remove(sources)
            sources = []
        resting = not more and not sources
        if resting or session.is_full or clock_ms() - committed_ms >= app.settings.commit_ms:
            session.commit()
            committed_ms = clock_ms()
        if resting and _is_drained(cut, app, slots, own):
            return


def _is_drained(cut: Place, app: App, slots: Sequence[OwnedSlot], own: Sequence[Input]) -> bool:
    frontiers = {place for slot in slots if slot.checkpoint for place in slot.checkpoint.progress.frontiers.values()}
    if frontiers != {cut}:
        return False
    ends = app.log.end_offsets([one.partition for one in own])
    # A detoured row beyond the cut is read again from its source, and takes the new slots' detour.
    return all((one.position if isinstance(one, DetourInput) else one.resume) >= ends[one.partition] for one in own)
