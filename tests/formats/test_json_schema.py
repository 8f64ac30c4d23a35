import json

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
