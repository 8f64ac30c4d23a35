"""The core windows and the `reorder:` buffers: their names, their arguments and what the planner may assume."""

from functools import partial

from headrace.operators.cron import check_cron
from headrace.operators.windows import batches, expression, frequent, reorder, sliding, time_batches
from headrace.operators.windows.arguments import INTEGERS, SCALARS, Arguments, defines
from headrace.operators.windows.external_batch import ExternalTimeBatch, Timing
from headrace.operators.windows.session import Session
from headrace.operators.windows.sort import Sort
from headrace.plan.catalog import BoundWindow, Entry
from headrace.plan.expressions import NUMERIC, Column, Constant, Expr, Type
from headrace.plan.model import WindowCondition

WINDOWS: list[Entry[BoundWindow]] = []
BUFFERS: list[Entry[BoundWindow]] = []

ON_ARRIVAL = "on each arrival"
ON_ARRIVAL_AND_EXPIRY = "on each arrival, and by timer as rows expire"


def each_period(period_ms: int) -> str:
    return f"at the end of each period of {period_ms:,} ms"


@defines(WINDOWS, "length(n)", "sliding_length")
def _length(arguments: Arguments) -> BoundWindow:
    """The last `n` rows. When it is full, the oldest expires ahead of each arrival."""
    length = arguments.count()
    return BoundWindow(partial(sliding.Length, length=length), ON_ARRIVAL, resets=not length)


@defines(WINDOWS, "time(duration)", "sliding_time")
def _time(arguments: Arguments) -> BoundWindow:
    """The rows that are younger than `duration`."""
    build = partial(sliding.Time, duration_ms=arguments.duration())
    return BoundWindow(build, ON_ARRIVAL_AND_EXPIRY, "any key", timed=True)


@defines(WINDOWS, "timeLength(duration, n)", "sliding_time_length")
def _time_length(arguments: Arguments) -> BoundWindow:
    """The last `n` of the rows that are younger than `duration`."""
    build = partial(sliding.TimeLength, duration_ms=arguments.duration(), length=arguments.count())
    return BoundWindow(build, ON_ARRIVAL_AND_EXPIRY, timed=True)


@defines(WINDOWS, "externalTime(timestamp, duration)", "sliding_external_time")
def _external_time(arguments: Arguments) -> BoundWindow:
    """As `time`, with the greatest value so far of a long or timestamp field as the clock. Rows expire only when
    another arrives."""
    build = partial(sliding.ExternalTime, time=arguments.time_field(), duration_ms=arguments.duration())
    return BoundWindow(build, ON_ARRIVAL)


@defines(WINDOWS, "delay(duration)")
def _delay(arguments: Arguments) -> BoundWindow:
    """Holds each row back for `duration`. Nothing expires."""
    duration_ms = arguments.duration()
    emits = f"{duration_ms:,} ms after each arrival"
    return BoundWindow(partial(sliding.Delay, duration_ms=duration_ms), emits, "any key", timed=True)


@defines(WINDOWS, "batch([n])", "tumbling")
def _batch(arguments: Arguments) -> BoundWindow:
    """Each arriving chunk is a batch, given out at once. With `n` it is cut into batches of at most `n` rows."""
    build = partial(batches.Batch, length=arguments.count() if arguments.left else 0)
    return BoundWindow(build, "at the end of each chunk", reads_chunks=True, resets=True)


@defines(WINDOWS, "lengthBatch(n [, stream])", "tumbling_length")
def _length_batch(arguments: Arguments) -> BoundWindow:
    """Batches of `n` rows. With `stream` true rows pass at once, and a batch expires when the next one begins."""
    length = arguments.count()
    if arguments.flag("stream flag") and length:
        return BoundWindow(partial(batches.StreamingLengthBatch, length=length), ON_ARRIVAL, resets=True)
    return BoundWindow(partial(batches.LengthBatch, length=length), f"after every {length:,} rows", resets=True)


