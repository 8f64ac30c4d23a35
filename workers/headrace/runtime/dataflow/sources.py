"""One partition of a source: decodes its records, keeps its watermark, and hands the events to the merges."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter

from msgspec import structs

from headrace.formats.records import Record
from headrace.operators.event_time import YEAR_1971_MS
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.declared_keys import DeclaredKeys
from headrace.runtime.dataflow.decoding import EventDecoder
from headrace.runtime.dataflow.feeds import Delivery, Feed
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.merge import Passage
from headrace.runtime.dataflow.order import BEFORE_ALL, PRELOAD_MS, Place, lane_of
from headrace.runtime.dataflow.recent_records import RecentRecords, record_in
from headrace.runtime.dataflow.row_filter import RowFilter
from headrace.runtime.dataflow.watermark import Others, PartitionWatermark
from headrace.runtime.layout import Source
from headrace.runtime.time_rules import first_event_ms


class SourceInput(Input):
    def __init__(
        self,
        source: Source,
        number: int,
        saved: Position,
        feeds: Sequence[Feed],
        *,
        decoder: EventDecoder,
        row_filter: RowFilter,
        delivery: Delivery,
        keys: DeclaredKeys | None,
        time: PartitionWatermark,
        records: RecentRecords,
        clock_ms: Callable[[], int],
    ) -> None:
        super().__init__(f"{source.label}:{number}", (source.topic, number), saved, [feed.merge for feed in feeds])
        self.stream: str = source.stream.name
        self.lane = lane_of(source.number, number)
        self.time, self.records = time, records
        # The time of its earliest event, and when the broker last confirmed that nothing was unread.
        self.first_ms: int | None = None
        self.idle_ms = 0
        # The offset at which the app began to read it, and the time before which its events don't begin the app's.
        self.first_offset = self.begins_ms = 0
        self.may_detour = any(feed.trusts_key for feed in feeds)
        # About the memory that one of its latest events takes.
        self.row_bytes = 1
        # Whether a record has come from behind its watermark. Whoever asks may clear it.
        self.has_seen_disorder = False
        # How far any slot could have run when this partition was last found empty.
        self._empty_through = BEFORE_ALL
        self._feeds, self._decoder, self._delivery, self._keys = feeds, decoder, delivery, keys
        self._row_filter, self._clock_ms = row_filter, clock_ms
        self._is_ordered = not isinstance(feeds[0].merge, Passage)
        self._probe: tuple[int, Others] | None = None
        self._refused = list(saved.refused)
        self._history = decoder.history(saved.history)

    @property
    def read_through(self) -> Place:
        """How far other slots may run for all that it holds. Unlike its own slot, they don't wait while it is empty."""
        return max(self.watermark, self._empty_through)

    def note_end(self, end: int, asked_ms: int, others: Others) -> None:
        """At `asked_ms` the partition ended here, open transactions included. Once it is read so far, it was idle."""
        self.end, self._probe = end, (asked_ms, others)
        self.reach(self.position)

    def reach(self, offset: int) -> None:
        super().reach(offset)
        if self._probe and self.position >= self.end:
            self.idle_ms = self._probe[0]
            self._empty_through = self._probe[1].reached
            self.time.confirm_empty(*self._probe)
            self._probe = None

    def saved(self) -> Position:
        resume = self.resume
        self._refused = [span for span in self._refused if span[1] > resume]
        return structs.replace(
            self._saved,
            resume=resume,
            read_to=self.read_to,
            latest=self.time.latest,
            refused=tuple(self._refused),
            history=self._history.bits if self._history else b"",
            detoured_to=max(self._saved.detoured_to, self.position if self._keys else 0),
        )

    def _watermark(self) -> Place:
        return self.time.place(self._clock_ms())

    def _release_through(self, place: Place) -> None:
        super()._release_through(place)
        self.records.release_through(place)

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        now_ms = self._clock_ms()
        if replayed:
            events = self._decoder.decode_again(records, self.lane, self._was_refused, self._was_split)
        else:
            events = self._decoder.decode(
                records, self.lane, now_ms, self._refuse, splits=self._saved.splits_records, history=self._history
            )
        if not events:
            return
        self.row_bytes = events.chunk_bytes
        if self._is_ordered:
            events = self._in_order(events)
            self.has_seen_disorder |= events.place(0) <= self.watermark
            self.time.observe(events, min([merge.frontier for merge in self._merges]), now_ms)
        has_late = events.place(0) <= max([merge.frontier for merge in self._merges])
        self.has_seen_disorder |= has_late and not replayed
        if not (events := self._row_filter.kept(events, replayed=replayed, has_late=has_late)):
            return
        records_bytes = self.records.add(records, last := events.place(-1))
        if self._is_ordered:
            self._note_lead(min(last, self.watermark), events.size_bytes + records_bytes)
        self._hold(records[0].offset(), last)
        runs = [(feed, feed.selector.select(events)) for feed in self._feeds]
        if self._keys:
            runs = self._keys.route(runs, records, self._saved.detoured_to, self._was_split, replayed=replayed)
        self._delivery.deliver(runs, partial(record_in, records), replayed=replayed)

    def _in_order(self, events: PlacedBatch) -> PlacedBatch:
        in_order = events.sorted_by_time()
        if self.first_ms is None or self.first_ms < YEAR_1971_MS or in_order.times_ms[0] < self.first_ms:
            self.first_ms = max(first_event_ms([self.first_ms, *events.times_ms]) or 0, self.begins_ms)
        if preloaded := bisect_left(events.offsets, self._saved.preload_to):
            return replace(events, times_ms=[PRELOAD_MS] * preloaded + events.times_ms[preloaded:]).sorted_by_time()
        return in_order

    def _refuse(self, offset: int) -> None:
        """A replay could not tell by itself that this record was left out."""
        at = bisect_right(self._refused, offset, key=itemgetter(0))
        if at and self._refused[at - 1][1] == offset:
            self._refused[at - 1] = (self._refused[at - 1][0], offset + 1)
        else:
            self._refused.insert(at, (offset, offset + 1))

    def _was_split(self, offset: int) -> bool:
        return self._saved.splits_records != (offset < self._saved.split_otherwise_to)

    def _was_refused(self, offset: int) -> bool:
        before = bisect_right(self._refused, offset, key=itemgetter(0))
        return before > 0 and offset < self._refused[before - 1][1]
