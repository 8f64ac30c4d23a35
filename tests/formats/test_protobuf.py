"""Against bytes written out by hand from the encoding's specification, and against Confluent's own serializer."""

import random

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message_factory import GetMessageClass

from headrace.connectors.registry.client import Definition
from headrace.errors import Outage, ProgramError
from headrace.formats.codec import BadRecord
from headrace.formats.protobuf.compiler import compile_file
from tests.formats.records import read, record, sink, source, write
from tests.formats.test_contract import damaged

SHOP = """syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
message Order {
  map<string, int32> counts = 6;
  enum State { NEW = 0; PAID = 1; }
  message Line { string item = 1; }
  int64 id = 1; optional string note = 2; State state = 3; repeated Line lines = 4; google.protobuf.Timestamp at = 5;
  Line first = 7; uint64 big = 8;
}
message Refund { sint32 id = 1; }
"""
INLINE = f'map.type=\'protobuf\', schema.def="""{SHOP}"""'


@pytest.mark.parametrize(
    ("fields", "more", "value", "expected"),
    [
        ("id long, note string, state string", "", b"\x08\x96\x01\x18\x01", [(150, None, "PAID")]),
        ("id long, note string, state int", "", b"\x12\x00", [(0, "", 0)]),
        ("state string", "", b"\x18\x09", [("9",)]),
        ("lines array<struct<item string>>", "", b"\x22\x05\x0a\x03oar", [([["oar"]],)]),
        ("item string", ", map.attributes.item='$.lines[0].item'", b"\x22\x05\x0a\x03oar", [("oar",)]),
        ("item string", ", map.attributes.item='first.item'", b"", [(None,)]),
        ("at timestamp", "", b"\x2a\x05\x08\x01\x10\xe8\x07", [(1_000_001,)]),
        ("at timestamp", "", b"\x2a\x04\x08\x01\x10\x01", "out-of-range"),
        ("big long", "", b"\x40" + b"\xff" * 9 + b"\x01", "out-of-range"),
        ("id int", ", record.name='Refund'", b"\x08\x03", [(-2,)]),
        ("id long", "", b"\x08\x01\x78\x01", [(1,)]),
        ("id long", "", b"\x0a\x01x", "wrong-type"),
        ("id long", "", b'{"id": 1}', "invalid-protobuf"),
        ("id long", "", b"\0\0\0\0\x09\0\x08\x01", [(1,)]),
    ],
)
def test_bare_messages(fields, more, value, expected):
    assert read(source(fields, INLINE + more), value) == expected


DEEP = """syntax = "proto3";
import "google/protobuf/timestamp.proto"; import "google/type/date.proto";
message M { S s = 1; repeated S many = 2; }
message S {
  int32 x = 1; google.protobuf.Timestamp t = 2; S i = 3; E e = 4; repeated E es = 5; map<string, E> by = 6;
  google.type.Date day = 7;
}
enum E { A = 0; B = 1; }
"""
NESTED = f'map.type=\'protobuf\', schema.def="""{DEEP}"""'
# In `s`: x is 1, t is one nanosecond, e is B, and day is no day at all.
FINE = b"\x0a\x0a\x08\x01\x12\x02\x10\x01\x20\x01\x3a\x00"
FINE_TEXT = "1970-01-01T00:00:00.000000001+00:00"
ENUMS = b"\x0a\x0b\x2a\x02\x01\x09\x32\x05\x0a\x01k\x10\x01"


@pytest.mark.parametrize(
    ("type", "path", "value", "expected"),
    [
        ("int", "$.s.i.x", b"\x0a\x00", [(None,)]),
        ("int", "$.many[0].i.i.x", b"\x12\x00", [(None,)]),
        ("int", "$.s.nope", b"\x0a\x00", "missing-field"),
        ("int", "$.s.x", FINE, [(1,)]),
        ("struct<x int>", None, FINE, [([1],)]),
        ("array<int>", "$.many[*].x", FINE + b"\x12" + FINE[1:], [([1],)]),
        ("string", "$.s.t", FINE, [(FINE_TEXT,)]),
        ("struct<t string>", None, FINE, [([FINE_TEXT],)]),
        ("long", "$.s.t", b"\x0a\x06\x12\x04\x10\xc0\x84\x3d", [(1,)]),
        ("int", "$.s.e", FINE, [(1,)]),
        ("struct<e int>", None, FINE, [([1],)]),
        ("struct<es array<int>, `by` map<string, long>>", None, ENUMS, [([[1, 9], {"k": 1}],)]),
        ("array<string>", "$.s.es", ENUMS, [(["B", "9"],)]),
        ("string", "$.s.by", ENUMS, [('{"k":"B"}',)]),
        ("array<int>", "$.many[?(@.e == 'B')].e", b"\x12\x00\x12" + FINE[1:], [([1],)]),
    ],
)
def test_only_what_a_column_takes_must_fit_it(type, path, value, expected):
    assert read(source(f"s {type}", NESTED + (f', map.attributes.s="{path}"' if path else "")), value) == expected


