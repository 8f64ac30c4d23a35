"""The two ends of a shuffle, which takes batches from one slot to another."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Final, NamedTuple

from headrace.connectors.kafka.log import Outgoing
from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.batch import PlacedBatch, concatenate, empty_batch
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.parcels import Parcel, decode_parcel, encode_parcel
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Shuffle
from headrace.runtime.meter import Meter
from headrace.runtime.topics import Topics

_CHUNKS_A_RECORD: Final = 1000
_RECORD_BYTES: Final = 512 * 1024
_OVERHEAD_BYTES: Final = 200


class Outbox:
    """The sending end, in one slot."""

    def __init__(
        self,
        shuffle: Shuffle,
        slot: int,
        slots: SlotsByKey,
        topics: Topics,
        outputs: Outputs,
        letters: DeadLetters,
        meter: Meter,
        clock_ms: Callable[[], int],
    ) -> None:
        self.shuffle = shuffle
        self._slots, self._topics, self._outputs = slots, topics, outputs
        self._letters, self._meter, self._clock_ms = letters, meter, clock_ms
        # The shuffle's partition for each receiving slot.
        self._partitions = {to: number for number, (sender, to) in enumerate(shuffle.pairs) if sender == slot}
        self._keyed_inlets = {at for at in shuffle.inlets if shuffle.receiver.inlets[at].routing == "keyed"}
        self._waiting: list[PlacedBatch] = []
        self._waiting_chunks = 0
        self._frontier = self._sent_frontier = BEFORE_ALL
        self._start_ms: int | None = None

    @property
    def has_news(self) -> bool:
        return bool(self._waiting) or self._sent_frontier < self._frontier

    def add(self, batch: PlacedBatch) -> None:
        if batch:
            self._waiting.append(batch)
            self._waiting_chunks += len(batch)

    def advance(self, frontier: Place, start_ms: int) -> None:
        """Everything up to `frontier` has been added."""
        self._frontier, self._start_ms = frontier, start_ms
        if self._waiting_chunks >= _CHUNKS_A_RECORD * (len(self._partitions) if self._keyed_inlets else 1):
            self.flush()

    def flush(self) -> None:
        """Send what waits, and the frontier. A commit must follow this."""
        if not self.has_news:
            return
        batch, self._waiting, self._waiting_chunks = concatenate(self._waiting), [], 0
        for receiver, share in self._shares(batch).items():
            if share or self._sent_frontier < self._frontier:
                self._meter.count("shuffled_chunks", self.shuffle.receiver.name, len(share))
                self._send(self._partitions[receiver], share, self._frontier)
        self._sent_frontier = self._frontier

    def _shares(self, batch: PlacedBatch) -> Mapping[int, PlacedBatch]:
        if not self._keyed_inlets:
            return dict.fromkeys(self._partitions, batch)
        slots = self._slots.of_each(batch.keys)
        if len(self._keyed_inlets) < len(self.shuffle.inlets):
            # The rows of the other inlets go to every slot.
            routes = list(enumerate(zip(batch.inlets, slots, strict=True)))
            return {
                to: batch.select([at for at, (inlet, slot) in routes if slot == to or inlet not in self._keyed_inlets])
                for to in self._partitions
            }
        batch = batch.select(sorted(range(len(slots)), key=slots.__getitem__))
        slots.sort()
        return {to: batch.part(bisect_left(slots, to), bisect_right(slots, to)) for to in self._partitions}

    def _send(self, partition: int, batch: PlacedBatch, frontier: Place) -> None:
        topic, value = self.shuffle.topic, encode_parcel(Parcel(frontier, self._start_ms, batch))
        limit_bytes = self._topics[topic].max_record_bytes - _OVERHEAD_BYTES
        if len(batch) > 1 and len(value) > min(_RECORD_BYTES, limit_bytes):
            self._send(partition, batch.part(0, len(batch) // 2), BEFORE_ALL)
            self._send(partition, batch.part(len(batch) // 2), frontier)
        elif len(value) > limit_bytes:
            stream, [chunk] = self.shuffle.receiver.inlets[batch.inlets[0]].stream, batch.chunks
            message = f"a chunk of `{stream}` has {len(value):,} bytes, and a shuffle takes at most {limit_bytes:,}"
            rows = chunk if isinstance(chunk, list) else [chunk]
            self._letters.reject_rows(batch.record_id(0), rows, stream, "too-large", message)
            self._send(partition, empty_batch(), frontier)
        else:
            self._outputs.add(topic, Outgoing.to_partition(partition, [None], [value], self._clock_ms()), len(value))


class Receiver(NamedTuple):
    merge: Merge
    # For a stage that shares another's shuffle: its own inlet for each of the other's.
    inlets: Mapping[int, int] | None = None


class ShuffleInput(Input):
    """The receiving end, for one sender. It never times out: a silent sender holds it until its slot is taken over."""

    def __init__(self, topic: str, number: int, saved: Position, receivers: Sequence[Receiver]) -> None:
        super().__init__(f"{topic}:{number}", (topic, number), saved, [receiver.merge for receiver in receivers])
        self.start_ms = saved.start_ms
        self._receivers = receivers
        self._frontier = saved.latest

    def saved(self) -> Position:
        return Position(self.resume, self.read_to, self._frontier, self.start_ms)

    def _watermark(self) -> Place:
        return self._frontier

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        for record in records:
            offset = record.offset()
            parcel = decode_parcel(record.value(), f"in {self.partition[0]} partition {self.partition[1]} at {offset}")
            if self.start_ms is None or (parcel.start_ms is not None and parcel.start_ms < self.start_ms):
                self.start_ms = parcel.start_ms
            self._frontier = max(self._frontier, parcel.frontier)
            if parcel.batch:
                run = parcel.batch.sorted()
                self._hold(offset, run.place(-1))
                self._note_lead(run.place(-1), run.size_bytes)
                for merge, inlets in self._receivers:
                    own = run if inlets is None else replace(run, inlets=list(map(inlets.__getitem__, run.inlets)))
                    (merge.add_again if replayed else merge.add)(own)
