"""The code generator's shortcuts must give the rows of the long way round, and leave no state behind."""

import random

import pytest

from headrace.codegen import build, context, handlers, query, short_window
from headrace.formats.events import Event, Shapes
from headrace.load import load_text
from headrace.operators.structures import map, sorted
from headrace.runtime.local import Runner

STREAMS = "create stream A (k string, v int); create stream B (k string, v int);"
TOTALS = "count() as n, sum(v) as s, avg(v * 0.1) as a, max(v) as m, sum(ifThenElse(v > 4, 1, 0)) as big"
PAIRS = "select a.k, a.v as x, b.v as y"
QUERIES = [
    f"insert into Out select k, {TOTALS} from A#window.timeBatch(50) group by k",
    f"insert into Out select k, v, {TOTALS} from A[v > 1]#window.timeBatch(70, 13) having n > 1",
    f"insert into Out select v, {TOTALS} from A#window.timeBatch(200) group by v order by n desc limit 2",
    f"insert into Out select k, {TOTALS} from A#window.time(60) group by k",
    f"insert into Out select {TOTALS} from A#window.time(150)",
    f"insert into Out select {TOTALS} from A#window.timeLength(40, 3)",
    f"insert into Out select {TOTALS} from A#window.unique:time(k, 40)",
    f"insert into Out select k, {TOTALS} from A#window.unique:time(k, 40) group by k",
    f"insert into Out {PAIRS} from A#window.time(90) as a join B#window.time(30) as b on a.k == b.k",
    f"insert into Out {PAIRS} from A#window.time(200) as a left outer join B#window.time(200) as b on a.v == b.v",
    f"insert into Out {PAIRS} from A#window.time(50) as a join A#window.time(20) as b on a.v < b.v",
    f"insert into Out {PAIRS} from A#window.unique:time(k, 30) as a "
    "join B#window.unique:time(k, 50) as b on a.k == b.k",
    # Rows that are older than the window when they enter it.
    "insert into C select k, v from A#window.delay(45);"
    f"insert into Out {PAIRS} from C#window.time(25) as a join B#window.time(25) as b on a.k == b.k",
]
PROGRAMS = [*QUERIES, *(f"partition with (k of A, k of B) begin {text} end" for text in QUERIES[:-1])]
# It fails for some rows.
RISKY = "json:getInt(ifThenElse(v == 3, '{', '[1]'), '$[0]')"
LASTING = [
    "insert into Out select count() as n from A#window.length(1)",
    f"insert into Out select k, v, {TOTALS} from A#window.length(5) group by k, v",
    f"insert into Out select sum({RISKY}) as s, count() as n, min(v) as m from A#window.length(3)",
    f"insert into Out select {RISKY} as r, count() as n from A#window.length(3)",
    f"partition with (k of A) begin insert into Out select k, {TOTALS} from A#window.length(2) group by k end",
    f"insert into Out select {TOTALS} from A#window.length(3)",
    "insert into Out select count() as n, sum(v) as s from A#window.length(2)",
    f"partition with (k of A) begin insert into Out select k, {TOTALS} from A#window.unique:ever(k) end",
]


def run(program, seed):
    """The rows that come out, and how many entries are left long after the last event."""
    topology, rows = load_text(STREAMS + program), []
    shapes, draw, now = Shapes(topology), random.Random(seed), 0
    runner = Runner(topology, ["Out"], lambda stream: lambda chunk: rows.append(list(chunk)), lambda *failure: None)
    for step in range(250):
        now += draw.choice([0, 0, 1, 2, 5, 10, 10, 100])
        chunk = [[draw.choice(["x", "x", "y", "z", None]), draw.choice([None, *range(9)])] for _ in range(2)]
        runner.send(shapes[draw.choice("AB")].event(chunk if draw.random() < 0.1 else chunk[0], now, int))
        if step % 60 == 0:
            runner.restart()
    runner.send(Event(None, now + 10_000))
    runner.restart()
    return rows, runner.store.entry_count()


@pytest.mark.parametrize("program", PROGRAMS + LASTING)
def test_shortcuts_change_no_row(program, monkeypatch):
    monkeypatch.setattr(sorted, "PAGE_ITEMS", 4)
    monkeypatch.setattr(map, "INLINE_ITEMS", 3)
    quick = [run(program, seed) for seed in range(2)]

    bind_operator = context.StageContext.bind_operator
    plainly = {"punctual": True, "apart_by": None}
    monkeypatch.setattr(
        context.StageContext, "bind_operator", lambda *given, **named: bind_operator(*given, **named | plainly)
    )
    monkeypatch.setattr(handlers.HandlerChain, "_shortcut", lambda *given: None)
    monkeypatch.setattr(build, "can_total_on_arrival", lambda _: False)
    monkeypatch.setattr(short_window, "LONGEST", 0)
    select = query.QueryWriter.select
    monkeypatch.setattr(query.QueryWriter, "select", lambda self, **use: select(self, **use | {"apart_by": None}))
    for seed, (rows, entries) in enumerate(quick):
        assert rows
        assert rows == run(program, seed)[0]
        assert entries == 0 or program in LASTING
