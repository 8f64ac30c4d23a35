"""Replicated tables in a cluster."""

from random import Random

import pytest

from tests.simulation.accidents import Accidents
from tests.simulation.cluster import EPOCH_MS, Cluster

PRICED = """
CREATE STREAM Prices (item string, price long);
CREATE STREAM Orders (item string, id long);
@PrimaryKey('item') CREATE TABLE Price WITH (replicated='true'{}) (item string, price long);
from Prices update or insert into Price on Price.item == item;
@info(name='priced') from Orders join Price on Orders.item == Price.item select id, price insert into Out;
"""


def shop(options="", seed=0):
    """The prices bear later times than the orders, as when a table's topic was written afresh."""
    cluster = Cluster(PRICED.format(options), Random(seed), slots=3, batch_records=2)
    cluster.broker.create("Prices", 2)
    cluster.broker.create("Orders", 3)
    for number in range(6):
        cluster.produce("Orders", number % 3, {"item": "abz"[number // 2], "id": number}, EPOCH_MS - 9000 + number)
    for number, (item, price) in enumerate([("a", 1), ("b", 2), ("a", 3)]):
        cluster.produce("Prices", "ab".index(item), {"item": item, "price": price}, EPOCH_MS - 5000 + number)
    cluster.add_worker()
    cluster.add_worker()
    return cluster


def prices(cluster):
    return sorted((row["id"], row["price"]) for row in cluster.rows("Out"))


def test_an_order_sees_only_the_prices_from_before_its_time_and_a_miss_is_counted():
    cluster = shop()
    for partition in range(3):
        cluster.produce("Orders", partition, {"item": "a", "id": 10 + partition}, EPOCH_MS)

    cluster.run(3000)
    assert prices(cluster) == [(10, 3), (11, 3), (12, 3)]
    assert cluster.total("join_misses") == {"priced": 6}


@pytest.mark.parametrize("seed", range(15))
def test_a_preloaded_table_is_read_to_its_end_before_any_join(seed):
    cluster = shop(", preload='true'", seed)
    Accidents(cluster, 500)

    assert cluster.run_until(lambda: len(prices(cluster)) >= 4)
    cluster.run(1000)
    assert prices(cluster) == [(0, 3), (1, 3), (2, 2), (3, 2)]


def test_after_the_preload_a_change_counts_from_its_own_time():
    cluster = shop(", preload='true'")
    cluster.run(1500)
    cluster.produce("Orders", 0, {"item": "b", "id": 10}, EPOCH_MS + 1)
    cluster.produce("Prices", 1, {"item": "b", "price": 7}, EPOCH_MS + 2)
    cluster.produce("Orders", 1, {"item": "b", "id": 11}, EPOCH_MS + 3)

    cluster.run(1500)
    assert prices(cluster)[4:] == [(10, 2), (11, 7)]
    assert (cluster.total("late_events"), cluster.total("join_misses")) == ({}, {"priced": 2})


def test_a_lone_slot_searches_a_replicated_table_as_of_each_events_time():
    text = """
        CREATE STREAM Prices (item string, price long);
        CREATE STREAM Orders (item string);
        CREATE TABLE Price WITH (primary.key='item', replicated='true') (item string, price long);
        from Prices select item, price update or insert into Price on Price.item == item;
        from Orders as o join Price as p on o.item == p.item select p.price insert into Priced;
    """
    cluster = Cluster(text, slots=1)
    for topic in ("Prices", "Orders"):
        cluster.broker.create(topic, 1)
    for price in (1, 2):
        cluster.produce("Prices", 0, {"item": "tea", "price": price}, cluster.now_ms - 1000 + 100 * price)
        cluster.produce("Orders", 0, {"item": "tea"}, cluster.now_ms - 950 + 100 * price)
    cluster.add_worker()

    cluster.run_until(lambda: len(cluster.rows("Priced")) == 2)
    assert cluster.rows("Priced") == [{"price": 1}, {"price": 2}]
