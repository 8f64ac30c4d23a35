"""Latency through a shuffle, with few slots and with many."""

from itertools import product
from statistics import median
from typing import Final

from bench.sections.latency import SPAN_MS, latencies_ms
from bench.session import Session
from bench.workloads.logins import UNKEYED

FEW: Final = 6
MANY: Final = 48
# Each is a title, and the slots and input partitions of the two runs that it compares.
COMPARISONS: Final = (
    (f"{MANY} slots against {FEW}, both on {FEW} partitions", (MANY, FEW), (FEW, FEW)),
    (f"{MANY} slots against {FEW}, both on {MANY} partitions", (MANY, MANY), (FEW, MANY)),
    (f"{MANY} slots against {FEW}, each on as many partitions", (MANY, MANY), (FEW, FEW)),
)


def figure_name(slots: int, partitions: int) -> str:
    return f"slots.{slots}.partitions.{partitions}.p50_ms"


def measure(session: Session) -> None:
    """The events take the partitions in turn. Each waits for a later one in all others, so their number counts."""
    session.discard("slots.")
    for partitions, slots in product((FEW, MANY), repeat=2):
        processor, span_ms = session.headrace("--partitions", str(slots)), max(1000, session.scaled(SPAN_MS))
        spans = latencies_ms(session.rig, processor, 1 + session.runs, span_ms, UNKEYED, partitions)
        session.record(figure_name(slots, partitions), [median(span) for span in spans[1:]])
