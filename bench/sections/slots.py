"""Latency through a shuffle, with few slots and with many."""

from statistics import median
from typing import Final

from bench.sections.latency import SPAN_MS, latencies_ms
from bench.session import Session
from bench.workloads.logins import UNKEYED

FEW: Final = 6
MANY: Final = 48


def measure(session: Session) -> None:
    """The input has a partition for each slot, and the events take them in turn."""
    session.discard("slots.")
    for slots in (FEW, MANY):
        processor, span_ms = session.headrace("--partitions", str(slots)), max(1000, session.scaled(SPAN_MS))
        spans = latencies_ms(session.rig, processor, 1 + session.runs, span_ms, UNKEYED, slots)
        session.record(f"slots.{slots}.p50_ms", [median(span) for span in spans[1:]])
