"""Random topologies are killed in mid-work, rescaled and run on. The answer must be that of one process."""

from contextlib import suppress
from itertools import count

import pytest

from headrace.deployment.description import read_description
from headrace.deployment.rescale import rescale
from headrace.runtime.names import Names
from headrace.runtime.settings import Settings
from tests.deployment.interruption import Interrupted, watched_app
from tests.simulation.cluster import APP, TRANSACTION_TIMEOUT_MS
from tests.simulation.memory_log import MemoryLog
from tests.simulation.scenario import Mismatch, Scenario

TALLY = """
    CREATE STREAM S (k string, g int, v int, ts long);
    INSERT INTO Tally SELECT k, sum(v) AS v FROM S WINDOW timeBatch(500) GROUP BY k;
"""


class MemoryAdminLog(MemoryLog):
    def watch(self, changelog):
        self._changelog = changelog

    def commit(self, *arguments):
        # A real broker takes offsets from a client that is not in the group at all.
        self.member = self
        self._broker.group.members.append(self)
        super().commit(*arguments)
        self._broker.group.drop(self)

    def delete_group(self):
        self._broker.group.offsets.clear()

    def topic_names(self):
        return list(self._broker.topics)

    def delete_topics(self, names):
        for name in names:
            del self._broker.topics[name]


class Rescaled(Scenario):
    """`interrupt_at` counts the first rescale's writes."""

    def __init__(self, seed, interrupt_at=None, text=None, rescales=2):
        super().__init__(seed, text, upsets=(), harms=())
        self._rescales = rescales
        self.is_live, self.interrupt_at = False, interrupt_at
        self.writes = []

    def _play(self):
        cluster, random = self.cluster, self._random
        for _ in range(self._rescales):
            self.run_into_the_work()
            for process in cluster.living:
                process.kill()
            cluster.run(TRANSACTION_TIMEOUT_MS + 200)
            with suppress(Interrupted):
                self._rescale(self._another_count())
            if read_description(MemoryLog(cluster.broker), Names(APP)).unfinished:
                self._rescale(random.choice([self.settings["slots"], self._another_count()]))
            cluster.settings = {name: value for name, value in cluster.settings.items() if name != "slots"}
            for _ in range(random.randint(1, 2)):
                cluster.add_worker()
        super()._play()

    def _another_count(self):
        topics = self.cluster.broker.topics
        keyed = [len(topics[name].partitions) for name, source in self._sources.items() if source.key is not None]
        fitting = [slots for slots in range(1, 6) if not any(partitions % slots for partitions in keyed)]
        return self._random.choice([slots for slots in fitting if slots != self.settings["slots"]] or fitting)

    def _rescale(self, slot_count):
        cluster, log, ticks = self.cluster, MemoryAdminLog(self.cluster.broker), count()

        def after_write(name):
            # Slots that were never there are dropped too.
            if name != "drop" or self.writes[-1] != "drop":
                self.writes.append(name)
                if len(self.writes) == self.interrupt_at:
                    raise Interrupted

        def clock_ms():
            assert next(ticks) < 200_000, "the rescale does not end"
            return cluster.now_ms

        settings = Settings(APP, batch_records=self.settings["batch_records"], commit_ms=0)
        try:
            rescale(
                watched_app(settings, log, cluster.hashes, after_write, clock_ms=clock_ms), cluster.plan, slot_count
            )
        finally:
            log.close()
        self.settings = {**self.settings, "slots": slot_count}


@pytest.mark.parametrize("seed", [*range(15), *(pytest.param(n, marks=pytest.mark.soak) for n in range(15, 100))])
def test_results_across_two_rescales_are_those_of_one_process(seed):
    Rescaled(seed).run()


@pytest.mark.parametrize("seed", range(3))
def test_what_is_stored_for_the_older_rows_of_whole_records_moves_in_a_rescale(seed):
    text = """@App:name('sim')
    @source(type='kafka', time='ts') define stream A (k string, g int, v long, ts long);
    from A#window.batch() select k, g, count() as v, ts group by k insert into Sizes;
    partition with (k of A) begin from A#unique:deduplicate(g, 100 millisec) select k, g, v, ts insert into Firsts; end;
    """
    scenario = Rescaled(seed, text=text).run()

    assert scenario.cluster.plan.stages[-1].mode == "keyed" and scenario.cluster.rows("Firsts")


@pytest.mark.soak
def test_a_rescale_may_be_interrupted_after_any_of_its_writes():
    def writes(interrupt_at):
        scenario = Rescaled(1, interrupt_at, TALLY, rescales=1)
        # In small batches the drain alone makes a hundred writes, all alike.
        scenario.settings |= {"batch_records": 5000, "batch_timers": 5000}
        return scenario.run().writes

    whole = writes(None)
    assert {"announce", "create_topics", "send", "commit", "finish_rebuild", "delete_topics"} <= set(whole)
    for number in range(1, len(whole) + 1):
        assert writes(number)[:number] == whole[:number]


@pytest.mark.parametrize("step", ["drain._run_to", "rekeying._Dealer._move_timers"])
def test_the_comparison_notices_a_step_that_is_left_out(monkeypatch, step):
    monkeypatch.setattr(f"headrace.deployment.{step}", lambda *_: ())
    with pytest.raises(Mismatch):
        for seed in range(30):
            Rescaled(seed, text=TALLY).run()


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(30, 1000))
def test_many_more_topologies(seed):
    Rescaled(seed, interrupt_at=seed % 60).run()
