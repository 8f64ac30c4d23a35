"""Keys between real topics, where their partitions matter."""

import json

from tests.cli.commands import beside, headrace
from tests.harness import eventually

IDS = [0, 1, -2, 300, 70_000, 2**31 - 1]
# For each id, what Kafka 4.1.1's `BuiltInPartitioner.partitionForKey(key, 7)` gave for the bytes of Java's serializers.
JAVAS_PARTITIONS = {
    "key.format='int', key='id'": [6, 2, 5, 1, 5, 5],
    "key.format='long', key='id'": [6, 1, 5, 3, 5, 2],
    "key.format='json', key.fields='id'": [4, 3, 6, 1, 4, 2],
    "key='name'": [2, 1, 5, 3, 3, 3],
}
SOURCE = "CREATE SOURCE S WITH (map.type='protobuf', key='id', key.format='long') (id int, name string);"


def test_a_record_lands_where_java_would_put_it_and_a_declared_key_has_one_total(deployment):
    sinks = [
        f"CREATE SINK K{n} WITH ({options}) (id int, name string); INSERT INTO K{n} SELECT * FROM S;"
        for n, options in enumerate(JAVAS_PARTITIONS)
    ]
    file = deployment.topology(f"{SOURCE} {' '.join(sinks)} INSERT INTO N SELECT id, count() AS n FROM S GROUP BY id;")
    for topic in ["S", *(f"K{n}" for n in range(len(sinks)))]:
        deployment.create_topic(topic, 7)
    rows = [json.dumps([id, f"é{id}" if id else ""]) for id in IDS]
    assert beside(deployment, "send", file, "S", *rows, *rows).status == 0
    deployment.send("S", b"\xff", key=(5).to_bytes(8))
    worker = deployment.start_worker(file, "--partitions", 2).wait_ready()

    totals = {(row["id"], row["n"]) for row in deployment.rows("N", 2 * len(IDS))}
    assert totals == {(id, n) for id in IDS for n in (1, 2)}
    for n, partitions in enumerate(JAVAS_PARTITIONS.values()):
        placed = {
            (json.loads(one.value())["id"], one.partition())
            for one in deployment.records(f"K{n}", 2 * len(IDS), linger_s=0)
        }
        assert placed == set(zip(IDS, partitions, strict=True))
    eventually(lambda: worker.metric("headrace_dead_letters_total") == 1)
    assert "invalid-protobuf" in beside(deployment, "dead-letters", file).out
    assert len(beside(deployment, "tail", file, "S", "--no-follow").events) == 2 * len(IDS)


def test_a_tombstone_whose_key_was_used_for_another_row_is_a_dead_letter_even_after_a_restart(deployment):
    file = deployment.topology("CREATE TABLE T WITH (type='kafka', primary.key='id') (id string);")
    for key, id in ("user-7", "7"), ("8", "9"), ("a", "8"), ('"b"', "b"):
        deployment.send("T", {"id": id}, key=key)
    worker = deployment.start_worker(file, "--partitions", 1).wait_ready()
    eventually(lambda: worker.metric("headrace_events_in_total") == 4)
    assert worker.stop() == 0
    for key in "user-7", "8", '"b"':
        deployment.send("T", None, key=key)
    deployment.start_worker(file, "--partitions", 1).wait_ready()

    assert [letter.key() for letter in deployment.records(deployment.dead_letters, 2)] == [b"user-7", b"8"]
    asking = ["query", file, "select id from T", "--redis", deployment.redis_url, "--name", deployment.name]
    eventually(lambda: sorted(json.loads(line)["id"] for line in headrace(*asking).out.splitlines()) == ["7", "8", "9"])
