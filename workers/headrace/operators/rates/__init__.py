"""Output rates: `output [all / first / last / snapshot] every ...`. Periods count from the epoch."""

from headrace.operators.contracts import Context, RateLimiter
from headrace.operators.rates.by_count import AllByCount, FirstByCount, LastByCount
from headrace.operators.rates.by_time import AllByTime, FirstByTime, LastByTime
from headrace.operators.rates.snapshot import build_snapshot
from headrace.plan.model import Query, Topology


def build_rate(topology: Topology, query: Query, context: Context) -> RateLimiter:
    rate = query.rate
    assert rate is not None
    if rate.every_events is not None:
        by_count = {"all": AllByCount, "first": FirstByCount, "last": LastByCount}
        return by_count[rate.keep](context, rate.every_events)
    assert rate.every_ms is not None
    if rate.keep == "snapshot":
        return build_snapshot(topology, query, context, rate.every_ms)
    by_time = {"all": AllByTime, "first": FirstByTime, "last": LastByTime}
    return by_time[rate.keep](context, rate.every_ms)
