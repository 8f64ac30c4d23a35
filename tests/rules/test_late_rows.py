"""A row that a fused filter drops is never built, and nothing else changes."""

import pytest

from headrace.codegen.late_rows import with_late_rows
from headrace.codegen.statements import Block, Function
from headrace.load import load_text
from tests.rules.driver import assert_rules_change_nothing


def outcomes(body):
    """What a loop with this body keeps of some rows, and the values that it computes, in order."""
    scope = {"kept": [], "seen": []}
    scope["see"] = lambda value: scope["seen"].append(value) or value
    exec(str(Function("loop", "rows", "", [Block("for row in rows", [*body, "kept.append(row)"])])), scope)
    scope["loop"]([(number, -number) for number in range(6)])
    return scope["kept"], scope["seen"]


BUILT = "out = (see(row[1]), row[0], (t := see(row[0] * 2)), t + 1,)"


def unless(test):
    return Block(f"if not ({test})", ["continue"])


@pytest.mark.parametrize(
    ("body", "is_rewritten"),
    [
        ([BUILT, "see('between')", "# about row", "row = out", unless("row[2] > 4 and row[1] != 4")], True),
        ([BUILT, "row = out", unless("row[1]"), BUILT, "row = out", unless("row[0] > 2")], True),
        ([BUILT, Block("if rows", ["see((out,))"]), "row = out", unless("row[2] > 4")], True),
        (["out = (1, row[0],)", "row = out", "out = (2, row[0],)", "row = out", unless("row[1] == 1")], False),
        ([BUILT, Block("if rows", ["see((out,))"]), Block("else", ["see(0)"]), "row = out", unless("row[2]")], False),
        ([BUILT, "row = out", unless("len(row) > row[1]")], False),
        ([BUILT, "row = out", unless("row[-1] > 4")], False),
        ([BUILT, "row = out", unless("(lambda row: row[0])([row[1]])")], False),
        ([BUILT, "row = out", unless("any(row[0] for row in [[0], [row[1]]])")], False),
        ([BUILT, "see(out)", "row = out", unless("row[1]")], False),
        ([BUILT, "row = out", unless("row[1]"), Block("else", ["see(row)"])], False),
        (["out = (*row, 1,)", "row = out", unless("row[1]")], False),
    ],
)
def test_the_same_rows_pass_and_the_same_values_are_computed(body, is_rewritten):
    rewritten = with_late_rows(body)

    assert ("row = out" not in rewritten) == is_rewritten
    assert outcomes(rewritten) == outcomes(body)


def test_constants_of_two_queries_before_a_filter_stay_apart():
    topology = load_text(
        "create stream A (v int); from A select 1 as x, v insert into B; from B select 2 as y, x insert into C;"
        "from C[x == 1] select y, x insert into Out;"
    )

    seen, _ = assert_rules_change_nothing(topology, [("A", (7, 0), 0)], 0)

    assert "('Out', (2, 1, 0), 0)" in seen.chunks
