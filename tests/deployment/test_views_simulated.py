"""Views through a rescale, a reset and changes of plan, and a view's table in a database."""

from collections import Counter
from contextlib import closing

import pytest
import sqlalchemy as sa

from headrace.connectors.sql import SqlTables
from headrace.deployment.app import App
from headrace.deployment.rescale import rescale
from headrace.deployment.reset import reset_app, reset_queries
from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.settings import Services, Settings
from tests.deployment.test_rescale_simulated import MemoryAdminLog
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, TRANSACTION_TIMEOUT_MS, Cluster
from tests.simulation.seeds import seeds
from tests.simulation.views import SELECTS, ViewScenario, latest

BY_KEY = "SELECT k, sum(v) AS total FROM T GROUP BY k"
BY_GROUP = "SELECT g, max(v) AS most FROM T GROUP BY g"
OF_STREAM = "SELECT k, count(*) AS n FROM A GROUP BY k"


class Operated(ViewScenario):
    def halt(self):
        for process in self.cluster.living:
            process.kill()
        self.cluster.run(TRANSACTION_TIMEOUT_MS + 200)

    def administer(self, command):
        cluster = self.cluster
        with closing(MemoryAdminLog(cluster.broker)) as log:
            services = Services(log, cluster.hashes, clock_ms=lambda: cluster.now_ms)
            command(App(Settings(APP, commit_ms=0), services, log))

    def change(self, reset=(), **views):
        """Starts a worker with these views added or replaced."""
        self.compare()
        self.halt()
        self.views = self.views | views
        self.start(reset)

    def start(self, reset=()):
        self.cluster.plan = split(load_text(self.text))
        self.cluster.settings = self.cluster.settings | {"reset": frozenset(reset)}
        self.cluster.add_worker().turn()


def at_work(*selects, seed=1):
    scenario = Operated(seed, selects).begin()
    scenario.send(60, 500)
    return scenario


@pytest.mark.parametrize("seed", seeds(len(SELECTS), always=range(1, len(SELECTS), 4)))
def test_a_view_goes_on_after_a_rescale(seed):
    scenario = at_work(SELECTS[seed], seed=seed)
    scenario.halt()
    slots = scenario.settings["slots"] % 4 + 1
    scenario.administer(lambda app: rescale(app, scenario.cluster.plan, slots))
    scenario.cluster.settings = scenario.settings | {"slots": slots}
    scenario.cluster.add_worker()
    scenario.send(60, 500)
    scenario.compare(asks=True)


@pytest.mark.parametrize(
    "window",
    ["TUMBLE(S, at, INTERVAL '1' MINUTE)", "SESSION(S, at, INTERVAL '30' SECOND, k)"],
    ids=["tumble", "session"],
)
def test_open_windows_and_their_deadlines_move_in_a_rescale(window):
    scenario = Operated(1)
    scenario.cluster = cluster = Cluster(
        f"""
        CREATE SOURCE S WITH (type='kafka', time='at') (k text, v int, at timestamp);
        CREATE VIEW V AS SELECT k, count(*) AS n, count(DISTINCT v) AS kinds FROM {window}
        GROUP BY window_start, window_end, k EMIT FINAL;
        """,
        slots=2,
    )
    cluster.broker.create("S", 1)

    def send(keys, second):
        for k in keys:
            cluster.produce("S", 0, {"k": k, "v": 1, "at": f"2027-01-15T08:00:{second}Z"}, cluster.now_ms)
        cluster.add_worker()
        cluster.run(5000)

    send("abcdefgh", "00")
    scenario.halt()
    scenario.administer(lambda app: rescale(app, cluster.plan, 3))
    cluster.settings = {"slots": 3}
    send("abcd", "08")

    expected = Counter([*((k, 2, 1) for k in "abcd"), *((k, 1, 1) for k in "efgh")])
    cluster.run_until(lambda: latest(cluster, "V") == expected, 70_000)
    assert latest(cluster, "V") == expected
    assert cluster.plan.stages[0].mode == "keyed"


@pytest.mark.parametrize(
    ("running", "added"),
    [
        (BY_KEY, BY_GROUP),
        (BY_KEY, "SELECT count(*) AS n, sum(total) AS total FROM V0"),
        (BY_KEY, "SELECT t.id, a.v FROM T t JOIN A a ON a.g = t.g"),
        ("SELECT id, v FROM T WHERE v > 3", "SELECT id, k FROM T WHERE g = 1"),
        (OF_STREAM, "SELECT k FROM V0 WHERE n > 8"),
    ],
)
def test_an_added_view_is_filled_from_tables_views_and_unread_topics(running, added):
    scenario = at_work(running)
    scenario.change(Added=added)
    scenario.compare(asks=True)
    scenario.send(40, 300)
    scenario.compare(asks=True)


