"""Makes a late record one dead letter, however many workers refuse it.

Its rows can reach several slots, and none knows what the others have done with them. So each writes its letter to a
topic of one partition, and the slot that reads that passes on the first letter for each record.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Final

from headrace.formats.records import Record
from headrace.runtime.checkpoint.checkpoint import Position
from headrace.runtime.dataflow.inputs import Input
from headrace.runtime.dataflow.order import AFTER_ALL, Place
from headrace.runtime.dead_letters import DeadLetters
from headrace.runtime.letter import Letter

READING_SLOT: Final = 0
MOST_REMEMBERED: Final = 100_000
_NAMING_A_RECORD: Final = ("topic", "partition", "offset", "timestamp")


class LateLetterInput(Input):
    """The records that it remembers are not state: recovery reads their letters again."""

    def __init__(self, topic: str, positions: dict[str, Position], letters: DeadLetters) -> None:
        name = f"{topic}:0"
        super().__init__(name, (topic, 0), positions.get(name, Position(0)), [])
        self._letters = letters
        # For each record that has been passed on, the offset of its first letter.
        self._passed_on: OrderedDict[str, int] = OrderedDict()

    @property
    def is_awaited(self) -> bool:
        return False

    def saved(self) -> Position:
        return Position(next(iter(self._passed_on.values()), self.position), self.read_to)

    def _watermark(self) -> Place:
        return AFTER_ALL

    def _take(self, records: Sequence[Record], *, replayed: bool) -> None:
        for record in records:
            notes = Letter.read(record).notes
            if (origin := " ".join([notes.get(name, "") for name in _NAMING_A_RECORD])) not in self._passed_on:
                self._passed_on[origin] = record.offset()
                if len(self._passed_on) > MOST_REMEMBERED:
                    self._passed_on.popitem(last=False)
                if not replayed:
                    self._letters.pass_on(record)
