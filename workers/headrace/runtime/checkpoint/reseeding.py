"""Makes a changelog whole again from Redis, after retention or a person has deleted records from its head."""

import logging
from collections.abc import Generator
from itertools import chain
from typing import Final

from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.checkpoint.commit import commit_alone
from headrace.runtime.checkpoint.recovery import Changelog, Restoring
from headrace.runtime.settings import Services
from headrace.state.records import CHECKPOINT, WHOLE_FROM, Changes
from headrace.state.slot import Slot

_log = logging.getLogger(__name__)

_BYTES_A_COMMIT: Final = 4 * 2**20


def reseed(services: Services, changelog: Changelog, slot: Slot, stored: bytes) -> Generator[Restoring, None, bytes]:
    """Redis is at the slot's last commit, `stored`. Returns the checkpoint afterwards."""
    log, partition, view = services.log, (changelog.topic, slot.number), slot.at(stored)
    start = log.start_offsets([partition])[partition]
    if not start or start <= int(view.get([WHOLE_FROM])[0] or 0):
        return stored
    _log.warning("%s partition %d has lost its head, so it is written again from Redis", *partition)
    end, total, seen = log.end_offsets([partition])[partition], view.count(), 0
    pending: dict[bytes, bytes] = {}
    size_bytes = 0
    scanned = (pair for page in view.scan(b"") for pair in page.items() if pair[0] not in (CHECKPOINT, WHOLE_FROM))
    # The offset comes last, so an interrupted run counts for nothing.
    for key, value in chain(scanned, [(WHOLE_FROM, b"%d" % end)]):
        pending[key] = value
        size_bytes += len(key) + len(value)
        if size_bytes >= _BYTES_A_COMMIT or key == WHOLE_FROM:
            checkpoint, changes = CHECKPOINT_FORMAT.decode(stored), Changes.of(pending.items())
            view.checkpoint = stored = commit_alone(
                log, changelog.topic, slot, stored, checkpoint, changes, services.clock_ms()
            )
            seen, pending, size_bytes = seen + len(pending), {}, 0
            yield Restoring(min(seen, total), total, rebuilding=False)
    return stored
