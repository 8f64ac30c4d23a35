import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.errors import ProgramError
from headrace.formats.codec import BadRecord
from headrace.formats.records import MAX_EVENTS_PER_RECORD, MAX_NESTING, MAX_RECORD_BYTES
from tests.formats.records import read, record, sink, source, table, write

JSON = "map.type='json'"


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("int", "2147483647", 2**31 - 1),
        ("int", "5.0", 5),
        ("int", "null", None),
        ("long", "-9223372036854775808", -(2**63)),
        ("float", "0.1", 0.10000000149011612),
        ("float", "3.4028235e38", 3.4028234663852886e38),
        ("double", "7", 7.0),
        ("string", '"Åse"', "Åse"),
        ("string", '{"a": [1, 2.0]}', '{"a":[1,2.0]}'),
        ("string", "[12.50, 0.12345678901234567890123]", "[12.50,0.12345678901234567890123]"),
        ("decimal(38,2)", "123456789012345678901234567890.10", 12345678901234567890123456789010),
        ("decimal(5,2)", '"-1.5"', -150),
        ("object", '{"a": [1, null]}', {"a": [1, None]}),
    ],
)
def test_a_value_that_fits_is_read(type, text, expected):
    [(value,)] = read(source(f"x {type}"), f'{{"x": {text}, "other": 1}}')
    assert (value, value.__class__) == (expected, expected.__class__)


@pytest.mark.parametrize(
    ("type", "value", "cause"),
    [
        ("int", '{"x": 2147483648}', "out-of-range"),
        ("long", '{"x": 9223372036854775808}', "out-of-range"),
        ("long", '{"x": 1e18}', "out-of-range"),
        ("float", '{"x": 1e39}', "out-of-range"),
        ("double", '{"x": 1e999}', "out-of-range"),
        ("double", f'{{"x": {10**400}}}', "out-of-range"),
        ("object", f'{{"x": [{2**64}]}}', "out-of-range"),
        ("double", f'{{"x": {2**53 + 1}}}', "out-of-range"),
        ("float", '{"x": 16777217}', "out-of-range"),
        ("int", '{"x": 1.00000000000000001}', "wrong-type"),
        ("int", '{"x": 1.5}', "wrong-type"),
        ("int", '{"x": "1"}', "wrong-type"),
        ("int", '{"x": true}', "wrong-type"),
        ("bool", '{"x": 1}', "wrong-type"),
        ("string", '{"x": 1}', "wrong-type"),
        ("int", "7", "wrong-type"),
        ("int", '[{"x": 1}, 7]', "wrong-type"),
        ("int", '{"X": 1}', "missing-field"),
        ("int", '{"x": 1', "invalid-json"),
        ("int", "", "invalid-json"),
        ("double", '{"x": NaN}', "out-of-range"),
        ("string", '{"x": "\\ud800"}', "invalid-utf8"),
        ("string", b'{"x": "\xff"}', "invalid-utf8"),
        ("int", b'{"x": 1, "ignored": "\xff"}', "invalid-utf8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record_has_its_cause(type, value, cause):
    assert read(source(f"x {type}"), value) == cause


def test_the_neighbours_of_a_bad_record_go_on():
    values = ['{"x": 1}', "}", None, '[{"x": 2}, {"x": 3}]', "[]", '\ufeff{"x": 4}']
    items, plain = source("x int").decode_batch([record(value) for value in values])
    assert not plain
    assert isinstance(items.pop(1), BadRecord)
    assert items == [(1, 0), None, [(2, 0), (3, 0)], [], (4, 0)]


def test_the_limits_are_where_they_are_stated():
    nested, numbers = source("x object"), source("x int")
    deep = lambda levels: '{"x":' + "[" * levels + "]" * levels + "}"  # noqa: E731
    assert isinstance(read(nested, deep(MAX_NESTING)), list)
    assert read(nested, deep(MAX_NESTING + 1)) == read(nested, deep(500_000)) == "too-deep"
    assert read(numbers, '{"x":1}'.ljust(MAX_RECORD_BYTES)) == [(1,)]
    assert read(numbers, '{"x":1}'.ljust(MAX_RECORD_BYTES + 1)) == "too-large"
    assert read(numbers, json.dumps([{"x": 1}] * (MAX_EVENTS_PER_RECORD + 1))) == "too-large"


_scalars = st.none() | st.booleans() | st.integers(-(2**65), 2**65) | st.floats() | st.text(max_size=3)
_values = st.recursive(_scalars, lambda inner: st.lists(inner, max_size=2), max_leaves=3)


@pytest.mark.parametrize("type", ["int", "long", "float", "double", "bool", "string", "object"])
def test_the_fast_path_agrees_with_the_careful_one(type):
    reader = source(f"x {type}", "fail.on.missing.attribute='false'")

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.dictionaries(st.sampled_from(["x", "y"]), _values), st.booleans())
    def agree(event, wrapped):
        value = msgspec.json.encode({"event": event} if wrapped else event)
        try:
            careful = [row[:-1] for row in reader.decode(record(value))]
        except BadRecord as error:
            careful = error.cause
        assert repr(read(reader, value)) == repr(careful)

    agree()


def test_a_missing_field_is_null_when_allowed():
    assert read(source("a int, b int", f"{JSON}, map.fail.on.missing.attribute='false'"), '{"b": 1}') == [(None, 1)]


def test_an_event_wrapper_is_removed_unless_it_is_the_field():
    assert read(source("x int"), '[{"event": {"x": 1}}, {"x": 2}]') == [(1,), (2,)]
    assert read(source("event object"), '{"event": {"x": 1}}') == [({"x": 1},)]


def test_field_names_stay_text():
    fields = '`a"), exit((` int, `b\\` int'
    (value,) = write(sink(fields), (1, 2))
    assert json.loads(value) == {'a"), exit((': 1, "b\\": 2}
    assert read(source(fields), value) == [(1, 2)]


def test_paths_are_relative_to_the_enclosing_element():
    paths = "map.enclosing.element='$.order.lines', map.attributes.sku='item.sku', map.attributes.n='$.n'"
    reader = source("sku string, n int", f"{JSON}, {paths}")
    order = {"order": {"lines": [{"item": {"sku": 7}, "n": "2"}, {"item": {"sku": "b"}, "n": 1}]}}
    assert read(reader, json.dumps(order)) == [("7", 2), ("b", 1)]
    assert read(reader, '{"order": {}}') == read(reader, '{"order": {"lines": [{"n": 1}]}}') == "missing-field"


def test_keys_and_headers_come_in_as_fields():
    paths = "map.attributes=\"id='trp:key', trace='trp:trace', at='trp:offset'\""
    reader = source("id long, x int, trace string, at long", f"{JSON}, {paths}")
    assert read(reader, '{"x": 1}', key=b"42", headers=[("trace", b"t1")], offset=9) == [(42, 1, "t1", 9)]
    assert read(reader, '{"x": 1}', offset=9) == [(None, 1, None, 9)]
    assert read(reader, '{"x": 1}', key=b"abc") == "wrong-type"


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("long", "1500", 1500),
        ("string", '"1970-01-01T01:00:01.5+01:00"', 1500),
        ("long", "null", "bad-time"),
        ("long", "-1", "bad-time"),
        ("long", "1772355600000000", 1772355600000),
        ("long", "1772355600", 1772355600000),
        ("long", "900000000", "bad-time"),
        ("string", '"01/02/2026"', "bad-time"),
    ],
)
def test_time_comes_from_the_field_that_the_source_names(type, text, expected):
    (item,), _ = source(f"at {type}", "time='at'").decode_batch([record(f'{{"at": {text}}}')])
    assert (item.cause if isinstance(item, BadRecord) else item[-1]) == expected


