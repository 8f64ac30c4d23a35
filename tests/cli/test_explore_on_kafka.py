"""From topics that nobody has described to a running job, on a real broker."""

import json
import signal
import subprocess
import time
from decimal import Decimal

import pytest

from tests.cli.commands import headrace
from tests.formats.avro_records import avro, schema
from tests.formats.debezium.shop import amounts, captured
from tests.formats.registry_server import RegistryServer
from tests.harness import HEADRACE, Deployment

AVRO = schema(id="long", shop=schema("Shop", town="string"))
PROTO = 'syntax = "proto3"; message Order { int64 id = 1; Shop shop = 2; } message Shop { string town = 1; }'
CHANGES = [line for line in captured("wrapped", "orders") if line["kind"] == "insert"][:3]
QUERIES = {
    "nested": "INSERT INTO FromJson SELECT id, shop.town FROM nested;",
    "in-avro": "INSERT INTO FromAvro SELECT id, shop.town FROM `in-avro`;",
    "proto": "INSERT INTO FromProto SELECT id, shop.town FROM proto;",
    "db.public.orders": "INSERT INTO FromDb SELECT id, amount FROM `db.public.orders` WHERE _op = 'c';",
}
SINKS = dict(zip(QUERIES, ["FromJson", "FromAvro", "FromProto", "FromDb"], strict=True))


class Shop:
    """Each topic holds the orders 0 and 1."""

    def __init__(self, deployment, registry):
        self.deployment, self.registry = deployment, registry
        self.flags = ["--brokers", deployment.brokers, "--topic-prefix", deployment.prefix]
        self._avro_id = registry.add("in-avro-value", AVRO)
        self._proto_header = b"\0" + registry.add("proto-value", PROTO, schemaType="PROTOBUF").to_bytes(4) + b"\0"
        for topic in QUERIES:
            deployment.create_topic(topic, 2)
        self.send(0)
        self.send(1)

    def send(self, number):
        order = {"id": number + 1, "shop": {"town": "Ely"}}
        values = {
            "nested": order | {"lines": [{"price": 1.25}]},
            "in-avro": avro(AVRO, order, self._avro_id),
            "proto": self._proto_header + bytes([8, number + 1]) + b"\x12\x05\x0a\x03Ely",
            "db.public.orders": CHANGES[number]["value"].encode(),
        }
        for topic, value in values.items():
            self.deployment.send(topic, value, partition=number % 2, flush=False)
        self.deployment.flush()

    def expected(self, topic, number):
        if topic != "db.public.orders":
            return {"id": number + 1, "town": "Ely"}
        row = json.loads(CHANGES[number]["value"])["payload"]["after"]
        return {"id": row["id"], "amount": amounts({0: row})[0]}

    def program(self, topic):
        inferred = headrace("infer", topic, *self.flags, "--schema-registry", self.registry.url)
        assert inferred.status == 0, inferred.err
        return inferred.out + QUERIES[topic] + "\n"

    def footprint(self):
        admin = self.deployment.admin
        topics = [name for name in admin.list_topics(timeout=30).topics if name.startswith(self.deployment.prefix)]
        groups = {group.group_id for group in admin.list_consumer_groups().result(30).valid}
        # Other tests make groups meanwhile. A preview's would have its client's name, or its file's.
        return sorted(topics), groups & {"headrace", *(file.stem for file in self.deployment.folder.glob("*.sql"))}


@pytest.fixture(scope="module")
def shop(brokers, redis_url, tmp_path_factory):
    with Deployment(brokers, redis_url, tmp_path_factory.mktemp("shop")) as deployment, RegistryServer() as registry:
        yield Shop(deployment, registry)


def exact(text):
    return json.loads(text, parse_float=Decimal)


