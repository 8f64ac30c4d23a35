"""An app whose changelog or shuffle was deleted must stop, and no app that is whole may be taken for one."""

import pytest

from headrace.deployment.admission import PlanAdmission
from headrace.deployment.plan_change import forecast
from headrace.deployment.rescale import rescale
from headrace.deployment.reset import check_resettable, reset_app, reset_queries
from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.settings import Services, Settings
from tests.deployment.interruption import Interrupted, watched_app
from tests.deployment.test_rescale_simulated import MemoryAdminLog
from tests.simulation.cluster import APP, Cluster
from tests.simulation.memory_log import MemoryLog

COUNTS = "CREATE STREAM A (k string); @info(name='count') INSERT INTO Out SELECT k, count() AS n FROM A GROUP BY k;"
CHANGELOG = f"{APP}.changelog"


class AdminLog(MemoryAdminLog):
    def delete_group(self):
        self._broker.group.offsets.clear()


def app_of(cluster, after_write=lambda _: None):
    settings = Settings(APP, slots=cluster.settings.get("slots"))
    times = {"clock_ms": lambda: cluster.now_ms, "sleep_ms": lambda _: None}
    return watched_app(settings, AdminLog(cluster.broker), cluster.hashes, after_write, **times)


def count_one_more(cluster):
    """Returns all counts so far, with the worker stopped again."""
    before = len(cluster.rows("Out"))
    cluster.broker.create("A", 1)
    cluster.produce("A", 0, {"k": "a"}, cluster.now_ms)
    worker = cluster.add_worker()
    assert cluster.run_until(lambda: len(cluster.rows("Out")) > before)
    cluster.run(300)
    worker.stop()
    return [row["n"] for row in cluster.rows("Out")]


@pytest.fixture
def cluster():
    cluster = Cluster(COUNTS, slots=2)
    assert count_one_more(cluster) == [1]
    cluster.settings = {}
    return cluster


def delete(cluster, part):
    for name in [name for name in cluster.broker.topics if part in name]:
        del cluster.broker.topics[name]
        cluster.broker.group.offsets = {key: at for key, at in cluster.broker.group.offsets.items() if key[0] != name}


def assert_refused(cluster, cause):
    for _ in range(2):
        worker = cluster.add_worker()
        with pytest.raises(HeadraceError, match=cause) as refusal:
            cluster.run(3000)
        assert "`headrace reset`" in refusal.value.hint
        worker.kill()


@pytest.mark.parametrize("part", [".changelog", ".shuffle."])
@pytest.mark.parametrize("made_anew", [False, True])
def test_a_deleted_topic_stops_every_start_even_with_redis_empty(cluster, part, made_anew):
    [(name, topic)] = [pair for pair in cluster.broker.topics.items() if part in pair[0]]
    delete(cluster, part)
    cluster.hashes.hashes.clear()
    if made_anew:
        cluster.broker.create(name, len(topic.partitions), topic.config)
    assert_refused(cluster, f"{name} was deleted")
    assert len(cluster.rows("Out")) == 1


@pytest.mark.parametrize(("part", "cause"), [(CHANGELOG, "was deleted"), (f"{APP}.", "Redis holds state")])
def test_reset_is_the_cure_whether_the_plan_or_only_redis_remembers(cluster, part, cause):
    delete(cluster, part)
    assert_refused(cluster, cause)
    check_resettable(app_of(cluster), [])
    reset_app(app_of(cluster))
    assert count_one_more(cluster) == [1, 1, 2]


def test_a_changed_plan_neither_hides_nor_forgets_the_loss(cluster):
    cluster.plan = split(load_text(f"{COUNTS} INSERT INTO Copies SELECT k FROM A;"))
    assert count_one_more(cluster) == [1, 2]
    delete(cluster, CHANGELOG)
    cluster.hashes.hashes.clear()
    cluster.plan = split(load_text(COUNTS))
    assert_refused(cluster, "was deleted")


