"""A function that takes a batch, or is async, gives the rows of its plain form in far fewer calls."""

import asyncio
import json
import random
import runpy
import sys
import types
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pytest

from headrace.errors import ProgramError
from headrace.extend import function, stream_function
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.stages import whole
from tests.cli.commands import headrace
from tests.harness import ROOT
from tests.rules.driver import run
from tests.simulation.cluster import APP, EPOCH_MS, Cluster

EVENTS = 300
STREAMS = "create stream A (k string, x long, s string); create table T (k string, y long);"


@pytest.fixture
def offer(monkeypatch):
    """Makes a module of some functions, and gives what names it to `load_text`."""

    def offer(*functions):
        module = types.ModuleType("offered")
        vars(module).update({f"f{at}": one for at, one in enumerate(functions)})
        monkeypatch.setitem(sys.modules, "offered", module)
        return ["offered"]

    return offer


def triple(x):
    if x % 17 == 0:
        raise ValueError(f"{x} is refused")
    return None if x % 13 == 0 else 3 * x


def form_of(form, sizes, **options):
    """`triple` as `f`. `sizes` gets the number of rows that each call, or each set of overlapping calls, had."""
    declare = lambda **more: function("f(x long) -> long", **options, **more)  # noqa: E731
    running = []

    def plain(x):
        sizes.append(1)
        return triple(x)

    def lists(xs):
        sizes.append(len(xs))
        return [triple(x) for x in xs]

    async def awaited(x):
        running.append(x)
        await asyncio.sleep(0)
        sizes.append(len(running))
        for _ in range(x % 5):
            await asyncio.sleep(0)
        running.remove(x)
        return triple(x)

    async def awaited_lists(xs):
        return lists(xs)

    return {
        "plain": lambda: declare()(plain),
        "lists": lambda: declare(batch="lists")(lists),
        "numpy": lambda: declare(batch="numpy")(lambda xs: np.array(lists(xs.tolist()))),
        "async": lambda: declare()(awaited),
        "async lists": lambda: declare(batch="lists")(awaited_lists),
    }[form]()


def events():
    rng = random.Random(1)
    values = [None if rng.random() < 0.05 else rng.randrange(1000) for _ in range(EVENTS)]
    return [("A", (rng.choice("abc"), x, f"{x or 1},{at}", at * 10), at * 10) for at, x in enumerate(values)]


def seen(program, imports):
    return run(whole(load_text(STREAMS + program, imports=imports)), events(), EVENTS * 20)[0]


IN_BATCHES = {
    "a projection": "insert into O select k, f(x) as y from A;",
    "a filter and a value": "insert into O select f(x) as y from A[f(x) > 900];",
    "nested calls": "insert into O select f(f(x) + 1) as y from A;",
    "one branch": "insert into O select ifThenElse(x > 500, f(x), 0L) as y from A;",
    "after a scatter": "insert into O select f(convert(token, 'long')) as y from A#str:tokenize(s, ',');",
    "before a window": """insert into B select k, f(x) as y from A[x > 9];
        insert into O select k, sum(y) as t from B#window.time(100) group by k;""",
    "an aggregate's argument": "insert into O select k, sum(f(x)) as t from A#window.length(5) group by k;",
    "a filter before a batch": "insert into O select count() as n from A[f(x) > 900]#window.timeBatch(500);",
    "into a table": "insert into T select k, f(x) as y from A; insert into O select y from A[x < 20] join T;",
    "after a window": """insert into B select k, sum(x) as t from A#window.time(100) group by k;
        insert into C select k, f(t) as y from B; insert into O select y from C[y > 2000];""",
    "after timers": """insert into B select k, sum(x) as t from A#window.timeBatch(30) group by k;
        insert into O select k, f(t) as y from B;""",
    "beside other writers": """insert into B select sum(x) as t from A; insert into O select t as y from B;
        insert into O select f(t) as y from B; insert into O select x as y from A;""",
    "on both sides of a window": """insert into B select sum(f(x)) as t from A#window.length(3);
        insert into O select f(t) as y from B;""",
}
ONE_AT_A_TIME = {
    "over an aggregate": "insert into O select f(sum(x)) as y from A;",
    "between two windows": """insert into B select sum(x) as t from A; insert into C select f(t) as y from B;
        insert into O select max(y) as m from C#window.length(2);""",
    "in a partition": "partition with (k of A) begin insert into O select f(x) as y from A end;",
}