def test_what_infer_prints_runs_under_preview_and_under_a_worker_that_starts_at_the_latest(shop):
    deployment, before, programs = shop.deployment, shop.footprint(), {topic: shop.program(topic) for topic in QUERIES}
    for topic, program in programs.items():
        previewed = headrace("preview", deployment.topology(program), *shop.flags, "--no-follow")
        assert previewed.status == 0, previewed.err
        rows = [exact(line)["data"] for line in previewed.out.splitlines()]
        assert sorted(rows, key=str) == sorted([shop.expected(topic, 0), shop.expected(topic, 1)], key=str)
    assert shop.footprint() == before

    file = deployment.topology("".join(programs.values()))
    worker = deployment.start_worker(file, "--start", "latest", "--partitions", 2).wait_ready()
    shop.send(2)

    for topic, sink in SINKS.items():
        found = [exact(record.value()) for record in deployment.records(sink, 1, linger_s=0)]
        assert found == [shop.expected(topic, 2)]
    assert worker.stop() == 0
    assert [len(deployment.all_records(sink)) for sink in SINKS.values()] == [1] * 4
    state = ["--redis", deployment.redis_url, "--name", deployment.name, "--json"]
    assert json.loads(headrace("status", file, *shop.flags, *state).out)["backfill"] is None


def test_topics_have_their_size_rate_and_format(shop):
    deployment = shop.deployment
    deployment.create_topic("list-empty")
    for age_s in (0, 0, 0, 3600):
        deployment.send("list-csv", b"oar,2", timestamp=int(1000 * (time.time() + 600 - 2 * age_s)), flush=False)
    deployment.flush()

    listed = {row.pop("topic"): row for row in headrace("topics", *shop.flags, "--registry", shop.registry.url).events}

    formats = ["json", "avro", "protobuf", "debezium", "csv", None]
    assert [listed[topic]["format"] for topic in (*QUERIES, "list-csv", "list-empty")] == formats
    assert [listed["list-csv"][name] for name in ("partitions", "records", "bytes")] == [1, 4, 20]
    assert listed["list-csv"]["records_per_s"] > 0 == listed["list-empty"]["records_per_s"]
    assert not [topic for topic in listed if topic.endswith(("changelog", "plans", "clock"))]
    table = headrace("topics", "LIST-", *shop.flags, "--format", "table").out
    assert [line.split()[0] for line in table.splitlines()[2:]] == ["list-csv", "list-empty"]


def test_infer_samples_both_ends_and_explains_a_missing_or_empty_topic(shop):
    deployment = shop.deployment
    deployment.create_topic("nothing")
    for number in range(100):
        deployment.send("drift", {"old" if number < 2 else "new" if number > 97 else "id": 1}, flush=False)
    deployment.flush()

    drift = headrace("infer", "drift", *shop.flags, "--sample", 10)
    missing, empty = (headrace("infer", topic, *shop.flags) for topic in ("drifts", "nothing"))

    assert all(f"{name} long" in drift.out for name in ("old", "id", "new")) and "10 records" in drift.err
    assert (missing.status, missing.out) == (empty.status, empty.out) == (1, "")
    assert f"did you mean `{deployment.prefix}drift`" in missing.err and "holds no record" in empty.err


def test_a_registrys_password_is_not_printed(shop):
    url = shop.registry.url.replace("//", "//ada:hunter2@")

    inferred = headrace("infer", "proto", *shop.flags, "--schema-registry", url)

    assert "hunter2" not in inferred.out + inferred.err and "'${HEADRACE_SCHEMA_REGISTRY}'" in inferred.out


def test_a_preview_follows_until_it_is_stopped_and_registers_no_schema(shop):
    deployment, subjects = shop.deployment, dict(shop.registry.subjects)
    deployment.send("Live", {"id": 1})
    file = deployment.topology(f"""
        CREATE STREAM Live (id long);
        CREATE SINK Out WITH (type='kafka', map.type='avro', schema.registry='{shop.registry.url}') (id long);
        INSERT INTO Out SELECT id FROM Live;
    """)
    command = [HEADRACE, "preview", file, *shop.flags, "--start", "latest"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as preview:
        try:
            assert "watching" in preview.stderr.readline()
            deployment.send("Live", {"id": 2})
            assert json.loads(preview.stdout.readline())["data"] == {"id": 2}
        finally:
            preview.send_signal(signal.SIGINT)
        assert preview.wait(60) == 0
    assert shop.registry.subjects == subjects


@pytest.mark.parametrize("start", ["yesterday", "1800000000000", "2999-01-01"])
def test_a_start_that_is_no_past_time_is_wrong_usage(start):
    outcome = headrace("preview", "any.sql", "--brokers", "127.0.0.1:1", "--start", start)

    assert outcome.status == 2 and "latest" in outcome.err
