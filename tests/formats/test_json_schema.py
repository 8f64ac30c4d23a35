import json

import pytest

from headrace.errors import ProgramError
from headrace.load import load_text
from tests.formats.records import read, sink, source, write

MONEY = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "number", "multipleOf": 0.01}
ORDER = {
    "$id": "https://shop.invalid/order.json",
    "type": "object",
    "properties": {"total": {"$ref": "money.json"}, "note": {"type": "string"}, "units": {"default": 1}},
    "required": ["total"],
}
FIELDS = "total decimal(9,3), note string, units int"


def options_with_order(registry):
    registry.add("money", MONEY, schemaType="JSON")
    registry.add(
        "S-value", ORDER, schemaType="JSON", references=[{"name": "money.json", "subject": "money", "version": 1}]
    )
    return f"map.type='json-schema', {registry.option}"


def test_a_record_is_checked_against_its_schema_and_its_references(registry):
    options = options_with_order(registry)
    assert read(source(FIELDS, options), b'\0\0\0\0\x02{"total": 19.99}') == [(19_990, None, 1)]
    assert read(source(FIELDS, options), b'\0\0\0\0\x02{"total": 19.995}') == "schema-mismatch"
    unchecked = source(FIELDS, f"{options}, validate.json='false'")
    assert read(unchecked, b'\0\0\0\0\x02{"total": 19.995}') == [(19_995, None, 1)]


def test_a_sink_leaves_out_a_null_that_the_schema_does_not_allow(registry):
    writer = sink(FIELDS, f"{options_with_order(registry)}, schema.version='latest'")
    assert write(writer, (19_990, None, 2), (None, "a", 2)) == [b'\0\0\0\0\x02{"total":19.990,"units":2}', "unwritable"]


def test_a_reference_is_never_fetched_from_its_address(registry):
    definition = json.dumps({"properties": {"n": {"$ref": f"{registry.url}/schemas/ids/1"}}})
    assert read(source("n int", f"map.type='json-schema', schema.def='{definition}'"), '{"n": 1}') == "unknown-schema"
    assert registry.requests == 0


ONE = {"$ref": "#/definitions/one"}
INNER = {"properties": {"a": ONE, "b": {"minimum": 0}}}
AB = "a int, b int"


@pytest.mark.parametrize(
    ("properties", "fields", "more", "value", "expected"),
    [
        ({"a": ONE}, "a int", "", "{}", [(1,)]),
        ({"a": ONE}, "a int", "", '{"a": null}', [(None,)]),
        ({"a": ONE | {"default": 2}}, "a int", "", "{}", [(2,)]),
        ({"a": {"allOf": [ONE]}, "b": {"oneOf": [{"type": "null"}, ONE]}}, AB, "", "{}", [(1, 1)]),
        ({"s": INNER}, f"s struct<{AB}>", "", '{"s": {}}', [([1, None],)]),
        ({"s": INNER}, f"s struct<{AB}>", "", "{}", [(None,)]),
        ({"s": INNER | {"default": {"b": 2}}}, f"s struct<{AB}>", "", "{}", [([1, 2],)]),
        ({"s": INNER}, "s map<string, int>", "", '{"s": {}}', [({"a": 1},)]),
        ({"s": {"items": INNER}}, "s array<struct<a int>>", "", '{"s": [{}, {"a": 2}]}', [([[1], [2]],)]),
        (
            {"s": {"additionalProperties": INNER}},
            "s map<string, struct<a int>>",
            "",
            '{"s": {"k": {}}}',
            [({"k": [1]},)],
        ),
        ({"s": {"$ref": "#", "default": {}}}, "s string", "", "{}", [("{}",)]),
        ({"s": INNER}, AB, """, map.attributes="a='$.s.a', b='$.s.b'\"""", '{"s": {}}', [(1, None)]),
        ({"s": {"items": INNER}}, "b int", ", map.attributes.b='$.s.b'", '{"s": [{"b": 1}]}', "missing-field"),
        ({"s": INNER}, "c int", ", map.attributes.c='$.s.c'", '{"s": {}}', "missing-field"),
        (
            {"s": {"items": INNER}},
            AB,
            ", enclosing.element='$.s'",
            '{"s": [{}, {"event": {"b": 2}}]}',
            [(1, None), (1, 2)],
        ),
        (INNER["properties"], AB, "", '{"event": {"a": 5}}', [(5, None)]),
        (INNER["properties"], AB, "", '[{"event": {"b": 2}}, {}]', [(1, 2), (1, None)]),
        (INNER["properties"], AB, "", '{"event": {"b": -1}}', "schema-mismatch"),
        ({"event": INNER}, AB, "", '{"event": {"b": 2}}', [(1, 2)]),
        ({"event": INNER, "b": {}}, "b int", "", '{"event": {"b": 2}}', [(None,)]),
    ],
)
def test_a_property_that_is_left_out_takes_its_default_or_is_null(properties, fields, more, value, expected):
    definition = json.dumps({"definitions": {"one": {"default": 1}}, "properties": properties})
    assert read(source(fields, f"map.type='json-schema', schema.def='{definition}'{more}"), value) == expected