def test_an_app_that_runs_its_views_as_one_task_keeps_them_there():
    scenario = at_work("SELECT u.k, count(*) AS n FROM T t JOIN U u ON t.g = u.id GROUP BY u.k")
    assert len(scenario.cluster.plan.stages) == 1
    scenario.change(Added="SELECT id, v FROM T WHERE v > 3")
    assert len(scenario.cluster.plan.stages) == 2
    scenario.send(40, 300)
    scenario.compare(asks=True)


def test_a_view_with_changes_on_their_way_can_be_joined_by_another_but_not_reset():
    scenario = Operated(1, [BY_KEY])
    scenario.settings |= {"slots": 3, "commit_ms": 200}
    cluster = scenario.begin().cluster
    scenario.send(50, 1000)
    [shuffle] = [topic for topic in cluster.broker.topics if ".shuffle.V0." in topic]
    scenario.compare()
    before = len(cluster.records(shuffle))
    scenario.send(100, 10)
    assert cluster.run_until(lambda: sum(len(one.value) for one in cluster.records(shuffle)[before:]) > 500)
    scenario.halt()
    with pytest.raises(HeadraceError, match="on their way from one stage of the view `V0`"):
        scenario.administer(lambda app: reset_queries(app, ["V0"]))

    scenario.views["Added"] = BY_GROUP
    scenario.cluster.plan = split(load_text(scenario.text))
    scenario.cluster.add_worker()
    scenario.compare(asks=True)


def test_a_view_of_a_stream_that_has_been_read_is_refused_unless_a_person_accepts_the_gap():
    scenario = at_work(OF_STREAM)
    with pytest.raises(HeadraceError, match="`Added` would lack the records of `A`") as refusal:
        scenario.change(Added="SELECT g, count(*) AS n FROM A GROUP BY g")
    assert "headrace reset" in refusal.value.hint

    scenario.halt()
    scenario.cluster.settings = scenario.settings | {"reset": frozenset(["Added"])}
    scenario.cluster.add_worker()
    scenario.send(5, 100)
    scenario.cluster.run(3000)
    assert sum(n for _, n in scenario.published("Added").elements()) == 5


def test_the_cure_for_a_view_of_a_stream_that_has_been_read_computes_it_from_the_start():
    scenario = at_work("SELECT id FROM A ORDER BY id DESC LIMIT 2")
    with pytest.raises(HeadraceError, match="would lack the records"):
        scenario.change(Added="SELECT g, count(*) AS n FROM A GROUP BY g")

    scenario.halt()
    # The rows that the topic has are in none of the answers that the next run will publish.
    scenario.send(30, 100)
    scenario.administer(reset_app)
    scenario.cluster.add_worker()
    scenario.compare(asks=True)


def test_a_new_app_is_refused_a_topic_that_has_the_rows_of_another():
    cluster = Cluster("CREATE SOURCE S (k text); CREATE VIEW V AS SELECT k, count(*) AS n FROM S GROUP BY k;")
    cluster.broker.create("V", 1)
    cluster.broker.partition(("V", 0)).append(b'{"k":"a"}', b'{"k":"a","n":1}', cluster.now_ms, None, None)
    with pytest.raises(HeadraceError, match="would keep rows that it no longer has"):
        cluster.add_worker().turn()


def test_a_changed_view_is_filled_anew_but_not_into_a_topic_that_has_its_old_rows():
    scenario = at_work(BY_KEY)
    with pytest.raises(HeadraceError, match="would keep rows that it no longer has"):
        scenario.change(reset=["V0"], V0=BY_GROUP)

    scenario.halt()
    del scenario.cluster.broker.topics["V0"]
    scenario.cluster.add_worker()
    scenario.compare(asks=True)


def test_a_new_topic_is_given_all_the_rows():
    scenario = at_work("SELECT k, g FROM T")
    scenario.compare()
    before = scenario.published("V0")
    scenario.options["V0"] = "topic='Moved'"
    scenario.change()
    assert scenario.cluster.run_until(lambda: scenario.published("Moved") == before)


def test_a_topic_in_a_new_format_is_given_all_the_rows_again():
    scenario = at_work("SELECT k, count(*) AS n FROM T GROUP BY k")
    scenario.compare()
    before = {",".join("null" if value is None else str(value) for value in row) for row in scenario.published("V0")}
    scenario.options["V0"] = "type='kafka', map.type='text', map.payload='{{k}},{{n}}'"
    scenario.change()

    def published():
        values = {record.key: record.value for record in scenario.cluster.records("V0")}.values()
        return {value.decode().replace('"', "") for value in values if value}

    assert before and scenario.cluster.run_until(lambda: published() == before)


