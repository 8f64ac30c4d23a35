"""Whatever stops output is named in time, a slow function is paced, and a hot key is named."""

from functools import partial
from random import Random

import pytest

from headrace.connectors.kafka.log import Regrouped
from headrace.errors import Outage
from headrace.load import load_text
from headrace.runtime.stalls.hot_keys import HotKeys
from headrace.runtime.turn_pace import TurnPace, pace_ceiling
from headrace.state.errors import RedisFull
from tests.simulation.cluster import Cluster
from tests.simulation.soak import scenario_of

# What is left of the minute goes to a scrape and to the alert's evaluation.
IN_TIME_MS = 40_000
TOTALS = "CREATE STREAM A (k string, n long); INSERT INTO Out SELECT k, sum(n) AS n FROM A GROUP BY k;"
HELD = TOTALS.replace("STREAM A", "SOURCE A WITH (type='kafka', lateness='1 hour')")
SLOW = """
    CREATE FUNCTION slow[python] RETURN long { import time; time.sleep(data[0] / 1000); return data[0] };
    CREATE STREAM A (k string, n long);
"""


def started(text=TOTALS, workers=1, **settings):
    cluster = Cluster(text, **{"slots": 2, **settings})
    cluster.broker.create("A", 2)
    for _ in range(workers):
        cluster.add_worker()
    assert cluster.run_until(lambda: all(one.worker.status.slots and one.worker.status.ready for one in cluster.living))
    return cluster


def send(cluster, count=1, n=1, key_of="k{}".format):
    for number in range(count):
        cluster.produce("A", number % 2, {"k": key_of(number), "n": n}, cluster.now_ms)


def stalls(cluster):
    return cluster.processes[0].worker.status.stalls


def await_stall(cluster):
    assert cluster.run_until(partial(stalls, cluster), IN_TIME_MS)
    [stall] = stalls(cluster)
    return stall


def await_all_clear(cluster, row_count):
    assert cluster.run_until(lambda: len(cluster.rows("Out")) == row_count and not stalls(cluster), 10_000)


def fail_at(cluster, point, error):
    def accident(process, passed):
        if passed.startswith(point):
            raise error

    cluster.accident = accident


def trickle(cluster, topic, every_ms):
    """Each partition of the topic delivers one record in this time."""
    due_ms = {}

    def fetch_size(partition, at_most):
        if not partition[0].endswith(topic):
            return at_most
        if cluster.now_ms < due_ms.get(partition, 0):
            return 0
        due_ms[partition] = cluster.now_ms + every_ms
        return 1

    cluster.fetch_size = fetch_size