@pytest.mark.parametrize("name", [*IN_BATCHES, *ONE_AT_A_TIME])
def test_every_form_gives_the_plain_forms_rows_and_failures_in_their_order(offer, name):
    program = (IN_BATCHES | ONE_AT_A_TIME)[name]
    expected = seen(program, offer(form_of("plain", [])))
    assert expected.chunks
    assert expected.failures
    for form in ("lists", "numpy", "async", "async lists"):
        imports = offer(form_of(form, sizes := []))
        assert seen(program, imports) == expected, form
        warned = any("one row at a time" in text for text in load_text(STREAMS + program, imports=imports).warnings)
        assert (max(sizes) >= 20, warned) == ((True, False) if name in IN_BATCHES else (False, True)), form


@pytest.mark.parametrize("name", IN_BATCHES)
def test_a_function_with_effects_is_called_for_just_the_rows_that_reach_it(offer, name):
    def calls(**options):
        asked = []

        @function("f(x long) -> long", repeatable=False, **options)
        def note(x):
            asked.extend(x if options else [x])
            return x

        seen(IN_BATCHES[name], offer(note))
        return Counter(asked)

    assert calls(batch="lists") == calls()


def test_other_functions_on_the_way_run_once(offer):
    asked, sizes = [], []

    @function("draw(x long) -> long", repeatable=False)
    def draw(x):
        asked.append(x)
        return len(asked) * 17 + 1

    rows = seen("insert into O select f(draw(x)) as y, uuid() as id from A;", offer(draw, form_of("lists", sizes)))
    assert asked == [row[1] for _, row, _ in events() if row[1] is not None]
    assert (sum(sizes), len(sizes), len(rows.chunks)) == (len(asked), 3, EVENTS)


@pytest.fixture
def run_file(tmp_path):
    def run_file(program, rows, imports=(), *more):
        (tmp_path / "t.sql").write_text(program)
        (tmp_path / "e.jsonl").write_text("".join(json.dumps({"stream": "A", "data": row}) + "\n" for row in rows))
        options = [word for name in imports for word in ("--import", name)]
        return headrace("run", tmp_path / "t.sql", "--input", tmp_path / "e.jsonl", *options, *more)

    return run_file


def test_a_view_calls_in_batches_before_and_after_its_groups(offer, run_file):
    program = "create stream A (x long); create view V as select x % 50 as g, f(sum(f(x))) as y from A group by 1;"

    def rows(form, sizes):
        outcome = run_file(program, [[x] for x in range(EVENTS)], offer(form_of(form, sizes)), "--final")
        return outcome.events, outcome.err

    assert rows("async lists", sizes := []) == rows("plain", [])
    totals = {sum(triple(x) or 0 for x in range(group, EVENTS, 50) if x % 17) for group in range(50)}
    assert {EVENTS, len(totals)} <= set(sizes)


def test_the_scoring_example_gives_what_its_model_says_of_each_payment():
    folder = ROOT / "topologies/scoring"
    outcome = headrace(
        "run", folder / "scoring.sql", "--import", folder / "model.py", "--input", folder / "events.jsonl"
    )
    model, amounts, expected = runpy.run_path(str(folder / "model.py"))["model"](), defaultdict(list), []
    for line in (folder / "events.jsonl").read_text().splitlines():
        payment = json.loads(line)["data"]
        (own := amounts[payment["card"]]).append(payment["amount"])
        if (risk := model.predict_proba([[own[-1], len(own), np.mean(own)]])[0, 1]) > 0.5:
            expected.append(payment | {"risk": risk})
    assert {row["card"] for row in expected} == {"cy", "ana"}
    assert (outcome.err, [event["data"] for event in outcome.events]) == ("", expected)


CALL = "create stream A (x long); insert into O select f(x) as y from A;"