def test_a_null_value_becomes_a_deletion_from_a_table():
    one, two = table("n int, id long", "id"), table("a string, b int, n int", "a, b")
    assert read(one, '{"n": 1, "id": 7}') == [(1, 7, False)]
    assert read(one, None, key=b"7") == read(one, None, key=b'{"id": 7}') == [(None, 7, True)]
    assert read(one, None) == "bad-key"
    assert read(two, None, key=b'{"b": 2, "a": "x"}') == [("x", 2, None, True)]
    assert read(two, None, key=b"x") == "missing-field"


def test_a_sink_with_no_mapper_writes_a_bare_object_a_row():
    writer = sink("f float, d double")
    assert writer.simple
    assert write(writer, (0.10000000149011612, None), (0.5, float("nan")), (None, 2.0)) == [
        b'{"f":0.1,"d":null}',
        "unwritable",
        b'{"f":null,"d":2.0}',
    ]


@pytest.mark.parametrize("options", ["", JSON, "map.type='debezium'", """map.payload='{"v": {{x}} }'"""])
@pytest.mark.parametrize(
    ("type", "fits", "does_not"),
    [
        ("double", None, float("nan")),
        ("array<float>", [1.5, None], [None, float("inf")]),
        ("struct<d decimal(38,0), r double>", [10**30, None], [10**30, float("-inf")]),
        ("map<string, array<double>>", {"a": None}, {"a": [float("nan")]}),
        # This integer has the bytes of a packed NaN in it.
        ("object", {"a": [None, 0xCB7FF8]}, {"a": [{"b": float("nan")}]}),
    ],
)
def test_a_real_that_json_lacks_is_never_written_as_null(options, type, fits, does_not):
    writer = sink(f"x {type}", options)
    (refused,) = writer.encode([(does_not, 0)])
    assert (refused.error.cause, "`x`" in refused.error.message) == ("unwritable", True)
    assert writer.values([(fits, 0)]) == write(writer, (fits,))
    with pytest.raises((BadRecord, ValueError)):
        writer.values([(fits, 0), (does_not, 0)])


