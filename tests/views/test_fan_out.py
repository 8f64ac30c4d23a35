"""Memory does not grow with the rows of a batch times their matches, however suddenly a key turns hot.

The limits on a part and a step are lowered, so that a few hundred rows are many.
"""

import tracemalloc
from datetime import timedelta

import pytest

from headrace.codegen.views import pace
from headrace.operators.views import changes
from tests.views.changes import EPOCH, PROGRAM, History
from tests.views.queries import STREAMS, TABLES
from tests.views.rig import Rig, as_bag, ours, theirs

HOT_ROWS = 250
PART_ROWS, STEP_ROWS = 500, 2000
# All the matches at once take 5 MB or more.
MOST_BYTES = 2 * 2**20
TOTAL = "SELECT count(*), sum(S.v * T.v)"
ABSORBED = {
    "inner": f"{TOTAL} FROM S JOIN T ON S.k = T.k GROUP BY S.k",
    "left": f"{TOTAL} FROM S LEFT JOIN T ON S.k = T.k",
    "full": f"{TOTAL} FROM S FULL JOIN T ON S.k = T.k",
    "cross": f"{TOTAL} FROM S, T",
    "range": f"{TOTAL} FROM S JOIN T ON S.k = T.k AND T.t BETWEEN S.t - INTERVAL 1 HOUR AND S.t + INTERVAL 1 HOUR",
    "table": "SELECT count(*), sum(S.v * B.v) FROM S JOIN B ON S.k = B.k",
    "itself": "SELECT count(*), sum(a.v * b.v) FROM S a JOIN S b ON a.k = b.k",
    "chain": f"{TOTAL} FROM (SELECT DISTINCT k, v FROM B) b JOIN S ON b.v = S.v JOIN T ON S.k = T.k",
    "as of": f"{TOTAL} FROM (SELECT k, v, t + INTERVAL 1 HOUR AS t FROM S) S ASOF JOIN T ON S.k = T.k AND S.t >= T.t",
    "top": "SELECT S.v, T.v FROM S JOIN T ON S.k = T.k ORDER BY S.v + T.v DESC, S.v LIMIT 3",
    "union": "SELECT sum(n) FROM (SELECT S.v * T.v AS n FROM S JOIN T ON S.k = T.k UNION ALL SELECT v FROM B)",
    "filtered": "SELECT S.v, T.v FROM S LEFT JOIN T ON S.k = T.k WHERE coalesce(S.v + T.v, 9) < 3",
    "series": "SELECT count(*), count(DISTINCT n % 7) FROM T, generate_series(1, 200 + T.v) AS g(n)",
    "hop": "SELECT count(*), count(DISTINCT x) FROM «HOP(T, t, INTERVAL 1 SECOND, INTERVAL 400 SECOND)¦T, range(400)»",
}
PUBLISHED = {
    "inner": "SELECT S.v, T.v FROM S JOIN T ON S.k = T.k",
    "left": "SELECT S.v, T.v FROM S LEFT JOIN T ON S.k = T.k",
    "range": "SELECT S.v, T.v FROM S JOIN T ON S.k = T.k AND T.t BETWEEN S.t AND S.t + INTERVAL 1 HOUR",
    "table": "SELECT S.v, B.v FROM S JOIN B ON S.k = B.k",
    "groups": "SELECT S.v, T.v, count(*) FROM S JOIN T ON S.k = T.k GROUP BY ALL",
}


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(changes, "PART_ROWS", PART_ROWS)
    monkeypatch.setattr(pace, "_STEP_ROWS", STEP_ROWS)


class Scene:
    def __init__(self, query):
        self.query, self.rig = query, Rig(f"{PROGRAM} CREATE VIEW V AS {ours(query)}")
        self._history = History(TABLES | STREAMS)

    def events(self, names, numbers, key=None):
        """With no key, each number is its own."""
        events = []
        for number in numbers:
            k, time = number if key is None else key, EPOCH + timedelta(seconds=number)
            rows = {"S": [k, number, "", time], "T": [k, number, 0.0, time], "B": [number, k, number, 0.0, time]}
            for name in (name for name in names if name in self.rig.topology.views["V"].inputs):
                self._history.rows[name][number] = rows[name]
                events.append(self.rig.row(name, rows[name]))
        return events

    def calm(self):
        for start in range(1000, 1030, 5):
            self.rig.send(self.events("STB", range(start, start + 5)))

    def hot_batches(self, together):
        batches = (self.events(names, range(HOT_ROWS), key=1) for names in (["STB"] if together else ["S", "TB"]))
        return [batch for batch in batches if batch]

    def check(self, database):
        self._history.load(database)
        assert self.rig.contents["V"] == as_bag(database.execute(theirs(self.query)).fetchall())
        assert not self.rig.failures


