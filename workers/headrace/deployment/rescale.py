"""Moves a stopped app to another number of slots.

1. Lock the app, so that no worker starts.
2. Drain the old slots.
3. Write their entries to a new changelog, dealt out by key. Nothing reads it yet.
4. Write the description that names the new changelog. This one record is the switch.
5. Load Redis from the new changelog, delete the old topics and unlock.

An interrupted run leaves the old state or the new one whole, and the app locked. The next run starts from whichever
the description names.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace as replace_field
from typing import Final

from msgspec.structs import replace

from headrace.connectors.kafka.errors import RIGHTS_HINT
from headrace.connectors.kafka.rights import Right
from headrace.deployment.app import BATCH_BYTES, App
from headrace.deployment.description import Description, describe, layout_after
from headrace.deployment.drain import drain
from headrace.deployment.incarnations import check_topics_kept, incarnations_of
from headrace.deployment.rekeying import moved_entries
from headrace.deployment.rights import check_rights
from headrace.deployment.stored_slots import drop_slots
from headrace.errors import HeadraceError
from headrace.plan.stages import Plan
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Checkpoint, Progress
from headrace.runtime.checkpoint.commit import SlotCommit, commit_to_log, send_changes
from headrace.runtime.checkpoint.recovery import Changelog
from headrace.runtime.dataflow.order import BEFORE_ALL
from headrace.runtime.layout import Layout
from headrace.state.records import Changes, Writer

_log = logging.getLogger(__name__)

_COMMAND: Final = "rescale"
# A transaction must end well within its time-out.
_RECORDS_A_COMMIT: Final = 20_000
_BYTES_A_COMMIT: Final = 16 * 2**20


def rescale(app: App, plan: Plan, slot_count: int) -> None:
    stored = app.description()
    app.check_stopped()
    check_topics_kept(stored, app.services)
    old = layout_after(stored, plan, app.names, stored.slot_count)
    if not stored.is_plan_of(old):
        raise HeadraceError(
            f"this file is not the plan that `{app.settings.name}` last ran",
            hint="rescale with that file, or start a worker with this one first",
        )
    if slot_count == stored.slot_count and not stored.unfinished:
        _log.info("`%s` has %d slots already", app.settings.name, slot_count)
        return
    _check_declared_keys(app, old, slot_count)
    if slot_count != stored.slot_count:
        _check_rights(app, old, _resized(old, slot_count, stored.revision + 1))

    current = locked = app.lock(stored, _COMMAND)
    layout = old
    if slot_count != stored.slot_count:
        # No revision comes twice, so these topics are new, whatever an earlier run has left.
        layout = _resized(old, slot_count, locked.revision)
        wanted = replace(describe(layout, 0), unfinished=_COMMAND, unfinished_by=locked.unfinished_by)
        wanted = replace(wanted, view_topic_ids=stored.view_topic_ids)
        with app.unlocking_on_refusal(locked, stored):
            checkpoints = _level(app, old, locked)
            _copy(app, old, layout, checkpoints, wanted)
        current = app.revise(locked, replace(wanted, incarnations=incarnations_of(app.log, layout.state_topics())))
    _settle(app, layout, current)
    app.revise(current, replace(current, unfinished="", unfinished_by=""))
    _log.info("`%s` now has %d slots", app.settings.name, slot_count)


def _resized(old: Layout, slot_count: int, generation: int) -> Layout:
    layout = Layout(old.plan, replace_field(old.names, generation=generation), slot_count, old.source_numbers)
    layout.starts |= old.starts
    return layout


def _check_rights(app: App, old: Layout, new: Layout) -> None:
    """Before the lock, since a refusal after the switch would keep the workers out."""
    try:
        app.log.validate_creation(new.topic_specs())
        check_rights(app.log, [Right("topic", topic, "Delete") for topic in old.state_topics()])
    except HeadraceError as refusal:
        if refusal.hint != RIGHTS_HINT:
            raise
        raise HeadraceError(
            refusal.message,
            hint="a rescale replaces the app's topics with ones of new names. Run it as a user with Create, Read, "
            f"Write, Delete and DescribeConfigs on the topics that start with `{old.names.prefix}{old.names.app}.`: "
            "see docs/security.md",
        ) from None


def _check_declared_keys(app: App, layout: Layout, slot_count: int) -> None:
    keyed = {source.topic: source.stream.name for source in layout.sources if source.options.placed_by is not None}
    for name, topic in app.log.describe_topics(keyed).items():
        if topic.partitions % slot_count:
            raise HeadraceError(
                f"`{keyed[name]}` declares a key, and the {topic.partitions} partitions of {name} are not a multiple "
                f"of {slot_count}",
                hint=f"choose a number that divides {topic.partitions}, or remove `key=` and run that plan first",
            )


def _changelog(app: App, layout: Layout, description: Description) -> Changelog:
    app.log.create_topics(layout.topic_specs())
    changelog = app.changelog(description)
    assert changelog
    return changelog


def _level(app: App, old: Layout, stored: Description) -> list[Checkpoint]:
    _log.info("bringing the %d slots to one place in the input", old.slot_count)
    changelog = _changelog(app, old, stored)
    found = (app.recover(changelog, slot) for slot in app.slots(old.slot_count))
    return drain(app, old, [CHECKPOINT_FORMAT.decode(one).progress for one in found if one])


def _copy(app: App, old: Layout, new: Layout, checkpoints: Sequence[Checkpoint], wanted: Description) -> None:
    log, changelog = app.log, _changelog(app, new, wanted)
    stored = map(CHECKPOINT_FORMAT.encode, checkpoints)
    views = [slot.at(one) for slot, one in zip(app.slots(old.slot_count), stored, strict=True)]
    _log.info("moving %s entries to %d slots", f"{sum(view.count() for view in views):,}", new.slot_count)
    log.begin_session(BATCH_BYTES)
    writers = [Writer({}) for _ in range(new.slot_count)]

    def send() -> None:
        now_ms = app.services.clock_ms()
        for slot, writer in enumerate(writers):
            send_changes(log, changelog.topic, slot, writer.take(), now_ms)
        log.commit({}, {})

    count = size_bytes = 0
    for slot, space, entries, revision in moved_entries(old, new, views):
        count, size_bytes = count + len(entries), size_bytes + sum(writers[slot].put(space, entries, revision))
        if count >= _RECORDS_A_COMMIT or size_bytes >= _BYTES_A_COMMIT:
            send()
            count = size_bytes = 0
    send()
    ends = log.end_offsets([(changelog.topic, slot) for slot in range(new.slot_count)])
    firsts = (
        Checkpoint(
            number=1,
            incarnation=changelog.incarnation,
            replay_from=ends[changelog.topic, slot],
            written_ms=app.services.clock_ms(),
            worker=app.settings.worker_id,
            slot_count=new.slot_count,
            state_names=dict(new.plan.state_names),
            progress=_progress(old, new, slot, [one.progress for one in checkpoints]),
        )
        for slot in range(new.slot_count)
    )
    commit_to_log(log, changelog.topic, [SlotCommit(n, one, Changes()) for n, one in enumerate(firsts)], (), {})


def _progress(old: Layout, new: Layout, slot: int, drained: Sequence[Progress]) -> Progress:
    """Rows that `lateness` holds lie after the frontier, so they are read again from their source's position."""
    frontier = max((place for one in drained for place in one.frontiers.values()), default=BEFORE_ALL)
    stages = [stage.name for stage in new.plan.stages if slot in new.slots_of(stage)]
    relays = [shuffle.topic for shuffle in new.shuffles if shuffle.sender is None]
    clocks_ms = {name: [one.clocks_ms[name] for one in drained if name in one.clocks_ms] for name in stages}
    positions = {}
    for before, progress in enumerate(drained):
        for name, position in progress.positions.items():
            label, _, partition = name.rpartition(":")
            if label not in new.source_numbers or old.slot_reading(label, int(partition)) != before:
                continue
            if new.slot_reading(label, int(partition)) == slot:
                # The held rows that took the old detour must take the new one.
                positions[name] = replace(position, detoured_to=0)
    return replace(
        drained[0],
        positions=positions,
        frontiers=dict.fromkeys([*relays, *stages], frontier),
        sources_frontier=frontier,
        clocks_ms={name: max(found) for name, found in clocks_ms.items() if found},
    )


def _settle(app: App, layout: Layout, current: Description) -> None:
    _log.info("loading Redis and deleting the topics that are no longer used")
    changelog = _changelog(app, layout, current)
    drop_slots(app.services.hashes, app.settings.name, layout.slot_count)
    for slot in app.slots(layout.slot_count):
        app.recover(changelog, slot)
    used = {spec.name for spec in layout.topic_specs()}
    app.log.delete_topics([one for one in app.log.topic_names() if layout.names.holds_state(one) and one not in used])