def causes_during(cluster, duration_ms):
    """Each different answer that the first worker gives meanwhile."""
    seen = set()
    for _ in range(duration_ms // 200):
        cluster.run(200)
        seen.add(" ".join(stall.cause for stall in stalls(cluster)))
    return seen


def fail_once(cluster, error):
    def accident(process, point):
        if point == "before get":
            del cluster.accident
            raise error

    cluster.accident = accident
    assert cluster.run_until(lambda: "accident" not in vars(cluster))


def test_a_transaction_that_a_producer_leaves_open():
    cluster = started()
    left_open = cluster.broker.begin()
    cluster.produce("A", 1, {"k": "a", "n": 1}, cluster.now_ms, left_open)
    send(cluster, 2)
    stall = await_stall(cluster)
    assert (stall.cause, stall.subject) == ("transaction", "A")
    assert "A partition 1" in stall.message
    cluster.broker.finish(left_open, "aborted")
    await_all_clear(cluster, 2)


def test_a_sender_that_hangs_and_stays_in_the_group():
    cluster = started(workers=2)
    hung = cluster.processes[1]
    hung.is_running = True
    send(cluster, 4)
    stall = await_stall(cluster)
    assert (stall.cause, stall.subject) == ("sender", f"slot {hung.worker.status.slots[0].slot}")
    assert hung.name in stall.message
    hung.is_running = False
    await_all_clear(cluster, 4)


def test_a_full_redis():
    cluster = started()
    fail_at(cluster, ("before apply", "before begin_apply", "before begin_rebuild"), RedisFull("Redis is full"))
    send(cluster)
    stall = await_stall(cluster)
    assert (stall.cause, stall.message) == ("redis-full", "Redis is full")
    del cluster.accident
    await_all_clear(cluster, 1)


def test_a_failure_that_comes_back_though_the_worker_looks_well_in_between():
    cluster = started()
    fail_at(cluster, "before commit", Outage("no commit gets through"))
    send(cluster)
    assert await_stall(cluster).message == "no commit gets through"
    for _ in range(50):
        cluster.run(200)
        assert stalls(cluster)
    del cluster.accident
    await_all_clear(cluster, 1)


def test_a_long_restore():
    cluster = started()
    send(cluster, 4)
    await_all_clear(cluster, 4)
    cluster.fetch_size = lambda partition, at_most: 0 if "changelog" in partition[0] else at_most
    cluster.hashes.drop("sim:slot:0")
    assert await_stall(cluster).cause == "restore"


def with_a_slow_rebuild(duration_ms):
    cluster = started(slots=1)
    send(cluster, 100)
    await_all_clear(cluster, 100)
    trickle(cluster, "changelog", duration_ms // cluster.broker.partition(("sim.changelog", 0)).end)
    return cluster


def with_a_slow_replay(duration_ms):
    cluster = started(HELD, slots=1)
    send(cluster, 100)
    cluster.run(6000)
    trickle(cluster, "A", duration_ms // 50)
    return cluster


@pytest.mark.parametrize("cycle_ms", [18_000, 25_000, 70_000])
def test_a_rebuild_that_fills_redis_each_time(cycle_ms):
    cluster = with_a_slow_rebuild(cycle_ms)
    fail_at(cluster, "before finish_rebuild", RedisFull("Redis is full"))
    cluster.hashes.drop("sim:slot:0")
    assert cluster.run_until(lambda: [one.cause for one in stalls(cluster)] == ["redis-full"], cycle_ms + 30_000)
    assert causes_during(cluster, 2 * cycle_ms) == {"redis-full"}
    del cluster.accident, cluster.fetch_size
    await_all_clear(cluster, 100)


@pytest.mark.parametrize(("error", "cause"), [(RedisFull("Redis is full"), "redis-full"), (Outage("no"), "retries")])
def test_a_failure_that_comes_back_each_time_that_held_rows_have_been_read_again(error, cause):
    cluster = with_a_slow_replay(19_000)

    def accident(process, point):
        inputs = process.worker._session.inputs if process.worker._session else []
        if point == "before get" and inputs and all(one.position >= 45 for one in inputs):
            raise error

    cluster.accident = accident
    assert cluster.run_until(lambda: [one.cause for one in stalls(cluster)] == [cause], IN_TIME_MS)
    assert causes_during(cluster, 60_000) == {cause}
    del cluster.accident, cluster.fetch_size
    assert cluster.run_until(lambda: not stalls(cluster), 20_000)


def test_a_failure_that_comes_back_whenever_slow_records_arrive():
    cluster = started(slots=1)
    worker, failed_ms = cluster.processes[0].worker, [cluster.now_ms]

    def accident(process, point):
        if point == "before commit" and any(one.position for one in worker._session.slots[0].sources):
            failed_ms.append(cluster.now_ms)
            raise Outage("no commit gets through")

    cluster.accident = accident
    cluster.fetch_size = lambda one, at_most: (
        0 if one[0] == "A" and cluster.now_ms < failed_ms[-1] + 21_000 else at_most
    )
    send(cluster)
    assert cluster.run_until(lambda: len(failed_ms) == 3, 50_000)
    cluster.run(200)
    assert causes_during(cluster, 50_000) == {"retries"}


def test_a_long_restore_after_an_outage_is_not_put_down_to_the_outage():
    cluster = with_a_slow_rebuild(100_000)
    fail_at(cluster, "before get", Outage("away"))
    assert await_stall(cluster).message == "away"
    del cluster.accident
    cluster.hashes.drop("sim:slot:0")
    cluster.run(16_000)
    assert causes_during(cluster, 30_000) == {"restore"}


def test_rebalances_that_are_far_apart_do_not_make_a_replaying_worker_join_anew():
    cluster = with_a_slow_replay(60_000)
    member = cluster.processes[0].log.member
    for _ in range(3):
        fail_once(cluster, Regrouped("the group changed"))
        assert causes_during(cluster, 25_000) <= {"", "restore"}
    assert cluster.processes[0].log.member is member


def test_held_rows_that_take_long_to_read_again():
    cluster = with_a_slow_replay(60_000)
    cluster.processes.pop().kill()
    cluster.broker.group.drop(cluster.broker.group.members[0])
    cluster.add_worker()
    stall = await_stall(cluster)
    assert (stall.cause, "slot 0" in stall.message) == ("restore", True)
    del cluster.fetch_size
    await_all_clear(cluster, 0)


@pytest.mark.parametrize("text", [TOTALS, "CREATE STREAM A (k string, n long); INSERT INTO Out SELECT k FROM A;"])
def test_a_partition_whose_fetches_fail_while_the_others_flow(text):
    cluster = started(text)
    cluster.fetch_size = lambda partition, at_most: 0 if partition == ("A", 1) else at_most
    for number in range(100):
        cluster.at(cluster.now_ms + 300 * number, partial(send, cluster, 2))
    stall = await_stall(cluster)
    assert (stall.cause, stall.subject) == ("kafka", "A")
    assert "A partition 1," in stall.message
    del cluster.fetch_size
    await_all_clear(cluster, 200)


@pytest.mark.parametrize("delay_ms", range(0, 5000, 1200))
def test_an_open_transaction_is_never_taken_for_a_failing_fetch(delay_ms):
    cluster = started()
    cluster.run(delay_ms)
    cluster.produce("A", 1, {"k": "a", "n": 1}, cluster.now_ms, cluster.broker.begin())
    assert causes_during(cluster, 45_000) == {"", "transaction"}


def test_a_partition_that_waits_its_turn_under_a_backlog_is_no_stall():
    cluster = started("CREATE STREAM A (k string, n long); INSERT INTO Out SELECT k FROM A;")
    trickle(cluster, "A", 100)
    in_turn = cluster.fetch_size
    cluster.fetch_size = lambda partition, at_most: 0 if partition == ("A", 1) else in_turn(partition, at_most)
    send(cluster, 2000)
    assert causes_during(cluster, 60_000) == {""}


def test_a_partition_that_is_paused_for_being_ahead_is_no_stall():
    cluster = started(held_bytes=2000, batch_records=10)
    trickle(cluster, "A", 100)
    slow = cluster.fetch_size
    cluster.fetch_size = lambda partition, at_most: at_most if partition == ("A", 1) else slow(partition, at_most)
    for number in range(1000):
        cluster.produce("A", 0, {"k": "a", "n": 1}, cluster.now_ms)
        cluster.produce("A", 1, {"k": "b", "n": 1}, cluster.now_ms + 1 + number)
    assert causes_during(cluster, 60_000) == {""}
    assert any(
        one.paused and one.unread_records for slot in cluster.living[0].worker.status.slots for one in slot.inputs
    )


def test_rows_that_wait_for_their_time_and_short_outages_are_no_stall():
    cluster = started(HELD, workers=2)
    send(cluster, 4)
    for second in range(60):
        if second % 30 == 5:
            fail_at(cluster, "before end_offsets", Outage("away"))
        elif second % 30 == 15:
            del cluster.accident
        cluster.run(1000)
        assert not any(process.worker.status.stalls for process in cluster.living)


@pytest.mark.parametrize("select", ["k, slow(n) AS n FROM A", "k, sum(slow(n)) AS n FROM A GROUP BY k"])
def test_a_slow_function_is_run_and_committed_a_few_rows_at_a_time(monkeypatch, select):
    cluster = started(f"{SLOW} INSERT INTO Out SELECT {select};")
    unseen = []

    def sleep(seconds):
        cluster.now_ms += round(seconds * 1000)
        unseen.append(len(unseen) - cluster.total("events_out")["Out"])

    monkeypatch.setattr("time.sleep", sleep)
    send(cluster, 200, n=200)
    assert cluster.run_until(lambda: len(cluster.rows("Out")) == 200, 100_000)
    assert len(unseen) == 200
    assert max(unseen) * 200 <= 5000, "seconds of work went uncommitted"

    commits = cluster.processes[0].meter.commits
    send(cluster, 3000, n=0)
    assert cluster.run_until(lambda: len(cluster.rows("Out")) == 3200)
    assert cluster.processes[0].meter.commits - commits < 30


def slow_turns_ms(monkeypatch, cluster, row_count):
    """Runs until the rows have come. Returns how long each turn took, on a clock that a function's sleep moves."""
    monkeypatch.setattr(
        "time.sleep", lambda seconds: setattr(cluster, "now_ms", cluster.now_ms + round(seconds * 1000))
    )
    worker, turns_ms = cluster.processes[0].worker, []
    step = worker.step

    def timed():
        began_ms = cluster.now_ms
        step()
        turns_ms.append(cluster.now_ms - began_ms)

    monkeypatch.setattr(worker, "step", timed)
    assert cluster.run_until(lambda: len(cluster.rows("Out")) == row_count, 300_000)
    return turns_ms


@pytest.mark.parametrize(
    ("queries", "slots"),
    [
        ("INSERT INTO Out SELECT k, sum(slow(n)) AS n FROM A GROUP BY k;", 16),
        (
            """INSERT INTO Quick SELECT k, max(n) AS n FROM A GROUP BY k;
            INSERT INTO Out SELECT n, sum(slow(n)) AS total FROM Quick GROUP BY n;""",
            2,
        ),
        (
            """PARTITION WITH (k OF A) BEGIN
                INSERT EXPIRED EVENTS INTO #Ended SELECT k, n FROM A WINDOW session(1 sec);
                INSERT INTO Out SELECT k, slow(n) AS n FROM #Ended;
            END;""",
            2,
        ),
    ],
    ids=["many slots", "after a quick stage", "called by timers"],
)
def test_a_slow_function_never_makes_a_turn_long(monkeypatch, queries, slots):
    cluster = started(SLOW + queries, slots=slots)
    send(cluster, 100, n=500)
    assert max(slow_turns_ms(monkeypatch, cluster, 100)) <= 3000
    assert cluster.processes[0].meter.recoveries == 0


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(4, 80))])
def test_the_pace_changes_no_row(monkeypatch, seed):
    random, limits = Random(seed), [(0, 1), (1, 1), (3, 2), (50, 50)]
    monkeypatch.setattr("headrace.runtime.slot_builder.pace_ceiling", lambda topology: 50)
    monkeypatch.setattr(TurnPace, "begin_run", lambda pace: random.choice(limits))
    scenario_of(seed).run()


