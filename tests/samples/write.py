"""Stops an app in mid-work and saves all that it has stored, as this release's sample.

    python -m tests.samples.write

Run it for each release that adds a stored format. The samples of earlier releases stay as they are.
"""

import gzip
from importlib.metadata import version
from pathlib import Path

from msgspec import msgpack

from headrace.deployment.description import read_description
from headrace.deployment.unfinished_rows import rows_in_shuffles
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.names import Names
from headrace.state.records import CHECKPOINT
from tests.deployment.shop import SHOP, shop_events
from tests.simulation.cluster import APP, TRANSACTION_TIMEOUT_MS, Cluster
from tests.simulation.memory_log import MemoryLog

_EVENTS, _BEFORE_THE_STOP = 480, 510
# Too long for a record's key, and for one record.
_LONG_NAME, _LONG_TEXT = "n" * 1100, "t" * 300_000
# The last source keeps its records whole, so the shop's patterns and sessions store their keys' last changes.
_ADDED = """
CREATE VIEW Takings AS
SELECT o.customer, sum(CAST(o.cents AS decimal(12, 2))) AS paid, max(o.cents) AS largest,
    count(DISTINCT o.item) AS items
FROM Orders o JOIN Payments p ON p.id = o.id GROUP BY o.customer;
CREATE SOURCE Parcels WITH (type='kafka', time='at') (at long);
INSERT INTO ParcelSizes SELECT count() AS n FROM Parcels#window.batch();
"""


def _events():
    events = shop_events(_EVENTS)
    odd = {
        _BEFORE_THE_STOP - 100: ("Profiles", {"customer": _LONG_NAME, "tier": "long name"}),
        _BEFORE_THE_STOP - 99: ("Profiles", {"customer": "wordy", "tier": _LONG_TEXT}),
        _BEFORE_THE_STOP + 1: ("Visits", {"customer": _LONG_NAME, "page": "home"}),
        _BEFORE_THE_STOP + 2: ("Visits", {"customer": "wordy", "page": "home"}),
    }
    for number, (stream, data) in odd.items():
        events[number] |= {"stream": stream, "data": data}
    return events


def produce(cluster, events):
    for event in events:
        cluster.produce(event["stream"], event["partition"], event["data"], event["time"])


def waiting_in_shuffles(cluster):
    log = MemoryLog(cluster.broker)
    checkpoints = [CHECKPOINT_FORMAT.decode(slot[CHECKPOINT]) for _, slot in sorted(cluster.hashes.hashes.items())]
    return rows_in_shuffles(log, read_description(log, Names(APP)).shuffles, [one.progress for one in checkpoints])


def _stopped_in_mid_work(text, events):
    cluster = Cluster(text, slots=2, history_wait_ms=0, live_wait_ms=0)
    for stream in sorted({event["stream"] for event in events}):
        cluster.broker.create(stream, 3)
    first, second = cluster.add_worker(), cluster.add_worker()
    for some in (events[:100], events[100 : _BEFORE_THE_STOP - 30]):
        produce(cluster, some)
        cluster.run(3000)
    produce(cluster, events[_BEFORE_THE_STOP - 30 : _BEFORE_THE_STOP])
    # One worker goes on for a moment, and what it sends to the other stays in the shuffles.
    cluster.run(150)
    first.kill()
    cluster.run(300)
    second.kill()
    cluster.run(TRANSACTION_TIMEOUT_MS + 200)
    assert waiting_in_shuffles(cluster)
    for log in cluster.broker.topics[Names(APP).changelog].partitions:
        log.compact(log.end // 2)
    return cluster


def _dumped(topic):
    partitions = [
        [log.start, log.end, [[r.offset, r.key, r.value, r.timestamp_ms] for r in log.read(log.start, None)[0]]]
        for log in topic.partitions
    ]
    return {"incarnation": topic.incarnation, "config": topic.config, "partitions": partitions}


def main():
    text, events = SHOP.read_text() + _ADDED, _events()
    cluster = _stopped_in_mid_work(text, events)
    sample = {
        "topology": text,
        "events_before": events[:_BEFORE_THE_STOP],
        "events_after": events[_BEFORE_THE_STOP:],
        "wall_clock_ms": cluster.now_ms,
        "topics": {name: _dumped(topic) for name, topic in cluster.broker.topics.items()},
        "offsets": [[*partition, *committed] for partition, committed in cluster.broker.group.offsets.items()],
        "redis": cluster.hashes.hashes,
    }
    path = Path(__file__).with_name(f"{version('headrace')}.msgpack.gz")
    path.write_bytes(gzip.compress(msgpack.encode(sample), mtime=0))
    print(f"wrote {path.name}, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
