import json
import random
import time
from datetime import UTC, date, datetime
from datetime import time as time_of_day
from decimal import Decimal
from uuid import UUID

import pytest

from headrace.errors import Outage, ProgramError
from headrace.formats.codec import BadRecord
from headrace.load import load_text
from tests.formats.avro_records import avro, parsed, schema
from tests.formats.records import read, record, sink, source, table, write

AVRO = "map.type='avro'"
ORDER = schema(id="long", shop="string")


def inline(definition):
    return f"{AVRO}, map.schema.def='{json.dumps(definition)}'"


@pytest.fixture
def registry(registry):
    registry.options = f"{AVRO}, map.schema.registry='{registry.url}'"
    return registry


@pytest.fixture
def far_from_utc(monkeypatch):
    monkeypatch.setenv("TZ", "NZST-12")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_a_schema_is_derived_from_the_fields():
    fields, rows = "s string, i int, l long, f float, d double, b bool", [("é", -1, 2**40, 0.5, 0.1, True), (None,) * 6]
    values = write(sink(fields, AVRO), *rows)
    types = dict(zip("silfdb", ["string", "int", "long", "float", "double", "boolean"], strict=True))
    theirs = schema(**{name: ["null", type] for name, type in types.items()})
    assert [tuple(parsed(theirs, value).values()) for value in values] == rows
    assert [read(source(fields, AVRO), value) for value in values] == [[row] for row in rows]


def test_the_generated_reader_agrees_with_fastavro_on_sound_and_damaged_records():
    definition = schema(s=["null", "string"], skip="long", i="int", l=["long", "null"], f="float", b="boolean")
    reader = source("l long, s string, i int, f float, b bool", inline(definition))
    draw = random.Random(7)
    sound = 0
    for _ in range(3000):
        long = draw.choice([None, -(2**63), 2**63 - 1, draw.getrandbits(draw.randrange(1, 63))])
        text = draw.choice([None, "", "é" * draw.randrange(90)])
        event = {"s": text, "skip": -300, "i": draw.randrange(-(2**31), 2**31), "l": long, "f": 1.5, "b": True}
        value = bytearray(avro(definition, event))
        if draw.random() < 0.7:
            at = draw.randrange(len(value))
            value[at : at + draw.randrange(3)] = draw.randbytes(draw.randrange(3))
        try:
            careful = [row[:-1] for row in reader.decode(record(bytes(value)))]
            sound += 1
        except BadRecord as error:
            careful = error.cause
        assert repr(read(reader, bytes(value))) == repr(careful), value
    assert 1000 < sound < 2500


def logical(type, name, **more):
    return {"type": type, "logicalType": name, **more}


MOMENT = datetime(2026, 3, 1, 23, 30, 0, 250_000, tzinfo=UTC)
ID = "0b54a6d2-3f3e-4c1d-9d55-0a8f6f1f2b10"


