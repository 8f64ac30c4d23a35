"""What can be wrong with stored state."""

from typing import Final

from headrace.errors import HeadraceError, Interruption, Outage

START_OVER: Final = "start over with `headrace reset`. The app then reads its sources again, and repeats its results"


class StaleState(Interruption):
    """Redis is not at the expected checkpoint: it was flushed or rolled back, or another owner has gone on. Recover."""


class RedisFull(Outage):
    """Redis, or one shard of it, has reached its `maxmemory` and takes no commit."""


class CorruptState(Interruption):
    """A stored entry can't be read. Trying again would not help."""


def state_lost(topic: str) -> HeadraceError:
    return HeadraceError(f"the topic {topic} was deleted, and the app can't go on without what it held", START_OVER)
