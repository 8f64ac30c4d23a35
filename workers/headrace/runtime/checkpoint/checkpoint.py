"""A slot's checkpoint: how far it has come. It is committed to the changelog, and kept in Redis beside the entries."""

from typing import Final

from msgspec import Struct, field

from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.dataflow.order import BEFORE_ALL, Place


class Position(Struct, frozen=True, omit_defaults=True):
    """One input partition."""

    # Reading starts here again. Records before `read_to` were counted, and dead-lettered if need be, but some of
    # their chunks may still wait in a merge.
    resume: int
    read_to: int = 0
    # For a source, the last place among its records. For a shuffle, how far the sender has come.
    latest: Place = field(default=BEFORE_ALL, name="top")
    # For a shuffle, when the sender's time began.
    start_ms: int | None = None
    # For a source: its topic's id, the offset up to which it is a preload, and the ranges [from, to) of offsets
    # after `resume` that were dead-lettered for lying in the future, or left out because of the history.
    incarnation: str = ""
    preload_to: int = 0
    refused: tuple[tuple[int, int], ...] = ()
    # Before this offset, the records with a null key that belong in another slot have been sent there.
    detoured_to: int = 0
    # Whether a record's events run apart by their times, and the offset before which the opposite held.
    splits_records: bool = False
    split_otherwise_to: int = 0
    # For a source: see `formats.protocol.History`.
    history: bytes = b""
    # For a shuffle: how many copies of rows that were handed over lie beyond `read_to`.
    unread_copies: int = 0


class Progress(Struct, frozen=True, omit_defaults=True):
    """All that a slot needs, beside its entries, to go on."""

    # By `Source.label` or shuffle topic, a colon and the partition.
    positions: dict[str, Position] = field(default_factory=dict)
    # Of the merges: a stage's by its name, and one that feeds a shuffle from the sources by the shuffle's topic.
    frontiers: dict[str, Place] = field(default_factory=dict)
    # The least frontier of the merges that read sources, where a merge that a changed plan adds begins.
    sources_frontier: Place = BEFORE_ALL
    # The clock of each stage that has started.
    clocks_ms: dict[str, int] = field(default_factory=dict)
    # The time of the app's first event.
    start_ms: int | None = None


class Checkpoint(Struct, frozen=True):
    # Counts the slot's commits from 1. The group's marker holds the same number.
    number: int
    # The id of the changelog topic.
    incarnation: str
    # No later commit of this slot lies before this changelog offset.
    replay_from: int
    written_ms: int
    worker: str
    slot_count: int
    # The plan's `state_names`.
    state_names: dict[str, str]
    progress: Progress

    @property
    def time_ms(self) -> int | None:
        """The clock of the slot's slowest stage."""
        return min(self.progress.clocks_ms.values(), default=None)


CHECKPOINT_FORMAT: Final = Format("checkpoint", 1, Checkpoint)
