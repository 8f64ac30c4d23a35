"""The `unique:` family: names, arguments and what the planner may assume."""

from functools import partial

from headrace.operators.windows import unique
from headrace.operators.windows.arguments import Arguments, defines
from headrace.operators.windows.batches import LengthBatch, OnePerKey
from headrace.operators.windows.definitions import ON_ARRIVAL, ON_ARRIVAL_AND_EXPIRY, each_period, external_time_batch
from headrace.operators.windows.time_batches import TimeBatch, TimeLengthBatch
from headrace.plan.catalog import BoundWindow, Entry

UNIQUE_WINDOWS: list[Entry[BoundWindow]] = []
UNIQUE_BUFFERS: list[Entry[BoundWindow]] = []


@defines(UNIQUE_WINDOWS, "unique:ever(key, ...)")
def _ever(arguments: Arguments) -> BoundWindow:
    """The latest row of each key, for ever. The row that it replaces expires."""
    keys = [arguments.key(), *arguments.keys()]
    return BoundWindow(partial(unique.latest, keys=keys), ON_ARRIVAL, "own key", keys[0], unbounded=True)


@defines(UNIQUE_WINDOWS, "unique:first(key, ...)")
def _first(arguments: Arguments) -> BoundWindow:
    """The first row of each key, for ever. Repeats are dropped."""
    keys = [arguments.key(), *arguments.keys()]
    return BoundWindow(partial(unique.First, keys=keys), "on a key's first row", "own key", keys[0], unbounded=True)


@defines(UNIQUE_WINDOWS, "unique:time(key, duration)", "unique:sliding_time")
def _time(arguments: Arguments) -> BoundWindow:
    """The latest row of each key, until it is `duration` old."""
    key = arguments.key()
    build = partial(unique.latest_in_time, key=key, duration_ms=arguments.duration())
    return BoundWindow(build, ON_ARRIVAL_AND_EXPIRY, "own key", key, timed=True)


@defines(UNIQUE_WINDOWS, "unique:length(key, n)", "unique:sliding_length")
def _length(arguments: Arguments) -> BoundWindow:
    """The latest row of each of the last `n` keys."""
    return BoundWindow(partial(unique.Latest, keys=[arguments.key()], length=arguments.count(least=1)), ON_ARRIVAL)


@defines(UNIQUE_WINDOWS, "unique:lengthBatch(key, n)", "unique:tumbling_length")
def _length_batch(arguments: Arguments) -> BoundWindow:
    """Batches of `n` different keys, with the latest row of each."""
    return _by_length(arguments, OnePerKey(arguments.key()))


@defines(UNIQUE_WINDOWS, "unique:firstLengthBatch(key, n)", "unique:tumbling_first")
def _first_length_batch(arguments: Arguments) -> BoundWindow:
    """Batches of `n` different keys, with the first row of each."""
    return _by_length(arguments, OnePerKey(arguments.key(), keeps_first=True))


def _by_length(arguments: Arguments, one: OnePerKey) -> BoundWindow:
    length = arguments.count(least=1)
    return BoundWindow(partial(LengthBatch, length=length, unique=one), f"after every {length:,} keys", resets=True)


@defines(UNIQUE_WINDOWS, "unique:timeBatch(key, period [, start])", "unique:tumbling_time")
def _time_batch(arguments: Arguments) -> BoundWindow:
    """A batch for each period, with the latest row of each key."""
    return _by_time(arguments, OnePerKey(arguments.key()))


@defines(UNIQUE_WINDOWS, "unique:firstTimeBatch(key, period [, start])", "unique:tumbling_first_time")
def _first_time_batch(arguments: Arguments) -> BoundWindow:
    """A batch for each period, with the first row of each key."""
    return _by_time(arguments, OnePerKey(arguments.key(), keeps_first=True))


def _by_time(arguments: Arguments, one: OnePerKey) -> BoundWindow:
    period_ms = arguments.period()
    start_ms = arguments.integer("start") if arguments.left else 0
    build = partial(TimeBatch, period_ms=period_ms, start_ms=start_ms, unique=one)
    return BoundWindow(build, each_period(period_ms), "own key", one.key, timed=True, resets=True)


@defines(UNIQUE_WINDOWS, "unique:timeLengthBatch(key, period [, start], n)", "unique:tumbling_time_length")
def _time_length_batch(arguments: Arguments) -> BoundWindow:
    """As `unique:timeBatch`, but a batch also ends when it has `n` keys."""
    one, period_ms = OnePerKey(arguments.key()), arguments.period()
    start_ms = arguments.integer("start") if arguments.left > 1 else 0
    length = arguments.count(least=1)
    build = partial(TimeLengthBatch, period_ms=period_ms, start_ms=start_ms, length=length, unique=one)
    return BoundWindow(build, f"{each_period(period_ms)}, or after {length:,} keys", timed=True, resets=True)


@defines(
    UNIQUE_WINDOWS,
    "unique:externalTimeBatch(key, timestamp, period [, start [, timeout [, replaceTimestamp]]])",
    "unique:tumbling_external_time",
)
def _external_time_batch(arguments: Arguments) -> BoundWindow:
    """As `externalTimeBatch`, with the latest row of each key."""
    return external_time_batch(arguments, OnePerKey(arguments.key()))


@defines(UNIQUE_BUFFERS, "unique:deduplicate(key, duration)")
def _deduplicate(arguments: Arguments) -> BoundWindow:
    """Passes a key's first row, and drops its repeats for `duration`. A repeat does not extend that time."""
    key = arguments.key()
    build = partial(unique.Deduplicate, key=key, duration_ms=arguments.duration())
    return BoundWindow(build, "on a row that is not a repeat", "own key", key, timed=True)
