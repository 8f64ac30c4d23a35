"""Decimals, times and nested values across shuffles, a takeover from the changelog, and `query`."""

import json
from decimal import Decimal

from headrace.deployment.query import run_query
from headrace.load import load_on_demand
from headrace.state.memory_hashes import MemoryHashes
from tests.simulation.cluster import APP, EPOCH_MS, Cluster

PROGRAM = """
create stream Orders (price decimal(38,2), day date, lines array<struct<sku bytes, at timestamp>>);
create table Latest with (primary.key='price') (price decimal(38,2), at timestamp);
insert into Lines select price, day, sku, at from Orders#unnest(lines);
partition with (price of Lines) begin insert into ByPrice select price, day, sum(price) as total from Lines end;
partition with (day of ByPrice) begin insert into Out select day, price, total, count() as n from ByPrice end;
update or insert into Latest on Latest.price == price select price, at from Lines;
"""
PRICE = "123456789012345678901234567890.10"


def test_values_stay_exact_between_workers_and_in_stored_state():
    cluster = Cluster(PROGRAM, slots=3)
    cluster.broker.create("Orders", 1)
    for n in (1, 2):
        order = {"price": PRICE, "day": "2026-03-01", "lines": [{"sku": "/w==", "at": f"2026-03-01 10:00:00.00000{n}"}]}
        cluster.produce("Orders", 0, order, EPOCH_MS)
        worker = cluster.add_worker()
        assert cluster.run_until(lambda n=n: len(cluster.rows("Out")) == n)
        worker.stop()
        stored, cluster.hashes = cluster.hashes, MemoryHashes()

    last = json.loads(cluster.records("Out")[-1].value, parse_float=Decimal)
    total = Decimal("246913578024691357802469135780.20")
    assert last == {"day": "2026-03-01", "price": Decimal(PRICE), "total": total, "n": 2}
    stored.finish_writes()
    statement = load_on_demand(
        f"select * from Latest where price = {PRICE} and at > '2026-03-01'", cluster.plan.topology
    )
    assert list(run_query(cluster.plan, APP, stored, statement).lines()) == [
        f'{{"price":{PRICE},"at":"2026-03-01T10:00:00.000002Z"}}'.encode()
    ]
