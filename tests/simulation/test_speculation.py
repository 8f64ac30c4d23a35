"""Under a backlog a slot runs before the others have read as far. No committed row may show that."""

import json
from collections import Counter, defaultdict
from random import Random

import pytest

from headrace.runtime import session, speculation, worker
from headrace.runtime.dataflow.hashing import SlotsByKey
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.soak import scenario_of

SOURCE = "@source(type='kafka', key='k') define stream A (k string, v long);"
RUNNING = "from A select k, v, sum(v) as total group by k insert into Out;"
WINDOWS = "from A#window.timeBatch(1 sec) select k, max(v) as v, sum(v) as total group by k insert into Out;"
EVENTS, SLOTS = 30_000, SlotsByKey(3)
START_MS = EPOCH_MS - 365 * 86_400_000
SLOW = ("A", 0)
FAST_KEY = next(key for key in "abcdefgh" if SLOTS[key] == 2)


@pytest.fixture
def ahead(monkeypatch):
    """Counts the runs that went beyond what all slots had read."""
    counts, time_of = Counter(), speculation.Speculation._time_of

    def counted(self, now_ms, slot):
        watermark, start_ms = time_of(self, now_ms, slot)
        counts["runs"] += watermark > min(one.read_through for one in speculation._keyed_sources(sessions[self]))
        return watermark, start_ms

    sessions, run = {}, speculation.Speculation.run

    def noted(self, session, *rest):
        sessions[self] = session
        return run(self, session, *rest)

    monkeypatch.setattr(speculation.Speculation, "_time_of", counted)
    monkeypatch.setattr(speculation.Speculation, "run", noted)
    monkeypatch.setattr(speculation, "_MEASURED_RECORDS", 100)
    monkeypatch.setattr(worker, "_MOST_BATCHES_A_TURN", 2)
    return counts


def backlog(query, seed=0, *, null_at=None, written_at=None, **settings):
    """Event `v` has the time `v`, and `written_at` moves some in the log. Returns the events' keys too."""
    random, written_at = Random(seed), written_at or {}
    cluster = Cluster(SOURCE + query, random, slots=3, batch_records=100, history_wait_ms=2000, **settings)
    cluster.broker.create("A", 3)
    cluster.fetch_size = lambda partition, at_most: min(at_most, 15 if partition == SLOW else 40)
    keys = [FAST_KEY if v == null_at or v in written_at else random.choice("abcdefgh") for v in range(EVENTS)]
    for v in sorted(range(EVENTS), key=lambda v: written_at.get(v, v)):
        log = cluster.broker.partition(SLOW if v == null_at else ("A", SLOTS[keys[v]]))
        value = json.dumps({"k": keys[v], "v": v}).encode()
        log.append(None if v == null_at else keys[v].encode(), value, START_MS + v, None, None)
    return cluster, keys