@pytest.mark.parametrize(
    ("type", "value", "start", "end"),
    [
        ("struct<t timestamp>", FINE, "`s.t`", "declare it a string, which takes all nine digits"),
        ("struct<t long>", b"\x0a\x05\x12\x03\x10\xe8\x07", "`s.t`", "declare it a timestamp"),
        ("struct<day date>", FINE, "`s.day` holds a value that can't be read", ""),
        ("object", FINE, "`s` holds a value that can't be read", ""),
    ],
)
def test_a_member_that_does_not_fit_is_named(type, value, start, end):
    (error,), _ = source(f"s {type}", NESTED).decode_batch([record(value)])
    assert error.cause == "out-of-range"
    assert error.message.startswith(start)
    assert error.message.endswith(end)


def test_a_sink_writes_what_the_schema_can_hold():
    rows = [(150, "PAID"), (None, "NEW"), (1, "LOST")]
    assert write(sink("id long, state string", INLINE), *rows) == [b"\x08\x96\x01\x18\x01", "unwritable", "unwritable"]
    assert write(sink("id long", f"{INLINE}, record.name='Refund'"), (-2,), (2**31,)) == [b"\x08\x03", "unwritable"]


def test_indexes_name_a_message_and_versions_may_be_mixed(registry):
    registry.add("o", SHOP, schemaType="PROTOBUF")
    registry.add("o", 'syntax = "proto3"; message Order { int32 id = 9; }', schemaType="PROTOBUF")
    options = f"map.type='protobuf', {registry.option}"
    order, refund, newer = b"\0\0\0\0\x01\0\x08\x01", b"\0\0\0\0\x01\x02\x02\x08\x04", b"\0\0\0\0\x02\0\x48\x03"
    records = list(map(record, [order, refund, newer, order]))
    assert source("id long", options).decode_batch(records) == ([(1, 0), (2, 0), (3, 0), (1, 0)], True)
    assert source("id long", f"{options}, record.name='shop.Refund'").decode_batch(records)[0] == [[], (2, 0), [], []]
    line = b"\0\0\0\0\x01\x04\0\0\x0a\x03oar"
    assert write(sink("item string", f"{options}, schema.id='1', record.name='Line'"), ("oar",)) == [line]
    assert read(source("item string", options), line) == [("oar",)]
    assert read(source("id long", options), b"\0\0\0\0\x01\x02\x08") == "invalid-protobuf"


def test_references_are_followed_and_stay_in_their_folder(registry):
    registry.add("money", 'syntax = "proto3"; message Money { int64 cents = 1; }', schemaType="PROTOBUF")
    for name in ("shop/money.proto", "../money.proto"):
        text = f'syntax = "proto3"; import "{name}"; message Order {{ Money total = 1; }}'
        registry.add("o", text, schemaType="PROTOBUF", references=[{"name": name, "subject": "money", "version": 1}])
    reader = source("total struct<cents long>", f"map.type='protobuf', {registry.option}")
    assert read(reader, b"\0\0\0\0\x02\0\x0a\x02\x08\x06") == [([6],)]
    assert read(reader, b"\0\0\0\0\x03\0\x0a\x02\x08\x06") == "unknown-schema"


def test_what_confluents_serializer_writes_is_read(registry):
    """It registers a schema as the base64 of its descriptor, which some registries give back as it is."""
    serialize = ProtobufSerializer(DescriptorProto.ReservedRange, SchemaRegistryClient({"url": registry.url}))
    value = serialize(DescriptorProto.ReservedRange(start=3), SerializationContext("t", MessageField.VALUE))
    assert read(source("start int, `end` int", f"map.type='protobuf', {registry.option}"), value) == [(3, None)]


