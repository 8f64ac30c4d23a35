"""What holds an app's output up, as seen from outside its workers."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Final

from headrace.connectors.kafka.log import Partition
from headrace.deployment.app import App
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.checkpoint.recovery import read_range
from headrace.runtime.layout import Layout
from headrace.runtime.stalls.notes import NOTE_EVERY_MS, NOTE_FORMAT, NOTE_KEY, TroubleNote
from headrace.runtime.status import STALL_AFTER_MS, HotKey, StallCause

_NOTES_FRESH_MS: Final = 3 * NOTE_EVERY_MS
# A worker that runs commits what it has read within 5 s.
_LOOK_AGAIN_MS: Final = 500
_LOOKS: Final = 14
_MOST_READS: Final = 500


@dataclass(frozen=True)
class AppStall:
    cause: StallCause
    subject: str
    message: str
    since_ms: int | None
    # Those that report it.
    workers: tuple[str, ...] = ()


def reported_trouble(app: App, workers: Collection[str]) -> tuple[list[AppStall], list[HotKey]]:
    """`workers` own slots. Others are heard too, since a worker that hangs is dropped from the group in the end."""
    notes = _fresh_notes(app)
    stalls: dict[tuple[str, str], AppStall] = {}
    for note in notes:
        for one in note.stalls:
            first = stalls.get((one.cause, one.subject)) or AppStall(one.cause, one.subject, one.message, one.since_ms)
            stalls[one.cause, one.subject] = replace(first, workers=(*first.workers, note.worker))
    hot_keys = [key for note in notes if note.worker in workers for key in note.hot_keys]
    return list(stalls.values()), sorted(hot_keys, key=lambda key: (key.slot, key.stage))


def unreported_stalls(app: App, layout: Layout, owners: Mapping[int, str], behind: Collection[int]) -> list[AppStall]:
    """Of the slots that are `behind` their sources: those with no worker, or with one that can't even complain."""
    if unowned := [slot for slot in behind if slot not in owners]:
        message = f"records wait in {len(unowned)} of the {layout.slot_count} slots that no worker runs"
        return [AppStall("unowned", f"slot {unowned[0]}", message, None)]
    halted = _halted(app, layout, behind)
    for _ in range(_LOOKS if halted else 0):
        app.services.sleep_ms(_LOOK_AGAIN_MS)
        if not (halted := _halted(app, layout, halted)):
            return []
    message = (
        "slot {} commits nothing though records wait, and its worker gives no reason. It may get no CPU, be cut off "
        "from Kafka, or be in a function that holds Python's interpreter lock"
    )
    return [AppStall("loop", f"slot {n}", message.format(n), ms, (owners[n],)) for n, ms in islice(halted.items(), 1)]


def _fresh_notes(app: App) -> list[TroubleNote]:
    log, clock = app.log, (app.names.clock, 0)
    if not log.describe_topics([app.names.clock]):
        return []
    start = log.offsets_at([clock], app.services.clock_ms() - _NOTES_FRESH_MS).get(clock)
    if start is None:
        return []
    with (
        closing(log.reader()) as reader,
        closing(read_range(reader, clock, start, log.end_offsets([clock])[clock])) as pages,
    ):
        records = (record for page in islice(pages, _MOST_READS) for record in page if record.key() == NOTE_KEY)
        notes = [NOTE_FORMAT.decode(record.value(), f"in {clock[0]} at {record.offset()}") for record in records]
    return list({note.worker: note for note in notes}.values())


def _halted(app: App, layout: Layout, slots: Collection[int]) -> dict[int, int]:
    """The time of the last commit of each of these slots that is old, and leaves committed records unread."""
    halted, now_ms, stored_slots = {}, app.services.clock_ms(), app.slots(layout.slot_count)
    for number in slots:
        stored = stored_slots[number].checkpoint()
        if stored and now_ms - (checkpoint := CHECKPOINT_FORMAT.decode(stored)).written_ms >= STALL_AFTER_MS:
            read_to: dict[Partition, int] = {}
            for name, position in checkpoint.progress.positions.items():
                label, _, partition = name.rpartition(":")
                for source in (source for source in layout.sources if source.label == label):
                    read_to[source.topic, int(partition)] = position.read_to
            if any(end > read_to[one] for one, end in app.log.stable_offsets(read_to).items()):
                halted[number] = checkpoint.written_ms
    return halted
