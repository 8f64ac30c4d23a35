"""What other databases, converters and settings make of a change."""

import json
from datetime import date

import pytest

from headrace.errors import ProgramError
from headrace.formats.codec import decoder
from headrace.load import load_text
from tests.formats.avro_records import avro, schema
from tests.formats.debezium.test_changes import DEBEZIUM, MONEY, UNSENT, change, connect, rows_of, struct, wrapped
from tests.formats.records import read, record, source, table


def time(name):
    return connect(f"io.debezium.time.{name}", "int64")


@pytest.mark.parametrize(
    ("described", "sent", "type", "expected"),
    [
        ({"type": "int16"}, 1, "bool", True),
        ({"type": "int16"}, 0, "bool", False),
        (MONEY, 1.5, "decimal(5,2)", 150),
        (MONEY, 7, "decimal(5,2)", 700),
        ({"type": "double"}, "-Infinity", "double", float("-inf")),
        ({"type": "float"}, "NaN", "float", float("nan")),
        (time("MicroTime"), 3_020_399_000_000, "string", "838:59:59"),
        (time("MicroTime"), -5_400_000_001, "string", "-01:30:00.000001"),
        (time("MicroTime"), 86_400_000_000, "string", "24:00:00"),
        (time("Time"), 1500, "string", "00:00:01.500000"),
        (time("NanoTime"), 100, "string", "00:00:00.000000100"),
        (time("MicroTime"), 1, "object", "00:00:00.000001"),
        (time("NanoTimestamp"), 100, "string", "1970-01-01T00:00:00.000000100+00:00"),
        (time("MicroTimestamp"), 1001, "string", "1970-01-01T00:00:00.001001+00:00"),
        (time("MicroTimestamp"), 1001, "object", "1970-01-01T00:00:00.001001+00:00"),
        (time("MicroTimestamp"), 1001, "double", 1001.0),
        (connect("io.debezium.time.IsoDate", "string"), "1970-01-08Z", "date", 7),
    ],
)
def test_a_value_arrives_whole(described, sent, type, expected):
    assert repr(read(source(f"x {type}", DEBEZIUM), wrapped(struct(x=described), after={"x": sent}))) == repr(
        [(expected,)]
    )


@pytest.mark.parametrize(("sent", "expected"), [(1, [(True,)]), (2, "wrong-type")])
def test_mysqls_boolean_is_a_small_integer(sent, expected):
    assert read(source("x bool", DEBEZIUM), json.dumps({"op": "c", "after": {"x": sent}})) == expected


def test_an_integer_takes_the_days_of_a_date_in_avro_too(registry):
    day = {"type": "int", "logicalType": "date", "connect.name": "org.apache.kafka.connect.data.Date"}
    envelope = schema("Envelope", after=schema("Value", x=day), op="string")
    value = avro(envelope, {"after": {"x": date(1970, 1, 8)}, "op": "c"}, registry.add("T-value", envelope))
    assert read(source("x long", f"{DEBEZIUM}, {registry.option}"), value) == [(7,)]


@pytest.mark.parametrize(
    ("type", "key", "expected"),
    [
        ("string", b'"a"', "a"),
        ("string", b"Struct{id=a,b}", "a,b"),
        ("string", b'{"schema":{"type":"string"},"payload":"a"}', "a"),
        ("long", b"Struct{id=7}", 7),
        ("long", b'{"schema":{"type":"int64"},"payload":7}', 7),
        ("long", (7).to_bytes(8), 7),
        ("int", (-7).to_bytes(4, signed=True), -7),
        ("long", b"\0\0\0\0\x01\x0e", 7),
        ("date", b"Struct{id=7}", 7),
        ("decimal(5,2)", b"Struct{id=1234E-2}", 1234),
        ("decimal(5,2)", json.dumps({"schema": MONEY, "payload": "AJ4="}).encode(), 158),
    ],
)
def test_a_tombstone_names_its_row_whichever_converter_wrote_the_key(registry, type, key, expected):
    registry.add("T-key", '"long"')
    assert read(table(f"id {type}", "id", f"{DEBEZIUM}, {registry.option}"), None, key=key) == [(expected, True)]


@pytest.mark.parametrize(
    ("key", "expected"),
    [(b"Struct{b=x,y,a=1}", [(1, "x,y", True)]), (b"Struct{a=1}", "bad-key"), (b"Struct{a=1,b=x,a=2}", "bad-key")],
)
def test_a_struct_as_text_may_have_several_columns(key, expected):
    assert read(table("a int, b string", "a, b", DEBEZIUM), None, key=key) == expected


def test_the_tombstone_of_a_table_with_no_key_adds_nothing_to_its_delete():
    born = [change("c", id, {"id": id}) for id in (1, 2)]
    assert rows_of("id int", [*born, change("d", 3, before={"id": 1}), record(None)]) == {2: {"id": 2}}


def test_a_placeholder_may_be_given_in_hex():
    reader = table("id int, s string, b bytes", "id", f"{DEBEZIUM}, map.unavailable.value.placeholder='hex:3f3f'")
    value = change("u", 1, {"id": 1, "s": "??", "b": "Pz8="}).value()
    assert read(reader, value) == [(1, None, None, ["u", 1, [1, 2], None])]
    with pytest.raises(ProgramError, match="hex"):
        source("id int", f"{DEBEZIUM}, map.unavailable.value.placeholder='hex:3'")


