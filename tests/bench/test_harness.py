"""The benchmark's checks can fail, and its arithmetic is right. Nothing here asserts a speed."""

from xml.etree import ElementTree

import pytest

from bench.agreement import Digest, latest_by_key
from bench.errors import BenchError, Disagreement
from bench.report import PAGE, with_tables
from bench.report.chart import chart
from bench.report.targets import targets
from bench.results import RESULTS, Results, Run, Series
from bench.sections.growth import GROWTHS
from bench.timing import Sample, steady_span
from bench.workloads import COMPARED, CORE
from headrace.testing import TopologyTest

ROWS = [("a", 1, {"n": 1}), ("b", 2, {"n": 2}), ("b", 3, {"n": 2})]
# The test kit takes rows, and the Debezium workload has change records: test_on_kafka.py runs that one.
WORKLOADS = [*CORE.values(), GROWTHS[1].workload(5, 0)]


def digest(rows, with_key_and_time=True):
    made = Digest(with_key_and_time)
    made.add(rows)
    return made


def series(*rates):
    return Series(1000, [Run(rate, 1.0, 1.0, 100.0) for rate in rates])


def test_the_same_rows_agree_in_any_order():
    digest(reversed(ROWS)).require(digest(ROWS), "it")


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:2],
        [*ROWS, ROWS[0]],
        [ROWS[0], ROWS[1], ROWS[1]],
        [("z", 1, {"n": 1}), *ROWS[1:]],
        [("a", 1, {"m": 1}), *ROWS[1:]],
        [("a", 1, {"n": 2}), ("b", 2, {"n": 1}), ROWS[2]],
    ],
    ids=["lost", "repeated", "one for another", "key", "field's name", "swapped values"],
)
def test_other_rows_disagree(rows):
    with pytest.raises(Disagreement):
        digest(rows).require(digest(ROWS), "it")


def test_no_swap_of_values_between_rows_or_fields_goes_unseen():
    for n in range(1, 5000):
        right = digest([("a", n, {"x": n, "y": 0}), ("b", n, {"x": 0, "y": 0})])
        assert digest([("a", n, {"x": 0, "y": 0}), ("b", n, {"x": n, "y": 0})]) != right
        assert digest([("a", n, {"x": 0, "y": n}), ("b", n, {"x": 0, "y": 0})]) != right


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
@pytest.mark.soak
def test_a_topology_gives_its_oracles_rows(workload, monkeypatch):
    for name, value in {**workload.variables, "RESULTS": "results"}.items():
        monkeypatch.setenv(name, value)
    events = list(workload.generate(12_000 if workload.name != "scatter-gather" else 300))
    [sink] = [line.split()[2] for line in workload.topology.read_text().splitlines() if line.startswith("CREATE SINK")]
    with TopologyTest.from_file(workload.topology) as test:
        for stream, time_ms, _, data in events:
            test.send(stream, data, time=time_ms)
        rows = test.rows(sink)
    assert len(rows) >= 3
    assert rows == [data for _, _, data in workload.oracle(events)]


def test_the_timed_span_leaves_out_warm_up_and_the_last_commit():
    samples = [Sample(time_s, 0, read, read) for time_s, read in [(0, 0), (5, 10), (6, 30), (7, 60), (8, 90), (9, 100)]]
    assert steady_span(samples, 0, 100) == (samples[1], samples[4])
    assert steady_span(samples, 20, 100) == (samples[2], samples[4])
    assert steady_span(samples, 70, 100) is None


def test_input_that_is_read_but_not_through_a_repartition_is_still_timed():
    samples = [Sample(0, 0, 0, 0), Sample(1, 0, 60, 0), Sample(2, 0, 100, 10), Sample(5, 0, 100, 80)]
    assert steady_span([*samples, Sample(6, 0, 100, 100)], 0, 100) == (samples[1], samples[3])


def test_targets_go_by_the_median_and_a_missing_figure_is_not_met():
    logins = {"headrace": series(90, 200, 900), "quix": series(20), "kafka-streams": series(125)}
    found = list(targets(Results(series={"logins": logins})))
    assert [(one.reached, one.verdict) for one in found[2:4]] == [(200 / 125, "met"), (10, "**missed**")]
    assert {one.verdict for one in found[:2] + found[4:]} == {"not measured"}


def test_the_mean_is_geometric_and_the_worst_is_named():
    rates = {name: {"headrace": series(100), "kafka-streams": series(100)} for name in COMPARED}
    rates["map"]["headrace"], rates["rooms"]["headrace"] = series(51_200), series(50)
    mean, worst, *_ = targets(Results(series=rates))
    assert (mean.reached, mean.verdict) == (pytest.approx(2), "met")
    assert (worst.reached, worst.verdict) == (0.5, "**missed**")


def test_a_compacted_topic_comes_to_the_latest_row_of_each_key_that_is_left():
    assert list(latest_by_key([*ROWS, ("a", 4, {}), ("c", 5, {"n": 3})])) == [ROWS[2], ("c", 5, {"n": 3})]


def test_the_page_and_the_chart_are_those_of_the_results_file():
    results, page = Results.load(RESULTS), PAGE.read_text()
    assert with_tables(page, results) == page, "run `python -m bench report`"
    assert chart(results) == PAGE.with_suffix(".svg").read_text()
    assert with_tables(page, Results(series={"map": {"headrace": series(7)}})) != page
    with pytest.raises(BenchError, match="markers"):
        with_tables(page.replace("<!-- /rates -->", ""), results)


def test_bars_are_in_proportion():
    drawn = ElementTree.fromstring(chart(Results(series={"map": {"headrace": series(400), "quix": series(200)}})))
    ours, theirs = [int(shape.get("width")) for shape in drawn if shape.tag.endswith("rect")][-2:]
    assert ours == 2 * theirs
