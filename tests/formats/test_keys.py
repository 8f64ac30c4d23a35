import json

import pytest

from headrace.errors import ProgramError
from headrace.formats.codec import decoder
from headrace.formats.debezium.values import Encoding
from headrace.formats.events import Shapes
from headrace.formats.json.mapper import key_document
from headrace.formats.mirrors import SourceWriter, decoder_for
from headrace.formats.tombstones import MOST_STRAY_KEYS, StrayKeys
from headrace.load import load_text
from headrace.plan.distribute import split
from tests.formats.avro_records import avro, schema
from tests.formats.records import read, record, sink, source, table

KEYS = [
    ("key.format='text', key='id'", b"-2"),
    ("key.format='int', key='id'", b"\xff\xff\xff\xfe"),
    ("key.format='long', key='id'", b"\xff" * 7 + b"\xfe"),
    ("key.format='json', key='id'", b"-2"),
    ("key.format='json', key.fields='id'", b'{"id":-2}'),
    ("key.format='json-schema', key.fields='id', REGISTRY", b'\0\0\0\0\x01{"id":-2}'),
    ("key.format='avro', key='id', REGISTRY", b"\0\0\0\0\x01\x03"),
    ("key.format='avro', key.fields='id', REGISTRY", b"\0\0\0\0\x01\x02\x03"),
    ("key.format='protobuf', key='id', REGISTRY", b"\0\0\0\0\x01\0\x08\xfe" + b"\xff" * 8 + b"\x01"),
    (f"key.format='avro', key='id', key.schema.def='{json.dumps(schema(id='long'))}'", b"\x03"),
]


@pytest.mark.parametrize(("options", "key"), KEYS)
def test_a_key_is_written_and_read(registry, options, key):
    options = options.replace("REGISTRY", registry.option)
    (written,) = sink("id long, n int", options, prefix="eu.").encode([(-2, 1, 0)])
    assert (written.key, written.value) == (key, b'{"id":-2,"n":1}')
    assert list(registry.subjects) in ([], ["eu.S-key"])
    assert read(source("id long, n int", options), '{"n": 1}', key=key) == [(-2, 1)]
    whole = options.replace("key='id'", "map.attributes.id='trp:key'").replace(
        "key.fields='id'", "map.attributes.id='trp:key.id'"
    )
    assert read(source("id long, n int", whole), '{"id": 5, "n": 1}', key=key) == [(-2, 1)]
    assert read(table("id long, n int", "id", options), None, key=key) == [(-2, None, True)]
    assert read(source("id long, n int", whole), '{"n": 1}', key=b"\xff") == "bad-key"


@pytest.mark.parametrize(
    ("type", "options", "key", "expected"),
    [
        ("string", "", b"b", "b"),
        ("string", "", b'"b"', "b"),
        ("string", "", b"12", "12"),
        ("string", "", b' {"sku": "b", "shop": 1}', "b"),
        ("string", "map.attributes.sku='$.item.id'", b'{"id":"b"}', "b"),
        ("string", "", b'{"schema": {"type": "string"}, "payload": "b"}', "b"),
        ("string", "", b'\0\0\0\0\x07{"sku":"b"}', "b"),
        ("string", "key.format='text'", b'"b"', '"b"'),
        ("string", "map.attributes.sku='trp:key'", b'"b"', '"b"'),
        ("long", "", b'"7"', 7),
        ("long", "", (7).to_bytes(4), 7),
        ("long", "", (0x313233).to_bytes(8), 0x313233),
        ("long", "", (-7).to_bytes(8, signed=True), -7),
        ("decimal(5,2)", "", b"1.5", 150),
    ],
)
def test_a_tombstone_deletes_the_row_that_its_key_names(type, options, key, expected):
    assert read(table(f"sku {type}, n int", "sku", options), None, key=key) == [(expected, None, True)]


@pytest.mark.parametrize("key", [None, b'{"other": "b"}', (7).to_bytes(8), b"\0\0\0\0\x07\x02b", b"\xff"])
def test_a_tombstone_that_names_no_row_is_a_dead_letter(key):
    assert read(table("sku string", "sku"), None, key=key) in ("bad-key", "missing-field")