@pytest.mark.parametrize("filler", ["", "{}"])
def test_the_filler_in_a_partial_before_is_not_the_unchanged_value(filler):
    born = change("c", 1, {"id": 1, "s": "long"})
    changed = change("u", 2, {"id": 1, "s": UNSENT}, {"id": 1, "s": filler})
    assert rows_of("id int, s string", [born, changed]) == {1: {"id": 1, "s": "long"}}


BEFORE = {"id": 1, "counts": [4, 5], "labels": {"color": "red"}}
AFTER = {"id": 1, "counts": list(UNSENT.encode()), "labels": {UNSENT: UNSENT}}


@pytest.mark.parametrize(
    ("type", "path", "expected"),
    [
        ("int", "counts[0]", 4),
        ("int", "after.counts[1]", 5),
        ("int", "counts.length()", 2),
        ("array<int>", "$['counts'][*]", [4, 5]),
        ("string", "labels.color", "red"),
        ("struct<counts array<int>>", "after", [[4, 5]]),
        ("object", "$", BEFORE),
    ],
)
def test_a_path_does_not_read_a_placeholder_as_a_value(type, path, expected):
    reader = source(f"x {type}", f'{DEBEZIUM}, map.attributes.x="{path}", map.fail.on.missing.attribute="false"')
    assert read(reader, change("u", 1, AFTER).value()) == "missing-field"
    assert read(reader, change("u", 1, AFTER, BEFORE).value()) == [(expected,)]


def test_a_row_as_a_struct_needs_only_its_own_members_to_be_sent():
    value = change("u", 1, AFTER).value()
    assert read(source("after struct<id int>", DEBEZIUM), value) == [([1],)]
    assert read(source("after struct<counts array<int>>", DEBEZIUM), value) == "missing-field"


def test_a_table_keeps_a_part_of_an_unchanged_value_but_no_stale_row():
    value = change("u", 1, AFTER).value()
    part = table("id int, x string", "id", f"{DEBEZIUM}, map.attributes.x='labels.color'")
    assert read(part, value) == [(1, None, ["u", 1, [1], None])]
    assert read(table("id int, x object", "id", f"{DEBEZIUM}, map.attributes.x='$'"), value) == "missing-field"


def test_a_decimal_that_avro_cannot_state_is_taken_from_the_schema_as_text(registry):
    connects = {"type": "bytes", "connect.name": MONEY["name"], "connect.parameters": {"scale": "-2"}}
    stated = connects | {"logicalType": "decimal", "precision": 5, "scale": -2}
    registry.add("S-value", schema("Envelope", after=schema("Value", x=stated), op="string"))
    stream = load_text(f"CREATE SOURCE S WITH (type='kafka', {DEBEZIUM}, {registry.option});").streams["S"]
    assert read(decoder(stream, stream.sources[0]), b"\0\0\0\0\x01\x02\x07\x02c") == [("700",)]


@pytest.mark.parametrize(
    ("mode", "sent", "type", "expected"),
    [
        ("binary.handling.mode='hex'", "deadbeef", "bytes", [(b"\xde\xad\xbe\xef",)]),
        ("binary.handling.mode='hex'", ["00ff", ""], "array<bytes>", [([b"\0\xff", b""],)]),
        ("binary.handling.mode='hex'", "3q2+7w==", "bytes", "wrong-type"),
        ("binary.handling.mode='hex'", UNSENT.encode().hex(), "bytes", "missing-field"),
        ("binary.handling.mode='base64-url-safe'", "3q2-7w==", "bytes", [(b"\xde\xad\xbe\xef",)]),
        ("decimal.handling.mode='string'", "-12.50", "double", [(-12.5,)]),
        ("decimal.handling.mode='string'", "1234", "long", [(1234,)]),
        ("decimal.handling.mode='string'", "12.50", "long", "wrong-type"),
    ],
)
def test_a_connectors_mode_is_followed(mode, sent, type, expected):
    reader = source(f"x {type}", f"{DEBEZIUM}, map.{mode}")
    assert read(reader, json.dumps({"op": "u", "after": {"x": sent}})) == expected


def test_an_arrays_items_in_avro_have_their_logical_type(registry):
    number = schema("VariableScaleDecimal", scale="int", value="bytes")
    moment = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    row = schema("Value", xs={"type": "array", "items": ["null", number]}, ts={"type": "array", "items": moment})
    envelope = schema("Envelope", op="string", after=["null", row])
    event = {"op": "c", "after": {"xs": [{"scale": 1, "value": b"\x0f"}], "ts": [7]}}
    value = avro(envelope, event, registry.add("S-value", envelope))
    stream = load_text(f"CREATE SOURCE S WITH (type='kafka', {DEBEZIUM}, {registry.option});").streams["S"]
    assert [field.type.value for field in stream.fields] == ["array<decimal(38,9)>", "array<timestamp>"]
    assert read(decoder(stream, stream.sources[0]), value) == [([1_500_000_000], [7])]


@pytest.mark.parametrize(
    ("type", "before", "after"), [("double", True, 1.0), ("decimal(4,0)", True, 1), ("array<int>", [True], [1])]
)
def test_an_old_key_of_the_wrong_type_is_refused_though_python_calls_it_equal(type, before, after):
    reader = table(f"x {type}", "x", DEBEZIUM)
    assert read(reader, change("u", 1, {"x": after}, {"x": before}).value()) == "wrong-type"
    assert isinstance(read(reader, change("u", 1, {"x": after}, {"x": after}).value()), list)