@pytest.mark.parametrize(
    ("fields", "options", "words"),
    [
        ("id long", "map.type='protobuf', schema.def='message A { lnog id = 1; }'", "line 1:"),
        ("idd long", INLINE, "did you mean `id`"),
        ("id long", f"{INLINE}, record.name='Sale'", "no message `Sale`"),
        ("x object", "map.type='protobuf'", "no Protobuf schema can be derived for `x`"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_when_built(fields, options, words):
    with pytest.raises(ProgramError) as refusal:
        source(fields, options)
    assert words in refusal.value.render()


@pytest.mark.parametrize(
    ("members", "fields", "rows"),
    [
        (
            "string a = 1; int32 b = 2; optional int64 c = 3; bool d = 4; double e = 15; bytes f = 6;",
            "a string, b int, c long, d bool, e double, f bytes",
            [("é" * 90, -(2**31), -1, True, 0.1, b"\xff"), ("", 0, None, False, 0.0, b""), ("x", 300, 0, True, 2, b"")],
        ),
        (
            "sint32 a = 1; sint64 b = 2; uint32 c = 3; float d = 4;",
            "a int, b long, c long, d float",
            [(-(2**31), 2**63 - 1, 2**32 - 1, 0.5), (1, -1, 127, 0.0)],
        ),
    ],
)
def test_a_small_flat_message_is_read_as_the_library_reads_it(members, fields, rows):
    options = f"map.type='protobuf', schema.def='syntax = \"proto3\"; message M {{ {members} }}'"
    reader, values, draw = source(fields, options), write(sink(fields, options), *rows), random.Random(1)
    assert [read(reader, value) for value in values] == [[row] for row in rows]
    for _ in range(1500):
        value = damaged(draw.choice(values), draw)
        try:
            careful = [row[:-1] for row in reader.decode(record(value))]
        except BadRecord as error:
            careful = error.cause
        assert repr(read(reader, value)) == repr(careful), value


@pytest.mark.parametrize(
    ("before", "appended", "inserted"),
    [
        ("a long, b long", "a long, b long, c long", "a long, x long, b long, c long"),
        ("s struct<a long, b long>", "s struct<a long, b long, c long>", "s struct<a long, x long, b long, c long>"),
    ],
)
def test_a_derived_schema_may_grow_but_not_renumber_its_subjects_fields(registry, before, appended, inserted):
    def written(fields):
        nulls = (None,) * (1 if "struct" in fields else fields.count("long"))
        return write(sink(fields, f"map.type='protobuf', {registry.option}"), nulls)

    assert [written(fields)[0][:5] for fields in (before, appended)] == [b"\0\0\0\0\x01", b"\0\0\0\0\x02"]
    with pytest.raises(Outage, match="renumber the field `b`, 2 to 3"):
        written(inserted)
    assert len(registry.schemas) == 2


MICRO = b"\x12\x03\x10\xe8\x07"
MICRO_TEXT = "1970-01-01T00:00:00.000001+00:00"


@pytest.mark.parametrize(
    ("type", "path", "expected"),
    [
        ("object", "s.t", MICRO_TEXT),
        ("object", "s", {"x": 0, "t": MICRO_TEXT, "i": None, "e": "A", "es": [], "by": {}, "day": None}),
        ("string", "s", f'{{"x":0,"t":"{MICRO_TEXT}","i":null,"e":"A","es":[],"by":{{}},"day":null}}'),
        ("struct<t object>", "s", [MICRO_TEXT]),
    ],
)
def test_a_moment_with_no_column_of_its_own_keeps_its_microseconds(type, path, expected):
    assert read(source(f"s {type}", f"{NESTED}, map.attributes.s='{path}'"), b"\x0a\x05" + MICRO) == [(expected,)]


def test_a_moment_written_into_a_struct_keeps_its_microseconds():
    text = 'syntax = "proto3"; import "google/protobuf/struct.proto"; message M { google.protobuf.Struct s = 1; }'
    options = f"map.type='protobuf', schema.def='{text}'"
    (value,) = write(sink("s struct<t timestamp>", options), ([1],))
    assert read(source("s object", options), value) == [({"t": MICRO_TEXT},)]


@pytest.mark.parametrize(
    ("column", "expected"),
    [("t timestamp", [(1,)]), ("t object", [(MICRO_TEXT,)]), ("t long", "wrong-type")],
)
def test_a_moment_in_a_key_keeps_its_microseconds(column, expected):
    text = DEEP.replace("\n", " ")
    keys = f"key.format='protobuf', key.record.name='S', key.schema.def='{text}', key.fields='t'"
    assert read(source(column, keys), "{}", key=MICRO) == expected


@pytest.mark.parametrize("label", ["", "optional"])
def test_a_map_may_be_spelled_out_as_javas_serializer_registers_it(registry, label):
    text = f"""syntax = "proto3"; package shop;
    message Order {{
      repeated .shop.Order.CountsEntry counts = 1;
      message CountsEntry {{
        option map_entry = true;
        {label} string key = 1; {label} int32 value = 2;
      }}
      message Line {{ string item = 1; }}
    }}"""
    registry.add("o", text, schemaType="PROTOBUF")
    options = f"map.type='protobuf', {registry.option}"
    order, line = b"\0\0\0\0\x01\0\x0a\x05\x0a\x01k\x10\x02", b"\0\0\0\0\x01\x04\0\x02\x0a\x03oar"
    assert read(source("counts map<string, int>", options), order) == [({"k": 2},)]
    assert read(source("item string", options), line) == [("oar",)]
    assert write(sink("item string", f"{options}, schema.id='1', record.name='Line'"), ("oar",)) == [line]


def test_confluents_serializer_counts_a_maps_entry_among_the_messages(registry):
    text = 'syntax = "proto3"; message Order { map<string, int32> counts = 1; message Line { string item = 1; } }'
    line = GetMessageClass(compile_file(Definition("PROTOBUF", text)).pool.FindMessageTypeByName("Order.Line"))
    serialize = ProtobufSerializer(line, SchemaRegistryClient({"url": registry.url}))
    value = serialize(line(item="oar"), SerializationContext("t", MessageField.VALUE))
    assert read(source("item string", f"map.type='protobuf', {registry.option}"), value) == [("oar",)]


EDGES_FILE = """syntax = "proto3";
import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto";
message Edges {
  enum State { option allow_alias = true; NEW = 0; STARTED = 1; RUNNING = 1; }
  message Line { string item = 1; google.protobuf.Value more = 2; }
  google.protobuf.Timestamp at = 1; google.protobuf.Value any = 2; State state = 3;
  map<int32, int32> counts = 4; map<bool, int32> votes = 5;
  Line line = 6; repeated Line lines = 7; map<string, Line> by_name = 8;
}
"""
EDGES = f'map.type=\'protobuf\', schema.def="""{EDGES_FILE}"""'


@pytest.mark.parametrize(
    ("column", "ours", "expected"),
    [
        ("at string", "1970-01-01T00:00:01.000000001Z", b"\x0a\x04\x08\x01\x10\x01"),
        ("at bool", True, "unwritable"),
        ("any object", 2**53, b"\x12\x09\x11\0\0\0\0\0\0\x40\x43"),
        ("any object", {"ids": [2**53 + 1]}, "unwritable"),
        ("any object", [float("nan")], "unwritable"),
        ("counts map<string, int>", {"7": 1}, b"\x22\x04\x08\x07\x10\x01"),
        ("counts map<string, int>", {"7": 1, "07": 2}, "unwritable"),
        ("votes map<string, int>", {"true": 1}, b"\x2a\x04\x08\x01\x10\x01"),
        ("votes map<string, int>", {"1": 1, "2": 2}, "unwritable"),
    ],
)
def test_a_sink_writes_all_of_a_value_or_none(column, ours, expected):
    assert write(sink(column, EDGES), (ours,)) == [expected]


def test_an_enum_with_aliases_is_read_by_its_first_name():
    assert read(source("state string", EDGES), b"\x18\x01") == [("STARTED",)]


def test_a_value_that_holds_nan_matters_only_to_a_column_that_takes_it():
    value = b"\x32\x0e\x0a\x01a\x12\x09\x11\0\0\0\0\0\0\xf8\x7f"
    assert read(source("line struct<item string>", EDGES), value) == [(["a"],)]
    assert read(source("line struct<more object>", EDGES), value) == "out-of-range"


@pytest.mark.parametrize("column", ["line {}", "lines array<{}>", "by_name map<string, {}>"])
def test_a_sink_is_refused_if_it_would_lose_a_structs_member(column):
    with pytest.raises(ProgramError, match=rf"no field `{column.split()[0]}\.units`"):
        sink(column.format("struct<item string, units int>"), EDGES)
    sink(column.format("struct<item string, more struct<units int>>"), EDGES)


def test_a_fault_in_a_schema_is_placed_by_its_line():
    with pytest.raises(ProgramError, match="schema: line 1:"):
        source("id long", "map.type='protobuf', schema.def='message\xa0Order {}'")


KNOWN = """syntax = "proto3";
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/type/decimal.proto";
message M { google.protobuf.Timestamp t = 1; google.protobuf.Int64Value n = 2; google.type.Decimal d = 3; M m = 4; }
"""


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("t timestamp", "0a03 0a0178", "wrong-type"),
        ("t timestamp", "0a05 0801 120178", "wrong-type"),
        ("t string", "0a03 0a0178", "wrong-type"),
        ("m struct<t timestamp>", "2205 0a03 0a0178", "wrong-type"),
        ("n long", "1203 0a0178", "wrong-type"),
        ("d decimal(4,1)", "1a02 0801", "wrong-type"),
        ("t timestamp", "0a07 088083d1ffaf07", "out-of-range"),
        ("t timestamp", "0a07 08ff82d1ffaf07", [(253402300799000000,)]),
        ("t timestamp", "0a04 0801 1801", [(1_000_000,)]),
        ("t timestamp, n long", "0a00 1200", [(0, 0)]),
        ("t timestamp, n long", "", [(None, None)]),
    ],
)
def test_a_well_known_type_with_a_damaged_field_is_not_read_as_zero(column, value, expected):
    assert read(source(column, f'map.type=\'protobuf\', schema.def="""{KNOWN}"""'), bytes.fromhex(value)) == expected
