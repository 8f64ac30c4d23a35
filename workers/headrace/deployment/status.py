"""Who owns each slot of an app, how far behind it is, and how much state it has."""

from dataclasses import dataclass

from headrace.deployment.app import App
from headrace.deployment.backfill import measure_backfill, source_extents
from headrace.deployment.description import layout_after
from headrace.deployment.trouble import AppStall, reported_trouble, unreported_stalls
from headrace.plan.stages import Plan
from headrace.runtime.backfill import Backfill
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.status import HotKey
from headrace.state.slot import Slot


@dataclass(frozen=True)
class SlotStatus:
    slot: int
    owner: str | None
    # Source records that are not yet committed as done. None while Redis does not hold the slot.
    lag_records: int | None
    entries: int
    # None if Redis does not tell.
    state_bytes: int | None
    event_time_ms: int | None
    committed_ms: int | None
    # The primary that holds the slot. None unless Redis is a cluster.
    shard: str | None


@dataclass(frozen=True)
class AppStatus:
    name: str
    # Whether the file is the plan that runs.
    same_plan: bool
    # The admin command that is under way, or was interrupted.
    unfinished: str | None
    slots: list[SlotStatus]
    # None once the app has caught up with its sources.
    backfill: Backfill | None
    stalls: list[AppStall]
    hot_keys: list[HotKey]


def app_status(app: App, plan: Plan) -> AppStatus:
    stored = app.description()
    layout = layout_after(stored, plan, app.names, stored.slot_count)
    owners = app.log.owners()
    backfill = measure_backfill(app, layout, owners)
    extents = source_extents(app, layout)
    same_plan = stored.is_plan_of(layout)
    slots = []
    for number, slot in enumerate(app.slots(stored.slot_count)):
        stages = {stage.name for stage in plan.stages if same_plan and number in layout.slots_of(stage)}
        slots.append(_slot_status(slot, owners.get(number), extents[number], stages))
    stalls, hot_keys = reported_trouble(app, owners.values())
    stalls = stalls or unreported_stalls(app, layout, owners, [one.slot for one in slots if one.lag_records])
    return AppStatus(app.settings.name, same_plan, stored.unfinished or None, slots, backfill, stalls, hot_keys)


def _slot_status(slot: Slot, owner: str | None, extents: dict[str, range], stages: set[str]) -> SlotStatus:
    number, shard = slot.number, slot.hashes.shard_of(slot.name)
    if (stored := slot.checkpoint()) is None:
        return SlotStatus(number, owner, None, 0, 0, None, None, shard)
    checkpoint = CHECKPOINT_FORMAT.decode(stored)
    positions = checkpoint.progress.positions
    lag = sum(
        max(0, held.stop - (positions[name].resume if name in positions else held.start))
        for name, held in extents.items()
    )
    entries, size_bytes = slot.record_count(), slot.size_bytes()
    # A stage that has not begun is behind all the others.
    time_ms = checkpoint.time_ms if stages <= checkpoint.progress.clocks_ms.keys() else None
    return SlotStatus(number, owner, lag, entries, size_bytes, time_ms, checkpoint.written_ms, shard)
