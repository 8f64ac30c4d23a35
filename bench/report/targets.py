"""Each target, and how the figures stand against it."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Final

from bench.nexmark.views import COMPARED_VIEWS, View
from bench.results import Results
from bench.sections import idle, slots
from bench.sections.growth import GROWTHS
from bench.workloads import COMPARED, CORE

PROCESSORS: Final = {
    "headrace": "Headrace",
    "kafka-streams": "Kafka Streams",
    "quix": "Quix Streams",
    "bare": "Bare loop",
}
_TESTS: Final = {"at least": operator.ge, "over": operator.gt, "at most": operator.le, "under": operator.lt}
# Headrace's rate as a multiple of the peer's.
_AGAINST_PEERS: Final = {
    "logins": (("kafka-streams", "at least", 1.6), ("quix", "at least", 12)),
    "map": (("kafka-streams", "at least", 1.4),),
    "protobuf": (("kafka-streams", "at least", 0.9),),
    "debezium": (("kafka-streams", "at least", 0.9),),
    "unkeyed": (("quix", "at least", 8), ("kafka-streams", "over", 1)),
}
_AGAINST_PEERS_OTHERWISE: Final = (("quix", "at least", 5),)
_MEMORY_BEYOND_CACHE_MB: Final = 200


@dataclass(frozen=True)
class Target:
    work: str
    measure: str
    reached: float | None
    test: str
    bound: float
    unit: str = ""

    @property
    def verdict(self) -> str:
        if self.reached is None:
            return "not measured"
        return "met" if _TESTS[self.test](self.reached, self.bound) else "**missed**"


def ratio(value: float | None, base: float | None) -> float | None:
    return value / base if value and base else None


def against_flink(results: Results, view: View) -> float | None:
    ours, theirs = (results.figure(f"views.{view.query.name}.{name}") for name in ("headrace", "flink"))
    return ratio(ours, theirs)


def _over_all(summary: Callable[[list[float]], float], ratios: Iterable[float | None]) -> float | None:
    """None unless every one was measured."""
    listed = list(ratios)
    return None if None in listed else summary([one for one in listed if one])


def targets(results: Results) -> Iterator[Target]:
    core = [ratio(results.of(name).rate, results.of(name, "kafka-streams").rate) for name in CORE]
    measure = "Rate against Kafka Streams"
    yield Target(
        "Geometric mean of the first eight workloads", measure, _over_all(geometric_mean, core), "at least", 1.5
    )
    yield Target("The worst of them", measure, _over_all(min, core), "at least", 0.9)
    for name, workload in COMPARED.items():
        for peer, test, bound in _AGAINST_PEERS.get(name, _AGAINST_PEERS_OTHERWISE):
            reached = ratio(results.of(name).rate, results.of(name, peer).rate)
            yield Target(workload.title, f"Rate against {PROCESSORS[peer]}", reached, test, bound)

    ours, theirs = (results.figure(f"latency.{name}.p99_ms") for name in ("headrace", "kafka-streams"))
    yield Target("1,000 events a second", "p99 latency against Kafka Streams", ratio(ours, theirs), "under", 1)

    for title, *runs in slots.COMPARISONS:
        many, few = (results.figure(slots.figure_name(*one)) for one in runs)
        yield Target("A shuffle", f"Median latency with {title}", ratio(many, few), "at most", 2)

    for growth in GROWTHS:
        small, large = (results.of(workload.name).rate for workload in growth.pair())
        yield Target(growth.title, "Time for each event", ratio(small, large), "at most", growth.most_cost)

    overflowing, work = results.of("overflowing"), "State ten times the cache"
    yield Target(work, "Rate against all cached", ratio(overflowing.rate, results.of("cached").rate), "at least", 0.25)
    cache_mb = results.figure("overflow.cache_mb")
    beyond_mb = max((run.peak_resident_mb - cache_mb for run in overflowing.runs if cache_mb), default=None)
    yield Target(work, "Peak resident memory beyond the cache", beyond_mb, "under", _MEMORY_BEYOND_CACHE_MB, " MB")

    for workload in idle.WORKLOADS:
        share = results.figure(f"idle.{workload.name}.percent")
        yield Target(f"An idle worker: {workload.title.lower()}", "Share of a core", share, "under", 3, "%")

    checking = ratio(results.figure("check.headrace.s"), results.figure("check.imports.s"))
    yield Target("`headrace check`", "Time against importing the clients", checking, "under", 3)

    taking_over = ratio(results.figure("takeover.many.s"), results.figure("takeover.few.s"))
    yield Target("Takeover", "Time with a million keys against a thousand", taking_over, "at most", 1.5)

    views = _over_all(geometric_mean, (against_flink(results, view) for view in COMPARED_VIEWS))
    yield Target("Geometric mean of Nexmark as views", "Rate against Flink SQL", views, "at least", 1)
    view_cost = ratio(results.figure("view-growth.small"), results.figure("view-growth.large"))
    yield Target("A view over 100,000 rows against 10,000", "Time for each change", view_cost, "at most", 1.5)
