"""The watermark with no option set: disorder, fast clocks, history in bursts, and rows held past the budget."""

import gc
import sys
from collections import Counter
from random import Random

import pytest

from headrace.runtime.dataflow.batch import source_batch
from headrace.runtime.dataflow.merge import Merge
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, lane_of
from headrace.runtime.dataflow.spill import SpilledPages
from headrace.state.memory_hashes import MemoryHashes
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, EPOCH_MS, Cluster

HOUR_MS = 3_600_000
LAST_YEAR_MS = EPOCH_MS - 365 * 24 * HOUR_MS
COUNTS = "from A#window.timeBatch({}) select k, count() as n group by k insert into Out;"
SLIDING = "from A#window.time(1 millisec) select k insert into Out;"


def started(sql, options="", *, app="", partitions=3, workers=1, **settings):
    cluster = Cluster(
        f"{app} @source(type='kafka'{options}) define stream A (k string); {sql}", **{"slots": 3} | settings
    )
    cluster.broker.create("A", partitions)
    for _ in range(workers):
        cluster.add_worker()
    cluster.run(700)
    return cluster


def counts(cluster, period_ms):
    """By key and period. A result bears the time of its last event."""
    rows = zip(cluster.rows("Out"), cluster.records("Out"), strict=True)
    return sorted(((row["k"], record.timestamp_ms // period_ms), row["n"]) for row, record in rows)


def expected(events, period_ms):
    return sorted(Counter((k, time_ms // period_ms) for k, time_ms in events).items())


def letters(cluster):
    return [dict(record.headers)["cause"].decode() for record in cluster.records(f"{APP}.dead-letters")]


def test_a_fast_clock_holds_nothing_up_and_its_event_waits_for_its_time():
    cluster, random, events = started(COUNTS.format("1 sec"), workers=2), Random(1), []
    fast = "fast", cluster.now_ms + 30_000
    for number in range(150):
        events.append(event := fast if number == 20 else (random.choice("ab"), cluster.now_ms - random.randrange(800)))
        cluster.produce("A", random.randrange(3), {"k": event[0]}, event[1])
        cluster.run(40)

    cluster.run(5000)
    assert counts(cluster, 1000) == expected([event for event in events if event != fast], 1000)
    cluster.living[0].kill()
    cluster.run(25_000)
    assert (counts(cluster, 1000), letters(cluster)) == (expected(events, 1000), [])


@pytest.mark.parametrize(("pause_ms", "history_wait_ms"), [(3000, 10_000), (11_000, 15_000)])
def test_history_is_waited_for_while_producers_take_turns(pause_ms, history_wait_ms):
    cluster = started(COUNTS.format("1 hour"), workers=2, history_wait_ms=history_wait_ms)
    random, events = Random(2), []
    for day in range(2):
        for partition in range(3):
            # More than a look-ahead, and up to 5 minutes out of order.
            for minute in range(24 * 60):
                time_ms = LAST_YEAR_MS + (day * 24 * 60 + minute) * 60_000 - random.randrange(300_000)
                events.append((str(partition), time_ms))
                cluster.produce("A", partition, {"k": str(partition)}, time_ms)
            cluster.run(pause_ms // 3)
    cluster.produce("A", 0, {"k": "end"}, LAST_YEAR_MS + 50 * HOUR_MS)

    cluster.run(history_wait_ms + 3000)
    assert (counts(cluster, HOUR_MS), letters(cluster)) == (expected(events, HOUR_MS), [])


def test_a_backlog_is_not_slowed_by_the_look_ahead_and_waits_for_an_empty_partition_once():
    cluster = started(SLIDING, partitions=2, slots=1, held_bytes=1_000_000)
    for number in range(20_000):
        cluster.produce("A", 0, {"k": "a"}, LAST_YEAR_MS + 10 * number)

    cluster.run(9000)
    assert cluster.rows("Out") == []
    cluster.run(6000)
    assert len(cluster.rows("Out")) >= 18_000


@pytest.mark.parametrize(
    ("sql", "options", "app", "least_ms", "most_ms"),
    [
        ("from A select k, count() as n group by k insert into Out;", "", "", 0, 500),
        (SLIDING, ", lateness='0'", "", 0, 500),
        (SLIDING, "", "", 1900, 3200),
        (SLIDING, "", "@App:playback", 1900, 3200),
        (SLIDING, ", lateness='5 sec'", "@App:playback", 4900, 6200),
    ],
)
def test_only_what_uses_time_waits_and_silence_ends_the_wait(sql, options, app, least_ms, most_ms):
    cluster = started(sql, options, app=app)
    cluster.produce("A", 1, {"k": "a"}, cluster.now_ms)

    cluster.run(least_ms)
    assert cluster.rows("Out") == []
    cluster.run(most_ms - least_ms)
    assert len(cluster.rows("Out")) == 1


def test_a_late_record_is_one_dead_letter_and_still_counts_in_a_total():
    others = """from A#window.timeBatch(2 sec) select count() as n insert into Others;
    from A select count() as n insert into Total;"""
    cluster = started(COUNTS.format("1 sec") + others)
    cluster.produce("A", 0, {"k": "a"}, first_ms := cluster.now_ms)
    cluster.run(7000)
    cluster.produce("A", 1, [{"k": "a"}, {"k": "b"}], first_ms)

    cluster.run(5000)
    assert letters(cluster) == ["late"]
    assert (cluster.rows("Out"), cluster.rows("Others")) == ([{"k": "a", "n": 1}], [{"n": 1}])
    assert cluster.rows("Total")[-1] == {"n": 3}


def test_a_device_that_is_always_late_does_not_stop_time():
    cluster = started(COUNTS.format("1 sec"), partitions=1, slots=1)
    for second in range(12):
        cluster.produce("A", 0, {"k": "a"}, cluster.now_ms)
        if second > 3:
            cluster.produce("A", 0, {"k": "slow"}, cluster.now_ms - HOUR_MS)
        cluster.run(1000)

    assert len(cluster.rows("Out")) >= 8
    assert letters(cluster) == ["late"] * 8


def test_a_long_lateness_on_a_busy_topic_is_bounded_in_memory():
    cluster = started(COUNTS.format("1 min"), ", lateness='10 min'", slots=1, partitions=2, held_bytes=1_500_000)
    random = Random(3)
    events = [(random.choice("abc"), cluster.now_ms - random.randrange(500_000)) for _ in range(30_000)]
    for k, time_ms in events:
        cluster.produce("A", random.randrange(2), {"k": k}, time_ms)
    gc.collect()
    objects = sys.getallocatedblocks()

    cluster.run(1000)
    gc.collect()
    assert cluster.living[0].worker.status.slots[0].held_rows == 30_000
    # A row in memory takes two objects at the least.
    assert sys.getallocatedblocks() - objects < 30_000
    cluster.now_ms += 700_000
    cluster.produce("A", 0, {"k": "end"}, cluster.now_ms)
    cluster.run(15_000)
    assert counts(cluster, 60_000) == expected(events, 60_000)


@pytest.mark.parametrize("seed", range(4))
def test_spilled_rows_survive_accidents(seed):
    random, events = Random(seed), []
    cluster = started(COUNTS.format("1 sec"), ", lateness='3 sec'", workers=2, random=random, held_bytes=5000)
    Accidents(cluster, 4000, most=6)
    for _ in range(200):
        events.append(event := (random.choice("abc"), cluster.now_ms - random.randrange(2900)))
        cluster.produce("A", random.randrange(3), {"k": event[0]}, event[1])
        cluster.run(15)

    assert cluster.run_until(lambda: counts(cluster, 1000) == expected(events, 1000))
    assert not [name for name in cluster.hashes.hashes if name.endswith(":held")]


def test_a_stray_first_event_from_1970_does_not_start_a_trigger_there():
    start = "define trigger Go at 'start'; from Go select triggered_time as at insert into Starts;"
    cluster = started(start + SLIDING)
    cluster.produce("A", 0, {"k": "stray"}, 5)
    cluster.run(1000)
    cluster.produce("A", 1, {"k": "a"}, first_ms := cluster.now_ms)

    cluster.run(13_000)
    assert (cluster.rows("Starts"), cluster.rows("Out")) == ([{"at": first_ms}], [{"k": "stray"}, {"k": "a"}])


def test_a_few_stragglers_do_not_bring_all_spilled_rows_back_at_once():
    merge = Merge(BEFORE_ALL, SpilledPages(MemoryHashes(), "held"))

    def add(times_ms):
        merge.add(source_batch(lane_of(0, 0), times_ms, times_ms, [(ms,) for ms in times_ms], 100))

    for start_ms in range(1, 20_000, 1000):
        add(list(range(start_ms, start_ms + 1000)))
        merge.spill(0, 10_000)
    add(list(range(0, 20_000, 100)))

    batch = merge.take(AFTER_ALL, 100)
    assert batch.times_ms[:3] == [0, 1, 2]
    assert len(batch) + merge.held_bytes // 100 < 2000


def test_a_fast_clock_whose_time_has_come_makes_no_unread_event_late():
    cluster = started(COUNTS.format("1 sec"), partitions=1, slots=1)
    events = [("a", cluster.now_ms), ("fast", cluster.now_ms + 8000)]
    for k, time_ms in events:
        cluster.produce("A", 0, {"k": k}, time_ms)
    cluster.run(3000)
    cluster.fetch_size = lambda partition, at_most: 0
    cluster.produce("A", 0, {"k": "b"}, cluster.now_ms)
    events.append(("b", cluster.now_ms))
    cluster.run(8000)
    cluster.fetch_size = lambda partition, at_most: at_most

    cluster.run_until(lambda: len(cluster.rows("Out")) == 3)
    assert counts(cluster, 1000) == expected(events, 1000) and not letters(cluster)


def test_a_fast_clock_at_the_head_of_a_backlog_makes_none_of_it_late():
    cluster = started(COUNTS.format("1 sec"), partitions=1, slots=1)
    cluster.fetch_size = lambda partition, at_most: 0
    events = [("fast", cluster.now_ms + 5000), ("a", cluster.now_ms), ("b", cluster.now_ms)]
    for k, time_ms in events:
        cluster.produce("A", 0, {"k": k}, time_ms)
    cluster.run(8000)
    cluster.fetch_size = lambda partition, at_most: 1

    cluster.run_until(lambda: len(cluster.rows("Out")) == 3)
    assert counts(cluster, 1000) == expected(events, 1000) and not letters(cluster)


@pytest.mark.parametrize(("seed", "frozen_ms"), [(0, 3000), (0, 3200), (1, 3400)])
def test_a_former_owner_that_calls_its_slot_idle_does_not_move_time_past_rows_that_are_read_again(seed, frozen_ms):
    text = """@source(type='kafka', lateness='5 sec') define stream A (k string, v long);
    from A select v, count() as n group by k insert into Out;"""
    cluster = Cluster(text, Random(seed), slots=2, batch_records=5)
    cluster.broker.create("A", 4)
    workers = cluster.add_worker(), cluster.add_worker()
    cluster.run(3000)
    former, heir = sorted(workers, key=lambda one: min(slot.slot for slot in one.worker.status.slots))
    for v in range(801):
        partition, age_ms = (2, 4000 - v) if v < 100 else (0, 1000 - v if v < 800 else 0)
        cluster.produce("A", partition, {"k": "x", "v": v}, cluster.now_ms - age_ms)
    cluster.run(600)
    heir.slow_until_ms, turns = cluster.now_ms + 6000, set()

    def hide_heartbeats_from_a_turns_first_read(partition, at_most):
        if not partition[0].endswith("clock") or cluster.now_ms >= heir.slow_until_ms or cluster.now_ms in turns:
            return at_most
        turns.add(cluster.now_ms)
        return 0

    heir.fetch_size = hide_heartbeats_from_a_turns_first_read
    former.freeze(frozen_ms)
    cluster.run(15_000)

    assert sorted(row["v"] for row in cluster.rows("Out")) == list(range(801))
