import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from headrace.connectors.registry.client import Definition
from headrace.errors import HeadraceError
from tests.discovery.trial import tried
from tests.formats.avro_records import avro, schema
from tests.formats.debezium.shop import amounts, captured
from tests.formats.registry_server import RegistryServer

PROTO = """
syntax = "proto3";
message Order { int64 id = 1; Shop shop = 2; repeated string tags = 3; }
message Shop { string town = 1; }
"""
ORDER = bytes.fromhex("0807 1206 0a04") + b"Hull" + bytes.fromhex("1a01") + b"x"
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}


@pytest.fixture
def registry():
    with RegistryServer() as server:
        server.wish = {"registry": {"schema.registry": server.url}}
        yield server


def framed(schema_id, body):
    return b"\0" + schema_id.to_bytes(4) + body


def test_avro_versions_and_record_types_give_the_columns_of_all(registry):
    at = {"type": "long", "logicalType": "timestamp-micros"}
    first = schema(id="int", shop=schema("Shop", town="string"))
    second = schema(id="long", shop=schema("Shop", town="string", zip="int"), total=MONEY, at=["null", at])
    refund = schema("Refund", id="long", why=["int", "string"])
    moment = datetime(2026, 3, 1, tzinfo=UTC)
    events = [
        (first, {"id": 1, "shop": {"town": "Hull"}}),
        (second, {"id": 2**40, "shop": {"town": "Ely", "zip": 7}, "total": Decimal("0.10"), "at": moment}),
        (refund, {"id": 3, "why": "torn"}),
    ]
    values = [avro(definition, event, registry.add("orders-value", definition)) for definition, event in events]
    keys = [avro("string", f"k{number}", registry.add("orders-key", '"string"')) for number in range(5)]

    trial = tried([*values, b"junk", framed(99, b"")], keys, **registry.wish)

    blank = dict.fromkeys(["shop", "total", "at", "why"])
    assert trial.rows == [
        blank | {"id": 1, "shop": {"town": "Hull", "zip": None}, "key": "k0"},
        blank | events[1][1] | {"at": "2026-03-01T00:00:00Z", "key": "k1"},
        blank | {"id": 3, "why": "torn", "key": "k2"},
        "invalid-avro",
        "unknown-schema",
    ]
    assert "it holds Order, Refund" in trial.notes


def test_protobuf_is_read_by_the_message_that_the_records_name(registry):
    schema_id = registry.add("orders-value", PROTO, schemaType="PROTOBUF")

    orders = tried([framed(schema_id, b"\0" + ORDER)], **registry.wish)
    shops = tried([framed(schema_id, b"\2\2\x0a\x03Ely")], **registry.wish)

    assert orders.rows == [{"id": 7, "shop": {"town": "Hull"}, "tags": ["x"]}]
    assert shops.rows == [{"town": "Ely"}]


def test_bare_records_need_their_schema():
    definition = schema(id="long")
    with pytest.raises(HeadraceError, match="binary"):
        tried([ORDER])

    assert tried([ORDER], schema=Definition("PROTOBUF", PROTO)).rows[0]["id"] == 7
    assert tried([avro(definition, {"id": 7})], schema=Definition("AVRO", json.dumps(definition))).rows == [{"id": 7}]


def test_json_schema_keeps_money_exact_and_adds_what_the_sample_lacks(registry):
    properties = {"total": {"type": "number"}, "note": {"type": "string"}, "tip": {"type": "number"}}
    schema_id = registry.add("orders-value", {"properties": properties}, schemaType="JSON")

    trial = tried([framed(schema_id, b'{"total": 12.50, "tip": 1, "more": true}')], **registry.wish)

    assert trial.types == {"total": "decimal(18,2)", "tip": "decimal(38,9)", "more": "bool", "note": "string"}
    assert trial.rows == [{"total": Decimal("12.5"), "tip": 1, "more": True, "note": None}]


def test_an_empty_topic_is_judged_by_its_subject_or_refused(registry):
    with pytest.raises(HeadraceError, match="no record with a value"):
        tried([None], **registry.wish)
    schema_id = registry.add("orders-value", schema(id="long"))

    assert tried([], **registry.wish).types == {"id": "long"}
    with pytest.raises(HeadraceError, match="in a registry") as refusal:
        tried([framed(schema_id, b"\2")])
    assert "--schema-registry" in refusal.value.hint


def changes(form, **wishes):
    lines = captured(form, "orders")
    keys = [line["key"] and line["key"].encode() for line in lines]
    return lines, tried([line["value"] for line in lines], keys, **wishes)


