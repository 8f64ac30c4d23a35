"""Equal values are equal wherever they are, and a decimal is never compared as its text."""

from decimal import Decimal

import pytest

from headrace.errors import ProgramError
from headrace.load import load_text
from tests.functions.test_everyday_sql import results

COLUMNS = "d decimal(8,2), ds array<decimal(6,2)>, ts array<timestamp>, m map<string, decimal(6,2)>, day date"
ROW = [Decimal("9.5"), [Decimal(10), Decimal("9.5")], [], {"a": Decimal("1.5")}, None]


@pytest.mark.parametrize("start", ["INSERT INTO Out", "CREATE VIEW V AS"])
@pytest.mark.parametrize(
    ("call", "cure"),
    [
        ("list:sort(ds)", "list_sort"),
        ("list:sort(ts, 'DESC')", "list_sort"),
        ("list:contains(ds, 9.5)", "list_contains"),
        ("list:contains([1, 2], d)", "list_contains"),
        ("list:indexOf(ts, day)", "list_position"),
        ("list:remove(ds, d * d)", "cast"),
        ("list:containsAny(ds, [10])", "cast"),
        ("map:containsValue(m, 1.5)", "map_values"),
    ],
)
def test_a_call_that_would_compare_texts_is_refused(start, call, cure):
    with pytest.raises(ProgramError, match="text") as refusal:
        load_text(f"CREATE STREAM S ({COLUMNS}); {start} SELECT {call} AS x FROM S;")
    assert cure in refusal.value.hint


def test_so_is_sorting_the_decimals_that_are_gathered_in_place():
    with pytest.raises(ProgramError, match="by their text"):
        results("SELECT list:sort(list:collect(d)) AS x FROM S", [], COLUMNS)


def test_values_that_have_one_text_are_still_compared():
    query = "SELECT list:contains(ds, d) AS a, list:indexOf(ds, '9.50') AS b, list:sort(ds, 'REV') AS c FROM S"
    assert results(query, [ROW], COLUMNS) == [[True, 1, ["9.50", "10.00"]]]


def test_a_decimal_in_a_nested_value_is_a_number_in_its_json():
    query = "SELECT m -> 'a' AS a, ds -> 0 AS b, m ->> 'a' AS c, m -> '$' IS NULL AS e FROM S"
    assert results(query, [ROW, [None] * 5], COLUMNS) == [["1.50", "10.00", "1.50", False], [None, None, None, True]]


def test_an_array_of_floats_contains_its_own_literals():
    query = "SELECT list_contains(f, 0.1) AS a, 0.1 = ANY(f) AS b, list_position(f, 0.1000000001) AS c FROM S"
    assert results(query, [[[0.1]]], "f array<float>") == [[True, True, None]]


@pytest.mark.parametrize("window", ["", "WINDOW length(2)"])
@pytest.mark.parametrize("gathered", ["len(array_agg(DISTINCT x))", "list:size(list:collect(x, true))"])
@pytest.mark.parametrize(
    ("type", "values"), [("map<string, int>", [{"a": 1, "b": 2}, {"b": 2, "a": 1}]), ("array<double>", [[0.0], [-0.0]])]
)
def test_equal_values_are_gathered_once(window, gathered, type, values):
    rows = [[0, value] for value in values * 2]
    assert results(f"SELECT {gathered} AS n FROM S {window}", rows, f"i int, x {type}") == [[1]] * 4
