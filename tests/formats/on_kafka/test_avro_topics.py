"""Avro through a worker that is far from UTC, with a local server that follows the Schema Registry's API."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from tests.cli.commands import beside
from tests.formats.avro_records import avro, parsed, schema
from tests.formats.registry_server import RegistryServer
from tests.harness import eventually

MONEY = schema("Money", amount={"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2})
MOMENTS = {
    "at": {"type": "long", "logicalType": "timestamp-micros"},
    "wall": {"type": "long", "logicalType": "local-timestamp-millis"},
    "day": {"type": "int", "logicalType": "date"},
    "ref": {"type": "string", "logicalType": "uuid"},
}
NOTE = {"type": ["null", "string"], "default": None}
REFUND = schema("shop.Refund", id="long")
COPY = schema("Copy", id="long", **MOMENTS, amount=MONEY["fields"][0]["type"], note=NOTE)
EVENT = {
    "at": datetime(2024, 3, 1, 23, 30, 0, 250_000, tzinfo=UTC),
    "wall": datetime(2024, 3, 1, 23, 30),
    "day": date(2024, 3, 1),
    "ref": UUID(int=7),
}
PRICE = {"amount": Decimal("-1234567890.10")}
FIELDS = "(id long, at long, wall long, day string, ref string, amount string, note string)"
PROGRAM = f"""
CREATE SOURCE Orders WITH (type='kafka', topic='shop', map.type='avro', schema.registry='${{REGISTRY}}',
    record.name='Order', map.attributes.amount='price.amount', map.fail.on.missing.attribute='false') {FIELDS};
CREATE SOURCE Refunds WITH (type='kafka', topic='shop', map.type='avro', schema.registry='${{REGISTRY}}',
    record.name='Refund') (id long);
CREATE SINK Copies WITH (type='kafka', map.type='avro', schema.registry='${{REGISTRY}}',
    schema.def='{json.dumps(COPY)}') {FIELDS};
CREATE SINK Refunded WITH (type='kafka', map.type='avro', schema.registry='${{REGISTRY}}') (id long);
INSERT INTO Plain SELECT * FROM Orders;
INSERT INTO Copies SELECT * FROM Orders;
INSERT INTO Refunded SELECT * FROM Refunds;
"""


def order(registry, id, **added):
    """A record of the version of Order that has the added fields. Its schema refers to Money's."""
    types = {"id": "long", **dict.fromkeys(added, NOTE), **MOMENTS}
    references = [{"name": "Money", "subject": "money", "version": 1}]
    schema_id = registry.add("shop-Order", schema(**types, price="Money"), references=references)
    return avro(schema(**types, price=MONEY), {"id": id, **EVENT, "price": PRICE, **added}, schema_id)


@pytest.fixture(scope="module")
def registry():
    with RegistryServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("REGISTRY", server.url)
        server.add("money", MONEY)
        yield server


@pytest.fixture(scope="module")
def file(cluster):
    return cluster.topology(PROGRAM)


@pytest.fixture(scope="module")
def worker(cluster, registry, file):
    cluster.send("shop", order(registry, 1))
    cluster.send("shop", order(registry, 2, note="added in version 2"))
    cluster.send("shop", avro("long", 1, schema_id=999))
    cluster.send("shop", b'{"id": 1}')
    cluster.send("shop", avro(REFUND, {"id": 3}, registry.add("shop-Refund", REFUND)))
    both = [schema("Audit", id="long"), REFUND]
    cluster.send("shop", avro(both, ("shop.Refund", {"id": 4}), registry.add("shop-value", both)))
    # A POSIX rule needs no zone database: 12:45 ahead of UTC.
    return cluster.start_worker(file, "--partitions", 1, env={"TZ": "FAR-12:45"}).wait_ready()


def test_each_version_is_read_by_its_own_schema_and_logical_types_ignore_the_zone(cluster, worker):
    same = {"at": 1709335800250, "wall": 1709335800000, "day": "2024-03-01", "ref": str(UUID(int=7))}
    assert cluster.rows("Plain", 2) == [
        {"id": 1, **same, "amount": "-1234567890.10", "note": None},
        {"id": 2, **same, "amount": "-1234567890.10", "note": "added in version 2"},
    ]


def test_a_sink_registers_its_schema_and_writes_the_wire_format(cluster, registry, worker):
    value = cluster.records("Copies", 2, linger_s=0)[0].value()
    (schema_id,) = registry.subjects[f"{cluster.prefix}Copies-value"]
    assert value[:5] == b"\0" + schema_id.to_bytes(4)
    assert parsed(COPY, value[5:]) == {"id": 1, **EVENT, **PRICE, "note": None}


def test_streams_share_a_topic_by_record_type_and_garbage_is_dead_lettered(cluster, file, worker):
    cluster.records("Refunded", 2, linger_s=0)
    assert [row[1] for row in beside(cluster, "tail", file, "Refunded", "--no-follow").rows] == [3, 4]
    causes = {dict(letter.headers())["cause"] for letter in cluster.records(cluster.dead_letters, 4, linger_s=0)}
    assert causes == {b"unknown-schema", b"invalid-avro"}


def test_a_registry_outage_pauses_the_worker_and_dead_letters_nothing(cluster, registry, file, worker):
    eventually(lambda: worker.metric("headrace_dead_letters_total") == 4)
    registry.failure = 503
    cluster.send("shop", order(registry, 5, note=None, channel="a schema that the worker has not met"))
    eventually(lambda: "answered with status 503" in worker.log)
    registry.failure = "drop"
    eventually(lambda: "can't reach the schema registry" in worker.log)
    assert worker.get("/healthz")[0] == 200
    assert len(cluster.rows("Plain", 2, linger_s=0.2)) == 2

    registry.failure = None
    assert beside(cluster, "send", file, "Refunds", "[6]").status == 0
    assert [row["id"] for row in cluster.rows("Plain", 3)] == [1, 2, 5]
    assert len(cluster.records("Refunded", 3)) == 3
    assert len(cluster.records(cluster.dead_letters, 4)) == 4
