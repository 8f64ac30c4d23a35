"""The rule `top-at-source`: a row that earlier ones keep out of a top list is neither put in order nor shuffled."""

from typing import Final, NamedTuple

from headrace.plan.distribute.traits import may_run_twice
from headrace.plan.model import Stream
from headrace.plan.physical.rules import TOP_AT_SOURCE
from headrace.plan.physical.sources import is_event_time, only_views_of
from headrace.plan.stages import Plan
from headrace.plan.views.circuit import Scan, Top

# One read of a partition has too few rows to beat a longer list.
_MOST_PLACES: Final = 100


class SourceTop(NamedTuple):
    scan: Scan
    top: Top


def source_top(plan: Plan, stream: Stream) -> SourceTop | None:
    """The top list that is the only reader of a shuffled source."""
    views = only_views_of(plan, stream)
    inlets = [inlet for stage in plan.stages for inlet in stage.inlets if inlet.stream == stream.name]
    if len(views) != 1 or TOP_AT_SOURCE in plan.topology.rules_off or any(one.routing == "local" for one in inlets):
        return None
    [view], feeds = views, views[0].feeds_from(stream.name)
    top = next((one for one in view.operators if isinstance(one, Top) and list(one.feeds) == feeds), None)
    if not top or not top.order or top.ranking == "dense_rank" or top.limit > _MOST_PLACES:
        return None
    [feed] = feeds
    if feed.multiplies or not all(map(may_run_twice, feed.expressions)):
        return None
    # A late event is a dead letter whatever it holds. Only one that goes by its own time is known not to be late.
    checks = view.late_checks.get(stream.name, ())
    if any(source.on_late for source in stream.sources) or not all(is_event_time(stream, one.time) for one in checks):
        return None
    scan = view.operators[feed.source]
    assert isinstance(scan, Scan)
    return SourceTop(scan, top)
