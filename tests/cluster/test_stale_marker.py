"""The group's offsets and Redis are both behind the changelog, as after a broker has lost an offset."""

from contextlib import closing

from confluent_kafka import Consumer, TopicPartition
from redis import Redis

COUNTS = "CREATE STREAM A (k string); INSERT INTO Out SELECT k, count() AS n FROM A GROUP BY k;"


def test_no_row_is_repeated(deployment):
    file, slot = deployment.topology(COUNTS), f"{deployment.name}:slot:0"
    changelog = TopicPartition(f"{deployment.prefix}{deployment.name}.changelog", 0)
    deployment.create_topic("A")

    def count_to(total):
        worker = deployment.start_worker(file, "--partitions", 1)
        deployment.send("A", {"k": "a"})
        rows = deployment.rows("Out", total)
        assert worker.stop() == 0
        return [row["n"] for row in rows]

    group = Consumer({**deployment.client, "group.id": deployment.name, "enable.auto.commit": False})
    with Redis.from_url(deployment.redis_url) as redis, closing(group):
        count_to(1)
        state, marker = redis.dump(slot), group.committed([changelog], 30)
        count_to(2)
        redis.restore(slot, 0, state, replace=True)
        group.commit(offsets=marker, asynchronous=False)
        assert group.committed([changelog], 30)[0].metadata == marker[0].metadata

    assert count_to(3) == [1, 2, 3]
