"""Each aggregator against a rescan of the rows that it holds, with its state written out and read back."""

import copy
import json
import math
import random
import statistics

import pytest

from headrace.catalog import builtin_catalog
from headrace.errors import RowError
from headrace.operators.aggregators import sliding
from headrace.operators.contracts import Context
from headrace.plan.expressions import Column, Constant, Type
from headrace.state.memory import MemoryStore
from headrace.state.packing import pack, unpack

CATALOG = builtin_catalog()


def build(name, type, *constants, removes=True):
    store = MemoryStore()
    types = {float: Type.DOUBLE, bool: Type.BOOL, str: Type.STRING}
    arguments = [Column(0, 0, type=type), *(Constant(value, type=types[value.__class__]) for value in constants)]
    context = Context(store.space, None, None, None, removes=removes)
    return CATALOG.aggregators[name].bind(arguments).build(context), store


def present(function):
    """The oracle of an aggregator that skips nulls, and is null without a value."""
    return lambda values: function(kept) if (kept := [value for value in values if value is not None]) else None


def percentile(values):
    ordered, place = sorted(values), 0.9 * len(values)
    if len(values) % 10 == 0:
        return statistics.mean(ordered[round(place) - 1 : round(place) + 1])
    return ordered[(9 * len(values) + 5) // 10 - 1]


def joined(values):
    return "+".join(str(value) for value in values if value is not None)


# name, constant arguments, oracle, whether it is exact when rows leave out of order
ORACLES = [
    ("count", (), lambda values: len(values) - values.count(None), True),
    ("sum", (), present(sum), True),
    ("avg", (), present(statistics.fmean), True),
    ("stdDev", (), present(lambda values: math.sqrt(statistics.pvariance(values))), True),
    ("min", (), present(min), True),
    ("max", (), present(max), True),
    ("math:percentile", (90.0,), present(percentile), True),
    ("distinctCount", (), lambda values: len(set(values) - {None}), True),
    ("firstval", (), present(lambda values: values[0]), False),
    ("lastval", (), present(lambda values: values[-1]), False),
    ("list:collect", (), list, False),
    ("str:groupConcat", ("+",), joined, False),
    ("str:groupConcat", ("+", True, "DESC"), lambda held: joined(sorted(set(held) - {None})[::-1]), True),
]


@pytest.mark.parametrize(("name", "constants", "oracle", "any_order"), ORACLES, ids=[case[0] for case in ORACLES])
def test_add_and_remove_agree_with_a_rescan_and_leave_nothing(name, constants, oracle, any_order):
    aggregator, store = build(name, Type.LONG, *constants)
    draw, state, held = random.Random(name), aggregator.empty(), []
    # Large enough to spill into pages.
    for step in range(10_000):
        if not held or (step < 500 and draw.random() < 0.8):
            held.append(None if draw.random() < 0.05 else draw.randrange(-200, 200))
            state = aggregator.add("k", state, held[-1], *constants)
        else:
            state = aggregator.remove("k", state, held.pop(draw.randrange(len(held)) if any_order else 0), *constants)
        if step % 7 == 0:
            state = unpack(pack(state))
            assert aggregator.value("k", state, None, *constants) == pytest.approx(oracle(held), abs=1e-4), step
        if step > 500 and not held:
            break
    assert (state, store.entry_count()) == (aggregator.empty(), 0)


@pytest.mark.parametrize(("name", "constants"), [case[:2] for case in ORACLES[4:]])
def test_release_frees_the_pages_and_a_stranger_leaves_no_mark(name, constants):
    aggregator, store = build(name, Type.LONG, *constants)
    state = aggregator.empty()
    for value in range(300):
        state = aggregator.add("k", state, value, *constants)
    before = copy.deepcopy(state)
    assert aggregator.remove("k", state, -1, *constants) == before
    aggregator.release("k", state)
    assert store.entry_count() == 0


@pytest.mark.parametrize("name", ["min", "max", "distinctCount"])
def test_the_groups_entry_stays_small_however_many_rows_it_covers(name):
    aggregator, _ = build(name, Type.LONG)
    state = aggregator.empty()
    for value in range(10_000):
        state = aggregator.add("k", state, value)
    assert len(pack(state)) < 1000


def test_an_extreme_keeps_one_value_where_no_row_leaves():
    aggregator, _ = build("max", Type.DOUBLE, removes=False)
    state = aggregator.empty()
    for value in (math.nan, -3.0, None, -1.0, -2.0):
        state = aggregator.add("k", state, value)
    assert state == -1.0


@pytest.mark.parametrize("name", ["distinctCount", "list:collect", "max", "firstval"])
def test_nan_leaves_the_window_again(name):
    aggregator, _ = build(name, Type.DOUBLE)
    state = unpack(pack(aggregator.add("k", aggregator.empty(), math.nan)))
    assert aggregator.remove("k", state, float("nan")) == aggregator.empty()


def test_a_row_that_is_refused_changes_nothing(monkeypatch):
    monkeypatch.setattr(sliding, "MAX_GATHERED_VALUES", 2)
    aggregator, _ = build("json:group", Type.STRING)
    state = aggregator.add("k", aggregator.empty(), '{"a": 1}')
    with pytest.raises(RowError, match="not valid JSON"):
        aggregator.add("k", state, "{")
    state = aggregator.add("k", state, "2")
    with pytest.raises(RowError, match="more than 2 values"):
        aggregator.add("k", state, "3")
    assert json.loads(aggregator.value("k", state, "3")) == [{"a": 1}, 2]
