"""Under a backlog a slot runs before the others have read as far. No committed row may show that."""

import json
from collections import Counter, defaultdict
from random import Random

import pytest

from headrace.runtime import session, speculation, worker
from headrace.runtime.dataflow.hashing import SlotsByKey
from headrace.runtime.dataflow.order import AFTER_ALL
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.programs import FIELDS
from tests.simulation.scenario import Scenario
from tests.simulation.seeds import seeds

SOURCE = "@source(type='kafka', key='k') define stream A (k string, v long);"
RUNNING = "from A select k, v, sum(v) as total group by k insert into Out;"
WINDOWS = "from A#window.timeBatch(1 sec) select k, max(v) as v, sum(v) as total group by k insert into Out;"
EVENTS, SLOTS = 30_000, SlotsByKey(3)
START_MS = EPOCH_MS - 365 * 86_400_000
SLOW = ("A", 0)
FAST_KEY = next(key for key in "abcdefgh" if SLOTS[key] == 2)


@pytest.fixture
def ahead(monkeypatch):
    """Counts the `runs` that went beyond what all slots had read, and the times that work was `undone`."""
    counts, time_of = Counter(), speculation.Speculation._time_of

    def counted(self, now_ms, slot):
        watermark, start_ms = time_of(self, now_ms, slot)
        counts["runs"] += watermark > min(one.read_through for one in speculation._keyed_sources(sessions[self]))
        return watermark, start_ms

    sessions, run = {}, speculation.Speculation.run

    def noted(self, session, *rest):
        sessions[self] = session
        return run(self, session, *rest)

    def failed(self, error):
        counts["undone"] += 1
        fail(self, error)

    fail = worker.Worker._fail
    monkeypatch.setattr(worker.Worker, "_fail", failed)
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


@pytest.mark.parametrize("commit_ms", [5, 500])
@pytest.mark.parametrize("query", [RUNNING, WINDOWS])
def test_an_orderly_backlog_runs_ahead_and_is_never_done_again(ahead, query, commit_ms):
    cluster, keys = backlog(query, commit_ms=commit_ms)
    cluster.add_worker()

    assert_right(cluster, query, keys)
    assert ahead["runs"] > 10 and not ahead["undone"]


@pytest.mark.parametrize("commit_ms", [5, 40, 500])
@pytest.mark.parametrize("query", [RUNNING, WINDOWS])
def test_a_null_key_behind_what_has_run_undoes_that_once(ahead, query, commit_ms):
    cluster, keys = backlog(query, null_at=15_000, commit_ms=commit_ms)
    cluster.add_worker()

    assert_right(cluster, query, keys)
    assert ahead["runs"] > 10 and cluster.records(f"{APP}.detour")
    assert ahead["undone"] == 1


@pytest.mark.parametrize("query", [RUNNING, WINDOWS])
def test_an_event_behind_its_watermark_undoes_what_has_run_ahead(ahead, query):
    cluster, keys = backlog(query, written_at={14_000: 25_000})
    cluster.add_worker()

    assert_right(cluster, query, keys)
    assert ahead["undone"] == 1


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
    assert ahead["undone"] == 1 and all(row["v"] < read_to for row in cluster.rows("Out"))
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
    assert not ahead["undone"]


@pytest.mark.parametrize("seed", range(6))
def test_one_answer_on_two_workers_through_accidents(ahead, seed):
    cluster, keys = backlog(RUNNING, seed, null_at=[None, 5000, 20_000][seed % 3], commit_ms=30)
    Accidents(cluster, 1500, most=4)
    cluster.add_worker()
    cluster.add_worker()

    assert_right(cluster, RUNNING, keys)


def test_a_partition_that_ends_catches_up_while_another_stays_busy(ahead):
    cluster, keys = backlog(RUNNING, commit_ms=20)
    busy = cluster.broker.partition(("A", SLOTS[FAST_KEY]))
    for v in range(EVENTS, 4 * EVENTS):
        keys.append(FAST_KEY)
        busy.append(FAST_KEY.encode(), json.dumps({"k": FAST_KEY, "v": v}).encode(), START_MS + v, None, None)
    usual = cluster.fetch_size

    def taking_time(partition, at_most):
        cluster.now_ms += partition != SLOW and cluster.total("events_in")["A"] > EVENTS * 0.9
        return usual(partition, at_most)

    cluster.fetch_size = taking_time
    cluster.add_worker()

    assert_right(cluster, RUNNING, keys)
    assert ahead["runs"] > 10 and not ahead["undone"]


@pytest.mark.parametrize(
    "logging",
    [
        "@sink(type='log') define stream Seen (v long); from A select v insert into Seen;",
        "from A#log('OFF', 'seen') select v insert into Seen;",
        "partition with (k of A) begin from every a=A#log('OFF', 'seen') -> b=A select b.v insert into Seen; end;",
    ],
)
def test_rows_that_reach_a_log_never_run_ahead(ahead, logging):
    cluster, _ = backlog(RUNNING + logging)
    cluster.add_worker()

    cluster.run_until(lambda: cluster.total("events_in")["A"] == EVENTS)
    assert cluster.total("events_in")["A"] == EVENTS and not ahead["runs"]


KEYED_SOURCES = "".join(f"@source(type='kafka', key='k') define stream {name} {FIELDS};" for name in "AB")
KEYED_QUERIES = [
    "from A select k, v, sum(v) as total group by k insert into Out;",
    "partition with (k of A) begin from A#window.length(3) select k, sum(v) as total insert into Out; end;",
    "from A#window.timeBatch(200) select k, count() as n group by k insert into Out;",
    "from A#window.time(300) as a join B#window.time(300) as b on a.k == b.k select a.k, a.v, b.g insert into Out;",
    "@PrimaryKey('k') define table T (k string, v long); from B select k, v update or insert into T on T.k == k;"
    "from A as a join T as t on a.k == t.k select a.k, a.g, t.v insert into Out;",
    "partition with (k of A, k of B) begin from every a=A -> b=B[v > a.v] select a.k, b.v insert into Out; end;",
]


@pytest.mark.parametrize("hundred", seeds(20, always=[0]))
def test_random_input_and_accidents_give_one_answer(ahead, monkeypatch, hundred):
    # These inputs are too short to show a density, and no answer may rest on that estimate.
    monkeypatch.setattr(speculation.Speculation, "_within_reach", lambda *_: AFTER_ALL)
    monkeypatch.setattr(session, "_BACKLOG_BATCHES", -1)
    for seed in range(100 * hundred, 100 * hundred + 100):
        scenario = Scenario(seed, KEYED_SOURCES + KEYED_QUERIES[seed % len(KEYED_QUERIES)], slots=2 + seed % 5 // 3)
        scenario.settings |= {"batch_records": 2}
        scenario.run()
    assert ahead["runs"] > 10
