"""Where a slot starts to read each input, and what it does when records are missing there."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from headrace.connectors.kafka.ends import ends_reaching
from headrace.connectors.kafka.log import Admin, Partition
from headrace.errors import HeadraceError
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.inputs import Input
from headrace.state.errors import CorruptState

_log = logging.getLogger(__name__)


def source_position(saved: Position, afresh: Position, partition: Partition, end: int, *, may_skip: bool) -> Position:
    """`afresh` is where a first read would start, in the topic as it is now."""
    (topic, number), start = partition, afresh.resume
    if saved.incarnation != afresh.incarnation:
        problem, way_on = f"{topic} was deleted and made anew since it was last read", afresh
    elif saved.read_to > end:
        problem = f"{topic} partition {number} ends at offset {end:,}, but was read up to {saved.read_to:,}"
        way_on = replace(saved, resume=min(saved.resume, end), read_to=end, detoured_to=min(saved.detoured_to, end))
    elif saved.resume < start:
        problem = (
            f"{start - saved.resume:,} records of {topic} partition {number} were deleted before they were read "
            f"(offsets {saved.resume:,} to {start - 1:,})"
        )
        way_on = replace(saved, resume=start)
    else:
        return saved
    if not may_skip:
        raise HeadraceError(problem, hint="pass --skip-missing-input to go on with what is there")
    _log.warning("%s: going on with what is there", problem, extra={"topic": topic, "partition": number})
    return way_on


def check_nothing_lost(inputs: Sequence[Input], admin: Admin) -> None:
    """For the app's own topics, whose records can't be made again."""
    read_to = {one.partition: one.read_to for one in inputs}
    starts, ends = admin.start_offsets(read_to.keys()), ends_reaching(admin, read_to)
    for one in inputs:
        if starts[one.partition] > one.position or ends[one.partition] < one.read_to:
            raise CorruptState(
                f"{one.partition[0]} partition {one.partition[1]} has lost rows that were still to be read",
                hint="a shuffle must have no retention limit. Start over with `headrace reset`",
            )
