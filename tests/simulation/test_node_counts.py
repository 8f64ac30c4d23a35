"""What a worker counts and samples for the console, with several slots."""

import json

import pytest

from tests.simulation.cluster import Cluster

PROGRAM = """
@OnError(action='stream') create stream Orders (id long, lines string);
create stream Rates (id long);
create trigger Once with (expression='start');
create table Copied with (replicated='true') (id long);
create window Latest (id long) length(2);
create view Large as select id from Orders where id > 3;

@info(name='copy') insert into Copied select id from Rates;
@info(name='priced') insert into Priced select o.id from Orders as o join Copied as c on c.id == o.id;
@info(name='keep') insert into Latest select id from Orders;
@info(name='recent') insert into Recent select count() as n from Latest;
@info(name='parse') insert into Parsed select cast(lines, 'long') as n from Orders;
@info(name='faulty') insert into Faulty select id from !Orders;
@info(name='begun') insert into Begun select triggered_time from Once;
"""
FUSED = """
create stream Orders (id long, lines string);
@info(name='scatter') insert into Lines select id, token from Orders#str:tokenize(lines, ',');
@info(name='gather') insert into Sizes select id, count() as n from Lines#window.batch();
"""


def started(program, *, is_watched):
    cluster = Cluster(program, slots=3)
    process = cluster.add_worker()
    process.worker.is_watched = is_watched
    assert cluster.run_until(lambda: process.worker.status.ready)
    cluster.run(1500)
    return cluster, process


def order(cluster, count):
    for number in range(count):
        cluster.produce("Orders", number % 3, {"id": number, "lines": "a,b"}, cluster.now_ms + number)


def sampled(process, name):
    return [json.loads(sample.values) for sample in process.meter.samples.latest.get(name, ())]


def test_each_row_counts_once_whatever_the_slots_and_however_it_leaves_a_window():
    cluster, process = started(PROGRAM, is_watched=True)
    for number in range(4):
        cluster.produce("Rates", 0, {"id": number}, cluster.now_ms)
    order(cluster, 6)
    assert cluster.run_until(lambda: [len(cluster.rows(name)) for name in ("Recent", "Faulty", "Begun")] == [6, 6, 1])
    cluster.run(2000)

    rows_in, rows_out = cluster.total("query_rows_in"), cluster.total("query_rows_out")
    assert (rows_in["copy"], rows_out["copy"], rows_in["recent"]) == (4, 4, 6)
    assert cluster.total("rows_made") == {"!Orders": 6, "Once": 1}
    assert sorted(sampled(process, "Large")) == [[4], [5]]
    assert {tuple(row) for row in sampled(process, "copy")} == {(0,), (1,), (2,), (3,)}
    assert sorted(row[0] for row in sampled(process, "!Orders")) == list(range(6))


@pytest.mark.parametrize("is_watched", [True, False])
def test_rows_inside_fused_code_are_sampled_only_while_someone_looks_and_results_stay_the_same(is_watched):
    cluster, process = started(FUSED, is_watched=is_watched)
    order(cluster, 300)
    assert cluster.run_until(lambda: len(cluster.rows("Sizes")) == 300)
    cluster.run(2000)

    assert sorted((row["id"], row["n"]) for row in cluster.rows("Sizes")) == [(number, 2) for number in range(300)]
    assert cluster.total("query_rows_out") == {"scatter": 600, "gather": 300}
    assert {token for _, token in sampled(process, "scatter")} == ({"a", "b"} if is_watched else set())
    assert len(sampled(process, "gather")) == 10 * is_watched
