"""Makes a recovered slot's owner the only one that can write its rows to a SQL database."""

from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.checkpoint.recovery import Changelog
from headrace.runtime.names import Names
from headrace.runtime.settings import Services


def fence_databases(services: Services, names: Names, changelog: Changelog, slot: int, stored: bytes | None) -> None:
    """The slot is at the checkpoint `stored`, and no transaction is open."""
    if not services.claim_databases(names.prefix + names.app, slot):
        return
    # A worker that froze before its claim may make it after the next owner's. Kafka refuses its marker, so it writes
    # nothing, and the owner whom it has shut out recovers and claims again.
    last = CHECKPOINT_FORMAT.decode(stored) if stored else None
    services.log.commit({(changelog.topic, slot): last.replay_from if last else 0}, {slot: last.number} if last else {})
