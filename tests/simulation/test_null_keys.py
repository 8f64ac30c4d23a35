"""Producers spread records with a null key over all partitions, whatever key the source declares."""

import json
from collections import Counter
from random import Random

import pytest

from headrace.deployment.rescale import rescale
from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.dataflow.hashing import SlotsByKey
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, EPOCH_MS, TRANSACTION_TIMEOUT_MS, Cluster
from tests.simulation.test_lost_topics import app_of

SOURCE = "@source(type='kafka', key='k'{}) define stream A (k string);"
TOTALS = SOURCE.format("") + "@info(name='total') from A select k, count() as n group by k insert into Out;"
WINDOWS = (
    SOURCE.format(", lateness='5 sec'")
    + "@info(name='total') from A#window.timeBatch(10 sec) select k, count() as n group by k insert into Out;"
)


def scattered(sql, random, workers=2):
    cluster = Cluster(sql, random, slots=3, batch_records=7)
    cluster.broker.create("A", 6)
    keys = Counter[str | None]()
    for number in range(40):
        rows = [{"k": random.choice(["a", "b", "c", None])} for _ in range(random.choice([1, 1, 1, 3]))]
        keys.update(row["k"] for row in rows)
        cluster.produce("A", random.randrange(6), rows, EPOCH_MS + number)
    for _ in range(workers):
        cluster.add_worker()
    return cluster, keys


def totals(cluster):
    return Counter((row["k"], row["n"]) for row in cluster.rows("Out"))


@pytest.mark.parametrize("seed", range(4))
def test_each_key_has_one_running_total_under_accidents(seed):
    cluster, keys = scattered(TOTALS, Random(seed))
    Accidents(cluster, 1500, most=6)

    assert cluster.run_until(lambda: {(k, n) for k, n in keys.items()} <= totals(cluster).keys())
    cluster.run(3000)
    assert len(totals(cluster)) == totals(cluster).total()
    assert {k: max(n for key, n in totals(cluster) if key == k) for k in keys} == keys


