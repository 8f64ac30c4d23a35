"""A counter's rate, read once a second."""

import pytest

from headrace.service.figures.rates import RateMeter


def rates(rows_at, seconds):
    """The rate at each second, where `rows_at(second)` rows came in it."""
    meter, total, found = RateMeter(0), 0, [0.0]
    for second in range(1, seconds + 1):
        total += rows_at(second)
        meter.note(1000 * second, total)
        found.append(meter.rate(1000 * second).per_s)
    return found


@pytest.mark.parametrize(("rows", "period_s"), [(5000, 1), (1, 1), (1, 7), (1, 90), (1000, 60)])
def test_a_steady_stream_shows_its_rate_at_every_moment_between_its_rows(rows, period_s):
    found = rates(lambda second: rows * (second % period_s == 0), 30 * period_s)
    assert found[2 * period_s :] == pytest.approx([rows / period_s] * (28 * period_s + 1))


def test_a_fast_stream_that_stops_is_soon_at_zero_and_is_soon_right_when_it_starts_again():
    found = rates(lambda second: 100 * (not 20 < second <= 3620), 3630)
    assert set(found[25:3621]) == {0}
    assert set(found[3624:]) == {100}


def test_a_slow_stream_that_stops_falls_to_zero_by_degrees():
    found = rates(lambda second: second % 10 == 0 and second <= 100, 400)
    assert 0.1 == found[110] > found[150] > found[200] > found[400] == 0


def test_a_change_of_rate_shows_within_ten_seconds():
    assert rates(lambda second: 10 if second < 50 else 500, 60)[60] == 500