@pytest.mark.parametrize(
    ("avro_type", "theirs", "type", "ours"),
    [
        (logical("long", "timestamp-millis"), MOMENT, "long", 1772407800250),
        (logical("long", "timestamp-micros"), MOMENT, "long", 1772407800250),
        (["null", logical("long", "timestamp-micros")], MOMENT, "string", "2026-03-01T23:30:00.250000+00:00"),
        (logical("long", "local-timestamp-millis"), MOMENT.replace(tzinfo=None), "long", 1772407800250),
        (logical("long", "timestamp-nanos"), 1772407800250000000, "timestamp", 1772407800250000),
        (["null", logical("long", "local-timestamp-nanos")], -(10**12), "timestamp", -(10**9)),
        (logical("long", "timestamp-nanos"), 1772407800250000001, "long", 1772407800250000001),
        ({"type": "array", "items": logical("long", "timestamp-nanos")}, [10**12], "object", [10**12]),
        (logical("int", "date"), date(2026, 3, 1), "string", "2026-03-01"),
        (logical("int", "date"), date(2026, 3, 1), "long", 1772323200000),
        (logical("int", "time-millis"), time_of_day(0, 1, 2), "int", 62_000),
        (
            logical("bytes", "decimal", precision=30, scale=2),
            Decimal("12345678901234567.89"),
            "string",
            "12345678901234567.89",
        ),
        (logical("bytes", "decimal", precision=6, scale=2), Decimal("-19.99"), "double", -19.99),
        (logical("string", "uuid"), UUID(ID), "string", ID),
        ({"type": "array", "items": logical("long", "timestamp-micros")}, [MOMENT], "object", [1772407800250]),
        ({"type": "enum", "name": "Size", "symbols": ["S", "L"]}, "L", "string", "L"),
        (["null", "long", "string"], "seven", "object", "seven"),
        ("bytes", b"\xff", "object", b"\xff"),
        (logical("bytes", "decimal", precision=20, scale=2), Decimal("12345678901234.56"), "double", 12345678901234.56),
        (logical("bytes", "decimal", precision=20, scale=4), Decimal("100000000000.0001"), "double", 100000000000.0001),
        (logical("bytes", "decimal", precision=40), Decimal(1234567890123456), "double", 1234567890123456.0),
        (["string", logical("long", "timestamp-micros")], MOMENT, "long", 1772407800250),
        (["float", "double"], 0.1, "double", 0.1),
        (["int", {"type": "array", "items": ["string", logical("int", "date")]}], [date(1970, 1, 1)], "object", [0]),
        (
            [schema("A", a="int"), schema("B", a="int", b=["A", "int"])],
            {"a": 1, "b": {"a": 2}},
            "object",
            {"a": 1, "b": {"a": 2}},
        ),
    ],
)
def test_logical_and_complex_types_go_both_ways(far_from_utc, avro_type, theirs, type, ours):
    definition = schema(x=avro_type)
    assert read(source(f"x {type}", inline(definition)), avro(definition, {"x": theirs})) == [(ours,)]
    (value,) = write(sink(f"x {type}", inline(definition)), (ours,))
    assert parsed(definition, value) == {"x": theirs}