def runs_at_pace(cost_ms, ceiling=100_000):
    """The sizes of thirty runs under a backlog, where `cost_ms` gives the time for a number of rows."""
    now_ms, sizes = 0, []
    pace = TurnPace(lambda: now_ms, ceiling)
    for _ in range(30):
        pace.begin_turn()
        sizes.append(pace.begin_run()[0])
        now_ms += cost_ms(sizes[-1])
        pace.end_run(sizes[-1])
    return sizes


@pytest.mark.parametrize(
    ("cost_ms", "fewest", "most"),
    [
        (lambda rows: 2000 * rows, 1, 2),
        (lambda rows: 3000 + rows, 1000, 3002),
        (lambda rows: 10_000 * -(-rows // 32), 32, 64),
        (lambda rows: 200_000 * rows, 1, 1),
    ],
    ids=["slow for each row", "slow for each batch", "calls that overlap", "minutes for a row"],
)
def test_a_batch_is_cut_only_as_far_as_that_saves_time(cost_ms, fewest, most):
    sizes = runs_at_pace(cost_ms)
    assert fewest <= sizes[-1] <= max(sizes) <= most


def test_a_turn_of_async_calls_ends_in_time_even_if_their_service_stops_answering():
    text = SLOW.replace("import time; time.sleep", "import asyncio; await asyncio.sleep")
    ceiling = pace_ceiling(load_text(f"{text} INSERT INTO Out SELECT slow(n) AS n FROM A;"))
    # By default 32 calls overlap, and each is given 10 s.
    assert max(runs_at_pace(lambda rows: 1, ceiling)) / 32 * 10 == 120
    assert pace_ceiling(load_text(TOTALS)) is None


def test_a_hot_key_is_named_and_its_rows_and_state_stay_within_the_budgets():
    text = """
        CREATE STREAM A (k string, n long);
        PARTITION WITH (k OF A) BEGIN INSERT INTO Out SELECT k, max(n) AS n FROM A WINDOW sliding_time(1 day); END;
    """
    budget_bytes, count = 100_000, 12_000
    cluster = started(text, workers=2, slots=4, cache_bytes=budget_bytes, held_bytes=budget_bytes, batch_records=100)
    send(cluster, count, key_of=lambda number: "whale" if number % 10 else f"k{number % 70}")
    peak = {"held": 0, "cached": 0}

    def measure(process, point):
        if (session := process.worker._session) and point == "after commit":
            held = sum(merge.held_bytes for slot in session.slots.values() for merge in slot.flow.merges.values())
            peak["held"] = max(peak["held"], held)
            peak["cached"] = max(peak["cached"], process.worker._cache.resident_bytes())

    cluster.accident = measure
    assert cluster.run_until(lambda: cluster.total("events_out")["Out"] == count)
    cluster.run(3000)
    hottest = max((key for one in cluster.living for key in one.worker.status.hot_keys), key=lambda key: key.share)
    assert (hottest.key, hottest.share > 0.8) == ("whale", True)
    # The key's rows alone would take thirty times the budget.
    assert 0 < peak["held"] <= 4 * budget_bytes
    assert 0 < peak["cached"] <= 4 * budget_bytes


@pytest.mark.parametrize("key_count", [5, 16, 250, 1000])
def test_keys_that_come_in_turn_are_not_hot(key_count):
    hot_keys = HotKeys()
    for _ in range(300):
        hot_keys.note("stage", 0, [str(number % key_count) for number in range(1000)])
    assert hot_keys.find([0], 10_000) == ()


def test_a_hot_key_is_forgotten_once_it_has_been_quiet():
    hot_keys = HotKeys()
    hot_keys.note("stage", 0, [None] * 1000)
    assert [(one.key, one.share) for one in hot_keys.find([0], 10_000)] == [("null", 1)]
    assert hot_keys.find([0], 100_000) == ()


def test_a_worker_that_its_group_passes_over_joins_anew():
    cluster = Cluster(TOTALS, slots=2)
    cluster.broker.create("A", 2)
    group, grant = cluster.broker.group, cluster.broker.group.grant
    passed_over = []

    def grant_to_later_members(member, slot_count):
        passed_over[:] = passed_over or [member]
        if member is not passed_over[0]:
            grant(member, slot_count)

    group.grant = grant_to_later_members
    cluster.add_worker()
    send(cluster)

    assert cluster.run_until(lambda: cluster.rows("Out"), IN_TIME_MS)


def test_a_worker_whose_commits_the_group_keeps_refusing_joins_anew():
    cluster = started()
    shut_out = cluster.processes[0].log.member

    def accident(process, point):
        if point == "before commit" and process.log.member is shut_out:
            raise Regrouped("the group changed")

    cluster.accident = accident
    send(cluster)

    assert cluster.run_until(lambda: cluster.rows("Out"), IN_TIME_MS)
