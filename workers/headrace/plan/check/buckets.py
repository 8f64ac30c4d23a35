"""The time buckets of named aggregations: which are kept, for how long, and how a query picks them."""

from collections.abc import Mapping, Sequence
from typing import get_args

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.language.durations import UNITS
from headrace.plan import model
from headrace.plan.check.context import Context
from headrace.plan.check.hints import a, choices, listed
from headrace.plan.check.options import Options, as_duration_ms
from headrace.plan.check.typer import Typer
from headrace.plan.clocks import clock_of
from headrace.plan.expressions import Clock, Constant, Expr, Type
from headrace.plan.model import Granularity

_GRANULARITIES: tuple[Granularity, ...] = get_args(Granularity)
_BY_SPELLING = {spelling: kept for spelling, unit in UNITS.items() for kept in _GRANULARITIES if UNITS[kept] == unit}
_USUAL_RETENTION = {"sec": "120 sec", "min": "24 hours", "hour": "30 days", "day": "1 year"}
_LEAST_RETENTION = {"sec": "120 sec", "min": "120 min", "hour": "25 hours", "day": "32 days", "month": "13 months"}


def _granularity(text: str, span: Span) -> Granularity:
    found = _BY_SPELLING.get(text.strip().lower())
    if found is None:
        raise ProgramError(f"`{text}` is not a granularity", choices(text, _GRANULARITIES, "granularities"), span)
    return found


def kept_granularities(buckets: tree.Buckets) -> list[Granularity]:
    places = [_GRANULARITIES.index(_granularity(name.text, name.span)) for name in buckets.granularities]
    if not buckets.is_range:
        return [_GRANULARITIES[place] for place in sorted(set(places))]
    if places[0] > places[1]:
        raise ProgramError("this range runs backwards", "put the finer one first: `sec ... day`", buckets.span)
    return list(_GRANULARITIES[places[0] : places[1] + 1])


def retention_ms(
    context: Context, kept: Sequence[Granularity], purge: Options, span: Span
) -> Mapping[Granularity, int | None]:
    """Buckets stay for ever, unless the program gives them a retention or turns purging on."""
    is_enabled = purge.flag("enable")
    usual = _USUAL_RETENTION if is_enabled else {}
    # Buckets go by timer when they are due, so how often to look does not matter.
    purge.duration_ms("interval")
    periods = {name: tree.Option(span, name, usual.get(name, "all")) for name in kept}
    purge.expect("retentionPeriod.sec")
    for option in purge.take_prefixed("retentionperiod."):
        name = _granularity(option.key.partition(".")[2], option.span)
        if name not in kept:
            raise ProgramError(f"this aggregation keeps no `{name}` buckets", f"it keeps {listed(kept)}", option.span)
        periods[name] = option
    purge.finish(context)
    retention = {name: _retention_ms(name, option) for name, option in periods.items()}
    return dict.fromkeys(kept) if is_enabled is False else retention


def _retention_ms(name: Granularity, option: tree.Option) -> int | None:
    if option.value.lower() == "all":
        return None
    least = _LEAST_RETENTION.get(name)
    if least and as_duration_ms(option) < as_duration_ms(tree.Option(option.span, name, least)):
        raise ProgramError(f"`{name}` buckets must be kept for at least {least}", "give that, or 'all'", option.span)
    return as_duration_ms(option)


def in_milliseconds(context: Context, time: Expr, zone: str | None) -> Expr:
    """A timestamp as a long, and a date as that of its midnight in the zone. Other values stay as they are."""
    functions = context.catalog.functions
    if zone and time.type is Type.DATE:
        time = functions["timezone"].bind([Constant(zone, type=Type.STRING), time])
    if time.type in (Type.TIMESTAMP, Type.DATE):
        time = functions["convert"].bind([time, Constant("long", type=Type.STRING)])
    return time


def _bound(context: Context, time: Expr, zone: str | None) -> Expr:
    """A date or a wall-clock time becomes text with no offset, which is read in the zone as buckets' starts are."""
    clock = clock_of(time)
    if zone and clock is Clock.WALL:
        for type in ("timestamp", "string"):
            time = context.catalog.functions["cast_as"].bind([time, Constant(type, type=Type.STRING)])
    elif zone and clock is Clock.UTC_WALL and time.span:
        cure = f"add `AT TIME ZONE '{zone}'` if it is local, or cast it to `timestamptz` if it is not"
        context.warn(f"this bound is read in UTC, and the buckets are in {zone}: {cure}", time.span)
    return in_milliseconds(context, time, None)


def check_bucket_range(
    typer: Typer, read: Sequence[model.Definition], buckets: tree.BucketRange | None, span: Span
) -> tuple[tuple[Expr, ...], Expr | None]:
    """The values of `within` and `per`, which go with an aggregation among what is `read`."""
    aggregation = next((definition for definition in read if isinstance(definition, model.Aggregation)), None)
    if aggregation is None:
        if buckets:
            message = "`within ... per ...` picks the buckets of an aggregation, and none is read here"
            raise ProgramError(message, "remove it; a window limits how long rows can be matched", buckets.span)
        return (), None
    if buckets is None:
        hint = "add `within '2031-05-** **:**:**' per 'days'`, or `within start, end per 'days'`"
        raise ProgramError(f"reading the aggregation `{aggregation.name}` needs `within` and `per`", hint, span)
    within = tuple(typer.value(bound) for bound in (buckets.start, buckets.end) if bound)
    if len(within) == 2:
        within = tuple(_bound(typer.context, bound, aggregation.zone) for bound in within)
    for bound in within:
        if bound.type != Type.STRING and (len(within) == 1 or bound.type not in (Type.LONG, Type.INT)):
            hint = "give a start and an end, each a time, a long or a date in a string, or one string with `**`"
            raise ProgramError(f"`within` can't take {a(bound.type)} here", hint, bound.span)
    per = typer.value(buckets.per)
    if per.type != Type.STRING:
        raise ProgramError(f"`per` takes a string, not {a(per.type)}", "write `per 'hours'`", per.span)
    typer.context.catalog.check_range(within, per, aggregation)
    return within, per