def test_wrapped_changes_have_the_databases_types():
    lines, trial = changes("wrapped")

    sent = [json.loads(line["value"])["payload"] for line in lines if line["value"]]
    assert (trial.types["amount"], trial.types["created_at"]) == ("decimal(12,2)", "timestamp")
    assert [row["_op"] for row in trial.rows] == [change["op"] for change in sent]
    written = {at: change["after"] for at, change in enumerate(sent) if change["after"]}
    assert {at: trial.rows[at]["amount"] for at in written} == amounts(written)


def test_bare_changes_guess_no_scale_for_a_decimal():
    _, trial = changes("bare")

    assert trial.types["amount"] == "string" and "`amount` may be a decimal" in trial.notes
    assert all(isinstance(row, dict) for row in trial.rows)


@pytest.mark.parametrize("form", ["bare", "wrapped"])
def test_changes_as_a_table(form):
    _, trial = changes(form, as_table=True)

    assert trial.text.startswith("CREATE TABLE") and "primary.key='id'" in trial.text and "_op" not in trial.types


def test_changes_in_avro_and_a_time_that_is_too_fine(registry):
    times = {unit: {"type": "long", "connect.name": f"io.debezium.time.{unit}Timestamp"} for unit in ("Micro", "Nano")}
    row = schema("Value", id="int", amount=MONEY, at=times["Micro"], fine=times["Nano"])
    envelope = schema("Envelope", before=["null", row], after=["null", "Value"], op="string")
    after = {"id": 1, "amount": Decimal("-1.58"), "at": 5, "fine": 1001}
    value = avro(envelope, {"before": None, "after": after, "op": "c"}, registry.add("orders-value", envelope))
    key = avro(schema("Key", id="int"), after, registry.add("orders-key", schema("Key", id="int")))

    assert tried([value], [key], **registry.wish).rows == [{"_op": "c", **after, "at": "1970-01-01T00:00:00.000005Z"}]
    assert "primary.key='id'" in tried([value], [key], as_table=True, **registry.wish).text


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        (['1,"oar, long",007,12.50', "2,'=x,12,"], [[1, "oar, long", "007", Decimal("12.5")], [2, "'=x", "12", None]]),
        (["oar;1,5;true", "rope;2,5;false"], [["oar", "1,5", True], ["rope", "2,5", False]]),
        (
            ["a\t2026-03-01", "b\t", "c\t2026-03-02", "torn"],
            [["a", "2026-03-01"], ["b", None], ["c", "2026-03-02"], "missing-field"],
        ),
        (["started, at last", "GET /cart\n took 3 ms"], [["started, at last"], ["GET /cart\n took 3 ms"]]),
    ],
)
def test_csv_and_text(values, rows):
    assert [row if isinstance(row, str) else list(row.values()) for row in tried(values).rows] == rows


def test_a_csv_header_names_the_columns():
    rows = [{"item": "oar", "units": 2}, {"item": "rope", "units": 5}]

    assert tried(["item,units\noar,2", "item,units\nrope,5"]).rows == rows
    assert tried(["item,units", "oar,2", "rope,5"]).rows == ["wrong-type", *rows]
    assert tried(["#,units\n7,2", "#,units\n8,5"]).rows == [{"column1": 7, "units": 2}, {"column1": 8, "units": 5}]


def test_xml():
    lines = '<lines><line n="1"><sku>007</sku></line><line n="2"><sku>8</sku></line></lines>'
    first = f'<order xmlns="urn:a" id="7">{lines}<price currency="EUR">12.50</price><tag>a</tag><tag>b</tag></order>'
    second = '<order id="8"><id>x</id><lines><line n="3"><sku>9</sku></line></lines><tag>c</tag></order>'

    rows = tried([first, second]).rows

    assert rows[0] == {
        "id_attribute": 7,
        "lines": {"line": [{"n": 1, "sku": "007"}, {"n": 2, "sku": "8"}]},
        "price": Decimal("12.5"),
        "price_currency": "EUR",
        "tag": ["a", "b"],
        "id": None,
    }
    assert [rows[1][name] for name in ("id", "lines", "tag")] == ["x", {"line": [{"n": 3, "sku": "9"}]}, ["c"]]
    assert tried(['<events><event><a b="1">2</a></event><event><a>3</a></event></events>']).rows == [
        {"a": 2, "a_b": 1},
        {"a": 3, "a_b": None},
    ]
