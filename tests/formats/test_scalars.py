"""Values that every format reads from text in the same way."""

import json

import pytest

from headrace.formats.fields import from_native
from headrace.formats.records import BadRecord
from headrace.plan.expressions import Field, Type
from tests.formats.records import read, record, sink, source

DAY, NINE_US = 20_513, 1_772_355_600_000_000


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("date", "2026-03-01Z", DAY),
        ("date", "2026-03-01+01:00", DAY),
        ("date", "2026-03-01-12:00", DAY),
        ("date", "2026-03-01+25:00", "wrong-type"),
        ("date", "2026-02-30Z", "wrong-type"),
        ("timestamp", "2026-03-01T10:00[Europe/Paris]", NINE_US),
        ("timestamp", "2026-03-01T10:00:00.25[Europe/Paris]", NINE_US + 250_000),
        ("timestamp", "2026-03-01T09:00Z[Europe/Paris]", NINE_US),
        ("timestamp", "2026-10-25T02:30+01:00[Europe/Paris]", 1_792_891_800_000_000),
        ("timestamp", "2026-10-25T02:30[Europe/Paris]", "wrong-type"),
        ("timestamp", "2026-03-29T02:30[Europe/Paris]", "wrong-type"),
        ("timestamp", "2026-03-01T10:00[Europe/Atlantis]", "wrong-type"),
        ("timestamp", "2026-03-01T10:00+01:75", "wrong-type"),
        ("bytes", "YWJj\r\n  YQ==\n", b"abca"),
        ("bytes", "YWJj\nYQ", b"abca"),
        ("bytes", "YW j", "wrong-type"),
    ],
)
@pytest.mark.parametrize("format", ["json", "csv", "xml"])
def test_text_is_read_as_its_columns_type(format, type, text, expected):
    value = {"json": json.dumps({"x": text}), "csv": f'"{text}"', "xml": f"<o><x>{text}</x></o>"}[format]
    found = read(source(f"x {type}", f"map.type='{format}'"), value)
    assert found == (expected if isinstance(expected, str) else [(expected,)])


def test_a_local_time_that_comes_twice_is_refused_with_its_cure():
    (error,), _ = source("at timestamp").decode_batch([record('{"at": "2026-10-25T02:30[Europe/Paris]"}')])
    assert "`at`" in error.message
    assert "write its offset" in error.message


@pytest.mark.parametrize("options", ["map.type='csv'", "map.type='text'", "key='{{x}}'", "headers.h='{{x}}'"])
def test_a_nested_real_that_json_lacks_is_not_written_as_null_in_a_cell_or_a_template(options):
    fits, refused = (next(sink("x array<double>", options).encode([([real], 0)])) for real in (None, float("nan")))
    assert (fits.error, refused.error.cause) == (None, "unwritable")


def test_a_nested_real_that_json_lacks_is_not_read_as_null_into_a_string():
    with pytest.raises(BadRecord, match=r"`x`.*JSON has no inf"):
        from_native(Field("x", Type.STRING))({"a": [float("inf")]})


@pytest.mark.parametrize(
    ("number", "is_refused"),
    [(20260314093000, True), (202603140930, True), (202603142500, False), (32503680000000, False)],
)
@pytest.mark.parametrize("format", ["json", "csv", "xml"])
def test_a_dates_digits_are_not_taken_for_milliseconds(format, number, is_refused):
    value = {"json": json.dumps({"x": number}), "csv": str(number), "xml": f"<o><x>{number}</x></o>"}[format]
    found = read(source("x timestamp", f"map.type='{format}'"), value)
    assert found == ("wrong-type" if is_refused else [(number * 1000,)])


def test_a_days_digits_are_refused_with_their_cure():
    (error,), _ = source("at timestamp").decode_batch([record('{"at": 20260314}')])
    assert "`at`" in error.message
    assert "a date's digits or milliseconds, so read it as a long" in error.message


UNQUOTE = "send it without quotes, or declare it a string and cast it in a query"


@pytest.mark.parametrize(
    ("type", "value", "cure"),
    [
        ("int", '"3"', UNQUOTE),
        ("double", '"3.5"', UNQUOTE),
        ("bool", '"true"', UNQUOTE),
        ("array<long>", '["3"]', UNQUOTE),
        ("int", '"3.5"', "send a whole number in plain digits, or declare it a decimal"),
        ("int", '"three"', "send a whole number, or declare it a string"),
        ("int", "3.5", "send a whole number, or declare it a decimal or a double"),
        ("long", "true", "send a whole number, or declare it a bool"),
        ("string", "3", "send text, or declare it a long"),
        ("bool", "1", "send true or false, or declare it a long"),
        ("decimal(18,2)", '"a lot"', "send a number, or declare it a string"),
        ("date", "20260301", "send a date such as 2026-03-01, or declare it a long"),
        ("bytes", "[1]", "send base64 text, or declare it an array"),
        ("array<int>", "{}", "send an array, or declare it a struct or a map"),
        ("struct<a int>", '"a"', "send an object, or declare it a string"),
        ("int", "3000000000", "declare it a long or a decimal"),
        ("long", str(2**63), "declare it a decimal"),
        ("float", "16777217", "declare it a double or a decimal"),
        ("long", str(10**38), "send it as text, and declare it a string"),
        ("double", "NaN", "send a finite number, or null"),
        ("object", str(2**64), "send it as text"),
        ("decimal(9,2)", "1.005", "so declare a decimal with more digits, or a double"),
        ("date", '"2026-02-30"', "Correct it, or declare it a string"),
        ("bytes", '"!"', "it is not base64. Correct it, or declare it a string"),
        ("timestamp", "1772355600", "so read it as a long and convert it"),
        ("timestamp", '"2026-10-25T02:30[Europe/Paris]"', "write its offset, such as +01:00"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_its_cure(type, value, cure):
    (error,), _ = source(f"x {type}").decode_batch([record(f'{{"x": {value}}}')])
    assert error.message.endswith(cure)


@pytest.mark.parametrize("type", ["int", "double", "bool"])
@pytest.mark.parametrize("cell", ["3.5", "1e3", "x", "9" * 50])
def test_a_cell_is_never_told_to_drop_its_quotes(type, cell):
    (found,), _ = source(f"x {type}", "map.type='csv'").decode_batch([record(cell)])
    assert not isinstance(found, BadRecord) or "quotes" not in found.message