@pytest.mark.parametrize("workers", [1, 3])
def test_with_no_lateness_a_record_with_a_null_key_runs_in_its_turn(workers):
    sql = "@source(type='kafka', key='k') define stream A (k string, v long);"
    cluster = Cluster(sql + "from A select v, sum(v) as total group by k insert into Out;", slots=3)
    cluster.broker.create("A", 3)
    for _ in range(workers):
        cluster.add_worker()
    cluster.run(1000)
    own = SlotsByKey(3)["a"]
    for v in range(30):
        key, partition = (b"a", own) if v % 4 else (None, v % 3)
        value = json.dumps({"k": "a", "v": v}).encode()
        cluster.broker.partition(("A", partition)).append(key, value, cluster.now_ms, None, None)
        cluster.run(5)

    cluster.run_until(lambda: len(cluster.rows("Out")) >= 30)
    assert cluster.rows("Out") == [{"v": v, "total": v * (v + 1) // 2} for v in range(30)]
    assert cluster.records(f"{APP}.detour") and not cluster.total("late_events")


def test_a_zero_with_a_sign_takes_the_detour_to_the_slot_of_zero():
    sql = "@source(type='kafka', key='x') define stream A (x double);"
    cluster = Cluster(sql + "partition with (x of A) begin from A select count() as n insert into Out; end;", slots=4)
    cluster.broker.create("A", 4)
    for key in "0.0", "-0.0", "0.0":
        log = cluster.broker.partition(("A", SlotsByKey(4)[key]))
        log.append(key.encode(), f'{{"x": {key}}}'.encode(), cluster.now_ms, None, None)
    cluster.add_worker()

    cluster.run_until(lambda: len(cluster.rows("Out")) >= 3)
    assert cluster.rows("Out") == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert cluster.records(f"{APP}.detour")


def stopped_with_rows_held():
    cluster, keys = scattered(WINDOWS, Random(1))
    cluster.run(2000)
    for process in cluster.living:
        process.kill()
    cluster.run(TRANSACTION_TIMEOUT_MS + 200)
    assert cluster.records(f"{APP}.detour") and not cluster.rows("Out")
    cluster.settings = {}
    return cluster, keys


@pytest.mark.parametrize("slots", [3, 2, 1])
def test_each_key_has_one_total_for_a_window_across_a_restart_or_a_rescale(slots):
    cluster, keys = stopped_with_rows_held()
    rescale(app_of(cluster), cluster.plan, slots)
    cluster.add_worker()

    cluster.run(18_000)
    assert totals(cluster) == Counter(keys.items())


def test_the_declared_key_is_not_removed_while_rows_are_in_the_detour():
    cluster, _ = stopped_with_rows_held()
    cluster.plan = split(load_text(WINDOWS.replace(", key='k'", "")))

    with pytest.raises(HeadraceError, match="rows are on their way to `total`"):
        cluster.add_worker().turn()


BACKLOG = """
@source(type='kafka', key='k') define stream A (k string, second long);
from A#window.timeBatch(1 sec) select k, second, count() as n group by k, second insert into Out;
"""


def backlog(random, null_share):
    """12 s of last year. The partitions of slot 0 are fetched slowly."""
    cluster = Cluster(BACKLOG, random, slots=3, batch_records=200, history_wait_ms=2000)
    cluster.broker.create("A", 3)
    cluster.fetch_size = lambda partition, at_most: min(at_most, 10) if partition == ("A", 0) else at_most
    counts = Counter[tuple[str, int]]()
    for number in range(12_000):
        key, second, time_ms = random.choice("abcdefgh"), number // 1000, EPOCH_MS - 365 * 86_400_000 + number
        is_null = random.random() < null_share
        log = cluster.broker.partition(("A", random.randrange(3) if is_null else SlotsByKey(3)[key]))
        log.append(
            None if is_null else key.encode(), json.dumps({"k": key, "second": second}).encode(), time_ms, None, None
        )
        counts[key, second] += 1
    return cluster, sorted((*group, n) for group, n in counts.items())


@pytest.mark.parametrize(
    ("workers", "null_share", "kills"), [(1, 0.001, False), (1, 0.3, True), (2, 0.3, False), (2, 0.01, True)]
)
def test_a_record_with_a_null_key_is_not_late_under_a_backlog(workers, null_share, kills):
    cluster, expected = backlog(Random(workers), null_share)
    for _ in range(workers):
        cluster.add_worker()
    if kills:
        assert cluster.run_until(lambda: cluster.rows("Out"))
        assert len(cluster.rows("Out")) < len(expected)
        cluster.living[0].kill()
        cluster.add_worker()

    cluster.run_until(lambda: len(cluster.rows("Out")) >= len(expected))
    assert cluster.records(f"{APP}.detour") and not cluster.records(f"{APP}.dead-letters")
    assert sorted((row["k"], row["second"], row["n"]) for row in cluster.rows("Out")) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_late_event_in_a_backlog_runs_before_the_commit_that_has_read_it(seed):
    cluster = Cluster(TOTALS, random := Random(seed), slots=3, batch_records=20, commit_ms=2)
    cluster.broker.create("A", 3)
    cluster.fetch_size = lambda partition, at_most: min(at_most, 7)
    counts = Counter(keys := random.choices("abcdefgh", k=3000))
    for number, key in enumerate(keys):
        time_ms = EPOCH_MS - 10_000 + number - random.choice([0, 0, 500])
        log = cluster.broker.partition(("A", SlotsByKey(3)[key]))
        log.append(key.encode(), json.dumps({"k": key}).encode(), time_ms, None, None)
    for share in (0.2, 0.4, 0.6):
        worker = cluster.add_worker()
        while len(cluster.records("Out") if "Out" in cluster.broker.topics else ()) < share * len(keys):
            cluster.run(1)
        worker.kill()
    cluster.add_worker()

    cluster.run_until(lambda: len(cluster.rows("Out")) >= len(keys), 5000)
    assert cluster.total("late_events")
    assert totals(cluster) == Counter((key, n + 1) for key, count in counts.items() for n in range(count))
