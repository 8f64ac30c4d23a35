"""What bounds a worker's memory and transactions, what it reports while halted, and results that a topic refuses."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaError

from headrace.cli.status import _table
from headrace.connectors.kafka.admin import topic_info
from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.log import Aborted, Outgoing
from headrace.connectors.redis.failures import RedisRefusal
from headrace.deployment.app import App
from headrace.deployment.status import app_status
from headrace.errors import Outage
from headrace.runtime.dataflow.batch import PlacedBatch
from headrace.runtime.dataflow.parcels import Claim, Parcel, decode_parcel, encode_parcel
from headrace.runtime.dataflow.sealed import seal
from headrace.runtime.settings import Services, Settings
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.memory_log import MemoryLog

COUNTS = "from A select k, count() as n group by k insert into Out;"
HOUR_MS = 3_600_000


def cluster_of(sql, options="", app="", **settings):
    source = f"@source(type='kafka'{options}) define stream A (k string);"
    cluster = Cluster(app + source + sql, **{"slots": 1} | settings)
    cluster.broker.create("A", 1)
    return cluster


def send(cluster, count, k="a"):
    for _ in range(count):
        cluster.produce("A", 0, {"k": k}, cluster.now_ms)


def test_a_worker_with_no_slot_forgets_what_it_has_heard():
    cluster = cluster_of(COUNTS, slots=2)
    workers = [cluster.add_worker() for _ in range(3)]
    for _ in range(100):
        send(cluster, 1)
        cluster.run(100)
    [spare] = [one.worker for one in workers if not one.worker.status.slots]
    places = spare._peers.places
    assert places.latest[0] > cluster.now_ms - 1000
    assert len(places._recent) < 5


def test_lag_grows_while_redis_is_down_and_is_kept_while_kafka_is_too():
    cluster = cluster_of(COUNTS)
    worker = cluster.add_worker().worker
    down = set()

    def accident(process, point):
        if point.removeprefix("before ") in down:
            raise Outage("down")

    def lag_after(duration_ms):
        cluster.run(duration_ms)
        return worker.status.phase, sum(one.lag_records for slot in worker.status.slots for one in slot.inputs)

    cluster.accident = accident
    send(cluster, 1)
    assert lag_after(1000) == ("running", 0)
    down.add("get")
    assert lag_after(6000) == ("paused", 0)
    send(cluster, 40)
    assert lag_after(3000) == ("paused", 40)
    down.add("end_offsets")
    assert lag_after(3000) == ("paused", 40)
    down.clear()
    assert lag_after(3000) == ("running", 0)


@pytest.mark.parametrize("call", ["count", "size_bytes"])
def test_a_measurement_that_redis_refuses_does_not_end_the_worker(call):
    cluster, refused = cluster_of(COUNTS), []

    def accident(process, point):
        if point == f"before {call}":
            refused.append(point)
            raise RedisRefusal("refused")

    cluster.accident = accident
    worker = cluster.add_worker().worker
    send(cluster, 1)
    cluster.run(3000)
    assert refused and worker.status.phase == "running"


@pytest.mark.parametrize("sink", ["key='k'", "key='k', headers.h='x'"], ids=["quick", "careful"])
@pytest.mark.parametrize(
    ("config", "key", "ahead_ms", "cure"),
    [
        ({"cleanup.policy": "compact,delete"}, None, 0, "`key`"),
        ({"message.timestamp.after.max.ms": "60000"}, "b", 120_000, "after.max.ms"),
        ({"message.timestamp.before.max.ms": "60000"}, "b", -120_000, "before.max.ms"),
        # It would be too old by the time of the commit.
        ({"message.timestamp.before.max.ms": "60000"}, "b", -59_900, "before.max.ms"),
    ],
)
def test_a_result_that_its_topic_would_refuse_is_dead_lettered_alone(sink, config, key, ahead_ms, cure):
    cluster = cluster_of(f"@sink(type='kafka', {sink}) define stream Out (k string); from A insert into Out;")
    cluster.broker.create("Out", 1, config)
    for k, time_ms in [("a", EPOCH_MS), (key, EPOCH_MS + ahead_ms), ("c", EPOCH_MS)]:
        cluster.produce("A", 0, {"k": k}, time_ms)
    cluster.add_worker()
    cluster.run(1000)
    [headers] = (dict(letter.headers) for letter in cluster.records(f"{APP}.dead-letters"))
    assert cluster.rows("Out") == [{"k": "a"}, {"k": "c"}]
    assert headers["cause"] == b"unwritable" and cure in headers["error"].decode()


@pytest.mark.parametrize(
    ("config", "limits_ms"),
    [
        ({"before.max.ms": 2**63 - 1, "after.max.ms": HOUR_MS}, (None, HOUR_MS)),
        ({"difference.max.ms": 5}, (5, 5)),
        ({"type": "LogAppendTime", "after.max.ms": HOUR_MS}, (None, None)),
    ],
)
def test_the_limits_on_timestamps_are_read_from_a_topics_settings(config, limits_ms):
    settings = {f"message.timestamp.{name}": str(value) for name, value in config.items()}
    topic = topic_info("", 1, {"max.message.bytes": "1", **settings})
    assert (topic.most_before_ms, topic.most_after_ms) == limits_ms


def test_rows_that_fail_under_a_backlog_have_their_records_in_their_letters():
    cluster = cluster_of("from A select sum(cast(k as int)) as total insert into Out;")
    cluster.add_worker()
    # The first record is fetched again, and the second is at hand.
    for text in ("one", "two"):
        send(cluster, 500, "1")
        cluster.produce("A", 0, {"k": text, "undeclared": 1}, cluster.now_ms)
        send(cluster, 500, "1")
        cluster.run(3000)
    letters = cluster.records(f"{APP}.dead-letters")
    assert [dict(letter.headers)["offset"] for letter in letters] == [b"500", b"1501"]
    assert [letter.value for letter in letters] == [b'{"k": "one", "undeclared": 1}', b'{"k": "two", "undeclared": 1}']


def test_a_refusal_by_the_broker_names_a_cure():
    for code, cure in [(KafkaError.INVALID_RECORD, "`key`"), (KafkaError.INVALID_TIMESTAMP, "after.max.ms")]:
        error = explained(Connection("broker"), KafkaError(code), "write to Out")
        assert cure in error.hint and not isinstance(error, Outage)


@pytest.mark.parametrize("failing", ["poll", "send_offsets_to_transaction", "commit_transaction"])
def test_a_system_error_from_a_fenced_producer_only_aborts(failing):
    producer = Mock(**{f"{failing}.side_effect": SystemError("returned a result with an exception set")})
    producer.produce.side_effect = BufferError if failing == "poll" else None
    log = KafkaLog(Mock(client=lambda *_: producer, hide_secrets=str, options={}), APP, "worker")
    log.begin_session(1000)
    with pytest.raises(Aborted):
        log.send("Out", Outgoing.to_partition(0, [None], [b""], 1))
        log.commit({("A", 0): 1}, {})


def test_status_shows_no_size_if_redis_does_not_tell():
    cluster = cluster_of(COUNTS)
    cluster.hashes.size_bytes = lambda name: None
    worker = cluster.add_worker().worker
    send(cluster, 1)
    cluster.run(3000)
    assert [(slot.state_entries > 0, slot.state_bytes) for slot in worker.status.slots] == [(True, None)]
    log = MemoryLog(cluster.broker)
    log.owners = dict
    _, slot, total = _table(app_status(App(Settings(APP), Services(log, cluster.hashes), log), cluster.plan))
    assert slot.split()[4] == total.split()[-1] == "-"


def test_playback_increments_stop_at_the_wall_clock():
    ticks = "define trigger Tick at every 1 min; from Tick select triggered_time as at insert into Out;"
    cluster = cluster_of(
        f"{ticks} from A insert into Copies;", app="@App:playback(idle.time='1 sec', increment='1 hour')"
    )
    cluster.produce("A", 0, {"k": "a"}, EPOCH_MS - 600_000)
    cluster.add_worker()
    cluster.run(5000)
    assert [row["at"] - EPOCH_MS for row in cluster.rows("Out")] == [minute * 60_000 for minute in range(-9, 1)]


@pytest.mark.parametrize("odd", [2**80, -(2**80), "\ud800", {"a\udfff": [2**64]}])
def test_a_parcel_carries_values_that_msgpack_refuses(odd):
    batch = PlacedBatch([1, 1], [2, 2], [3, 4], [(), (5,)], [0, 1], ["key\ud800", None], [(odd, 1), [(odd, 1), (0, 1)]])
    claim = Claim(2**255 + 1, (1, 2, 3), 2**255, 1)
    found = decode_parcel(encode_parcel(Parcel(claim, seal(batch))))
    assert (found.claim, replace(found.batch, chunk_bytes=batch.chunk_bytes)) == (claim, batch)


def test_sources_and_sinks_that_a_worker_creates_keep_old_events_and_a_users_are_left_alone():
    cluster = Cluster("define stream A (k string); from A insert into Out; from A insert into Own;")
    cluster.broker.create("Own", 1, {"retention.ms": "5"})
    cluster.add_worker().turn()
    assert [cluster.broker.topics[name].config["retention.ms"] for name in ("A", "Out", "Own")] == ["-1", "-1", "5"]


@pytest.mark.parametrize(
    ("pad_bytes", "records", "most_read"), [(1, 2000, range(500, 2000)), (200_000, 400, range(1, 33))]
)
def test_a_stateless_app_reads_as_much_as_its_results_leave_room_for(pad_bytes, records, most_read):
    cluster, asked = cluster_of(f"from A select '{'x' * pad_bytes}' as pad insert into Out;"), []
    cluster.fetch_size = lambda partition, at_most: (partition[0] == "A" and asked.append(at_most)) or at_most
    worker = cluster.add_worker()
    # Idle turns prove nothing about the size.
    cluster.run(2000)
    send(cluster, records)
    assert cluster.run_until(lambda: worker.meter.totals["events_in"]["A"] == records)
    assert max(asked) in most_read
    assert len(cluster.records("Out")) == records
