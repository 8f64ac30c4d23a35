"""Deals a batch out among the receivers of a shuffle."""

from bisect import bisect_left
from collections.abc import Collection
from itertools import compress, pairwise
from operator import not_

from headrace.counting import counted
from headrace.runtime.dataflow.batch import Ordering, PlacedBatch, empty_batch
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.layout import Shuffle


class Dealer:
    def __init__(self, shuffle: Shuffle, slots: SlotsByKey) -> None:
        keyed = {at for at in shuffle.inlets if shuffle.receiver.inlets[at].routing == "keyed"}
        # Whether some rows go to one receiver of several. Those of the other inlets go to all.
        self.spreads = bool(keyed) and len(shuffle.receivers) > 1
        self._keyed_inlets: Collection[int] | None = keyed if len(keyed) < len(shuffle.inlets) else None
        self._slots, self._count = slots, len(shuffle.receivers)

    def shares(self, rows: Ordering) -> list[PlacedBatch]:
        """For each receiver, sorted. Shares that are equal are the same object."""
        if not (self.spreads and rows.batch):
            return [rows.applied()] * self._count
        batch, in_order = (rows.applied(), None) if self._keyed_inlets else rows
        positions, slots = in_order or counted(0, len(batch)), self._slots.of_each(batch.keys)
        order, for_all = sorted(positions, key=slots.__getitem__), []
        if self._keyed_inlets:
            is_keyed = list(map(self._keyed_inlets.__contains__, batch.inlets))
            order, for_all = list(filter(is_keyed.__getitem__, order)), list(compress(positions, map(not_, is_keyed)))
        bounds = [bisect_left(order, receiver, key=slots.__getitem__) for receiver in range(self._count + 1)]
        own = (order[start:end] for start, end in pairwise(bounds))
        if not for_all:
            none = empty_batch()
            return [batch.select(some) if some else none for some in own]
        common = batch.select(for_all)
        return [batch.select(sorted(some + for_all)) if some else common for some in own]
