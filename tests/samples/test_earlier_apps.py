"""Small apps that release 0.1.0 ran and stopped. Going on from what it stored gives the rows of one unbroken run.

NAME.yaml has the program, and the events `before` and `after` the stop as [ms, stream, data]. NAME.msgpack.gz is what
0.1.0 stored, in the form that write.py gives.
"""

import gzip
import json
from pathlib import Path

import pytest
from msgspec import msgpack

from headrace.testing import TopologyTest
from tests.samples.test_samples import restored
from tests.samples.write import produce

APPS = sorted(Path(__file__).with_name("0.1.0-apps").glob("*.msgpack.gz"))


def rows_after_the_stop(sample, sinks):
    stop_ms = sample["events_before"][-1]["time"]
    with TopologyTest.from_text(sample["topology"]) as test:
        for event in sample["events_before"] + sample["events_after"]:
            test.send(event["stream"], event["data"], time=event["time"])
        test.advance()
        return {
            sink: [(one.time_ms, one.data) for one in test.results(sink) if one.time_ms > stop_ms] for sink in sinks
        }


def in_any_order(rows):
    return sorted(json.dumps(row, sort_keys=True) for row in rows)


@pytest.mark.parametrize("source", ["redis", "changelog"])
@pytest.mark.parametrize("path", APPS, ids=lambda path: path.name.partition(".")[0])
def test_a_worker_goes_on_with_no_reset(path, source):
    sample = msgpack.decode(gzip.decompress(path.read_bytes()))
    cluster = restored(sample)
    if source == "changelog":
        cluster.hashes.hashes.clear()
    sinks = [name for name, stream in cluster.plan.topology.streams.items() if stream.sinks]
    expected = rows_after_the_stop(sample, sinks)
    assert any(expected.values())
    seen = {sink: {id(record) for record in cluster.records(sink)} for sink in sinks}

    def new_rows(sink):
        records = (record for record in cluster.records(sink) if id(record) not in seen[sink])
        return [(record.timestamp_ms, json.loads(record.value)) for record in records]

    produce(cluster, sample["events_after"])
    cluster.add_worker()
    cluster.run_until(lambda: all(len(new_rows(sink)) >= len(rows) for sink, rows in expected.items()))
    cluster.run(600)
    for sink in sinks:
        assert in_any_order(new_rows(sink)) == in_any_order(expected[sink]), sink
