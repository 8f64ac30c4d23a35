"""The tables of docs/performance.md, each by the name in its markers."""

from collections.abc import Callable
from typing import Final

from bench.nexmark.views import VIEWS, View
from bench.report.markdown import number, table
from bench.report.targets import PROCESSORS, against_flink, ratio, targets
from bench.results import Results, Series
from bench.sections import slots
from bench.sections.growth import GROWTHS
from bench.workloads import COMPARED


def _rate(series: Series) -> str:
    rates = [run.events_per_s / 1000 for run in series.runs if run.events_per_s]
    spread = f" ({min(rates):.0f} to {max(rates):.0f})" if len(rates) > 1 else ""
    return number(ratio(series.rate, 1000), 1) + spread


def _setting(results: Results) -> str:
    return table(["Measured with", ""], list(results.setting.items()))


def _rates(results: Results) -> str:
    def row(name: str) -> list[str]:
        against = ratio(results.of(name).rate, results.of(name, "kafka-streams").rate)
        return [COMPARED[name].title, *(_rate(results.of(name, one)) for one in PROCESSORS), number(against, 2)]

    return table(["Work", *PROCESSORS.values(), "Headrace / Kafka Streams"], map(row, COMPARED))


def _cpu(results: Results) -> str:
    def row(name: str) -> list[str]:
        sizes = (number(results.of(name, one).events or None) for one in ("headrace", "quix"))
        return [COMPARED[name].title, *(number(results.of(name, one).cpu_us, 1) for one in PROCESSORS), *sizes]

    return table(["Work", *PROCESSORS.values(), "Events", "Events for Quix Streams"], map(row, COMPARED))


def _targets(results: Results) -> str:
    rows = (
        [
            one.work,
            one.measure,
            f"{one.test} {one.bound:g}{one.unit}",
            number(one.reached, 0 if one.unit == " MB" else 2),
            one.verdict,
        ]
        for one in targets(results)
    )
    return table(["Work", "Measure", "Target", "Reached", "Verdict"], rows)


def _details(results: Results) -> str:
    def figure(name: str, decimals: int = 0, unit: str = "") -> str:
        return number(results.figure(name), decimals, unit)

    def rate(name: str) -> str:
        return number(results.of(name).rate, unit=" events/s")

    def view_rates(*cases: str) -> list[str]:
        return [figure(f"view-growth.{case}", unit=" changes/s") for case in cases]

    def latencies(percentile: str) -> list[str]:
        return [figure(f"latency.{name}.{percentile}_ms", unit=" ms") for name in ("headrace", "kafka-streams")]

    sizes = f"{figure('overflow.state_mb')} MB of state: a cache of {figure('overflow.cache_mb')} MB against all cached"
    takeovers = figure("takeover.many.s", 2, " s"), figure("takeover.few.s", 2, " s")
    rows = [
        ["Median latency: Headrace against Kafka Streams", *latencies("p50")],
        ["p99 latency: Headrace against Kafka Streams", *latencies("p99")],
        *(
            [
                f"Median latency through a shuffle: {title}",
                *(figure(slots.figure_name(*one), unit=" ms") for one in runs),
            ]
            for title, *runs in slots.COMPARISONS
        ),
        *([growth.title, *(rate(workload.name) for workload in reversed(growth.pair()))] for growth in GROWTHS),
        ["A view over 100,000 rows against 10,000", *view_rates("large", "small")],
        ["That view with a cache of 8 MB against all cached", *view_rates("overflowing", "large")],
        [sizes, rate("overflowing"), rate("cached")],
        [
            "`headrace check` against the imports",
            figure("check.headrace.s", 2, " s"),
            figure("check.imports.s", 2, " s"),
        ],
        [f"Takeover: {figure('takeover.many.keys')} keys against 1,000", *takeovers],
        [
            "[Scoring with scikit-learn](../topologies/scoring/scoring.sql), in process: by batch against by row",
            *(figure(f"scoring.{form}", unit=" events/s") for form in ("batch", "rows")),
        ],
    ]
    return table(["Comparison", "Measured", "Against"], [row for row in rows if row[1]])


def _nexmark(results: Results) -> str:
    def row(view: View) -> list[str]:
        name = view.query.name
        events, time_s = (results.figure(f"nexmark.{name}.{one}") for one in ("events", "kafka_s"))
        as_views = (results.figure(f"views.{name}.{one}") for one in ("headrace", "flink"))
        rates = (number(ratio(rate, 1000)) for rate in (ratio(events, time_s), *as_views))
        return [name, view.query.title, number(events), *rates, number(against_flink(results, view), 2)]

    return table(["Query", "Name", "Events read", "Event query", "View", "Flink SQL", "View / Flink"], map(row, VIEWS))


TABLES: Final[dict[str, Callable[[Results], str]]] = {
    "setting": _setting,
    "rates": _rates,
    "cpu": _cpu,
    "targets": _targets,
    "details": _details,
    "nexmark": _nexmark,
}
