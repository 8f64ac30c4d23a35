"""Where an app begins to read a source. It is decided once, and stored with the plan."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from headrace.connectors.kafka.log import Admin, Partition

if TYPE_CHECKING:
    from headrace.runtime.layout import Source

# A number is a record's timestamp, in epoch milliseconds.
StartChoice = Literal["earliest", "latest"] | int


class Start(Struct, frozen=True):
    """A source with none is read from its beginning."""

    # The id of the topic, and the first offset to read in each partition that it had then.
    incarnation: str = ""
    offsets: tuple[int, ...] = ()
    # For a table, which is read whole: its rows from before this time don't begin the app's time.
    begins_ms: int = 0

    def offset(self, incarnation: str, partition: int) -> int | None:
        """None for a partition or a topic that was made later, since all its records are new."""
        return self.offsets[partition] if incarnation == self.incarnation and partition < len(self.offsets) else None


def find_starts(sources: Collection["Source"], choice: StartChoice, admin: Admin, now_ms: int) -> dict[str, Start]:
    """By label. A table is read whole, since a join or a view would silently miss the rows that were skipped."""
    if choice == "earliest":
        return {}
    tables = [one.label for one in sources if one.preload or one.options.deletes_by]
    topics = {one.label: one.topic for one in sources if one.label not in tables}
    found = admin.describe_topics(set(topics.values()))
    partitions = [(name, number) for name, topic in found.items() for number in range(topic.partitions)]
    offsets = _offsets(partitions, choice, admin)
    of_topic = {
        name: Start(topic.incarnation, tuple(offsets[name, number] for number in range(topic.partitions)))
        for name, topic in found.items()
    }
    starts = {label: of_topic[topic] for label, topic in topics.items() if topic in of_topic}
    return starts | dict.fromkeys(tables, Start(begins_ms=now_ms if choice == "latest" else choice))


def _offsets(partitions: list[Partition], choice: Literal["latest"] | int, admin: Admin) -> dict[Partition, int]:
    # The ends first, or a record that came between the two questions would be skipped. And the stable ends, since
    # the records of an open transaction become visible after the start.
    ends = admin.stable_offsets(partitions)
    return ends if choice == "latest" else ends | admin.offsets_at(partitions, choice)