def peak_bytes(action, *arguments):
    tracemalloc.start()
    try:
        action(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("together", [False, True], ids=["one side first", "both in a batch"])
@pytest.mark.parametrize("name", ABSORBED)
def test_matches_that_are_not_published_are_never_held_at_once(name, together, database, monkeypatch):
    # The bound must not rest on a forecast.
    monkeypatch.setattr(pace, "_STEP_ROWS", 2**40)
    scene = Scene(ABSORBED[name])
    scene.calm()
    for batch in scene.hot_batches(together):
        assert peak_bytes(scene.rig.send, batch) < MOST_BYTES
    scene.check(database)


def rows_of_each_turn(rig, events):
    """Runs a batch as a worker or a file's runner does."""
    counts, done, batch = [], 0, rig.batch(events)
    while done < len(events):
        before = rig.task.counts()["V"].rows_out
        done = rig.task.run(batch, done, most_rows=STEP_ROWS)
        counts.append(rig.task.counts()["V"].rows_out - before)
        rig.gather()
    return counts


@pytest.mark.parametrize("together", [False, True], ids=["one side first", "both in a batch"])
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_step_ends_early_where_a_key_turns_hot(name, together, database):
    scene = Scene(PUBLISHED[name])
    scene.calm()
    counts = [count for batch in scene.hot_batches(together) for count in rows_of_each_turn(scene.rig, batch)]
    assert sum(counts) > 15 * STEP_ROWS
    assert max(counts) < 4 * STEP_ROWS
    scene.check(database)


def test_steps_are_short_after_one_that_was_not_foreseen_and_long_again_once_it_is_calm(database):
    scene = Scene("SELECT S.v, T.v FROM S JOIN (SELECT DISTINCT k, v FROM T) T ON S.k = T.k")
    scene.rig.send(scene.events("S", range(100), key=1))
    scene.rig.send(scene.events("T", range(50), key=1))
    assert max(rows_of_each_turn(scene.rig, scene.events("T", range(50, 250), key=1))) <= STEP_ROWS
    rows_of_each_turn(scene.rig, scene.events("T", range(1000, 2000)))
    assert len(rows_of_each_turn(scene.rig, scene.events("T", range(2000, 2400)))) == 1
    scene.check(database)


@pytest.mark.parametrize(
    ("query", "key"),
    [(PUBLISHED["inner"], None), ("SELECT S.v, T.v FROM S JOIN T ON S.k = T.k AND T.t BETWEEN S.t AND S.t", 1)],
)
def test_a_batch_with_few_matches_is_one_step(query, key, monkeypatch):
    monkeypatch.undo()
    scene = Scene(query)
    for start in (0, 2000):
        assert rows_of_each_turn(scene.rig, scene.events("ST", range(start, start + 2000), key)) == [2000]


def test_a_total_of_some_of_the_parts_reaches_no_expression(database):
    joined = "SELECT count(*) AS n FROM S JOIN (SELECT DISTINCT k, v FROM T) T ON S.k = T.k"
    scene = Scene(f"SELECT (CASE WHEN n IN (0, 10000) THEN n::text ELSE 'partial' END)::int FROM ({joined})")
    scene.rig.send(scene.events("S", range(100), key=1))
    scene.rig.send(scene.events("T", range(100), key=1))
    scene.check(database)


@pytest.mark.parametrize(
    "right",
    [
        "SELECT S.v, count(*) AS n FROM S JOIN T ON S.k = T.k GROUP BY S.v",
        "SELECT S.v, T.v AS n FROM S JOIN T ON S.k = T.k",
    ],
)
def test_a_left_row_is_not_unmatched_while_its_match_is_in_a_later_part(right, database):
    scene = Scene(f"SELECT sum(coalesce(g.n::text, 'none')::int) FROM S LEFT JOIN ({right}) g ON S.v = g.v")
    scene.rig.send(scene.events("T", range(100), key=1))
    scene.rig.send(scene.events("S", range(15), key=1))
    scene.check(database)
