"""Tells an app that is new from one whose changelog or shuffles were deleted, and which would repeat or lose rows.

The description records each such topic's id once the topic exists, and before any worker commits to it.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import Final

from headrace.connectors.kafka.log import Log
from headrace.deployment.description import Description
from headrace.errors import HeadraceError
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.layout import Layout
from headrace.runtime.settings import Services
from headrace.state.errors import START_OVER, CorruptState, state_lost
from headrace.state.slot import Slot

# A broker may not yet have heard of a topic that another worker has just made.
_LOOKS: Final = 4
_LOOK_AGAIN_MS: Final = 500


def incarnations_of(log: Log, topics: Collection[str]) -> dict[str, str]:
    return {name: topic.incarnation for name, topic in log.describe_topics(topics).items()}


def check_topics_kept(stored: Description, services: Services) -> None:
    for looks_left in reversed(range(_LOOKS)):
        found = incarnations_of(services.log, list(stored.incarnations))
        lost = [topic for topic, incarnation in stored.incarnations.items() if found.get(topic) != incarnation]
        if not lost:
            return
        if not looks_left:
            raise state_lost(lost[0])
        services.sleep_ms(_LOOK_AGAIN_MS)


def check_no_earlier_run(layout: Layout, services: Services) -> None:
    """For an app with no changelog on record. Its description may have been deleted too, but Redis remembers."""
    names, written_to = layout.names, set()
    for number in range(layout.slot_count):
        with suppress(CorruptState):
            if stored := Slot(services.hashes, names.app, number).checkpoint():
                written_to.add(CHECKPOINT_FORMAT.decode(stored).incarnation)
    # Redis first, since another worker may make the changelog and commit to it meanwhile.
    if written_to and written_to != set(incarnations_of(services.log, [names.changelog]).values()):
        raise HeadraceError(
            f"Redis holds state of `{names.app}` from a changelog that was deleted, or is not {names.changelog}",
            hint=f"check --name, --topic-prefix and --brokers. If they are right, {START_OVER}",
        )
