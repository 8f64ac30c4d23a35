"""Generated arithmetic against a plain evaluator that takes one operator at a time."""

import random

import pytest

from headrace.formats.events import Shapes
from headrace.load import load_text
from headrace.runtime.local import Runner

BITS = {"i": 32, "j": 32, "l": 64}
FAILS = "fails"


def step(left, operator, right, bits):
    if left == FAILS:
        return FAILS
    if left is None or right is None or (operator in "/%" and not right):
        return None
    quotient = right and abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    exact = {"+": left + right, "-": left - right, "*": left * right, "/": quotient, "%": left - quotient * right}
    return exact[operator] if -(2 ** (bits - 1)) <= exact[operator] < 2 ** (bits - 1) else FAILS


@pytest.mark.parametrize("seed", range(20))
def test_integers_truncate_and_fail_at_the_operator_that_overflows(seed):
    draw = random.Random(seed)
    chain = [(draw.choice("+-**/%"), draw.choice(["i", "j", "j", "l", 7, -3])) for _ in range(draw.randint(1, 11))]
    text = "(" * len(chain) + "i" + "".join(f" {operator} {operand})" for operator, operand in chain)
    topology = load_text(f"create stream In (i int, j int, l long); insert into Out select {text} as x from In")
    rows = []
    runner = Runner(topology, ["Out"], lambda stream: rows.extend, lambda event, error: rows.append([FAILS]))
    for _ in range(60):
        row = {
            name: draw.choice([None, 0, -1, -(2 ** (bits - 1)), *(draw.getrandbits(bits - 1) for _ in range(6)), -9, 5])
            for name, bits in BITS.items()
        }
        expected, bits = row["i"], 32
        for operator, operand in chain:
            bits = max(bits, BITS.get(operand, 32))
            expected = step(expected, operator, row.get(operand, operand), bits)
        runner.send(Shapes(topology)["In"].event(row, 0, int))
        # A null operand further on makes the result null whatever came before, so either answer is right.
        is_null_anyway = any(step(1, operator, row.get(operand, operand), 65) is None for operator, operand in chain)
        assert rows.pop()[0] in ([FAILS, None] if expected == FAILS and is_null_anyway else [expected]), (text, row)
