"""A ready worker's state can be read, however little has happened."""

import pytest

from headrace.deployment.query import run_query
from headrace.errors import HeadraceError
from headrace.load import load_on_demand, load_text
from headrace.plan.distribute import split
from headrace.state.memory_hashes import MemoryHashes
from tests.simulation.cluster import APP, EPOCH_MS, Cluster

PROGRAM = """
create stream Counts (item long);
create table Stock with (primary.key='item') (item long);
insert into Stock select item from Counts;
"""
ADDED = """
create stream Returns (item long);
create table Returned with (primary.key='item') (item long);
insert into Returned select item from Returns;
"""


def start_until_ready(cluster):
    process = cluster.add_worker()
    while not process.worker.status.ready:
        assert cluster.now_ms < EPOCH_MS + 60_000
        cluster.run(1)
    return process


def rows_of(cluster, table):
    request = load_on_demand(f"select * from {table}", cluster.plan.topology)
    return run_query(cluster.plan, APP, cluster.hashes, request).values()


def test_a_table_is_empty_from_the_moment_that_a_new_app_or_plan_is_ready():
    cluster = Cluster(PROGRAM, slots=3)
    first = start_until_ready(cluster)
    assert rows_of(cluster, "Stock") == []

    first.stop()
    cluster.plan = split(load_text(PROGRAM + ADDED))
    start_until_ready(cluster)
    assert rows_of(cluster, "Returned") == []


def test_a_redis_that_has_lost_its_data_is_not_read_as_empty():
    cluster = Cluster(PROGRAM, slots=3)
    start_until_ready(cluster)
    cluster.hashes = MemoryHashes()
    with pytest.raises(HeadraceError, match="Redis holds no state"):
        rows_of(cluster, "Stock")
