import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.functions.values import double_text, float_text, printable, to_float32, to_text
from headrace.plan.expressions import Type


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3.0, "3.0"),
        (9_999_999.5, "9999999.5"),
        (1e7, "1.0E7"),
        (-123456789.125, "-1.23456789125E8"),
        (0.001, "0.001"),
        (0.00099, "9.9E-4"),
        (1e23, "1.0E23"),
        (-0.0, "-0.0"),
        (math.nan, "NaN"),
        (-math.inf, "-Infinity"),
        ([1, None, True, {"k": [2.0]}], "[1, null, true, {k=[2.0]}]"),
    ],
)
def test_values_read_as_java_writes_them(value, text):
    assert to_text(value) == text


def test_numbers_keep_to_their_widths():
    assert (to_float32(16_777_217), to_float32(1e39)) == (16_777_216, math.inf)
    assert (float_text(to_float32(0.1)), printable(to_float32(55.6), Type.FLOAT)) == ("0.1", 55.6)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.floats(allow_nan=False), st.floats(allow_nan=False, width=32))
def test_text_reads_back_as_the_same_number(double, single):
    assert float(double_text(double)) == double
    assert to_float32(float(float_text(single))) == single
