"""The rows that release 0.1.0 left in a shuffle, whose topic then had a partition for each pair of slots.

Those of the first sender come first, in the order of the receivers, so they are the ones that all senders use now.
A receiver reads its other partitions to their ends, and then drops them from its checkpoint.
"""

from collections.abc import Container, Sequence

from headrace.connectors.kafka.log import Admin, Partition
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, Place
from headrace.runtime.dataflow.parcels import Claim
from headrace.runtime.dataflow.shuffle_input import Receiver, ShuffleInput, input_name


def leftover_partitions(
    own: Partition, receiver_count: int, partition_count: int, in_checkpoint: Container[str]
) -> list[Partition]:
    """Those that the receiver of the partition `own` has not finished."""
    others = [(own[0], number) for number in range(own[1] + receiver_count, partition_count, receiver_count)]
    return [one for one in others if input_name(one) in in_checkpoint or input_name(own) not in in_checkpoint]


class LeftoverInput(ShuffleInput):
    def __init__(self, partition: Partition, saved: Position, sender: int, receivers: Sequence[Receiver]) -> None:
        super().__init__(partition, saved, [sender], receivers)
        # Where it ends for good, once that is known.
        self.final_end: int | None = None
        self._frontier = saved.latest

    def saved(self) -> Position:
        return Position(self.resume, self.read_to, self._frontier, self.start_ms)

    def _watermark(self) -> Place:
        return AFTER_ALL if self.final_end is not None and self.position >= self.final_end else self._frontier

    def _note(self, claim: Claim, offset: int) -> None:
        self._frontier = max(self._frontier, claim.frontier)


class Leftovers:
    """Of one shuffle in one slot."""

    def __init__(self, current: ShuffleInput, inputs: list[LeftoverInput], admin: Admin) -> None:
        self.inputs = inputs
        self._current, self._admin = current, admin

    @property
    def is_finished(self) -> bool:
        """Whether all their rows have run and are committed."""
        return all(one.final_end is not None and one.done >= one.final_end for one in self.inputs)

    def find_ends(self) -> None:
        """Once every sender has been heard in the new way, no transaction of 0.1.0 can still commit."""
        if self.inputs[0].final_end is None and self._current.watermark > BEFORE_ALL:
            ends = self._admin.end_offsets([one.partition for one in self.inputs])
            for one in self.inputs:
                one.final_end = one.end = ends[one.partition]
