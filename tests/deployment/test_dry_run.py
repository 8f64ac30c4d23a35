"""`headrace worker --dry-run` refuses what a worker would, beside the running ones, and changes nothing."""

import pytest

from headrace.deployment.admission import PlanAdmission
from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.settings import Settings
from tests.deployment.interruption import watched_app
from tests.deployment.tools import admin, own_topics
from tests.simulation.cluster import APP, Cluster, Process

TOTALS = """
CREATE SOURCE Tips WITH (type='kafka') (driver string, cents int);
@info(name='totals') INSERT INTO Totals SELECT driver, sum(cents) AS cents FROM Tips GROUP BY driver;
"""
PEAKS = "@info(name='peaks') INSERT INTO Peaks SELECT max(cents) AS cents FROM Tips;"
KEYED = TOTALS.replace("'kafka'", "'kafka', key='driver'")


def running(partitions=2):
    cluster = Cluster(TOTALS, slots=2)
    cluster.broker.create("Tips", partitions)
    cluster.produce("Tips", 0, {"driver": "ada", "cents": 1}, cluster.now_ms)
    cluster.add_worker()
    assert cluster.run_until(lambda: cluster.rows("Totals"))
    return cluster


def dry_run(cluster, text, **settings):
    def check(write):
        # To count a stopped app's rows, it brings Redis's copy up to the last commit.
        assert write == "apply" and not cluster.living, f"a dry run called {write}"

    trial = Process(cluster, "trial")
    app = watched_app(Settings(APP, **settings), trial.log, cluster.hashes, check, clock_ms=lambda: cluster.now_ms)
    PlanAdmission(split(load_text(text)), app.settings, app.services).dry_run()


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        (TOTALS.replace("sum(", "max("), {}, "`totals` changed"),
        (TOTALS.replace("'totals'", "'sums'"), {}, "would delete"),
        (TOTALS, {"slots": 3}, "has 2 slots"),
        (KEYED, {}, "not a multiple"),
    ],
)
def test_what_a_worker_would_refuse_is_refused(text, settings, words):
    with pytest.raises(HeadraceError, match=words):
        dry_run(running(partitions=3), text, **settings)


def test_the_same_file_an_added_query_and_an_allowed_reset_pass():
    cluster = running()
    dry_run(cluster, TOTALS)
    dry_run(cluster, TOTALS + PEAKS)
    dry_run(cluster, TOTALS.replace("sum(", "max("), reset=frozenset(["totals"]))


def test_rows_that_would_take_another_way_need_a_stopped_app():
    cluster = running()
    with pytest.raises(HeadraceError, match="on their way to `totals` as the app stops"):
        dry_run(cluster, KEYED)
    cluster.run(3000)
    cluster.living[0].stop()
    dry_run(cluster, KEYED)


def test_the_command_leaves_a_new_app_uncreated(deployment):
    outcome = admin(deployment, "worker", deployment.topology(TOTALS), "--dry-run")
    assert (outcome.status, own_topics(deployment)) == (0, set()), outcome.err
