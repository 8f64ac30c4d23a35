"""The parts of the benchmark, in the order in which they run."""

from collections.abc import Callable
from typing import Final

from bench.sections import (
    check,
    growth,
    idle,
    latency,
    nexmark,
    overflow,
    redis_cost,
    scoring,
    slots,
    takeover,
    throughput,
    view_growth,
    views,
)
from bench.session import Session

SECTIONS: Final[dict[str, Callable[[Session], None]]] = {
    "throughput": throughput.measure,
    "latency": latency.measure,
    "slots": slots.measure,
    "growth": growth.measure,
    "overflow": overflow.measure,
    "redis": redis_cost.measure,
    "idle": idle.measure,
    "check": check.measure,
    "takeover": takeover.measure,
    "scoring": scoring.measure,
    "nexmark": nexmark.measure,
    "views": views.measure,
    "view-growth": view_growth.measure,
}
