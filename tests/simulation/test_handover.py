"""Rows that pass between the slots of one worker in memory."""

from collections import Counter

import pytest

from headrace.runtime.dataflow.parcels import decode_parcel
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.test_wide import SOURCE, TWO_SHUFFLES, Totals


def parcels_with_rows(app):
    topics = [name for name in app.own_topics() if ".shuffle." in name]
    parcels = (decode_parcel(record.value) for topic in topics for record in app.cluster.records(topic))
    return [parcel for parcel in parcels if parcel.rows]


def test_a_worker_with_every_slot_writes_no_row_that_has_run():
    app = Totals(6, 1, 6, TWO_SHUFFLES)
    app.send(500)

    app.check_answer()
    assert app.cluster.total("shuffled_chunks").total() == 1000
    assert not parcels_with_rows(app)


def test_rows_go_through_the_topic_only_while_there_is_a_second_worker():
    app = Totals(4, 1, 4, TWO_SHUFFLES)
    second = app.cluster.add_worker()
    assert app.cluster.run_until(lambda: second.worker.status.slots)
    app.send(200)
    app.check_answer()
    written = parcels_with_rows(app)
    second.stop()
    app.cluster.run(2000)
    app.send(200)

    app.check_answer()
    assert written
    assert parcels_with_rows(app) == written


@pytest.mark.parametrize("reads_copies", [True, False])
@pytest.mark.parametrize("point", ["before commit", "after commit"])
@pytest.mark.parametrize("commits", [2, 3, 5])
def test_rows_that_wait_at_a_commit_run_once_after_a_kill(commits, point, reads_copies):
    app = Totals(3, 1, 4, TWO_SHUFFLES, batch_records=2, commit_ms=2, quick_commit_ms=2)
    cluster, [first], passed = app.cluster, app.cluster.living, []
    cluster.run(500)
    # Rows pile up behind the empty partition, and the slots then send them at different paces.
    app.filled_partitions = 3

    def accident(process, at):
        if process is first and at == point and parcels_with_rows(app):
            passed.append(at)
            if len(passed) == commits:
                first.kill()

    def fetch_size(partition, at_most):
        return 0 if ".shuffle." in partition[0] and not (reads_copies or first.is_gone) else at_most

    cluster.accident, cluster.fetch_size = accident, fetch_size
    app.send(600)
    assert cluster.run_until(lambda: first.is_gone)
    assert all(parcel.is_copy for parcel in parcels_with_rows(app))
    cluster.add_worker()

    app.check_answer()


@pytest.mark.parametrize("stops", [1, 2])
def test_a_late_row_that_waits_in_a_copy_is_not_taken_for_one_that_has_run(stops):
    sql = """partition with (v % 1 of A) begin
        from A#str:tokenize(repeat('a,', 120), ',') select v insert into Out;
    end;"""
    cluster = Cluster(SOURCE + sql, slots=2, batch_records=10, commit_ms=2, quick_commit_ms=2)
    cluster.broker.create("A", 1)
    worker = cluster.add_worker()
    cluster.run(1000)
    [shuffle] = (topic for topic in cluster.broker.topics if ".shuffle." in topic)

    def copied():
        parcels = [decode_parcel(record.value) for record in cluster.records(shuffle)]
        return {row[1] for parcel in parcels for row in parcel.batch.chunks}

    # The receiver falls behind, and the late row's copy follows one that claims its place.
    cluster.fetch_size = lambda partition, at_most: 0 if partition[0] == shuffle else at_most
    for values in (range(60), [-1]):
        for v in values:
            cluster.produce("A", 0, {"k": "a", "v": v}, EPOCH_MS + v)
        while values[-1] not in copied():
            cluster.run(1)
    # The next owners read all but that last copy.
    log = max(cluster.broker.topics[shuffle].partitions, key=lambda log: len(log.records))
    log.open["in the way"] = log.records[-1].offset
    for _ in range(stops):
        worker.stop()
        cluster.fetch_size = lambda partition, at_most: at_most
        worker = cluster.add_worker()
        cluster.run(1500)
    del log.open["in the way"]
    cluster.run(1500)

    assert Counter(row["v"] for row in cluster.rows("Out")) == dict.fromkeys(range(-1, 60), 120)


def test_rows_that_were_left_in_the_topic_run_before_those_that_are_handed_over():
    app = Totals(4, 2, 4, batch_records=5)
    cluster = app.cluster
    cluster.fetch_size = lambda partition, at_most: 0 if ".shuffle." in partition[0] else at_most
    app.send(200)
    cluster.run(1000)
    cluster.living[1].stop()
    app.start_ms = cluster.now_ms
    app.send(200)
    cluster.run(7000)
    assert not cluster.records("Out")
    cluster.fetch_size = lambda partition, at_most: 1
    app.start_ms = cluster.now_ms
    app.send(200)

    app.check_answer()


def test_senders_hold_back_for_a_receiver_whose_rows_fan_out():
    sql = """partition with (v % 1 of A) begin
        from A#str:tokenize(repeat('a,', 300), ',') select v insert into Out;
    end;"""
    app = Totals(6, 1, 6, SOURCE + sql, batch_records=10, held_bytes=20_000)
    app.cluster.run(500)
    app.send(1000)

    def held_rows():
        return sum(slot.held_rows for slot in app.cluster.living[0].worker._session.slots.values())

    while not held_rows():
        app.cluster.run(1)
    app.cluster.run(40)
    assert 0 < held_rows() < 120


@pytest.mark.parametrize("workers", [1, 2])
def test_a_chunk_that_is_too_large_for_the_topic_is_refused_on_any_number_of_workers(workers):
    sql = """
    partition with (k of A) begin from A select v % 2 as g, repeat(k, v) as text insert into Long; end;
    partition with (g of Long) begin from Long select length(text) as size insert into Out; end;"""
    cluster = Cluster(SOURCE + sql, slots=2)
    cluster.broker.create("A", 1)
    for _ in range(workers):
        cluster.add_worker()
    cluster.run(2000)
    for v in (2, 3_900_000, 4):
        cluster.produce("A", 0, {"k": "€", "v": v}, EPOCH_MS)

    cluster.run(3000)
    assert cluster.rows("Out") == [{"size": 2}, {"size": 4}]
    assert [dict(letter.headers)["cause"] for letter in cluster.records(f"{APP}.dead-letters")] == [b"too-large"]
