"""Checks that rows with a declared key are in the slot that owns them, and sends on those that aren't."""

from collections.abc import Callable, Sequence
from typing import Final

from headrace.errors import HeadraceError
from headrace.formats.records import Record
from headrace.rows import Key
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.detours import DetourWriter
from headrace.runtime.dataflow.feeds import Feed
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.order import Place
from headrace.runtime.dataflow.recent_records import record_in

# Where nothing is kept by the key, no row's value depends on it, and a sample is enough to show a wrong partitioner.
_SAMPLED_KEYS: Final = 20


class DeclaredKeys:
    """For one source in one slot."""

    def __init__(self, stream: str, slot: int, slots: SlotsByKey, detour: DetourWriter | None) -> None:
        self._stream, self._slot, self._slots, self._detour = stream, slot, slots, detour

    def route(
        self,
        runs: Sequence[tuple[Feed, PlacedBatch]],
        records: Sequence[Record],
        detoured_to: int,
        was_split: Callable[[int], bool],
        *,
        replayed: bool,
    ) -> list[tuple[Feed, PlacedBatch]]:
        """Returns the runs with this slot's own rows. The records before `detoured_to` have taken their detour."""
        strays: dict[tuple[int, int], tuple[Record, Place]] = {}
        kept = []
        for feed, run in runs:
            keys = run.keys if feed.trusts_key else run.keys[:_SAMPLED_KEYS]
            if not feed.has_declared_key or self._slots.are_all_in(keys, self._slot):
                kept.append((feed, run))
                continue
            own = []
            for at, key in enumerate(keys):
                if (slot := feed.slot_for(key, self._slots)) is None or slot == self._slot:
                    own.append(at)
                    continue
                place, record = run.place(at), self._stray(records, run.offsets[at], key)
                # Release 0.1.0 and a rescale leave held rows that have taken no detour. Those that have run need none.
                if feed.trusts_key and place[2] >= detoured_to and not (replayed and place <= feed.merge.frontier):
                    strays.setdefault((place[2], slot), (record, place))
            kept.append((feed, run.select(own) if feed.trusts_key else run))
        for (_, slot), (record, place) in strays.items():
            assert self._detour, "a plan that keeps state by a declared key has a detour"
            self._detour.send(record, place, slot, self._stream, is_split=was_split(record.offset()))
        return kept

    def _stray(self, records: Sequence[Record], offset: int, key: Key) -> Record:
        """Raises unless a null, or the sign of a zero, is why the record is not in its key's partition."""
        record = record_in(records, offset)
        assert record is not None
        if key is None or record.key() in (None, b"-0.0"):
            return record
        raise HeadraceError(
            f"`{self._stream}` declares a key, but {record.topic()} partition {record.partition()} holds the key "
            f"{str(key)[:100]!r} at offset {offset}, which belongs in another",
            hint="remove `key=` and the rows are shuffled. To keep it, produce with that field's text as the "
            "record key and Java's partitioner (in librdkafka, partitioner=murmur2_random)",
        )
