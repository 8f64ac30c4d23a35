"""Every example gives its expected rows from files and on Kafka."""

import json
from collections import Counter
from operator import itemgetter

import pytest

from headrace.load import load_file
from tests.cli.commands import beside, headrace
from tests.cluster.test_views import latest
from tests.harness import ROOT, eventually

EXAMPLES = sorted(path.parent for path in ROOT.glob("topologies/*/expected.jsonl"))
# One of each sort: a pattern, a view, a function of batches and a table. `make soak` has the rest.
ON_KAFKA_IN_CI = {"fraud", "revenue", "scoring", "debezium"}
SLOTS = 3
each_example = pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)


def events_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def in_order(events):
    """Kafka keeps no order between partitions. Rows of one time have one key, so the stable sort keeps theirs."""
    return sorted(events, key=itemgetter("stream", "time"))


def rows_after(changes, view):
    rows = Counter()
    for change in (change for change in changes if change["stream"] == view):
        rows[tuple(change["data"].values())] += change["weight"]
    return +rows


def test_every_example_has_its_files_and_a_line_in_the_readme():
    folders = sorted(path.parent for path in ROOT.glob("topologies/*/topology.sql"))
    readme = (ROOT / "topologies/README.md").read_text()
    assert folders == EXAMPLES
    assert len(folders) >= 9
    assert [folder.name for folder in folders if f"]({folder.name}/" not in readme] == []


@each_example
def test_from_files(folder):
    outcome = headrace("run", folder / "topology.sql", "--input", folder / "events.jsonl")
    assert (outcome.status, outcome.err, outcome.events) == (0, "", events_of(folder / "expected.jsonl"))


@pytest.mark.parametrize(
    "folder",
    [pytest.param(one, id=one.name, marks=() if one.name in ON_KAFKA_IN_CI else pytest.mark.soak) for one in EXAMPLES],
)
def test_on_kafka(folder, deployment):
    file, expected = folder / "topology.sql", events_of(folder / "expected.jsonl")
    streams = load_file(file).streams.values()
    for stream in streams:
        # The harness's topics keep the examples' old timestamps for ever.
        for topic in [*(one for source in stream.sources for one in source.topics), *(s.topic for s in stream.sinks)]:
            deployment.create_topic(topic, SLOTS)
    assert beside(deployment, "send", file, "--input", folder / "events.jsonl").status == 0

    worker = deployment.start_worker(file, "--partitions", SLOTS).wait_ready()
    sent = sum("stream" in event for event in events_of(folder / "events.jsonl"))
    eventually(lambda: worker.metric("headrace_events_in_total") == sent)
    assert worker.metric("headrace_dead_letters_total") == 0
    if any("weight" in event for event in expected):
        # A view's changes merge in other ways on a worker, so its rows are compared.
        for view in {event["stream"] for event in expected}:
            eventually(lambda view=view: latest(deployment, view) == rows_after(expected, view), what=view)
        assert worker.metric("headrace_dead_letters_total") == 0
        return
    eventually(lambda: worker.metric("headrace_events_out_total") >= len(expected))
    assert worker.metric("headrace_dead_letters_total") == 0
    assert worker.stop() == 0

    assert in_order(beside(deployment, "tail", file, "--no-follow").events) == in_order(expected)
