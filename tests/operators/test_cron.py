from datetime import UTC, datetime

import pytest

from headrace.errors import ProgramError
from headrace.operators.cron import check_cron, next_after

# A Friday.
START = datetime(2027, 1, 15, 8, 0, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    ("expression", "instants"),
    [
        ("*/20 * * * * ?", ["2027-01-15 08:00:20", "2027-01-15 08:00:40", "2027-01-15 08:01:00"]),
        ("0 30 6 ? * MON", ["2027-01-18 06:30", "2027-01-25 06:30"]),
        ("0 0 0 ? * 1", ["2027-01-17", "2027-01-24"]),
        ("0 0 0 ? * sat-mon", ["2027-01-16", "2027-01-17", "2027-01-18", "2027-01-23"]),
        ("0 0 22-1/2 * * ?", ["2027-01-15 22:00", "2027-01-16 00:00", "2027-01-16 22:00"]),
        ("0 0 0 L * ?", ["2027-01-31", "2027-02-28"]),
        ("0 0 0 L-3 * ?", ["2027-01-28", "2027-02-25"]),
        ("0 0 0 LW * ?", ["2027-01-29", "2027-02-26"]),
        ("0 0 0 16W 1,5 ?", ["2027-05-17", "2028-01-17"]),
        ("0 0 0 1W MAY ?", ["2027-05-03", "2028-05-01"]),
        ("0 0 0 31W * ?", ["2027-01-29", "2027-03-31", "2027-05-31"]),
        ("0 0 0 ? * 6L", ["2027-01-29", "2027-02-26"]),
        ("0 0 0 ? * TUE#2", ["2027-02-09", "2027-03-09"]),
        ("0 0 0 29 2 ?", ["2028-02-29", "2032-02-29"]),
        ("0 0 0 1 1 ? 2030,2040", ["2030-01-01", "2040-01-01", None]),
        ("0 0 0 1 1 ? 2001", [None]),
    ],
)
def test_the_instants_of_an_expression(expression, instants):
    now_ms = int(START.timestamp()) * 1000
    for instant in instants:
        now_ms = next_after(expression, now_ms)
        assert now_ms == (instant and datetime.fromisoformat(instant).replace(tzinfo=UTC).timestamp() * 1000)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("* * * * *", "5 fields"),
        ("60 * * * * ?", "`60` is not a second"),
        ("0 0 0 ? * 0", "`0` is not a day of the week"),
        ("0 0 0 32W * ?", "`32W` is not a day of the month"),
        ("0 0 0 1 * MON", "both a day of the month and a day of the week"),
        ("*/0 * * * * ?", "is not a second"),
    ],
)
def test_a_faulty_expression_is_refused_with_its_cause(expression, cause):
    with pytest.raises(ProgramError, match=cause):
        check_cron(expression)
