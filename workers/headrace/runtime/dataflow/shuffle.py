"""The sending end of a shuffle: an `Outbox` in each slot, and one `ShuffleWriter` that sends for all of a worker's."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Final, Literal

from headrace.connectors.kafka.log import BYTES_A_PARTITION_FETCH, Outgoing
from headrace.plan.stages import Plan
from headrace.runtime.dataflow.batch import Ordering, PlacedBatch, concatenate, ordering
from headrace.runtime.dataflow.chunk_sizes import size_bound
from headrace.runtime.dataflow.dealing import Dealer
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.order import BEFORE_ALL, Place
from headrace.runtime.dataflow.outputs import Outputs
from headrace.runtime.dataflow.parcels import NO_CLAIM, Claim, Parcel, encode_parcel, slot_bits
from headrace.runtime.dataflow.peers import Peers, Slowest
from headrace.runtime.dataflow.sealed import SealedBatch, seal, unseal
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.layout import Shuffle
from headrace.runtime.meter import Meter
from headrace.runtime.topics import Topics

_CHUNKS_A_RECORD: Final = 1000
# A slot with fewer rows for each receiver shares its records with the worker's other slots.
_FEWEST_CHUNKS_A_RECORD: Final = 50
_MOST_WAITING_BYTES: Final = 8 * 2**20
_OVERHEAD_BYTES: Final = 400
_RECORD_BYTES: Final = BYTES_A_PARTITION_FETCH - _OVERHEAD_BYTES


class Outbox:
    def __init__(self, writer: "ShuffleWriter", slot: int) -> None:
        self.shuffle, self.slot = writer.shuffle, slot
        self.waiting: list[PlacedBatch] = []
        self.waiting_chunks = 0
        self.frontier = BEFORE_ALL
        self.start_ms: int | None = None
        # The slowest sender, while this one is so far ahead of it that it must send no more.
        self.held_back_by: int | None = None
        # Whether the next commit must hold this slot even if it has not moved, since its marker fences what was sent.
        self.owes_commit = False
        # The memory that receivers need for what it has sent beyond the slowest sender's frontier.
        self.lead_bytes = 0
        # For the flushes in `lead_bytes`: the frontier after each, and its size.
        self._lead: deque[tuple[Place, int]] = deque()
        self._writer = writer

    @property
    def may_send(self) -> bool:
        return self.held_back_by is None and self._writer.route != "paused"

    @property
    def is_handed_over(self) -> bool:
        return self._writer.route == "memory"

    def add(self, batch: PlacedBatch) -> None:
        if batch:
            self.waiting.append(batch)
            self.waiting_chunks += len(batch)
            self._writer.waiting_bytes += batch.size_bytes

    def advance(self, frontier: Place, start_ms: int) -> None:
        """Everything up to `frontier` has been added."""
        self.frontier, self.start_ms = frontier, start_ms
        self._writer.flush_if_full(self)

    def note_sent(self, size_bytes: int) -> None:
        """What waited has been sent, and takes about so much memory until it runs."""
        self.waiting, self.waiting_chunks = [], 0
        self._lead.append((self.frontier, size_bytes))
        self.lead_bytes += size_bytes

    def align(self, slowest: Slowest, most_bytes: int) -> None:
        while self._lead and self._lead[0][0] <= slowest.frontier:
            self.lead_bytes -= self._lead.popleft()[1]
        self.held_back_by = slowest.slot if self.lead_bytes > most_bytes else None

    def close(self) -> None:
        del self._writer.outboxes[self.slot]


class ShuffleWriter:
    """A flush sends each receiver one claim for all the worker's slots, in a record that also has its rows."""

    def __init__(
        self,
        shuffle: Shuffle,
        plan: Plan,
        slots: SlotsByKey,
        topics: Topics,
        outputs: Outputs,
        letters: DeadLetters,
        meter: Meter,
        clock_ms: Callable[[], int],
    ) -> None:
        self.shuffle = shuffle
        self.outboxes: dict[int, Outbox] = {}
        self.waiting_bytes = 0
        # Which way rows go. See `Handover`.
        self.route: Literal["topic", "paused", "memory"] = "topic"
        self._dealer, self._topics, self._outputs = Dealer(shuffle, slots), topics, outputs
        self._letters, self._meter, self._clock_ms = letters, meter, clock_ms
        self._most_bytes = size_bound(shuffle, plan)
        self._share_count = len(shuffle.receivers) if self._dealer.spreads else 1
        self._most_waiting_bytes = _MOST_WAITING_BYTES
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

    def align(self, peers: Peers, receiver: Slowest | None, budget_bytes: int) -> bool:
        """Hold back the senders that are far ahead, since no receiver can pause them. Returns whether one may go on.

        The slowest sender has no lead, so it is never held back, and the others wait for nothing but it. Where rows
        are handed over, no topic holds them, so all wait for the slowest `receiver` too.
        """
        shuffle, outboxes = self.shuffle, self.outboxes.values()
        # A worker receives about as large a share as it sends, unless a receiver gets every row.
        most_bytes = budget_bytes // (len(outboxes) or 1 if self._dealer.spreads else len(shuffle.senders))
        self._most_waiting_bytes = min(budget_bytes, _MOST_WAITING_BYTES)
        if not (ahead := [one for one in outboxes if one.lead_bytes > most_bytes or one.held_back_by is not None]):
            return False
        others = (peers.slowest_with(slot, shuffle.topic) for slot in shuffle.senders if slot not in self.outboxes)
        slowest = min(filter(None, [self.slowest(), receiver, *others]))
        held = [one for one in ahead if one.held_back_by is not None]
        for one in ahead:
            one.align(slowest, most_bytes)
        return any(one.held_back_by is None for one in held)

    def flush_if_full(self, outbox: Outbox) -> None:
        if self.route != "memory" and (
            outbox.waiting_chunks >= _CHUNKS_A_RECORD * self._share_count
            or self.waiting_bytes > self._most_waiting_bytes
        ):
            self.flush()

    def flush(self) -> None:
        """Send what waits, and how far the slots have come. A commit must follow this."""
        claim, waiting = self._claim(), [one for one in self.outboxes.values() if one.waiting]
        is_new, self.waiting_bytes = self._is_new(claim), 0
        if not waiting and not is_new:
            return
        if waiting:
            # Late rows are sent even in a pause, which then can't bring the receivers to the topic's end.
            self.route = "topic"
        self._sent, bare = claim, encode_parcel(Parcel(claim, None))
        partitions: list[int] = []
        values: list[bytes] = []
        for partition, parts in enumerate(self._sealed(waiting)):
            values += _encoded(claim, parts) or [bare] * is_new
            partitions += [partition] * (len(values) - len(partitions))
        self._send(values, partitions)

    def take(self) -> tuple[Claim | None, list[PlacedBatch]]:
        """In place of `flush`: the claim if it is new, and each receiver's rows."""
        claim, waiting = self._claim(), [one for one in self.outboxes.values() if one.waiting]
        is_new, self._sent, self.waiting_bytes = self._is_new(claim), claim, 0
        rows = ordering([batch for one in waiting for batch in one.waiting])
        # A chunk that is too large for the topic is refused here too, since it may need a copy.
        if self._most_bytes(rows.batch) > self._limit_bytes // 2:
            rows = Ordering(concatenate([unseal(part.data) for part in self._parts(rows.applied())]), None)
        for one in waiting:
            one.note_sent(sum([batch.size_bytes for batch in one.waiting]))
        return claim if is_new else None, self._shares(rows)

    def copy(self, partition: int, claim: Claim, rows: PlacedBatch) -> int:
        """Write what a receiver has been handed and has not run. Returns the number of records."""
        parts = list(self._parts(rows)) if rows else [None]
        self._send(values := _encoded(claim, parts, is_copy=True), [partition] * len(values))
        return len(values)

    def return_to_topic(self) -> None:
        self.route, self._sent = "topic", NO_CLAIM

    @property
    def _limit_bytes(self) -> int:
        return self._topics[self.shuffle.topic].max_record_bytes - _OVERHEAD_BYTES

    def _send(self, values: list[bytes], partitions: list[int]) -> None:
        next(iter(self.outboxes.values())).owes_commit = True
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

    def _sealed(self, waiting: list[Outbox]) -> list[list[SealedBatch]]:
        """What these outboxes hold, for each receiver."""
        fewest = _FEWEST_CHUNKS_A_RECORD * self._share_count
        groups = [[one] for one in waiting if one.waiting_chunks >= fewest]
        groups.append([one for one in waiting if one.waiting_chunks < fewest])
        sealed: list[list[SealedBatch]] = [[] for _ in self.shuffle.receivers]
        for group in filter(None, groups):
            shares = self._shares(ordering([batch for one in group for batch in one.waiting]))
            distinct = {id(share): share for share in shares if share}
            parts = {key: list(self._parts(share)) for key, share in distinct.items()}
            for own, share in zip(sealed, shares, strict=True):
                own += parts.get(id(share), ())
            sealed_bytes = sum([part.size_bytes for some in parts.values() for part in some])
            for one in group:
                # The slowest of a group has its records opened, and the others' rows then wait unsealed.
                one.note_sent(sealed_bytes if len(group) == 1 else sum([batch.size_bytes for batch in one.waiting]))
        return sealed

    def _shares(self, rows: Ordering) -> list[PlacedBatch]:
        shares = self._dealer.shares(rows)
        self._meter.count("shuffled_chunks", self.shuffle.receiver.name, sum(map(len, shares)))
        return shares

    def _parts(self, batch: PlacedBatch) -> Iterator[SealedBatch]:
        size_bytes, limit_bytes = len((sealed := seal(batch)).data), self._limit_bytes
        if len(batch) > 1 and size_bytes > (most_bytes := min(_RECORD_BYTES, limit_bytes)):
            # With room to spare, so that few parts are too large and must be sealed a third time.
            step = max(1, len(batch) * most_bytes * 3 // 4 // size_bytes)
            for start in range(0, len(batch), step):
                yield from self._parts(batch.part(start, start + step))
        elif size_bytes > limit_bytes:
            stream, [chunk] = self.shuffle.receiver.inlets[batch.inlets[0]].stream, batch.chunks
            message = f"a chunk of `{stream}` has {size_bytes:,} bytes, and a shuffle takes at most {limit_bytes:,}"
            rows = chunk if isinstance(chunk, list) else [chunk]
            self._letters.reject_rows(batch.record_id(0), rows, stream, "too-large", message)
        else:
            yield sealed


def _encoded(claim: Claim, parts: Sequence[SealedBatch | None], *, is_copy: bool = False) -> list[bytes]:
    """Only the last record may claim that all has been sent."""
    unclaimed = claim._replace(senders=0, slowest=0)
    return [encode_parcel(Parcel(claim if part is parts[-1] else unclaimed, part, is_copy)) for part in parts]
