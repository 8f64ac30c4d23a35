"""How soon a new worker commits, when Redis holds the state of a thousand keys and of a million."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Final

from bench.dataset import produced, scratch
from bench.processor import Job, opened
from bench.session import Session
from bench.timing import check_output, follow
from bench.workload import START_MS, Event
from bench.workloads import logins

FEW_KEYS: Final = 1000
MANY_KEYS: Final = 1_000_000


def measure(session: Session) -> None:
    session.discard("takeover.")
    many = max(FEW_KEYS, session.scaled(MANY_KEYS))
    session.record("takeover.few.s", _takeovers_s(session, FEW_KEYS))
    session.record("takeover.many.s", _takeovers_s(session, many))
    session.record("takeover.many.keys", [many])


def _takeovers_s(session: Session, keys: int) -> list[float]:
    """Each new worker finds a failed login waiting for each of a thousand users. Their alerts need the old state."""
    rig, headrace = session.rig, session.headrace()
    times_s: list[float] = []
    with scratch(rig, logins.KEYED) as dataset, opened(rig, Job(replace(dataset, events=keys))) as job:

        def send(events: Iterable[Event]) -> Iterator[Event]:
            return produced(rig, dataset, events)

        def history() -> Iterator[Event]:
            yield from send(logins.logins(keys, keys, roll_call=True))
            with headrace.running(rig, job) as process:
                follow(rig, job, process)
            for sent in range(keys, keys + session.runs * FEW_KEYS, FEW_KEYS):
                yield from send(_failures(START_MS + sent))
                times_s.append(_takeover_s(session, job, sent + FEW_KEYS))

        dataset.expected.add(logins.alerts(history()))
        check_output(rig, job, dataset.expected, headrace)
    return times_s


def _failures(time_ms: int) -> Iterator[Event]:
    for number in range(FEW_KEYS):
        yield "Logins", time_ms + number, f"user-{number}", {"userID": f"user-{number}", "succeeded": False}


def _takeover_s(session: Session, job: Job, events: int) -> float:
    """From the grant of the slots, so that Python's start-up does not flatter the ratio."""
    rig = session.rig
    with session.headrace().running(rig, job) as process:
        process.wait_until(lambda: rig.has_assigned(job.name), "join its group", pause_s=0.005)
        start_s = time.monotonic()
        process.wait_until(lambda: rig.committed_events(job.name, job.dataset.topics) == events, "commit", 0.005)
        return time.monotonic() - start_s
