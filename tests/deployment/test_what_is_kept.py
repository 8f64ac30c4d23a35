"""Which edits keep state, as docs/changing-a-topology.md lists them."""

import pytest

from headrace.deployment.description import compare, describe, layout_after
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.names import Names

PROGRAM = """
CREATE STREAM Tips (driver string, city string, cents int);
CREATE STREAM Rides (driver string, city string);
CREATE SINK Out WITH (type='kafka', topic='out') (driver string, n long);
CREATE TABLE Cars WITH (ttl='1 day') (driver string, city string);
CREATE UNIQUE INDEX one ON TABLE Cars (driver);
INSERT INTO Cars SELECT * FROM Rides;
@info(name='total') INSERT INTO Out SELECT driver, sum(cents) AS n FROM Tips[cents > 0] WINDOW time(1 min)
GROUP BY driver HAVING n > 5;
-- more
"""


@pytest.mark.parametrize(
    ("before", "after", "reset"),
    [
        ("n > 5", "n > 6", ()),
        ("sum(cents) AS n", "sum(cents) * 2 AS n", ()),
        ("topic='out'", "topic='other'", ()),
        ("'1 day'", "'2 days'", ()),
        ("-- more", "CREATE INDEX byCity ON TABLE Cars (city);", ()),
        ("-- more", "INSERT INTO More SELECT count() AS n FROM Tips WINDOW length(3);", ()),
        ("1 min", "2 min", ("total",)),
        ("cents > 0", "cents > 1", ("total",)),
        ("sum(cents)", "count()", ("total",)),
        ("GROUP BY driver", "GROUP BY city", ("total",)),
        ("cents int", "cents long", ("total",)),
        (" WITH (ttl='1 day')", "", ("Cars",)),
        ("Cars (driver)", "Cars (city)", ("Cars",)),
        ("-- more", "INSERT INTO Near SELECT c.driver FROM Tips AS t JOIN Cars AS c ON c.city == t.city;", ("Cars",)),
    ],
)
def test_an_edit_resets_only_what_would_misread_its_state(before, after, reset):
    assert before in PROGRAM
    old = describe(layout_after(None, split(load_text(PROGRAM)), Names("app"), 3), 1)
    new = describe(layout_after(old, split(load_text(PROGRAM.replace(before, after))), Names("app"), 3), 2)
    change = compare(old, new)
    assert (change.reset, change.dropped) == (reset, ())
    assert set(change.kept) == {"total", "Cars"} - set(reset)


FUNCTIONS = """
CREATE TABLE Orders WITH (type='kafka', primary.key='id') (id int, cents int);
CREATE STREAM Tips (cents int);
CREATE FUNCTION gross[python] RETURN int { return data[0] + 1 };
CREATE FUNCTION unused[python] RETURN int { return data[0] + 2 };
CREATE VIEW Total AS SELECT sum(gross(cents)) AS n FROM Orders;
@info(name='recent') INSERT INTO Recent SELECT sum(gross(cents)) AS n FROM Tips WINDOW length(3);
"""


@pytest.mark.parametrize(("edited", "reset"), [("+ 1", ("Total",)), ("+ 2", ())])
def test_an_edited_function_resets_the_views_that_call_it_and_no_event_query(edited, reset):
    old = describe(layout_after(None, split(load_text(FUNCTIONS)), Names("app"), 3), 1)
    new = describe(layout_after(old, split(load_text(FUNCTIONS.replace(edited, "+ 3"))), Names("app"), 3), 2)
    assert compare(old, new).reset == reset
