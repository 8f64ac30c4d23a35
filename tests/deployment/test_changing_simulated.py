"""A query is added to a random topology that was killed in mid-work. The others' results must not notice."""

from collections import Counter

import pytest

from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.dataflow.detours import DETOUR_FORMAT
from headrace.state.records import CHECKPOINT
from tests.simulation.cluster import APP, TRANSACTION_TIMEOUT_MS, Cluster
from tests.simulation.scenario import Scenario

ADDITIONS = [
    "SELECT k, count() AS n FROM {} GROUP BY k",
    "SELECT g, count() AS n FROM {} GROUP BY g",
    "SELECT sum(v) AS n FROM {} WINDOW length(3)",
]


class Changed(Scenario):
    def __init__(self, seed):
        super().__init__(seed, upsets=(), harms=())
        self.is_live, self.was_refused = False, False

    def _play(self):
        cluster, random = self.cluster, self._random
        addition = random.choice(ADDITIONS).format(random.choice(list(self._sources)))
        # Before the other queries, so that it may give its name to their stage.
        at = self.text.rfind("\n", 0, min(node.span.start for node in self._topology.nodes)) + 1
        text = f"{self.text[:at]}@info(name='added') INSERT INTO Added {addition};\n{self.text[at:]}"
        changed = split(load_text(text))
        self.run_into_the_work()
        for process in cluster.living:
            process.kill()
        cluster.run(TRANSACTION_TIMEOUT_MS + 200)
        self._changed_at_ms = _sources_frontiers_ms(cluster)
        old, cluster.plan = cluster.plan, changed
        worker = cluster.add_worker()
        try:
            worker.turn()
        except HeadraceError as error:
            assert "--reset" in error.hint
            worker.is_gone, cluster.plan, self.was_refused = True, old, True
            cluster.add_worker()
        super()._play()

    def _most_late(self):
        """The new query begins where each slot stands, so a null key from before that is late for it."""
        broker, count = self.cluster.broker, 0
        times_ms = {(sent.topic, sent.partition, sent.offset): sent.time_ms for sent in self.records}
        for slot, records in enumerate(broker.committed(f"{APP}.detour") if f"{APP}.detour" in broker.topics else ()):
            moved = (DETOUR_FORMAT.decode(record.value).at for record in records)
            count += sum(times_ms[at] <= self._changed_at_ms[slot] for at in moved)
        return super()._most_late() + Counter(added=count)


def _sources_frontiers_ms(cluster):
    """By slot, as last committed."""
    frontiers_ms = Counter()
    for slot, records in enumerate(cluster.broker.committed(f"{APP}.changelog")):
        for record in (record for record in records if record.key == CHECKPOINT):
            frontiers_ms[slot] = CHECKPOINT_FORMAT.decode(record.value).progress.sources_frontier[0]
    return frontiers_ms


def test_a_change_is_refused_or_leaves_the_results_as_they_were():
    refusals = [Changed(seed).run().was_refused for seed in range(20)]
    assert sum(refusals) < len(refusals) / 2
    # About one change in ten is refused, so twenty may have none.
    assert any(refusals) or any(Changed(seed).run().was_refused for seed in range(20, 100))


def test_a_stage_is_not_replaced_while_it_is_ahead_of_another():
    text = """
        @App:playback
        CREATE STREAM Busy (k string); CREATE STREAM Calm (k string);
        @info(name='busy') INSERT INTO A SELECT k, count() AS n FROM Busy GROUP BY k;
        @info(name='{}') INSERT INTO B SELECT k FROM Calm;
        @info(name='calm') INSERT INTO C SELECT count() AS n FROM B WINDOW length(9);
    """
    cluster = Cluster(text.format("first"), slots=1, batch_records=2, commit_ms=1)
    for topic in ("Busy", "Calm"):
        cluster.broker.create(topic, 1)
    # Nothing moves until the last of these is read. Then `busy` takes many turns to catch up with the others.
    for time_ms in range(1, 200):
        cluster.produce("Busy", 0, {"k": "a"}, time_ms)
    for time_ms in (150, 151, 300):
        cluster.at(cluster.now_ms, lambda time_ms=time_ms: cluster.produce("Calm", 0, {"k": "a"}, time_ms))
    cluster.fetch_size = lambda partition, at_most: 1000
    first = cluster.add_worker()
    while not cluster.rows("C"):
        cluster.run(1)
    first.kill()
    cluster.run(TRANSACTION_TIMEOUT_MS + 200)
    assert len(cluster.rows("A")) < 150
    cluster.plan = split(load_text(text.format("renamed")))
    with pytest.raises(HeadraceError, match=r"\d+ rows are on their way to `calm`"):
        cluster.add_worker().turn()


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(20, 1000))
def test_many_more_topologies(seed):
    Changed(seed).run()


@pytest.mark.parametrize(("removed", "is_refused"), [("counts", True), ("sums", False)])
def test_removing_a_query_loses_no_row_of_one_that_shares_its_shuffle(removed, is_refused):
    def text(*names):
        totals = {"counts": "count()", "sums": "sum(v)"}
        return "CREATE STREAM A (k string, v long);" + "".join(
            f"@info(name='{name}') INSERT INTO {name.title()} SELECT k, {totals[name]} AS n FROM A GROUP BY k;"
            for name in names
        )

    cluster = Cluster(text("counts", "sums"), slots=2)
    cluster.broker.create("A", 1)
    workers = [cluster.add_worker() for _ in range(2)]
    cluster.run(2000)
    cluster.fetch_size = lambda partition, at_most: 0 if ".shuffle." in partition[0] else at_most
    cluster.produce("A", 0, {"k": "a", "v": 5}, cluster.now_ms)
    cluster.run(1000)
    for worker in workers:
        worker.stop()
    cluster.fetch_size = lambda partition, at_most: at_most
    [kept] = {"counts", "sums"} - {removed}
    cluster.plan, cluster.settings["reset"] = split(load_text(text(kept))), frozenset([removed])
    worker = cluster.add_worker()

    if is_refused:
        # The shuffle bears the name of its first stage, and goes with it.
        with pytest.raises(HeadraceError, match="1 rows are on their way to `sums`"):
            worker.turn()
    else:
        assert cluster.run_until(lambda: cluster.rows("Counts") == [{"k": "a", "n": 1}])
