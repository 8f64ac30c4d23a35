"""Gives a worker's slots their turns at the rows that are ready."""

from collections.abc import Callable, Sequence

from headrace.plan.stages import Stage
from headrace.runtime.dataflow.handover import Handover
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.owned_slot import OwnedSlot
from headrace.runtime.state_pace import StatePace
from headrace.runtime.turn_pace import TurnPace

# A slot's watermark, and the time of the app's first event once that is known.
TimeOf = Callable[[OwnedSlot], tuple[Place, int | None]]


class Turns:
    def __init__(
        self,
        stages: Sequence[Stage],
        handovers: Sequence[Handover],
        stage_paces: Sequence[TurnPace],
        state_pace: StatePace,
        most_timers: int,
    ) -> None:
        # Each stage, with the shuffles that lead to it.
        self._stages = [
            (stage.name, [one for one in handovers if stage.name in one.shuffle.receiver_names]) for stage in stages
        ]
        self._has_shuffles = bool(handovers)
        self._stage_paces, self._state_pace, self._most_timers = stage_paces, state_pace, most_timers
        self._count = 0

    def run(self, slots: list[OwnedSlot], time_of: TimeOf) -> bool:
        """Stage by stage, so that rows which are handed over run at once. Returns whether more are ready."""
        times = {slot: time_of(slot) for slot in self._begin(slots)}
        about_chunks, more = self._state_pace.about_chunks, False
        slowest = min([watermark for watermark, _ in times.values()], default=BEFORE_ALL)
        for slot, (watermark, start_ms) in times.items() if self._has_shuffles else ():
            more |= slot.relay(watermark, slowest, start_ms, about_chunks)
        for stage, handovers in self._stages:
            for handover in handovers:
                handover.deliver()
            for slot, (watermark, start_ms) in times.items():
                more |= slot.run(stage, watermark, start_ms, about_chunks, self._most_timers)
        for slot in times:
            slot.end_turn()
        self._state_pace.note_turn(stopped_short=more)
        return more

    def _begin(self, slots: list[OwnedSlot]) -> list[OwnedSlot]:
        """Returns the slots in the order to run them. Where time may run out, each goes first in turn."""
        if not (self._stage_paces and slots):
            return slots
        for pace in self._stage_paces:
            pace.begin_turn()
        self._count += 1
        first = self._count % len(slots)
        return slots[first:] + slots[:first]