def test_a_default_keeps_its_digits():
    options = """map.type='json-schema', schema.def='{"properties": {"a": {"default": 12345678901234567.89}}}'"""
    assert read(source("a decimal(38,2)", options), "{}") == [(1234567890123456789,)]


def written_out(schema):
    return f'map.type=\'json-schema\', schema.def="""{json.dumps(schema)} """'


def column_of(described):
    options = written_out({"properties": {"x": described}, "definitions": {"name": {"type": "string"}}})
    return load_text(f"CREATE SOURCE S WITH (type='kafka', {options});").streams["S"].fields[0].type.value


CONNECT_DECIMAL = {"type": "number", "title": "org.apache.kafka.connect.data.Decimal", "connect.type": "bytes"}


@pytest.mark.parametrize(
    ("described", "expected"),
    [
        ({"oneOf": [{"type": "null", "title": "Not included"}, {"type": "string"}]}, "string"),
        (CONNECT_DECIMAL | {"connect.parameters": {"scale": "2", "connect.decimal.precision": "12"}}, "decimal(12,2)"),
        (CONNECT_DECIMAL | {"connect.parameters": {"scale": "2"}}, "decimal(38,2)"),
        (CONNECT_DECIMAL | {"connect.parameters": {"scale": "-2", "connect.decimal.precision": "5"}}, "decimal(38,0)"),
        ({"allOf": [{"$ref": "#/definitions/name"}], "description": "The shop"}, "string"),
        ({"enum": ["", "a", None]}, "string"),
        ({"enum": [0, "a"]}, "object"),
        ({"enum": [0, 1]}, "long"),
        ({"const": "order"}, "string"),
    ],
)
def test_a_column_has_its_propertys_type_as_serializers_spell_it(described, expected):
    assert column_of(described) == expected


def test_a_unit_that_is_no_number_gives_no_column():
    with pytest.raises(ProgramError, match="`multipleOf` must be a finite number"):
        column_of({"type": "number", "multipleOf": float("nan")})


@pytest.mark.parametrize("more", [{}, {"required": ["a"]}, {"additionalProperties": False}])
def test_a_sink_keeps_a_null_that_the_schema_allows_beside_one_that_it_does_not(more):
    properties = {"a": {"type": ["string", "null"], "default": "x"}, "b": {"type": "string"}}
    flat = {"type": "object", "properties": properties, **more}
    kept = {"a": None} if "additionalProperties" in more else {"a": None, "c": None}
    (value,) = write(sink("a string, b string, c string", written_out(flat)), (None, None, None))
    assert json.loads(value) == kept
    nested = written_out({"properties": {"xs": {"items": {"oneOf": [{"type": "null"}, flat]}}}})
    (value,) = write(sink("xs array<struct<a string, b string, c string>>", nested), ([None, [None, None, None]],))
    assert json.loads(value) == {"xs": [None, kept]}


@pytest.mark.parametrize(
    ("items", "is_unique"),
    [
        ([1, True, "1", [1], [True], {"a": 1}, {"a": True}, [], {}, None, 0, False], True),
        ([1, 1.0], False),
        ([{"a": 1, "b": [2]}, {"b": [2], "a": 1}], False),
        # Compared in pairs, these would take many minutes.
        ([{"id": n} for n in range(30_000)], True),
    ],
    ids=["kinds", "numbers", "order", "many"],
)
def test_items_are_unique_by_their_json_value(items, is_unique):
    reader = source("n int", written_out({"properties": {"all": {"uniqueItems": True}}}))
    assert read(reader, json.dumps({"n": 1, "all": items})) == ([(1,)] if is_unique else "schema-mismatch")
