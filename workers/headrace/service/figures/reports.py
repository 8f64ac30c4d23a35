"""What one worker process tells the consoles: its status, with the rates and the last minute that go with it."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Final, NamedTuple

from headrace.runtime.status import Status
from headrace.service.figures.rates import Rate, RateMeter

TREND_POINTS: Final = 60
# Fields of `Status`.
_RATED: Final = ("events_in", "events_out", "query_rows_in", "query_rows_out", "rows_made", "rows_rejected")
_COMMITS_IN_A_MEAN: Final = 10


class Totals(NamedTuple):
    """At one moment. Those of several workers add up."""

    in_per_s: float
    out_per_s: float
    rejected_per_s: float
    lag_records: int
    state_bytes: int
    # Of the recent commits that had results.
    commits: int
    latency_sum_s: float


@dataclass(frozen=True)
class Report:
    at_ms: int
    status: Status
    # By counter, and then by its label.
    rates: Mapping[str, Mapping[str, Rate]]
    # One for each second, oldest first, and then the present one.
    trend: tuple[Totals, ...]
    # By slot: for how long its event time has stood still.
    still_ms: Mapping[int, int]

    def rate(self, counter: str, label: str) -> Rate:
        return self.rates.get(counter, {}).get(label, Rate())


class Recorder:
    """Follows one process. It runs whether or not anyone looks, so that a page shows true rates as it opens."""

    def __init__(self, status: Status, now_ms: int) -> None:
        self._start_ms = now_ms
        self._meters = {
            counter: {label: RateMeter(now_ms, total) for label, total in getattr(status, counter).items()}
            for counter in _RATED
        }
        self._latencies: deque[tuple[int, float]] = deque([(0, 0.0)], maxlen=_COMMITS_IN_A_MEAN + 1)
        self._trend: deque[Totals] = deque(maxlen=TREND_POINTS - 1)
        # By slot: its event time, and when that last changed.
        self._times: dict[int, tuple[int | None, int]] = {}

    def note(self, status: Status, now_ms: int) -> None:
        for counter, meters in self._meters.items():
            for label, total in getattr(status, counter).items():
                if label not in meters:
                    meters[label] = RateMeter(self._start_ms)
                meters[label].note(now_ms, total)
        latency = status.end_to_end_latency
        if (latest := (sum(latency.counts), latency.sum_s)) != self._latencies[-1]:
            self._latencies.append(latest)
        for slot in status.slots:
            if slot.slot not in self._times or self._times[slot.slot][0] != slot.event_time_ms:
                self._times[slot.slot] = slot.event_time_ms, now_ms
        self._trend.append(self._totals(status, now_ms))

    def report(self, status: Status, now_ms: int, sampled: Collection[str]) -> Report:
        """With the samples of just the nodes in `sampled`."""
        return Report(
            now_ms,
            replace(status, samples={name: rows for name, rows in status.samples.items() if name in sampled}),
            {counter: self._rates(counter, now_ms) for counter in _RATED},
            (*self._trend, self._totals(status, now_ms)),
            {slot: now_ms - moved_ms for slot, (_, moved_ms) in self._times.items()},
        )

    def _rates(self, counter: str, now_ms: int) -> dict[str, Rate]:
        return {label: meter.rate(now_ms) for label, meter in self._meters[counter].items()}

    def _totals(self, status: Status, now_ms: int) -> Totals:
        def per_s(counter: str) -> float:
            return sum(rate.per_s for rate in self._rates(counter, now_ms).values())

        (commits_before, sum_before_s), (commits, sum_s) = self._latencies[0], self._latencies[-1]
        return Totals(
            per_s("events_in"),
            per_s("events_out"),
            per_s("rows_rejected"),
            sum(one.lag_records for slot in status.slots for one in slot.inputs),
            sum(slot.state_bytes or 0 for slot in status.slots),
            commits - commits_before,
            sum_s - sum_before_s,
        )
