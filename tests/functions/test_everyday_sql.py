"""Forms of `SELECT` that a SQL user expects, and what DuckDB can't vouch for."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from headrace.errors import ProgramError, RowError
from headrace.testing import TopologyTest

ROWS = [["b", 2], ["a", None], ["b", 2], ["a", None], ["b", 1], ["c", 2]]
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def results(query, rows=ROWS, columns="k text, n int"):
    test = TopologyTest.from_text(f"CREATE STREAM S ({columns}); INSERT INTO Out {query}")
    for row in rows:
        test.send("S", row)
    return [list(row.values()) for row in test.rows("Out")]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("SELECT o.* FROM S o", ROWS),
        ("SELECT *, n + 1 AS m FROM S WHERE k = 'c'", [["c", 2, 3]]),
        ("SELECT DISTINCT * FROM S", [["b", 2], ["a", None], ["b", 1], ["c", 2]]),
        ("SELECT DISTINCT k FROM S WHERE n < 2", [["b"]]),
        ("SELECT DISTINCT upper(k) FROM S WINDOW TUMBLING_LENGTH(3) ORDER BY 1", [["A"], ["B"], ["A"], ["B"], ["C"]]),
        ("SELECT n FROM S WINDOW TUMBLING_LENGTH(6) ORDER BY n NULLS FIRST LIMIT 3", [[None], [None], [1]]),
        ("SELECT n AS m FROM S WINDOW TUMBLING_LENGTH(6) ORDER BY m DESC NULLS FIRST LIMIT 3", [[None], [None], [2]]),
    ],
)
def test_select(query, wanted):
    assert results(query) == wanted


def test_distinct_keeps_a_row_that_one_record_repeats():
    assert results("SELECT DISTINCT k FROM S", [ROWS]) == [["b"], ["a"], ["c"]]


def test_distinct_is_refused_where_rows_leave_one_by_one():
    with pytest.raises(ProgramError, match="tumbling window or none"):
        results("SELECT DISTINCT k FROM S WINDOW SLIDING_LENGTH(2)")


def test_members_of_a_struct():
    rows, columns = [[{"town": "Gent", "zip": 9000}]], "ship struct<town text, zip int>"
    assert results("SELECT ship.*, (ship).zip AS again FROM S", rows, columns) == [["Gent", 9000, 9000]]
    assert results("SELECT struct_extract(ship, 'town') FROM S", rows, columns) == [["Gent"]]


@pytest.mark.parametrize(
    ("number", "picture", "wanted"),
    [
        ("485", "999", " 485"),
        ("-485", "999", "-485"),
        ("1485", "9G999", " 1,485"),
        ("148.5", "FM999.999", "148.5"),
        ("148.5", "FM999.990", "148.500"),
        ("-0.1", "99.99", "  -.10"),
        ("12.345", "0000.00", " 0012.35"),
        ("1234.5", "FM$9,999,990.00", "$1,234.50"),
    ],
)
def test_pictures_of_numbers(number, picture, wanted):
    assert results(f"SELECT to_char(d, '{picture}') FROM S", [[Decimal(number)]], "d decimal(9,3)") == [[wanted]]


def test_a_timestamp_is_the_clock_of_a_sliding_window():
    rows = [[NOON + timedelta(microseconds=us)] for us in (500, 1_000_499, 1_000_500, 3_000_000)]
    assert results("SELECT count(*) FROM S WINDOW externalTime(t, 1 sec)", rows, "t timestamp") == [[1], [2], [2], [1]]


def test_a_timestamp_is_the_clock_of_batches():
    rows = [[NOON + timedelta(seconds=seconds)] for seconds in (1, 59, 60, 130)]
    query = "SELECT max(t), count(*) FROM S WINDOW externalTimeBatch(t, 1 min, 0, 0, true)"
    minute = timedelta(minutes=1)
    assert results(query, rows, "t timestamp") == [[NOON + minute, 2], [NOON + 2 * minute, 1]]


def with_settings(settings):
    return TopologyTest.from_text(f"CREATE SOURCE S WITH (type='kafka', optional.configuration='{settings}') (k text);")


@pytest.mark.parametrize(
    "setting", ["auto.offset.reset:latest", "isolation.level:read_uncommitted", "security.protocol:SASL_SSL"]
)
def test_kafka_settings_that_do_more_than_tune_are_refused(setting):
    with_settings("fetch.min.bytes:1,auto.offset.reset:earliest")
    with pytest.raises(ProgramError, match=setting.partition(":")[0]):
        with_settings(f"fetch.min.bytes:1, {setting}")


@pytest.mark.parametrize("part", ["TZ", "SSSS"])
def test_a_part_of_a_time_that_would_be_misprinted_is_refused(part):
    with pytest.raises(ProgramError, match=f"`{part}` is not a part"):
        results(f"SELECT to_char(at, 'HH24 {part}') FROM S", [], "at timestamp")


def test_text_with_months_fails_its_row_where_an_interval_has_one_length():
    query, columns = "SELECT epoch(s::interval) FROM S", "s text"
    assert results(query, [["1 min"], [None]], columns) == [[60], [None]]
    with pytest.raises(RowError, match="has months"):
        results(query, [["1 month"]], columns)


def test_quantiles_of_times_are_rounded_to_the_microsecond():
    rows = [[NOON], [NOON + timedelta(microseconds=10)]]
    query = "SELECT quantile_cont(t, 0.27), median(t - TIMESTAMP '2026-03-01 12:00') FROM S"
    assert results(query, rows, "t timestamp")[-1] == [NOON + timedelta(microseconds=3), "00:00:00.000005"]


def test_equal_maps_are_one_distinct_value():
    rows = [{"m": held} for held in ({"a": 0.0, "b": 1.0}, {"b": 1.0, "a": -0.0}, None, {}, {"a": None})]
    assert results("SELECT count(DISTINCT m) FROM S", rows, "m map<string, double>") == [[1], [1], [1], [2], [3]]


@pytest.mark.parametrize("joined", ["[n] || 2", "'items: ' || [k]"])
def test_an_array_is_not_joined_to_a_single_value(joined):
    with pytest.raises(ProgramError, match="only to another array"):
        results(f"SELECT {joined} FROM S")


def test_only_count_takes_a_row():
    with pytest.raises(ProgramError, match="`sum` takes no row"):
        results("SELECT sum(DISTINCT (n, n)) FROM S")


def test_nothing_equals_any_item_of_an_empty_array():
    rows = [{"n": None, "a": []}, {"n": 1, "a": None}]
    assert results("SELECT n = ANY(a), a = [] FROM S", rows, "n int, a int[]") == [[False, True], [None, None]]


def test_a_cast_of_bytes_to_text_undoes_the_cast_to_bytes():
    assert results("SELECT k::bytea::text AS k FROM S", [["caf\u00e9", 1]]) == [["caf\u00e9"]]


def test_a_cast_of_an_object_to_text_gives_json():
    document = '{"a": {"b": [1, "x", null]}}'
    assert results("SELECT (k -> 'a')::text AS a FROM S", [[document, 1]]) == [['{"b":[1,"x",null]}']]


def test_is_after_a_literal_tests_the_whole_comparison():
    query = "SELECT n = 2 IS NOT TRUE AS other, n <> 2 IS NULL AS unknown FROM S"
    assert results(query, [["a", 2], ["a", 1], ["a", None]]) == [[False, False], [True, False], [True, True]]


@pytest.mark.parametrize("text", ["2026-03-01+01:00", "2026-03-01-05:00", "2026-03-01 09:30.15"])
def test_text_beside_a_time_is_refused_where_it_could_be_misread(text):
    with pytest.raises(ProgramError, match="not a timestamp"):
        results(f"SELECT at FROM S WHERE at > '{text}'", [], "at timestamp")


@pytest.mark.parametrize(
    ("call", "amount", "wanted"),
    [
        ("printf('%.2f', d)", "1.005", "1.01"),
        ("printf('%08.2f', d)", "-0.125", "-0000.13"),
        ("printf('%f', d)", "12345678901234567.891", "12345678901234567.891000"),
        ("format('{:,.2f}', d)", "12345678901234567.891", "12,345,678,901,234,567.89"),
        ("format('{:>22}', d)", "12345678901234567.89", " 12345678901234567.890"),
        ("format('{:.0%}', d)", "0.125", "13%"),
        ("format('{:_.1f}', d)", "1234.25", "1_234.3"),
        ("format('{:.1e}', d)", "1234", "1.2e+03"),
        ("printf('%.2f', d)", None, None),
    ],
)
def test_a_decimal_is_formatted_from_its_own_digits(call, amount, wanted):
    assert results(f"SELECT {call} AS x FROM S", [[amount]], "d decimal(30,3)") == [[wanted]]