@pytest.mark.parametrize(
    ("avro_type", "sent", "type", "expected"),
    [
        (logical("bytes", "decimal", precision=4, scale=2), (1234567).to_bytes(3), "decimal(12,2)", [(1234567,)]),
        (logical("bytes", "decimal", precision=4, scale=2), (1234567).to_bytes(3), "decimal(4,2)", "out-of-range"),
        (logical("bytes", "decimal", precision=4, scale=2), b"\x01" * 5000, "string", "wrong-type"),
        (logical("string", "uuid"), "", "string", [("",)]),
        (logical("long", "timestamp-millis"), 2**63 - 1, "long", [(2**63 - 1,)]),
        (logical("long", "timestamp-millis"), 2**63 - 1, "timestamp", "wrong-type"),
        (logical("long", "timestamp-micros"), -(2**56), "timestamp", "wrong-type"),
        (logical("long", "timestamp-nanos"), 1772407800250000001, "timestamp", "out-of-range"),
        (logical("int", "date"), 2**31 - 1, "date", "wrong-type"),
        (logical("int", "time-millis"), -5, "int", [(-5,)]),
        (logical("long", "time-micros"), 86_400_000_000, "string", "wrong-type"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_value_that_breaks_its_logical_type_matters_only_to_its_column(avro_type, sent, type, expected):
    value, options = (
        avro(schema(x=avro_type["type"], n="int"), {"x": sent, "n": 1}),
        inline(schema(x=avro_type, n="int")),
    )
    assert read(source("n int", options), value) == [(1,)]
    assert read(source(f"x {type}", options), value) == expected
    # A path keeps a record from the generated reader.
    assert read(source(f"x {type}", f"{options}, map.attributes.x='$.x'"), value) == expected


def test_a_row_that_does_not_fit_the_schema_is_not_written():
    writer = sink("n long, ok bool", inline(schema(n="int", ok="boolean")))
    assert write(writer, (2**31, True), (1, None), (1, True)) == ["unwritable", "unwritable", b"\x02\x01"]


@pytest.mark.parametrize(
    ("union", "type", "ours", "theirs"),
    [
        ([logical("int", "date"), logical("long", "timestamp-micros")], "timestamp", 1772407800250000, MOMENT),
        (["double", "long"], "long", 2**53 + 1, 2**53 + 1),
    ],
)
def test_a_union_passes_over_a_branch_that_would_cut_the_value(union, type, ours, theirs):
    (value,) = write(sink(f"x {type}", inline(schema(x=union))), (ours,))
    assert parsed(schema(x=union), value) == {"x": theirs}


def test_logical_types_are_read_through_a_readers_schema(registry):
    definition = schema(at=logical("long", "timestamp-micros"), p=["null", logical("bytes", "decimal", precision=4)])
    value = avro(definition, {"at": MOMENT, "p": Decimal(12)}, registry.add("o", definition))
    reader = source("at timestamp, p decimal(6,2)", f"{registry.options}, map.schema.def='{json.dumps(definition)}'")
    assert read(reader, value) == [(1772407800250000, 1200)]


def test_paths_and_templates_reach_nested_records():
    definition = schema(buyer=schema("Buyer", name="string"))
    template = """map.payload='{"buyer": {"name": "{{who}}"}}'"""
    (value,) = write(sink("who string", f"{inline(definition)}, {template}"), ('A "B"',))
    assert parsed(definition, value) == {"buyer": {"name": 'A "B"'}}
    assert read(source("who string", f"{inline(definition)}, map.attributes.who='buyer.name'"), value) == [('A "B"',)]


def test_each_record_is_read_by_its_own_schema_which_is_fetched_once(registry):
    newer = schema(note="string", shop="string", id="int")
    old, new = registry.add("o", ORDER), registry.add("o", newer)
    values = [avro(ORDER, {"id": 1, "shop": "a"}, old), avro(newer, {"id": 2, "shop": "b", "note": ""}, new)]
    items, plain = source("id long, shop string", registry.options).decode_batch([record(v) for v in values * 3])
    assert (items, plain, registry.requests) == ([(1, "a", 0), (2, "b", 0)] * 3, True, 2)


def test_a_readers_schema_brings_defaults_and_aliases(registry):
    own = schema(
        id="long", store={"type": "string", "aliases": ["shop"], "default": ""}, n={"type": "int", "default": 1}
    )
    value = avro(ORDER, {"id": 1, "shop": "a"}, registry.add("o", ORDER))
    fields = "id long, store string, n int"
    assert read(source(fields, f"{registry.options}, map.schema.def='{json.dumps(own)}'"), value) == [(1, "a", 1)]
    assert read(source(fields, registry.options), value) == "missing-field"


def reference(name):
    return {"name": name, "subject": name, "version": 1}


def test_references_are_followed_to_any_depth_and_each_once(registry):
    money = schema("Money", cents="long")
    registry.add("Money", money)
    registry.add("Line", schema("Line", price="Money"), references=[reference("Money")])
    top = registry.add("o", schema(line="Line", total="Money"), references=[reference("Line"), reference("Money")])
    whole = schema(line=schema("Line", price=money), total="Money")
    value = avro(whole, {"line": {"price": {"cents": 5}}, "total": {"cents": 6}}, top)
    reader = source("line object, total string", registry.options)
    assert read(reader, value) == [({"price": {"cents": 5}}, '{"cents":6}')]


def test_a_stream_takes_one_of_the_record_types_on_a_topic(registry):
    refund = schema("shop.Refund", id="long")
    ids = registry.add("Order", ORDER), registry.add("shop.Refund", refund)
    union = registry.add("both", ["Order", "shop.Refund"], references=[reference("Order"), reference("shop.Refund")])
    values = [
        avro(ORDER, {"id": 1, "shop": "a"}, ids[0]),
        avro(refund, {"id": 2}, ids[1]),
        avro([ORDER, refund], ("Order", {"id": 3, "shop": "a"}), union),
        avro([ORDER, refund], ("shop.Refund", {"id": 4}), union),
    ]
    refunds, everything = (
        source("id long", f"{registry.options}, record.name='Refund'"),
        source("id long", registry.options),
    )
    assert [read(refunds, value) for value in values * 2] == [[], [(2,)], [], [(4,)]] * 2
    assert [read(everything, value) for value in values] == [[(1,)], [(2,)], [(3,)], [(4,)]]
    assert write(sink("id long", f"{registry.options}, schema.id='{union}', record.name='Refund'"), (4,)) == values[3:]


def test_garbage_is_the_records_fault(registry):
    good = avro(ORDER, {"id": 1, "shop": "abc"}, registry.add("o", ORDER))
    protobuf = registry.add("p", "message P {}", schemaType="PROTOBUF")
    reader = source("id long", registry.options)
    assert [read(reader, value) for value in (b"", b'{"id": 1}', good[:-1], good + b"!")] == ["invalid-avro"] * 4
    assert [read(reader, avro("long", 1, schema_id)) for schema_id in (99, protobuf)] == ["unknown-schema"] * 2


@pytest.mark.parametrize("failure", ["drop", 401, 404, 429, 500, 503])
def test_a_registry_that_fails_is_an_outage_and_never_the_records_fault(registry, failure):
    value = avro(ORDER, {"id": 1, "shop": "a"}, registry.add("o", ORDER))
    reader, writer = source("id long", registry.options), sink("id long", registry.options)
    registry.failure = failure
    with pytest.raises(Outage, match=registry.url):
        read(reader, value)
    with pytest.raises(Outage):
        write(writer, (1,))
    registry.failure = None
    assert read(reader, value) == read(reader, *write(writer, (1,))) == [(1,)]


def test_a_sink_registers_its_schema_under_the_topics_subject(registry):
    writer = sink("id long, shop string", f"{registry.options}, map.schema.def='{json.dumps(ORDER)}'", prefix="eu.")
    assert registry.requests == 0
    assert write(writer, (1, "a"), (1, "a")) == [avro(ORDER, {"id": 1, "shop": "a"}, 1)] * 2
    assert (registry.subjects, registry.requests) == ({"eu.S-value": [1]}, 1)


@pytest.mark.parametrize(
    "written",
    ["schema.registry='http://{0}@{1}'", "schema.registry='http://{1}', schema.registry.basic.auth.user.info='{0}'"],
)
def test_credentials_are_sent_and_never_shown(registry, written):
    registry.credentials = "ada:s3cret"
    value = avro(ORDER, {"id": 1, "shop": "a"}, registry.add("o", ORDER))
    host = registry.url.removeprefix("http://")
    assert read(source("id long", f"{AVRO}, {written.format('ada:s3cret', host)}"), value) == [(1,)]
    with pytest.raises(Outage, match="401") as refusal:
        read(source("id long", f"{AVRO}, {written.format('ada:s3cret-typo', host)}"), value)
    assert "s3cret" not in refusal.value.render()


def test_a_tombstones_key_may_be_avro(registry):
    key_schema = schema("Key", id="long")
    key = avro(key_schema, {"id": 7}, registry.add("k", key_schema))
    assert read(table("id long, shop string", "id", registry.options), None, key=key) == [(7, None, True)]


@pytest.mark.parametrize(
    ("build", "fields", "options", "words"),
    [
        (source, "x object", AVRO, "no Avro schema can be derived for `x`"),
        (source, "shpo string", inline(ORDER), "did you mean `shop`"),
        (source, "id long", inline({"type": "recrod"}), "the unknown type `recrod`"),
        (source, "id long", f"{AVRO}, schema.def='{{,}}'", "is not JSON"),
        (source, "x object", inline(schema(x={"type": "array", "items": "null"})), "take no bytes"),
        (sink, "id long", inline(ORDER), "`shop`, which is not a field"),
        (sink, "id long", f"{AVRO}, schema.id='3'", "needs `schema.registry`"),
        (sink, "id long", f"{AVRO}, schema.registry='registry:8081'", "http://"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_when_built(build, fields, options, words):
    with pytest.raises(ProgramError) as refusal:
        build(fields, options)
    assert words in refusal.value.render()


@pytest.mark.parametrize("schema_id", [2**31, 2**32 - 1])
def test_an_id_that_no_registry_can_have_is_the_records_fault(registry, schema_id):
    assert read(source("id long", registry.options), avro("long", 1, schema_id)) == "unknown-schema"


def test_a_soft_deleted_reference_is_followed_and_a_lost_one_is_a_verdict(registry):
    money = schema("Money", cents="long")
    registry.add("Money", money)
    registry.deleted.add("Money")
    references = [reference("Money"), reference("Gone"), reference("Money") | {"version": 2}]
    ids = [registry.add("o", schema(total="Money"), references=[one]) for one in references]
    reader = source("total struct<cents long>", registry.options)
    values = [avro(schema(total=money), {"total": {"cents": 6}}, schema_id) for schema_id in ids]
    assert [read(reader, value) for value in values] == [[([6],)], "unknown-schema", "unknown-schema"]


@pytest.mark.parametrize(
    ("avro_type", "type", "fits", "does_not"),
    [
        (logical("bytes", "decimal", precision=6, scale=2), "double", 0.1 + 0.2, 19.999),
        (logical("bytes", "decimal", precision=6, scale=2), "decimal(9,3)", 19_990, 19_999),
        (logical("long", "timestamp-millis"), "timestamp", 1000, 1001),
        (logical("int", "date"), "timestamp", 0, 1000),
        ("float", "double", 0.1, 0.123456789012),
        ("double", "long", 2**53, 2**53 + 1),
        (logical("bytes", "decimal", precision=20, scale=2), "double", 1234567890123.45, 1234567890123.456),
        (logical("bytes", "decimal", precision=40, scale=2), "string", "1.500", "1e39"),
        (["null", "string", logical("long", "timestamp-millis")], "timestamp", 1000, 1001),
        (["null", "string", "float"], "double", 0.1, 0.123456789012),
        (["string", {"type": "array", "items": "float"}], "array<double>", [0.1], [0.123456789012]),
        (["string", schema("In", x="float")], "struct<x double>", [0.1], [0.123456789012]),
    ],
)
def test_a_sink_rounds_nothing(avro_type, type, fits, does_not):
    written, refused = sink(f"x {type}", inline(schema(x=avro_type))).encode([(fits, 0), (does_not, 0)])
    assert written.error is None
    assert (refused.error.cause, "`x`" in refused.error.message) == ("unwritable", True)


@pytest.mark.parametrize(
    "member",
    [
        {"type": "string", "default": None},
        {"type": ["null", "string"], "default": 0},
        {"type": {"type": "bytes", "logicalType": "decimal", "precision": 2, "scale": 5}},
        {"type": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": -2}},
    ],
)
def test_a_schema_that_a_registry_accepts_is_read_despite_a_flaw_in_another_field(registry, member):
    registry.add(
        "o", {"type": "record", "name": "O", "fields": [{"name": "x", **member}, {"name": "id", "type": "int"}]}
    )
    assert read(source("id int", registry.options), b"\0\0\0\0\x01\0\x0e") == [(7,)]


@pytest.mark.parametrize(("type", "expected"), [("long", 10**12), ("timestamp", 10**9)])
def test_debezium_reads_nanoseconds_as_avro_does(registry, type, expected):
    definition = schema(op="string", after=schema("Row", x=logical("long", "timestamp-nanos")))
    value = avro(definition, {"op": "c", "after": {"x": 10**12}}, registry.add("o", definition))
    assert read(source(f"x {type}", f"map.type='debezium', {registry.option}"), value) == [(expected,)]


CENTS = {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}
BINARY_ID = {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}


@pytest.mark.parametrize(
    ("avro_type", "default", "type", "expected"),
    [
        (logical("long", "timestamp-micros"), 1_000_000, "timestamp", 1_000_000),
        (logical("long", "timestamp-micros"), 1_000_000, "long", 1000),
        ([logical("long", "timestamp-nanos"), "null"], 1000, "timestamp", 1),
        (logical("int", "date"), 1, "date", 1),
        (logical("int", "time-millis"), 0, "string", "00:00:00"),
        (CENTS, "\xff", "decimal(4,2)", -1),
        (CENTS | {"type": "fixed", "name": "Cents", "size": 2}, "\0002", "decimal(4,2)", 50),
        ("bytes", "abcd", "bytes", b"abcd"),
        ("double", "Infinity", "double", float("inf")),
        ({"type": "array", "items": logical("int", "date")}, [2], "array<date>", [2]),
        (
            schema("Stay", start=logical("int", "date"), end={"type": logical("int", "date"), "default": 4}),
            {"start": 3},
            "struct<start date, `end` date>",
            [3, 4],
        ),
    ],
)
def test_a_default_is_read_and_written_as_a_value_of_its_type(registry, avro_type, default, type, expected):
    old, new = schema(n="int"), schema(n="int", x={"type": avro_type, "default": default})
    written = f'map.schema.def="""{json.dumps(new)} """'
    value = avro(old, {"n": 1}, registry.add("S-value", old))
    assert read(source(f"x {type}", f"{registry.options}, {written}"), value) == [(expected,)]
    (value,) = write(sink("n int", f"{AVRO}, {written}"), (1,))
    assert read(source(f"x {type}", f"{AVRO}, {written}"), value) == [(expected,)]


@pytest.mark.parametrize(
    ("avro_type", "type", "ours", "sent"),
    [
        (logical("int", "time-millis"), "long", 86_399_999, 86_399_999),
        (logical("int", "time-millis"), "long", 90_000_000, None),
        (logical("int", "time-millis"), "long", -1, None),
        (logical("long", "time-micros"), "timestamp", 1_772_407_800_250_001, None),
        (logical("long", "time-micros"), "string", "00:00:00.000001000Z", 1),
        (logical("long", "time-micros"), "string", "00:00:00.000001001", None),
        (logical("long", "time-micros"), "string", "09:30:00+01:00", None),
        (logical("long", "timestamp-micros"), "double", 1_772_407_800_250.001, 1_772_407_800_250_001),
        (logical("long", "timestamp-micros"), "decimal(9,3)", -1001, -1001),
        (logical("long", "timestamp-micros"), "double", 1.0004, None),
        (logical("long", "timestamp-micros"), "bool", True, None),
        (logical("long", "timestamp-nanos"), "string", "1969-12-31T23:59:59.999999999Z", -1),
        (logical("long", "timestamp-nanos"), "string", "1970-01-01T01:00:00.0000001+01:00", 100),
        (logical("long", "timestamp-nanos"), "string", "1970-01-01T00:00:00.0000000001Z", None),
    ],
)
def test_a_sink_writes_all_of_a_time_or_none(avro_type, type, ours, sent):
    expected = "unwritable" if sent is None else avro(schema(x=avro_type["type"]), {"x": sent})
    assert write(sink(f"x {type}", inline(schema(x=avro_type))), (ours,)) == [expected]


@pytest.mark.parametrize(
    ("union", "type", "ours", "expected"),
    [
        (["double", "long"], "long", 5, b"\x02\x0a"),
        (["float", "int"], "int", 5, b"\x02\x0a"),
        ([logical("int", "date"), logical("long", "timestamp-micros")], "timestamp", 0, b"\x02\x00"),
        (["string", logical("long", "timestamp-nanos")], "timestamp", 1, b"\x02\xd0\x0f"),
    ],
)
def test_a_union_takes_the_values_own_kind_before_another_that_holds_it(union, type, ours, expected):
    assert write(sink(f"x {type}", inline(schema(x=union))), (ours,)) == [expected]


@pytest.mark.parametrize(
    ("avro_type", "type", "ours", "sent"),
    [
        (BINARY_ID, "string", ID, UUID(ID).bytes),
        ({"type": "bytes", "logicalType": "decimal", "scale": 2}, "decimal(38,2)", -1, b"\xff"),
        (logical("string", "date"), "date", 1, "1970-01-02"),
        (logical("string", "timestamp-millis"), "timestamp", 1000, "1970-01-01T00:00:00.001Z"),
        (CENTS | {"type": "string"}, "decimal(4,2)", 5, "0.05"),
        (logical("long", "date"), "long", 5, 5),
        (logical("long", "time-millis"), "long", 5, 5),
    ],
)
def test_a_rare_logical_type_gives_a_column_that_goes_both_ways(avro_type, type, ours, sent):
    options, value = inline(schema(x=avro_type)), avro(schema(x=avro_type), {"x": sent})
    (field,) = load_text(f"CREATE SOURCE S WITH (type='kafka', {options});").streams["S"].fields
    assert field.type.value == type
    assert read(source(f"x {type}", options), value) == [(ours,)]
    assert write(sink(f"x {type}", options), (ours,)) == [value]


def test_a_uuid_of_16_bytes_also_goes_in_a_bytes_column():
    options, data = inline(schema(x=BINARY_ID)), UUID(ID).bytes
    assert read(source("x bytes", options), data) == [(data,)]
    assert write(sink("x bytes", options), (data,)) == [data]


SIDE = {"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]}


@pytest.mark.parametrize(
    ("avro_type", "sent"),
    [
        (SIDE, "{}"),
        (["int", "null"], "{}"),
        (["null", SIDE], "02{}"),
        ({"type": "array", "items": SIDE}, "02{}00"),
        ({"type": "map", "values": ["int", "null"]}, "020261{}00"),
        (schema("Inner", first=SIDE, second="Side"), "00{}"),
    ],
)
def test_a_negative_index_does_not_count_from_the_end(avro_type, sent):
    reader = source("x object", inline(schema(x=avro_type)))
    assert isinstance(read(reader, bytes.fromhex(sent.format("02"))), list)
    for index in *range(-1, -300, -1), -(2**31), -(2**32), -(2**63), 2**32, 2**32 + 1:
        assert read(reader, bytes.fromhex(sent.format(avro("long", index).hex()))) == "invalid-avro", index


def test_an_enum_may_be_the_whole_schema_or_be_read_through_another_version(registry):
    assert read(source("x string", inline(SIDE) + ", map.attributes.x='$'"), b"\x02") == [("SELL",)]
    older = schema(x=["null", SIDE], gone=["null", "Side"])
    id = registry.add("o", older)
    reader = source("x string", f"{registry.options}, map.schema.def='{json.dumps(schema(x=['null', SIDE]))}'")
    assert read(reader, avro(older, {"x": "SELL", "gone": "BUY"}, id)) == [("SELL",)]
    for damaged in (b"\x01\x00\x00", b"\x02\x01\x00", b"\x00\x01\x00"):
        assert read(reader, id.to_bytes(5) + damaged) == "invalid-avro"


def test_a_long_takes_the_milliseconds_of_a_finer_time_and_warns_once(caplog):
    written = schema(x=logical("long", "timestamp-micros"))
    reader = source("x long", inline(written))
    assert (read(reader, avro(written, {"x": 2000})), caplog.messages) == ([(2,)], [])
    assert [read(reader, avro(written, {"x": us})) for us in (2999, -1)] == [[(2,)], [(-1,)]]
    assert caplog.messages == ["`x` holds whole milliseconds: declare it a timestamp to keep its microseconds"]
