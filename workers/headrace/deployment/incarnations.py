"""Tells an app that is new from one whose changelog or shuffles were deleted, and which would repeat or lose rows.

The description records each such topic's id once the topic exists, and before any worker commits to it.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Final

from headrace.connectors.kafka.log import Log
from headrace.deployment.description import Description, read_description
from headrace.deployment.stored_slots import stored_checkpoints
from headrace.errors import HeadraceError
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.checkpoint.recovery import Changelog, recover_now
from headrace.runtime.layout import Layout
from headrace.runtime.settings import Services
from headrace.state.errors import START_OVER, CorruptState, state_lost
from headrace.state.slot import Slot

# A broker may not yet have heard of a topic that another worker has just made.
_LOOKS: Final = 4
_LOOK_AGAIN_MS: Final = 500


def incarnations_of(log: Log, topics: Collection[str]) -> dict[str, str]:
    return {name: topic.incarnation for name, topic in log.describe_topics(topics).items()}


def lost_topic(incarnations: Mapping[str, str], services: Services) -> str | None:
    """One that is gone, or has been made again."""
    for looks_left in reversed(range(_LOOKS)):
        found = incarnations_of(services.log, list(incarnations))
        lost = next((topic for topic, incarnation in incarnations.items() if found.get(topic) != incarnation), None)
        if lost is None or not looks_left:
            break
        services.sleep_ms(_LOOK_AGAIN_MS)
    return lost


def check_topics_kept(stored: Description, services: Services) -> None:
    if lost := lost_topic(stored.incarnations, services):
        raise state_lost(lost)


def check_no_stray_state(layout: Layout, services: Services) -> None:
    """For an app with no description. If it was lost, the checkpoints must show that this plan deletes nothing."""
    names, log = layout.names, services.log
    if not (topic := log.describe_topics([names.changelog]).get(names.changelog)):
        return
    ends = log.end_offsets([(names.changelog, number) for number in range(topic.partitions)])
    for number in (number for (_, number), end in ends.items() if end):
        # Another worker has come first, and the slots are its own.
        if read_description(log, names):
            return
        slot = Slot(services.hashes, names.app, number, topic.partitions)
        if not (stored := recover_now(log, Changelog(names.changelog, topic.incarnation), slot, services.clock_ms())):
            continue
        checkpoint = CHECKPOINT_FORMAT.decode(stored)
        here = {stage.name for stage in layout.plan.stages if number in layout.slots_of(stage)}
        if (
            checkpoint.slot_count != layout.slot_count
            or not set(filter(None, checkpoint.state_names.values())) <= set(layout.plan.state_names.values())
            or not checkpoint.progress.clocks_ms.keys() <= here
        ):
            raise HeadraceError(
                f"{names.plans} was deleted or emptied, and {names.changelog} holds the state of another plan",
                hint=f"start the file that ran last, with --partitions {checkpoint.slot_count}. Or {START_OVER}",
            )


def check_no_earlier_run(layout: Layout, services: Services) -> None:
    """For an app with no changelog on record. Its description may have been deleted too, but Redis remembers."""
    names, written_to = layout.names, set()
    for stored in stored_checkpoints(services.hashes, names.app):
        with suppress(CorruptState):
            written_to.add(CHECKPOINT_FORMAT.decode(stored).incarnation)
    # Redis first, since another worker may make the changelog and commit to it meanwhile.
    if written_to and written_to != set(incarnations_of(services.log, [names.changelog]).values()):
        raise HeadraceError(
            f"Redis holds state of `{names.app}` from a changelog that was deleted, or is not {names.changelog}",
            hint=f"check --name, --topic-prefix and --brokers. If they are right, {START_OVER}",
        )
