"""topologies/sql-lookup on a real worker and a real PostgreSQL."""

import json

import sqlalchemy as sa

from stack.postgres import Postgres
from tests.deployment.tools import keep_for_ever
from tests.harness import ROOT, eventually

FOLDER = ROOT / "topologies" / "sql-lookup"
# The server trusts loopback, so it takes any password.
PASSWORD = "hunter2-in-the-url"


def lines(name):
    return [json.loads(line) for line in (FOLDER / name).read_text().splitlines()]


def quotes(deployment, count):
    return sorted(deployment.rows("Quotes", count), key=lambda row: row["parcelID"])


def test_quotes_come_from_the_database_wait_out_its_outage_and_never_show_its_password(deployment):
    events, expected = lines("events.jsonl"), [line["data"] for line in lines("expected.jsonl")]
    keep_for_ever(deployment, "Quotes")
    deployment.send_events(events)
    with Postgres() as postgres:
        env = {"DB_URL": postgres.url.replace("@", f":{PASSWORD}@")}
        flags = "--partitions", 2, "--log-level", "debug"
        worker = deployment.start_worker(FOLDER / "topology.sql", *flags, env=env)
        assert quotes(deployment, len(expected)) == expected
        with sa.create_engine(postgres.url, poolclass=sa.NullPool).connect() as connection:
            stored = connection.execute(sa.text("select carrier, cents from tariffs order by carrier")).all()
        assert stored == [("barge", 1250), ("van", 840)]

        postgres.stop()
        parcel = {"parcelID": "p6", "zone": "south", "grams": 100}
        deployment.send("Parcels", parcel)
        eventually(lambda: f"can't reach postgresql://127.0.0.1:{postgres.port}" in worker.log)
        # A slot claims its tables as it is recovered, so it waits there for the database.
        eventually(lambda: "waits: can't reach postgresql" in worker.log)
        eventually(lambda: worker.metric("headrace_recoveries_total") >= 1)
        assert worker.get("/healthz")[0] == 200
        assert len(deployment.all_records("Quotes")) == len(expected)
        shown = [worker.get(path)[1] for path in ("/metrics", "/readyz", "/api/status", "/api/topology")]
        shown.append(deployment.start_worker(FOLDER / "topology.sql", *flags, env=env).complaint())
        assert "can't reach postgresql" in shown[-1]

        postgres.start()
        late = {"parcelID": "p6", "offers": 1, "cheapestCents": 840, "carriers": "van"}
        assert quotes(deployment, len(expected) + 1) == [*expected, late]
        assert deployment.all_records(deployment.dead_letters) == []
        assert worker.stop() == 0
    assert not any(PASSWORD in text for text in [*shown, *(one.log for one in deployment.workers)])
