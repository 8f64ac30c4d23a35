import pytest

from headrace.errors import RowError
from headrace.functions import dates

NINE = 1_772_355_600_000


@pytest.mark.parametrize(
    ("text", "pattern", "wanted"),
    [
        ("2026-03-01 09:00:00.5", "yyyy-MM-dd HH:mm:ss.SSS", NINE + 500),
        ("2026-03-01 09:00:00.250123", "uuuu-MM-dd HH:mm:ss.SSSSSS", NINE + 250),
        (" 2026-03-01 09:00Z ", "yyyy-MM-dd HH:mm", NINE),
        ("2026-03-01T10:00+01:00[Europe/Paris]", "yyyy-MM-dd'T'HH:mmXXX", NINE),
        ("2026-03-01 12:00", "yyyy-MM-dd hh:mm", NINE + 3 * 3_600_000),
        ("2026-03-01 09:00 PM", "yyyy-MM-dd HH:mm a", NINE + 12 * 3_600_000),
        ("2026-060 09", "yyyy-DDD HH", NINE),
        ("2026-10 09", "YYYY-ww HH", NINE),
    ],
)
def test_a_date_is_read_as_written(text, pattern, wanted):
    assert dates.parse_ms(text, pattern) == wanted


@pytest.mark.parametrize(
    ("text", "pattern", "words"),
    [
        ("2026-03-01 09:00+05:00", "yyyy-MM-dd HH:mm", "left over"),
        ("2026-03-01 09:00 PM", "yyyy-MM-dd hh:mm", "left over"),
        ("2026-03-01 09:00", "yyyy-MM-dd", "left over"),
        ("26-03-01", "yyyy-MM-dd", "two digits"),
        ("Mon 2026-03-01", "EEE yyyy-MM-dd", "is a Sunday"),
        ("2026-366", "yyyy-DDD", "no day 366"),
    ],
)
def test_a_date_that_would_be_misread_fails(text, pattern, words):
    with pytest.raises(RowError, match=words):
        dates.parse_ms(text, pattern)


@pytest.mark.parametrize("pattern", ["yyyy-mm-dd", "HH:MM", "yyyy-MM-DD", "HH:mm:SS"])
def test_a_pattern_with_a_letter_in_the_wrong_case_is_refused(pattern):
    with pytest.raises(ValueError, match="in a date pattern"):
        dates.format_ms(NINE, pattern)


def test_writing_keeps_the_fraction_and_the_calendar_year():
    text = "2024-12-31 10:00:00.023456"
    assert dates.change_zone(text, "YYYY-MM-dd HH:mm:ss.SSSSSS", "UTC") == text
    assert dates.format_ms(NINE + 50, "ss.S") == "00.0"


def test_the_day_of_a_date_ignores_its_time_but_not_its_offset():
    assert dates.date_part("2026-03-01 23:30:00.5") == "2026-03-01"
    with pytest.raises(RowError, match="left over"):
        dates.day_of_week("2026-03-01T23:30:00-05:00")