def test_a_view_returns_to_a_topic_only_once_its_old_rows_are_gone():
    scenario = at_work(BY_KEY)
    scenario.compare()
    scenario.halt()
    scenario.options["V0"] = "topic='Moved'"
    scenario.start()
    scenario.send(40, 300)
    scenario.halt()
    del scenario.options["V0"]
    with pytest.raises(HeadraceError, match="topic V0, which would keep rows that it no longer has"):
        scenario.start()

    scenario.halt()
    del scenario.cluster.broker.topics["V0"]
    scenario.start()
    scenario.compare(asks=True)


def test_a_view_that_comes_to_only_add_rows_is_refused_the_topic_that_has_its_old_ones():
    with pytest.raises(HeadraceError, match="would keep rows that it no longer has"):
        at_work(OF_STREAM).change(reset=["V0"], V0="SELECT k, v FROM A")


@pytest.mark.parametrize("cure", ["another topic", "reset"])
def test_a_view_does_not_go_on_in_a_topic_that_was_deleted(cure):
    scenario = at_work(BY_KEY)
    scenario.change(Added=BY_GROUP)
    scenario.compare()
    scenario.halt()
    before = scenario.published("V0")
    del scenario.cluster.broker.topics["V0"]
    with pytest.raises(HeadraceError, match="the topic V0 was deleted"):
        scenario.start()

    scenario.halt()
    if cure == "reset":
        scenario.administer(lambda app: reset_queries(app, ["V0"]))
    else:
        scenario.options["V0"] = "topic='Moved'"
    scenario.start()
    assert scenario.cluster.run_until(lambda: scenario.published("V0" if cure == "reset" else "Moved") == before)


@pytest.mark.parametrize("how", ["reset", "move"])
@pytest.mark.parametrize("select", ["SELECT k, g FROM T", "SELECT g, v, count(*) AS n FROM T GROUP BY g, v"])
def test_a_view_that_is_filled_again_takes_back_the_rows_that_went_while_it_was_stopped(select, how):
    scenario = Operated(1, [select])
    scenario.settings |= {"slots": 3, "batch_records": 5000, "commit_ms": 200}
    scenario.begin().send(60, 500)
    scenario.compare()
    scenario.halt()
    scenario.send(60, 10)
    if how == "reset":
        scenario.administer(lambda app: reset_queries(app, ["V0"]))
    else:
        scenario.views["Added"] = "SELECT count(*) AS n FROM V0"
    scenario.start()
    scenario.compare(asks=True)


def test_resetting_a_view_takes_its_readers_along_and_all_are_filled_again():
    scenario = at_work(BY_KEY, "SELECT count(*) AS n, sum(total) AS total FROM V0")
    scenario.compare()
    scenario.halt()
    scenario.administer(lambda app: reset_queries(app, ["V0"]))
    scenario.cluster.add_worker()
    scenario.send(20, 200)
    scenario.compare(asks=True)


class InDatabase(Operated):
    def __init__(self, seed, select, url):
        super().__init__(seed, [select])
        self._table = f"view_{seed}"
        self.options["V0"] = f"type='sql', url='{url}', table='{self._table}'"
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        self._opened = []

    def external(self, table, slot):
        """Each task has its own connection, as it would in another worker."""
        self._opened.append(SqlTables(self.cluster.plan.topology))
        return self._opened[-1].open(table)

    def published(self, view):
        if not sa.inspect(self.engine).has_table(self._table):
            return None
        with self.engine.connect() as connection:
            return Counter(map(tuple, connection.execute(sa.text(f"SELECT * FROM {self._table}"))))

    def close(self):
        for tables in self._opened:
            tables.close()


@pytest.mark.parametrize("seed", [2, 19, 22, *(pytest.param(seed, marks=pytest.mark.soak) for seed in (0, 5, 20))])
def test_a_table_in_a_database_equals_its_view_after_any_accidents(seed, tmp_path):
    with closing(InDatabase(seed, SELECTS[seed], f"sqlite:///{tmp_path}/views.db")) as scenario:
        Accidents(scenario.begin().cluster, 2000, steps=["before commit", "in commit", "after commit"])
        scenario.send(100, 2000)
        scenario.compare()


def test_a_table_that_was_dropped_is_filled_again(tmp_path):
    with closing(InDatabase(1, BY_KEY, f"sqlite:///{tmp_path}/views.db")) as scenario:
        scenario.begin().send(60, 500)
        scenario.compare()
        scenario.halt()
        with scenario.engine.begin() as connection:
            connection.execute(sa.text("DROP TABLE view_1"))
        scenario.cluster.add_worker()
        scenario.compare()


def test_a_table_with_rows_from_elsewhere_is_refused(tmp_path):
    scenario = InDatabase(1, "SELECT k FROM T", f"sqlite:///{tmp_path}/views.db")
    with scenario.engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE view_1 AS SELECT 'mine' AS k"))
    with closing(SqlTables(load_text(scenario.text))) as tables, pytest.raises(HeadraceError, match="no view wrote"):
        tables.check()
    assert scenario.published("V0") == Counter([("mine",)])
