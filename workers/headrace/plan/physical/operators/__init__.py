"""The physical operators."""

from headrace.plan.physical.operators.base import Operator
from headrace.plan.physical.operators.inputs import (
    Expand,
    Filter,
    Join,
    Ledger,
    Lookup,
    Match,
    PeriodTotals,
    Scan,
    ShortWindow,
    Tracking,
    Window,
)
from headrace.plan.physical.operators.results import (
    Aggregate,
    LocalAggregate,
    Project,
    RateLimit,
    ResultSetAggregate,
    Rollup,
    Sink,
    TableWrite,
)
from headrace.plan.physical.operators.shared import Circuit, Timer

__all__ = [
    "Aggregate",
    "Circuit",
    "Expand",
    "Filter",
    "Join",
    "Ledger",
    "LocalAggregate",
    "Lookup",
    "Match",
    "Operator",
    "PeriodTotals",
    "Project",
    "RateLimit",
    "ResultSetAggregate",
    "Rollup",
    "Scan",
    "ShortWindow",
    "Sink",
    "TableWrite",
    "Timer",
    "Tracking",
    "Window",
]
