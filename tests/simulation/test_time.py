"""How time moves in a cluster. The clock is simulated, so a minute of silence takes a moment."""

from collections import Counter
from random import Random

import pytest

from headrace.errors import Outage
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.seeds import seeds

# A year ago, at the start of a minute.
T = EPOCH_MS - 365 * 86_400_000
BATCHES = "from A#window.timeBatch(10 sec) select k, count() as n group by k insert into Out;"
IN_ORDER = "@info(name='order') from A select v, count() as n insert into Out;"


def started(sql, options="", *, app="", partitions=3, workers=2, **settings):
    source = f"@source(type='kafka'{options}) define stream A (k string, v long);"
    cluster = Cluster(app + source + sql, **{"slots": 3, "history_wait_ms": 2000} | settings)
    cluster.broker.create("A", partitions)
    for _ in range(workers):
        cluster.add_worker()
    return cluster


def send(cluster, partition, after_ms, k="a", transaction=None):
    cluster.produce("A", partition, {"k": k, "v": after_ms}, T + after_ms, transaction)


def values(cluster):
    return [row["v"] for row in cluster.rows("Out")]


def letters(cluster):
    return [dict(record.headers)["cause"].decode() for record in cluster.records(f"{APP}.dead-letters")]


def holding_time(cluster):
    inputs = (one for process in cluster.living for slot in process.worker.status.slots for one in slot.inputs)
    return {(one.topic, one.partition) for one in inputs if one.holds_time and one.stream}


@pytest.mark.parametrize("slots", [1, 3])
def test_the_last_window_closes_on_a_silent_topic_at_the_pace_of_the_wall_clock(slots):
    cluster = started(BATCHES, slots=slots)
    send(cluster, 0, 1000)
    send(cluster, 1, 2000)

    # The window has 8 s left, and time keeps a grace of 2 s.
    cluster.run(9900)
    assert cluster.rows("Out") == []
    cluster.run(2600)
    assert cluster.rows("Out") == [{"k": "a", "n": 2}]


def test_an_app_that_waits_for_nothing_commits_nothing():
    cluster = started(BATCHES)
    send(cluster, 0, 1000)
    cluster.run(40_000)
    commits = [process.meter.commits for process in cluster.living]

    cluster.run(70_000)
    assert len(cluster.rows("Out")) == 1
    assert [process.meter.commits for process in cluster.living] == commits


def test_a_restart_does_not_begin_a_long_wait_again():
    cluster = started(BATCHES.replace("10 sec", "3 min"), workers=1, slots=2)
    send(cluster, 0, 0)
    cluster.run(170_000)
    cluster.living[0].kill()
    cluster.add_worker()

    assert cluster.run_until(lambda: cluster.rows("Out"), limit_ms=70_000)


def test_an_empty_partition_holds_nothing_up():
    cluster = started(IN_ORDER, partitions=5)
    cluster.run(1000)
    for after_ms in (10, 20, 30):
        send(cluster, 4, after_ms)
        cluster.run(700)
        assert values(cluster)[-1:] == [after_ms]


def slow_fetch(cluster):
    send(cluster, 1, 2000)
    cluster.fetch_size = lambda partition, at_most: 0 if partition == ("A", 1) else at_most
    return lambda: delattr(cluster, "fetch_size")


def open_transaction(cluster):
    send(cluster, 1, 2000, transaction=(transaction := cluster.broker.begin()))
    return lambda: cluster.broker.finish(transaction, "committed")


def outage(cluster):
    """The broker neither hands over the record nor says that there is one."""

    def refuse(process, point):
        if point == "before end_offsets":
            raise Outage("the broker is down")

    cluster.accident, resume_fetching = refuse, slow_fetch(cluster)
    return lambda: (delattr(cluster, "accident"), resume_fetching())


@pytest.mark.parametrize("slots", [pytest.param(1, marks=pytest.mark.soak), 3])
@pytest.mark.parametrize("hold_up", [slow_fetch, open_transaction, outage])
def test_silence_is_not_idleness(hold_up, slots):
    cluster = started(IN_ORDER + BATCHES.replace("Out", "Batches"), slots=slots)
    send(cluster, 0, 1000)
    assert cluster.run_until(lambda: values(cluster))
    let_go = hold_up(cluster)
    send(cluster, 0, 3000)

    cluster.run(20_000)
    assert (values(cluster), cluster.rows("Batches")) == ([1000], [])
    assert ("A", 1) in holding_time(cluster)
    assert ("A", 0) not in holding_time(cluster)
    let_go()
    cluster.run(3000)
    assert (values(cluster), cluster.rows("Batches")) == ([1000, 2000, 3000], [])
    assert holding_time(cluster) == set()
    assert cluster.run_until(lambda: cluster.rows("Batches")) and cluster.rows("Batches") == [{"k": "a", "n": 3}]
    assert not cluster.total("late_events")