@defines(WINDOWS, "timeBatch(period [, start / zone] [, stream])", "tumbling_time")
def _time_batch(arguments: Arguments) -> BoundWindow:
    """A batch for each period. Periods count from `start` in epoch ms, 0 by default. With `stream` true rows pass at
    once and expire at the period's end. With a zone such as `'Europe/Paris'`, a period of `1 day` or `1 week` runs
    from midnight there, however long daylight saving makes it. Weeks start on Monday."""
    period_ms = arguments.period()
    start_ms: int | str = 0
    if arguments.next_is(Constant, Type.STRING):
        start_ms = arguments.zone(period_ms)
    elif arguments.left and not arguments.next_is(Expr, Type.BOOL):
        start_ms = arguments.integer("start")
    streams = arguments.flag("stream flag")
    build = partial(
        time_batches.StreamingTimeBatch if streams else time_batches.TimeBatch, period_ms=period_ms, start_ms=start_ms
    )
    emits = f"{ON_ARRIVAL}, and {each_period(period_ms)}" if streams else each_period(period_ms)
    return BoundWindow(build, emits, "any key", timed=True, resets=True)


@defines(
    WINDOWS, "externalTimeBatch(timestamp, period [, start [, timeout [, replaceTimestamp]]])", "tumbling_external_time"
)
def _external_time_batch(arguments: Arguments) -> BoundWindow:
    """As `timeBatch`, with a long or timestamp field as the clock: a row at or past a batch's end closes it. `start`
    is a constant or a field, by default the first timestamp. After `timeout` the batch is sent early, and again whole
    if it grows. `replaceTimestamp` sets the field to the batch's end."""
    return external_time_batch(arguments)


def external_time_batch(arguments: Arguments, unique: batches.OnePerKey | None = None) -> BoundWindow:
    time, period_ms = arguments.time_field(), arguments.period()
    start = None
    if arguments.left:
        types = INTEGERS if arguments.next_is(Constant) else (Type.LONG,)
        start = arguments.take("start", "a constant time or a field of type long", Expr, *types, Type.TIMESTAMP)
    timeout_ms = arguments.duration("timeout") if arguments.left else 0
    timing = Timing(time, period_ms, start, timeout_ms, arguments.flag("replace flag"))
    emits = f"when a row's timestamp passes the end of a period of {period_ms:,} ms"
    emits += f", or after {timeout_ms:,} ms" if timeout_ms else ""
    return BoundWindow(
        partial(ExternalTimeBatch, timing=timing, unique=unique), emits, timed=timeout_ms > 0, resets=True
    )


@defines(WINDOWS, "cron('expression')")
def _cron(arguments: Arguments) -> BoundWindow:
    """Collects rows, and gives them out at the instants of a cron expression. A batch expires only when another
    takes its place."""
    text = arguments.take("schedule", "a constant string", Constant, Type.STRING).value
    check_cron(text)
    return BoundWindow(partial(time_batches.Cron, expression=text), f"on the schedule '{text}'", timed=True)


@defines(WINDOWS, "session(gap [, key [, latency]])")
def _session(arguments: Arguments) -> BoundWindow:
    """Rows pass at once. Those of one `key` expire together after `gap` of silence, plus `latency` in which a late
    row can still join them. Sessions that end at one instant expire in the order that their last rows came."""
    gap_ms = arguments.duration("gap", least_ms=1)
    keys = [arguments.take("key", "a field of type string", Column, Type.STRING)] if arguments.left else []
    latency_ms = arguments.duration("latency") if arguments.left else 0
    if latency_ms > gap_ms:
        raise arguments.refusal("latency", "no longer than the gap")
    build = partial(Session, gap_ms=gap_ms, keys=keys, latency_ms=latency_ms)
    emits = f"{ON_ARRIVAL}, and when a session has been silent for {gap_ms + latency_ms:,} ms"
    return BoundWindow(build, emits, "own key" if keys else "never", next(iter(keys), None), timed=True)


@defines(WINDOWS, "sort(n, field [, 'asc' / 'desc'], ...)")
def _sort(arguments: Arguments) -> BoundWindow:
    """The `n` rows that sort first. After each arrival the one that sorts last expires, which may be the new one."""
    length = arguments.count()
    fields: list[tuple[int, bool]] = []
    while arguments.left or not fields:
        field = arguments.take("sort key", "a field that is a string, number or bool", Column, *SCALARS)
        order = "asc"
        if arguments.next_is(Constant):
            order = arguments.take("order", "'asc' or 'desc'", Constant, Type.STRING).value.lower()
        if order not in ("asc", "desc"):
            raise arguments.refusal("order", "'asc' or 'desc'")
        fields.append((field.index, order == "desc"))
    return BoundWindow(partial(Sort, length=length, fields=fields), ON_ARRIVAL)


