"""Chunks on their way from one slot to another: many to a record, with how far their sender has come."""

from collections.abc import Sequence
from typing import Final

from msgspec import Struct

from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.inputs import Held, Input
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, KINDS, Item, Place, rows_of
from headrace.runtime.layout import Shuffle
from headrace.runtime.wiring import Wiring

_ITEMS_A_RECORD: Final = 1000
_RECORD_BYTES: Final = 512 * 1024
_OVERHEAD_BYTES: Final = 200
# What an item and its row take in memory.
_BYTES_AN_ITEM: Final = 300
_BYTES_A_BYTE: Final = 2


class Parcel(Struct, array_like=True):
    # With this record, everything up to this place has been sent. Only a late event can follow and lie before it.
    frontier: Place
    # When the sender's time began. It can still move back while the frontier is short of it.
    start_ms: int | None
    items: list[Item]


PARCEL_FORMAT: Final = Format("shuffle record", 1, Parcel)


class Outbox:
    """One slot's end of a shuffle."""

    def __init__(self, shuffle: Shuffle, slot: int, wiring: Wiring) -> None:
        self.shuffle = shuffle
        self._wiring = wiring
        self._partitions = {to: number for number, (sender, to) in enumerate(shuffle.pairs) if sender == slot}
        self._waiting: dict[int, list[Item]] = {receiver: [] for receiver in self._partitions}
        self._told = dict.fromkeys(self._partitions, BEFORE_ALL)
        inlets = shuffle.receiver.inlets
        self._keyed_inlets = {position for position in shuffle.inlets if inlets[position].routing == "keyed"}
        self._frontier = BEFORE_ALL
        self._start_ms: int | None = None

    @property
    def has_news(self) -> bool:
        return any(self._waiting.values()) or min(self._told.values()) < self._frontier

    def add(self, items: Sequence[Item]) -> None:
        waiting, slots = self._waiting, self._wiring.slots_by_key
        if not self._keyed_inlets:
            for chunks in waiting.values():
                chunks += items
        elif len(self._keyed_inlets) == len(self.shuffle.inlets):
            for item in items:
                waiting[slots[item[5]]].append(item)
        else:
            for item in items:
                for receiver in [slots[item[5]]] if item[4] // KINDS in self._keyed_inlets else waiting:
                    waiting[receiver].append(item)

    def advance(self, frontier: Place, start_ms: int) -> None:
        """Everything up to `frontier` has been added."""
        self._frontier, self._start_ms = frontier, start_ms
        for receiver, items in self._waiting.items():
            if len(items) >= _ITEMS_A_RECORD:
                self._send(receiver)

    def flush(self) -> None:
        """Before a commit."""
        for receiver, items in self._waiting.items():
            if items or self._told[receiver] < self._frontier:
                self._send(receiver)

    def _send(self, receiver: int) -> None:
        items, self._waiting[receiver] = self._waiting[receiver], []
        self._wiring.meter.count("shuffled_chunks", self.shuffle.receiver.name, len(items))
        self._pack(self._partitions[receiver], items, self._frontier)
        self._told[receiver] = self._frontier

    def _pack(self, partition: int, items: list[Item], frontier: Place) -> None:
        wiring, topic = self._wiring, self.shuffle.topic
        value = PARCEL_FORMAT.encode(Parcel(frontier, self._start_ms, items))
        limit_bytes = wiring.topics[topic].max_record_bytes - _OVERHEAD_BYTES
        if len(items) > 1 and len(value) > min(_RECORD_BYTES, limit_bytes):
            self._pack(partition, items[: len(items) // 2], BEFORE_ALL)
            self._pack(partition, items[len(items) // 2 :], frontier)
        elif len(value) > limit_bytes:
            stream = self.shuffle.receiver.inlets[items[0][4] // KINDS].stream
            message = f"a chunk of `{stream}` has {len(value):,} bytes, and a shuffle takes at most {limit_bytes:,}"
            wiring.letters.reject_rows(items[0], rows_of(items[0]), stream, "too-large", message)
            self._pack(partition, [], frontier)
        else:
            wiring.outputs.add(topic, [(partition, None, value, wiring.services.clock_ms(), None)], len(value))


class ShuffleInput(Input):
    """It never times out: a sender that is silent holds its receivers until its slot is taken over."""

    def __init__(self, topic: str, number: int, saved: Position, merge: Merge) -> None:
        self.start_ms = saved.start_ms
        super().__init__(f"{topic}:{number}", (topic, number), saved, [merge])

    def saved(self) -> Position:
        return Position(self.resume, self.read_to, max(self.top, self._saved.top), self.start_ms)

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        for record in records:
            value, offset = record.value(), record.offset()
            parcel = PARCEL_FORMAT.decode(value, f"in {self.partition[0]} partition {self.partition[1]} at {offset}")
            if self.start_ms is None or (parcel.start_ms is not None and parcel.start_ms < self.start_ms):
                self.start_ms = parcel.start_ms
            if not replayed:
                self.top = max(self.top, parcel.frontier)
            if items := parcel.items:
                self._merges[0].add(items, replayed=replayed)
                size_bytes = _BYTES_AN_ITEM * len(items) + _BYTES_A_BYTE * len(value)
                self._hold(Held(offset, items[-1][:3], size_bytes, ()), len(items))
