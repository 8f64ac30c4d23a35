"""State goes only when a person says so, and is never restored from a changelog that is not whole."""

from copy import deepcopy

import pytest

from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.checkpoint import recovery
from headrace.runtime.names import Names
from tests.simulation.cluster import APP, Cluster
from tests.simulation.memory_log import MemoryLog

NAMES = Names(APP)
STREAM = "CREATE STREAM A (k string, v long);"
SUM = "INSERT INTO Out SELECT k, sum(v) AS n FROM A GROUP BY k;"
TOTALS = f"{STREAM} @info(name='total') {SUM}"


def started(text=TOTALS):
    cluster = Cluster(text, slots=1)
    cluster.broker.create("A", 1)
    return cluster


def add(cluster, key, value):
    """A worker starts, takes one event and stops. Returns the results."""
    before = len(cluster.rows("Out"))
    cluster.produce("A", 0, {"k": key, "v": value}, cluster.now_ms)
    worker = cluster.add_worker()
    assert cluster.run_until(lambda: len(cluster.rows("Out")) > before)
    worker.stop()
    return sorted(row["n"] for row in cluster.rows("Out")[before:])


def refusal(cluster, text=None):
    own = cluster.plan
    cluster.plan = split(load_text(text)) if text else own
    worker = cluster.add_worker()
    with pytest.raises(HeadraceError) as raised:
        cluster.run(3000)
    worker.kill()
    cluster.plan = own
    return raised.value.render()


def lose_the_head(cluster):
    [log] = cluster.broker.topics[NAMES.changelog].partitions
    log.delete_before(next(record.offset for record in log.records if record.key.endswith(b"old")) + 1)


@pytest.mark.parametrize(
    "other",
    [
        pytest.param("CREATE STREAM Z (a int); INSERT INTO Y SELECT count() AS n FROM Z;", id="an unrelated file"),
        pytest.param(f"{STREAM} INSERT INTO Out SELECT k, v AS n FROM A;", id="the query removed"),
        pytest.param(TOTALS.replace("'total'", "'sum'"), id="the query renamed"),
    ],
)
@pytest.mark.parametrize("plans_lost", [False, True])
def test_another_file_under_the_same_name_deletes_nothing(other, plans_lost):
    cluster = started()
    assert add(cluster, "a", 1) == [1]
    if plans_lost:
        del cluster.broker.topics[NAMES.plans]
    assert ("state of another plan" if plans_lost else "--reset total") in refusal(cluster, other)
    assert add(cluster, "a", 2) == [3]


def test_a_removed_query_goes_when_a_person_says_so():
    cluster = started()
    add(cluster, "a", 1)
    cluster.plan = split(load_text(f"{STREAM} INSERT INTO Out SELECT k, v AS n FROM A;"))
    cluster.settings["reset"] = frozenset(["total"])
    assert add(cluster, "a", 2) == [2]
    assert list(cluster.hashes.hashes[f"{APP}:slot:0"]) == [b"checkpoint"]


def test_an_unnamed_query_keeps_its_state_when_another_comes_to_share_its_name():
    cluster = started(STREAM + SUM)
    add(cluster, "a", 100)
    cluster.plan = split(load_text(STREAM + SUM + SUM.replace("sum(v)", "count()")))
    assert add(cluster, "a", 10) == [1, 110]
    cluster.hashes.hashes.clear()
    assert add(cluster, "a", 10) == [2, 120]


@pytest.mark.parametrize(
    ("topic", "found", "wanted"),
    [
        (NAMES.changelog, {}, {"cleanup.policy": "compact"}),
        (NAMES.changelog, {"cleanup.policy": "compact,delete"}, {"cleanup.policy": "compact"}),
        (NAMES.changelog, {"delete.retention.ms": "100"}, {"delete.retention.ms": "86400000"}),
        (NAMES.changelog, {"unclean.leader.election.enable": "true"}, {"unclean.leader.election.enable": "false"}),
        (NAMES.plans, {"retention.bytes": "1000"}, {"retention.ms": "-1", "retention.bytes": "-1"}),
        (NAMES.clock, {"cleanup.policy": "compact"}, {"cleanup.policy": "delete"}),
        (NAMES.dead_letters, {"cleanup.policy": "delete"}, {"retention.ms": "-1"}),
        (NAMES.dead_letters, {"cleanup.policy": "compact"}, {"cleanup.policy": "delete"}),
        (NAMES.dead_letters, {"retention.ms": "5000"}, {"retention.ms": "5000"}),
    ],
)
def test_a_topic_that_was_made_beforehand_is_given_the_settings_that_it_needs(topic, found, wanted):
    cluster = started()
    cluster.broker.defaults["retention.ms"] = "604800000"
    cluster.broker.create(topic, 1, found)
    add(cluster, "a", 1)
    assert wanted.items() <= cluster.broker.topics[topic].config.items()


def test_a_worker_that_may_not_mend_a_topic_stops_and_names_the_setting(monkeypatch):
    def deny(*_):
        raise HeadraceError("not authorized")

    monkeypatch.setattr(MemoryLog, "alter_topic", deny)
    cluster = started()
    cluster.broker.create(NAMES.changelog, 1)
    assert "set cleanup.policy=compact on the topic" in refusal(cluster)


def test_a_changelog_without_its_head_is_not_restored_from_and_redis_is_left_alone():
    cluster = started()
    add(cluster, "old", 1)
    add(cluster, "new", 1)
    lose_the_head(cluster)
    backup = deepcopy(cluster.hashes.hashes)
    cluster.hashes.hashes.clear()
    assert "is not whole" in refusal(cluster)
    assert not cluster.hashes.hashes
    cluster.hashes.hashes.update(backup)
    assert add(cluster, "new", 1) == [2]
    # That worker has written the changelog whole again.
    cluster.hashes.hashes.clear()
    assert add(cluster, "old", 2) == [3]


def test_a_tail_too_large_to_write_at_once_is_restored_piece_by_piece(monkeypatch):
    monkeypatch.setattr(recovery, "_LONGEST_TAIL_BYTES", 100)
    cluster = started()
    add(cluster, "a", 1)
    early = deepcopy(cluster.hashes.hashes)
    for key in "abc":
        add(cluster, key, 10)
    cluster.hashes.hashes.update(early)
    assert add(cluster, "a", 100) == [111]
    assert cluster.processes[-1].meter.rebuilds == 1
