"""A pattern judges a late row by the fields that tie its steps, as workers that split it by them do."""

import pytest

from headrace.testing import TopologyTest

STREAMS = "create stream A (k string, g int, v int); create stream B (g long, k string, v int);"
PAIRS = "from every a=A -> b=B[k == a.k and g == a.g] select a.v as a, b.v as b insert into Out;"
UNANSWERED = "from every a=A -> not B[k == a.k] for 100 millisec select a.k as k insert into Out;"


@pytest.mark.parametrize(
    ("late", "matches", "refusals"), [([1, "x", 4], [{"a": 1, "b": 4}], 0), ([2, "x", 4], [], 1), ([1, "z", 4], [], 1)]
)
def test_only_a_later_row_that_agrees_in_every_tied_field_bars_it(late, matches, refusals):
    with TopologyTest.from_text(STREAMS + PAIRS, allow_failures=True) as test:
        test.send("A", ["x", 1, 1], time=900)
        test.send("A", [["x", 2, 2], ["z", 1, 3]], time=1050)
        test.send("B", late, time=1000)

        assert (test.rows("Out"), len(test.failures)) == (matches, refusals)


@pytest.mark.parametrize(("key", "unanswered", "refusals"), [("x", ["x", "z"], 1), ("z", ["x"], 0)])
def test_only_a_timer_of_its_own_value_bars_it(key, unanswered, refusals):
    with TopologyTest.from_text(STREAMS + UNANSWERED, allow_failures=True) as test:
        test.send("A", ["x", 0, 0], time=1000)
        test.send("A", ["z", 0, 0], time=1050)
        test.advance_to(1120)
        test.send("B", [0, key, 0], time=1090)
        test.advance_to(2000)

        assert ([row["k"] for row in test.rows("Out")], len(test.failures)) == (unanswered, refusals)


def test_a_restart_forgets_no_row_that_bars_it():
    with TopologyTest.from_text(STREAMS + PAIRS, allow_failures=True) as test:
        test.send("A", ["x", 1, 1], time=1050)
        test.restart()
        test.send("B", [1, "x", 2], time=1000)

        assert (test.rows("Out"), len(test.failures)) == ([], 1)
