"""Stalls and hot keys on real services, as `headrace status`, the metrics and Prometheus show them."""

import json
import time
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from stack.kafka import Kafka
from stack.postgres import Postgres
from stack.prometheus import Prometheus
from stack.redis import Redis
from tests.cluster.programs import COUNT
from tests.deployment.tools import refusal, status, succeed
from tests.harness import Deployment, eventually, http

HANGS = """
    CREATE FUNCTION stuck[python] RETURN long { import time; time.sleep(3600 * (data[0] == 'bob')); return 1 };
    CREATE STREAM Visits (who string);
    INSERT INTO Counts SELECT who, sum(stuck(who)) AS n FROM Visits GROUP BY who;
"""
LOOKS_UP = """
    CREATE STREAM Visits (who string);
    CREATE TABLE Known WITH (type='sql', url='${DB}', table='known', primary.key='who') (who string);
    INSERT INTO Counts SELECT v.who FROM Visits AS v LEFT JOIN Known AS k ON v.who == k.who;
"""


def test_status_names_a_hot_key_and_then_the_slots_that_nobody_runs(deployment):
    file, key = deployment.topology(COUNT), 'the "whale"\x1b'
    for number in range(2000):
        deployment.send("Visits", {"who": key if number % 5 else f"user-{number}"}, flush=False)
    deployment.flush()
    worker = deployment.start_worker(file, "--partitions", 2).wait_ready()
    [hot] = eventually(lambda: status(deployment, file)["hot_keys"], what="a hot key")
    assert hot["key"] == key
    assert f"hot key: {json.dumps(key)} has " in succeed(deployment, "status", file)
    assert worker.metric("headrace_hot_key_share_ratio", slot=str(hot["slot"])) > 0.5
    assert "whale" not in worker.get("/metrics")[1]

    assert worker.stop() == 0
    deployment.send("Visits", {"who": "ada"})
    assert "stalled (unowned): records wait in 1 of the 2 slots" in succeed(deployment, "status", file)


@pytest.mark.soak
def test_each_stall_shows_everywhere_within_a_minute(tmp_path, monkeypatch):
    with ExitStack() as held:
        broker, redis, small, database = map(held.enter_context, (Kafka(), Redis(), Redis(), Postgres()))
        monkeypatch.setenv("DB", database.url)
        with sa.create_engine(database.url, poolclass=sa.NullPool).begin() as connection:
            connection.execute(sa.text("CREATE TABLE known (who text PRIMARY KEY)"))
        # Under the names that Prometheus scrapes: the program, its Redis, its workers, and the causes to come.
        cases = {
            "rooms": (HANGS, redis, 2, {"function", "sender"}),
            "logins": (COUNT, small, 1, {"redis-full"}),
            "purchases": (COUNT, redis, 1, {"transaction"}),
            "stock": (LOOKS_UP, redis, 1, {"database"}),
        }
        apps, files = {}, {}
        for name, (text, server, worker_count, _) in cases.items():
            apps[name] = app = held.enter_context(Deployment(broker.address, server.url, tmp_path))
            files[name] = app.topology(text)
            app.send("Visits", {"who": "ada"})
            for _ in range(worker_count):
                app.start_worker(files[name], "--partitions", 2)
        for app in apps.values():
            app.rows("Counts", 1, linger_s=0)
            eventually(lambda app=app: all(one.wait_ready().metric("headrace_slot_owned") for one in app.workers))
        targets = {name: [one.url.removeprefix("http://") for one in app.workers] for name, app in apps.items()}
        prometheus = held.enter_context(Prometheus(targets=targets))

        def await_alerts(wanted):
            def are_firing():
                alerts = json.loads(http(f"{prometheus.url}/api/v1/alerts")[1])["data"]["alerts"]
                firing = [one["labels"] for one in alerts if one["state"] == "firing"]
                time.sleep(1)
                return wanted <= {(labels["topology"], labels.get("cause")) for labels in firing}

            eventually(are_firing, 60, f"alerts for {wanted}")

        small.call("CONFIG", "SET", "maxmemory", 1)
        database.stop()
        with apps["purchases"].transaction(abort=True):
            for app in apps.values():
                app.send("Visits", {"who": "bob"})
            await_alerts({(name, cause) for name, (*_, causes) in cases.items() for cause in causes})
            shown = {name: status(app, files[name])["stalls"] for name, app in apps.items()}
        assert {name: {one["cause"] for one in found} for name, found in shown.items()} == {
            name: causes for name, (*_, causes) in cases.items()
        }
        assert "stuck" in {one["subject"] for one in shown["rooms"]}

        broker.kill()
        await_alerts({("purchases", "kafka")})
        assert "can't reach Kafka" in refusal(apps["purchases"], "status", files["purchases"])