def test_a_framed_key_is_read_by_its_own_kind_of_schema(registry):
    registry.add("k", 'syntax = "proto3"; message Key { string sku = 1; }', schemaType="PROTOBUF")
    reader = table("sku string", "sku", f"map.type='avro', {registry.option}")
    keys = [b"\0\0\0\0\x01\0\x0a\x01b", avro("string", "b", registry.add("k", '"string"'))]
    assert [read(reader, None, key=key) for key in keys] == [[("b", True)]] * 2


@pytest.mark.parametrize(
    ("type", "format", "routing"),
    [("long", "text", "local"), ("long", "long", "keyed"), ("string", "json", "keyed"), ("timestamp", "text", "keyed")],
)
def test_a_declared_key_saves_the_shuffle_only_where_it_hashes_as_its_text(type, format, routing):
    program = f"""CREATE SOURCE S WITH (key='id', key.format='{format}') (id {type});
        INSERT INTO Out SELECT id, count() AS n FROM S GROUP BY id;"""
    assert [inlet.routing for stage in split(load_text(program)).stages for inlet in stage.inlets] == [routing]


@pytest.mark.parametrize("format", ["json", "json-schema", "avro", "protobuf", "csv", "xml", "text"])
@pytest.mark.parametrize("keys", ["key.format='long'", "key.format='avro', key.fields='id', key.REGISTRY", "key='id'"])
def test_what_send_writes_a_source_reads_and_what_a_sink_writes_tail_reads(registry, format, keys):
    options = f"map.type='{format}', {keys.replace('REGISTRY', registry.option)}"
    fields = "(id long, total decimal(5,2))"
    topology = load_text(
        f"""CREATE TABLE T WITH (type='kafka', primary.key='id', {options}) {fields};
        CREATE SINK Out WITH ({options}{"" if "'id'" in keys else ", key='id'"}) {fields};"""
    )
    feed, out, shape = topology.streams["T.feed"], topology.streams["Out"], Shapes(topology)["T"]
    events = [shape.event([7, "1.50"], 0), shape.event(None, 0, 7)]
    row, tombstone = (one for event in events for one in SourceWriter(feed, "").records(event))
    assert row.key == tombstone.key
    reader = decoder(feed, feed.sources[0])
    assert [read(reader, one.value, key=one.key) for one in (row, tombstone)] == [[(7, 150, False)], [(7, None, True)]]
    (written,) = sink(fields[1:-1], options + ("" if "'id'" in keys else ", key='id'")).encode([(7, 150, 0)])
    assert decoder_for(out, out.sinks[0]).decode(record(written.value, key=written.key)) == [(7, 150, 0)]


@pytest.mark.parametrize(
    ("build", "options", "words"),
    [
        (source, "key.format='lnog'", "did you mean `long`"),
        (source, "key.format='long', key.fields='id,s'", "holds one field"),
        (source, "key.format='avro'", "without its schema"),
        (sink, "key.format='long'", "add key='field'"),
        (sink, "key.format='long', key='s'", "needs an int or a long"),
    ],
)
def test_a_key_that_cannot_work_is_refused_when_built(build, options, words):
    with pytest.raises(ProgramError) as refusal:
        build("id long, s string", options)
    assert words in refusal.value.render()


def test_in_a_file_a_tombstone_deletes_the_row_that_was_written_under_its_key():
    shape = Shapes(load_text("CREATE TABLE T WITH (type='kafka', key='id') (id string, n int);"))["T"]
    shape.event(["7", 1], 0, key="user-7")
    assert shape.event(None, 0, key="user-7").rows == [("7", None, True)]


@pytest.mark.parametrize(("count", "refused"), [(3000, [0]), (MOST_STRAY_KEYS + 1, list(range(100)))])
def test_many_keys_of_other_rows_refuse_only_their_own_tombstones_up_to_the_limit(count, refused):
    reader = table("id long", "id")
    strays = StrayKeys(reader.is_stray, b"")
    records = [record('{"id":-1}', key=b"%d" % -number) for number in range(2, count + 2)]
    assert not strays.refused(records, reader.decode_batch(records)[0])
    tombstones = [record(None, key=b"%d" % number) for number in (-2, *range(99))]
    restored = StrayKeys(reader.is_stray, strays.bits)
    assert list(restored.refused(tombstones, reader.decode_batch(tombstones)[0])) == refused


