"""An app's way through its sources, as its checkpoints show it."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from headrace.deployment.app import App
from headrace.runtime.backfill import FEWEST_RECORDS, Backfill, combined
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.layout import Layout
from headrace.runtime.starts import Start

# The rate is taken between two commits of each worker.
_MEASURE_MS: Final = 1500
_LONGEST_MEASURE_MS: Final = 4500


class _Reading(NamedTuple):
    read_records: int
    left_records: int
    committed_ms: int


def source_extents(app: App, layout: Layout) -> list[dict[str, range]]:
    """For each slot: the offsets that it has to read in its source partitions, by their names in a checkpoint."""
    topics = app.log.describe_topics({source.topic for source in layout.sources})
    partitions = [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]
    starts, ends = app.log.start_offsets(partitions), app.log.end_offsets(partitions)
    extents: list[dict[str, range]] = [{} for _ in range(layout.slot_count)]
    for topic, number in partitions:
        for source in (source for source in layout.sources if source.topic == topic):
            first = layout.starts.get(source.label, Start()).offset(topics[topic].incarnation, number)
            held = range(max(starts[topic, number], first or 0), ends[topic, number])
            extents[layout.slot_reading(source.label, number)][f"{source.label}:{number}"] = held
    return extents


def measure_backfill(app: App, layout: Layout, owners: Mapping[int, str]) -> Backfill | None:
    """None if the app has caught up, or Redis lacks a slot. If workers are behind, this watches them for a moment."""
    if (first := _readings(app, layout, owners)) is None or sum(one.left_records for one in first) < FEWEST_RECORDS:
        return None
    if not owners:
        return combined(Backfill(one.read_records, one.left_records) for one in first)
    began_ms, last = app.services.clock_ms(), first
    for _ in range(_LONGEST_MEASURE_MS // _MEASURE_MS):
        app.services.sleep_ms(_MEASURE_MS)
        last = _readings(app, layout, owners) or first
        if all(
            now.read_records > then.read_records or not then.left_records for then, now in zip(first, last, strict=True)
        ):
            break
    span_ms = max(1, app.services.clock_ms() - began_ms)
    backfill = combined(_between(then, now, span_ms) for then, now in zip(first, last, strict=True))
    return backfill if backfill and backfill.is_worth_telling else None


def _between(then: _Reading, now: _Reading, span_ms: int) -> Backfill:
    read = now.read_records - then.read_records
    # A worker that was idle has committed long before it began to read.
    read_per_s = 1000 * read / min(max(1, now.committed_ms - then.committed_ms), 2 * span_ms)
    added_per_s = 1000 * (read + now.left_records - then.left_records) / span_ms
    return Backfill(now.read_records, now.left_records, read_per_s, read_per_s - added_per_s)


def _readings(app: App, layout: Layout, owners: Mapping[int, str]) -> list[_Reading] | None:
    """One for each worker. It reads its slots by turns, so a slot's own rate says little."""
    checkpoints = [stored for slot in app.slots(layout.slot_count) if (stored := slot.checkpoint())]
    if len(checkpoints) < layout.slot_count:
        return None
    by_owner: dict[str | None, list[_Reading]] = {}
    for number, reading in enumerate(map(_reading, checkpoints, source_extents(app, layout))):
        by_owner.setdefault(owners.get(number), []).append(reading)
    columns = (zip(*own, strict=True) for own in by_owner.values())
    return [_Reading(sum(read), sum(left), max(committed_ms)) for read, left, committed_ms in columns]


def _reading(stored: bytes, extents: Mapping[str, range]) -> _Reading:
    checkpoint = CHECKPOINT_FORMAT.decode(stored)
    positions = checkpoint.progress.positions
    reached = {name: positions[name].read_to if name in positions else 0 for name in extents}
    read = sum(len(range(held.start, min(held.stop, reached[name]))) for name, held in extents.items())
    return _Reading(read, sum(map(len, extents.values())) - read, checkpoint.written_ms)
