"""Turns the statuses of an endpoint's workers into Prometheus samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from headrace.plan.model import Partition, Topology
from headrace.runtime.status import LATENCY_BOUNDS_S, Status
from headrace.service.loop import Statuses
from headrace.service.metrics import CAUSES, SECTIONS, Known, Latency, Metric


class WorkerCollector(Collector):
    def __init__(self, topology: Topology, statuses: Callable[[], Statuses]) -> None:
        self._statuses = statuses
        blocks = (node.queries if isinstance(node, Partition) else (node,) for node in topology.nodes)
        self._known: Mapping[Known | None, Sequence[str]] = {
            "sources": [name for name, stream in topology.streams.items() if stream.sources],
            "sinks": [name for name, stream in topology.streams.items() if stream.sinks],
            "queries": [*(query.name for block in blocks for query in block), *topology.views],
            "causes": CAUSES,
            None: (),
        }

    def collect(self) -> Iterator[Family]:
        by_pid = self._statuses()
        statuses = list(by_pid.values())
        for section in SECTIONS.values():
            for metric in section:
                yield _histogram(metric, statuses) if isinstance(metric, Latency) else self._sum(metric, statuses)
        yield from _process_families(list(by_pid))

    def _sum(self, metric: Metric, statuses: Sequence[Status]) -> Family:
        totals: dict[tuple[object, ...], float] = {(value,): 0 for value in self._known[metric.known]}
        for status in statuses:
            for labels, value in metric.read(status):
                totals[labels] = totals.get(labels, 0) + value
        family_class = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
        family = family_class(metric.name, metric.help, labels=metric.labels)
        for labels, total in totals.items():
            family.add_metric([str(value) for value in labels], total)
        return family


def _histogram(metric: Latency, statuses: Sequence[Status]) -> Family:
    histograms = [metric.read(status) for status in statuses]
    counts = accumulate(map(sum, zip(*(histogram.counts for histogram in histograms), strict=True)))
    buckets = list(zip([*map(str, LATENCY_BOUNDS_S), "+Inf"], counts, strict=True))
    return HistogramMetricFamily(metric.name, metric.help, buckets, sum(histogram.sum_s for histogram in histograms))


def _process_families(pids: Sequence[int]) -> Iterator[Family]:
    """The client library's own `process_*` metrics, for each worker process."""
    families: dict[str, Family] = {}
    for number, pid in enumerate(pids):
        for family in ProcessCollector(pid=pid.__int__, registry=None).collect():
            merged = families.setdefault(family.name, Family(family.name, family.documentation, family.type))
            for sample in family.samples:
                merged.add_sample(sample.name, {"process": str(number)}, sample.value)
    yield from families.values()