def _condition(arguments: Arguments) -> WindowCondition:
    condition: WindowCondition = arguments.take("condition", "a constant string", WindowCondition)
    return condition


@defines(WINDOWS, "expression('condition')", "sliding_expression")
def _expression(arguments: Arguments) -> BoundWindow:
    """After each arrival the oldest rows expire until the condition holds. It may use aggregators, `first.field`,
    `last.field` and `eventTimestamp(first)`."""
    return BoundWindow(partial(expression.Expression, condition=_condition(arguments)), ON_ARRIVAL)


@defines(WINDOWS, "expressionBatch('condition' [, includeTrigger [, stream]])", "tumbling_expression")
def _expression_batch(arguments: Arguments) -> BoundWindow:
    """Collects rows while the condition holds. The row that breaks it opens the next batch, or with `includeTrigger`
    ends this one. A row that breaks it alone is a batch of one. With `stream` true rows pass at once."""
    condition = _condition(arguments)
    includes = arguments.take("include flag", "a bool", Expr, Type.BOOL) if arguments.left else None
    streams = arguments.flag("stream flag")
    build = partial(expression.ExpressionBatch, condition=condition, includes=includes, streams=streams)
    return BoundWindow(build, ON_ARRIVAL if streams else "when a row breaks the condition")


@defines(WINDOWS, "frequent(n [, key, ...])")
def _frequent(arguments: Arguments) -> BoundWindow:
    """Passes the rows of about the `n` most frequent keys. The key defaults to all fields."""
    return BoundWindow(partial(frequent.Frequent, length=arguments.count(least=1), keys=arguments.keys()), ON_ARRIVAL)


@defines(WINDOWS, "lossyFrequent(support [, error [, key, ...]])")
def _lossy_frequent(arguments: Arguments) -> BoundWindow:
    """Passes the rows whose key makes up at least `support - error` of all so far. `error` defaults to a tenth of
    `support`, and the key to all fields."""
    support = arguments.fraction("support")
    error = arguments.fraction("error") if arguments.left else support / 10
    return BoundWindow(partial(frequent.LossyFrequent, support=support, error=error, keys=arguments.keys()), ON_ARRIVAL)


def _limits(arguments: Arguments) -> reorder.Limits:
    """A negative limit means none."""
    timeout_ms, most_slack_ms = (
        arguments.integer(role) if arguments.left and not arguments.next_is(Expr, Type.BOOL) else -1
        for role in ("timeout", "largest slack")
    )
    return reorder.Limits(
        timeout_ms if timeout_ms >= 0 else None,
        most_slack_ms if most_slack_ms >= 0 else None,
        arguments.flag("drop flag"),
    )


@defines(BUFFERS, "reorder:kslack(timestamp [, timeout [, maxK]] [, dropLate])")
def _kslack(arguments: Arguments) -> BoundWindow:
    """Gives rows out in the order of `timestamp`, holding each back by the worst lateness so far, at most `maxK` ms.
    No row waits longer than `timeout`. With `dropLate` true, a row older than one given out is dropped."""
    time = arguments.take("timestamp", "a long", Expr, Type.LONG)
    limits = _limits(arguments)
    build = partial(reorder.KSlack, time=time, limits=limits)
    return BoundWindow(build, "as later rows arrive", timed=limits.timeout_ms is not None)


@defines(
    BUFFERS, "reorder:akslack(timestamp, field [, batchSize [, timeout [, maxK [, dropLate [, error, confidence]]]]])"
)
def _akslack(arguments: Arguments) -> BoundWindow:
    """As `reorder:kslack`, but after every `batchSize` rows (10,000) it adjusts the wait to the shortest that keeps a
    sum of `field` within `error` (0.03) with `confidence` (0.95)."""
    time = arguments.take("timestamp", "a long", Expr, Type.LONG)
    field = arguments.take("field", "a numeric field", Column, *NUMERIC)
    sample_rows = arguments.integer("batch size") if arguments.left else 10_000
    if sample_rows < 1:
        raise arguments.refusal("batch size", "at least 1")
    limits = _limits(arguments)
    target = (arguments.fraction("error"), arguments.fraction("confidence")) if arguments.left else (0.03, 0.95)
    accuracy = reorder.Accuracy(field, sample_rows, *target)
    build = partial(reorder.AlphaKSlack, time=time, limits=limits, accuracy=accuracy)
    return BoundWindow(build, "as later rows arrive", timed=limits.timeout_ms is not None)
