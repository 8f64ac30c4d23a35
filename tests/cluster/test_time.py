"""Time on real services, in brief. tests/simulation/test_time.py has the details."""

import json
import time

from confluent_kafka import Producer

from tests.harness import eventually

# At the start of a minute.
LONG_AGO_MS = 1_700_000_040_000
READINGS = """
    CREATE SOURCE Readings WITH (type='kafka', time='at') (meter string, at long);
    @info(name='each') INSERT INTO Numbered SELECT at, count() AS n FROM Readings;
    @info(name='batch') INSERT INTO Batches SELECT meter, count() AS n FROM Readings WINDOW tumbling_time(3 sec)
    GROUP BY meter;
"""
PRICED = """
    CREATE TABLE Price WITH (type='kafka', primary.key='item', replicated='true', preload='true')
        (item string, price long);
    CREATE STREAM Orders (item string, id long);
    @info(name='priced') INSERT INTO Priced SELECT id, price FROM Orders JOIN Price ON Orders.item == Price.item;
"""


def reading(after_ms):
    return {"meter": "m", "at": LONG_AGO_MS + after_ms}


def test_time_waits_for_an_open_transaction_but_not_for_an_empty_partition_or_a_next_event(deployment):
    topic = deployment.prefix + "Readings"
    deployment.create_topic("Readings", 3)
    slow = Producer({**deployment.client, "transactional.id": deployment.name, "transaction.timeout.ms": 200_000})
    slow.init_transactions(60)
    slow.begin_transaction()
    slow.produce(topic, json.dumps(reading(100)), partition=1)
    assert slow.flush(60) == 0
    deployment.send("Readings", reading(200), partition=0)
    deployment.send("Readings", {"meter": "m", "at": int(time.time() + 86_400) * 1000}, partition=0)
    worker = deployment.start_worker(deployment.topology(READINGS), "--partitions", 2).wait_ready()

    [letter] = deployment.records(deployment.dead_letters, 1)
    assert dict(letter.headers())["cause"] == b"future"
    eventually(lambda: worker.metric("headrace_inputs_holding_time", slot="1", topic=topic) == 1)
    # Longer than the grace and the window together.
    assert deployment.rows("Numbered", 0, linger_s=6) == []

    slow.commit_transaction(60)
    assert deployment.rows("Batches", 1) == [{"meter": "m", "n": 2}]
    assert worker.metric("headrace_late_events_total") == 0

    deployment.send("Readings", reading(50), partition=2)
    assert [row["at"] - LONG_AGO_MS for row in deployment.rows("Numbered", 3)] == [100, 200, 50]
    eventually(lambda: worker.metric("headrace_query_late_events_total", query="each") == 1)


def test_a_replicated_table_is_loaded_before_older_orders_are_joined_to_it(deployment):
    deployment.create_topic("Orders", 2)
    for number, item in enumerate(["tea", "tea", "saffron"]):
        deployment.send("Orders", {"item": item, "id": number}, partition=number % 2, timestamp=LONG_AGO_MS + number)
    for price in (3, 4):
        deployment.send("Price", {"item": "tea", "price": price}, key="tea")
    worker = deployment.start_worker(deployment.topology(PRICED), "--partitions", 2)

    assert sorted(tuple(row.values()) for row in deployment.rows("Priced", 2)) == [(0, 4), (1, 4)]
    eventually(lambda: worker.metric("headrace_join_misses_total", query="priced") == 1)


def test_a_row_of_time_0_is_not_written_with_the_wall_clocks_time(deployment):
    sql = "CREATE SOURCE Readings WITH (type='kafka', time='at') (at long); INSERT INTO Out SELECT at FROM Readings;"
    deployment.send("Readings", {"at": 0})
    deployment.start_worker(deployment.topology(sql), "--partitions", 1)

    # The nearest that the Kafka client can write.
    assert [record.timestamp()[1] for record in deployment.records("Out", 1)] == [1]