def test_calls_overlap_up_to_the_limit_and_a_slow_one_fails_its_own_row(offer, run_file):
    running, most = set(), []

    @function("f(x long) -> long", concurrency=4, timeout=1)
    async def call(x):
        running.add(x)
        most.append(len(running))
        await asyncio.sleep(3600 if x == 2 else 0)
        running.remove(x)
        return x

    outcome = run_file(CALL, [[x] for x in range(20)], offer(call))
    assert [event["data"]["y"] for event in outcome.events] == [x for x in range(20) if x != 2]
    assert (outcome.status, max(most)) == (3, 4)
    assert "line 3: query `A-to-O` failed: f: it gave no result within 1 s" in outcome.err


def test_a_function_in_the_file_may_await(run_file):
    body = """import asyncio
        meeting = vars(asyncio.get_running_loop()).setdefault("meeting", asyncio.Barrier(3))
        await meeting.wait()
        return data[0] + 1"""
    outcome = run_file(f"create function f[python] return long {{\n        {body}\n}};{CALL}", [[1], [2], [3]])
    assert [event["data"]["y"] for event in outcome.events] == [2, 3, 4]


def test_columns_come_in_pythons_and_numpys_own_types(offer, run_file):
    given = []

    @function("f(i int, d double, b bool, s string, m decimal, a array<int>) -> double", batch="numpy")
    def note(*columns):
        given.extend(columns)
        return columns[1] * 2

    program = """create stream A (i int, d double, b bool, s string, m decimal(4,2), a array<int>);
        insert into O select f(i, d, b, s, m, a) as y from A;"""
    rows = [[1, 0.5, True, "a", 1.25, [1, 2]], [None] * 6, [2, 1.5, False, "b", 2, [3, 4]]]
    assert [event["data"]["y"] for event in run_file(program, rows, offer(note)).events] == [1.0, None, 3.0]
    assert [str(column.dtype) for column in given] == ["int64", "float64", "bool", "object", "object", "object"]
    assert [column.tolist() for column in given[4:]] == [[Decimal("1.25"), Decimal(2)], [[1, 2], [3, 4]]]


@pytest.mark.parametrize(
    ("result", "failed", "cause"),
    [
        (lambda xs: xs[:1], 3, "it gave 1 results for 3 rows"),
        (lambda xs: 7, 3, "for a batch"),
        (lambda xs: np.array([1, 2**63, 3], dtype="uint64"), 1, "too large"),
    ],
)
def test_results_that_do_not_fit_fail_their_rows(offer, run_file, result, failed, cause):
    outcome = run_file(CALL, [[1], [2], [3]], offer(function("f(x long) -> long", batch="lists")(result)))
    assert (len(outcome.events), outcome.err.count(cause)) == (3 - failed, failed)


async def waits(x):
    return x


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: function("f(x long) -> long", batch=True), "has batch=True"),
        (lambda: function("f() -> long", batch="lists"), "no argument"),
        (lambda: function("f(x long) -> long", batch="numpy", nulls="pass"), "takes nulls"),
        (lambda: function("f(x long) -> long", timeout=1)(abs), "is not async"),
        (lambda: function("f(x long) -> long", concurrency=0)(waits), "concurrency=0"),
        (lambda: function("f(x long) -> long", timeout=600)(waits), "timeout=600"),
        (lambda: stream_function("f(x long) -> y long")(waits), "only a `@function`"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(declare, message):
    with pytest.raises(ProgramError, match=message):
        declare()


def test_workers_batch_calls_on_both_sides_of_a_shuffle_and_trace_failures_to_their_records(offer):
    program = """create stream A (k string, x long); insert into B select k, f(x) as y from A;
        insert into C select k, sum(y) as t from B group by k; insert into Out select k, f(t) as z from C;"""

    def outcome(form, sizes):
        cluster = Cluster(STREAMS, slots=2)
        cluster.plan = split(load_text(program, imports=offer(form_of(form, sizes))))
        cluster.broker.create("A", 1)
        for at, (_, (k, x, _, _), _) in enumerate(events()):
            cluster.produce("A", 0, {"k": k, "x": x}, EPOCH_MS + at)
        cluster.add_worker()
        assert cluster.run_until(lambda: len(cluster.rows("Out")) + cluster.total("dead_letters").total() == EVENTS)
        letters = Counter((one.value, dict(one.headers)["offset"]) for one in cluster.records(f"{APP}.dead-letters"))
        return sorted(cluster.rows("Out"), key=lambda row: row["k"]), letters

    assert outcome("lists", sizes := []) == outcome("plain", [])
    assert max(sizes) > 1
