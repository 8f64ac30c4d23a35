"""Why a slot's inputs wait, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from headrace.plan.explain.words import duration
from headrace.runtime.status import InputStatus, SlotStatus
from headrace.runtime.time_rules import TimeRules

# An event that is less far ahead of the clock holds nothing up for long.
_AHEAD_MS: Final = 2000


@dataclass(frozen=True)
class Wait:
    # The source that it concerns; None for a shuffle or the whole slot.
    stream: str | None
    why: str


def waits_of(slot: SlotStatus, rules: TimeRules, now_ms: int) -> list[Wait]:
    whole = []
    if slot.held_back_by == slot.slot:
        whole = [Wait(None, "It sends no more until it has run the rows that it was sent.")]
    elif slot.held_back_by is not None:
        whole = [Wait(None, f"It sends no more until slot {slot.held_back_by}, which is far behind, has caught up.")]
    own = (Wait(one.stream, why) for one in slot.inputs for why in _reasons(one, slot, rules, now_ms))
    return list(dict.fromkeys([*whole, *own]))


def _reasons(one: InputStatus, slot: SlotStatus, rules: TimeRules, now_ms: int) -> Iterator[str]:
    if one.stream is None:
        if one.holds_time:
            senders = ", ".join(map(str, one.waits_for))
            whom = f"slot{'s' * (len(one.waits_for) > 1)} {senders}" if senders else "other slots"
            yield f"Shuffled rows wait for {whom} to send what comes before them."
    elif rules.waits and one.lag_records and one.latest_ms > now_ms + _AHEAD_MS:
        yield f"`{one.stream}` has events from a clock that is ahead, and they wait for their time."
    elif one.holds_time and one.unread_records:
        yield f"`{one.stream}` is behind, and later rows wait for it, since events run in order of time."
    elif one.holds_time:
        yield f"`{one.stream}` is silent, and later rows wait a moment in case it brings earlier ones."
    elif one.paused:
        yield f"`{one.stream}` is ahead in event time, and is not read until the other inputs have caught up."
    elif slot.held_rows and one.lag_records > one.unread_records and rules.lateness_ms:
        wait = duration(rules.lateness_ms)
        yield f"Rows of `{one.stream}` wait until event time is {wait} past them, in case earlier ones come."
