"""Picks the records that a topic is judged by."""

from collections.abc import Mapping
from typing import Final

from headrace.connectors.kafka.browser import Browser, Stretch
from headrace.connectors.kafka.log import Partition
from headrace.errors import HeadraceError, did_you_mean
from headrace.formats.records import Record

DEFAULT_RECORDS: Final = 5000
_MOST_BYTES: Final = 32 * 2**20


def sample(kafka: Browser, topic: str, most_records: int) -> list[Record]:
    """The oldest and the newest of every partition, since a job meets both and their shapes may differ."""
    counts = kafka.partition_counts()
    if topic not in counts:
        hint = did_you_mean(topic, counts) or "`headrace topics` lists those that there are"
        raise HeadraceError(f"there is no topic {topic} at {kafka.brokers}", hint)
    extents = kafka.extents([(topic, number) for number in range(counts[topic])])
    shares = _shares(extents, most_records)
    room_bytes = _MOST_BYTES // 2 // max(1, len(shares))
    newest = kafka.read({one: Stretch(extents[one][-n:][n // 2 :], n, room_bytes) for one, n in shares.items()})
    # Compaction and transactions leave gaps among the offsets, which the oldest records make up for.
    before = {
        one: range(extents[one].start, found[0].offset() if found else extents[one].stop)
        for one, found in newest.items()
    }
    oldest = kafka.read({one: Stretch(before[one], n - len(newest[one]), room_bytes) for one, n in shares.items()})
    return [record for found in (oldest, newest) for partition in sorted(found) for record in found[partition]]


def _shares(extents: Mapping[Partition, range], most_records: int) -> dict[Partition, int]:
    """Equal ones, but what a small partition can't use goes to the others."""
    filled = sorted((one for one in extents if extents[one]), key=lambda one: len(extents[one]))
    shares = {}
    for done, partition in enumerate(filled):
        shares[partition] = min(len(extents[partition]), most_records // (len(filled) - done))
        most_records -= shares[partition]
    return {partition: share for partition, share in shares.items() if share}
