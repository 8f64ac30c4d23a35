"""The sending end of a shuffle: an `Outbox` in each slot, and one `ShuffleWriter` that sends for all of a worker's."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from itertools import compress, pairwise
from operator import not_
from typing import Final

from headrace.connectors.kafka.log import Outgoing
from headrace.runtime.dataflow.batch import PlacedBatch, concatenate, empty_batch
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.parcels import NO_CLAIM, Claim, Parcel, encode_parcel, slot_bits
from headrace.runtime.dataflow.peers import Peers, Slowest
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Shuffle
from headrace.runtime.meter import Meter
from headrace.runtime.topics import Topics

_CHUNKS_A_RECORD: Final = 1000
_MOST_WAITING_BYTES: Final = 8 * 2**20
_RECORD_BYTES: Final = 512 * 1024
_OVERHEAD_BYTES: Final = 200


class Outbox:
    def __init__(self, writer: "ShuffleWriter", slot: int) -> None:
        self.shuffle, self.slot = writer.shuffle, slot
        self.waiting: list[PlacedBatch] = []
        self.frontier = BEFORE_ALL
        self.start_ms: int | None = None
        # The slowest sender, while this one is so far ahead of it that it must send no more.
        self.held_back_by: int | None = None
        # Whether the next commit must hold this slot even if it has not moved, since its marker fences what was sent.
        self.owes_commit = False
        # The memory that receivers need for what it has sent beyond the slowest sender's frontier.
        self.lead_bytes = 0
        # For the turns in `lead_bytes`: the frontier after each, and its size.
        self._lead: deque[tuple[Place, int]] = deque()
        self._turn_bytes = 0
        self._writer = writer

    def add(self, batch: PlacedBatch) -> None:
        if batch:
            self.waiting.append(batch)
            self._turn_bytes += batch.size_bytes
            self._writer.note_waiting(batch)

    def advance(self, frontier: Place, start_ms: int) -> None:
        """Everything up to `frontier` has been added."""
        self.frontier, self.start_ms = frontier, start_ms
        if self._turn_bytes:
            self._lead.append((frontier, self._turn_bytes))
            self.lead_bytes, self._turn_bytes = self.lead_bytes + self._turn_bytes, 0
            self._writer.flush_if_full()

    def align(self, slowest: Slowest, most_bytes: int) -> None:
        while self._lead and self._lead[0][0] <= slowest.frontier:
            self.lead_bytes -= self._lead.popleft()[1]
        self.held_back_by = slowest.slot if self.lead_bytes > most_bytes else None

    def close(self) -> None:
        del self._writer.outboxes[self.slot]


class ShuffleWriter:
    """Each flush is one record for each receiver, with the rows of all the worker's slots and one claim for them."""

    def __init__(
        self,
        shuffle: Shuffle,
        slots: SlotsByKey,
        topics: Topics,
        outputs: Outputs,
        letters: DeadLetters,
        meter: Meter,
        clock_ms: Callable[[], int],
    ) -> None:
        self.shuffle = shuffle
        self.outboxes: dict[int, Outbox] = {}
        self._slots, self._topics, self._outputs = slots, topics, outputs
        self._letters, self._meter, self._clock_ms = letters, meter, clock_ms
        self._keyed_inlets = {at for at in shuffle.inlets if shuffle.receiver.inlets[at].routing == "keyed"}
        self._full_chunks = _CHUNKS_A_RECORD * (len(shuffle.receivers) if self._keyed_inlets else 1)
        self._waiting_chunks = self._waiting_bytes = 0
        self._sent = NO_CLAIM

    @property
    def has_news(self) -> bool:
        return any(one.waiting for one in self.outboxes.values()) or self._is_new(self._claim())

    def open(self, slot: int) -> Outbox:
        outbox = self.outboxes[slot] = Outbox(self, slot)
        return outbox

    def slowest(self) -> Slowest | None:
        """Of this worker's senders, if it has any."""
        own = min([(one.frontier, one.slot) for one in self.outboxes.values()], default=None)
        return Slowest(*own) if own else None

    def align(self, peers: Peers, budget_bytes: int) -> bool:
        """Hold back the senders that are far ahead, since no receiver can pause them. Returns whether one may go on.

        The slowest sender has no lead, so it is never held back, and the others wait for nothing but it.
        """
        shuffle, outboxes = self.shuffle, self.outboxes.values()
        # A worker receives about as large a share as it sends, unless a receiver gets every row.
        is_spread = len(shuffle.receivers) > 1 and bool(self._keyed_inlets)
        most_bytes = budget_bytes // (len(outboxes) or 1 if is_spread else len(shuffle.senders))
        if not (ahead := [one for one in outboxes if one.lead_bytes > most_bytes or one.held_back_by is not None]):
            return False
        others = (peers.slowest_with(slot, shuffle.topic) for slot in shuffle.senders if slot not in self.outboxes)
        slowest = min(filter(None, [self.slowest(), *others]))
        held = [one for one in ahead if one.held_back_by is not None]
        for one in ahead:
            one.align(slowest, most_bytes)
        return any(one.held_back_by is None for one in held)

    def note_waiting(self, batch: PlacedBatch) -> None:
        self._waiting_chunks += len(batch)
        self._waiting_bytes += batch.size_bytes

    def flush_if_full(self) -> None:
        if self._waiting_chunks >= self._full_chunks or self._waiting_bytes >= _MOST_WAITING_BYTES:
            self.flush()

    def flush(self) -> None:
        """Send what waits, and how far the slots have come. A commit must follow this."""
        claim, outboxes = self._claim(), self.outboxes.values()
        is_new = self._is_new(claim)
        batch = concatenate([batch for one in outboxes for batch in one.waiting])
        if not batch and not is_new:
            return
        for one in outboxes:
            one.waiting = []
        next(iter(outboxes)).owes_commit = True
        self._waiting_chunks, self._waiting_bytes, self._sent = 0, 0, claim
        limit_bytes = self._topics[self.shuffle.topic].max_record_bytes - _OVERHEAD_BYTES
        partitions: list[int] = []
        values: list[bytes] = []
        last = None
        for partition, share in enumerate(self._shares(batch)):
            if share or is_new:
                # Receivers with no rows, and those of a broadcast, get the same bytes.
                if last is None or share is not last[0]:
                    last = share, list(self._encoded(share, claim, limit_bytes))
                self._meter.count("shuffled_chunks", self.shuffle.receiver.name, len(share))
                partitions += [partition] * len(last[1])
                values += last[1]
        records = Outgoing(values, [None] * len(values), partitions, [self._clock_ms()] * len(values))
        self._outputs.add(self.shuffle.topic, records, sum(map(len, values)))

    def _claim(self) -> Claim:
        begun = [one for one in self.outboxes.values() if one.frontier > BEFORE_ALL]
        if not begun:
            return NO_CLAIM
        frontier = min([one.frontier for one in begun])
        slowest = slot_bits([one.slot for one in begun if one.frontier == frontier])
        start_ms = min([one.start_ms for one in begun if one.start_ms is not None])
        return Claim(slot_bits([one.slot for one in begun]), frontier, slowest, start_ms)

    def _is_new(self, claim: Claim) -> bool:
        return claim.frontier > self._sent.frontier or bool(claim.senders & ~self._sent.senders)

    def _shares(self, batch: PlacedBatch) -> list[PlacedBatch]:
        """For each receiver."""
        count = len(self.shuffle.receivers)
        if not self._keyed_inlets or not batch or count == 1:
            return [batch] * count
        positions, for_all = range(len(batch)), []
        slots = self._slots.of_each(batch.keys)
        order = sorted(positions, key=slots.__getitem__)
        if len(self._keyed_inlets) < len(self.shuffle.inlets):
            # The rows of the other inlets go to every slot.
            is_keyed = list(map(self._keyed_inlets.__contains__, batch.inlets))
            order, for_all = list(filter(is_keyed.__getitem__, order)), list(compress(positions, map(not_, is_keyed)))
        bounds = [bisect_left(order, to, key=slots.__getitem__) for to in range(count + 1)]
        dealt, rest = empty_batch() if for_all else batch.select(order), batch.select(for_all)
        shares = []
        for start, end in pairwise(bounds):
            if start == end:
                shares.append(rest)
            else:
                shares.append(batch.select(sorted(order[start:end] + for_all)) if for_all else dealt.part(start, end))
        return shares

    def _encoded(self, batch: PlacedBatch, claim: Claim, limit_bytes: int) -> Iterator[bytes]:
        value = encode_parcel(Parcel(claim, batch))
        if len(batch) > 1 and len(value) > min(_RECORD_BYTES, limit_bytes):
            # Only the last part may claim that all has been sent.
            yield from self._encoded(batch.part(0, len(batch) // 2), claim._replace(senders=0), limit_bytes)
            yield from self._encoded(batch.part(len(batch) // 2), claim, limit_bytes)
        elif len(value) > limit_bytes:
            stream, [chunk] = self.shuffle.receiver.inlets[batch.inlets[0]].stream, batch.chunks
            message = f"a chunk of `{stream}` has {len(value):,} bytes, and a shuffle takes at most {limit_bytes:,}"
            rows = chunk if isinstance(chunk, list) else [chunk]
            self._letters.reject_rows(batch.record_id(0), rows, stream, "too-large", message)
            yield encode_parcel(Parcel(claim, empty_batch()))
        else:
            yield value