def test_an_input_that_holds_back_the_very_first_event_is_named():
    cluster = started(IN_ORDER)
    open_transaction(cluster)
    send(cluster, 0, 3000)

    cluster.run(3000)
    assert (values(cluster), holding_time(cluster)) == ([], {("A", 1)})


def test_an_input_that_is_ahead_is_paused_and_does_not_count_as_idle():
    cluster = started(IN_ORDER, slots=1, workers=1, held_bytes=5000, batch_records=10)
    for after_ms in range(3000, 3200):
        send(cluster, 0, after_ms)
    let_go = slow_fetch(cluster)
    cluster.run(10_000)
    [slot] = cluster.living[0].worker.status.slots

    assert [one.paused for one in slot.inputs] == [True, False, False]
    assert slot.held_rows < 30
    let_go()
    cluster.run_until(lambda: len(values(cluster)) > 200)
    assert values(cluster) == [2000, *range(3000, 3200)]


@pytest.mark.parametrize("down", [lambda process: process.kill(), lambda process: process.freeze(60_000)])
def test_time_stands_still_while_the_app_is_down(down):
    cluster = started(BATCHES, workers=1)
    send(cluster, 0, 1000)
    cluster.run(3000)
    down(cluster.living[0])
    cluster.run(0 if cluster.living else 60_000)
    cluster.add_worker()
    cluster.run(3000)
    send(cluster, 1, 9000)

    assert cluster.run_until(lambda: cluster.rows("Out"))
    assert cluster.rows("Out") == [{"k": "a", "n": 2}]


def test_a_dead_worker_holds_time_until_its_slots_are_taken_over():
    cluster = started(IN_ORDER, workers=3)
    cluster.run(2000)
    [owner] = (process for process in cluster.living if 1 in cluster.broker.group.held(process.log.member))
    owner.kill()
    send(cluster, 1, 1000)
    send(cluster, 0, 2000)
    send(cluster, 2, 3000)

    cluster.run(4000)
    assert values(cluster) == [1000, 2000, 3000]


def test_a_named_field_is_the_event_time():
    cluster = started(IN_ORDER, ", time='v'")
    cluster.produce("A", 0, {"k": "a", "v": T + 2}, EPOCH_MS - 9)
    cluster.produce("A", 1, {"k": "a", "v": T + 1}, EPOCH_MS)

    cluster.run(2000)
    assert [record.timestamp_ms for record in cluster.records("Out")] == values(cluster) == [T + 1, T + 2]


def test_lateness_holds_events_and_sorts_them_across_a_restart():
    cluster = started(IN_ORDER, ", lateness='5 sec'", workers=1, history_wait_ms=500)
    for after_ms in (4000, 1000, 7000):
        send(cluster, 0, after_ms)
    cluster.run(1500)
    assert values(cluster) == [1000]

    cluster.living[0].kill()
    cluster.add_worker()
    # The 1.5 s of silence count towards the lateness, so time may have reached 3500.
    send(cluster, 0, 3600)
    cluster.run(12_000)
    assert values(cluster) == [1000, 3600, 4000, 7000]
    assert (cluster.total("late_events"), cluster.total("events_in")) == ({}, {"A": 4})


def test_a_replay_does_not_pass_over_a_row_that_waited_out_of_order():
    cluster = started(IN_ORDER, partitions=2, slots=1, workers=1)
    send(cluster, 1, 5000, transaction=(transaction := cluster.broker.begin()))
    send(cluster, 0, 3000)
    send(cluster, 0, 1000)
    cluster.run(1000)
    cluster.living[0].stop()
    cluster.broker.finish(transaction, "committed")
    cluster.fetch_size = lambda partition, at_most: 1
    cluster.add_worker()

    cluster.run(3000)
    assert values(cluster) == [1000, 3000, 5000]


def test_the_app_starts_at_its_earliest_event_whichever_is_read_first():
    start = "define trigger Go at 'start'; from Go select triggered_time as v insert into Out;"
    cluster = started(start + BATCHES.replace("Out", "Batches"), ", lateness='5 sec'")
    send(cluster, 0, 4000)
    cluster.run(1500)
    send(cluster, 1, 1000)

    cluster.run(12_000)
    assert values(cluster) == [T + 1000]


def send_one_late(cluster):
    send(cluster, 0, 5000)
    assert cluster.run_until(lambda: values(cluster))
    send(cluster, 0, 1000)
    cluster.run(1500)