def test_the_admin_commands_refuse_and_do_not_make_the_changelog_anew(cluster):
    delete(cluster, CHANGELOG)
    app, plan = app_of(cluster), cluster.plan
    for command in (lambda: rescale(app, plan, 3), lambda: reset_queries(app, ["count"]), lambda: forecast(app, plan)):
        with pytest.raises(HeadraceError, match="was deleted"):
            command()
    assert CHANGELOG not in cluster.broker.topics
    assert not app.description().unfinished


def test_a_rescale_is_no_loss_and_its_changelog_is_guarded_at_once(cluster):
    rescale(app_of(cluster), cluster.plan, 3)
    assert count_one_more(cluster) == [1, 2]
    rescale(app_of(cluster), cluster.plan, 2)
    delete(cluster, CHANGELOG)
    cluster.hashes.hashes.clear()
    assert_refused(cluster, r"changelog\.\d+ was deleted")


def test_a_changelog_that_was_emptied_is_noticed_though_the_group_has_no_marker(cluster):
    for log in cluster.broker.topics[CHANGELOG].partitions:
        log.delete_before(log.end)
    cluster.broker.group.offsets.clear()
    cluster.add_worker()
    with pytest.raises(HeadraceError, match="has lost the slot's last checkpoint"):
        cluster.run(1000)


@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize("write", range(1, 5))
def test_another_worker_may_start_after_any_write_of_the_first_start(write, dies):
    cluster, writes = Cluster(COUNTS, slots=2), []

    def after_write(name):
        writes.append(name)
        if len(writes) == write:
            assert count_one_more(cluster) == [1]
            if dies:
                raise Interrupted

    app = app_of(cluster, after_write)
    try:
        PlanAdmission(cluster.plan, app.settings, app.services).admit()
    except Interrupted:
        assert dies
    assert count_one_more(cluster) == [1, 2]


def test_a_broker_that_hears_of_the_changelog_late_raises_no_alarm(cluster):
    hidden = {CHANGELOG: cluster.broker.topics.pop(CHANGELOG)}
    services = Services(
        AdminLog(cluster.broker), cluster.hashes, sleep_ms=lambda _: cluster.broker.topics.update(hidden)
    )
    PlanAdmission(cluster.plan, Settings(APP), services).admit()
    assert count_one_more(cluster) == [1, 2]


def test_no_record_of_a_source_that_was_made_anew_is_committed_under_the_old_one():
    cluster = Cluster("CREATE STREAM A (v int); INSERT INTO Out SELECT v FROM A;", slots=1, skip_missing_input=True)

    def make_with(*values):
        cluster.broker.topics.pop("A", None)
        cluster.broker.create("A", 1)
        for v in values:
            cluster.produce("A", 0, {"v": v}, cluster.now_ms)

    make_with(1, 2)
    worker = cluster.add_worker()
    cluster.run(500)
    make_with(11, 12, 13)
    with pytest.raises(HeadraceError, match="the topic A was deleted"):
        cluster.run(6000)
    worker.kill()
    cluster.add_worker()
    cluster.run(3000)
    assert [row["v"] for row in cluster.rows("Out")] == [1, 2, 11, 12, 13]


def test_a_broker_that_knows_no_topic_for_a_moment_stops_no_worker(cluster, monkeypatch):
    describe_topics, is_blank = MemoryLog.describe_topics, False
    monkeypatch.setattr(MemoryLog, "describe_topics", lambda *asked: {} if is_blank else describe_topics(*asked))
    cluster.add_worker()
    cluster.run(1000)

    for count in (2, 3, 4):
        is_blank = True
        cluster.produce("A", 0, {"k": "a"}, cluster.now_ms)
        cluster.run(8000)
        is_blank = False
        assert cluster.run_until(lambda count=count: len(cluster.rows("Out")) == count)
    assert [row["n"] for row in cluster.rows("Out")] == [1, 2, 3, 4]
