"""A late record is one dead letter, though its rows are refused in several slots and at different times."""

from random import Random

import pytest

from headrace.deployment.rescale import rescale
from headrace.runtime.dataflow import late_letters
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, TRANSACTION_TIMEOUT_MS, Cluster
from tests.simulation.test_lost_topics import app_of

TWO_KEYS = """
@source(type='kafka'{}) define stream A (k string, g string);
from A#window.timeBatch(100) select k, count() as n group by k insert into ByK;
from A#window.timeBatch(100) select g, count() as n group by g insert into ByG;
"""
LATE_COUNT = 12


def with_late_records(seed=0, options=""):
    cluster = Cluster(TWO_KEYS.format(options), Random(seed), slots=3, live_wait_ms=100, commit_ms=20)
    cluster.broker.create("A", 3)
    for _ in range(3):
        cluster.add_worker()
    cluster.run(500)
    closed_ms = cluster.now_ms - 1000
    cluster.produce("A", 0, {"k": "a", "g": "a"}, cluster.now_ms)
    assert cluster.run_until(lambda: cluster.rows("ByK") and cluster.rows("ByG"))
    cluster.run(1000)
    for number in range(LATE_COUNT):
        rows = [{"k": k, "g": str(number)} for k in "abcdef"]
        cluster.produce("A", number % 3, rows, closed_ms)
    return cluster


def assert_one_letter_each(cluster):
    def origins():
        headers = (dict(letter.headers) for letter in cluster.records(f"{APP}.dead-letters"))
        return sorted((one["cause"], int(one["partition"]), int(one["offset"])) for one in headers)

    expected = [(b"late", partition, offset + (partition == 0)) for partition in range(3) for offset in range(4)]
    cluster.run_until(lambda: len(origins()) >= LATE_COUNT)
    cluster.run(3000)
    assert origins() == expected


@pytest.mark.parametrize("options", ["", ", key='k'", ", key='k', on.late='dead-letter'"])
def test_a_record_that_several_workers_refuse_is_one_letter(options):
    cluster = with_late_records(options=options)

    assert_one_letter_each(cluster)
    assert len(cluster.records(f"{APP}.late-letters")) >= LATE_COUNT
    assert cluster.total("dead_letters") == {"late": LATE_COUNT}


@pytest.mark.parametrize("seed", range(6))
def test_it_is_one_letter_through_accidents(seed):
    cluster = with_late_records(seed)
    Accidents(cluster, 300, most=6)

    assert_one_letter_each(cluster)


@pytest.mark.parametrize("slots", [3, 2])
def test_a_letter_is_remembered_by_the_next_owner_and_by_a_rescale(slots):
    cluster = with_late_records()
    cluster.fetch_size = lambda partition, at_most: 0 if ".shuffle." in partition[0] and partition[1] else at_most
    assert cluster.run_until(lambda: cluster.records(f"{APP}.dead-letters"))
    for process in cluster.living:
        process.kill()
    cluster.run(TRANSACTION_TIMEOUT_MS + 200)
    cluster.fetch_size, cluster.settings = lambda partition, at_most: at_most, {}
    rescale(app_of(cluster), cluster.plan, slots)
    cluster.add_worker()

    assert_one_letter_each(cluster)


def test_the_letters_that_are_no_longer_remembered_are_deleted(monkeypatch):
    monkeypatch.setattr(late_letters, "MOST_REMEMBERED", 2)
    cluster = with_late_records(options=", on.late='dead-letter'")

    assert_one_letter_each(cluster)
    # The offset before them is left too, as in a shuffle.
    assert cluster.run_until(lambda: len(cluster.records(f"{APP}.late-letters")) == 3)
    cluster.run(20_000)
    assert len(cluster.records(f"{APP}.late-letters")) == 3
