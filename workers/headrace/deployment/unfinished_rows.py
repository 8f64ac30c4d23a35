"""The rows that a stopped app has read and not finished, which a changed plan could lose or run twice."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing

from headrace.connectors.kafka.log import Log, Partition
from headrace.deployment.description import Change, Description, StoredShuffle
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Position, Progress
from headrace.runtime.checkpoint.recovery import Changelog, read_range, recover_now
from headrace.runtime.dataflow.leftovers import leftover_partitions
from headrace.runtime.dataflow.order import BEFORE_ALL
from headrace.runtime.dataflow.parcels import decode_parcel
from headrace.runtime.names import Names
from headrace.runtime.settings import Services
from headrace.state.slot import Slot


def rows_at_risk(stored: Description, change: Change, names: Names, services: Services) -> dict[str, int]:
    """How many, by the old plan's stage that they are for."""
    if not (change.rerouted or change.off_detour) or not (progresses := _progresses(stored, names, services)):
        return {}
    # A query that joins another stage would meet the rows that are on their way there, though it has seen them.
    shuffles = stored.shuffles if change.moves_queries else change.abandoned
    counts = rows_in_shuffles(services.log, shuffles, progresses)
    # A new merge starts where the slot's slowest one is, so it would read again what a faster one has let go.
    uneven = (one for one in progresses if max(one.frontiers.values(), default=BEFORE_ALL) > one.sources_frontier)
    if held := sum(_held_records(one, stored) for one in uneven):
        counts.update(dict.fromkeys(change.rerouted, held))
    if change.off_detour and (detoured := _records_in_detour(services.log, names.detour, progresses)):
        counts.update(dict.fromkeys(change.off_detour, detoured))
    return dict(counts)


def changes_on_their_way(stored: Description, views: Collection[str], names: Names, services: Services) -> Counter[str]:
    """How many chunks wait in the shuffles inside these views, by the stage that they are for."""
    receivers = {view.receiver for name, view in stored.views.items() if name in views}
    shuffles = {topic: shuffle for topic, shuffle in stored.shuffles.items() if shuffle.receiver in receivers}
    progresses = _progresses(stored, names, services) if shuffles else []
    return rows_in_shuffles(services.log, shuffles, progresses) if progresses else Counter()


def _progresses(stored: Description, names: Names, services: Services) -> list[Progress]:
    """Each slot's, or none if there is no changelog."""
    if not (found := services.log.describe_topics([names.changelog])):
        return []
    changelog = Changelog(names.changelog, found[names.changelog].incarnation)
    slots = (Slot(services.hashes, names.app, number, stored.slot_count) for number in range(stored.slot_count))
    checkpoints = (recover_now(services.log, changelog, slot, services.clock_ms()) for slot in slots)
    return [CHECKPOINT_FORMAT.decode(one).progress if one else Progress() for one in checkpoints]


def rows_in_shuffles(log: Log, shuffles: Mapping[str, StoredShuffle], progresses: Sequence[Progress]) -> Counter[str]:
    """How many chunks wait in these shuffles, by the stage that they are for. `progresses` has each slot's."""
    waiting = Counter[str]()
    with closing(log.reader()) as reader:
        for topic, found in log.describe_topics(list(shuffles)).items():
            shuffle, readers = shuffles[topic], dict[Partition, int]()
            receivers = list(dict.fromkeys(shuffle.slots))
            for number, slot in enumerate(receivers):
                own, positions = (topic, number), progresses[slot].positions
                leftovers = leftover_partitions(own, len(receivers), found.partitions, positions)
                readers |= dict.fromkeys([own, *leftovers], slot)
            starts, ends = log.start_offsets(readers), log.end_offsets(readers)
            for partition, slot in readers.items():
                saved = progresses[slot].positions.get(f"{topic}:{partition[1]}", Position(0))
                frontiers = progresses[slot].frontiers
                for records in read_range(reader, partition, max(saved.resume, starts[partition]), ends[partition]):
                    for record in records:
                        parcel = decode_parcel(record.value(), f"in {topic}")
                        batch, was_taken = parcel.batch.sorted(), parcel.is_copy or record.offset() < saved.read_to
                        for stage in shuffle.stages:
                            done = batch.count_through(frontiers.get(stage, BEFORE_ALL)) if was_taken else 0
                            waiting[stage] += len(batch) - done
    return +waiting


def _records_in_detour(log: Log, topic: str, progresses: Sequence[Progress]) -> int:
    count = 0
    with closing(log.reader()) as reader:
        for slot, progress in enumerate(progresses):
            partition, saved = (topic, slot), progress.positions.get(f"{topic}:{slot}", Position(0))
            count += sum(map(len, read_range(reader, partition, saved.resume, log.end_offsets([partition])[partition])))
    return count


def _held_records(progress: Progress, stored: Description) -> int:
    sources = (at for name, at in progress.positions.items() if name.rpartition(":")[0] in stored.source_numbers)
    return sum(max(0, at.read_to - at.resume) for at in sources)
