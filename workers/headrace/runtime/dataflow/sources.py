"""One partition of a source: decodes its records, and hands their chunks to the merges that want them."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Final, NamedTuple

from headrace.errors import HeadraceError
from headrace.formats.records import BadRecord, Record
from headrace.rows import Row
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.hashing import slot_of
from headrace.runtime.dataflow.inputs import Held, Input, offset_of
from headrace.runtime.dataflow.key_selector import KeySelector
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import BEFORE_ALL, PRELOAD_MS, Item, Place, after_timers, lane_of
from headrace.runtime.layout import Source
from headrace.runtime.wiring import Wiring

# What a record, its row and its item take in memory.
_BYTES_A_RECORD: Final = 450
_BYTES_A_BYTE: Final = 3
_SAMPLED_KEYS: Final = 20
_MOST_KNOWN_KEYS: Final = 150_000
_LONGEST_KNOWN_KEY: Final = 100
_time_of: Final = itemgetter(-1)
_key_of: Final = itemgetter(5)


class Feed(NamedTuple):
    selector: KeySelector
    merge: Merge


def held_back(top: Place, lateness_ms: int) -> Place:
    """How far a merge may go when the last event seen is at `top`."""
    if not lateness_ms or top[0] <= PRELOAD_MS:
        return top
    return after_timers(top[0] - lateness_ms)


class SourceInput(Input):
    def __init__(self, source: Source, number: int, saved: Position, feeds: Sequence[Feed], wiring: Wiring) -> None:
        self.stream: str = source.stream.name
        self.lane = lane_of(source.number, number)
        self.first_ms: int | None = None
        # When the broker last confirmed that nothing was unread.
        self.idle_ms = 0
        self._source, self._feeds, self._wiring = source, feeds, wiring
        self._decode = wiring.decoders[source.label].decode_batch
        self._slot = number % wiring.layout.slot_count
        self._followed = BEFORE_ALL
        self._asked: tuple[int, Place] | None = None
        self._known_keys = wiring.known_keys[self._slot]
        self._refused = list(saved.refused)
        super().__init__(f"{source.label}:{number}", (source.topic, number), saved, [feed.merge for feed in feeds])

    @property
    def bound(self) -> Place:
        return held_back(max(self.top, self._followed), self._wiring.layout.lateness_ms)

    def note_end(self, end: int, asked_ms: int, waited_for: Place) -> None:
        """At `asked_ms` the partition ended here, open transactions included. Once it is read so far, it was idle."""
        self.end, self._asked = end, (asked_ms, waited_for)
        self.reach(self.position)

    def reach(self, offset: int) -> None:
        super().reach(offset)
        if self._asked and self.position >= self.end:
            self.idle_ms, self._followed = self._asked
            self._asked = None

    def record_at(self, offset: int) -> Record | None:
        if batch := bisect_right(self._held, offset, key=itemgetter(0)):
            records = self._held[batch - 1].records
            if (found := bisect_left(records, offset, key=offset_of)) < len(records):
                return records[found] if records[found].offset() == offset else None
        return None

    def saved(self) -> Position:
        resume, before = self.resume, self._saved
        self._refused = [span for span in self._refused if span[1] > resume]
        top = max(self.top, before.top)
        return Position(resume, self.read_to, top, None, before.incarnation, before.preload_to, tuple(self._refused))

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        first, last = records[0].offset(), records[-1].offset()
        offsets = range(first, last + 1) if last - first + 1 == len(records) else list(map(offset_of, records))
        decoded, plain = self._decode(records)
        horizon_ms = self._wiring.services.clock_ms() + self._wiring.settings.max_ahead_ms
        times_ms = list(map(_time_of, decoded)) if plain else [-1]
        earliest_ms = min(times_ms)
        if earliest_ms >= 0 and max(times_ms) <= horizon_ms and first >= self._saved.preload_to and not replayed:
            self._note_first(earliest_ms)
            self._wiring.meter.count("events_in", self.stream, len(records))
            runs = [selector.items(times_ms, self.lane, offsets, decoded) for selector, _ in self._feeds]
        else:
            chunks = self._sift(records, decoded, horizon_ms, replayed=replayed)
            runs = [self._items(selector, chunks) for selector, _ in self._feeds]
        if not runs[0]:
            return
        late: set[int] = set()
        for (selector, merge), run in zip(self._feeds, runs, strict=True):
            if selector.inlet.routing == "local" and selector.inlet.key is not None:
                self._check_keys(run)
            if replayed:
                merge.add(run, replayed=True)
            elif items := merge.add_fresh(run, run_late=self._source.options.on_late != "dead-letter"):
                late |= (of_inlet := {item[2] for item in items})
                for reader in selector.inlet.readers:
                    self._wiring.meter.count("late_events", reader, len(of_inlet))
        if self._source.options.on_late == "dead-letter":
            for offset in sorted(late):
                record = records[bisect_left(offsets, offset)]
                self._wiring.letters.reject_record(record, self.stream, "late", "the event came after its time")
        # The merge has sorted the run.
        top = runs[0][-1][:3]
        if not replayed:
            self.top = max(self.top, top)
        each_bytes = _BYTES_A_RECORD + _BYTES_A_BYTE * len(records[-1].value() or b"")
        self._hold(Held(first, top, each_bytes * len(records), records), len(records))

    def _sift(
        self, records: Sequence[Record], decoded: Sequence[Any], horizon_ms: int, *, replayed: bool
    ) -> list[tuple[int, int, Sequence[Row]]]:
        """The time, offset and rows of each record that can be used. A replay was counted the first time round."""
        meter, letters = self._wiring.meter, self._wiring.letters
        chunks: list[tuple[int, int, Sequence[Row]]] = []
        for record, found in zip(records, decoded, strict=True):
            offset = record.offset()
            rows = [found] if isinstance(found, tuple) else found if isinstance(found, list) else []
            if (time_ms := max(map(_time_of, rows), default=0)) < 0:
                found, rows = BadRecord("bad-time", "the record has no timestamp: name a field with `time=`"), []
            if replayed:
                rows = [] if self._was_refused(offset) else rows
            elif found is None:
                meter.count("tombstones_skipped", self.stream)
            elif isinstance(found, BadRecord):
                letters.reject_record(record, self.stream, found.cause, found.message)
            elif time_ms > horizon_ms:
                ahead_s = (time_ms - horizon_ms + self._wiring.settings.max_ahead_ms) // 1000
                letters.reject_record(record, self.stream, "future", f"the event is {ahead_s:,} s ahead of the clock")
                self._refuse(offset)
                rows = []
            if rows:
                self._note_first(time_ms)
                meter.count("events_in", self.stream, 0 if replayed else len(rows))
                chunks.append((PRELOAD_MS if offset < self._saved.preload_to else time_ms, offset, rows))
        return chunks

    def _items(self, selector: KeySelector, chunks: Sequence[tuple[int, int, Sequence[Row]]]) -> list[Item]:
        return [
            (time_ms, self.lane, offset, (number,), *piece)
            for time_ms, offset, rows in chunks
            for number, piece in enumerate(selector.pieces(rows))
        ]

    def _note_first(self, time_ms: int) -> None:
        if self.first_ms is None or time_ms < self.first_ms:
            self.first_ms = time_ms

    def _refuse(self, offset: int) -> None:
        """The wall clock moves, so a replay could not tell by itself that this record is a dead letter."""
        start = self._refused.pop()[0] if self._refused and self._refused[-1][1] == offset else offset
        self._refused.append((start, offset + 1))

    def _was_refused(self, offset: int) -> bool:
        before = bisect_right(self._refused, offset, key=itemgetter(0))
        return before > 0 and offset < self._refused[before - 1][1]

    def _check_keys(self, run: list[Item]) -> None:
        layout, known = self._wiring.layout, self._known_keys
        # Where nothing is stored, no row's value depends on it, and a sample is enough to show a wrong partitioner.
        run = run if layout.plan.state_names else run[:_SAMPLED_KEYS]
        if layout.slot_count == 1 or known.issuperset(map(_key_of, run)):
            return
        if len(known) > _MOST_KNOWN_KEYS // layout.slot_count:
            known.clear()
        # Producers spread null keys over all partitions.
        for _, _, offset, _, _, key, _ in run:
            if key is None or key in known:
                continue
            if slot_of(key, layout.slot_count) != self._slot:
                topic, number = self.partition
                raise HeadraceError(
                    f"`{self.stream}` declares a key, but {topic} partition {number} holds the key {key[:100]!r} "
                    f"at offset {offset}, which belongs in another",
                    hint="remove `key=` and the rows are shuffled. To keep it, produce with that field's text as the "
                    "record key and Java's partitioner (in librdkafka, partitioner=murmur2_random)",
                )
            if len(key) <= _LONGEST_KNOWN_KEY:
                known.add(key)
