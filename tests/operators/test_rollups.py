from datetime import datetime

import pytest

from headrace.errors import ProgramError
from headrace.load import load_text
from headrace.operators.rollups.periods import time_range


@pytest.mark.parametrize(
    ("pattern", "start", "end"),
    [
        ("2032-02-29 10:11:12", "2032-02-29T10:11:12Z", "2032-02-29T10:11:13Z"),
        ("2032-02-29 10:**:**", "2032-02-29T10:00Z", "2032-02-29T11:00Z"),
        ("2032-02-** **:**:**", "2032-02-01T00:00Z", "2032-03-01T00:00Z"),
        ("2032-03-** **:**:** +05:30", "2032-03-01T00:00+05:30", "2032-04-01T00:00+05:30"),
        ("2031-**-** **:**:** -08:00", "2031-01-01T00:00-08:00", "2032-01-01T00:00-08:00"),
    ],
)
def test_stars_stand_for_a_whole_period(pattern, start, end):
    assert time_range([pattern]) == tuple(datetime.fromisoformat(at).timestamp() * 1000 for at in (start, end))


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("WITHIN '2032-**-01 **:**:**' PER 'hours'", "is not a date"),
        ("WITHIN '2032-13-** **:**:**' PER 'hours'", "is not a date"),
        ("WITHIN '2032-01-** **:**:**', a.until PER 'hours'", "is a period"),
        ("WITHIN 5L, 5L PER 'hours'", "must come before"),
        ("WITHIN 0L, 5L PER 'days'", "keeps no buckets per 'days'"),
    ],
)
def test_a_range_that_can_never_be_read_is_refused(clause, message):
    with pytest.raises(ProgramError, match=message):
        load_text(f"""
            CREATE STREAM Ask (until long);
            CREATE AGGREGATION Asked SELECT count() AS n FROM Ask AGGREGATE EVERY min ... hour;
            INSERT INTO Out SELECT n FROM Ask AS a JOIN Asked {clause};
        """)