@pytest.mark.parametrize(("options", "time_ms"), [("", 1000), (", on.late='run'", 5000)])
def test_a_late_event_keeps_its_time_unless_told_otherwise_and_counts_for_each_query_that_reads_it(options, time_ms):
    cluster = started(IN_ORDER + "@info(name='sums') from A select sum(v) as v insert into Sums;", options)
    send_one_late(cluster)

    assert values(cluster) == [5000, 1000]
    assert [record.timestamp_ms for record in cluster.records("Out")] == [T + 5000, T + time_ms]
    assert cluster.total("late_events") == {"order": 1, "sums": 1}


def test_a_late_event_can_be_dead_lettered_instead():
    cluster = started(IN_ORDER, ", on.late='dead-letter'")
    send_one_late(cluster)

    assert (values(cluster), letters(cluster), cluster.total("late_events")) == ([5000], ["late"], {"order": 1})


def test_an_event_from_a_clock_far_ahead_does_not_make_the_rest_late():
    cluster = started(IN_ORDER)
    cluster.produce("A", 0, {"k": "a", "v": 0}, EPOCH_MS + 3_600_000)
    cluster.run(1500)
    send(cluster, 0, 1000)

    cluster.run(1500)
    assert (values(cluster), letters(cluster), cluster.total("late_events")) == ([1000], ["future"], {})


@pytest.mark.parametrize("on_late", ["run", "dead-letter"])
@pytest.mark.parametrize("seed", seeds(12, always=range(2)))
def test_under_accidents_each_late_or_future_event_is_run_or_refused_exactly_once(seed, on_late):
    sql = "partition with (k of A) begin from A#window.time(1 hour) select k, v, count() as n insert into Out; end;"
    random = Random(seed)
    options = f", on.late='{on_late}', lateness='{random.choice([0, 200])} millisec'"
    cluster = started(sql, options, random=random, slots=random.randint(1, 3), batch_records=3, max_ahead_ms=5000)
    Accidents(cluster, 3000, most=8)
    for v in range(60):
        skew_ms = random.choice([0] * 6 + [-300, -2000, 10**8])
        record = "A", random.randrange(3), {"k": random.choice("abc"), "v": v}, EPOCH_MS + 50 * v + skew_ms
        cluster.at(EPOCH_MS + 50 * v, lambda record=record: cluster.produce(*record))

    cluster.run(9000)
    cluster.produce("A", 0, {"k": "a", "v": 60}, EPOCH_MS)
    cluster.run(2000)
    rows, refused = cluster.rows("Out"), cluster.rows(f"{APP}.dead-letters")
    assert sorted(row["v"] for row in rows + refused) == list(range(61))
    assert ("late" in letters(cluster)) == (on_late == "dead-letter")
    for k, count in Counter(row["k"] for row in rows).items():
        assert [row["n"] for row in rows if row["k"] == k] == list(range(1, count + 1))


def test_under_playback_only_events_move_time():
    cluster = started(BATCHES, app="@App:playback ")
    send(cluster, 0, 1000)
    cluster.run(30_000)
    send(cluster, 1, 2000)
    send(cluster, 2, 10_000)

    cluster.run(20_000)
    assert (cluster.rows("Out"), cluster.total("late_events")) == ([{"k": "a", "n": 2}], {})


def test_playback_can_step_time_on_after_a_silence():
    cluster = started(BATCHES, app="@App:playback(idle.time='2 sec', increment='5 sec') ")
    send(cluster, 0, 1000)

    cluster.run(3900)
    assert cluster.rows("Out") == []
    cluster.run(2600)
    assert cluster.rows("Out") == [{"k": "a", "n": 1}]


@pytest.mark.parametrize("slots", [1, 3])
def test_a_whole_record_counts_as_late_once_for_the_query_that_refuses_its_older_rows(slots):
    gathered = "from A#window.batch() select count() as n insert into Sizes;"
    cluster = started(f"{gathered} @info(name='totals') {BATCHES}", ", time='v'", partitions=1, slots=slots)

    def record(*after_ms):
        cluster.produce("A", 0, [{"k": "a", "v": T + ms} for ms in after_ms], T)

    record(1000)
    record(2000, 3000, 15_000)
    cluster.run(8000)
    assert (letters(cluster), cluster.total("late_events")) == (["late"], {"totals": 1})

    # This one is behind the clock as a whole, which its source has counted.
    record(4000, 5000)
    cluster.run(8000)
    assert (letters(cluster), cluster.total("late_events")["totals"]) == (["late"] * 2, 2)
