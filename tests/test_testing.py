from datetime import datetime

import pytest

from headrace.errors import HeadraceError, RowError
from headrace.testing import Result, TopologyTest

TOTALS = """
    CREATE STREAM Sales (shop string, amount float);
    INSERT INTO Totals SELECT shop, max(amount) AS top FROM Sales WINDOW tumbling_time(1 min) GROUP BY shop;
"""
FAILING = "CREATE STREAM In (j string); INSERT INTO Out SELECT json:getInt(j, 'n') AS n FROM In;"


def test_state_and_timers_outlive_a_restart_and_rows_are_taken_once():
    with TopologyTest.from_text(TOTALS) as test:
        test.send("Sales", [["a", 0.1], {"shop": "b", "amount": 2}], time=datetime(1970, 1, 1, 0, 0, 30))
        test.restart()
        test.advance(seconds=29.999)
        assert test.rows("Totals") == []
        test.advance(ms=1)
        assert test.results("Totals") == [
            Result("Totals", 30_000, {"shop": "a", "top": 0.1}),
            Result("Totals", 30_000, {"shop": "b", "top": 2.0}),
        ]
        assert test.rows("Totals") == []


def test_a_mistake_in_the_test_raises():
    test = TopologyTest.from_text(TOTALS)
    with pytest.raises(RowError, match="`amount` must be float"):
        test.send("Sales", ("a", "much"))
    with pytest.raises(RowError, match="no stream `Total`"):
        test.rows("Total")
    with pytest.raises(RowError, match="not a table"):
        test.delete("Sales", "a")
    test.advance_to(10)
    with pytest.raises(ValueError, match="can't go back"):
        test.advance_to(9)


def test_a_failed_row_raises_unless_failures_are_allowed():
    with pytest.raises(RowError, match="failed"):
        TopologyTest.from_text(FAILING).send("In", ["{"])
    test = TopologyTest.from_text(FAILING, allow_failures=True)
    test.send("In", ["{"])
    assert len(test.failures) == 1


def test_a_table_that_a_topic_feeds_takes_rows_and_tombstones():
    test = TopologyTest.from_text("""
        CREATE TABLE Prices WITH (type='kafka') (id int, price int); CREATE UNIQUE INDEX k ON TABLE Prices (id);
        CREATE STREAM Ask (id int);
        INSERT INTO Out SELECT p.price FROM Ask AS a JOIN Prices AS p ON a.id == p.id;""")
    test.send("Prices", [7, 100])
    test.send("Ask", [7])
    test.delete("Prices", 7)
    test.send("Ask", [7])
    assert test.rows("Out") == [{"price": 100}]


def test_two_rows_of_two_strings_are_a_chunk_and_not_one_row_of_json():
    with TopologyTest.from_text("CREATE STREAM In (a string, b string); INSERT INTO Out SELECT b FROM In;") as test:
        test.send("In", [["a", "b"], {"a": "c", "b": "d"}])
        test.send("In", [[1], {"n": 2}])
        assert test.rows("Out") == [{"b": "b"}, {"b": "d"}, {"b": '{"n":2}'}]


def test_a_chunk_of_one_row_of_one_string_is_not_json_text():
    with TopologyTest.from_text("CREATE STREAM In (a string); INSERT INTO Out SELECT a FROM In;") as test:
        for item in {"a": "x"}, {"a": "x", "b": 1}, ["x"]:
            test.send("In", [item])
        assert [row["a"] for row in test.rows("Out")] == ["x", '{"a":"x","b":1}', '["x"]']


def test_a_store_that_cannot_open_does_not_show_a_variables_value(tmp_path, monkeypatch):
    monkeypatch.setenv("PLACE", "hunter2-secret")
    store = f"CREATE STORE T WITH (type='sql', url='sqlite:///{tmp_path}/${{PLACE}}/x.db') (k string);"
    with pytest.raises(HeadraceError, match="PLACE") as caught:
        TopologyTest.from_text(f"CREATE STREAM S (k string); {store} INSERT INTO T SELECT k FROM S;")
    assert "hunter2" not in caught.value.render()


def test_finish_closes_the_last_batch_and_a_leap_from_1970_fires_no_trigger():
    program = """CREATE STREAM In (n int); CREATE TRIGGER T WITH (interval = 1 sec);
        INSERT INTO Out SELECT sum(n) AS s FROM In WINDOW tumbling_time(1 min);"""
    with TopologyTest.from_text(program) as test:
        test.send("In", [1])
        test.send("In", [2], time="2026-03-01T09:00:00Z")
        test.finish()
        assert (test.rows("Out"), test.rows("T")) == ([{"s": 1}, {"s": 2}], [])


def test_a_late_event_still_matches_if_the_pattern_has_seen_nothing_since():
    program = """CREATE STREAM A (n int); CREATE STREAM B (n int);
        INSERT INTO Out SELECT b.n FROM every a=A -> b=B within 10 sec;"""
    with TopologyTest.from_text(program) as test:
        test.send("A", [1], time=1000)
        test.advance_to(5000)
        test.send("B", [2], time=3000)
        assert test.rows("Out") == [{"n": 2}]
