"""Release 0.1.0 gave a shuffle a partition for each pair of slots. The rows that it left in them all run, once."""

import gzip
import json
from pathlib import Path
from random import Random

import pytest
from msgspec import msgpack

from headrace.deployment.rescale import rescale
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.dataflow.parcels import decode_parcel
from headrace.state.records import CHECKPOINT
from tests.cluster.reference import by_key
from tests.deployment.shop import SINKS
from tests.samples.test_samples import in_one_process, restored
from tests.samples.write import produce, waiting_in_shuffles
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP
from tests.simulation.test_lost_topics import app_of

SAMPLE = msgpack.decode(gzip.decompress(Path(__file__).with_name("0.1.0.msgpack.gz").read_bytes()))


@pytest.fixture(scope="module")
def expected():
    return in_one_process(SAMPLE)[0]


def shuffles(cluster):
    return {name: topic for name, topic in cluster.broker.topics.items() if ".shuffle." in name}


def shuffle_positions(cluster):
    """In each slot's last checkpoint."""
    logs = cluster.broker.committed(f"{APP}.changelog")
    last = ([record.value for record in records if record.key == CHECKPOINT][-1] for records in logs)
    positions = (CHECKPOINT_FORMAT.decode(one).progress.positions for one in last)
    return [{name: at for name, at in one.items() if ".shuffle." in name} for one in positions]


def finish(cluster, expected):
    produce(cluster, SAMPLE["events_after"])
    cluster.run_until(lambda: all(len(cluster.records(sink)) >= len(rows) for sink, rows in expected.items()))
    cluster.run(600)
    for sink, field in SINKS.items():
        # A rescale may move a task, and with it the partition of its rows that have no key.
        in_turn = sorted(filter(None, cluster.broker.committed(sink)), key=lambda records: records[0].timestamp_ms)
        found = ((record.timestamp_ms, json.loads(record.value)) for records in in_turn for record in records)
        assert by_key(found, field) == by_key(expected[sink], field), sink


def test_the_sample_has_unread_rows_in_partitions_that_are_still_written_and_in_others():
    cluster, with_rows = restored(SAMPLE), set()
    for name, position in (pair for one in shuffle_positions(cluster) for pair in one.items()):
        topic, _, number = name.rpartition(":")
        unread, _ = cluster.broker.partition((topic, int(number))).read(position.read_to, None)
        with_rows.update(int(number) for record in unread if decode_parcel(record.value).rows)

    assert with_rows & {0, 1} and with_rows & {2, 3}


def test_the_other_partitions_are_read_to_their_ends_and_then_forgotten(expected):
    cluster = restored(SAMPLE)
    ends = {name: [log.end for log in topic.partitions[2:]] for name, topic in shuffles(cluster).items()}
    worker = cluster.add_worker()
    finish(cluster, expected)

    def is_one_position_a_shuffle():
        topics = ([name.rpartition(":")[0] for name in one] for one in shuffle_positions(cluster))
        return all(len(set(one)) == len(one) for one in topics)

    assert cluster.run_until(is_one_position_a_shuffle)
    assert {name: [log.end for log in topic.partitions[2:]] for name, topic in shuffles(cluster).items()} == ends
    worker.stop()
    assert not waiting_in_shuffles(cluster)
    counts = {sink: len(cluster.records(sink)) for sink in SINKS}
    successor = cluster.add_worker()
    cluster.run(1000)
    assert successor.worker.status.ready and not successor.meter.totals["query_rows_in"]
    assert {sink: len(cluster.records(sink)) for sink in SINKS} == counts


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 12))])
def test_accidents_during_the_upgrade_change_nothing(expected, seed):
    cluster = restored(SAMPLE)
    cluster.random = Random(seed)
    Accidents(cluster, 300, most=8)
    cluster.add_worker()
    cluster.add_worker()
    cluster.run(400)

    finish(cluster, expected)


def test_a_rescale_empties_them_and_leaves_one_partition_for_each_receiver(expected):
    cluster = restored(SAMPLE)
    rescale(app_of(cluster), cluster.plan, 3)
    cluster.add_worker()

    finish(cluster, expected)
    assert {len(topic.partitions) for topic in shuffles(cluster).values()} <= {1, 3}
