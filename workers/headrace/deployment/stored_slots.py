"""What Redis holds of an app, for a caller that does not know its number of slots."""

from headrace.deployment.description import MOST_SLOTS
from headrace.state.hashes import Hashes
from headrace.state.records import CHECKPOINT
from headrace.state.slot import drop_slot


def stored_checkpoints(hashes: Hashes, app: str) -> list[bytes]:
    return [stored for name in hashes.slot_names(app, MOST_SLOTS) if (stored := hashes.get(name, [CHECKPOINT])[0])]


def drop_slots(hashes: Hashes, app: str, kept_count: int = 0) -> None:
    """Remove every hash but those that the app has with `kept_count` slots."""
    kept = {hashes.slot_name(app, number, kept_count) for number in range(kept_count)}
    # Twice, since one search misses a hash that moves between shards meanwhile.
    for _ in range(2):
        for name in hashes.slot_names(app, MOST_SLOTS):
            if name not in kept:
                drop_slot(hashes, name)
