"""The way from a source to one inlet: its key selector, and the merge where its chunks wait."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from headrace.formats.records import Record
from headrace.rows import Key
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.key_selector import KeySelector
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Source
from headrace.runtime.meter import Meter


class Feed(NamedTuple):
    selector: KeySelector
    merge: Merge
    # The queries and partition blocks that its rows reach.
    readers: tuple[str, ...]
    # Whether it leads to a stage that is split by the source's declared key, with no shuffle between.
    trusts_key: bool = False

    @property
    def has_declared_key(self) -> bool:
        return self.selector.inlet.routing == "local" and self.selector.inlet.key is not None

    def slot_for(self, key: Key, slots: SlotsByKey) -> int | None:
        """The slot that owns this key. None if any will do, since the reader refuses the row."""
        return None if key is None and self.selector.inlet.rejects_null else slots[key]


class Delivery:
    """Hands a source's events to their merges, and counts or refuses the late ones."""

    def __init__(self, source: Source, letters: DeadLetters, meter: Meter) -> None:
        self._stream, self._on_late = source.stream.name, source.options.on_late
        self._letters, self._meter = letters, meter

    def deliver(
        self, runs: Iterable[tuple[Feed, PlacedBatch]], record_at: Callable[[int], Record | None], *, replayed: bool
    ) -> None:
        late: set[int] = set()
        for feed, run in runs:
            if replayed:
                feed.merge.add_again(run)
            elif offsets := set(feed.merge.add_events(run, self._on_late)):
                late |= offsets
                for reader in feed.readers:
                    self._meter.count("late_events", reader, len(offsets))
        if self._on_late == "dead-letter":
            for record in map(record_at, sorted(late)):
                assert record is not None, "a record that has just been read is at hand"
                self._letters.reject_record(record, self._stream, "late", "the event came after its time")
