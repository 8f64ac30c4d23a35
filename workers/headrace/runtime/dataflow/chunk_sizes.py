"""Tells cheaply that no chunk of a batch is too large for a shuffle's record."""

from collections.abc import Callable
from operator import itemgetter
from typing import Final

from headrace.plan.expressions import Column, Type
from headrace.plan.physical.sources import unread_by_views
from headrace.plan.stages import Plan
from headrace.plan.views.terms import is_scalar
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.columns import are_all
from headrace.runtime.layout import Shuffle
from headrace.state.packing import pack

# Of the longest decimal as text, which is how it would be in a key.
_MOST_BYTES_A_NUMBER: Final = 45


def size_bound(shuffle: Shuffle, plan: Plan) -> Callable[[PlacedBatch], int]:
    """What it returns gives at least the packed size of a batch's largest chunk, with its key."""
    inlets = [shuffle.receiver.inlets[position] for position in shuffle.inlets]
    if shuffle.receiver.rests or len(inlets) > 1 or not isinstance(inlets[0].key, Column | None):
        return _packed_bytes
    stream = plan.topology.streams[inlets[0].stream]
    unread = () if shuffle.sender else unread_by_views(plan, stream)
    numbers_bytes = _MOST_BYTES_A_NUMBER * (len(stream.fields) + 3)
    types = {at: field.type for at, field in enumerate(stream.fields) if at not in unread}
    if not all(map(is_scalar, types.values())):
        return _packed_bytes
    texts = [at for at, type in types.items() if type in (Type.STRING, Type.BYTES)]

    def bound(batch: PlacedBatch) -> int:
        if not are_all(tuple, batch.chunks):
            return _packed_bytes(batch)
        # One of them may be the key too, and bytes grow when they are made into one.
        return numbers_bytes + (3 * len(pack(list(map(itemgetter(*texts), batch.chunks)))) if texts else 0)

    return bound


def _packed_bytes(batch: PlacedBatch) -> int:
    return len(pack((batch.chunks, batch.keys)))