@pytest.mark.parametrize(("type", "value", "body"), [("bytes", b"\x02a", b"\x02a"), ("decimal(5,2)", 158, b"\0\x9e")])
def test_a_framed_avro_key_of_bytes_has_no_length_as_in_confluents_serializer(registry, type, value, body):
    options = f"key.format='avro', key='id', {registry.option}"
    (written,) = sink(f"id {type}", options).encode([(value, 0)])
    assert written.key == b"\0\0\0\0\x01" + body
    assert read(source(f"id {type}", options), "{}", key=b"\0\0\0\0\x01" + body) == [(value,)]


@pytest.mark.parametrize(("keys", "start"), [("key='id'", b""), ("key.fields='id'", b"\x02\x02")])
def test_a_decimal_in_an_avro_key_has_the_fewest_bytes_as_in_java(registry, keys, start):
    (written,) = sink("id decimal(5,2)", f"key.format='avro', {keys}, {registry.option}").encode([(-128, 0)])
    assert written.key == b"\0\0\0\0\x01" + start + b"\x80"


LOGICAL = [
    ("int", "io.debezium.time.Date", 20_000, "date", 20_000),
    ("int", "io.debezium.time.Date", 20_000, "int", 20_000),
    ("long", "io.debezium.time.MicroTimestamp", 5_000_001, "timestamp", 5_000_001),
    ("long", "io.debezium.time.MicroTimestamp", 5_000_001, "long", 5_000_001),
    ("long", "io.debezium.time.NanoTimestamp", 5_000_001, "timestamp", "wrong-type"),
    ("string", "org.apache.kafka.connect.data.Decimal", "0000", "decimal(10,2)", -2_929_356),
    ("string", "org.apache.kafka.connect.data.Decimal", "0000", "double", -29_293.56),
    ("string", "org.apache.kafka.connect.data.Decimal", "0000", "string", "0000"),
]


@pytest.mark.parametrize("is_alone", [False, True], ids=["member", "alone"])
@pytest.mark.parametrize("format", ["json", "avro"])
@pytest.mark.parametrize(("base", "name", "sent", "type", "expected"), LOGICAL)
def test_connects_logical_types_in_a_key_arrive_as_ours(base, name, sent, type, expected, format, is_alone):
    options, data = f"key.format='{format}', key.fields='id'", sent if is_alone else {"id": sent}
    if format == "json":
        own = {"field": "id", "type": base, "name": name, "parameters": {"scale": "2"}}
        key = json.dumps({"schema": own if is_alone else {"type": "struct", "fields": [own]}, "payload": data}).encode()
    else:
        own = {"type": base, "connect.name": name, "connect.parameters": {"scale": "2"}}
        written = own if is_alone else schema(id=own)
        options, key = f"{options}, key.schema.def='{json.dumps(written)}'", avro(written, data)

    found = read(source(f"id {type}, n int", options), '{"n": 1}', key=key)
    assert found == (expected if expected == "wrong-type" else [(expected, 1)])


@pytest.mark.parametrize(("type", "expected"), [("string", "SOLD"), ("int", 1), ("object", "SOLD")])
def test_an_enum_in_a_protobuf_key_is_its_name_or_its_number(type, expected):
    written = 'syntax = "proto3"; message Key { enum State { NEW = 0; SOLD = 1; } State state = 1; }'
    reader = source(f"state {type}, n int", f"key.format='protobuf', key.schema.def='{written}', key.fields='state'")

    assert read(reader, '{"n": 1}', key=b"\x08\x01") == [(expected, 1)]


def test_keys_that_repeat_a_schema_have_it_read_once(monkeypatch):
    schemas, read = [], Encoding.of
    monkeypatch.setattr(Encoding, "of", lambda schema: schemas.append(schema) or read(schema))
    schema = b'{"type": "int32", "doc": "read once"}'
    keys = [key_document(b'{"schema": %b, "payload": %d}' % (schema, number)) for number in range(3)]
    assert (keys, len(schemas)) == ([0, 1, 2], 1)