def expected(query, keys):
    totals, rows = Counter(), {}
    for v, key in enumerate(keys):
        group = key if query == RUNNING else (key, v // 1000)
        totals[group] += v
        rows[v if query == RUNNING else group] = {"k": key, "v": v, "total": totals[group]}
    return by_key(rows.values())


def by_key(rows):
    found = defaultdict(list)
    for row in rows:
        found[row["k"]].append(row)
    return found


def assert_right(cluster, query, keys):
    wanted = expected(query, keys)
    cluster.run_until(lambda: len(cluster.rows("Out")) >= sum(map(len, wanted.values())))
    assert by_key(cluster.rows("Out")) == wanted
    assert not cluster.total("late_events") and not cluster.records(f"{APP}.dead-letters")


def recoveries(cluster):
    return sum(process.meter.recoveries for process in cluster.processes)


@pytest.mark.parametrize("commit_ms", [5, 500])
@pytest.mark.parametrize("query", [RUNNING, WINDOWS])
def test_an_orderly_backlog_runs_ahead_and_is_never_done_again(ahead, query, commit_ms):
    cluster, keys = backlog(query, commit_ms=commit_ms)
    cluster.add_worker()

    assert_right(cluster, query, keys)
    assert ahead["runs"] > 10 and not recoveries(cluster)


@pytest.mark.parametrize("commit_ms", [5, 40, 500])
@pytest.mark.parametrize("query", [RUNNING, WINDOWS])
def test_a_null_key_behind_what_has_run_undoes_that_once(ahead, query, commit_ms):
    cluster, keys = backlog(query, null_at=15_000, commit_ms=commit_ms)
    cluster.add_worker()

    assert_right(cluster, query, keys)
    assert ahead["runs"] > 10 and cluster.records(f"{APP}.detour")
    assert recoveries(cluster) == 1


@pytest.mark.parametrize("query", [RUNNING, WINDOWS])
def test_an_event_that_waiting_would_have_put_in_order_is_not_late(ahead, query):
    cluster, keys = backlog(query, written_at={14_000: 25_000})
    cluster.add_worker()

    assert_right(cluster, query, keys)
    assert recoveries(cluster) == 1


def test_nothing_that_ran_ahead_of_a_stalled_partition_is_committed(ahead):
    cluster, keys = backlog(RUNNING, null_at=15_000, commit_ms=300)
    log, usual = cluster.broker.partition(SLOW), cluster.fetch_size
    process = cluster.add_worker()
    while ahead["runs"] < 10:
        assert cluster.now_ms < EPOCH_MS + 10_000
        cluster.run(1)
    [slow] = (one for one in process.worker._session.inputs if one.partition == SLOW)
    read_to = json.loads(log.records[slow.position].value)["v"]
    cluster.fetch_size = lambda partition, at_most: 0 if partition == SLOW else at_most

    cluster.run(5000)
    assert recoveries(cluster) == 1 and all(row["v"] < read_to for row in cluster.rows("Out"))
    cluster.fetch_size = usual
    assert_right(cluster, RUNNING, keys)


@pytest.mark.parametrize("change", ["stop", "join"])
def test_slots_that_are_ahead_are_handed_over_with_their_work(ahead, change):
    cluster, keys = backlog(RUNNING)
    first = cluster.add_worker()
    while ahead["runs"] < 10:
        assert cluster.now_ms < EPOCH_MS + 10_000
        cluster.run(1)
    if change == "stop":
        first.stop()
        assert cluster.rows("Out")
    cluster.add_worker()

    assert_right(cluster, RUNNING, keys)
    assert not recoveries(cluster)


@pytest.mark.parametrize("seed", range(6))
def test_one_answer_on_two_workers_through_accidents(ahead, seed):
    cluster, keys = backlog(RUNNING, seed, null_at=[None, 5000, 20_000][seed % 3], commit_ms=30)
    Accidents(cluster, 1500, most=4)
    cluster.add_worker()
    cluster.add_worker()

    assert_right(cluster, RUNNING, keys)


def test_rows_that_reach_a_log_never_run_ahead(ahead):
    cluster, _ = backlog(RUNNING + "@sink(type='log') define stream Seen (v long); from A select v insert into Seen;")
    cluster.add_worker()

    cluster.run_until(lambda: cluster.total("events_in")["A"] == EVENTS)
    assert cluster.total("events_in")["A"] == EVENTS and not ahead["runs"]


@pytest.mark.parametrize("first", [0, *(pytest.param(n, marks=pytest.mark.soak) for n in range(100, 4000, 100))])
def test_random_programs_give_one_answer(ahead, monkeypatch, first):
    monkeypatch.setattr(speculation, "_MEASURED_RECORDS", 1)
    monkeypatch.setattr(session, "_BACKLOG_BATCHES", 0)
    for seed in range(first, first + 100):
        scenario = scenario_of(seed)
        if "key='" in scenario.text:
            scenario.is_live = False
            scenario.settings |= {"batch_records": 2}
            scenario.run()
    assert ahead["runs"] > 10
