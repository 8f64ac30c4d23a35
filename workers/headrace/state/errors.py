"""What can be wrong with stored state."""

from headrace.errors import Interruption


class StaleState(Interruption):
    """Redis is not at the expected checkpoint: it was flushed or rolled back, or another owner has gone on. Recover."""


class CorruptState(Interruption):
    """A stored entry can't be read. Trying again would not help."""
