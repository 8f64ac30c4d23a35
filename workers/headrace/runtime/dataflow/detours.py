"""The detour topic takes a record with a null key from the slot that read it to the slot that owns its rows.

Producers spread such records over all partitions, so a source's declared key says nothing of where they are.
`DetourWait` keeps them from coming late.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Final, NamedTuple

from msgspec import Struct

from headrace.connectors.kafka.log import Admin, Outgoing
from headrace.formats.records import Record, headers_of
from headrace.rows import NEVER
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.decoding import EventDecoder
from headrace.runtime.dataflow.feeds import Delivery, Feed
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.order import AFTER_ALL, PRELOAD_MS, Place, source_of
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.topics import Topics

_OVERHEAD_BYTES: Final = 200


class DetouredRecord(Struct, array_like=True):
    """A source's record as it was read, with what decides its place. Implements `Record`."""

    is_preloaded: bool
    is_split: bool
    lane: int
    at: tuple[str, int, int]
    stamp: tuple[int, int]
    own_key: bytes | None
    own_value: bytes | None
    own_headers: list[tuple[str, bytes | None]]

    def topic(self) -> str:
        return self.at[0]

    def partition(self) -> int:
        return self.at[1]

    def offset(self) -> int:
        return self.at[2]

    def timestamp(self) -> tuple[int, int]:
        return self.stamp

    def key(self) -> Any:
        return self.own_key

    def value(self) -> Any:
        return self.own_value

    def headers(self) -> Any:
        return self.own_headers


DETOUR_FORMAT: Final = Format("detoured record", 1, DetouredRecord)


class DetourWriter:
    def __init__(
        self,
        topic: str,
        topics: Topics,
        outputs: Outputs,
        letters: DeadLetters,
        admin: Admin,
        clock_ms: Callable[[], int],
    ) -> None:
        # The time of the earliest event that is sent and not committed.
        self.uncommitted_ms = NEVER
        # By slot. All that this worker's slots have committed to the detour lies before these offsets.
        self.ends: tuple[int, ...] = ()
        self._topic, self._topics, self._outputs, self._letters = topic, topics, outputs, letters
        self._admin, self._clock_ms = admin, clock_ms

    def ask_ends(self) -> None:
        partitions = [(self._topic, slot) for slot in range(self._topics[self._topic].partitions)]
        ends = self._admin.end_offsets(partitions)
        self.ends = tuple(ends[partition] for partition in partitions)

    def note_commit(self) -> None:
        self.ask_ends()
        self.uncommitted_ms = NEVER

    def send(self, record: Record, place: Place, slot: int, stream: str, *, is_split: bool) -> None:
        at, headers = (record.topic(), record.partition(), record.offset()), list(headers_of(record))
        moved = DetouredRecord(
            place[0] == PRELOAD_MS, is_split, place[1], at, record.timestamp(), record.key(), record.value(), headers
        )
        value = DETOUR_FORMAT.encode(moved)
        if len(value) > self._topics[self._topic].max_record_bytes - _OVERHEAD_BYTES:
            message = f"the record has a null key, and its {len(value):,} bytes are too many for {self._topic}"
            self._letters.reject_record(record, stream, "too-large", message)
        else:
            self.uncommitted_ms = min(self.uncommitted_ms, place[0])
            self._outputs.add(self._topic, Outgoing.to_partition(slot, [None], [value], self._clock_ms()), len(value))


class DetouredSource(NamedTuple):
    decoder: EventDecoder
    delivery: Delivery
    feeds: Sequence[Feed]


class DetourInput(Input):
    """A slot's partition of the detour topic. `sources` are by their numbers."""

    def __init__(
        self, topic: str, slot: int, saved: Position, sources: Mapping[int, DetouredSource], slots: SlotsByKey
    ) -> None:
        merges = [feed.merge for source in sources.values() for feed in source.feeds]
        super().__init__(f"{topic}:{slot}", (topic, slot), saved, merges)
        self._slot, self._sources, self._slots = slot, sources, slots

    def saved(self) -> Position:
        return Position(self.resume, self.read_to)

    def _watermark(self) -> Place:
        return AFTER_ALL

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        moved = [DETOUR_FORMAT.decode(one.value(), f"in {self.partition[0]} at {one.offset()}") for one in records]
        moved.sort(key=lambda one: (one.lane, one.offset()))
        for lane, of_lane in groupby(moved, lambda one: one.lane):
            if source := self._sources.get(source_of(lane)[0]):
                self._deliver(list(of_lane), source, records[0].offset(), replayed=replayed)

    def _deliver(self, records: list[DetouredRecord], source: DetouredSource, offset: int, *, replayed: bool) -> None:
        by_offset = {record.offset(): record for record in records}
        events = source.decoder.decode_again(
            records, records[0].lane, lambda _: False, lambda at: by_offset[at].is_split
        )
        places = zip(events.times_ms, events.offsets, strict=True)
        times_ms = [PRELOAD_MS if by_offset[at].is_preloaded else time_ms for time_ms, at in places]
        if not (events := replace(events, times_ms=times_ms).sorted_by_time()):
            return
        self._hold(offset, events.place(-1))
        runs = []
        for feed in source.feeds:
            run = feed.selector.select(events)
            own = [at for at, key in enumerate(run.keys) if feed.slot_for(key, self._slots) == self._slot]
            runs.append((feed, run.select(own)))
        source.delivery.deliver(runs, by_offset.get, replayed=replayed)
