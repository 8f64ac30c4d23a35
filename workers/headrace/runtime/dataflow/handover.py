"""Where one worker has all of a shuffle's senders and receivers, rows pass between them in memory.

Both ends then commit in one transaction, so a row that has run by then is never written. One that still waits is
copied to the topic, for whoever recovers its receiver.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Final

from headrace.connectors.kafka.log import Admin, Partition
from headrace.errors import Outage
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.peers import Slowest
from headrace.runtime.dataflow.shuffle import ShuffleWriter
from headrace.runtime.dataflow.shuffle_input import ShuffleInput

# How long senders pause for the topic to be read to its end, and how long they then go on before the next attempt.
_PATIENCE_MS: Final = 2000


class Handover:
    """It begins once the topic has been read to its end, since a row must not overtake those that are in it."""

    def __init__(self, writer: ShuffleWriter, admin: Admin, clock_ms: Callable[[], int]) -> None:
        self.writer, self.shuffle = writer, writer.shuffle
        self._admin, self._clock_ms = admin, clock_ms
        # By slot, from the start of an attempt.
        self._inputs: Mapping[int, ShuffleInput] = {}
        self._ends: Mapping[Partition, int] = {}
        self._attempted_ms = 0

    @property
    def is_on(self) -> bool:
        return self.writer.route == "memory"

    def is_worth_attempting(self, inputs: Mapping[int, ShuffleInput]) -> bool:
        """`inputs` are this worker's inputs of the shuffle, by slot."""
        writer, shuffle = self.writer, self.shuffle
        is_whole = len(inputs) == len(shuffle.receivers) and len(writer.outboxes) == len(shuffle.senders)
        return is_whole and writer.route == "topic" and abs(self._clock_ms() - self._attempted_ms) >= 2 * _PATIENCE_MS

    def attempt(self, inputs: Mapping[int, ShuffleInput]) -> None:
        """Call it only while nothing is uncommitted."""
        self._attempted_ms = self._clock_ms()
        with suppress(Outage):
            self._ends = self._admin.end_offsets([one.partition for one in inputs.values()])
            # A leader that has been replaced tells an old end, by which the topic would seem drained.
            if all(self._ends[one.partition] >= max(one.position, one.end) for one in inputs.values()):
                self._inputs, self.writer.route = inputs, "paused"

    def begin_if_drained(self, pass_markers: Callable[[Collection[Input]], None]) -> None:
        if self.writer.route != "paused":
            return
        pass_markers(inputs := self._inputs.values())
        if all(one.position >= self._ends[one.partition] for one in inputs):
            self.writer.route = "memory"
        elif abs(self._clock_ms() - self._attempted_ms) >= _PATIENCE_MS:
            self.writer.route = "topic"

    def deliver(self) -> None:
        """The receivers must run before the next commit: a late row can't be told in a copy from one that has run."""
        if self.is_on and self.writer.has_news:
            claim, shares = self.writer.take()
            for slot, rows in zip(self.shuffle.receivers, shares, strict=True):
                self._inputs[slot].take_over(claim, rows)

    def slowest_receiver(self) -> Slowest | None:
        return min([Slowest(one.reached, slot) for slot, one in self._inputs.items()]) if self.is_on else None

    def flush(self) -> None:
        """Write what the commit must hold."""
        if not self.is_on:
            self.writer.flush()
            return
        assert not any(one.waiting for one in self.writer.outboxes.values()), "a turn delivers all that it sends"
        for partition, slot in enumerate(self.shuffle.receivers):
            if unfinished := self._inputs[slot].unfinished():
                self._inputs[slot].await_copies(self.writer.copy(partition, *unfinished))

    def end(self, leaving: int) -> None:
        """A slot leaves, with nothing uncommitted."""
        if leaving in self.shuffle.senders or leaving in self.shuffle.receivers:
            self._inputs, self._attempted_ms = {}, 0
            self.writer.return_to_topic()
