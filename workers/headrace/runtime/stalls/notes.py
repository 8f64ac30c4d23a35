"""What a worker in trouble tells `headrace status`, on the clock topic. A worker that is well writes none."""

from typing import Final

from msgspec import Struct

from headrace.runtime.checkpoint.stored import Format
from headrace.runtime.status import HotKey, Stall

# Heartbeats have no key.
NOTE_KEY: Final = b"trouble"
NOTE_EVERY_MS: Final = 5000


class TroubleNote(Struct, frozen=True):
    """It replaces the worker's last one."""

    worker: str
    stalls: tuple[Stall, ...]
    hot_keys: tuple[HotKey, ...]


NOTE_FORMAT: Final = Format("note of trouble", 1, TroubleNote)
