"""A table that Debezium feeds, on simulated workers that are killed and rescaled."""

from random import Random

import pytest

from headrace.deployment.rescale import rescale
from headrace.runtime.settings import Settings
from tests.deployment.interruption import watched_app
from tests.deployment.test_rescale_simulated import MemoryAdminLog
from tests.formats.debezium.test_changes import random_history
from tests.simulation.cluster import APP, SESSION_TIMEOUT_MS, TRANSACTION_TIMEOUT_MS, Cluster

TOPOLOGY = """
    CREATE TABLE T WITH (type='kafka', map.type='debezium', primary.key='id') (id int, n int, body string);
    CREATE SOURCE Ask WITH (type='kafka') (id int);
    CREATE SINK Rows WITH (type='kafka') (id int, n int, body string);
    INSERT INTO Rows SELECT T.id, n, body FROM Ask JOIN T ON T.id == Ask.id;
"""


def rescale_after_a_kill(cluster, slot_count):
    for process in cluster.living:
        process.kill()
    cluster.run(TRANSACTION_TIMEOUT_MS + 200)
    log = MemoryAdminLog(cluster.broker)
    app = watched_app(Settings(APP), log, cluster.hashes, lambda write: None, clock_ms=lambda: cluster.now_ms)
    rescale(app, cluster.plan, slot_count)
    log.close()
    del cluster.settings["slots"]


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 40), marks=pytest.mark.soak)], ids=len)
def test_the_table_equals_its_source_and_no_change_is_read_twice(seeds):
    for seed in seeds:
        partitions, expected = random_history(draw := Random(seed))
        settings = {"cache_bytes": draw.choice([2000, 2**20]), "session_timeout_ms": SESSION_TIMEOUT_MS}
        cluster = Cluster(TOPOLOGY, draw, slots=draw.randint(2, 4), **settings)
        cluster.broker.create("T", 3)
        cluster.broker.create("Ask", 2)
        count = sum(map(len, partitions))
        for half in range(2):
            for _ in range(2):
                cluster.add_worker()
            for number, records in enumerate(partitions):
                log, middle = cluster.broker.partition(("T", number)), len(records) // 2
                for one in records[middle:] if half else records[:middle]:
                    log.append(one.key(), one.value(), cluster.now_ms, one.headers(), None)
                    cluster.run(draw.randrange(20))
            cluster.run(draw.randrange(300, 1500))
            if not half:
                rescale_after_a_kill(cluster, draw.choice([1, 5]))
        for id in range(6):
            cluster.produce("Ask", id % 2, {"id": id}, cluster.now_ms)
        cluster.run(3000)
        assert {row["id"]: row for row in cluster.rows("Rows")} == expected, seed
        assert cluster.total("events_in")["T.feed"] <= count and not cluster.total("dead_letters"), seed
