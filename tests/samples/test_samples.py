"""Each sample is all that an earlier release had stored for a stopped app. This one must go on from it.

The bytes are loaded into the simulation's broker, since a real one would not give them their old offsets and topic ids.
"""

import gzip
import json
import re
from pathlib import Path

import pytest
from msgspec import msgpack

from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.dataflow.peers import HEARTBEAT_FORMAT
from headrace.state.records import CHECKPOINT, space_of
from headrace.testing import TopologyTest
from tests.cluster.reference import by_key
from tests.deployment.shop import SINKS
from tests.samples.write import produce, waiting_in_shuffles
from tests.simulation.cluster import APP, Cluster

SAMPLES = sorted(Path(__file__).parent.glob("*.msgpack.gz"))
ENTRY_VERSIONS = {"0.1.0": {1, 2, 3}, "0.2.0": {1, 2, 3, 4}}
NEW_PARTS = {"0.1.0": (), "0.2.0": ("times", "since")}


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request):
    release = request.param.name.removesuffix(".msgpack.gz")
    return msgpack.decode(gzip.decompress(request.param.read_bytes())) | {"release": release}


def restored(sample):
    cluster = Cluster(sample["topology"])
    cluster.now_ms = sample["wall_clock_ms"]
    for name, dumped in sample["topics"].items():
        cluster.broker.create(name, len(dumped["partitions"]), dumped["config"])
        topic = cluster.broker.topics[name]
        topic.incarnation = dumped["incarnation"]
        for log, (start, end, records) in zip(topic.partitions, dumped["partitions"], strict=True):
            for log.end, key, value, timestamp_ms in records:
                log.append(key, value, timestamp_ms)
            log.start, log.end = start, end
    cluster.broker.group.offsets = {(topic, number): (at, mark) for topic, number, at, mark in sample["offsets"]}
    cluster.hashes.hashes.update({name: dict(records) for name, records in sample["redis"].items()})
    return cluster


def in_one_process(sample):
    with TopologyTest.from_text(sample["topology"]) as test:
        for event in sample["events_before"] + sample["events_after"]:
            test.send(event["stream"], event["data"], time=event["time"])
        test.advance()
        views = {name: test.view(name) for name in re.findall(r"CREATE VIEW (\w+)", sample["topology"])}
        return {sink: [(one.time_ms, one.data) for one in test.results(sink)] for sink in SINKS}, views


def test_there_is_a_sample():
    assert SAMPLES


def test_the_sample_has_every_format(sample):
    cluster = restored(sample)
    records = [record for slot in sample["redis"].values() for record in slot.items()]
    entries = {key: value for key, value in records if key[:1] == b"\x92"}
    spaces = set(map(space_of, entries))
    assert {space.rpartition("/")[2] for space in spaces} >= {
        *("window", "groups", "rows", "attempts", "buckets", "pages", "timers", "timers-pages", "started"),
        *NEW_PARTS[sample["release"]],
    }
    assert {value[0] for value in entries.values()} == ENTRY_VERSIONS[sample["release"]]
    assert waiting_in_shuffles(cluster)
    assert None in [record.value for record in cluster.records(f"{APP}.changelog")]
    checkpoints = [CHECKPOINT_FORMAT.decode(value) for key, value in records if key == CHECKPOINT]
    assert any(at.resume < at.read_to for one in checkpoints for at in one.progress.positions.values())
    reports = [
        report for one in cluster.records(f"{APP}.clock") for report in HEARTBEAT_FORMAT.decode(one.value).reports
    ]
    assert {report.slot for report in reports} == {0, 1}
    assert max(report.latest[0] for report in reports) == sample["events_before"][-1]["time"]


@pytest.mark.parametrize("source", ["redis", "changelog"])
def test_a_worker_goes_on_from_it_with_the_rows_of_one_process(sample, source):
    cluster, (expected, views) = restored(sample), in_one_process(sample)
    if source == "changelog":
        cluster.hashes.hashes.clear()
    assert all(0 < len(cluster.records(sink)) < len(rows) for sink, rows in expected.items())
    produce(cluster, sample["events_after"])
    worker = cluster.add_worker()
    cluster.run_until(lambda: all(len(cluster.records(sink)) >= len(rows) for sink, rows in expected.items()))
    cluster.run(600)
    for sink, field in SINKS.items():
        found = ((record.timestamp_ms, json.loads(record.value)) for record in cluster.records(sink))
        assert by_key(found, field) == by_key(expected[sink], field), sink
    for name, rows in views.items():
        latest = {record.key: json.loads(record.value) for record in cluster.records(name)}.values()
        assert rows and sorted(tuple(row.values()) for row in latest) == sorted(tuple(row.values()) for row in rows)
    assert worker.meter.rebuilds == (2 if source == "changelog" else 0)
