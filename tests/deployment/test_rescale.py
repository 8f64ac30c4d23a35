"""`headrace rescale` on real Kafka and Redis. test_rescale_simulated.py tries many more topologies and moments."""

from contextlib import closing

import pytest

from headrace.connectors.kafka.admin_log import AdminLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.redis.hashes import RedisHashes
from headrace.deployment.admission import PlanAdmission
from headrace.deployment.rescale import rescale
from headrace.errors import HeadraceError
from headrace.load import load_file
from headrace.plan.distribute import split
from headrace.runtime.settings import Services, Settings
from tests.deployment.interruption import Interrupted, watched_app
from tests.deployment.shop import SHOP, assert_shop_results, create_topics, shop_events
from tests.deployment.tools import (
    hashes,
    keep_for_ever,
    lose_redis,
    own_topics,
    query,
    refusal,
    status,
    succeed,
    wait_until_at,
)
from tests.harness import eventually

TOTALS = """
@App:playback
CREATE STREAM Tips (driver string, cents int);
@info(name='totals')
INSERT INTO Totals SELECT driver, sum(cents) AS cents FROM Tips GROUP BY driver;
"""
DRIVERS = [f"d{number}" for number in range(12)]


def tip_everyone(deployment, file, round, *flags):
    """Each driver gets one more cent, and must then have as many as there have been rounds."""
    keep_for_ever(deployment, "Totals")
    tips = ({"driver": driver, "cents": 1} for driver in DRIVERS)
    deployment.send_events({"stream": "Tips", "time": 1000 * round, "data": tip} for tip in tips)
    worker = deployment.start_worker(file, *flags)
    found = sorted((row["driver"], row["cents"]) for row in deployment.rows("Totals", round * len(DRIVERS)))
    assert found == sorted((driver, cents) for driver in DRIVERS for cents in range(1, round + 1))
    return worker


@pytest.mark.soak
def test_every_kind_of_state_goes_on_as_in_one_process(deployment):
    events = shop_events(700)
    create_topics(deployment, events)
    deployment.send_events(events[:510])
    worker = deployment.start_worker(SHOP, "--partitions", 2)
    wait_until_at(deployment, SHOP, worker, events[509]["time"] - 2000)
    assert worker.stop() == 0
    tiers = query(deployment, SHOP, "select * from Tiers order by customer")

    succeed(deployment, "rescale", SHOP, "--partitions", 3)
    assert query(deployment, SHOP, "select * from Tiers order by customer") == tiers != []
    deployment.send_events(events[510:750])
    # Stopped in mid-work: the slots have come to different places, and rows wait in the shuffles.
    written = sum(deployment.ends("Recent").values())
    worker = deployment.start_worker(SHOP)
    eventually(lambda: sum(deployment.ends("Recent").values()) > written)
    assert worker.stop() == 0

    succeed(deployment, "rescale", SHOP, "--partitions", 1)
    assert list(hashes(deployment)) == [f"{deployment.name}:slot:0"]
    lose_redis(deployment)
    deployment.send_events(events[750:])
    deployment.start_worker(SHOP, "--partitions", 1)
    assert_shop_results(deployment, events)


def test_a_running_app_another_file_and_a_count_that_splits_a_declared_key_are_refused(deployment):
    file = deployment.topology(TOTALS.replace("STREAM Tips", "SOURCE Tips WITH (type='kafka', key='driver')"))
    worker = deployment.start_worker(file, "--partitions", 2).wait_ready()
    assert "is running" in refusal(deployment, "rescale", file, "--partitions", 3)
    assert status(deployment, file)["unfinished"] is None
    assert worker.stop() == 0
    other = deployment.topology(TOTALS.replace("sum", "max"))
    assert "not the plan" in refusal(deployment, "rescale", other, "--partitions", 3)
    assert "not a multiple of 3" in refusal(deployment, "rescale", file, "--partitions", 3)
    assert len(status(deployment, file)["slots"]) == 2


@pytest.mark.soak
def test_after_an_interruption_at_any_step_workers_wait_and_another_run_ends_it(deployment):
    file = deployment.topology(TOTALS)
    plan, redis = split(load_file(file)), RedisHashes(deployment.redis_url)
    assert tip_everyone(deployment, file, 1, "--partitions", 2).stop() == 0
    # The run's nth call of that name, and the number of slots that it aims for.
    steps = [
        ("announce", 1, 3),
        ("create_topics", 2, 3),
        ("send", 1, 3),
        ("commit", 2, 3),
        ("announce", 2, 3),
        ("extend_rebuild", 1, 3),
        ("finish_rebuild", 1, 4),
        ("delete_topics", 1, 4),
    ]
    for step, nth, slot_count in steps:
        calls, settings = [], Settings(deployment.name, deployment.prefix)

        def after_write(name, calls=calls, step=step, nth=nth):
            calls.append(name)
            if calls.count(step) == nth:
                raise Interrupted

        with closing(AdminLog(Connection(deployment.brokers), deployment.name, settings.worker_id)) as log:
            app = watched_app(settings, log, redis, after_write)
            with pytest.raises(Interrupted):
                rescale(app, plan, slot_count)
            with pytest.raises(HeadraceError, match=r"`headrace rescale` is at work .* or was interrupted"):
                PlanAdmission(plan, settings, Services(log, redis)).admit()

    succeed(deployment, "rescale", file, "--partitions", 4)
    tip_everyone(deployment, file, 2, "--partitions", 4)
    kinds = sorted(topic.partition(".")[0] for topic in own_topics(deployment))
    assert kinds == ["changelog", "clock", "dead-letters", "late-letters", "plans", "shuffle"]