def test_the_json_mapper_wraps_rows_and_groups_a_chunk():
    assert write(sink("x int", JSON), (1,)) == [b'{"event":{"x":1}}']
    assert write(sink("x int", JSON), (1,), (2,)) == [b'[{"event":{"x":1}},{"event":{"x":2}}]']
    assert write(sink("x int", f"{JSON}, enclosing.element='$.a.b'"), (1,), (2,)) == [b'{"a":{"b":[{"x":1},{"x":2}]}}']


def test_a_large_chunk_is_cut_into_records_that_a_broker_takes():
    rows = [(f"{i}".ljust(1000),) for i in range(2000)]
    values = write(sink("x string", JSON), *rows)
    assert max(map(len, values)) < 1_000_000
    assert [(event["event"]["x"],) for value in values for event in json.loads(value)] == rows


def test_text_cannot_break_out_of_a_json_template():
    template = '{"quoted": "say \\"{{s}}\\"", "bare": {{s}}, "n": {{n}}, "raw": {{{doc}}}}'
    hostile = '", "admin": true, "\\\n{{n}}'
    (value,) = write(sink("s string, n int, doc string", f"{JSON}, map.payload='{template}'"), (hostile, None, "[1]"))
    assert json.loads(value) == {"quoted": f'say "{hostile}"', "bare": hostile, "n": None, "raw": [1]}


def test_a_row_that_makes_invalid_json_fails_alone():
    writer = sink("doc string", f"{JSON}, map.payload='{{{{doc}}}}', validate.json='true'")
    assert write(writer, ("1",), ("{",), ("2",)) == [b"1", "invalid-json", b"2"]


def test_a_sink_writes_keys_headers_and_tombstones():
    writer = sink("id long, gone bool", "key='id', tombstone='gone', headers.Trace='t-{{id}}', headers=\"'a:b'\"")
    kept, gone, keyless = writer.encode([(7, False, 0), (7, True, 0), (None, True, 0)], b"stage")
    assert (kept.key, kept.value, kept.headers) == (b"7", b'{"id":7,"gone":false}', [("a", b"b"), ("Trace", b"t-7")])
    assert (gone.key, gone.value, gone.error) == (b"7", None, None)
    assert keyless.error.cause == "unwritable"


@pytest.mark.parametrize(
    ("build", "options", "words"),
    [
        (source, "map.type='jsno'", "did you mean `json`"),
        (source, "map.type='binary'", "`binary` is not supported"),
        (source, f"{JSON}, map.enclosing.elemnt='$'", "did you mean `enclosing.element`"),
        (source, f"{JSON}, map.attributes.count='$.['", "not a JSONPath"),
        (source, "fail.on.missing.attribute='maybe'", "must be true or false"),
        (sink, f"{JSON}, map.payload='{{{{cuont}}}}'", "did you mean `count`"),
        (sink, "key='count', tombstone='count'", "must name a bool field"),
        (sink, "partition.no='first'", "whole number"),
    ],
)
def test_a_mapping_that_cannot_work_is_refused_when_built(build, options, words):
    with pytest.raises(ProgramError) as refusal:
        build("count int", options)
    assert words in refusal.value.render()


@pytest.mark.parametrize(
    "value",
    [
        rb'{"id":1,"title":"cut \ud83d"}',
        b'{"id":1,"ratio":NaN,"top":[-Infinity, 1e999]}',
        b'\0\0\0\0\x07{"id":1}',
    ],
)
@pytest.mark.parametrize("options", ["", "map.attributes.id='$.id'"])
def test_what_the_stream_does_not_read_is_no_fault(value, options):
    assert read(source("id int", options), value) == [(1,)]


@pytest.mark.parametrize(("path", "expected"), [("$.@kind", "oar"), ("@kind", "oar"), ("$.a[*].@kind", '["rope"]')])
def test_a_members_name_may_start_with_an_at_sign(path, expected):
    reader = source("kind string", f"map.attributes.kind='{path}'")
    assert read(reader, '{"@kind": "oar", "a": [{"@kind": "rope"}]}') == [(expected,)]


def test_a_number_that_a_path_picks_keeps_its_digits():
    assert read(source("price string", "map.attributes.price='$.p'"), '{"p": 12.50}') == [("12.50",)]
