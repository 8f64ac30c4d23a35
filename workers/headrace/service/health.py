"""The two probes. Each gives the reason that it fails, or None."""

import time

from headrace.runtime.status import Status

# Twice the time that one call to a service that is down can hold a turn of the loop.
STALLED_AFTER_MS = 60_000


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def why_unhealthy(status: Status) -> str | None:
    """An outage of Kafka or Redis leaves a worker healthy, since a restart would not help."""
    if not status.heartbeat_ms:
        return "starting"
    silent_ms = now_ms() - status.heartbeat_ms
    return f"the processing loop last turned {silent_ms // 1000} s ago" if silent_ms > STALLED_AFTER_MS else None


def why_unready(status: Status) -> str | None:
    if status.stuck and not why_unhealthy(status):
        return "a last stable offset is stuck: a transaction hangs in Kafka, and the log says where"
    # The phase alone, not `status.problem`: probes need no token, and a problem names addresses.
    return why_unhealthy(status) or (None if status.ready else status.phase.replace("running", "joining the group"))
