"""Deals the steps of a view's first stage out to the tasks of its second."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, Final

from headrace.operators.views.changes import Change
from headrace.operators.views.exchange import CLOSE, OPEN, PIECE, Sent, Step
from headrace.rows import WHOLE, Key
from headrace.runtime.dataflow.batch import PlacedBatch, chunk_bytes_for
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.order import Place
from headrace.runtime.dataflow.results import Results
from headrace.state.packing import pack

_PIECE_BYTES: Final = 64 * 1024


class StepDealer:
    def __init__(self, slot: int, slot_count: int, slots: SlotsByKey, *, is_keyed: bool) -> None:
        self._slot, self._slot_count, self._slots = slot, slot_count, slots
        # For each receiver, a key that leads to it.
        self._keys: dict[int, Key] = {} if is_keyed else {0: WHOLE}
        for key in map(str, count()):
            if not is_keyed or len(self._keys) == slot_count:
                break
            self._keys.setdefault(slots[key], key)

    def deal(self, results: Results, before: Place, frontier: Place) -> PlacedBatch:
        """`before` and `frontier` are the sender's frontier before and after the steps.

        No step is placed behind an earlier one, as a late event would be: it may take back that one's rows.
        """
        batch, dealt = results.batch, list[tuple[Place, tuple[int, int], Key, Any]]()
        for step, serial in zip(results.chunks, results.serials, strict=True):
            if step.span:
                first, last = (max(before, batch.place(at)) for at in step.span)
            else:
                first = last = max(before, batch.place(0)) if batch else frontier
            before = last
            for number, (to, chunk) in enumerate(self._chunks(step, tells_all=first < last or bool(step.begins))):
                dealt.append((first if chunk[0] == OPEN else last, (serial, number), self._keys[to], chunk))
        dealt.sort(key=lambda one: one[:2])
        times_ms, lanes, offsets = ([place[at] for place, *_ in dealt] for at in range(3))
        paths, keys, chunks = [one[1] for one in dealt], [one[2] for one in dealt], [one[3] for one in dealt]
        size = chunk_bytes_for(sum(len(chunk[4]) for chunk in chunks if chunk[0] == PIECE), len(chunks))
        return PlacedBatch(times_ms, lanes, offsets, list(paths), [0] * len(chunks), keys, chunks, size)

    def _chunks(self, step: Step, *, tells_all: bool) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """A receiver that gets no change must still hear of a step, within which it may have had two that cancel."""
        shares = [(sent, self._shares(sent)) for sent in step.sent]
        for to in self._keys:
            pieces = [piece for sent, own in shares if to in own for piece in self._pieces(sent, own[to])]
            if pieces or tells_all:
                chunks = (OPEN, step.views), *pieces, (CLOSE, step.views, step.begins, self._slot_count)
                yield from ((to, chunk) for chunk in chunks)

    def _shares(self, sent: Sent) -> Mapping[int, list[Change]]:
        if sent.keys is None:
            return {0: sent.changes}
        shares: defaultdict[int, list[Change]] = defaultdict(list)
        for to, change in zip(self._slots.of_each(sent.keys), sent.changes, strict=True):
            shares[to].append(change)
        return shares

    def _pieces(self, sent: Sent, changes: Sequence[Change]) -> Iterator[tuple[Any, ...]]:
        data = pack(changes)
        for start in range(0, len(data), _PIECE_BYTES):
            end = start + _PIECE_BYTES
            yield PIECE, sent.view, sent.part, self._slot, data[start:end], end < len(data)
