"""Checks the definition of a named aggregation."""

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.buckets import in_milliseconds, kept_granularities, retention_ms
from headrace.plan.check.context import Context
from headrace.plan.check.hints import a, listed
from headrace.plan.check.inputs import single_input
from headrace.plan.check.options import Annotations, Options
from headrace.plan.check.selectors import check_selection
from headrace.plan.expressions import Constant, Field, Type

_BUCKET_START = Field("AGG_TIMESTAMP", Type.LONG)
_AGGREGATORS = ("sum", "count", "avg", "min", "max", "distinctCount")


def check_aggregation(context: Context, written: tree.AggregationDefinition) -> model.Aggregation:
    if not isinstance(written.input, tree.Source):
        hint = "put the join or pattern in a query, and aggregate its output"
        raise ProgramError("an aggregation reads one stream", hint, written.input.span)
    source, scope = single_input(context, written.input)
    if source.window:
        raise ProgramError("an aggregation takes no window", "its buckets are its windows", source.window.span)
    selection = written.selection
    if selection != tree.Selection(selection.span, selection.select, selection.group_by):
        hint = "filter its input with `from S[...]`, and do the rest in the query that reads it"
        raise ProgramError("an aggregation takes only `select` and `group by`", hint, written.name.span)
    selector = check_selection(context, selection, scope)
    for call in selector.aggregates:
        if call.name not in _AGGREGATORS:
            raise ProgramError(
                f"an aggregation can't use `{call.name}`", f"it can use {listed(_AGGREGATORS)}", call.span
            )
    if any(field.name == _BUCKET_START.name for field in selector.fields):
        raise ProgramError(f"`{_BUCKET_START.name}` is the start of a bucket", "select another name", written.name.span)
    time = scope.field(written.buckets.time) if written.buckets.time else None
    if time and time.type not in (Type.LONG, Type.STRING, Type.TIMESTAMP, Type.DATE):
        hint = "use a timestamp, a long of epoch milliseconds, or a string such as '2031-05-17 09:30:00 +02:00'"
        raise ProgramError(f"`aggregate by` can't take {a(time.type)}", hint, time.span)

    annotations = Annotations(written.annotations, "an aggregation")
    purge = annotations.take("purge") or Options((), "`@purge`", written.span)
    if store := annotations.take("store"):
        if (store.text("type") or "").lower() in ("sql", "rdbms"):
            hint = "remove it; to fill a database, join a trigger to the aggregation and insert into a SQL table"
            raise ProgramError("an aggregation can't be kept in a SQL database", hint, store.span)
        context.warn("an aggregation is kept in Headrace's own state, so its `store` is ignored", store.span)
    zone = None
    if others := annotations.take("aggregation"):
        zone = others.take("time.zone", "timezone")
        others.expect("purge.enable", "purge.interval", "purge.retentionPeriod.sec", "store.type")
        others.finish(context)
    annotations.ignore("PartitionById", "info")
    annotations.finish(context)
    if zone:
        name = Constant(zone.value, type=Type.STRING, span=zone.span)
        # This refuses an unknown zone.
        context.catalog.functions["timezone"].bind([name, Constant(0, type=Type.DATE)])
    time = time and in_milliseconds(context, time, zone.value if zone else None)
    retention = retention_ms(context, kept_granularities(written.buckets), purge, written.span)
    fields = (_BUCKET_START, *selector.fields)
    aggregation = model.Aggregation(
        written.name.text, fields, source, selector, time, retention, zone.value if zone else None, span=written.span
    )
    context.define(written.name, aggregation)
    return aggregation
