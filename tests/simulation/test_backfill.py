"""A backfill's progress and time left."""

import logging
from itertools import product

import pytest

from headrace.deployment.app import App
from headrace.deployment.status import app_status
from headrace.runtime.backfill import Backfill, BackfillTracker, combined
from headrace.runtime.settings import Services, Settings
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.memory_log import MemoryLog


def test_the_time_left_allows_for_what_producers_add():
    tracker = BackfillTracker()

    assert tracker.note("inputs", 0, 600_000, 0).sentence == "0% of 600,000 records read"
    backfill = tracker.note("inputs", 20_000, 590_000, 10_000)

    assert backfill.sentence == "3% of 610,000 records read, 2,000 a second, about 10 min left"
    assert tracker.note("inputs", 30_000, 700_000, 15_000).sentence.endswith("not gaining")
    assert tracker.note("others", 9_000_000, 700_000, 16_000).records_per_s is None


def test_a_busy_app_that_keeps_up_has_no_backfill():
    tracker = BackfillTracker()

    assert [tracker.note("inputs", 100_000 * second, 50_000 * bool(second), 1000 * second) for second in range(9)] == [
        None
    ] * 9


def test_the_slowest_worker_sets_the_time_left():
    whole = combined([Backfill(0, 1000, 100, 100), None, Backfill(1000, 1000, 10, 10)])

    assert (whole.fraction, whole.records_per_s, whole.left_s) == (1 / 3, 110, 100)


def slow_cluster(records, **settings):
    """Each slot has a partition of so many records. A worker reads 100 a second, one partition after the other."""
    cluster = Cluster("CREATE STREAM In (id long); INSERT INTO Out SELECT id FROM In;", **settings)
    cluster.broker.create("In", settings["slots"])
    for partition, number in product(range(settings["slots"]), range(records)):
        cluster.produce("In", partition, {"id": number}, EPOCH_MS - records + number)
    fetches_ms = [0]

    def one_in_10_ms(partition, at_most):
        has_turn = partition != ("In", 1) or len(fetches_ms) > records
        if is_due := has_turn and cluster.now_ms >= fetches_ms[-1] + 10:
            fetches_ms.append(cluster.now_ms)
        return int(is_due)

    cluster.fetch_size, cluster.patience_ms = one_in_10_ms, lambda timeout_ms: 1
    return cluster


def test_status_gives_the_time_left_while_a_slot_waits_for_its_turn():
    cluster = slow_cluster(600, slots=2)
    cluster.add_worker()
    cluster.run(1000)
    log = MemoryLog(cluster.broker)
    log.owners = lambda: {0: "worker-0", 1: "worker-0"}
    services = Services(log, cluster.hashes, clock_ms=lambda: cluster.now_ms, sleep_ms=cluster.run)

    status = app_status(App(Settings(APP), services, log), cluster.plan)

    assert 600 in [slot.lag_records for slot in status.slots]
    assert status.backfill.records_per_s == pytest.approx(100, abs=20)
    assert status.backfill.left_s == pytest.approx(9.5, abs=2)


def test_a_worker_tells_its_progress_from_where_it_began(caplog):
    caplog.set_level(logging.INFO)
    cluster = slow_cluster(1500, slots=1, start=EPOCH_MS - 1000)
    worker = cluster.add_worker().worker
    cluster.run(4000)

    backfill = worker.status.backfill
    assert backfill.read_records + backfill.left_records == 1000
    assert (backfill.fraction, backfill.left_s) == (pytest.approx(0.4, abs=0.05), pytest.approx(6, abs=1.5))
    cluster.run(8000)
    assert worker.status.backfill is None
    assert "% of 1,000 records read" in caplog.text and "backfill: caught up" in caplog.text
