"""The rule `filter-at-source`: rows that every reader would drop are neither put in order nor shuffled."""

from collections.abc import Iterator
from itertools import takewhile

from headrace.plan.distribute.traits import may_run_twice
from headrace.plan.expressions import Expr, IsNull, Not
from headrace.plan.model import Stream
from headrace.plan.physical.rules import FILTER_AT_SOURCE
from headrace.plan.physical.sources import only_views_of
from headrace.plan.stages import Plan
from headrace.plan.views.circuit import Feed, Where
from headrace.plan.views.terms import all_of, any_of, parts_of


def source_filter(plan: Plan, stream: Stream) -> Expr | None:
    """What a row must meet to be of use to any view. The views still test it, and decide what fails."""
    views = only_views_of(plan, stream)
    stages = [stage for stage in plan.stages if any(inlet.stream == stream.name for inlet in stage.inlets)]
    if not views or FILTER_AT_SOURCE in plan.topology.rules_off or all(stage.mode == "free" for stage in stages):
        return None
    # A late event is a dead letter whatever it holds.
    if any(source.on_late for source in stream.sources) or any(stream.name in view.late_checks for view in views):
        return None
    conditions = [list(_first_conditions(feed)) for view in views for feed in view.feeds_from(stream.name)]
    # Few rows fail the tests that only keep nulls out of a join's key.
    if not all(any(not _is_not_null(one) for one in own) for own in conditions):
        return None
    return any_of(map(all_of, conditions))


def _first_conditions(feed: Feed) -> Iterator[Expr]:
    """Those that the feed tests before it does anything else, in its order."""
    for step in feed.steps:
        if not isinstance(step, Where):
            return
        parts = parts_of(step.condition)
        yield from (repeatable := list(takewhile(may_run_twice, parts)))
        if len(repeatable) < len(parts):
            return


def _is_not_null(condition: Expr) -> bool:
    return isinstance(condition, Not) and isinstance(condition.operand, IsNull)
