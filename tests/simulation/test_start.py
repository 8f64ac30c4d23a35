"""Where an app begins in its sources."""

import pytest

from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from tests.simulation.cluster import EPOCH_MS, Cluster

COPY = "CREATE STREAM In (id long); INSERT INTO Out SELECT id FROM In;"
PRICED = """
CREATE TABLE Price WITH (type='kafka', primary.key='item') (item string, price long);
CREATE STREAM Orders (item string);
CREATE TRIGGER Tick WITH (interval = 1 min);
INSERT INTO Out SELECT price FROM Orders JOIN Price ON Orders.item == Price.item;
INSERT INTO Ticks SELECT triggered_time FROM Tick;
"""


def with_history(text=COPY, **settings):
    """Ids 0 to 5, a second apart, over two partitions."""
    cluster = Cluster(text, slots=2, **settings)
    cluster.broker.create("In", 2)
    for number in range(6):
        cluster.produce("In", number % 2, {"id": number}, EPOCH_MS - 10_000 + 1000 * number)
    return cluster


def send(cluster, number, partition=0, topic="In", **more):
    cluster.produce(topic, partition, {"id": number}, cluster.now_ms, **more)


def ids(cluster, topic="Out"):
    cluster.run(7000)
    return sorted(row["id"] for row in cluster.rows(topic))


@pytest.mark.parametrize(
    ("start", "old"), [("earliest", [0, 1, 2, 3, 4, 5]), ("latest", []), (EPOCH_MS - 7000, [3, 4, 5]), (EPOCH_MS, [])]
)
def test_a_new_app_begins_where_it_is_told(start, old):
    cluster = with_history(start=start)
    cluster.add_worker().turn()
    send(cluster, 6)

    assert ids(cluster) == [*old, 6]


@pytest.mark.parametrize("later_start", ["earliest", "latest"])
def test_the_first_workers_choice_holds_though_it_died_before_it_committed(later_start):
    cluster = with_history(start="latest")
    (first := cluster.add_worker()).turn()
    first.kill()
    send(cluster, 6, partition=1)
    cluster.settings["start"] = later_start
    cluster.add_worker()
    cluster.add_worker()
    assert ids(cluster) == [6]

    for process in cluster.living:
        process.stop()
    cluster.hashes.hashes.clear()
    send(cluster, 7)
    cluster.add_worker()
    assert ids(cluster) == [6, 7]


def test_a_transaction_that_commits_after_the_start_is_read():
    cluster = with_history(start="latest")
    send(cluster, 6, transaction=(transaction := cluster.broker.begin()))
    cluster.add_worker().turn()
    cluster.broker.finish(transaction, "committed")

    assert ids(cluster) == [6]


def test_a_partition_that_is_added_later_is_read_whole():
    cluster = with_history(start="latest")
    (first := cluster.add_worker()).turn()
    first.stop()
    partitions = cluster.broker.topics["In"].partitions
    partitions.append(type(partitions[0])())
    send(cluster, 6, partition=2)
    cluster.add_worker()

    assert ids(cluster) == [6]


def test_only_a_source_that_is_new_to_the_app_obeys_a_later_start():
    cluster = with_history()
    first = cluster.add_worker()
    cluster.run(1000)
    first.stop()
    cluster.broker.create("More", 1)
    send(cluster, 6)
    send(cluster, 7, topic="More")
    cluster.plan = split(load_text(COPY + "CREATE STREAM More (id long); INSERT INTO Out SELECT id FROM More;"))
    cluster.settings["start"] = "latest"
    cluster.add_worker().turn()
    send(cluster, 8, topic="More")

    assert ids(cluster) == [0, 1, 2, 3, 4, 5, 6, 8]


def test_records_that_are_deleted_between_the_start_and_the_first_read_stop_the_worker():
    cluster = with_history(start="latest")
    cluster.add_worker().turn()
    send(cluster, 6)
    cluster.broker.partition(("In", 0)).delete_before(4)

    with pytest.raises(HeadraceError, match="1 records of In partition 0 were deleted before they were read"):
        cluster.run(1000)


def test_a_table_is_read_whole_and_its_old_rows_start_no_trigger():
    cluster = Cluster(PRICED, slots=2, start="latest", history_wait_ms=500)
    for topic, value in ("Price", {"item": "oar", "price": 30}), ("Orders", {"item": "oar"}):
        cluster.broker.create(topic, 1)
        cluster.produce(topic, 0, value, EPOCH_MS - 86_400_000)
    cluster.add_worker().turn()
    cluster.produce("Orders", 0, {"item": "oar"}, EPOCH_MS + 1)
    cluster.run(8000)

    assert (cluster.rows("Out"), cluster.rows("Ticks")) == ([{"price": 30}], [])
