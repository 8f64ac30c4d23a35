"""Shuffles among many slots: what they cost, and what a slow or a silent sender does to them."""

from collections import Counter
from random import Random

import pytest

from headrace.runtime.dataflow.parcels import Claim, slot_bits
from headrace.runtime.dataflow.sender_frontiers import SenderFrontiers
from headrace.state.records import CHECKPOINT
from tests.simulation.cluster import APP, EPOCH_MS, SESSION_TIMEOUT_MS, Cluster
from tests.simulation.views import ViewScenario

SOURCE = "define stream A (k string, v long);"
TOTALS = SOURCE + "from A select k, sum(v) as total group by k insert into Out;"
TWO_SHUFFLES = f"""{SOURCE}
partition with (k of A) begin from A select k, v % 7 as g, v insert into Regrouped; end;
partition with (g of Regrouped) begin from Regrouped select g as k, sum(v) as total insert into Out; end;
"""


class Totals:
    """A running app, and the answer that it owes by a plain sum in the order of time."""

    def __init__(self, slots, workers, partitions, text=TOTALS, **settings):
        self.cluster = cluster = Cluster(text, Random(slots), slots=slots, **settings)
        self.filled_partitions, self._is_regrouped = partitions, text == TWO_SHUFFLES
        self._totals, self._expected, self._count = Counter(), {}, 0
        self.start_ms = EPOCH_MS
        cluster.broker.create("A", partitions)
        for _ in range(workers):
            cluster.add_worker()
        assert cluster.run_until(lambda: sum(not slot.restoring for slot in self.slots()) == slots)

    def send(self, count):
        for v in range(self._count, self._count + count):
            k = str(self.cluster.random.randrange(500))
            self.cluster.produce("A", v % self.filled_partitions, {"k": k, "v": v}, self.start_ms + v)
            k = v % 7 if self._is_regrouped else k
            self._totals[k] += v
            self._expected.setdefault(k, []).append(self._totals[k])
        self._count += count

    def slots(self):
        return [slot for process in self.cluster.living for slot in process.worker.status.slots]

    def shuffle_inputs(self):
        return [one for slot in self.slots() for one in slot.inputs if ".shuffle." in one.topic]

    def own_topics(self):
        return {name: topic for name, topic in self.cluster.broker.topics.items() if name.startswith(f"{APP}.")}

    def check_answer(self, watch=lambda: None):
        self.cluster.run_until(lambda: watch() or len(self.cluster.records("Out")) >= self._count, 120_000)
        found = {}
        for row in self.cluster.rows("Out"):
            found.setdefault(row["k"], []).append(row["total"])
        assert found == self._expected
        assert not self.cluster.total("late_events")


def test_128_slots_need_two_partitions_each_and_no_cost_grows_with_their_square():
    costs = {}
    for slots in (8, 128):
        app = Totals(slots, workers=2, partitions=8)
        [shuffle] = (topic for name, topic in app.own_topics().items() if ".shuffle." in name)
        app.send(100)
        app.check_answer()
        records = (record for log in shuffle.partitions for record in log.records)
        checkpoints = [one.value for one in app.cluster.records(f"{APP}.changelog") if one.key == CHECKPOINT]
        costs[slots] = max(map(len, checkpoints))
        assert max(Counter(record.transaction for record in records).values()) == slots
        assert sum(len(topic.partitions) for topic in app.own_topics().values()) <= 2 * slots + 4
    assert costs[128] < costs[8] + 20


@pytest.mark.parametrize(
    ("slots", "text"),
    [
        (6, TOTALS),
        (6, TWO_SHUFFLES),
        pytest.param(256, TOTALS, marks=pytest.mark.soak),
        pytest.param(256, TWO_SHUFFLES, marks=pytest.mark.soak),
    ],
    ids=["one shuffle", "two", "one, wide", "two, wide"],
)
def test_senders_hold_back_for_a_slow_one_and_the_receivers_hold_little(slots, text):
    app = Totals(slots, 3, 6, text, batch_records=20, held_bytes=60_000)
    app.cluster.fetch_size = lambda partition, at_most: min(at_most, 1) if partition == ("A", 4) else at_most
    held, waited_for = [], set()

    def watch():
        held.append(sum(slot.held_rows for slot in app.slots()))
        waited_for.update(slot.held_back_by for slot in app.slots())

    app.send(12_000)
    app.check_answer(watch)
    assert 4 in waited_for
    # Shuffles get half of each worker's budget, and a sealed row takes about 25 bytes.
    # Without it, most of the input can wait.
    assert max(held) < 3 * 60_000 / 2 / 25


@pytest.mark.parametrize("slots", [6, pytest.param(256, marks=pytest.mark.soak)])
def test_receivers_name_a_silent_sender_and_go_on_when_its_slots_are_taken_over(slots):
    app = Totals(slots, workers=2, partitions=6)
    cluster = app.cluster
    other, silent = sorted(cluster.living, key=lambda process: process.worker.status.slots[0].slot)
    app.send(60)
    app.check_answer()
    answered, its_slots = len(cluster.records("Out")), {slot.slot for slot in silent.worker.status.slots}
    # Its loop is stuck, and its client keeps it in the group.
    silent.wake_ms = cluster.now_ms + 60_000
    app.send(600)
    cluster.run(1500)

    waiting = [one for slot in other.worker.status.slots for one in slot.inputs if one.holds_time and one.waits_for]
    assert len(cluster.records("Out")) == answered
    assert waiting and all(set(one.waits_for) <= its_slots for one in waiting)
    silent.kill()
    cluster.run(SESSION_TIMEOUT_MS)
    app.check_answer()


def test_the_lag_of_a_shuffle_counts_the_rows_that_wait_and_ends_at_zero():
    app = Totals(4, workers=2, partitions=4)
    app.send(4)
    app.check_answer()
    app.cluster.fetch_size = lambda partition, at_most: 0 if partition == ("A", 3) else at_most
    app.send(400)
    app.cluster.run(2000)
    assert sum(one.lag_records for one in app.shuffle_inputs()) == 300

    app.cluster.fetch_size = lambda partition, at_most: at_most
    app.check_answer()
    app.cluster.run(1000)
    assert {one.lag_records for slot in app.slots() for one in slot.inputs} == {0}


@pytest.mark.parametrize("seed", range(5))
def test_the_watermark_is_the_least_of_each_senders_best_claim(seed):
    random, senders = Random(seed), range(70)
    heard, best = SenderFrontiers(senders), dict.fromkeys(senders, -1)
    for offset in range(300):
        some, time_ms = random.sample(senders, random.randint(1, 40)), offset + random.randrange(30)
        heard.note(Claim(slot_bits(some), (time_ms, 0, 0), slot_bits(some), 0), offset)
        heard.settle()
        best |= {sender: max(best[sender], time_ms) for sender in some}

        assert heard.watermark[0] == min(best.values())
        assert heard.awaited() == tuple(sender for sender in senders if best[sender] == heard.watermark[0])


@pytest.mark.parametrize(
    ("seed", "slots"), [(0, 12), *(pytest.param(seed, 96, marks=pytest.mark.soak) for seed in range(1, 5))]
)
def test_views_on_many_slots_equal_their_queries_after_any_accidents(seed, slots):
    scenario = ViewScenario(seed)
    scenario.settings["slots"] = slots
    scenario._declared = dict.fromkeys("AB")

    scenario.run()
