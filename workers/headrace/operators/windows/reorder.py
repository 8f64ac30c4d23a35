"""Buffers that put rows back in the order of a time field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf, isfinite, sqrt

from headrace.operators.contracts import Context
from headrace.operators.structures import Sorted
from headrace.operators.windows.base import ALARM, OWN, Chunks, Entry, StoredWindow, time_evaluator
from headrace.plan.expressions import Expr
from headrace.rows import CURRENT, Event, Key, Row

# WAITING holds rows by [time, arrival]. LEAST is the least time since GREATEST last grew, and SENT the last to go out.
WAITING, SLACK, GREATEST, LEAST, SENT = range(OWN, OWN + 5)
# The sample's times in order of arrival, the sum and sum of squares of its values, and the controller's memory.
TIMES, SUM, SQUARES, SHARE, SHORTFALL = range(SENT + 1, SENT + 6)

# The gains of the controller that steers the share, as in Siddhi's extension.
PROPORTIONAL_GAIN = 0.5
DERIVATIVE_GAIN = 0.8


@dataclass(frozen=True)
class Limits:
    timeout_ms: int | None
    most_slack_ms: int | None
    drops_late: bool


class KSlack(StoredWindow):
    """A row waits until the greatest time is a slack ahead of it. The slack is the worst lateness so far."""

    def __init__(self, context: Context, time: Expr, limits: Limits) -> None:
        super().__init__(context)
        self.sorted = Sorted(self.pages)
        self._time_of = time_evaluator(context, time)
        self._limits = limits

    def new_entry(self) -> Entry:
        return [*super().new_entry(), Sorted.new(), 0, None, None, None]

    def clear(self, key: Key, entry: Entry) -> None:
        self.sorted.clear(key, entry[WAITING])

    def push(self, key: Key, rows: Sequence[Row], now: int) -> Chunks:
        return (self._reorder(key, self.edit[key], rows, now),)

    def ring(self, key: Key, entry: Entry, now: int) -> Chunks:
        return (self._release(key, entry, inf),)

    def closing_ms(self, now: int) -> int:
        keys = [key for key in self.space.addresses() if Sorted.count(self.read[key][WAITING])]
        for key in keys:
            self.wake(key, self.edit[key], now + 1)
        return now + bool(keys)

    def share(self, key: Key, entry: Entry, row: Row, time_ms: int) -> float:
        """Take note of a row, and say how much of a lateness to wait for."""
        return 1.0

    def _reorder(self, key: Key, entry: Entry, rows: Sequence[Row], now: int) -> Iterator[Event]:
        limits = self._limits
        for time_ms, row in self.evaluated(self._time_of, key, rows):
            share = self.share(key, entry, row, time_ms)
            if limits.drops_late and entry[SENT] is not None and time_ms < entry[SENT]:
                continue
            self.sorted.put(key, entry[WAITING], [time_ms, Sorted.next_id(entry[WAITING])], row)
            entry[LEAST] = time_ms if entry[LEAST] is None else min(entry[LEAST], time_ms)
            if entry[GREATEST] is None or time_ms > entry[GREATEST]:
                if (lateness_ms := time_ms - entry[LEAST]) > entry[SLACK]:
                    most_ms = inf if limits.most_slack_ms is None else limits.most_slack_ms
                    entry[SLACK] = min(round(lateness_ms * share), most_ms)
                entry[GREATEST], entry[LEAST] = time_ms, None
                yield from self._release(key, entry, time_ms - entry[SLACK])
            if not Sorted.count(entry[WAITING]):
                entry[ALARM] = None
            elif limits.timeout_ms is not None:
                self.wake(key, entry, now + limits.timeout_ms)

    def _release(self, key: Key, entry: Entry, until_ms: float) -> Iterator[Event]:
        while Sorted.count(entry[WAITING]) and self.sorted.first(key, entry[WAITING])[0][0] <= until_ms:
            (entry[SENT], _), row = self.sorted.pop_first(key, entry[WAITING])
            yield CURRENT, tuple(row)


@dataclass(frozen=True)
class Accuracy:
    field: Expr
    sample_rows: int
    error: float
    confidence: float


class AlphaKSlack(KSlack):
    """After each sample, it steers the share toward the least that keeps a sum of the field within the error."""

    def __init__(self, context: Context, time: Expr, limits: Limits, accuracy: Accuracy) -> None:
        from statistics import NormalDist

        super().__init__(context, time, limits)
        self._accuracy = accuracy
        self._value_of = context.compile(accuracy.field)
        self._z_score = NormalDist().inv_cdf((1 + accuracy.confidence) / 2)

    def new_entry(self) -> Entry:
        return [*super().new_entry(), Sorted.new(), 0.0, 0.0, 1.0, 0.0]

    def clear(self, key: Key, entry: Entry) -> None:
        super().clear(key, entry)
        self.sorted.clear(key, entry[TIMES])

    def share(self, key: Key, entry: Entry, row: Row, time_ms: int) -> float:
        if (value := self._value_of(key, row)) is not None and isfinite(value):
            entry[SUM] += value
            entry[SQUARES] += value * value
        self.sorted.append(key, entry[TIMES], time_ms)
        if Sorted.count(entry[TIMES]) >= self._accuracy.sample_rows:
            shortfall = self._needed_coverage(entry) - self._coverage(key, entry)
            change = PROPORTIONAL_GAIN * shortfall + DERIVATIVE_GAIN * (shortfall - entry[SHORTFALL])
            entry[SUM:] = 0.0, 0.0, min(1.0, max(0.0, entry[SHARE] + change)), shortfall
            if change < 0:
                entry[SLACK] = round(entry[SLACK] * (1 + max(change, -1.0)))
        share: float = entry[SHARE]
        return share

    def _coverage(self, key: Key, entry: Entry) -> float:
        """The part of the sample that came within the slack. It uses the sample up."""
        greatest_ms, in_time = -inf, 0
        for time_ms in self.sorted.drain(key, entry[TIMES]):
            greatest_ms = max(greatest_ms, time_ms)
            in_time += greatest_ms - time_ms <= entry[SLACK]
        return in_time / self._accuracy.sample_rows

    def _needed_coverage(self, entry: Entry) -> float:
        """The part c of the rows whose sum is within the error: 1 - c + z * sqrt(c (1 - c) * spread) = error."""
        error, squared_sum = self._accuracy.error, entry[SUM] * entry[SUM]
        spread = self._z_score**2 * entry[SQUARES] / squared_sum if squared_sum else inf
        if not isfinite(spread * spread):
            return 1.0
        middle = 2 * (1 - error) + spread
        return (middle + sqrt(max(0.0, middle * middle - 4 * (1 + spread) * (1 - error) ** 2))) / (2 * (1 + spread))
